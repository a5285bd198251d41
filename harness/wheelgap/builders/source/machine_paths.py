"""Takes this machine's paths out of the files that go into a wheel."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

# No longer than any real prefix, since it takes the prefix's place inside binaries.
_NEUTRAL_PREFIX = b"/wheelgap/host"


def clean_tree(tree: Path, folders: Mapping[str, str]) -> None:
    """Replace the build's folders in text files, such as a record of the build's configuration.

    Byte code goes too: it holds paths and times, and installers compile it anyway.
    """
    for folder in list(tree.rglob("__pycache__")):
        shutil.rmtree(folder, ignore_errors=True)
    for file in filter(Path.is_file, tree.rglob("*")):
        data = cleaned = file.read_bytes()
        for path in sorted(folders, key=len, reverse=True):
            cleaned = cleaned.replace(os.fsencode(path), folders[path].encode())
        if cleaned != data and b"\0" not in data:
            file.write_bytes(cleaned)


def without_prefix(library: bytes, prefix: Path) -> bytes:
    """A conda library's bytes as they would be in one fixed prefix.

    conda writes the prefix into a library's strings and pads them with zeros, as this does.
    """
    path = os.fsencode(prefix)

    def neutral(string: re.Match[bytes]) -> bytes:
        return string[0].replace(path, _NEUTRAL_PREFIX).ljust(len(string[0]), b"\0")

    return re.sub(re.escape(path) + rb"[^\0]*", neutral, library)
