"""Wheels that a package index accepts: with no cell's label, and nothing that PyPI refuses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import parse_wheel_filename

from wheelgap import builders, cache
from wheelgap.builders import base, packing
from wheelgap.builders.model import BuiltWheel
from wheelgap.errors import BadInput
from wheelgap.wheelfile.archive import Archive, unpack
from wheelgap.wheelfile.dist_info import DistInfo


def for_index(wheels: Sequence[BuiltWheel]) -> list[BuiltWheel]:
    """The wheels without their labels. Raises `BadInput` with each reason to refuse any of them."""
    plain = list(map(unlabelled, wheels))
    reasons = [f"{wheel.cell}: {reason}" for wheel in plain for reason in _refusals(wheel.path)]
    reasons += _clashes(plain)
    if reasons:
        raise BadInput("\n  ".join(["A package index would refuse these wheels:", *reasons]))
    return plain


def unlabelled(wheel: BuiltWheel) -> BuiltWheel:
    """A wheel with the version that its source gave it. One that has no cell's label is kept."""
    _, version, _, tags = parse_wheel_filename(wheel.path.name)
    cell, local = builders.cell_of(wheel.path), (version.local or "").split(".")
    if not cell or cell.route not in local:
        return wheel
    own = ".".join(local[: local.index(cell.route)])  # a label starts with its route

    def make(folder: Path) -> None:
        with cache.scratch() as scratch:
            unpack(wheel.path, tree := scratch / "wheel")
            packing.set_label(tree, own)
            packing.pack(tree, tags, folder)

    key = cache.key(f"release-{wheel.cell}", wheel.sha256, base.maker())
    return replace(base.cached_wheel(wheel.cell, key, make), cached=wheel.cached)


def _refusals(wheel: Path) -> Iterator[str]:
    _, version, _, tags = parse_wheel_filename(wheel.name)
    if version.local:
        yield (
            f"its version {version} is a local one. Where the version comes from git, build "
            "a tagged commit with no uncommitted changes."
        )
    for platform in sorted({tag.platform for tag in tags if tag.platform.startswith("linux_")}):
        if not platform.startswith("linux_armv"):  # PyPI takes these, for the Raspberry Pi
            yield (
                f"its tag {platform} names no manylinux or musllinux policy. `wheelgap inspect` "
                "shows what it needs of the system, and `auditwheel repair` retags your own wheel."
            )
    for text in DistInfo(Archive(wheel)).requires_dist:
        try:
            if (requirement := Requirement(text)).url:
                yield f"it requires {requirement.name} by a URL. Require a release of it."
        except InvalidRequirement:
            yield f"its requirement '{text}' is not valid. Correct it in the project's metadata."


def _clashes(wheels: Sequence[BuiltWheel]) -> Iterator[str]:
    """An index keeps one file of each name."""
    by_name = defaultdict(list)
    for wheel in wheels:
        by_name[wheel.path.name].append(wheel)
    for name, same in by_name.items():
        if len({wheel.sha256 for wheel in same}) > 1:
            cells = " and ".join(wheel.cell for wheel in same)
            yield f"{cells} would each be {name}. Name only the cell that is to ship."
