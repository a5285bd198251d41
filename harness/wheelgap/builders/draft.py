"""A wheel in the making: the steps that every route which makes wheels shares."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from wheelgap.builders import checkouts, condabuild, packing, pins
from wheelgap.builders.condabuild import CondaPackage
from wheelgap.environments import conda
from wheelgap.errors import BuildFailed
from wheelgap.introspect import runtimes
from wheelgap.introspect.model import Fingerprint
from wheelgap.matrix import Cell
from wheelgap.system import records
from wheelgap.wheelfile.archive import unpack
from wheelgap.wheelfile.dist_info import RECORD_OF_INPUTS

# The distributions that shape every wheel. auditwheel's policy files decide what is bundled.
TOOLS = ("auditwheel", "patchelf", "zlib-ng")
_LICENCES = "licenses"
_NOTICE = "NOTICE.wheelgap"
_WHEEL = "Wheel-Version: 1.0\nGenerator: wheelgap\nRoot-Is-Purelib: false\n"


class WheelDraft:
    """The unpacked wheel that `CachedBuilder.make` fills. The steps, in order:

    1. `start_from` a wheel, or `start_with` files; then change anything under `tree`.
    2. `bundle_from` a conda environment, or `bundle_loaded` libraries of this machine.
    3. `write_notice` and `record_inputs`.
    4. `pack`, look at the wheel, and `refuse` it for any fault.

    `scratch` is a folder for other files, which goes when `make` ends. `log` stays.
    """

    def __init__(
        self, cell: Cell, scratch: Path, destination: Path, log: Path, tools: Sequence[str] = ()
    ) -> None:
        self.scratch, self.tree, self.log = scratch, scratch / "wheel", log
        self._cell, self._destination, self._tools = cell, destination, tools
        self._pythons: set[tuple[str, str]] = set()  # the tags' interpreters and ABIs
        self._platforms: list[str] = []
        self._bundled: list[conda.Installed] = []
        self._licensed: list[conda.Installed] = []

    @property
    def dist_info(self) -> Path:
        """Its .dist-info folder."""
        (folder,) = self.tree.glob("*.dist-info")
        return folder

    def start_from(self, wheel: Path) -> None:
        """Unpack a wheel, and add the cell's label to its version."""
        unpack(wheel, self.tree)
        _, version, _, tags = parse_wheel_filename(wheel.name)
        # Its own local part, such as a commit's hash, stays in front.
        packing.set_label(self.tree, ".".join(filter(None, [version.local, label(self._cell)])))
        self._pythons = {(tag.interpreter, tag.abi) for tag in tags}

    def start_with(self, name: str, version: str, fields: str, files: Mapping[str, Path]) -> None:
        """Lay out a wheel for any Python 3, with the cell's label on its version.

        `fields` are the lines of METADATA after the version. `files` are copied to their keys,
        which are paths in the wheel; libraries among them lose their search paths.
        """
        from wheelgap.builders import bundling

        labelled = f"{Version(version).public}+{label(self._cell)}"
        (self.tree / f"{name.replace('-', '_')}-{labelled}.dist-info").mkdir(parents=True)
        headers = f"Metadata-Version: 2.1\nName: {name}\nVersion: {labelled}\n"
        (self.dist_info / "METADATA").write_text(headers + fields, "utf-8")
        _copy(files, self.tree)
        for file in bundling.linked_files(self.tree):
            file.path.chmod(0o755)
        bundling.forget_search_paths(self.tree, self.log)
        self.tag_for_any_python()

    def tag_for_any_python(self) -> None:
        """Tag it py3-none, as suits a package that loads its library through ctypes."""
        (self.dist_info / "WHEEL").write_text(_WHEEL)
        self._pythons = {("py3", "none")}

    def edit_metadata(self, edit: Callable[[str], str]) -> None:
        """Pass the fields of METADATA through `edit`. The description stays."""
        packing.edit_headers(self.dist_info, edit)

    def bundle_from(self, prefix: Path, companions: Sequence[str] = (), python: str = "3") -> None:
        """Bundle what the files need from a conda environment, with its packages' licences.

        `companions` are patterns for files in its lib/ that a library opens by name. `python` is
        the one that the wheel is for. Raises `BuildFailed` for a library that the environment
        lacks, unless manylinux promises it or the machine's devices bring it.
        """
        from wheelgap.builders import bundling

        advice = " Name its conda-forge package under `host`." * ("host" in self._cell.way.keys)
        needed = bundling.needed_from(prefix, self.tree, companions, f"{advice}\n  Log: {self.log}")
        bundling.bundle(self.tree, needed, f"lib/python{python}/site-packages", self.log)
        self._platforms = bundling.platforms(self.tree)
        self._bundled = conda.installed(prefix)
        self._add_licences_of(self._bundled)

    def expect_oldest_platform(self) -> None:
        """After bundling, raise `BuildFailed` unless it keeps to manylinux_2_17."""
        from wheelgap.builders.bundling import BASELINE

        if not any(each.startswith(f"{BASELINE}_") for each in self._platforms):
            self.refuse([f"it needs {self._platforms[-1]}, and so would not run on {BASELINE}"])

    def bundle_loaded(self, libraries: Mapping[str, Path]) -> dict[str, str | None]:
        """Bundle what `loaded_libraries` found, with the licences that conda or dpkg has for it.

        Returns, for each library, the folder of its licence, or None if none was found.
        """
        from wheelgap.builders import bundling, machine_libraries

        bundling.bundle(self.tree, bundling.Bundle(libraries), "site-packages", self.log)
        self._platforms = [machine_libraries.platform(self.tree)]
        folders = {}
        for name, library in libraries.items():
            package, texts = machine_libraries.licences(library)
            self.add_licences(_under(package, texts))
            folders[name] = package if texts else None
        return folders

    def add_licences(self, files: Mapping[str, Path]) -> None:
        """Copy licence texts to their keys, which are paths in the folder of licences."""
        _copy(files, self.dist_info / _LICENCES)

    def borrow_licence(self, package: str) -> None:
        """Add the licence of a conda-forge package whose library the wheel already holds."""
        holder = conda.environment(f"{package}-licence", [package, *pins.specs("licensed")])
        self._licensed += [one for one in conda.installed(holder) if one.name == package]
        self._add_licences_of(self._licensed)

    def write_notice(self, text: str, *licence_folders: Path) -> None:
        """Write NOTICE.wheelgap, beside the common licences' full texts and these folders'."""
        for folder in (*licence_folders, condabuild.recipes() / "licences"):
            files = filter(Path.is_file, folder.rglob("*"))
            self.add_licences({file.relative_to(folder).as_posix(): file for file in files})
        (self.dist_info / _LICENCES / _NOTICE).write_text(text, "utf-8")

    def record_inputs(
        self,
        files: Sequence[Path],
        built: Sequence[CondaPackage] = (),
        more_pins: Mapping[str, list[str]] | None = None,
        **more: object,
    ) -> None:
        """Write wheelgap.json, from which `build --again` makes the same wheel. It holds no path.

        `files` are what the wheel was made from, and `built` the packages that were compiled for
        it. `more_pins` come back through `pins.of` in that second build. `more` is JSON data.
        """
        cell, solved = self._cell, [condabuild.solved_for(package) for package in built]
        shown = {axis.key: axis.recorded(cell.value(axis.key)) for axis in cell.definition.axes}
        values = records.plain(cell) | records.plain(shown)
        values |= {"default": True, "default_on_gpu": False, "origins": {}}
        document = records.reproducible_document(
            cell=cell.id,
            # A wheel that is built again keeps the fields of its record, in their order.
            values={key: values[key] for key in pins.of("fields") or values if key in values},
            inputs=[
                *({"name": file.name, "sha256": checkouts.recorded_sha256(file)} for file in files),
                *({"name": one.file_name, "sha256": one.sha256} for one in self._bundled),
            ],
            recipes=[
                {
                    "name": package.recipe,
                    "sha256": condabuild.recipe_sha256(package.recipe),
                    "built_with": sorted({spec for specs in each.values() for spec in specs}),
                }
                for package, each in zip(built, solved, strict=True)
            ],
            tools={name: metadata.version(name) for name in ("wheelgap", *self._tools, *TOOLS)},
            pins={
                "grafted": [one.pin for one in self._bundled],
                "licensed": [one.pin for one in self._licensed],
                **{name: specs for each in solved for name, specs in each.items()},
                **(more_pins or {}),
            },
            **more,
        )
        (self.dist_info / RECORD_OF_INPUTS).write_text(document)

    def pack(self, *, compress: bool = True) -> Path:
        """Write the cell's wheel, and return it. Without `compress` that is much quicker."""
        return packing.pack(self.tree, self._tags(), self._destination, compress=compress)

    def pack_for_trial(self) -> Path:
        """A wheel of the draft as it stands, to try things on. It goes with `scratch`."""
        return packing.pack(self.tree, self._tags(), self.scratch / "trial", compress=False)

    def refuse(self, faults: Iterable[str], log: Path | None = None) -> None:
        """Raise `BuildFailed` if there is any fault, such as "it holds no compiled code"."""
        if listed := "".join(f"\n    {fault}" for fault in faults):
            raise BuildFailed(
                f"The wheel for {self._cell.id} is not what it asked for:{listed}\n"
                f"  Log: {log or self.log}"
            )

    def _tags(self) -> set[Tag]:
        assert self._platforms, "a draft is bundled before it is packed"
        return {Tag(*python, platform) for python in self._pythons for platform in self._platforms}

    def _add_licences_of(self, packages: Iterable[conda.Installed]) -> None:
        for one in packages:
            self.add_licences(_under(one.name, one.licences))


def conda_libraries(name: str, specs: Sequence[str]) -> Path:
    """The prefix of a cached conda-forge environment for `WheelDraft.bundle_from`.

    While a wheel is built again, it holds the very packages that the wheel recorded.
    """
    return conda.for_bundling(name, [*specs, *pins.specs("grafted")])


def missing_libraries(inside: Fingerprint, *, uses_devices: bool = True) -> Iterator[str]:
    """A fault for each library that a wheel needs, and that neither it nor manylinux has.

    With `uses_devices`, a device's run time is no fault, since the environment supplies it.
    """
    for binary in inside.binaries:
        for needed in binary.needed:
            is_supplied = uses_devices and runtimes.is_left_out(needed.name)
            if needed.resolution not in ("bundled", "system") and not is_supplied:
                yield f"{binary.file} needs {needed.name}, which it will not find"


def label(cell: Cell) -> str:
    """The local version label: the cell's id, less the version that stands before the label."""
    words = cell.replaced(**{cell.definition.version_key: ""}).id
    return str(Version(f"0+{words}").local)


def _under(folder: str, files: Sequence[Path]) -> dict[str, Path]:
    """A place in `folder` for each file: its name, or more of its path if others have that name."""
    places = {}
    for file in files:
        common = os.path.commonpath(each.parent for each in files if each.name == file.name)
        places[f"{folder}/{file.relative_to(common)}"] = file
    return places


def _copy(files: Mapping[str, Path], folder: Path) -> None:
    for place, file in files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / place)
