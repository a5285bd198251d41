"""From the wheel that a backend built to a repaired, labelled and verified one."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from wheelgap import cache, introspect
from wheelgap.builders import condabuild, content_check, provenance, repair
from wheelgap.builders.condabuild import Package
from wheelgap.builders.source import (
    build_requirements,
    bundling,
    effects,
    leaked_secrets,
    machine_paths,
    recipe,
)
from wheelgap.builders.source.request import Request
from wheelgap.environments import conda
from wheelgap.introspect import runtimes
from wheelgap.matrix import Cell
from wheelgap.system import progress, secrets

_NOTICE = """\
This wheel was compiled by wheelgap from {origin}.
If its version has a local label, it is not a release of {project}.

Choices:
{choices}

The libraries in {libraries} come from conda-forge. The licences of the packages that it was
built against are in the folders of their names, and the full text of some is beside this file.
../wheelgap.json lists the inputs and their hashes.
"""


def make(cell: Cell, asked: Request, package: Package, source: Path, destination: Path) -> None:
    """Build the package if need be, and write the wheel into `destination`.

    Raises `BuildFailed` unless the wheel's bytes show all that was asked for.
    """
    with cache.scratch() as scratch:
        contents, built = recipe.build(package, source, scratch / "package")
        (raw,) = contents.glob("*.whl")
        log, tree = cache.new_log(destination.name), scratch / "wheel"
        with progress.step(f"Repairing and verifying {cell.id}"):
            introspect.unpack(raw, tree)
            # The backend's own local part, such as a commit's hash, stays in front.
            labels = parse_wheel_filename(raw.name)[1].local, provenance.label(cell)
            dist_info = repair.set_label(tree, ".".join(filter(None, labels)))
            own = bundling.linked_files(tree)
            files = {file.path.relative_to(tree).as_posix(): file.path for file in own}
            # Failures point to the build's own log, which shows each command.
            build_log = condabuild.log_of(package) or log
            probes = sorted(contents.glob("*.probe"))
            faults = _build_faults(cell, asked, raw, files, probes)
            content_check.refuse(cell, [*faults, *leaked_secrets.faults(tree, asked)], build_log)
            for doubt in (*effects.prebuilt_code(files, probes), *_left_out(build_log)):
                progress.note(f"{cell.id}: {doubt}")

            needed = {os.path.basename(name) for file in own for name in file.needed}
            packages = _repair(tree, asked, built, needed, log)
            _describe(dist_info, cell, asked, source, packages)
            provenance.write_inputs(
                dist_info,
                cell,
                [source],
                packages,
                [package],
                ["auditwheel", "patchelf"],
                more_pins={
                    build_requirements.PINS: build_requirements.as_pins(built.build_requirements)
                },
                backend=built.backend,
            )
            tags = {
                Tag(tag.interpreter, tag.abi, platform)
                for platform in bundling.platforms(tree)
                for tag in parse_wheel_filename(raw.name)[3]
            }
            wheel = repair.pack(tree, tags, destination)
            content_check.refuse(cell, list(_wheel_faults(asked, wheel, list(files))), build_log)


def _build_faults(
    cell: Cell, asked: Request, raw: Path, files: Mapping[str, Path], probes: list[Path]
) -> Iterator[str]:
    name, version, *_ = parse_wheel_filename(raw.name)
    key = cell.definition.axes[0].name
    if name != asked.project:
        yield f"the source is that of {name}, not of {asked.project}"
    elif Version(version.public) != Version(asked.version):
        yield f"the source is that of {name} {version.public}. Write `{key}: {version.public}`"
    if not files:
        yield "it holds no compiled code. The project is pure Python, or its extensions failed"
    else:
        compiler = asked.compiler, asked.compiler_version
        machines, is_chosen = effects.machines_compiler(), bool(cell.compiler or cell.cflags)
        yield from effects.compile_faults(
            files, *compiler, asked.cflags, probes, machines, every_file=is_chosen
        )


def _left_out(log: Path) -> Iterator[str]:
    """A note for each optional extension that setuptools failed to compile and passed over."""
    for name in re.findall(r'building extension "(.+)" failed', log.read_text(errors="replace")):
        yield f"The optional extension {name} did not compile, and is left out. Log: {log}"


def _repair(
    tree: Path, asked: Request, built: recipe.Built, needed: set[str], log: Path
) -> list[conda.Installed]:
    """Bundle the libraries that a tree needs. Returns the packages that they may come from."""
    named = {spec.split()[0] for spec in asked.library_specs}
    # libgcc is in every build, and keeps the environment from being empty.
    specs = built.specs_for({"libgcc", *named, *needed})
    prefix = conda.environment(f"libraries-of-{asked.project}", specs)
    companions = [pattern for each in asked.libraries.values() for pattern in each.companions]
    machine_paths.clean_tree(tree, built.folders)
    bundling.bundle(tree, prefix, companions, f"lib/python{asked.python}/site-packages", log)
    return conda.installed(prefix)


def _describe(
    dist_info: Path, cell: Cell, asked: Request, source: Path, packages: list[conda.Installed]
) -> None:
    choices = {
        "Python": asked.python,
        "compiler": f"{asked.compiler} {asked.compiler_version}",
        "flags": shlex.join(map(secrets.redact_evident, asked.cflags)),
        "packages": ", ".join(asked.library_specs),
        "settings of the backend": ", ".join(map(secrets.redact_evident, asked.config_settings)),
    }
    notice = _NOTICE.format(
        origin="a local copy of its source, which may have been changed"
        if cell.files
        else source.name,
        project=cell.project,
        choices="\n".join(f"- {name}: {value}" for name, value in choices.items() if value),
        libraries=f"{dist_info.name.partition('-')[0]}.libs",
    )
    provenance.write_licences(dist_info, notice, [condabuild.recipes() / "licences"], packages)


def _wheel_faults(asked: Request, wheel: Path, own: list[str]) -> Iterator[str]:
    inside = introspect.fingerprint(wheel, quick=True)
    yield from effects.python_faults(asked.python, inside)
    for axis, library in asked.libraries.items():
        yield from effects.library_faults(axis, library, own, inside)
    yield from content_check.missing_libraries(inside, runtimes.is_left_out)
