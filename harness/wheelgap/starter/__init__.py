"""The files that `wheelgap init` writes for a project."""

import string
import tarfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from wheelgap.errors import BadInput
from wheelgap.index import published, requirements, sdists
from wheelgap.index.pythons import PYTHONS, is_free_threaded, oldest_first
from wheelgap.matrix import Cell, Distribution, schema

SCRIPT = "workload.py"

_FOLDER = Path(__file__).parent
_ANY_SOURCE = ("cflags: [-O3, -O0]",)
_C_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".pyx")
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


def files(project: Distribution) -> dict[str, str]:
    """Each starter file's name and text.

    Unless the project brings a whole matrix, the index is asked for its releases. Raises `BadInput`
    if it has none.
    """
    if project.starter.matrix:
        own = {"matrix.yaml": project.starter.matrix.read_text("utf-8")}
    else:
        releases = _releases(project.name)
        script = None if project.workloads else project.starter.script or _script(project, releases)
        own = {"matrix.yaml": _matrix(project, releases)} | ({SCRIPT: script} if script else {})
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


def _matrix(project: Distribution, releases: _Releases) -> str:
    key, python = project.axes[0].name, f'python: "{releases.python}"'
    choices = _source_choices(project, releases)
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
        flags = {"cflags": "-O3"} if choices == _ANY_SOURCE else {}
        named = {"project": project.name, "python": releases.python, **flags}
        baseline = Cell("source", releases.newest, **named).id
    compare = [f"- baseline: {baseline}"]
    if len(versions) == 2 or (versions and choices is not None) or choices:
        compare += [f"  candidates: {'pip' if choices is None else 'source'}-*"]
    else:
        compare += [
            "  # There is one cell, so it is timed against itself under a setting.",
            "  settings: {env: {PYTHONMALLOC: malloc}}",
        ]
    compare += [f"  workloads: [{', '.join(project.workloads or [SCRIPT])}]"]
    lines = [f'project: "{project.name}"', "", "builds:", *_indented(builds)]
    return _HEAD + "\n".join([*lines, "", "compare:", *_indented(compare), ""])


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}".rstrip() for line in lines]


def _source_choices(project: Distribution, releases: _Releases) -> tuple[str, ...] | None:
    """The lines that vary the source build, or None if the matrix should not start with one."""
    if not project.starter.builds_source and releases.published:
        return None
    try:
        sdists.check(project.name, releases.newest)
    except sdists.NoSdist:
        return None
    if project.starter.source and releases.published:
        return project.starter.source
    if _compiles_c(project.name, releases):
        return _ANY_SOURCE
    return None if releases.published else ()


def _compiles_c(name: str, releases: _Releases) -> bool:
    """Whether C flags matter to the release, and a C compiler is all that it seems to need."""
    if releases.published and not requirements.read(_wheel(name, releases)).libraries:
        return False
    members = [Path(member) for member in _members(sdists.fetch(name, releases.newest))]
    is_rust = any(member.name == "Cargo.toml" for member in members)
    return not is_rust and any(member.suffix in _C_SOURCES for member in members)


def _members(archive: Path) -> list[str]:
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as opened:
                return opened.getnames()
        with zipfile.ZipFile(archive) as zipped:
            return zipped.namelist()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError):
        return []


def _script(project: Distribution, releases: _Releases) -> str:
    module = project.name.replace("-", "_")
    if releases.published:
        module = requirements.read(_wheel(project.name, releases)).module or module
    template = (_FOLDER / "workload.py.in").read_text("utf-8")
    return string.Template(template).substitute(project=project.name, module=module)


def _wheel(name: str, releases: _Releases) -> Path:
    return published.wheel(f"{name}=={releases.newest}", python=releases.python)
