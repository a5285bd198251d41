"""Exact counts of the calls that a side makes, and which functions they point to."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wheelgap.causes.difference import A, B
from wheelgap.measure.rounds import Round
from wheelgap.measure.workers.worker import WorkerFailed
from wheelgap.measure.workload import SCRIPTS

# Counts are exact however short the turn, and its times only set the order of the swaps.
_SECONDS = 0.2
# Time is followed up through this many unchanged callers, such as decorators and dispatchers.
_MOST_STEPS = 30
# A function is worth a sentence if it is called this many times as often, and holds this much of
# the counted gap.
_MORE_OFTEN, _TELLING_SHARE = 1.8, 0.4
_COMPILED = re.compile(r"<(?:built-in method ([\w.]+)|method '(\w+)' of '([\w.]+)' objects)>")


class Function(NamedTuple):
    """A compiled function has no file. `is_body` marks the code of a module or a class."""

    file: str
    line: int
    name: str
    is_body: bool = False


@dataclass(frozen=True)
class Graph:
    """Each node's calls and seconds per item, and the seconds that each caller spent in it.

    The seconds include its callees, and the cost of counting. A node that ran only in the
    workload's setup has no calls.
    """

    calls: dict[Any, float] = field(default_factory=lambda: defaultdict(float))
    seconds: dict[Any, float] = field(default_factory=lambda: defaultdict(float))
    callers: dict[Any, dict[Any, float]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def whole(self) -> float:
        return max(self.seconds.values(), default=0.0)

    def merged(self, key: Callable[[Any], Hashable]) -> "Graph":
        """The graph with one node for each key. It has the figures of its longest member."""
        found, keys = Graph(), {each: key(each) for each in {*self.seconds, *self.callers}}
        for each in sorted(self.seconds, key=self.seconds.__getitem__):
            found.calls[keys[each]], found.seconds[keys[each]] = (
                self.calls[each],
                self.seconds[each],
            )
        for callee, callers in self.callers.items():
            for caller, seconds in callers.items():
                if keys[caller] != keys[callee]:
                    own = found.callers[keys[callee]]
                    own[keys[caller]] = own.get(keys[caller], 0.0) + seconds
        return found

    def nearest_callers(self, node: Hashable, among: Collection[Hashable]) -> dict[Any, float]:
        """The part of a node's time that it ran under each of these, with none of them between."""
        found: dict[Any, float] = defaultdict(float)
        level = {node: 1.0}
        for _ in range(_MOST_STEPS):
            above: dict[Any, float] = defaultdict(float)
            for each, part in level.items():
                callers = self.callers.get(each, {})
                total = sum(callers.values())
                for caller, seconds in callers.items():
                    if caller != node:
                        weight = seconds / total if total else 1 / len(callers)
                        (found if caller in among else above)[caller] += part * weight
            level = above
        return found


Graphs = tuple[Graph, Graph]


def count(running: Round, variants: Collection[int]) -> dict[int, Graph]:
    """The calls of these variants. One that fails at it gets an empty graph, and no other harm."""
    found = {at: Graph() for at in variants}
    for batch in running.apart(sorted(variants)):
        processes = {at: running.processes[at] for at in batch}
        for at, each in processes.items():
            each.worker.send("calls", variant=each.variants.index(at), seconds=_SECONDS)
        for at, each in processes.items():
            try:
                found[at] = _graph(**each.worker.receive(_SECONDS))
            except WorkerFailed:
                each.worker.discard()
    return found


def slowdowns(slow: Graph, fast: Graph, among: Collection[Hashable]) -> dict[Any, float]:
    """The extra seconds that each of these nodes answers for.

    Those are what each of its calls takes more, less what the nodes below it answer for. So a
    function that is merely called more often leaves that time to its caller.
    """
    slower = {
        each: min(many, few) * (slow.seconds[each] / many - fast.seconds[each] / few)
        for each in among
        if (many := slow.calls.get(each)) and (few := fast.calls.get(each))
    }
    own = dict.fromkeys(among, 0.0) | slower
    for each, seconds in slower.items():
        for caller, part in slow.nearest_callers(each, among).items():
            own[caller] -= max(seconds, 0) * part * (caller in slower)
    return own


class Often(NamedTuple):
    """A function, and its calls per item on A and on B."""

    title: str
    calls: tuple[float, float]


def more_often(graphs: Graphs, worse: int) -> Often | None:
    """The outermost function that holds much of the gap and that one side calls far more often.

    One is passed over if that time lies in a callee that both sides call alike.
    """
    graph, slow, fast = graphs[worse], _by_title(graphs[worse]), _by_title(graphs[1 - worse])
    # A function that has only moved to another file is still called.
    anywhere: dict[str, float] = defaultdict(float)
    for (name, _), (calls, _) in fast.items():
        anywhere[name] += calls
    least = _TELLING_SHARE * (graph.whole - graphs[1 - worse].whole)
    others = {key: fast.get(key, (anywhere[key[0]], 0.0)) for key in slow}
    holding = [key for key in slow if slow[key][1] - others[key][1] >= least > 0]
    often = [key for key in holding if slow[key][0] >= _MORE_OFTEN * others[key][0]]
    steady = {*holding} - {*often}
    alike = [each for each in graph.calls if _title(each) in steady]
    for key in sorted(often, key=lambda each: -slow[each][1]):
        own = {each for each in graph.calls if _title(each) == key}
        below = (graph.seconds[e] * sum(graph.nearest_callers(e, own).values()) for e in alike)
        if all(seconds < least for seconds in below):
            both = {worse: slow[key][0], 1 - worse: others[key][0]}
            return Often(" in ".join(filter(None, [f"{key[0]}()", key[1]])), (both[A], both[B]))
    return None


@functools.lru_cache(1 << 14)
def _title(function: Function) -> tuple[str, str] | None:
    """Its name and that of its file. None for what has no name, or is the worker's own."""
    compiled, file = _COMPILED.fullmatch(function.name), os.path.basename(function.file)
    name = compiled[1] or f"{compiled[3]}.{compiled[2]}" if compiled else function.name
    is_ours = os.path.dirname(function.file) == str(SCRIPTS) or file.startswith("<")
    if function.is_body or name.startswith("<") or is_ours:
        return None
    return name.removeprefix("builtins."), file


def _by_title(graph: Graph) -> Mapping[tuple[str, str], tuple[float, float]]:
    """The calls and the seconds of the functions that have a title."""
    found: dict[tuple[str, str], tuple[float, float]] = {}
    for each, calls in graph.calls.items():
        if calls and (key := _title(each)):
            before = found.get(key, (0.0, 0.0))
            found[key] = before[0] + calls, before[1] + graph.seconds[each]
    return found


def _graph(turn: list[Any], setup: list[Any], items: float) -> Graph:
    graph = Graph()
    for row, scale in _scaled(turn, setup, items):
        named, calls, seconds, callees = row
        function = Function(*named)
        graph.calls[function] += calls * scale
        graph.seconds[function] += seconds * scale
        for callee, spent in callees:
            callers = graph.callers[Function(*callee)]
            callers[function] = callers.get(function, 0.0) + spent * scale
    return graph


def _scaled(turn: list[Any], setup: list[Any], items: float) -> Iterator[tuple[Any, float]]:
    yield from ((row, 1 / items) for row in turn)
    yield from ((row, 0.0) for row in setup)
