"""What tells a built wheel from a published one: its label, licences, notice and inputs."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from wheelgap.builders import checkouts, condabuild
from wheelgap.builders import pins as pinned
from wheelgap.builders.condabuild import Package
from wheelgap.builders.model import RECORD_OF_INPUTS
from wheelgap.environments import conda
from wheelgap.matrix.model import Cell
from wheelgap.system import records

LICENCES = "licenses"
NOTICE = "NOTICE.wheelgap"


def label(cell: Cell) -> str:
    """The local version label: the cell's id, less the version that stands before the label."""
    words = cell.replaced(**{cell.definition.version_key: ""}).id
    return str(Version(f"0+{words}").local)


def write_licences(
    dist_info: Path, notice: str, folders: Iterable[Path], packages: Iterable[conda.Installed] = ()
) -> None:
    """Copy the folders of licence texts, and each conda package's into a folder of its name."""
    licences = dist_info / LICENCES
    licences.mkdir(exist_ok=True)
    files = {
        licences / file.relative_to(folder): file
        for folder in folders
        for file in sorted(folder.rglob("*"))
        if file.is_file()
    }
    files |= {licences / one.name / file.name: file for one in packages for file in one.licences}
    for copy, file in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    (licences / NOTICE).write_text(notice, "utf-8")


def write_inputs(
    dist_info: Path,
    cell: Cell,
    files: Sequence[Path],
    grafted: Sequence[conda.Installed] = (),
    built: Sequence[Package] = (),
    tools: Sequence[str] = (),
    licensed: Sequence[conda.Installed] = (),
    more_pins: Mapping[str, list[str]] | None = None,
    **more: object,
) -> None:
    """The record of inputs. It holds no path, so that it is the same on every machine.

    `licensed` are packages from which only licences were taken. `more_pins` come back through
    `pins.of` when the wheel is built again.
    """
    pins = {"grafted": [one.pin for one in grafted], "licensed": [one.pin for one in licensed]}
    for package in built:
        pins |= condabuild.solved_for(package)
    values = records.plain(cell) | dict.fromkeys(cell.definition.path_keys)
    values |= {"default": True, "default_on_gpu": False, "origins": {}}
    document = records.reproducible_document(
        cell=cell.id,
        # A wheel that is built again keeps the fields of its record, in their order.
        values={key: values[key] for key in pinned.of("fields") or values if key in values},
        inputs=[
            *({"name": file.name, "sha256": checkouts.recorded_sha256(file)} for file in files),
            *({"name": package.file_name, "sha256": package.sha256} for package in grafted),
        ],
        recipes=[
            {
                "name": package.recipe,
                "sha256": condabuild.recipe_sha256(package.recipe),
                "built_with": condabuild.built_with(package),
            }
            for package in built
        ],
        tools={name: metadata.version(name) for name in ("wheelgap", *tools)},
        pins=pins | dict(more_pins or {}),
        **more,
    )
    (dist_info / RECORD_OF_INPUTS).write_text(document)
