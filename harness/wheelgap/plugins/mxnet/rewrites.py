"""Bytes that, written over a loaded libmxnet.so, undo a redirection or turn TurboJPEG off."""

import functools
from collections.abc import Sequence
from pathlib import Path

from wheelgap.plugin import (
    Archive,
    Code,
    EnvironmentLacks,
    Image,
    Rewrite,
    cell_of,
    open_elf,
    relinked_from,
    scratch,
)
from wheelgap.plugins.mxnet import entrypoints, pip, redirects
from wheelgap.plugins.mxnet.frontend import LIBRARY

_INIT = "tjInitDecompress"
# `xor %eax, %eax; ret`. Without a handle, MXNet falls back on cv::imdecode.
_RETURN_NULL = b"\x31\xc0\xc3"


@functools.cache
def jumps(library: Path) -> dict[str, int]:
    """The address of each function that relinking redirected, by its name."""
    with open_elf(library) as elf:
        return redirects.jumps(elf)


def published(wheel: Path, library: Path, addresses: Sequence[int]) -> tuple[Rewrite, ...]:
    """How these functions of a relinked library start in the wheel that it was made from."""
    starts = _published_starts(wheel, library)
    return tuple(starts[address] for address in addresses)


def without_turbojpeg(library: Path, loaded: Sequence[Path]) -> Rewrite | None:
    """What makes tjInitDecompress fail, or None if it is found in none of these files."""
    for file in (library, *(each for each in loaded if "turbojpeg" in each.name)):
        with open_elf(file) as elf:
            address = jumps(file).get(_INIT) or (Image(elf).function(_INIT) or (0,))[0]
            if not address and file == library:
                try:
                    address = entrypoints.turbojpeg(Code(elf)).get(_INIT, 0)
                except entrypoints.NotFound:
                    continue
            if address and (offset := elf.offset_of(address)):
                return Rewrite(file, offset, _RETURN_NULL)
    return None


@functools.cache
def _published_starts(wheel: Path, library: Path) -> dict[int, Rewrite]:
    cell = cell_of(wheel)
    original = pip.BUILDER.build(cell) if cell else None
    if not original or original.sha256 != relinked_from(wheel):
        raise EnvironmentLacks("The published wheel that it was relinked from is not at hand.")
    source = Archive(original.path)
    (member,) = (each for each in source.members if each.filename == LIBRARY)
    with scratch() as folder:
        with (folder / "published").open("wb") as copy:
            copy.writelines(source.chunks(member))
        return _starts(folder / "published", library)


def _starts(original: Path, library: Path) -> dict[int, Rewrite]:
    with open_elf(original) as old, open_elf(library) as new:
        before, after = old.section(".text"), new.section(".text")
        assert before and after
        # Relinking moves all the code by one distance.
        shift = after.address - before.address
        return {
            address: Rewrite(
                library, new.offset_of(address) or 0, old.read(address - shift, redirects.JUMP.size)
            )
            for address in jumps(library).values()
        }
