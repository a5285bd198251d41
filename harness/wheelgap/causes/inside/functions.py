"""The functions and statements that changed in a package and that the workload depends on."""

import ast
import functools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.causes.difference import A, B, Edit, Sides
from wheelgap.causes.differences import packages
from wheelgap.causes.inside import counts, diffs
from wheelgap.causes.inside.code import Code
from wheelgap.causes.inside.counts import Function, Graphs
from wheelgap.causes.inside.outline import FUNCTIONS, Definition, Source, Uses, meaning
from wheelgap.causes.inside.pairing import Pair, Pairing, parameters
from wheelgap.causes.inside.parts import Part, Parts, swap_binaries
from wheelgap.causes.inside.splicing import Splicer
from wheelgap.causes.model import Call
from wheelgap.causes.profiling.distributions import Package
from wheelgap.system.text import some
from wheelgap.wheelfile import dist_info

# A function that only the slower side runs gets this part of its time. Its caller comes first.
_OF_NEW_CALLS = 0.3
# A constant gets this part of the time of a function that reads it, which comes first. So does a
# function that was only sampled, of the time under it.
_OF_READERS = 0.5
# A new helper is named beside its caller if it holds this much of the gap.
_TELLING_SHARE = 0.3
# Of more whole files than this, the imports are not read: such a set brings what it needs.
_MOST_FILES_READ = 20
_MOST_NAMES = 3


class ChangedCode:
    """`parts` are the changed definitions, ranked by the counted calls in `graphs`.

    Those are the calls of one thread. What ran in others, or in child processes, is known from the
    profile: `sampled` has the share of the gap under each of its calls.
    """

    def __init__(
        self,
        sides: Sides,
        pair: tuple[Package, Package],
        graphs: Graphs,
        sampled: Mapping[Call, float],
    ) -> None:
        self._sides, parsed = sides, dict[tuple[str, bytes], Source | None]()
        a, b = (Code(pair[at], sides.footprints[at].python, parsed) for at in (A, B))
        self.code = a, b
        self._module_of = functools.cache(self._find_module)
        self._own = [graphs[at].merged(functools.partial(self._node, at)) for at in (A, B)]
        one, other = ({n for n in each.calls if isinstance(n, Definition)} for each in self._own)
        unseen = [dict(self._uncounted(at, sampled)) for at in (A, B)]
        self._sampled = unseen[A] | unseen[B]
        one, other = one | unseen[A].keys(), other | unseen[B].keys()
        self._pairing = Pairing(self.code, (one, other))
        self._renamed = {new: old for new, old in self._pairing.partners.items() if new in other}
        self._slow, self._fast = (self._own[at].merged(self._key) for at in sides.slow_first)
        counted, timed = self._slow.whole - self._fast.whole, abs(sides.extra_seconds)
        self._gap = math.inf if sides.excess else max(counted, timed)  # only time is counted
        self._changed_keys = {self._key(_named(each)) for each in self._pairing.changed}
        self._watched = {key for each in self._pairing.changed for key in self._keys(each)}
        bodies = {each for each in self._slow.calls if isinstance(each, str)}
        self._extra = counts.slowdowns(self._slow, self._fast, self._watched | bodies)
        self._callers = functools.cache(lambda key: self._slow.nearest_callers(key, self._watched))
        self._pairs: dict[Part, Pair] = {}
        self._part = functools.cache(self._make_part)
        self.parts = self._distinct(self._pairing.changed)
        self._members: dict[str, list[Definition]] = defaultdict(list)
        for each in (*self._pairing.helpers, *self._pairing.partners):
            self._members[each.name] += [each] * bool(each.scope)

    def of_file(self, module: str) -> list[Part]:
        """All the definitions that changed in a file, whether they ran or not."""
        return self._distinct(self._pairing.of_file(module))

    def held_at_import(self, module: str) -> float:
        """The share of the gap that goes in running a module's own statements."""
        return float(self._extra.get(module, 0) / self._gap)

    def swap(self, parts: Sequence[Part], at: int) -> Edit:
        """The edit that gives a side the other's definitions, Python files or compiled modules."""
        own, given, other = self.code[at], self.code[1 - at], self._sides.footprints[1 - at]
        splicer = Splicer(own, given, self._pairing.partners, self._companions)
        names = {each: dist_info.module_name(each.file) or "" for each in parts}
        splicer.swap_compiled([names[each] for each in parts if each.kind == "module"])
        files = [names[p] for p in parts if p.kind == "file" and names[p] in given.places]
        for module in files:
            splicer.bring(module, with_needs=len(files) <= _MOST_FILES_READ)
        for pair in filter(None, map(self._pairs.get, parts)):
            splicer.swap(pair[at], pair[1 - at])
        written = tuple((own.package.root / place, text) for place, text in splicer.written())
        brought = [(own.package.root / f, given.package.root / f) for f in sorted(splicer.brought)]
        imported = {each.partition(".")[0] for each in splicer.foreign}
        for each in packages.needed(self._sides, 1 - at, given.package):
            if imported & each.imported_as:
                imported |= each.requires
                brought += packages.shown(each, self._sides.footprints[at].root_for(each))
        edit = swap_binaries(parts, at)
        comes = edit.comes | ({source.resolve() for _, source in brought} & other.binaries)
        return replace(edit, comes=comes, entries=tuple(brought), written=written)

    def tied(self, parts: Iterable[Part]) -> Parts:
        """These, and the parts whose interfaces changed together with theirs."""
        for one in (found := list(parts)):
            found += [each for each in self.parts if each not in found and self._tie(one, each)]
        return frozenset(found)

    def around(self, part: Part) -> Parts:
        """A part, the changed functions that run under it or call it, and their ties."""
        own = set(self._keys(self._pairs[part]))
        near = {caller for key in own for caller in self._direct_callers(key)}
        while new := {key for key in self._watched - own if own & self._direct_callers(key)}:
            own |= new
        return self.tied(
            [part, *(p for p in self.parts if (own | near) & set(self._keys(self._pairs[p])))]
        )

    def compiled(self, part: Part, *, newly: bool = False) -> set[str]:
        """The compiled modules that it uses. With `newly`, only in ways that differ by side."""
        a, b = (
            {
                (link, frozenset(own.uses.calls.get(link[1] or "", ())))
                for link in map(code.origin, code.links(own.source, own.uses, own.scope))
                if code.is_compiled(link[0])
            }
            if own
            else set()
            for code, own in zip(self.code, self._pairs[part], strict=True)
        )
        return {link[0] for link, _ in (a ^ b if newly else a | b)}

    # From counted functions to definitions.

    def _node(self, at: int, function: Function) -> Hashable:
        """A definition of the package, a module's name for its own statements, or the function."""
        if not (module := self._module_of(at, function.file)):
            return function
        if function.is_body:
            return module
        source = self.code[at].source(module)
        return (source and source.function_at(function.line, function.name)) or function

    def _uncounted(
        self, at: int, sampled: Mapping[Call, float]
    ) -> Iterator[tuple[Definition, float]]:
        """The functions in the profile that neither side was counted to call, with their shares."""
        counted = {
            (n.source.place, n.name)
            for g in self._own
            for n in g.calls
            if isinstance(n, Definition)
        }
        for call, share in sampled.items():
            is_new = call.kind == "python" and (call.file, call.name) not in counted
            module = (
                dist_info.module_name(call.file or "")
                if is_new and call.name.isidentifier()
                else None
            )
            if source := module and self.code[at].source(module):
                named = (each for each in source.definitions.values() if each.name == call.name)
                yield from ((each, share) for each in named if each.function)

    def _find_module(self, at: int, file: str) -> str | None:
        package, place = self._sides.footprints[at].places.get(Path(file).resolve(), (None, None))
        return dist_info.module_name(str(place)) if package is self.code[at].package else None

    def _key(self, node: Hashable) -> Hashable:
        """Equal for a definition and its counterpart."""
        if not isinstance(node, Definition):
            return node
        node = self._renamed.get(node, node)
        return node.source.module, node.path

    def _keys(self, pair: Pair) -> list[Hashable]:
        """The functions whose time speaks for a pair: itself if it ran, or else its readers."""
        both = [each for each in pair if each]
        ran = [each for each in both if any(each in graph.calls for graph in self._own)]
        readers = (one for each in both for one in self._pairing.readers.get(each, ()))
        return list(dict.fromkeys(map(self._key, ran or readers)))

    def _direct_callers(self, key: Hashable) -> set[Hashable]:
        return {*self._callers(key), *self._fast.callers.get(key, ())}

    # From definitions to parts.

    def _distinct(self, pairs: Iterable[Pair]) -> list[Part]:
        """One part for the names that one statement binds, under that of a function that ran."""
        found: dict[object, Part] = {}
        for pair in sorted(pairs, key=lambda each: (-self._held(each), _named(each).path)):
            statements = tuple(each and tuple(each.statements) for each in pair)
            found.setdefault(statements, self._part(pair))
        return list(found.values())

    def _make_part(self, pair: Pair) -> Part:
        named = pair[self._sides.slow] or _named(pair)
        name = ".".join([named.path, *_nested(*(each.function if each else None for each in pair))])
        is_function = any(each and each.function for each in pair)
        if (beside := _changed_names(pair)) not in ([], [named.path]):
            name, is_function = some(beside, _MOST_NAMES), False
        part = Part(
            "function" if is_function else "code",
            named.source.place,
            name,
            self.swap,
            self._held(pair),
            functools.partial(diffs.of_definitions, *pair),
            helpers=lambda: self._helpers(pair),
            leads_to=lambda: [p for p in self.parts if self._is_new_under(self._pairs[p], pair)],
            is_passed_by=is_function and self._is_passed_by(self._key(_named(pair))),
        )
        self._pairs[part] = pair
        return part

    def _held(self, pair: Pair) -> float:
        keys, slow, fast = self._keys(pair), self._slow, self._fast
        found = [self._extra.get(key, 0.0) for key in keys]
        if self._key(_named(pair)) in keys:
            new = [key for key in keys if not fast.calls.get(key)]
            found += [_OF_NEW_CALLS * slow.seconds.get(key, 0) for key in new]
        else:
            # A reader that has changed itself, or that only names a class, says less still.
            is_class, own = _named(pair).is_class, self._changed_keys
            weights = (_OF_READERS ** (3 if is_class or key in own else 1) for key in keys)
            found = [weight * each for weight, each in zip(weights, found, strict=True)]
        a, b = (each and each.function and meaning(each.function.decorator_list) for each in pair)
        if a != b and all(pair):  # The time of a decorator lies above the function.
            for key in keys:
                above = [each for each in slow.callers.get(key, ()) if self._is_new(each)]
                longest = max(slow.seconds.get(each, 0) for each in (key, *above))
                found.append(longest - fast.seconds.get(key, 0))
        sampled = (_OF_READERS * self._sampled.get(each, 0) for each in pair if each)
        return max([*(each / self._gap for each in found), *sampled])

    def _is_new(self, key: Hashable) -> bool:
        """Whether only the slower side calls it. Code of other packages is known by its name."""
        if isinstance(key, Function):
            return all(key.name != getattr(each, "name", "") for each in self._fast.calls)
        return bool(self._slow.calls.get(key)) and not self._fast.calls.get(key)

    def _is_passed_by(self, key: Hashable) -> bool:
        return bool(self._fast.calls.get(key)) and key not in self._slow.calls

    def _is_new_under(self, inner: Pair, outer: Pair) -> bool:
        above = set(self._keys(outer))
        new = (key for key in self._keys(inner) if self._is_new(key) and key not in above)
        return any(self._slow.nearest_callers(key, above) for key in new)

    def _helpers(self, pair: Pair) -> list[Part]:
        seconds = {
            each: self._slow.seconds.get(self._key(each), 0) for each in self._pairing.helpers
        }
        large = [each for each in seconds if seconds[each] >= _TELLING_SHARE * self._gap]
        large.sort(key=lambda each: -seconds[each])
        lone = ((each, None) if self._sides.slow == A else (None, each) for each in large)
        return [self._part(each) for each in lone if self._is_new_under(each, pair)]

    def _companions(self, one: Definition) -> Iterator[Definition]:
        """The new members of classes that a definition names, or was seen to call."""
        yield from (each for name in sorted(one.uses.reads) for each in self._members.get(name, ()))
        for members in self._members.values():
            for each in members:
                if any(one in graph.callers.get(each, ()) for graph in self._own):
                    yield each

    # Which parts may not run apart.

    def _tie(self, one: Part, other: Part) -> bool:
        """Whether `one` may need `other` to be swapped with it."""
        ours, theirs = self._pairs[one], self._pairs[other]
        needs = (each for at in (A, B) if ours[at] for each in self._pairing.needs(at, ours[at]))
        is_member = not all(theirs) and _named(theirs).name in _either(ours, "reads")
        if is_member or not set(needs).isdisjoint(theirs):
            return True
        return _calls_anew(ours, theirs) or _calls_anew(theirs, ours) or _share_state(ours, theirs)


def _named(pair: Pair) -> Definition:
    found = pair[B] or pair[A]
    assert found
    return found


def _changed_names(pair: Pair) -> list[str]:
    """Of the names that its statements bind together, as under one `if`, those that changed.

    A change that binds nothing, such as that of the condition, may bear on them all.
    """
    a, b = pair
    if not a or not b or not any(each.is_shared for one in (a, b) for each in one.statements):
        return []
    ours, theirs = (dict(each.pieces()) for each in (a, b))
    both = theirs | ours
    changed = [names for key, names in both.items() if (key in ours) != (key in theirs)]
    telling = changed if changed and all(changed) else both.values()
    return list(dict.fromkeys(name for names in telling for name in names))


def _uses(pair: Pair) -> list[Uses]:
    return [each.uses if each else Uses() for each in pair]


def _either(pair: Pair, field: str) -> set[str]:
    """The attributes that only one of the two `reads` or `writes`."""
    a, b = (getattr(each, field) for each in _uses(pair))
    return set(a ^ b)


def _calls_anew(caller: Pair, callee: Pair) -> bool:
    """Whether the callee's parameters changed, and the caller's arguments changed to match."""
    named, (ours, theirs) = _named(callee), (parameters(each) or [] for each in callee)
    names = {named.name, *[named.scope] * (named.name in ("__init__", "__new__"))}
    uses = _uses(caller)
    if ours == theirs or all(names.isdisjoint(c) for each in uses for c in each.chains):
        return False
    # It may be called under another name, as after `solve = _solve_dense`.
    a, b = ({w for calls in each.calls.values() for call in calls for w in call} for each in uses)
    one, other = ({call[0] for name in names for call in each.calls.get(name, ())} for each in uses)
    return bool((a ^ b) & ({*ours} ^ {*theirs})) or bool(one and other and one != other)


def _share_state(one: Pair, other: Pair) -> bool:
    """Whether one sets an attribute that the other reads, on one side only."""
    return any(_either(a, "reads") & _either(b, "writes") for a, b in ((one, other), (other, one)))


def _nested(a: ast.AST | None, b: ast.AST | None) -> list[str]:
    """The names that lead to a nested function, if two functions differ in nothing else."""
    if not isinstance(a, FUNCTIONS) or not isinstance(b, FUNCTIONS):
        return []
    ours, theirs = (
        [n for n in (*f.decorator_list, f.args, *f.body) if meaning([n])] for f in (a, b)
    )
    differing = [(x, y) for x, y in zip(ours, theirs, strict=False) if meaning(x) != meaning(y)]
    if len(ours) != len(theirs) or len(differing) != 1:
        return []
    one, other = differing[0]
    return [other.name, *_nested(one, other)] if isinstance(other, FUNCTIONS) else []
