"""What differs in how two targets' files were built."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from wheelgap.introspect.builds import Build, stem
from wheelgap.introspect.model import Change
from wheelgap.introspect.signatures import families

_DIGITS = 12


def between(package: str, a: Mapping[str, Build], b: Mapping[str, Build]) -> Iterator[Change]:
    """Each library by its own name, and the extension modules together under the package's."""
    old, new = _by_component(package, a), _by_component(package, b)
    counts = [len(side.get(package, {})) for side in (old, new)]
    yield Change(package, "compiled files", str(counts[0]), str(counts[1]), True)
    for name in (name for name in old if name in new):
        shared = old[name].keys() & new[name].keys()
        differing = sorted(file for file in shared if old[name][file].code != new[name][file].code)
        if differing:
            yield from _changes(name, *([side[name][f] for f in differing] for side in (old, new)))


def own_flags(own: Sequence[Build], other: Sequence[Build]) -> list[str]:
    """The recorded flags that only `own` has; none unless both record theirs."""
    ours, theirs = ({flag for each in side for flag in each.flags} for side in (own, other))
    return sorted(ours - theirs) if theirs else []


def is_optimised(files: Sequence[Build]) -> bool | None:
    """False if any of the files is not."""
    known = [each.optimised for each in files if each.optimised is not None]
    return all(known) if known else None


def _changes(name: str, old: Sequence[Build], new: Sequence[Build]) -> Iterator[Change]:
    optimised = is_optimised(old), is_optimised(new)
    if None not in optimised:
        yield Change(name, "optimised", *optimised, True)
    flags = (" ".join(own_flags(*sides)) or "none" for sides in ((old, new), (new, old)))
    yield Change(name, "flags", next(flags), next(flags), True)
    speed = families.of(name).bears_on_speed
    yield Change(name, "code", old[0].code[:_DIGITS], new[0].code[:_DIGITS], speed)


def _by_component(package: str, files: Mapping[str, Build]) -> dict[str, dict[str, Build]]:
    found: dict[str, dict[str, Build]] = defaultdict(dict)
    for file, build in files.items():
        if build.is_module:
            found[package][posixpath.join(posixpath.dirname(file), stem(file))] = build
        else:
            found[build.library.name if build.library else stem(file)][stem(file)] = build
    return dict(found)
