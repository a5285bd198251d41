"""The wheel that a glob stands for, in a folder of wheels for many Pythons and platforms."""

import contextlib
import glob
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wheelgap.index import pythons, wheel_choice
from wheelgap.index.listings import File


def matching(pattern: str, project: str) -> Path:
    """The project's newest wheel that can run here, by preference on the running Python.

    With none, it is the first match or else the pattern itself, whose reader says what is wrong.
    """
    # The matrix's own folder may have brackets in its name.
    there = next(each for each in Path(pattern).parents if each.exists())
    paths = sorted(there.glob(str(Path(pattern).relative_to(there)))) * glob.has_magic(pattern)
    files: dict[File, Path] = {}
    for path in paths:
        with contextlib.suppress(InvalidWheelFilename):
            name, version, build, tags = parse_wheel_filename(path.name)
            files |= {File(path.name, version, tags, build): path} if name == project else {}
    audiences = [*wheel_choice.audiences(pythons.OWN_PYTHON), *wheel_choice.audiences()]
    if fitting := wheel_choice.fitting(files, audiences):
        newest = max(each.version for each in fitting)
        return files[wheel_choice.best([f for f in fitting if f.version == newest], audiences)]
    return next(iter([*files.values(), *paths]), Path(pattern))
