"""Builds a side's compiled modules again, with some files or functions of the other's sources."""

import functools
import posixpath
from collections.abc import Sequence
from pathlib import Path

from wheelgap import cache
from wheelgap.causes.difference import Edit, Files, Sides
from wheelgap.causes.inside.compiled.definitions import language
from wheelgap.causes.inside.compiled.origins import Origin
from wheelgap.causes.inside.compiled.source_trees import Function, SourceTrees
from wheelgap.causes.inside.parts import Part
from wheelgap.errors import BuildFailed
from wheelgap.targets import sources
from wheelgap.wheelfile.archive import unpack


class Rebuilding:
    """`parts` are those that changed of the `own` source files of the modules in `files`.

    `held` has the share of the gap that a profile gives to some functions.
    """

    def __init__(
        self,
        sides: Sides,
        files: tuple[Files, Files],
        origins: Sequence[Origin],
        trees: SourceTrees,
        own: Sequence[str],
        held: dict[Function, float],
    ) -> None:
        self._sides, self._files, self._origins, self._trees = sides, files, origins, trees
        self._own, self._held, self._functions = {*own}, held, dict[Part, Function]()
        self.parts = [
            Part(
                "file",
                file,
                None,
                self.swap,
                sum(share for function, share in held.items() if function.file == file),
                functools.partial(trees.diff, file),
                functools.cache(functools.partial(self._parts_of, file)),
                is_built=True,
            )
            for file in own
            if trees.is_changed(file)
        ]

    def swap(self, parts: Sequence[Part], side: int) -> Edit:
        """The side's modules, built with the other's version of these parts.

        With no parts they are built unchanged. Only that is fit to compare with, since this
        machine's compiler is not the publisher's. Raises a `WheelgapError` if the build fails.
        """
        python = ".".join(self._sides.observed[side].python.split(".")[:2])
        with cache.scratch() as folder:
            top, project = self._origins[side].copy(folder)
            self._mix(top, parts, side)
            wheel = sources.build(
                sources.Folder.read(project), self._sides.settings[side].python or python
            )
        key = cache.key("rebuilt", cache.sha256(wheel))
        built = cache.entry("sources", key, lambda into: unpack(wheel, into)).resolve()
        entries = []
        for file in sorted(self._files[side]):
            package, place = self._sides.footprints[side].places[file]
            name = f"{place.name.partition('.')[0]}.*so*"
            if not (found := next((built / place.parent).glob(name), None)):
                raise BuildFailed(f"The build of {'AB'[side]}'s sources made no {place}.")
            entries.append((package.root / place, found))
        comes = frozenset(found for _, found in entries)
        return Edit(side, comes=comes, goes=self._files[side], entries=tuple(entries))

    def _parts_of(self, file: str) -> list[Part]:
        """A function that only one side has comes along with those that use it."""
        found = {
            Part(
                "code" if each.is_macro else "function",
                file,
                each.title,
                self.swap,
                self._held.get(each, 0.0),
                each.diff,
                is_built=True,
            ): each
            for each in self._trees.functions(file)
            if len(each.places[0]) == len(each.places[1]) and each.is_changed
        }
        self._functions |= found
        return list(found)

    def _mix(self, top: Path, parts: Sequence[Part], side: int) -> None:
        if any(language(each.file) == "cython" for each in self.parts):
            # Or else the build may take the C that was generated from the unchanged source.
            for file in self._trees.generated[side]:
                (top / file).unlink(missing_ok=True)
        # The package's other modules are built too, and must fit their headers. They are not run.
        whole = [each.file for each in parts if each not in self._functions]
        others = self._trees.other_modules_with(whole, self._own) if whole else []
        for file in dict.fromkeys([*(each.file for each in parts), *others]):
            own = [self._functions.get(each) for each in parts if each.file == file]
            content = self._trees.data(file)[1 - side]
            if own and all(own):
                content = self._spliced(file, list(filter(None, own)), side)
            path = top / self._trees.paths[side].get(file, file)
            if not path.parent.resolve().is_relative_to(top.resolve()):
                raise BuildFailed(f"{posixpath.dirname(file)} is a link out of the sources.")
            path.unlink(missing_ok=True)
            if content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

    def _spliced(self, file: str, functions: list[Function], side: int) -> bytes:
        """The side's file with these functions of the other's, and the helpers that they need."""
        other, lacking = 1 - side, [f for f in self._trees.functions(file) if not f.places[side]]
        for user in (taken := list(functions)):
            words = user.words(other)
            taken += [each for each in lacking if each.name[-1] in words and each not in taken]
        helpers = sorted(taken[len(functions) :], key=lambda each: each.places[other][0].first)
        lines = [[each] for each in self._trees.lines(file)[side]]
        for function in functions:
            for old, new in zip(function.places[side], function.places[other], strict=True):
                lines[old.first : old.end] = [[] for _ in range(old.first, old.end)]
                lines[old.first] = list(function.lines[other][new.first : new.end])
        for helper in reversed(helpers):
            # A method goes beside one of its class. C wants a function before its first user.
            beside = [each for each in functions if each.name[:-1] == helper.name[:-1]]
            at = min((each.places[side][0].first for each in beside), default=None)
            if at is None:
                is_c = language(file) == "cpp"
                at = min(each.places[side][0].first for each in functions) if is_c else -1
            lines[at].insert(0 if at >= 0 else len(lines[at]), helper.text(other))
        return "\n".join(line for each in lines for line in each).encode()
