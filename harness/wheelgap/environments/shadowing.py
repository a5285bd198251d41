"""Whether the modules that a process imported under a wheel's names are the wheel's own files."""

import os
from collections.abc import Mapping
from pathlib import Path

from wheelgap.index.requirements import Needs


def origins(needs: Needs, prefix: Path, imported: Mapping[str, str]) -> dict[str, Path | None]:
    """Each imported module that the wheel also holds: None if it is the wheel's, or else its file.

    `imported` gives modules' files by name, and `prefix` is where the wheel is installed.
    """
    (site,) = prefix.resolve().glob("lib/*/site-packages")
    own = {f"{site}/{file}" for file in needs.modules}
    # A namespace has no file, so a module that has one under its name hides all that is in it.
    names = {part for name in needs.modules.values() for part in (name, name.partition(".")[0])}
    folders: dict[str, str] = {}
    found: dict[str, Path | None] = {}
    for name in sorted(names & imported.keys()):
        folder, file = os.path.split(imported[name])
        if folder not in folders:
            folders[folder] = os.path.realpath(folder)
        path = Path(folders[folder], file)
        if str(path) in own:
            found[name] = None
        elif not _is_shared_namespace(needs, name, path, site):
            found[name] = path
    return found


def _is_shared_namespace(needs: Needs, name: str, path: Path, site: Path) -> bool:
    """Whether a dependency has put an __init__.py into a folder that the wheel leaves without."""
    return path == site / name / "__init__.py" and name not in needs.modules.values()
