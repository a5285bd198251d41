"""A target's files, scanned one by one and put together into its fingerprint."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.introspect import loader, policy
from wheelgap.introspect.contents import Contents
from wheelgap.introspect.elf_files import Scanned, scan
from wheelgap.introspect.model import Binary, Component, Fingerprint, Listing, Platform
from wheelgap.introspect.signatures import components
from wheelgap.plugins.gpu import generations


def from_contents(blank: Fingerprint, contents: Contents) -> Fingerprint:
    """Fill in a fingerprint that so far has only its kind, hash and size."""
    scans = {file: scan(Path(place), file) for file, place in contents.layout.places.items()}
    platforms = {tag.rpartition("-")[2] for tag in contents.wheel.tags} if contents.wheel else set()
    claimed = policy.claimed(platforms)
    binaries = [one.binary for one in scans.values() if one.binary]
    is_musl = {binary.libc for binary in binaries} - {None} == {"musl"}
    family = policy.known("musllinux" if is_musl else "manylinux")
    needs = {file: one.needed for file, one in scans.items()}
    binaries = loader.resolve(binaries, needs, contents.layout, claimed or family[-1])
    if claimed:
        binaries = [replace(b, beyond_policy=_breaches(claimed, b, scans)) for b in binaries]
    # musl has no symbol versions, so nothing in a file says which release it needs.
    possible = (p for p in family if not any(_breaches(p, b, scans) for b in binaries))
    oldest = next(possible, None) if binaries and not is_musl else None
    held = [component for one in scans.values() for component in one.components]
    main = next((one for one in scans.values() if one.features), Scanned())
    toolkit = max((one.toolkit for one in scans.values()), default=0)
    return replace(
        blank,
        unpacked_size=contents.unpacked_size,
        wheel=contents.wheel,
        platform=Platform(_text(claimed), policy.architectures(platforms), _text(oldest)),
        components=components.ordered([*held, *_external(binaries)]),
        binaries=tuple(binaries),
        cuda=generations.summarise({file: one.gpu_code for file, one in scans.items()}, toolkit),
        opaque=tuple(one.opaque for one in scans.values() if one.opaque),
        features=main.features,
        features_of=main.features_of,
        patches=main.patches,
        compilers=tuple(sorted({name for binary in binaries for name in binary.compilers})),
    )


def from_listing(blank: Fingerprint, listing: Listing) -> Fingerprint:
    found = (
        components.external(library.name, f"ldd lists it: {library.path or 'not found'}")
        for library in listing.libraries
    )
    return replace(blank, components=components.ordered(filter(None, found)), ldd=(listing,))


def _breaches(
    rules: policy.Policy, binary: Binary, scans: Mapping[str, Scanned]
) -> tuple[str, ...]:
    return tuple(sorted(set(rules.breaches(binary, scans[binary.file].imports))))


def _external(binaries: Sequence[Binary]) -> Iterator[Component]:
    users: dict[str, list[str]] = {}
    for binary in binaries:
        for need in binary.needed:
            if need.resolution in ("external", "system"):
                users.setdefault(need.name, []).append(binary.file)
    for library, (first, *others) in users.items():
        more = f" and {len(others)} more" if others else ""
        if component := components.external(library, f"needed by {first}{more}"):
            yield component


def _text(rules: policy.Policy | None) -> str | None:
    return str(rules) if rules else None
