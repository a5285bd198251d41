"""conda-forge environments, made with py-rattler so that users need only Python."""

import asyncio
import json
import re
import shutil
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from wheelgap import cache
from wheelgap.environments import conda_clients, condarc
from wheelgap.errors import EnvironmentLacks, WheelgapError
from wheelgap.index import network, pythons
from wheelgap.system import process, progress

if TYPE_CHECKING:
    from rattler import Gateway, RepoDataRecord
    from rattler.networking import Client

Answer = TypeVar("Answer")

CHANNEL = condarc.CHANNEL
_ARCHIVE = re.compile(r"\.(conda|tar\.bz2)$")
_LICENCE = re.compile(r"^share/(licenses/|doc/.*/(LICENSE|README\.ijg))")
# Where an environment keeps its packages' declared licences: their store may be pruned.
_KEPT = ".licences"
# That of the sysroot in recipes/conda_build_config.yaml, which makes wheels manylinux_2_17.
_OLDEST_GLIBC = "2.17"
# The virtual packages that the solver is told of. A device's driver is left out: its packages ask
# for a recent one if there is any, but work on the CPU needs none at all.
_OF_THE_MACHINE = ("__unix", "__linux", "__glibc", "__archspec")
# Our launchers reach into conda, its solver and conda-build, where any release may change things.
# Each upper bound is the release after the newest that the end-to-end tests have passed with.
_CONDA_BUILD = (
    "conda-build >=25,<26.4",
    "conda >=25,<26.8",
    "conda-libmamba-solver <26.8",
    "conda-index <0.14",
    "python 3.12.*",
)


class Unsolvable(EnvironmentLacks):
    """conda-forge was reached, and has no such set of packages."""


class Unreachable(EnvironmentLacks):
    """conda-forge gave no usable answer. `reason` is the trouble alone, on one line."""

    reason: str


@dataclass(frozen=True)
class Installed:
    """One package of an environment. `pin` is a spec that matches this build alone."""

    name: str
    file_name: str
    sha256: str
    licences: tuple[Path, ...]
    pin: str = ""


def environment(
    name: str, specs: Sequence[str], solver: Callable[[], list["RepoDataRecord"]] | None = None
) -> Path:
    """The prefix of a cached environment that holds the given packages, or `solver`'s choice."""

    def fill(prefix: Path) -> None:
        with progress.step(f"Installing {name} from {CHANNEL}"):
            _link(solver() if solver else solve(specs), prefix, name)

    return cache.entry("environments", cache.key(name, sorted(specs)), fill)


def for_bundling(name: str, specs: Sequence[str]) -> Path:
    """An environment whose libraries go into wheels.

    The newest builds may need a newer glibc than those wheels promise, so they are taken only if
    no builds for the old one meet the specs.
    """

    def solver() -> list["RepoDataRecord"]:
        try:
            return solve(specs, glibc=_OLDEST_GLIBC)
        except Unsolvable:
            return solve(specs)

    return environment(name, specs, solver)


def build_tools() -> Path:
    """The environment of conda-build."""
    return environment("conda-build", _CONDA_BUILD)


def python(name: str) -> Path:
    """The interpreter of a Python such as "3.11". It has libgomp and libquadmath beside it."""
    specs = [pythons.conda_spec(name), "libgcc", "libgomp"]
    return environment(f"python-{name}", specs) / "bin" / "python"


def install(specs: Sequence[str], prefix: Path) -> None:
    """Make an environment outside the cache's entries. Raises `EnvironmentLacks`."""
    _link(solve(specs), prefix, ", ".join(specs))


def solve(specs: Sequence[str], glibc: str | None = None) -> list["RepoDataRecord"]:
    """The packages that meet the specs, on this machine's glibc or another. None is downloaded."""
    import rattler

    overrides = rattler.VirtualPackageOverrides.from_env()
    if glibc:
        overrides.libc = rattler.Override.string(glibc)
    machine = [each.into_generic() for each in rattler.VirtualPackage.detect(overrides)]
    machine = [each for each in machine if each.name.normalized in _OF_THE_MACHINE]
    return _ask(
        f"install {', '.join(specs)}",
        lambda url, client: rattler.solve(
            [url], specs, gateway=_gateway(client), virtual_packages=machine
        ),
    )


def installed(prefix: Path) -> list[Installed]:
    """The packages of an environment, with the licence files that each brings."""
    packages = []
    for path in _records(prefix):
        record = json.loads(path.read_bytes())
        declared = (prefix / _KEPT / path.stem).rglob("*")
        shipped = [prefix / file for file in record["files"] if _LICENCE.search(file)]
        # Of two with one name, the later is used; so the order must not depend on the prefix.
        licences = tuple(file for file in (*sorted(declared), *sorted(shipped)) if file.is_file())
        pin = "{name} {version} {build}".format(**record)
        packages.append(Installed(record["name"], record["fn"], record["sha256"], licences, pin))
    return packages


def held(prefix: Path) -> dict[str, str]:
    """The version of each package in an environment."""
    named = (path.stem.rsplit("-", 2) for path in _records(prefix))
    return {name: version for name, version, _ in named}


def versions(package: str) -> list[str]:
    """The versions of a package that conda-forge has for this machine now, oldest first."""
    import rattler

    subdirs = [rattler.Subdir.current(), rattler.Subdir("noarch")]
    listed = _ask(
        f"list the versions of {package}",
        lambda url, client: _gateway(client).query([url], subdirs, [package], recursive=False),
    )
    return list(map(str, sorted({record.version for records in listed for record in records})))


def versions_or_last(package: str) -> list[str]:
    """As `versions`, but when conda-forge is out of reach, what it last answered."""
    what = f"the versions of {CHANNEL}'s {package}"
    last = network.LastAnswer(what, list[str], condarc.channel().url)
    try:
        found = versions(package)
    except Unreachable as error:
        if not (kept := last.instead(error.reason)):
            raise
        return kept
    if found:
        last.keep(found)
    return found


def run_tool(tools: Path, command: process.Command, **options: Any) -> process.Finished:
    """Run a script of conda or conda-build, with its arguments, on the Python of `tools`.

    To it, `CHANNEL` is the user's mirror, and no other setting of theirs exists. `options` are
    those of `process.run`.
    """
    with conda_clients.launcher(tools / "bin/python") as start:
        return process.run([*start, *command], **options)


def outage() -> str | None:
    """Why conda-forge cannot be reached, if it cannot."""
    channel = condarc.channel()
    return network.outage([channel.url], channel.proxy)


def _link(records: list["RepoDataRecord"], prefix: Path, what: str) -> None:
    import rattler

    store = cache.folder("conda-packages")
    unpacked = [store / _ARCHIVE.sub("", record.file_name) for record in records]

    def link() -> None:
        _ask(
            f"install {what}",
            lambda _, client: rattler.install(
                records, prefix, cache_dir=store, show_progress=False, client=client
            ),
        )

    try:
        link()
        again = _drop_damaged(unpacked)
    except EnvironmentLacks:
        if not (again := _drop_damaged(unpacked)):
            raise
    if again:
        cache.remove(prefix)
        link()
    _keep_licences(prefix)


def _drop_damaged(unpacked: Sequence[Path]) -> bool:
    """Whether any package of the store had to go. rattler links from it without looking."""
    damaged = [package for package in unpacked if package.is_dir() and not _is_whole(package)]
    for package in damaged:
        progress.note(f"The cache's copy of {package.name} is damaged; fetching it again.")
        cache.remove(package)
    return bool(damaged)


def _is_whole(package: Path) -> bool:
    try:
        listed = json.loads((package / "info/paths.json").read_bytes())["paths"]
        return all(
            cache.sha256(package / each["_path"]) == each["sha256"]
            for each in listed
            if each["path_type"] == "hardlink" and "__pycache__" not in each["_path"]
        )
    except (OSError, ValueError, TypeError, KeyError):
        return False


def _keep_licences(prefix: Path) -> None:
    unpacked = [cache.folder("conda-packages") / path.stem for path in _records(prefix)]
    (prefix / _KEPT).mkdir(exist_ok=True)
    for package in unpacked:
        if (declared := package / "info/licenses").is_dir():
            shutil.copytree(declared, prefix / _KEPT / package.name, dirs_exist_ok=True)


def _records(prefix: Path) -> list[Path]:
    return sorted(prefix.glob("conda-meta/*.json"))


def _ask(action: str, request: Callable[[str, "Client"], Coroutine[Any, Any, Answer]]) -> Answer:
    """Run a request, which is given the channel's address and a client that may use it."""
    from rattler.exceptions import SolverError

    if reason := outage():
        raise _unreachable(action, reason)
    channel = condarc.channel()
    try:
        with conda_clients.rattler_client(channel) as client:
            return asyncio.run(request(channel.url, client))
    except SolverError as error:
        lines = process.telling_lines(str(error))
        raise Unsolvable(f"Cannot {action} from {CHANNEL}:\n{lines}") from None
    except WheelgapError:
        raise
    except Exception as error:  # rattler's exceptions share no base class
        raise _unreachable(action, error) from None


def _gateway(client: "Client") -> "Gateway":
    import rattler

    return rattler.Gateway(cache_dir=cache.folder("conda-index"), client=client)


def _unreachable(action: str, trouble: object) -> Unreachable:
    lines = process.telling_lines(str(trouble))
    error = Unreachable(
        f"Cannot {action} from {CHANNEL}:\n{lines}\n"
        "  Check the network, the proxy, the certificates and the free disk space. "
        f"To use a mirror, name it in .condarc or in {condarc.VARIABLE}."
    )
    error.reason = " ".join(lines.split())
    return error
