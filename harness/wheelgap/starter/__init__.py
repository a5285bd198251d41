"""The files that `wheelgap init` writes for a project."""

import json
import string
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from wheelgap.errors import BadInput
from wheelgap.index import published, requirements, sdists
from wheelgap.index.pythons import PYTHONS, is_free_threaded, oldest_first
from wheelgap.matrix import Cell, Distribution, document, schema
from wheelgap.matrix import builds as builds_of
from wheelgap.starter import sources

SCRIPT = "workload.py"

_FOLDER = Path(__file__).parent
# The second lets a library inline its own functions.
_C_FLAGS = "-O3 -fno-semantic-interposition"
_HEAD = """\
# yaml-language-server: $schema=./matrix.schema.json
#
# What to build, what to compare and what may ship. `wheelgap matrix` lists the cells, and
# `wheelgap run` does the default ones. After an upgrade, renew the schema that editors read with
# `wheelgap matrix --schema > matrix.schema.json`.
format: 1
"""


@dataclass(frozen=True)
class _Releases:
    """`published` are the newest one or two that have a wheel for `python`, oldest first."""

    newest: str
    python: str
    published: tuple[str, ...]


def files(project: Distribution, folder: Path) -> dict[str, str | Path]:
    """Each starter file's name in the folder, and its text, or else a folder to copy there.

    Unless the project brings a whole matrix, the index is asked for its releases. Raises `BadInput`
    if it has none.
    """
    own: dict[str, str | Path] = {}
    if project.starter.matrix:
        own["matrix.yaml"] = project.starter.matrix.read_text("utf-8")
    else:
        releases = _releases(project.name)
        sdist = _sdist(project, releases)
        suite, copied = _suite(project, sdist, folder)
        workload = suite or (None if project.workloads else SCRIPT)
        choices = _source_choices(project, releases, sdist, workload)
        own |= {"matrix.yaml": _matrix(project, releases, choices, workload), **copied}
        if workload == SCRIPT:
            own[SCRIPT] = project.starter.script or _script(project, releases)
    noxfile = (_FOLDER / "noxfile.py.in").read_text("utf-8")
    return own | {"noxfile.py": noxfile, "matrix.schema.json": schema.text(project)}


def _releases(name: str) -> _Releases:
    """The newest release that has a wheel here, or else the newest sdist."""
    by_python = {python: published.versions(name, python=python) for python in PYTHONS}
    with_wheels = {version for versions in by_python.values() for version in versions}
    if not (known := _final(with_wheels or sdists.versions(name))):
        raise BadInput(
            f"The package index has no wheel for this platform, and no sdist, of '{name}'. Check "
            "its spelling, and pip's index settings (`pip config list`)."
        )
    # The Python that runs wheelgap if it fits, and else the newest that does.
    newest_first = oldest_first(PYTHONS)[::-1]
    preferred = [PYTHONS[0], *sorted(newest_first, key=is_free_threaded)]
    python = next((each for each in preferred if known[-1] in by_python[each]), PYTHONS[0])
    versions = [version for version in known if version in by_python[python]]
    return _Releases(known[-1], python, tuple(versions[-2:]))


def _final(versions: set[str] | list[str]) -> list[str]:
    """The versions, oldest first, without pre-releases unless there is nothing else."""
    ordered = sorted(versions, key=Version)
    return [each for each in ordered if not Version(each).is_prerelease] or ordered


def _matrix(
    project: Distribution,
    releases: _Releases,
    choices: tuple[str, ...] | None,
    workload: str | None,
) -> str:
    key, python = project.axes[0].name, f'python: "{releases.python}"'
    versions = releases.published if choices is None else releases.published[-1:]
    listed = ", ".join(f'"{version}"' for version in versions)
    pip = [
        "- route: pip",
        f"  {key}: {f'[{listed}]' if versions[1:] else listed}",
        f"  {python}",
    ]
    source = [f'{key}: "{releases.newest}"', python, *(choices or ())]
    builds = ["# As published.", *pip, ""] if versions else []
    builds += [
        "# Compiled from its sdist. Each value in a list makes a cell, but `host` names further",
        "# conda-forge packages to build against.",
        f"# For a checkout, add `{project.axis[str(project.source_key)].name}: PATH`.",
        *(
            line if choices is not None else f"# {line}"
            for line in ["- route: source", *(f"  {each}" for each in source)]
        ),
    ]
    if versions:
        baseline = Cell("pip", versions[0], project=project.name, python=releases.python).id
    else:
        entry = "\n".join(["route: source", *source])
        first, *_ = builds_of.read(document.read(Path(), entry), project, Path(), None)
        baseline = first.id
    compare = [f"- baseline: {baseline}"]
    if len(versions) == 2 or (versions and choices is not None) or choices:
        compare += [f"  candidates: {'pip' if choices is None else 'source'}-*"]
    else:
        compare += [
            "  # There is one cell, so it is timed against itself under a setting.",
            "  settings: {env: {PYTHONMALLOC: malloc}}",
        ]
    compare += [
        f"  workloads: [{', '.join([json.dumps(workload)] if workload else project.workloads)}]"
    ]
    lines = [f'project: "{project.name}"', "", "builds:", *_indented(builds)]
    return _HEAD + "\n".join([*lines, "", "compare:", *_indented(compare), ""])


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}".rstrip() for line in lines]


def _sdist(project: Distribution, releases: _Releases) -> Path | None:
    """The newest release's sdist, unless it has none, or the matrix is not to build it."""
    if not project.starter.builds_source and releases.published:
        return None
    try:
        return sdists.fetch(project.name, releases.newest)
    except sdists.NoSdist:
        return None


def _suite(
    project: Distribution, sdist: Path | None, folder: Path
) -> tuple[str | None, dict[str, Path]]:
    """The project's benchmarks as a path from the folder, and what to copy there for that."""
    if project.workloads or project.starter.script:
        return None, {}
    if sources.is_checkout(folder, project.name) and (own := sources.suite_in(folder)):
        return f"./{own}", {}
    if (top := sdist and sources.unpacked(sdist)) and (inner := sources.suite_in(top)):
        return f"{top.name}/{inner}", {top.name: top}
    return None, {}


def _source_choices(
    project: Distribution, releases: _Releases, sdist: Path | None, training: str | None
) -> tuple[str, ...] | None:
    """The lines that vary the source build, or None if the matrix should not start with one."""
    if not sdist:
        return None
    if project.starter.source and releases.published:
        return project.starter.source
    is_pure = releases.published and not requirements.read(_wheel(project.name, releases)).libraries
    found = sources.languages(sdist)
    if not (found.rust or found.c) or (is_pure and not found.env):
        return None if releases.published else ()
    lines = [f"env: {{{name}: 1}}" for name in found.env]
    lines += [f"cflags: {_C_FLAGS}", "# compiler: [gcc, clang]"] if found.c else []
    lines += ["# rustflags: [none, -C panic=abort]"] if found.rust else []
    lines += ["lto: [false, true]"]
    if training:
        path = json.dumps(training)
        lines += ["# The profile's training. A part of a suite is held back to judge the result; a"]
        lines += ["# script is best one of its own, with other inputs than those that are timed."]
        lines += [f"pgo: [none, {path}]", f"exclude: [{{lto: false, pgo: {path}}}]"]
    return tuple(lines)


def _script(project: Distribution, releases: _Releases) -> str:
    module = project.name.replace("-", "_")
    if releases.published:
        module = requirements.read(_wheel(project.name, releases)).module or module
    template = (_FOLDER / "workload.py.in").read_text("utf-8")
    return string.Template(template).substitute(project=project.name, module=module)


def _wheel(name: str, releases: _Releases) -> Path:
    return published.wheel(f"{name}=={releases.newest}", python=releases.python)
