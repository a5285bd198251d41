"""The register of what wheelgap has made in its cache, which is all that may be removed there.

WHEELGAP_CACHE may name a folder that holds other files, and no name or layout proves whose a file
is. So each path is registered before it is made, as an empty file at the same place under `FOLDER`.
"""

import contextlib
from pathlib import Path

FOLDER = "wheelgap-register"


def add(root: Path, path: Path) -> None:
    """Register a path in the cache at `root`."""
    mark = _mark(root, path)
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.touch()


def has(root: Path, path: Path) -> bool:
    """Whether wheelgap made a path in the cache at `root`."""
    return _mark(root, path).is_file()


def renewed(root: Path, path: Path) -> float | None:
    """When a path was last registered, if it is."""
    with contextlib.suppress(OSError):
        return _mark(root, path).stat().st_mtime
    return None


def drop(root: Path, path: Path) -> None:
    """Forget a path that is gone, so that whatever takes its name is not taken for wheelgap's."""
    with contextlib.suppress(OSError):
        _mark(root, path).unlink()


def _mark(root: Path, path: Path) -> Path:
    return root / FOLDER / path.relative_to(root)
