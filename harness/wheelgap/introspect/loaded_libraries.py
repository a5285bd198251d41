"""The shared libraries that a build uses on this machine, read from their own bytes."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from wheelgap import cache
from wheelgap.introspect import runtimes, stored
from wheelgap.introspect.elf_files import scan
from wheelgap.introspect.linking.mapped import Mapped
from wheelgap.introspect.model import Component, Fingerprint
from wheelgap.introspect.signatures import components, families


def with_loaded(found: Fingerprint, mapped: Mapped, also: Iterable[Path] = ()) -> Fingerprint:
    """Fill in the external components, of which a soname alone tells little.

    `mapped` are the files of a process or of ldd's listing. Only those count that the target needs,
    itself or through others, and those in `also`.
    """
    new = [
        one
        for path, name in _reached(found, mapped, also).items()
        # A GPU run time's are very large, and their sonames say enough.
        if not runtimes.is_left_out(name)
        for one in _components(name, path)
    ]
    kept = [one for one in found.components if not any(_is_superseded(one, by) for by in new)]
    return replace(found, components=components.ordered([*kept, *new]))


def with_listed(found: Fingerprint, whole: Fingerprint) -> Fingerprint:
    """As `with_loaded`, for the files outside the target that ldd named in `whole`."""
    paths = (one.path for listing in whole.ldd or () for one in listing.libraries)
    return with_loaded(found, Mapped(Path(p) for p in paths if p and posixpath.isabs(p)))


def _is_superseded(guess: Component, read: Component) -> bool:
    """Whether a copy that was read says what a needed soname stands for.

    It does if it is that file, another file of the same release, or the family's member behind a
    soname that several of them share.
    """
    if guess.linkage != "external" or read.linkage != "external":
        return False
    is_same = guess.name == read.name and f"{read.version}.".startswith(f"{guess.version}.")
    decides = families.UNDECIDED in guess.traits and read.name in families.of(guess.name).members
    return guess.file == read.file or is_same or decides


def _reached(found: Fingerprint, mapped: Mapped, also: Iterable[Path]) -> dict[Path, str]:
    """Each file outside the target, with the first name under which it is needed."""
    needs = [need for binary in found.binaries for need in binary.needed]
    inside = {mapped.find(need.name) for need in needs if need.resolution == "bundled"}
    reached: dict[Path, str] = {}
    queue = [*(need.name for need in needs), *(path.name for path in also)]
    for name in queue:
        if (path := mapped.find(name)) and path not in inside and path not in reached:
            reached[path] = name
            queue += mapped.needs[path]
    return reached


def _components(name: str, path: Path) -> Iterator[Component]:
    key = cache.key("components", name, cache.sha256(path), stored.code_version())
    if (held := stored.load(key, list[Component])) is None:
        held = list(scan(path, name).components)
        stored.save(key, held)
    for one in held:
        linkage = "external" if one.linkage == "bundled" else one.linkage
        # What another's library exports is no fault of the target's.
        evidence = (f"read from {path}", *one.evidence)
        yield replace(one, linkage=linkage, evidence=evidence, exported=())
