"""The packages that a suite needs beside the wheel, from wherever its project states them."""

import configparser
import contextlib
import email
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelgap.environments import creating
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.errors import ToolFailed
from wheelgap.index import requirements
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.index.resolution import Request, resolve
from wheelgap.measure.model import Job, Side
from wheelgap.measure.suites import finding
from wheelgap.measure.suites.model import Suite

# The names of the extras, groups and requirements files that each tool's suites need.
_FOR_BENCHMARKS = r"bench(mark(s|ing)?)?|perf(ormance)?"
_GROUPS = {
    "asv": re.compile(rf"{_FOR_BENCHMARKS}|asv"),
    "pytest": re.compile(rf"{_FOR_BENCHMARKS}|codspeed|pytest|test(s|ing)?"),
}
_FILE = re.compile(r"requirements[-_.](\w+)\.txt|(\w+)[-_]requirements\.txt")
_NO_MODULE = re.compile(r"No module named '(\w+)'")
_NO_PLUGIN = re.compile(r"fixture '\w+' not found|Unknown config option|not found in `markers`")


def choices(suite: Suite, job: Job, sides: Sequence[Side]) -> Iterator[list[Dependencies]]:
    """What to install for the sides: all that is stated, and then less, in case that fails."""
    wheels = {
        s.wheel: requirements.read(s.wheel) for s in sides if not creating.is_interpreter(s.wheel)
    }
    listed = stated(suite)
    # Where only setup.py has the extras, the wheels know them.
    extras = {
        e for needs in wheels.values() for e in needs.extras if _GROUPS[suite.tool].fullmatch(e)
    }

    def with_these(
        further: Sequence[Requirement], extras: Iterable[str] = ()
    ) -> list[Dependencies]:
        found = []
        for side in sides:
            own = job.dependencies_of(side)
            if needs := wheels.get(side.wheel):
                # The user's own pin takes the place of the project's.
                taken = {needs.project, *(_name(Requirement(each)) for each in own.requirements)}
                added = [*map(Requirement, suite.runners), *further]
                own = replace(
                    own,
                    extras=(*own.extras, *sorted({*extras} & {*needs.extras})),
                    requirements=(
                        *own.requirements,
                        *(str(r) for r in added if _name(r) not in taken),
                    ),
                )
            found.append(own)
        return found

    yield with_these(listed, () if listed else extras)
    if listed:
        yield with_these(
            [r for r in map(Requirement, sorted({*map(_name, listed)})) if _has_wheels(r)]
        )
    if listed or extras:
        yield with_these([])


def stated(suite: Suite) -> list[Requirement]:
    """The project's requirements for the suite. Those that are paths or addresses are left out."""
    groups, wanted = _groups(suite.root), _GROUPS[suite.tool].fullmatch
    lines = [line for name in groups if wanted(name) for line in groups[name]]
    for file in _requirements_files(suite):
        lines += _lines_of(file, set())
    lines += _of_asv(finding.asv_settings(suite.configuration)) if suite.configuration else []
    found, project = {}, project_name(suite.root)
    seen: set[str] = set()
    for line in lines:
        with contextlib.suppress(InvalidRequirement, TypeError):
            if _name(each := Requirement(line)) == project:
                # As in `test = ["project[plots]"]`.
                lines += [
                    more
                    for e in each.extras - seen
                    for more in groups.get(canonicalize_name(e), ())
                ]
                seen |= each.extras
            elif not each.url:
                found[str(each)] = each
    return list(found.values())


def project_name(root: Path) -> str | None:
    """The normalised name of the project in a folder, if a file there states it."""
    document = _toml(root)
    name = (
        _table(document, "project").get("name")
        or _table(document, "tool", "poetry").get("name")
        or _setup_cfg(root).get("metadata", "name", fallback=None)
        or email.message_from_string(_text(root / "PKG-INFO"))["Name"]
    )
    return canonicalize_name(name) if isinstance(name, str) else None


def with_advice(reason: str, side: Side) -> str:
    """A failure's text, and the fix if what the tool printed says that a package is missing."""
    module = _NO_MODULE.search(reason)
    if not module and not _NO_PLUGIN.search(reason):
        return reason
    name = module[1].replace("_", "-") if module else "PLUGIN"
    lacks = f"the package that has {module[1]}" if module else "a plug-in of pytest"
    if creating.is_interpreter(side.wheel):
        return f"{reason}\nThe suite needs {lacks}. Install it into {side.label}."
    return f"{reason}\nThe suite needs {lacks}. Add it, as in --with {name}."


def _groups(root: Path) -> dict[str, list[Any]]:
    """The lines of each extra and dependency group, by its normalised name."""
    document, found = _toml(root), dict[str, list[Any]]()
    plain = _table(document, "dependency-groups")
    settings = _setup_cfg(root)
    section = "options.extras_require"
    in_cfg = settings[section].items() if settings.has_section(section) else ()
    poetry = _table(document, "tool", "poetry", "group")
    for table in (
        _table(document, "project", "optional-dependencies"),
        {name: list(_included(plain, name, set())) for name in plain},
        {name: text.split("\n") for name, text in in_cfg},
        {name: list(_table(poetry, name, "dependencies")) for name in poetry},
    ):
        for name, lines in table.items():
            found.setdefault(canonicalize_name(name), []).extend(_list(lines))
    return found


def _included(groups: dict[str, Any], name: str, seen: set[str]) -> Iterator[object]:
    seen.add(name)
    for entry in _list(groups.get(name)):
        if not isinstance(entry, dict):
            yield entry
        elif (other := str(entry.get("include-group"))) not in seen:
            yield from _included(groups, other, seen)


def _requirements_files(suite: Suite) -> Iterator[Path]:
    wanted = _GROUPS[suite.tool].fullmatch
    for file in sorted(suite.root.glob("*requirements*.txt")):
        if (found := _FILE.fullmatch(file.name)) and wanted(found[1] or found[2]):
            yield file
    yield from (each for each in sorted(suite.root.glob("requirements/*.txt")) if wanted(each.stem))
    own = (suite.path, *suite.path.parents)
    yield from (p / "requirements.txt" for p in own if suite.root in p.parents)


def _lines_of(file: Path, seen: set[Path]) -> Iterator[str]:
    seen.add(file.resolve())
    for whole in _text(file).replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash\S+", "", whole).strip()
        if not (other := re.fullmatch(r"(?:-r|--requirement[= ])\s*(.+)", line)):
            yield line
        elif (file.parent / other[1]).resolve() not in seen:
            yield from _lines_of(file.parent / other[1], seen)


def _of_asv(settings: dict[str, Any]) -> Iterator[str]:
    """Of each package in asv's matrix, the first version that is listed."""
    matrix = _table(settings, "matrix")
    is_nested = matrix.keys() & {"req", "env", "env_nobuild"}
    for key, given in (_table(matrix, "req") if is_nested else matrix).items():
        versions = [
            each
            for each in (given or [""] if isinstance(given, list) else [given])
            if each is not None
        ]
        for version in map(str, versions[:1]):
            yield key.removeprefix("pip+") + "==" * version[:1].isdigit() + version


def _has_wheels(requirement: Requirement) -> bool:
    with contextlib.suppress(ToolFailed):
        return bool(resolve(Request(OWN_PYTHON, (str(requirement),), wheels_only=True)))
    return False


def _toml(root: Path) -> dict[str, Any]:
    with contextlib.suppress(tomllib.TOMLDecodeError):  # pytest says so, if it reads the file
        return tomllib.loads(_text(root / "pyproject.toml"))
    return {}


def _setup_cfg(root: Path) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with contextlib.suppress(configparser.Error):
        parser.read_string(_text(root / "setup.cfg"))
    return parser


def _table(document: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)
