"""ldd's listing: pasted by a user, or from the host's own ldd."""

import html
import os
import platform
import posixpath
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from wheelgap.errors import ToolFailed
from wheelgap.introspect.binaries import elf
from wheelgap.introspect.loader import Layout
from wheelgap.introspect.model import Binary, Listing, Loaded
from wheelgap.system import process

_TIMEOUT_SECONDS = 60
# Rows are told apart by their shape, not by line ends: mail joins, wraps and cuts lines.
_ADDRESS = r"\s*\(0x[0-9a-fA-F]*"
_ROW = re.compile(
    r"(?<![^\s\"'`>])(?P<name>[\w./+@~$-]{1,4096})(?:"
    rf"\s*=>\s*(?:(?P<missing>not\s+found)|(?P<path>[^\s(=][^\n=]{{0,4096}}?){_ADDRESS}"
    rf"|(?P<cut>[./]\S*)|)|{_ADDRESS})"
)
_QUOTING = re.compile(r"^[ \t]*(?:>[ \t]*)+", re.M)
_KERNELS_OWN = ("linux-vdso", "linux-gate")
_SYSTEM_LOADER = re.compile(rb"(/usr)?/lib(64)?/ld-[\w.-]+\0")


def parse(text: str) -> tuple[Loaded, ...]:
    """The libraries in ldd's output, even if it was quoted, wrapped or cut; none in other text."""
    found: dict[str, Loaded] = {}
    text = _QUOTING.sub("", html.unescape(text).replace("\r\n", "\n").replace("\r", "\n"))
    for row in _ROW.finditer(text):
        name, path = row["name"], row["path"] or row["cut"]
        if ".so" not in name or name.startswith(_KERNELS_OWN):
            continue
        if not path and not row["missing"]:
            path = name
        found.setdefault(name, Loaded(posixpath.basename(name), path))
    return tuple(found.values())


def listings(binaries: Sequence[Binary], layout: Layout) -> tuple[Listing, ...]:
    """What the host's ldd says of each file that no other file of the target loads."""
    roots = (b for b in binaries if b.needed and (b.role != "library" or not b.loaded_by))
    return tuple(_listing(binary, layout) for binary in roots)


def _obstacle(binary: Binary, path: Path) -> str | None:
    host_libc = "glibc" if platform.libc_ver()[0] == "glibc" else "musl"
    if binary.architecture != platform.machine():
        return f"the file is for {binary.architecture}, and this host is {platform.machine()}"
    if binary.libc not in (None, host_libc):
        return f"the file is for {binary.libc}, and this host has {host_libc}"
    if not shutil.which("ldd"):
        return "this host has no ldd"
    try:
        with elf.open_elf(path) as opened:
            if opened.tags.keys() & {elf.DT_AUDIT, elf.DT_DEPAUDIT}:
                return "the file names an audit library, which the loader would run"
            loader = opened.segment(elf.PT_INTERP)
            if loader and not _SYSTEM_LOADER.match(opened.slice(loader.offset, loader.file_size)):
                return "the file names a loader of its own, which ldd might run"
    except elf.DamagedElf as error:
        return f"the file is damaged: {error}"
    return None


def _listing(binary: Binary, layout: Layout) -> Listing:
    file, place = binary.file, layout.places[binary.file]
    if obstacle := _obstacle(binary, Path(place)):
        return Listing(file, problem=f"not run: {obstacle}")
    # Of the loader's variables only the search path belongs in a listing; some others run code.
    env = {k: v for k, v in os.environ.items() if not k.startswith("LD_") or k == "LD_LIBRARY_PATH"}
    try:
        done = process.run(
            ["ldd", place],
            what="ldd",
            env=env | {"LC_ALL": "C"},
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except ToolFailed as error:
        return Listing(file, problem=str(error).partition(":")[0])
    files = {path: name for name, path in layout.places.items()}
    libraries = tuple(
        Loaded(one.name, one.path and files.get(posixpath.normpath(one.path), one.path))
        for one in parse(done.stdout)
    )
    lines = [line.strip() for line in (done.stderr + done.stdout).splitlines()]
    complaints = [line for line in lines if "version `" in line] or lines[: done.returncode != 0]
    problem = (
        complaints[0].replace(f"{place}: ", "").replace(f"{layout.root}/", "")
        if complaints
        else None
    )
    if done.returncode and not problem:
        problem = f"ldd failed with exit code {done.returncode}"
    return Listing(file, libraries, problem)
