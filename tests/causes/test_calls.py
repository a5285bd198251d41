"""Made-up trees of calls: which call is named, and how a tree is stored."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.causes.cases import MS, call, tree
from wheelgap.causes import calls
from wheelgap.causes.difference import A, B
from wheelgap.causes.model import Call, Profile
from wheelgap.system import records


def held(fast, slow, owner=None, samples=1000):
    owns = owner and (lambda spot: spot.component == owner)
    found = calls.holder((tree(fast, samples), tree(slow, samples)), B, owns)
    assert found == calls.holder((tree(slow, samples), tree(fast, samples)), A, owns)
    return found


def test_a_new_wrapper_is_named_and_not_the_hottest_leaf():
    fast = {"workload:turn mode numpy:unique": 2}
    slow = {
        "workload:turn wrapper mode numpy:unique": 2,
        "workload:turn wrapper signature": 4,
        "workload:turn wrapper numpy:broadcast": 5,
        "workload:turn wrapper": 3,
    }
    found = held(fast, slow)
    assert (found.call, found.is_new, found.instead_of) == (call("wrapper"), True, None)
    assert found.seconds == pytest.approx(12 * MS, rel=0.001)


def test_callers_that_only_pass_the_work_on_are_not_named():
    fast = {"workload:turn work total": 1, "workload:turn work label numpy:isfinite": 0.1}
    found = held(fast, fast | {"workload:turn work total check numpy:isfinite": 9})
    assert [each.name for each in found.path] == ["turn", "work", "total", "check"]


def test_a_new_way_to_the_same_work_is_not_named():
    fast = {"solve factor": 2, "solve pivot": 1}
    found = held(fast, {"dispatch solve factor": 8, "dispatch solve pivot": 1, "dispatch": 0.1})
    assert (found.call.name, found.is_new) == ("factor", False)


def test_the_call_below_which_the_time_spreads_out_is_named():
    fast = {"api other": 3, "api parse a": 1, "api parse b": 1, "api parse c": 1}
    slow = {path: ms * (3 if "parse" in path else 1) for path, ms in fast.items()}
    assert held(fast, slow).call.name == "parse"


def test_a_function_that_is_called_from_many_places_is_found():
    fast = {f"api {caller} escape": 1 for caller in "abcd"}
    assert held(fast, dict.fromkeys(fast, 3)).call.name == "escape"


def test_the_search_ends_at_the_first_call_out_of_the_code_that_differs():
    path = "fit numpy:sum numpy:reduce numpy:add"
    assert held({path: 1}, {path: 5}, "demo").path == (call("fit"), call("numpy:sum"))
    assert held({path: 1}, {path: 5}, "numpy").call.name == "add"
    assert held({path: 1}, {path: 5}, "idle") is None


def test_compiled_code_that_only_dispatches_to_python_is_passed_over():
    path = call("fit"), Call("dispatch", "native", "numpy", "core.so"), call("numpy:sum")
    assert held({path: 1}, {path: 5}, "demo").call.name == "sum"


def test_of_two_rewritten_chains_the_calls_that_do_the_work_are_paired():
    found = held({"run kernel": 2}, {"execute forward compute": 9})
    assert (found.call.name, found.instead_of.name) == ("compute", "kernel")


def test_page_faults_are_laid_to_the_call_into_a_module_and_not_to_its_inner_loop():
    fill, loop = (Call(name, "native", "demo", "core.so") for name in ("fill", "loop"))
    path = call("api"), fill, loop, Call("page faults", "page faults", "kernel")
    found = held({path: 1, path[:-1]: 1}, {path: 8, path[:-1]: 1})
    assert (found.call, found.outside) == (fill, path[-1])


def test_a_function_that_replaces_another_is_charged_only_the_difference():
    found = held({"api old": 4, "api rest": 1}, {"api new": 9, "api rest": 1})
    assert (found.call.name, found.instead_of.name) == ("new", "old")
    assert found.seconds == pytest.approx(5 * MS, rel=0.001)
    found = held({"api old": 9, "api rest": 1}, {"api new": 9, "api rest": 5})
    assert found.call.name == "rest"


def test_a_function_that_moved_to_another_file_is_not_new():
    a, b = tree({"api f": 1}), tree({"api f": 3})
    moved = tuple(each._replace(file="demo/_new.py") for each in b.tree.calls)
    found = calls.holder((a, replace(b, tree=replace(b.tree, calls=moved))), B)
    assert (found.call.file, found.is_new) == ("demo/_new.py", False)


def test_nothing_is_named_from_noise_or_for_the_workloads_own_code():
    fast, slow = {"f": 5, "g": 5}, {"f": 5.6, "g": 5}
    assert held(fast, slow, samples=100) is None
    assert held(fast, slow, samples=100_000).call.name == "f"
    assert held({"workload:turn": 1}, {"workload:turn workload:more": 9}) is None


def test_extra_time_is_given_for_each_calls_own_code_and_for_all_under_it():
    found = calls.extras((tree({"f g": 1, "f": 1}), tree({"f g f": 2, "f g": 4})), B)
    times = {c.name: (round(e.own / MS, 2), round(e.under / MS, 2)) for c, e in found.items()}
    assert list(times.items()) == [("g", (3, 5)), ("f", (1, 4))]


PATHS = st.lists(st.sampled_from("abcd"), min_size=1, max_size=6).map(" ".join)


@given(st.dictionaries(PATHS, st.floats(0.1, 10), min_size=1))
def test_a_stored_tree_gives_back_its_paths(paths):
    profile = tree(paths)
    stored = records.convert(records.plain(profile), Profile)
    found = {" ".join(c.name for c in path): s / MS for path, s in stored.tree.paths().items()}
    assert stored == profile
    assert found == pytest.approx(paths, abs=sum(paths.values()) * 1e-5)


@pytest.mark.parametrize("nodes", ["0,7,1", "0,0", "0,-1,1", "text"])
def test_a_damaged_tree_is_refused_as_it_is_read(nodes):
    stored = records.plain(tree({"f": 1}))
    stored["tree"]["nodes"] = nodes
    with pytest.raises(ValueError, match="damaged"):
        records.convert(stored, Profile)
