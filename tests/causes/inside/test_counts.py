"""What counted calls say of a gap."""

import pytest

from wheelgap.causes.difference import B
from wheelgap.causes.inside import counts
from wheelgap.causes.inside.counts import Function, Graph, Often


def node(name):
    return Function("/p/a.py", 1, name)


def chain(**functions):
    """Each function calls the next, and has its calls and the seconds under it."""
    graph, caller = Graph(), None
    for name, (calls, seconds) in functions.items():
        graph.calls[node(name)], graph.seconds[node(name)] = calls, seconds
        if caller:
            graph.callers[node(name)][caller] = seconds
        caller = node(name)
    return graph


def test_a_function_that_is_only_called_more_often_leaves_the_time_to_its_caller():
    fast = chain(top=(1, 3), loop=(1, 2), leaf=(1, 1))
    slow = chain(top=(1, 42), loop=(1, 41), leaf=(40, 40))
    found = counts.slowdowns(slow, fast, {node(each) for each in ("top", "loop", "leaf")})
    assert found == pytest.approx({node("top"): 0, node("loop"): 39, node("leaf"): 0})
    assert counts.more_often((fast, slow), B) == Often("leaf() in a.py", (1, 40))


def test_a_renamed_caller_of_the_slower_function_is_not_said_to_be_new():
    fast = chain(top=(1, 3), old=(1, 2), work=(1, 1))
    slow = chain(top=(1, 12), new=(1, 11), work=(1, 10), search=(1, 9))
    assert counts.more_often((fast, slow), B) == Often("search() in a.py", (0, 1))
    assert counts.more_often((fast, chain(top=(1, 12), new=(1, 11), work=(1, 10))), B) is None
