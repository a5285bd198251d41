"""Requirements to a table of exact versions, as the user's indexes offer them now."""

import re
import sys
import tomllib
import urllib.parse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.host import cache, conda, installer, manifest, pipconfig, progress, pythons

_KIND = "listings"


class Unsatisfiable(ToolFailed):
    """The index holds no set of versions that meets the requirements."""


@dataclass(frozen=True)
class Request:
    """What to resolve, for a Python such as "3.11".

    A project in `without` is left out, and so is whatever others ask of it. With `oldest`, the
    `requirements` get their lowest versions, and what they need in turn its highest.
    """

    python: str
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    wheels_only: bool = True
    oldest: bool = False


@dataclass(frozen=True)
class Pin:
    """One dependency. `content` changes when it is rebuilt under the same name and version."""

    name: str
    version: str
    requirement: str
    content: str


@dataclass(frozen=True)
class Table:
    """A Python and the exact dependencies to install on it."""

    python: str
    pins: tuple[Pin, ...] = ()

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}


@dataclass(frozen=True)
class _Answer:
    """A table, or why there is none. `local` has the hash of each file of it on this disk."""

    date: str
    table: Table | None
    refusal: str
    local: dict[str, str]


_answers: dict[tuple[Path, str], _Answer] = {}


def resolve(request: Request) -> Table:
    """The table for a request. The index is asked once, until `forget` is called.

    Offline, the last answer is used, with a note. Raises `Unsatisfiable`, or `ToolFailed` for a
    project that the index lacks.
    """
    if not request.requirements:
        return Table(request.python)
    name = cache.key("dependencies", request, pipconfig.places())
    if not (answer := _answers.get((cache.root(), name))):
        answer = _answers[cache.root(), name] = _current_or_last(request, name)
    if answer.table:
        return answer.table
    # uv says this of an absent project and of an index that turns it away, alike.
    if "was not found in" in answer.refusal:
        advice = "Check the name, and pip's index settings and credentials."
        raise ToolFailed(f"{answer.refusal} {advice}")
    raise Unsatisfiable(answer.refusal)


def forget() -> None:
    """Ask the index again from here on. Each call of the API starts with it."""
    _answers.clear()


def _current_or_last(request: Request, name: str) -> _Answer:
    try:
        answer = _ask(request)
    except EnvironmentLacks:
        kept = cache.recall(_KIND, name, _Answer)
        if not kept or kept.local != _hashes(map(Path, kept.local)):
            raise
        progress.note(f"Offline: using the dependencies that were resolved on {kept.date}.")
        return kept
    cache.remember(_KIND, name, answer)
    return answer


def _ask(request: Request) -> _Answer:
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    with cache.scratch() as folder:
        lock, log = folder / "pylock.toml", folder / "uv.log"
        arguments = [*_inputs(request, folder), *_target(request), "--output-file", str(lock)]
        arguments += ["--resolution", "lowest-direct"] * request.oldest
        # uv would otherwise trust an index's page for as long as its server allows.
        arguments += [] if pipconfig.outage() else ["--refresh"]
        try:
            installer.uv("pip", "compile", *arguments, what="Resolving", log=log)
        except ToolFailed as error:
            _, unsolved, rest = log.read_text().partition("No solution found")
            if not unsolved:
                raise ToolFailed(str(error).partition("\n  Log:")[0]) from None
            why = " ".join(rest.partition("\n")[2].partition("hint:")[0].split())
            return _Answer(today, None, re.sub(r"^(cause:|╰─▶) ", "", why), {})
        packages = tomllib.loads(lock.read_text()).get("packages", [])
        pins = tuple(_pin(package, request, folder) for package in packages)
        paths = (_local(file, folder) for package in packages for file in _files(package))
        return _Answer(today, Table(request.python, pins), "", _hashes(filter(None, paths)))


def _inputs(request: Request, folder: Path) -> list[str]:
    (wanted := folder / "wanted.txt").write_text("\n".join(request.requirements))
    arguments = [str(wanted)]
    for option, lines in ("constraints", request.constraints), ("excludes", request.without):
        if lines:
            (folder / f"{option}.txt").write_text("\n".join(lines))
            # As a URL, because uv splits these options' values at spaces.
            arguments += [f"--{option}", (folder / f"{option}.txt").as_uri()]
    return arguments


def _target(request: Request) -> list[str]:
    """The options that resolve for a Python, which is fetched only if ours cannot stand for it.

    uv takes the release from an option, but free-threading only from an interpreter.
    """
    is_alike = len({*map(pythons.is_free_threaded, (request.python, pythons.OWN_PYTHON))}) == 1
    python = sys.executable if is_alike else str(conda.python(request.python))
    options = ["--python", python, "--python-version", f"{pythons.release(request.python)}.99"]
    return options + ["--only-binary", ":all:"] * request.wheels_only


def _pin(package: dict[str, Any], request: Request, folder: Path) -> Pin:
    name, version = package["name"], package.get("version", "0")
    wanted = map(Requirement, request.requirements)
    url = next((each.url for each in wanted if canonicalize_name(each.name) == name), None)
    requirement = f"{name} @ {url}" if url else f"{name}=={version}"
    contents: Sequence[object] = [
        cache.sha256(path) if (path := _local(file, folder)) else file.get("hashes")
        for file in _files(package)
    ]
    if not (contents and all(contents)):
        contents = _unpacked(requirement, request)
    # A signed link's query changes each time.
    places = [file.get("url", "").partition("?")[0] for file in _files(package)]
    return Pin(name, version, requirement, cache.key(name, contents, places))


def _files(package: dict[str, Any]) -> list[dict[str, Any]]:
    """The files from which a package of a pylock.toml may be installed."""
    return package.get("wheels") or [package[k] for k in ("sdist", "archive") if k in package]


def _local(file: dict[str, Any], folder: Path) -> Path | None:
    if "path" in file:
        return Path(folder, file["path"]).resolve()
    url = urllib.parse.urlsplit(file["url"])
    return Path(urllib.parse.unquote(url.path)) if url.scheme == "file" else None


def _hashes(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path): cache.sha256(path) for path in paths if path.is_file()}


def _unpacked(requirement: str, request: Request) -> list[str]:
    """The hashes of a dependency's files, fetched afresh, for a server that states no hash."""
    with cache.scratch() as folder:
        options = [*_target(request), "--target", str(folder), "--no-deps", "--reinstall"]
        what, log = f"Fetching {requirement}", cache.new_log(f"fetch-{requirement}")
        installer.uv("pip", "install", *options, requirement, what=what, log=log)
        files = (Path(file.path) for file in manifest.files(folder))
        # The installer writes its own time and place into these.
        return sorted(cache.sha256(f) for f in files if f.name not in ("RECORD", "uv_cache.json"))
