"""Changes an unpacked wheel's metadata, and writes it as a wheel whose bytes repeat."""

import base64
import csv
import hashlib
import io
import re
import stat
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from packaging.tags import Tag
from packaging.version import Version

_CHUNK = 1 << 20
_LEVEL = 6  # zlib's default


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


def edit_headers(dist_info: Path, edit: Callable[[str], str]) -> None:
    """Pass the fields of an unpacked wheel's METADATA through `edit`; its description stays."""
    headers, gap, body = (dist_info / "METADATA").read_text("utf-8").partition("\n\n")
    (dist_info / "METADATA").write_text(edit(headers.rstrip("\n")) + (gap or "\n") + body, "utf-8")


def pack(tree: Path, tags: Iterable[Tag], folder: Path, *, compress: bool = True) -> Path:
    """Write a tree as a wheel with these tags into a folder, and return the wheel.

    The same files give the same bytes, whatever their times and the umask.
    """
    ordered = sorted(map(str, tags))
    (dist_info,) = tree.glob("*.dist-info")
    kept = re.findall(r"(?m)^(?!Tag:|Build:)\S.*", (dist_info / "WHEEL").read_text("utf-8"))
    lines = [*kept, *(f"Tag: {tag}" for tag in ordered)]
    (dist_info / "WHEEL").write_text("".join(f"{line}\n" for line in lines), "utf-8")

    parts = zip(*(tag.split("-") for tag in ordered), strict=True)
    compressed_tags = "-".join(".".join(sorted(set(part))) for part in parts)
    wheel = folder / f"{dist_info.stem}-{compressed_tags}.whl"
    record = f"{dist_info.name}/RECORD"
    names = {file.relative_to(tree).as_posix() for file in tree.rglob("*") if file.is_file()}
    # The wheel format wants the .dist-info folder last.
    in_order = sorted(names - {record}, key=lambda name: (name.startswith(dist_info.name), name))
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel, "w", method) as archive:
        rows = [_add(archive, tree / name, name) for name in in_order]
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([*rows, (record, "", "")])
        (tree / record).unlink(missing_ok=True)
        (tree / record).write_text(text.getvalue(), "utf-8")
        _add(archive, tree / record, record)
    return wheel


def _add(archive: zipfile.ZipFile, file: Path, name: str) -> tuple[str, str, int]:
    """Add a file in one pass over its bytes. Returns its row of RECORD."""
    from zlib_ng import zlib_ng

    status, digest = file.stat(), hashlib.sha256()
    member = zipfile.ZipInfo(name)  # dated 1980, the earliest that a zip can hold
    member.external_attr = (
        stat.S_IFREG | (0o755 if status.st_mode & stat.S_IXUSR else 0o644)
    ) << 16
    member.compress_type, member.file_size = archive.compression, status.st_size
    writer: Any = archive.open(member, "w")
    with file.open("rb") as stream, writer:
        if member.compress_type == zipfile.ZIP_DEFLATED:
            # zipfile has no setting for this. zlib-ng is over twice as fast as zlib, and its
            # version is in the record of inputs, which that of the system's zlib cannot be.
            writer._compressor = zlib_ng.compressobj(_LEVEL, wbits=-zlib_ng.MAX_WBITS)
        while chunk := stream.read(_CHUNK):
            digest.update(chunk)
            writer.write(chunk)
    encoded = base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")
    return name, f"sha256={encoded}", status.st_size
