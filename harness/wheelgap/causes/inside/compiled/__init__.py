"""Names the change in a compiled module, from the sources of its two releases."""

import functools
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from wheelgap.cache import failure_reasons
from wheelgap.causes.blame import Evidence
from wheelgap.causes.difference import A, B, Files
from wheelgap.causes.inside.compiled import origins, suspects
from wheelgap.causes.inside.compiled.rebuilding import Rebuilding
from wheelgap.causes.inside.compiled.source_trees import SourceTrees
from wheelgap.causes.inside.compiled.suspects import Suspects
from wheelgap.causes.inside.parts import Part
from wheelgap.causes.model import Change
from wheelgap.errors import WheelgapError
from wheelgap.introspect.model import stem
from wheelgap.system import progress
from wheelgap.system.text import counted, some

# With less of the gap in them, files that no swap has blamed are not worth two downloads.
_LEAST_HELD = 0.3
_MOST_CHANGES = 6
# With nothing to choose by, a change is likely only if it is one of so few.
_FEW = 3


def changes(
    known: Evidence, files: tuple[Files, Files], *, is_proven: bool = False
) -> tuple[Sequence[Change], Sequence[str]]:
    """The likely changes in some ELF files, and notes on why no more can be said.

    `is_proven` says that a swap of just these files moved the gap. Otherwise only a profile can
    make them suspect. It raises nothing.
    """
    code = _Code(known, files)
    if not all(code.files) or not (is_proven or code.held >= _LEAST_HELD):
        return (), ()
    try:
        found, note = code.likely()
    except origins.NoSources as error:
        found, note = [], f"{error}."
    except Exception as error:  # which costs only this level of the answer
        found, note = [], failure_reasons.reason(error, code.title)
    lead = f"No {'closer look at' if found else 'source change is named in'} {code.title}"
    return found[:_MOST_CHANGES], [f"{lead}: {note}"] if note else []


def parts(known: Evidence, files: tuple[Files, Files]) -> Sequence[Part]:
    """The changed source files of some modules, which builds swap. If none, `changes` says why."""
    code = _Code(known, files)
    try:
        held = (
            {each.function: each.share or 0.0 for each in code.suspects.found()}
            if code.suspects
            else {}
        )
        own = list(dict.fromkeys([*(each.file for each in held), *code.changed, *code.own]))
        return Rebuilding(known.sides, code.files, code.origins, code.trees, own, held).parts
    except WheelgapError:
        return ()


class _Code:
    """One package's ELF files among `files`. Their sources are fetched when first needed."""

    def __init__(self, known: Evidence, files: tuple[Files, Files]) -> None:
        self._sides, sides = known.sides, known.sides
        has_samples = known.profiles and all(each.samples or each.tree for each in known.profiles)
        self._profiles = known.profiles if has_samples else None
        a, b = (
            frozenset(own & side.binaries & side.places.keys())
            for side, own in zip(sides.footprints, files, strict=True)
        )
        # Of several packages, that of the file which holds the most.
        slow, places = (a, b)[sides.slow], sides.footprints[sides.slow].places
        self._shares = {file: self._held_in({file.name}).total() for file in sorted(slow)}
        if slow:
            self._package = places[max(self._shares, key=self._shares.__getitem__)][0]
            a, b = (
                frozenset(f for f in own if side.places[f][0].name == self._package.name)
                for side, own in zip(sides.footprints, (a, b), strict=True)
            )
        self.files, self._names = (a, b), {file.name for file in a | b}
        self.title = some(sorted({file.name.partition(".")[0] for file in (a, b)[sides.slow]}), 2)
        self._held = self._held_in(self._names)
        self.held = self._held.total()

    def _held_in(self, names: set[str]) -> Counter[str]:
        profiles = self._profiles
        return suspects.held(profiles, self._sides.slow, names) if profiles else Counter()

    @functools.cached_property
    def origins(self) -> list[origins.Origin]:
        def find(side: int) -> origins.Origin:
            package = self._sides.footprints[side].places[min(self.files[side])][0]
            return origins.find(self._sides.settings[side].wheel, package, self.files[side])

        with progress.step(f"Fetching the sources of {self.title}"):
            return [find(A), find(B)]

    @functools.cached_property
    def trees(self) -> SourceTrees:
        return _read(*self.origins)

    @functools.cached_property
    def own(self) -> list[str]:
        """The source files of the modules: of those that hold the time, if a profile says."""
        files = [each for side in self.files for each in sorted(side)]
        hot = {stem(f.name) for f, share in self._shares.items() if share >= _LEAST_HELD}
        files = [each for each in files if stem(each.name) in hot] or files
        return self.trees.of_module(files)

    @functools.cached_property
    def changed(self) -> list[str]:
        """The changed files that may be in the modules. A package's only module may have any."""
        is_only = sum(name.endswith(".so") for name in self._package.listed) == 1
        files = dict.fromkeys([*self.own, *(self.trees.shipped() if is_only else ())])
        return list(filter(self.trees.is_changed, files))

    @functools.cached_property
    def suspects(self) -> Suspects | None:
        if not self._profiles:
            return None
        return Suspects(self._profiles, self._sides.slow, self._names, self.trees, self.own)

    def likely(self) -> tuple[list[Change], str | None]:
        """The changes, and why they are no narrower."""
        trees = self.trees
        if trees.files[A] == trees.files[B]:
            return [], "its C, C++, Cython and Rust are the same on both sides."
        if self.suspects and (found := self.suspects.found()):
            named = ((each.function, each.share) for each in found)
            return [_change(f.file, f.title, share, f.diff()) for f, share in named], None
        if self.suspects and (same := self.suspects.unchanged):
            titles = some(list(dict.fromkeys(each.title for each in same)), _FEW)
            return [], f"the extra time is in {titles}, whose source did not change."
        package = self._package.name
        if (other := max(self._held, key=self._held.__getitem__, default=package)) != package:
            return [], f"the extra time is in {other}, and none of it in a function that changed."
        return self._by_elimination()

    def _by_elimination(self) -> tuple[list[Change], str | None]:
        """Where no profile names a function, all that changed in the modules' own files."""
        why = "no profile of its code was taken"
        if self._profiles:
            why = "the profile names no changed function in it, which is usual with no symbols"
        if not self.changed:
            return [], f"{why}, and none of the files that it is known to be made of changed."
        if len(self.changed) > _FEW:
            files = (
                f"{counted(len(self.changed), 'source file')} changed ({some(self.changed, _FEW)})"
            )
            return [], f"{why}, and {files}. --rebuild can tell them apart."
        edited = [f for file in self.changed for f in self.trees.functions(file) if f.is_changed]
        found = [_change(file, None, None, self.trees.diff(file)) for file in self.changed]
        if len(edited) <= _FEW and {each.file for each in edited} == {*self.changed}:
            edited.sort(key=lambda each: not each.is_on_both)
            found = [_change(each.file, each.title, None, each.diff()) for each in edited]
        return found, f"{why}, so these are all of its changes. --rebuild can test them."


@functools.lru_cache(maxsize=1)  # each cause and workload of one comparison asks again
def _read(a: origins.Origin, b: origins.Origin) -> SourceTrees:
    with progress.step("Reading the sources"), ThreadPoolExecutor(2) as pool:
        return SourceTrees(*pool.map(origins.Origin.read, (a, b)))


def _change(file: str, function: str | None, share: float | None, diff: str) -> Change:
    return Change(file, function, "likely", share, diff)
