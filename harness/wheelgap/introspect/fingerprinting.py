"""Puts a target's fingerprint together from the records of its files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wheelgap.introspect import device_code, loader, policy
from wheelgap.introspect.contents import Contents
from wheelgap.introspect.model import Binary, Component, ElfFile, Fingerprint, Listing, Platform
from wheelgap.introspect.signatures import components


def from_files(blank: Fingerprint, contents: Contents, files: Sequence[ElfFile]) -> Fingerprint:
    """Fill in a fingerprint that so far has only its kind, hash and size."""
    platforms = {tag.rpartition("-")[2] for tag in contents.wheel.tags} if contents.wheel else set()
    claimed = policy.claimed(platforms)
    binaries = [each for each in files if each.architecture]
    is_musl = {binary.libc for binary in binaries} - {None} == {"musl"}
    family = policy.known("musllinux" if is_musl else "manylinux")
    binaries = loader.resolve(binaries, contents.layout, claimed or family[-1])
    if claimed:
        binaries = [
            replace(b, beyond_policy=claimed.breaches(b, b.restricted_imports)) for b in binaries
        ]
    # musl has no symbol versions, so nothing in a file says which release it needs.
    possible = (p for p in family if not any(p.breaches(b, b.restricted_imports) for b in binaries))
    oldest = next(possible, None) if binaries and not is_musl else None
    held = [component for each in files for component in each.components]
    main = next((each for each in files if each.features), None)
    return replace(
        blank,
        unpacked_size=contents.unpacked_size,
        wheel=contents.wheel,
        platform=Platform(_text(claimed), policy.architectures(platforms), _text(oldest)),
        components=components.ordered([*held, *_external(binaries)]),
        binaries=tuple(each.binary for each in binaries),
        cuda=device_code.summarise({each.file: each.kernels for each in files}),
        opaque=tuple(each.opaque for each in files if each.opaque),
        features=main.features if main else {},
        features_of=main.features_of if main else None,
        patches=main.patches if main else (),
        compilers=tuple(sorted({name for binary in binaries for name in binary.compilers})),
    )


def from_listing(blank: Fingerprint, listing: Listing) -> Fingerprint:
    """As `from_files`, for the output of ldd, which gives only names."""
    found = (
        components.external(library.name, f"ldd lists it: {library.path or 'not found'}")
        for library in listing.libraries
    )
    return replace(blank, components=components.ordered(filter(None, found)), ldd=(listing,))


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
