"""Makes a backend's wheel stand alone, as `auditwheel repair` would before a release."""

import contextlib
import os
import shutil
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from wheelgap import cache
from wheelgap.builders import packing
from wheelgap.builders.source.builder import remove_build_paths
from wheelgap.errors import BadInput
from wheelgap.wheelfile.archive import unpack


def repair(raw: Path, destination: Path, built_in: Path, python: str, log: Path) -> None:
    """Write the wheel into a folder, with this machine's libraries that it needs, and its true tag.

    `built_in` is the build's folder. A library of a build requirement is left to that package.
    """
    tags = parse_wheel_filename(raw.name)[3]
    if all(tag.platform == "any" for tag in tags):
        shutil.copyfile(raw, destination / raw.name)
        return
    from wheelgap.builders import bundling, machine_libraries  # which load NumPy

    with cache.scratch() as tree:
        unpack(raw, tree)
        remove_build_paths(tree, {str(built_in): "/wheelgap"})
        own = bundling.linked_files(tree)
        held = {name for file in own for name in (file.soname, file.path.name)}
        needed: dict[str, Path] = {}
        for file in own:
            if not all(name in held or bundling.BASELINE.promises(name) for name in file.needed):
                with contextlib.suppress(BadInput):  # the gate and the import say what is missing
                    needed |= machine_libraries.loaded_libraries(file.path)
        outside = {
            name: path
            for name, path in needed.items()
            if os.path.basename(name) not in held
            and "site-packages" not in path.parts
            and not name.startswith("libpython")
        }
        bundling.bundle(tree, bundling.Bundle(outside), f"lib/python{python}/site-packages", log)
        platforms = [machine_libraries.platform(tree)] if own else [tag.platform for tag in tags]
        retagged = {Tag(tag.interpreter, tag.abi, each) for tag in tags for each in platforms}
        packing.pack(tree, retagged, destination)
