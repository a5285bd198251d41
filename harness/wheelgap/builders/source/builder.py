"""The route's checks and costs, and the steps from a backend's wheel to a verified one."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from wheelgap import cache, introspect
from wheelgap.builders import condabuild
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.base import CachedBuilder
from wheelgap.builders.condabuild import CondaPackage
from wheelgap.builders.draft import WheelDraft, missing_libraries
from wheelgap.builders.model import Cost
from wheelgap.builders.source import profiles, project_source, recipe, request
from wheelgap.builders.source.request import Request
from wheelgap.environments import conda
from wheelgap.matrix import Cell
from wheelgap.system import progress, secrets

# That of a C project of middling size, for the forecast only.
_BUILD = Cost(core_seconds=40, seconds=40, megabytes=50)
_NOTICE = """\
This wheel was compiled by wheelgap from {origin}.
If its version has a local label, it is not a release of {project}.

Choices:
{choices}

The libraries in {libraries} come from conda-forge. The licences of the packages that it was
built against are in the folders of their names, and the full text of some is beside this file.
../wheelgap.json lists the inputs and their hashes.
"""


class SourceBuilder(CachedBuilder):
    """Compiles a project's sdist or checkout. Fails unless the wheel shows all that was asked."""

    def has_inputs(self, cell: Cell) -> bool:
        return project_source.is_at_hand(cell)

    def inputs(self, cell: Cell) -> Sequence[object]:
        source = cache.sha256(project_source.archive(cell))
        asked, training = asdict(request.of(cell)), profiles.inputs(cell)
        return asked, source, condabuild.recipe_sha256("wheel"), *training

    def work(self, cell: Cell) -> dict[str, Cost]:
        name = f"{cell.project} {cell.id}"
        training = {f"{name}, to train": _BUILD} if cell.pgo else {}
        return {name: _BUILD} | training | condabuild.pending_tools()

    def make(self, cell: Cell, draft: WheelDraft) -> None:
        # These load NumPy, which a cached wheel has no need of.
        from wheelgap.builders import bundling
        from wheelgap.builders.source import effects

        asked, package, source = (
            request.of(cell),
            _first_package(cell),
            project_source.archive(cell),
        )
        if cell.pgo:
            profile = profiles.of(cell, package, partial(_instrumented, cell, draft.log))
            title = f"{cell.project} {cell.id}"
            package = recipe.package(asked, title, source, "use", profile.archive, profile.built)
        contents, built = recipe.build(package, source, draft.scratch / "package")
        (raw,) = contents.glob("*.whl")
        probes = sorted(contents.glob("*.probe"))
        # Failures point to the build's own log, which shows each command.
        log = condabuild.log_of(package) or draft.log
        with progress.step(f"Repairing and verifying {cell.id}"):
            draft.start_from(raw)
            own = bundling.linked_files(draft.tree)
            files = {file.path.relative_to(draft.tree).as_posix(): file.path for file in own}
            faults = [*_identity_faults(cell, raw), *effects.build_faults(cell, files, probes)]
            draft.refuse([*faults, *effects.leaked_secrets(draft.tree, asked)], log)
            doubts = [*effects.prebuilt_code(files, probes), *left_out(log), *profiles.misfits(log)]
            for doubt in doubts:
                progress.note(f"{cell.id}: {doubt}")

            remove_build_paths(draft.tree, built.folders)
            _bundle(draft, asked, built)
            if cell.pgo:
                shutil.copyfile(profile.archive, draft.dist_info / profiles.FILE)
            draft.write_notice(_notice(cell, asked, source, draft.dist_info))
            requirements = {recipe.REQUIREMENT_PINS: recipe.as_pins(built.build_requirements)}
            made_by = {"backend": built.backend} | ({"llvm": built.llvm} if built.llvm else {})
            draft.record_inputs([source], [package], requirements, **made_by)

            inside = introspect.fingerprint(draft.pack(), quick=True)
            faults = list(effects.python_faults(asked.python, inside))
            for axis, library in asked.libraries.items():
                faults += effects.library_faults(axis, library, list(files), inside)
            draft.refuse([*faults, *missing_libraries(inside)], log)

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        asked = request.of(cell)
        project_source.check(cell, catalogue)
        if asked.library_specs and not conda.outage():
            try:
                conda.solve(asked.specs)
            except conda.Unsolvable as error:
                # A mistyped name or version has a better message than the solver's.
                catalogue.expect_conda_packages(cell)
                for spec in asked.host:
                    catalogue.expect_conda(cell, "host", spec.split()[0], None)
                raise cell.refused("host", f"{cell.id} cannot be built. {error}") from None

    def packages(self, cell: Cell) -> list[CondaPackage]:
        return [_first_package(cell)]

    def shipment(self, cell: Cell) -> dict[str, Path]:
        keys = [key for key in cell.files if key == cell.definition.source_key]
        return {key: project_source.archive(cell) for key in keys}


BUILDER = SourceBuilder()


def remove_build_paths(tree: Path, folders: Mapping[str, str]) -> None:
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


def _first_package(cell: Cell) -> CondaPackage:
    """The cell's package or, with `pgo`, the one that counts what runs."""
    asked, title, source = (
        request.of(cell),
        f"{cell.project} {cell.id}",
        project_source.archive(cell),
    )
    if cell.pgo:
        return recipe.package(asked, f"{title}, to train", source, "generate")
    return recipe.package(asked, title, source)


def _instrumented(cell: Cell, log: Path, folder: Path) -> tuple[Path, recipe.Built]:
    """Make a `pgo` cell's counting wheel in a folder. It only has to run, so little is verified."""
    from wheelgap.builders import bundling
    from wheelgap.builders.source import effects

    package, draft = _first_package(cell), WheelDraft(cell, folder, folder, log)
    contents, built = recipe.build(package, project_source.archive(cell), folder / "package")
    (raw,) = contents.glob("*.whl")
    draft.start_from(raw)
    missing = [] if bundling.linked_files(draft.tree) else [effects.NO_CODE]
    draft.refuse([*_identity_faults(cell, raw), *missing], condabuild.log_of(package))
    _bundle(draft, request.of(cell), built)
    return draft.pack_for_trial(), built


def _identity_faults(cell: Cell, raw: Path) -> Iterator[str]:
    """What shows that the source is of another project or version than the cell names."""
    name, version, *_ = parse_wheel_filename(raw.name)
    key = cell.definition.axes[0].name
    if name != cell.project:
        yield f"the source is that of {name}, not of {cell.project}"
    elif cell.version and Version(version.public) != Version(cell.version):
        yield f"the source is that of {name} {version.public}. Write `{key}: {version.public}`"


def left_out(log: Path) -> Iterator[str]:
    """A note for each optional extension that setuptools failed to compile and passed over."""
    for name in re.findall(r'building extension "(.+)" failed', log.read_text(errors="replace")):
        yield f"The optional extension {name} did not compile, and is left out. Log: {log}"


def _bundle(draft: WheelDraft, asked: Request, built: recipe.Built) -> None:
    """Bundle the needed libraries from the very packages that the build was compiled against."""
    from wheelgap.builders import bundling

    needed = {os.path.basename(n) for f in bundling.linked_files(draft.tree) for n in f.needed}
    named = {spec.split()[0] for spec in asked.library_specs}
    # libgcc is in every build, and keeps the environment from being empty.
    specs = built.specs_for({"libgcc", *named, *needed})
    prefix = conda.environment(f"libraries-of-{asked.project}", specs)
    companions = [pattern for each in asked.libraries.values() for pattern in each.companions]
    draft.bundle_from(prefix, companions, asked.python)


def _notice(cell: Cell, asked: Request, source: Path, dist_info: Path) -> str:
    choices = {
        "Python": asked.python,
        "compiler": f"{asked.compiler} {asked.compiler_version}",
        "flags": shlex.join(map(secrets.redact_evident, asked.cflags)),
        "Rust's flags": shlex.join(map(secrets.redact_evident, asked.rustflags)),
        "variables": ", ".join(asked.env),
        "optimisation": ", ".join(key for key in ("lto", "pgo") if cell.value(key)),
        "packages": ", ".join(asked.library_specs),
        "settings of the backend": ", ".join(map(secrets.redact_evident, asked.config_settings)),
    }
    local = "a local copy of its source, which may have been changed"
    return _NOTICE.format(
        origin=local if project_source.is_own(cell) else source.name,
        project=cell.project,
        choices="\n".join(f"- {name}: {value}" for name, value in choices.items() if value),
        libraries=f"{dist_info.name.partition('-')[0]}.libs",
    )
