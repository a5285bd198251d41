"""The ELF files of a wheel, a built tree or a shared library, on disk and ready to be read.

Unpacking a wheel needs no NumPy, so that NumPy can be imported meanwhile.
"""

import functools
import hashlib
import os
import posixpath
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from wheelgap.errors import BadInput
from wheelgap.introspect.loader import Layout
from wheelgap.introspect.metadata import Metadata
from wheelgap.introspect.model import Wheel
from wheelgap.wheelfile import archive

# Where an installer puts a wheel's files, below the environment's prefix.
_SITE = "lib/python3/site-packages"
_SCHEMES = {"purelib": _SITE, "platlib": _SITE, "scripts": "bin", "headers": "include", "data": ""}
_LIBRARY_NAME = re.compile(r".*\.so(\.\d+)*")
# What else goes by a library's name: a linker script, a link that packing turned into text, and
# the binaries of macOS and Windows in a wheel for all systems.
_HARMLESS = re.compile(
    rb".*\b(INPUT|GROUP) ?\(.*|[\w./+-]+\.so[\d.]*\s*|(MZ|\xcf\xfa\xed\xfe|\xca\xfe\xba\xbe).*",
    re.S,
)
_SURELY_CODE = re.compile(r"^lib|^_|\.(cpython-|pypy|abi3\.)|\.so\.\d")
_SUFFIX = re.compile(r"\.[^/]*$")
ELF_MAGIC = b"\x7fELF"
_HEAD = 1024
_CHUNKS_AHEAD = 8
_NOT_SEARCHED = (".git", "CMakeFiles")


@dataclass(frozen=True)
class Contents:
    """`layout.places` are real paths."""

    layout: Layout
    unpacked_size: int
    wheel: Wheel | None = None


def of_wheel(source: archive.Archive, metadata: Metadata, prefix: Path) -> Contents:
    """Check every member against RECORD, and install those that are binaries under `prefix`."""
    places, folders, digests = {}, set(), {}
    stand_ins = _macos_only(source, metadata.wheel)
    for member in source.members:
        name, chunks = member.filename, source.chunks(member)
        place = os.path.join(prefix, *_installed(archive.parts(name)))
        folders.add(os.path.dirname(place))
        head, algorithm = next(chunks, b""), metadata.algorithm(name)
        digest = hashlib.new(algorithm or "sha256")
        if name in stand_ins or _is_binary(name, head[:_HEAD]):
            places[name] = place
            with _create(Path(place), member.file_size, source.path) as copy:
                _feed(head, chunks, [digest.update, copy.write])
        else:
            _feed(head, chunks, [digest.update])
        if algorithm:
            digests[name] = digest.digest()
    layout = Layout(str(prefix / _SITE), dict(sorted(places.items())), {}, frozenset(folders))
    wheel = replace(metadata.wheel, record_problems=metadata.problems(digests))
    return Contents(layout, sum(member.file_size for member in source.members), wheel)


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
        elif _is_binary(path.name, _head(path)):
            places[str(path.relative_to(root))] = str(path)
    if not places:
        hint = "Name the wheels in it instead" if any(root.glob("*.whl")) else "Build it first"
        raise BadInput(f"{root} holds no ELF file, so it is not a built tree. {hint}.")
    return on_disk(Layout(str(root), dict(sorted(places.items())), links, frozenset(folders)))


def _feed(head: bytes, rest: Iterator[bytes], sinks: list[Callable[[bytes], object]]) -> None:
    """Hashing and writing cost as much as inflating, so a second core does them meanwhile."""

    def pour(chunk: bytes) -> None:
        for sink in sinks:
            sink(chunk)

    pour(head)
    if not (second := next(rest, None)):
        return
    with ThreadPoolExecutor(1) as pool:
        pending = deque([pool.submit(pour, second)])
        for chunk in rest:
            pending.append(pool.submit(pour, chunk))
            if len(pending) > _CHUNKS_AHEAD:
                pending.popleft().result()
        for future in pending:
            future.result()


def on_disk(layout: Layout) -> Contents:
    """The contents of files that need no unpacking."""
    return Contents(layout, sum(map(os.path.getsize, layout.places.values())))


def _installed(steps: tuple[str, ...]) -> tuple[str, ...]:
    if len(steps) > 2 and steps[0].endswith(".data") and steps[1] in _SCHEMES:
        return (_SCHEMES[steps[1]], *steps[2:])
    return (_SITE, *steps)


def _is_binary(name: str, head: bytes) -> bool:
    """A file that is named as a library but is none counts too, to be reported as damaged."""
    if head.startswith(ELF_MAGIC):
        return True
    if not _LIBRARY_NAME.fullmatch(name) or _HARMLESS.fullmatch(head):
        return False
    # "so" is also Somali, so text counts only under a name that can mean nothing else.
    return not head or b"\0" in head or bool(_SURELY_CODE.search(posixpath.basename(name)))


def _macos_only(source: archive.Archive, wheel: Wheel) -> set[str]:
    """In a Linux wheel, the modules that stand where a Linux one should."""
    if not any("linux" in tag for tag in wheel.tags):
        return set()
    names = [member.filename for member in source.members if member.filename.endswith(".so")]
    darwin = {name for name in names if name.endswith("-darwin.so")}
    served = {_SUFFIX.sub("", name) for name in names if name not in darwin}
    return {name for name in darwin if _SUFFIX.sub("", name) not in served}


def _create(place: Path, size: int, wheel: Path) -> BinaryIO:
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        archive.require_room(place.parent, size)
        # In one step: ext4 writes a file to disk on closing it if it existed before.
        return open(place, "wb", opener=functools.partial(os.open, mode=0o755))
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise BadInput(
            f"{wheel} is refused: it installs {place.name} where a file and a folder collide."
        ) from None


def _walk(root: Path) -> Iterator[Path]:
    for folder, children, names in os.walk(root):
        children[:] = [child for child in children if child not in _NOT_SEARCHED]
        yield from (Path(folder, name) for name in names)


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_HEAD)
