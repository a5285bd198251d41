"""The definitions that a workload depends on, each with its counterpart on the other side."""

import ast
import difflib
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from wheelgap.causes.difference import A, B, by_side
from wheelgap.causes.inside.code import Code
from wheelgap.causes.inside.outline import Definition

# A's and B's. One of them is None for a member that only one side's class has.
Pair = tuple[Definition | None, Definition | None]

# A constant is followed this many steps to what it was made from.
_MOST_STEPS = 3
# A function was renamed if it keeps its parameters and this much of its words.
_LEAST_ALIKE = 0.6


class Pairing:
    """Compares what `ran` on each side, and the statements that those functions depend on.

    - `changed` are the pairs whose syntax trees differ.
    - `partners` has, both ways, the pairs that have two names or lie in two files.
    - `helpers` are what only one side has, and only changed code refers to.
    - `readers` has the functions that ran and depend on each definition.
    """

    def __init__(
        self, code: tuple[Code, Code], ran: tuple[Collection[Definition], Collection[Definition]]
    ) -> None:
        self._code, self._ran = code, ran
        self._names = [{each.name for each in own if each.function} for own in ran]
        self._read = {name for own in ran for each in own for name in each.uses.reads}
        self.needs = functools.cache(self._needs)
        self.readers: dict[Definition, set[Definition]] = defaultdict(set)
        self.partners: dict[Definition, Definition] = {}
        pairs, lone = set[Pair](), (list[Definition](), list[Definition]())
        for at in (A, B):
            for each in sorted(self._used(at), key=lambda one: (one.source.place, one.first)):
                if other := self._counterpart(at, each):
                    pairs.add(by_side(at, each, other))
                elif not each.is_import:
                    lone[at].append(each)
        pairs |= set(_moved_or_renamed(*lone))
        for a, b in pairs:
            if a and b and (a.source.module, a.path) != (b.source.module, b.path):
                self.partners |= {a: b, b: a}
        self.changed: list[Pair] = [(a, b) for a, b in pairs if a and b and self._differ(a, b)]
        self.helpers: set[Definition] = set()
        self._sort_out(lone)

    def of_file(self, module: str) -> Iterator[Pair]:
        """All the changed pairs in one file, whether they ran or not."""
        a, b = (each.source(module) for each in self._code)
        for path in sorted({*a.definitions, *b.definitions}) if a and b else ():
            assert a and b
            one, other = a.definitions.get(path), b.definitions.get(path)
            if one and other and self._differ(one, other):
                yield one, other
            elif bool(one) != bool(other):
                at, own = (A, one) if one else (B, other)
                if own and own.name.startswith(("__", "<")) and self._fits(at, own):
                    yield one, other

    def _used(self, at: int) -> set[Definition]:
        found = set(self._ran[at])
        for function in self._ran[at]:
            level = {function}
            for _ in range(_MOST_STEPS):
                level = {each for one in level for each in self.needs(at, one)}
                for each in level:
                    is_own = _is_special(each) and each.scope == function.scope
                    if not each.scope or is_own or each.name in function.uses.reads:
                        self.readers[each].add(function)
                    found.add(each)
        return found

    def _needs(self, at: int, one: Definition) -> set[Definition]:
        """What a definition depends on that no count of calls shows, since it ran at import."""
        code, found = self._code[at], set()
        for module, name in code.links(one.source, one.uses, one.scope):
            if name and (bound := code.lookup(module, name)) and bound.is_import:
                found.add(bound)
            if name and name not in self._names[at]:
                module, name = code.origin((module, name))
                if name and (origin := code.lookup(module, name)):
                    found.add(origin)
        decorators = one.function.decorator_list if one.function else []
        called = {name for chain in one.source.uses(decorators).chains for name in chain}
        called |= set() if one.function and one in self._ran[at] else one.uses.calls.keys()
        found = {each for each in found if not each.function or each.name in called}
        for scope in filter(None, [one.scope, one.path * one.is_class]):
            found.add(one.source.definitions[scope])
            values = (each for each in one.source.members[scope] if not each.function)
            found.update(each for each in values if each.name in self._read or _is_special(each))
        return found - {one}

    def _counterpart(self, at: int, one: Definition) -> Definition | None:
        """The other side's definition of its name. One that has moved is followed."""
        code = self._code[1 - at]
        source = code.source(one.source.module)
        other = source.definitions.get(one.path) if source else None
        if other and other.is_import and not one.is_import:
            module, name = code.origin((other.source.module, other.path))
            return (code.lookup(module, name) if name else None) or other
        return other

    def _differ(self, a: Definition, b: Definition) -> bool:
        if a.is_like(b):
            return False
        if not a.is_import and not b.is_import:
            return True
        # An import has not changed if what it names has merely moved.
        ours, theirs = (
            code.origin((each.source.module, each.path))
            for code, each in zip(self._code, (a, b), strict=True)
        )
        has_moved = self._code[A].source(ours[0]) and self._code[B].source(theirs[0])
        return ours != theirs and not (has_moved and ours[1] and ours[1] == theirs[1])

    def _sort_out(self, lone: tuple[list[Definition], list[Definition]]) -> None:
        """A member that one side lacks is a change of its own if unchanged code can reach it."""
        new = {each for pair in self.changed for each in pair} | {*lone[A], *lone[B]}
        unchanged = (each for own in self._ran for each in own if each not in new)
        read = {name for each in unchanged for name in each.uses.reads}
        for at in (A, B):
            for each in (one for one in lone[at] if one not in self.partners):
                is_known = each.name in read or each.name in self._names[1 - at]
                if (_is_special(each) or (each.scope and is_known)) and self._fits(at, each):
                    self.changed.append((each, None) if at == A else (None, each))
                else:
                    self.helpers.add(each)

    def _fits(self, at: int, one: Definition) -> bool:
        """Whether the other side has the file and the class in which it stands."""
        source = self._code[1 - at].source(one.source.module)
        outer = source and source.definitions.get(one.scope)
        return bool(outer and outer.is_class) if one.scope else bool(source)


def _is_special(definition: Definition) -> bool:
    """Whether Python itself looks for it."""
    name = definition.name
    return name.startswith("__") and name.endswith("__") and name != "__doc__"


def _moved_or_renamed(a: list[Definition], b: list[Definition]) -> Iterator[Pair]:
    """Among definitions that the other side's file lacks, those that are one all the same."""
    scores = {}
    for one, other in itertools.product(a, b):
        is_moved = one.path == other.path
        is_beside = (one.source.module, one.scope) == (other.source.module, other.scope)
        if is_moved and bool(one.function) == bool(other.function):
            scores[one, other] = 1 + _likeness(one, other)
        elif is_beside and one.function and parameters(one) == parameters(other):
            scores[one, other] = 0 if _is_special(one) else _likeness(one, other)
    taken: set[Definition] = set()
    for pair in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[pair] >= _LEAST_ALIKE and taken.isdisjoint(pair):
            taken.update(pair)
            yield pair


def parameters(definition: Definition | None) -> list[str] | None:
    """The names of a function's parameters. None for anything else."""
    if not definition or not definition.function:
        return None
    return [each.arg for each in ast.walk(definition.function.args) if isinstance(each, ast.arg)]


def _likeness(one: Definition, other: Definition) -> float:
    ours, theirs = (re.findall(r"\w+", "\n".join(each.text)) for each in (one, other))
    return difflib.SequenceMatcher(None, ours, theirs).ratio()
