"""An unpacked wheel to a repaired one, with metadata that tells it from the published wheel."""

import re
import shutil
import stat
import sys
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

from packaging.tags import Tag
from packaging.version import Version
from wheel.wheelfile import WheelFile

from wheelgap import cache
from wheelgap.errors import BuildFailed
from wheelgap.introspect import runtimes
from wheelgap.system import process

PLATFORM = "manylinux_2_17_x86_64"
UNREPAIRED = "py3-none-linux_x86_64"
_CHUNK = 1 << 20
# auditwheel renames what it grafts to NAME-HASH.so.VERSION.
_GRAFTED = re.compile(r"[^/]+\.libs/(.+)-[0-9a-f]{8}(\.so.*)")


def set_label(tree: Path, label: str) -> Path:
    """Set the local part of an unpacked wheel's version, or remove it if `label` is empty.

    Returns the renamed dist-info folder.
    """
    (dist_info,) = tree.glob("*.dist-info")
    name, version = dist_info.name.removesuffix(".dist-info").rsplit("-", 1)
    labelled = f"{Version(version).public}+{label}".removesuffix("+")
    edit_headers(dist_info, lambda text: re.sub(r"(?m)^Version: .*", f"Version: {labelled}", text))
    for data in tree.glob("*.data"):
        data.rename(tree / f"{name}-{labelled}.data")
    return dist_info.rename(tree / f"{name}-{labelled}.dist-info")


def pack(tree: Path, tags: Iterable[Tag], destination: Path) -> Path:
    """Write a tree as a wheel with these tags. The same files give the same bytes."""
    ordered = sorted(map(str, tags))
    (file,) = tree.glob("*.dist-info/WHEEL")
    kept = re.findall(r"(?m)^(?!Tag:|Build:)\S.*", file.read_text("utf-8"))
    file.write_text("".join(f"{line}\n" for line in [*kept, *(f"Tag: {tag}" for tag in ordered)]))
    parts = zip(*(tag.split("-") for tag in ordered), strict=True)
    plain = _pack(tree, "-".join(".".join(sorted(set(part))) for part in parts))
    destination.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(plain) as archive:
        return _compress(archive, destination / plain.name)


def pack_and_repair(tree: Path, libraries: Path, destination: Path, log: Path) -> Path:
    """Pack a tree, and let auditwheel graft what it needs from `libraries` and nowhere else.

    NVIDIA's libraries are left to the environment. The same files give the same bytes.
    """
    inherited = process.tool_environment()
    env = {name: value for name, value in inherited.items() if not name.startswith("AUDITWHEEL_")}
    env |= {
        "LD_LIBRARY_PATH": "",
        "AUDITWHEEL_LD_LIBRARY_PATH": str(libraries),
        "PYTHONHASHSEED": "0",  # the order of a set decides the order of patchelf's changes
        "TMPDIR": str(tree.parent),
    }
    with cache.scratch() as folder:
        command: process.Command = [
            *(sys.executable, "-Pm", "auditwheel", "repair", _pack(tree)),
            *("--plat", PLATFORM, "--only-plat", "--zip-compression-level", "0"),
            *(f"--exclude={pattern}" for pattern in runtimes.left_out()),
            *("--wheel-dir", folder),
        ]
        process.run(command, what="auditwheel repair", env=env, log=log)
        (repaired,) = folder.glob("*.whl")
        with zipfile.ZipFile(repaired) as archive:
            grafted = filter(None, map(_GRAFTED.fullmatch, archive.namelist()))
            for library in (found[1] + found[2] for found in grafted):
                if not (libraries / library).exists():
                    raise BuildFailed(f"auditwheel took {library} from this machine.\n  Log: {log}")
            destination.mkdir(parents=True, exist_ok=True)
            return _compress(archive, destination / repaired.name)


def edit_headers(dist_info: Path, edit: Callable[[str], str]) -> None:
    """Pass the fields of an unpacked wheel's METADATA through `edit`; its description stays."""
    headers, gap, body = (dist_info / "METADATA").read_text("utf-8").partition("\n\n")
    (dist_info / "METADATA").write_text(edit(headers.rstrip("\n")) + (gap or "\n") + body, "utf-8")


def _pack(tree: Path, tag: str = UNREPAIRED) -> Path:
    """A wheel beside the tree. It is left uncompressed, since it is read again at once."""
    (dist_info,) = tree.glob("*.dist-info")
    path = tree.parent / f"{dist_info.stem}-{tag}.whl"
    with WheelFile(path, "w", compression=zipfile.ZIP_STORED) as wheel:
        wheel.write_files(str(tree))
    return path


def _compress(archive: zipfile.ZipFile, path: Path) -> Path:
    """A copy with no trace of the build's time or umask."""
    with zipfile.ZipFile(path, "w") as copy:
        for member in archive.infolist():
            if not member.is_dir():
                plain = zipfile.ZipInfo(member.filename)  # dated 1980, the earliest a zip can hold
                mode = 0o755 if member.external_attr >> 16 & stat.S_IXUSR else 0o644
                plain.external_attr = (stat.S_IFREG | mode) << 16
                plain.compress_type, plain.file_size = zipfile.ZIP_DEFLATED, member.file_size
                with archive.open(member) as old, copy.open(plain, "w") as new:
                    shutil.copyfileobj(old, new, _CHUNK)
    return path
