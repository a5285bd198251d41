"""Where the ELF files of a target lie on disk, and which files count as such."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelgap.errors import BadInput
from wheelgap.introspect.loader import Layout
from wheelgap.introspect.model import Wheel
from wheelgap.wheelfile import archive

_LIBRARY_NAME = re.compile(r".*\.so(\.\d+)*")
# What else goes by a library's name: a linker script, a link that packing turned into text, and
# the binaries of macOS and Windows in a wheel for all systems.
_HARMLESS = re.compile(
    rb".*\b(INPUT|GROUP) ?\(.*|[\w./+-]+\.so[\d.]*\s*|(MZ|\xcf\xfa\xed\xfe|\xca\xfe\xba\xbe).*",
    re.S,
)
_SURELY_CODE = re.compile(r"^lib|^_|\.(cpython-|pypy|abi3\.)|\.so\.\d")
ELF_MAGIC = b"\x7fELF"
_HEAD = 1024
_NOT_SEARCHED = (".git", "CMakeFiles")


@dataclass(frozen=True)
class Contents:
    """A target's files on disk. `layout.places` are real paths; `wheel` is set for a wheel."""

    layout: Layout
    unpacked_size: int
    wheel: Wheel | None = None


def of_tree(root: Path) -> Contents:
    """The ELF files below a folder. Raises `BadInput` if it has none, or far too many files."""
    root = root.resolve()
    places, links, folders = {}, {}, set()
    for count, path in enumerate(_walk(root)):
        if count > archive.MOST_MEMBERS:
            raise BadInput(
                f"{root} has over {archive.MOST_MEMBERS:,} files. Name a smaller folder."
            )
        folders.add(str(path.parent))
        if not path.is_file():
            continue
        if path.is_symlink() and path.resolve().is_relative_to(root):
            links[str(path)] = str(path.resolve().relative_to(root))
        elif is_binary(path.name, _head(path)):
            places[str(path.relative_to(root))] = str(path)
    if not places:
        hint = "Name the wheels in it instead" if any(root.glob("*.whl")) else "Build it first"
        raise BadInput(f"{root} holds no ELF file, so it is not a built tree. {hint}.")
    return on_disk(Layout(str(root), dict(sorted(places.items())), links, frozenset(folders)))


def on_disk(layout: Layout) -> Contents:
    """The contents of files that need no unpacking."""
    return Contents(layout, sum(map(os.path.getsize, layout.places.values())))


def is_binary(name: str, head: bytes) -> bool:
    """Whether a file that starts with `head` is to be read as an ELF file.

    One that is named as a library but is none counts too, to be reported as damaged.
    """
    head = head[:_HEAD]
    if head.startswith(ELF_MAGIC):
        return True
    if not _LIBRARY_NAME.fullmatch(name) or _HARMLESS.fullmatch(head):
        return False
    # "so" is also Somali, so text counts only under a name that can mean nothing else.
    return not head or b"\0" in head or bool(_SURELY_CODE.search(posixpath.basename(name)))


def _walk(root: Path) -> Iterator[Path]:
    for folder, children, names in os.walk(root):
        children[:] = [child for child in children if child not in _NOT_SEARCHED]
        yield from (Path(folder, name) for name in names)


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_HEAD)
