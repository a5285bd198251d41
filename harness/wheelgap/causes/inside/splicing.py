"""Writes one side's Python files with some of their definitions taken from the other side.

It splices text, so whatever it does not swap stays as it is, in any version of Python. What a
definition needs and the side lacks comes along: helpers, constants, imports and whole modules.
What the side has of its own stays, so that a swap never carries a second change unseen.
"""

import ast
import builtins
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wheelgap.causes.inside.code import Code, stars
from wheelgap.causes.inside.outline import Definition, Link, Source, Statement

_POSTPONING = "from __future__ import annotations"


class _Patch(NamedTuple):
    """`text` takes the place of the lines from `first` up to `end`."""

    first: int
    end: int
    text: Sequence[str]


class Splicer:
    """Collects swaps from the code `given` into the code `own`.

    - `partners` has own definition for each given one that has another name or file.
    - `companions` gives the definitions that one needs although it does not name them, as methods.

    Afterwards, `written` gives the new files. `brought` are the places of the given files that
    must come whole, and `foreign` the modules of other packages that the new code imports.
    """

    def __init__(
        self,
        own: Code,
        given: Code,
        partners: Mapping[Definition, Definition],
        companions: Callable[[Definition], Iterable[Definition]],
    ) -> None:
        self._own, self._given, self._partners, self._companions = own, given, partners, companions
        self.brought: set[str] = set()
        # Own definitions that must move up, each with the line before which it goes.
        self._hoisted: dict[Source, dict[Definition, int]] = defaultdict(dict)
        self.foreign: set[str] = set()
        self._patches: dict[Source, dict[object, _Patch]] = defaultdict(dict)
        # The line before which each added definition goes, by the file that it is added to.
        self._added: dict[Source, dict[Definition, int]] = defaultdict(dict)

    def swap(self, old: Definition | None, new: Definition | None) -> None:
        """Put `new` in the place of `old`. Without one of them, add or remove the other."""
        if not old:
            assert new
            self._add_beside(new)
            return
        is_head = bool(new and new.is_class and old.is_class)
        texts = [_fitted(each, old, new, is_head) for each in new.statements] if new else []
        patches, last = self._patches[old.source], old.statements[-1]
        for at, each in enumerate(old.statements):
            text = [line for one in texts[at : None if each is last else at + 1] for line in one]
            end = (is_head and each.body) or each.end
            if not each.is_shared:
                patches[each] = _Patch(each.first, end, text or [f"{_indent(each)}pass"])
            else:  # A later binding hides the old one.
                patches[each.end, *text] = _Patch(each.end, each.end, text)
        if new:
            self._satisfy(new, old.source, _place(old, last), is_whole=not is_head)

    def swap_compiled(self, modules: Collection[str]) -> None:
        """Make ready for the other side's compiled modules. This comes before any other swap.

        They get the Python names that they import. And this side's imports of names that they
        lack, or from modules that only this side has, are allowed to fail.
        """
        for module in modules:
            self._satisfy_compiled(module)
        own, given = self._own, self._given
        lone = (each for each in own.package.compiled if each not in given.places)
        shaky = {*modules, *(e for e in lone if not {*own.named_in(e)}.isdisjoint(modules))}
        last = [each.rpartition(".")[2].encode() for each in shaky]
        for name, file in own.package.modules.items():
            if file.suffix == ".py" and any(map(file.read_bytes().__contains__, last)):
                self._loosen_imports(own.source(name), shaky)

    def bring(self, module: str, *, with_needs: bool = True) -> None:
        """Take a module's whole file, with what it imports and this side lacks."""
        if (place := self._given.places[module]) in self.brought:
            return
        self.brought.add(place)
        self._need((module.rpartition(".")[0], None))
        if self._given.is_compiled(module):
            self._satisfy_compiled(module)
        elif with_needs and (source := self._given.source(module)):
            for each in source.definitions.values():
                for link in self._given.links(source, each.uses, each.scope):
                    self._need(link)

    def written(self) -> Iterator[tuple[str, bytes]]:
        """The place and the new content of each file that was edited."""
        for source in sorted(
            {*self._patches, *self._added, *self._hoisted}, key=lambda each: each.place
        ):
            added = sorted(self._added[source].items(), key=lambda each: each[0].first)
            new = {
                one: _Patch(line, line, text)
                for each, line in added
                for one, text in self._added_text(each, source)
            }
            patches = self._patches[source]
            for definition, line in self._hoisted[source].items():
                for one in definition.statements:
                    new[one] = _Patch(line, line, patches[one].text if one in patches else one.text)
                    if not one.is_shared:
                        patches[one] = _Patch(one.first, one.end, [])
            lines, done = list[str](), 0
            # At the end of a class, its new members come before whatever follows it.
            for each in sorted([*new.values(), *patches.values()], key=_in_order):
                lines += [*source.lines[done : each.first], *each.text]
                done = max(done, each.end)
            text = "\n".join([*lines, *source.lines[done:], ""])
            if source.place not in self.brought:
                yield source.place, text.encode(source.encoding, "backslashreplace")

    def _satisfy(
        self, new: Definition, target: Source, places: Mapping[str, int], *, is_whole: bool
    ) -> None:
        """Give a file what `new` needs. `places` has where it lies there, in each scope."""
        source = new.source
        if source.postpones and not target.postpones:
            self._patches[target][_POSTPONING] = _Patch(target.top, target.top, [_POSTPONING])
        inner = [
            each
            for each in source.definitions.values()
            if is_whole and new.is_class and f"{each.scope}.".startswith(f"{new.path}.")
        ]
        for each in (new, *inner):
            for module, name in self._given.links(source, each.uses, each.scope):
                if module != source.module or not name:
                    self._need((module, name))
                elif not (is_whole and name.startswith(f"{new.path}.")):
                    for needed in self._lacking(source, name, target):
                        is_earlier = needed.first < new.first
                        self._add(needed, target, places.get(needed.scope) if is_earlier else None)
            for name in each.eager if not each.scope or each is new else ():
                self._hoist(name, new, target, places[""])
            for companion in self._companions(each):
                self._add_beside(companion)

    def _hoist(self, name: str, user: Definition, target: Source, line: int) -> None:
        """Move own function or import up, if only the other side has it before its user."""
        late, early = target.definitions.get(name), user.source.definitions.get(name)
        is_due = late and early and late.first > line and early.first < user.first
        if late and is_due and (late.function or late.is_import):
            self._hoisted[target][late] = min(line, self._hoisted[target].get(late, line))

    def _satisfy_compiled(self, module: str) -> None:
        words = self._given.words(module)
        self.foreign.update(words)
        for other in self._given.named_in(module):
            if other in self._given.package.modules:
                self._need((other, None))
                source = self._given.source(other)
                for name in sorted(words & source.definitions.keys()) if source else ():
                    self._need((other, name))

    def _loosen_imports(self, source: Source | None, modules: Collection[str]) -> None:
        if not source:
            return
        imports = [e for own in source.members[""] if own.is_import for e in own.statements]
        for first, group in itertools.groupby(sorted(imports, key=_first), _first):
            statements = list(group)
            links = self._own.links(source, source.uses(n for e in statements for n in e.nodes))
            if any(module in modules for module, _ in links):
                text = [line for each in statements for line in _optional(each.text[0])]
                self._patches[source][first] = _Patch(first, statements[0].end, text)

    def _need(self, link: Link) -> None:
        module, name = link
        if module not in self._given.places:
            self.foreign.add(module)
        elif module not in self._own.places:
            self.bring(module)
        elif name and self._given.places[module] not in self.brought:
            source, target = self._given.source(module), self._own.source(module)
            if source and target:
                for each in self._lacking(source, name, target):
                    self._add(each, target)

    def _lacking(self, source: Source, name: str, target: Source) -> list[Definition]:
        """The statements that give `source` a name, unless `target` has that name."""
        if self._own.lookup(target.module, name):
            return []
        if name in source.definitions:
            return [source.definitions[name]]
        if self._given.lookup(source.module, name):
            for each in stars(source):
                self._need((each.name[1:], name))
        new = [each for each in stars(source) if each.name not in target.definitions]
        return [] if hasattr(builtins, name) else new

    def _add_beside(self, new: Definition) -> None:
        """Add a definition to the file of its own name, if that lacks it."""
        target = self._own.source(new.source.module)
        if target and new.path not in target.definitions:
            self._add(new, target)

    def _add(self, new: Definition, target: Source, before: int | None = None) -> None:
        """Add a definition after all that precedes it at home, but no later than `before`."""
        outer = target.definitions.get(new.scope)
        if new.scope and not (outer and outer.is_class):
            return
        earlier = itertools.takewhile(lambda each: each is not new, new.source.members[new.scope])
        known = filter(None, (target.definitions.get(each.path) for each in earlier))
        start = next(each.body for each in outer.statements if each.body) if outer else target.start
        line = max([start, *(each.statements[0].end for each in known)])
        line = line if before is None else min(line, before)
        if line >= self._added[target].get(new, line + 1):
            return
        self._added[target][new] = line
        if new not in self._partners:
            places = _place(outer, outer.statements[0]) if outer else {}
            self._satisfy(new, target, places | {new.scope: line}, is_whole=True)

    def _added_text(self, new: Definition, target: Source) -> Iterator[tuple[object, list[str]]]:
        """A function that this side has under another name, or elsewhere, is only pointed to."""
        siblings = target.members[new.scope]
        indent = _indent((siblings[0] if siblings else new).statements[0])
        own = self._partners.get(new)
        if not own and new.is_import:  # Only code that never runs here may need it.
            yield from ((each, _optional(_indented(each, indent)[0])) for each in new.statements)
        elif not own:
            yield from ((each, _indented(each, indent)) for each in new.statements)
        elif own.source is not target:
            yield new, [f"{indent}from {own.source.module} import {own.name} as {new.name}"]
        else:
            text = f"{indent}{new.name} = {own.name}"
            end = own.statements[-1].end
            self._patches[target][new] = _Patch(end, end, [text])


def _place(definition: Definition, statement: Statement) -> dict[str, int]:
    """The line on which a statement begins in its scope, and its classes do in theirs."""
    outer = definition.source.definitions.get(definition.scope)
    around = _place(outer, outer.statements[0]) if outer else {}
    return around | {definition.scope: statement.first}


def _optional(line: str) -> list[str]:
    """An import that may fail. A compiled module that does not fit raises all kinds of errors."""
    indent = line.removesuffix(line.lstrip())
    return [f"{indent}try: {line.lstrip()}", f"{indent}except Exception: pass"]


def _first(statement: Statement) -> int:
    return statement.first


def _in_order(patch: _Patch) -> tuple[int, int, bool, int]:
    line = next(iter(patch.text), "")
    return patch.first, patch.end, line != _POSTPONING, len(line.lstrip()) - len(line)


def _fitted(statement: Statement, old: Definition, new: Definition, is_head: bool) -> list[str]:
    """A statement of `new`, with the indentation and the name of `old`."""
    text = _indented(statement, _indent(old.statements[0]))
    if is_head and statement.body:
        return text[: statement.body - statement.first]
    name = re.compile(rf"(?<=\bdef ){re.escape(new.name)}\b")
    return [name.sub(old.name, line) for line in text] if new.name != old.name else text


def _indent(statement: Statement) -> str:
    return statement.text[0][: -len(statement.text[0].lstrip())]


def _indented(statement: Statement, indent: str) -> list[str]:
    """Its text at another depth. Lines that continue a string stay as they are."""
    if (own := _indent(statement)) == indent:
        return list(statement.text)
    quoted = {
        number - statement.first
        for root in statement.nodes
        for node in ast.walk(root)
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for number in range(node.lineno, node.end_lineno or 0)
    }
    return [
        line if number in quoted else indent + line.removeprefix(own)
        for number, line in enumerate(statement.text)
    ]
