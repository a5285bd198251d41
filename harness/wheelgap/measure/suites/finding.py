"""Tells a suite from its files' text, before anything is installed. Its own tool lists it later."""

import ast
import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from wheelgap.errors import BadInput
from wheelgap.measure.suites.model import MARK, Suite
from wheelgap.measure.workload import SCRIPTS, Workload

HOW_TO_WRITE_ONE = (
    "A benchmark is a test that takes the fixture `benchmark` or has the mark "
    "`@pytest.mark.benchmark`, or one of asv's functions, whose names begin with `time_`. "
    "Give the folder or the file that holds them."
)
_PYTEST = re.compile(
    rb"def \w+\((?:[^()]|\([^()]*\))*?\b(codspeed_)?benchmark\b|mark\.(codspeed_)?benchmark\b"
)
_ASV = re.compile(rb"def ((time|timeraw|track|mem|peakmem)_|(Time|Track|Mem|PeakMem)[A-Z_])\w*\(")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_SUITE_FOLDER = re.compile(r"_?tests?|(asv_)?bench(mark)?s?|perf(ormance)?")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_SETTINGS = ("pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")
_ASV_FILES = ("asv.conf.json", "asv.conf.jsonc")
_NO_SOURCES = ("node_modules", "build", "dist", "__pycache__", "site-packages")
# A folder with more Python files than this is no suite, and searching it would take long.
MOST_FILES = 20_000
# The first that has all that workloads/suite_asv.py uses.
_ASV_RUNNER = "asv-runner>=0.3"
_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.S)


def is_path(text: str) -> bool:
    """Whether text is the path of a folder, or that of a file or folder with `::` and more."""
    path, mark, _ = text.partition(MARK)
    return os.path.isdir(path) or bool(mark and os.path.isfile(path))


def is_suite_file(text: str) -> bool:
    """Whether a file seems to hold benchmarks, and is no script that defines `turn`."""
    source = _read(Path(text))
    seems = _PYTEST.search(source) or _ASV.search(source) or _TEST_FILE.fullmatch(Path(text).name)
    return bool(seems) and not re.search(
        rb"(?m)^(def turn\(|turn *=|from .* import .*\bturn\b)", source
    )


def workload(text: str) -> Workload:
    """The workload for a suite. Raises `BadInput` if no benchmark is to be seen in it."""
    typed, _, within = text.partition(MARK)
    return Workload(
        text,
        SCRIPTS / "benchmark.py",
        item="call",
        kind="suite",
        suite=replace(_suite(typed), within=within),
        cpu_only=True,
        uses_threads=False,
    )


def asv_settings(file: Path) -> dict[str, Any]:
    """What an asv.conf.json holds. It may have comments. Raises `BadInput`."""
    try:
        text = _JSON_EXTRAS.sub(lambda found: found[1] or "", file.read_text("utf-8-sig"))
        read = json.loads(re.sub(r",(\s*[}\]])", r"\1", text))
    except (OSError, ValueError) as error:
        raise BadInput(f"{file} cannot be read: {error}. Mend it, as asv would ask.") from None
    return read if isinstance(read, dict) else {}


def _suite(typed: str) -> Suite:
    path = Path(os.path.realpath(typed))
    folder = path if path.is_dir() else path.parent
    root = _root(folder)
    configuration, listed = _asv_folder(folder, root)
    tool: Literal["pytest", "asv"] = "asv"
    if listed and path.is_relative_to(listed) and any(map(_ASV.search, _sources(path))):
        return Suite(tool, typed, path, root, listed, (_ASV_RUNNER,), "", configuration)
    sources = list(_sources(path))
    if any(map(_PYTEST.search, sources)) or _TEST_FILE.fullmatch(path.name):
        runners = _pytest_plugins([*sources, *_around(folder, root)])
        return Suite("pytest", typed, path, root, _outermost(folder, root), runners)
    if listed and listed.is_relative_to(path) and listed.is_dir():
        return Suite(tool, typed, listed, root, listed, (_ASV_RUNNER,), "", configuration)
    if found := [each.parent for each in _python_files(path) if _ASV.search(_read(each))]:
        # asv imports every module of its folder, so of a whole project only that is taken.
        if path.is_dir() and not _is_package(path):
            path = folder = Path(os.path.commonpath(found))
            configuration = _asv_folder(folder, root)[0]
        inner = (p for p in (folder, *folder.parents) if _SUITE_FOLDER.fullmatch(p.name))
        outermost = _outermost(folder, root)
        home = next((each for each in inner if each.is_relative_to(outermost)), outermost)
        return Suite(tool, typed, path, root, home, (_ASV_RUNNER,), "", configuration)
    raise BadInput(f"There is no benchmark in {typed}. {HOW_TO_WRITE_ONE}")


def is_in_package(suite: Suite) -> bool:
    """Whether pytest's files lie inside a package that is no mere folder of tests."""
    is_package = suite.tool == "pytest" and (suite.home / "__init__.py").exists()
    return is_package and suite.home != suite.root and not _SUITE_FOLDER.fullmatch(suite.home.name)


def _root(folder: Path) -> Path:
    """The project's folder, or else the current one, or else the one above the suite's package."""
    around, current = (folder, *folder.parents), Path.cwd()
    marked = (p for p in around if any((p / name).exists() for name in _PROJECT_FILES))
    nearest = next(marked, None)
    if nearest and nearest != Path.home():
        return nearest
    return current if current in around else _outermost(folder, Path(folder.anchor)).parent


def _outermost(folder: Path, root: Path) -> Path:
    """The outermost package that holds a folder, or else the folder."""
    while folder.parent != root and folder != root and _is_package(folder, folder.parent):
        folder = folder.parent
    return folder


def _is_package(*folders: Path) -> bool:
    return all((each / "__init__.py").is_file() for each in folders)


def _asv_folder(folder: Path, root: Path) -> tuple[Path | None, Path | None]:
    """The nearest asv.conf.json, and the folder of benchmarks that it names."""
    for each in (p for p in (folder, *folder.parents) if p.is_relative_to(root)):
        for file in filter(Path.is_file, (each / name for name in _ASV_FILES)):
            listed = (each / str(asv_settings(file).get("benchmark_dir", "benchmarks"))).resolve()
            return file, listed if listed.is_relative_to(root) else None
    return None, None


def _pytest_plugins(texts: list[bytes]) -> tuple[str, ...]:
    """pytest, with the plug-in or plug-ins that the suite and its settings are written for."""
    whole = b"\n".join(texts)
    is_codspeed = b"codspeed" in whole.lower() or any(map(_has_bare_mark, texts))
    is_other = re.search(rb"pytest[-_]benchmark|--benchmark-", whole) or not is_codspeed
    return "pytest", *["pytest-benchmark"] * bool(is_other), *["pytest-codspeed"] * is_codspeed


def _has_bare_mark(source: bytes) -> bool:
    """Whether a test has the mark and not the fixture, which only CodSpeed times."""
    if b"mark.benchmark" not in source:
        return False
    with contextlib.suppress(SyntaxError, ValueError):
        tests = [
            (node.decorator_list, {each.arg for each in node.args.args})
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        ]
        bare = (marks for marks, arguments in tests if "benchmark" not in arguments)
        is_marked = any("mark.benchmark" in ast.unparse(each) for marks in bare for each in marks)
        return is_marked or not any("benchmark" in arguments for _, arguments in tests)
    return False


def _around(folder: Path, root: Path) -> Iterator[bytes]:
    """The settings and conftest.py files that pytest would read for a folder."""
    for each in (p for p in (folder, *folder.parents) if p.is_relative_to(root)):
        yield from (_read(each / name) for name in (*_SETTINGS, "conftest.py"))


def own_files(suite: Suite) -> list[Path]:
    """What another machine needs of a project to run its suite, the shallowest first.

    Those are the suite's folder, and the settings and Python files on the way to it.
    """
    above = [each for each in suite.home.parents if each.is_relative_to(suite.root)]
    patterns = ("*.py", "*.txt", "requirements/*.txt", "PKG-INFO", *_SETTINGS, *_ASV_FILES)
    found = {file for each in above for pattern in patterns for file in each.glob(pattern)}
    for folder, inner, names in os.walk(suite.home):
        inner[:] = _with_sources(folder, inner)
        found.update(Path(folder, name) for name in names)
    return sorted(found, key=lambda each: (len(each.parts), each))


def _with_sources(folder: str, names: list[str]) -> list[str]:
    kept = (name for name in names if name[0] != "." and name not in _NO_SOURCES)
    return sorted(name for name in kept if not os.path.exists(f"{folder}/{name}/pyvenv.cfg"))


def _python_files(path: Path) -> Iterator[Path]:
    """A file, or those in a folder, less environments. Raises `BadInput` for too many."""
    count = 0
    yield from [path] * path.is_file()
    for folder, inner, names in os.walk(path):
        inner[:] = _with_sources(folder, inner)
        files = sorted(name for name in names if name.endswith(".py"))
        if (count := count + len(files)) > MOST_FILES:
            raise BadInput(f"{path} has over {MOST_FILES:,} Python files. Give the suite's folder.")
        yield from (Path(folder, name) for name in files)


def _sources(path: Path) -> Iterator[bytes]:
    return map(_read, _python_files(path))


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes() if file.is_file() else b""
    except OSError:
        return b""
