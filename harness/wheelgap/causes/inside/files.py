"""The parts of one package's difference, and the order in which to try them."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from wheelgap.causes import calls
from wheelgap.causes.blame import Evidence
from wheelgap.causes.difference import A, Difference, Edit, Files
from wheelgap.causes.differences import packages
from wheelgap.causes.inside import diffs
from wheelgap.causes.inside.counts import Graphs
from wheelgap.causes.inside.functions import ChangedCode
from wheelgap.causes.inside.parts import Lead, Part, Parts, Wave, ranked, swap_binaries
from wheelgap.causes.profiles import Slice
from wheelgap.causes.profiling.distributions import Package
from wheelgap.causes.ranking import SUSPICIOUS
from wheelgap.wheelfile import dist_info

# Each wave gives this many parts a swap of their own.
_MOST_SINGLES = 4

# The source files of a compiled module, given its files on each side.
Sources = Callable[[tuple[Files, Files]], Sequence[Part]]


class Contents:
    """What changed inside `whole`, a package's release, Python files, data or compiled module.

    Its `waves` are the most suspicious parts alone; then the next ones, and the rest in groups;
    and if all that finds nothing, whole files, whether or not they were seen to run.
    """

    def __init__(
        self,
        known: Evidence,
        whole: Difference,
        pair: tuple[Package, Package],
        graphs: Graphs,
        sources: Sources,
    ) -> None:
        self._known, self._sides, self._whole, self._pair = known, known.sides, whole, pair
        extras = calls.extras(known.profiles, known.sides.slow) if known.profiles else {}
        whole_gap = abs(known.sides.extra_seconds)
        self._under = {call: each.under / whole_gap for call, each in extras.items()}
        self._code = ChangedCode(known.sides, pair, graphs, self._under)
        self._python = self._code.parts if whole.kind in ("release", "sources") else []
        self.modules = self._changed_modules(sources)
        data = self._files[1] if whole.kind == "data" and self.is_one_file else ()
        self.parts = ranked([*self._python, *self.modules, *data])
        self._lead = functools.cache(self._make_lead)
        self.waves: Sequence[Wave] = self._first, self._second, self._third

    @property
    def is_one_file(self) -> bool:
        """Whether its own swap has named a file already, which only a build could take apart."""
        kind = self._whole.kind
        return kind == "module" or (kind == "data" and len(self._files[1]) == 1)

    def _first(self, _: Parts) -> Sequence[Lead]:
        return self._singles(self.parts[:_MOST_SINGLES])

    def _second(self, found: Parts) -> Sequence[Lead]:
        python, modules = (frozenset(each) - found for each in (self._python, self.modules))
        leads = self._singles(self.parts[_MOST_SINGLES : 2 * _MOST_SINGLES - 2])
        groups = [[python, python | modules], [modules]]
        return [*leads, *(Lead(sets, is_loose=True) for sets in groups if sets[0])]

    def _third(self, found: Parts) -> Sequence[Lead]:
        if found:
            return []
        python, data = self._files
        likely = [each for each in ranked(python)[:2] if each.held >= SUSPICIOUS]
        groups = [[python, python | {*self.modules}], [data]]
        leads = [Lead([frozenset([each])]) for each in likely]
        return [*leads, *(Lead(sets, is_loose=True) for sets in groups if sets[0])]

    def _singles(self, parts: Sequence[Part]) -> list[Lead]:
        is_few = len(self.parts) <= _MOST_SINGLES
        return [self._lead(each) for each in parts if is_few or each.held >= SUSPICIOUS]

    def _make_lead(self, part: Part) -> Lead:
        """A part alone, and then with more and more of what it may not run without."""
        code, alone = self._code, frozenset([part])
        tied = alone
        if part.kind == "module":
            name = dist_info.module_name(part.file)
            users = [each for each in self._python if name in code.compiled(each, newly=True)]
            close = self._with_modules(alone | code.tied(users), newly=True)
            wide = close | self._beside(close)
        else:
            close = self._with_modules(tied := code.tied([part]), newly=True)
            wide = self._with_modules(code.around(part), newly=False)
            wide |= self._beside(wide)
        files = {each.file for each in close if each.kind != "module"}
        beside = code.tied(each for each in self._python if each.file in files)
        near = self._with_modules(close | beside, newly=True)
        used = self._with_modules(wide | {*self._python}, newly=False)
        return Lead([alone, tied, close, near, near | wide, used, frozenset(self.parts)])

    def _with_modules(self, parts: Parts, *, newly: bool) -> Parts:
        python = (each for each in parts if each.kind != "module")
        used = {name for each in python for name in self._code.compiled(each, newly=newly)}
        return parts | {each for each in self.modules if dist_info.module_name(each.file) in used}

    def _beside(self, parts: Parts) -> Parts:
        """The modules in the folders of these modules, which may share C structures with them."""
        folders = {Path(each.file).parent for each in parts if each.kind == "module"}
        return frozenset(each for each in self.modules if Path(each.file).parent in folders)

    def _changed_modules(self, sources: Sources) -> list[Part]:
        """The compiled files that both sides loaded from one place, and whose code differs."""
        sides = self._sides
        a, b = (
            {_untagged(side.places[f][1]): f for f in own & side.binaries & side.places.keys()}
            for side, own in zip(sides.footprints, self._whole.files, strict=True)
        )
        both = [(frozenset([a[key]]), frozenset([b[key]])) for key in sorted(a.keys() & b.keys())]
        return [
            Part(
                "module",
                str(sides.footprints[sides.slow].places[min(files[sides.slow])][1]),
                None,
                swap_binaries if files[A] <= sides.footprints[A].libraries else self._code.swap,
                self._held(files),
                parts=functools.cache(functools.partial(sources, files)),
                files=files,
            )
            for files in both
            if not packages.same_code(sides, *files)
        ]

    def _held(self, files: tuple[Files, Files]) -> float:
        """A module's share of the gap in the profile: in its code, or under one of its calls."""
        if not (profiles := self._known.profiles):
            return 0.0
        names = {file.name for own in files for file in own}
        under = (share for call, share in self._under.items() if call.file in names)
        return max([Slice.of(profiles, packages.owner(self._sides, files)).share, *under])

    @functools.cached_property
    def _files(self) -> tuple[Parts, Parts]:
        """The Python files that changed and may have been loaded, and the data files."""
        kind, footprints = self._whole.kind, self._sides.footprints
        changed = packages.changed_files(self._sides, self._pair) if kind != "module" else []
        loaded = {str(place) for side in footprints for _, place in side.places.values()}
        has_children = any(side.imported.has_children for side in footprints)
        python = [f for f in changed if f.endswith(".py") and (f in loaded or has_children)]
        data = [each for each in changed if not each.endswith(".py")]
        return (
            frozenset(self._python_files(python if kind != "data" else [])),
            frozenset(
                Part("data", each, None, self._swap_data, diff=self._diff(each))
                for each in (data if kind != "sources" else [])
            ),
        )

    def _python_files(self, places: Sequence[str]) -> Iterable[Part]:
        for place in places:
            if module := dist_info.module_name(place):
                held = sum(max(each.held, 0) for each in self._python if each.file == place)
                held += self._code.held_at_import(module)
                inner = functools.cache(functools.partial(self._code.of_file, module))
                yield Part("file", place, None, self._code.swap, held, self._diff(place), inner)

    def _diff(self, place: str) -> Callable[[], str | None]:
        a, b = (each.root / place for each in self._pair)
        return functools.partial(diffs.of_files, a, b, place)

    def _swap_data(self, parts: Sequence[Part], at: int) -> Edit:
        return Edit(at, entries=packages.exchanged(self._pair, [each.file for each in parts], at))


def _untagged(place: Path) -> Path:
    return place.with_name(place.name.partition(".")[0])
