"""A cell's source as an archive: the release's sdist, or a copy of the user's checkout."""

import ast
import configparser
import contextlib
import email
import re
import tarfile
import tomllib
import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelgap.builders import checkouts
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.checkouts import git
from wheelgap.errors import BadInput
from wheelgap.index import sdists
from wheelgap.matrix import Cell

BUILD_FILES = ("pyproject.toml", "setup.py")
_FORTRAN = re.compile(r".*\.f(90|95|03|08)?", re.I)
_RUST_BACKEND = re.compile(r"maturin|setuptools[-_]rust")
NOT_BUILT = re.compile(r"/(test|doc|example)[^/]*/", re.I)


@dataclass(frozen=True)
class _Checkout(checkouts.Source):
    """A Python project, whose `title` is its canonical name."""

    needs_git = True

    def is_root(self, folder: Path) -> bool:
        return is_project(folder)

    @property
    def marks(self) -> str:
        return " or ".join(BUILD_FILES)

    def submodules_of(self, root: Path) -> list[str]:
        return submodules(root)

    def version(self, root: Path) -> str | None:
        """The stated version; None if only the backend can tell. Refuses another project."""
        name, version = _declared(root)
        if name and canonicalize_name(name) != self.title:
            raise BadInput(f"It is the source of {name}, not of {self.title}. Correct the path.")
        return _public(version)


def is_project(folder: Path) -> bool:
    """Whether a folder is the top of a Python project's sources."""
    return any((folder / name).is_file() for name in BUILD_FILES)


def submodules(root: Path) -> list[str]:
    """The folders of the submodules that a build may need."""
    modules = configparser.ConfigParser(interpolation=None, strict=False)
    with contextlib.suppress(configparser.Error, UnicodeError):
        modules.read(root / ".gitmodules", "utf-8")
    # Those for tests and documents are often left out on purpose.
    paths = (modules[name].get("path", "") for name in modules.sections())
    return [path for path in paths if path and not NOT_BUILT.search(f"/{path}/")]


def identify(root: Path) -> tuple[str, str]:
    """A project's name and version, found without running any of it. Either may be empty."""
    name, version = _declared(root)
    return name or _name_for_setuptools(root), _public(version) or ""


def archive(cell: Cell) -> Path:
    """The cell's checkout as an archive, or else its sdist. Raises `BadInput` if it will not do."""
    project = cell.definition
    if (key := project.source_key) and is_own(cell):
        return _Checkout(cell.project, project.version_key, "source", key).snapshot(cell)
    return sdists.fetch(cell.project, cell.version)


def is_own(cell: Cell) -> bool:
    """Whether the cell names a source of the user's, in place of the sdist."""
    return cell.definition.source_key in cell.files


def is_at_hand(cell: Cell) -> bool:
    """Whether `archive` needs no download."""
    return bool(is_own(cell) or sdists.cached(cell.project, cell.version))


def check(cell: Cell, catalogue: Catalogue) -> None:
    """Refuse a release that is not published, or has no sdist. Nothing is downloaded."""
    if is_at_hand(cell):
        return
    project = cell.definition
    assert project.source_key
    try:
        sdists.check(cell.project, cell.version)
    except sdists.NoSdist as error:
        key = project.axis[project.source_key].name
        advice = f"Get its source, and name that checkout: `{key}: ../{cell.project}`."
        raise cell.refused(project.version_key, f"{error} {advice}") from None
    except BadInput:
        catalogue.expect_release(cell)  # says the same, with the line
        raise


def has_fortran(source: Path) -> bool:
    """Whether an archive holds Fortran outside its tests, documents and examples."""
    return any(_FORTRAN.fullmatch(name) and not NOT_BUILT.search(name) for name in texts(source))


def has_rust(source: Path) -> bool:
    """Whether an archive holds a crate, and a build file that names a backend for one."""
    files = texts(source, BUILD_FILES)
    is_named = any(_RUST_BACKEND.search(text) for text in files.values())
    return is_named and any(Path(name).name == "Cargo.toml" for name in files)


def texts(source: Path, wanted: Collection[str] = ()) -> dict[str, str]:
    """The path of each file in an archive, with its text if it has one of the `wanted` names."""

    def text(name: str, read: Callable[[], bytes]) -> str:
        return read().decode(errors="replace") if Path(name).name in wanted else ""

    if not tarfile.is_tarfile(source):
        with zipfile.ZipFile(source) as zipped:
            return {name: text(name, partial(zipped.read, name)) for name in zipped.namelist()}
    with tarfile.open(source) as opened:
        files = ((each.name, opened.extractfile(each)) for each in opened if each.isfile())
        return {name: text(name, stream.read) for name, stream in files if stream}


def _declared(root: Path) -> tuple[str, str]:
    """The name and version that a tree states without running any of it; empty if it does not.

    In a repository that began as an sdist, PKG-INFO says nothing of later commits.
    """
    if (root / "PKG-INFO").is_file() and not git.is_top(root):
        headers = email.message_from_bytes((root / "PKG-INFO").read_bytes())
        return str(headers.get("Name", "")), str(headers.get("Version", ""))
    if not (root / "pyproject.toml").is_file():
        return "", ""
    try:
        table = tomllib.loads((root / "pyproject.toml").read_text("utf-8")).get("project", {})
        return str(table.get("name", "")), str(table.get("version", ""))
    except (ValueError, AttributeError) as error:
        raise BadInput(f"Its pyproject.toml cannot be read: {error}.") from None


def _public(version: str) -> str | None:
    with contextlib.suppress(InvalidVersion):
        return Version(version).public
    return None


def _name_for_setuptools(root: Path) -> str:
    """The name in setup.cfg, or the one that setup.py passes to `setup` as plain text."""
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    with contextlib.suppress(configparser.Error, UnicodeError):
        settings.read(root / "setup.cfg", "utf-8")
        return settings.get("metadata", "name")
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        for call in ast.walk(ast.parse((root / "setup.py").read_bytes())):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("setup"):
                for argument in (each for each in call.keywords if each.arg == "name"):
                    return str(ast.literal_eval(argument.value))
    return ""
