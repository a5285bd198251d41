"""Runs conda-build, which is installed into the cache on first use."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from wheelgap import cache
from wheelgap.builders import build_log, pins
from wheelgap.builders.model import Cost
from wheelgap.environments import conda
from wheelgap.errors import BadInput, EnvironmentLacks, ToolFailed
from wheelgap.system import machine, process, progress

_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./+-]+")
_STEERING = re.compile(
    r"CONDA|_CE_|PYTHON|LD_|CCACHE|CMAKE|(C|CXX|CPP|LD)FLAGS$|CC$|CXX$"
    r"|CUDA(CXX|HOSTCXX|FLAGS|ARCHS)$|NVCC_|SOURCE_DATE_EPOCH$|VERBOSE$"
    r"|CPATH$|LIBRARY_PATH$|\w+_INCLUDE_PATH$"
)
JOBS_VARIABLE = "WHEELGAP_BUILD_JOBS"
_MOST_JOBS = 1024  # a larger number is a slip
_DRIVER = Path(__file__).with_name("conda_driver.py")
_SOLVE_SECONDS = 1800
_ENVIRONMENTS = ("build", "host")


@dataclass(frozen=True)
class CondaPackage:
    """A recipe with its variables, and the packages of other recipes that it is built against.

    `options` are CMake's, as NAME=value. `source` tells a source apart that the variables do not
    name. `requirements` are further conda specs by environment ("build", "host"), and `request`
    reaches the recipe as request.json. `environment` says where things lie on this machine, so it
    is no part of the key, and nor is `bytes_per_job`, the memory that one compiler needs. Packages
    with one `folder` are built one at a time, at one path.
    """

    recipe: str
    title: str
    variables: Mapping[str, str]
    needs: Sequence["CondaPackage"] = field(default=())
    options: Sequence[str] = ()
    source: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    hours: float = 4
    requirements: Mapping[str, Sequence[str]] = field(default_factory=dict)
    request: Mapping[str, object] = field(default_factory=dict)
    folder: str = "croot"
    bytes_per_job: int = 1

    @property
    def key(self) -> str:
        """Its name in the cache."""
        label = "-".join([self.recipe, *self.variables.values()])
        own = [list(self.options), self.source] if self.options or self.source else []
        more = [self.requirements, self.request] if self.requirements or self.request else []
        needs = [need.key for need in self.needs]
        return cache.key(label, recipe_sha256(self.recipe), needs, *own, *more, *pins.key())

    @property
    def built(self) -> bool:
        """Whether the cache holds it."""
        return cache.find("packages", self.key) is not None

    def pending(self, cost: Cost) -> dict[str, Cost]:
        """The work that the cache lacks for it, as `Builder.pending` gives it."""
        return {} if self.built else {self.key: cost} | pending_tools()

    def build(self, source: Callable[[], Path] | None = None) -> Path:
        """The built package's file. `source` gives the source archive, if it has to be compiled.

        Raises `ToolFailed` with the compiler's first error and the log's path.
        """

        def fill(channel: Path) -> None:
            archive = source() if source else None
            for need in self.needs:
                need.build()  # here, where the lock is not yet held
            with self.holding_folder():
                try:
                    _conda_build(self, archive, channel)
                except ToolFailed:
                    if not _drop_damaged(self):
                        raise
                    _conda_build(self, archive, channel)

        return next(cache.entry("packages", self.key, fill).glob("linux-64/*.tar.bz2"))

    @contextlib.contextmanager
    def holding_folder(self) -> Iterator[None]:
        """Keep other builds out of the folder in which it is built, and leave nothing there."""
        with cache.locked(folder := _workshop() / self.folder):
            try:
                yield
            finally:
                cache.remove(folder)

    def unpack(self, folder: Path, source: Callable[[], Path] | None = None) -> Path:
        """Build it if need be, and put its files into a folder. Returns that folder."""
        with tarfile.open(self.build(source)) as archive:
            # The package is our own, and Python before 3.11.4 takes no `filter` argument.
            archive.extraction_filter = lambda member, _: member
            archive.extractall(folder)
        return folder


def pending_tools() -> dict[str, Cost]:
    """The work of installing conda-build and its compilers, if the cache lacks them."""
    is_there = cache.location("conda-build").exists()
    return {} if is_there else {"conda-build": Cost(seconds=30, megabytes=1500)}


def jobs(bytes_each: int = 1) -> int:
    """How many compilers to run at once, if each takes this much memory.

    That is the user's number, or else one for each usable core, as far as the memory goes.
    Raises `BadInput` if the variable holds anything but such a number.
    """
    if not (typed := os.environ.get(JOBS_VARIABLE, "").strip()):
        return max(1, min(machine.core_count(), machine.memory_bytes() // bytes_each))
    if not (typed.isdecimal() and len(typed) < 9 and 1 <= int(typed) <= _MOST_JOBS):
        raise BadInput(
            f"{JOBS_VARIABLE} is '{typed}'. Set it to the number of compilers to run at once, "
            f"from 1 to {_MOST_JOBS}, or unset it."
        )
    return int(typed)


def recipes() -> Path:
    """The recipes: package data in an installation, a top-level folder in a checkout."""
    package = Path(__file__).parents[1]
    return package / "recipes" if (package / "recipes").is_dir() else package.parents[1] / "recipes"


def recipe_sha256(recipe: str) -> str:
    """One hash for a recipe's files and the configuration that all recipes share."""
    digest = hashlib.sha256()
    # An installer leaves __pycache__ beside a recipe's scripts.
    files = filter(Path.is_file, (recipes() / recipe).iterdir())
    for path in [recipes() / "conda_build_config.yaml", *sorted(files)]:
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


def log_of(package: CondaPackage) -> Path | None:
    """The log of its build, unless that has been pruned."""
    log = cache.location("logs") / f"{package.key}.log"
    return log if log.is_file() else None


def solved_for(package: CondaPackage) -> dict[str, list[str]]:
    """The exact packages behind a built one, by environment, as "RECIPE.build".

    Those of our own recipes are left out, since their build strings hash a path.
    """
    with tarfile.open(package.build()) as archive:
        rendered = archive.extractfile("info/recipe/meta.yaml")
        assert rendered
        needs = yaml.safe_load(rendered)["requirements"]
    return {
        f"{package.recipe}.{where}": sorted(
            {spec for spec in needs[where] if not spec.startswith("wheelgap-")}
        )
        for where in _ENVIRONMENTS
    }


def solve(packages: Sequence[CondaPackage]) -> list[dict[str, list[str]]]:
    """What conda-build would install for each package, by environment. Nothing is built.

    The packages that one needs from our own recipes are left out of its environments.
    """
    if not packages:
        return []
    workshop = _workshop()
    tools = conda.build_tools()
    log = cache.new_log(cache.key("solve", [package.key for package in packages]))
    with cache.scratch() as scratch, progress.step("Solving the build environments"):
        folders = [scratch / str(number) for number in range(len(packages))]
        for package, folder in zip(packages, folders, strict=True):
            _lay_out(package, None, folder)
        conda.run_tool(
            tools,
            [_DRIVER, "solve", workshop / "solving", conda.CHANNEL, *folders],
            what="conda-build's solver",
            env=_environment(tools, workshop),
            cwd=scratch,
            log=log,
            timeout=_SOLVE_SECONDS,
        )
        return [json.loads((folder / "solved.json").read_bytes()) for folder in folders]


def _lay_out(package: CondaPackage, archive: Path | None, croot: Path) -> Path:
    """Write the recipe, its variables and its options into a folder. Returns the recipe's."""
    recipe = shutil.copytree(
        recipes() / package.recipe,
        croot / "recipe",
        ignore=shutil.ignore_patterns("__pycache__"),
        copy_function=shutil.copyfile,
    )
    recipe.chmod(0o755)  # an installation may be read-only
    shutil.copyfile(recipes() / "conda_build_config.yaml", croot / "config.yaml")
    more = {
        where: [*package.requirements.get(where, ()), *pins.of(f"{package.recipe}.{where}")]
        for where in _ENVIRONMENTS
    }
    if any(more.values()):
        (recipe / "recipe_append.yaml").write_text(json.dumps({"requirements": more}))
    if package.request:
        (recipe / "request.json").write_text(json.dumps(package.request))
    if package.options:
        lines = "".join(f"-D{option}\n" for option in package.options)
        (recipe / "options.txt").write_text(lines, "utf-8")
    variables = {"source_url": "file:///absent.tar", "source_sha256": "0" * 64, **package.variables}
    if archive:
        (croot / archive.name).symlink_to(archive)
        variables["source_url"] = (croot / archive.name).as_uri()
        variables["source_sha256"] = cache.sha256(archive)
    (croot / "variables.yaml").write_text(json.dumps(variables))
    return recipe


def _conda_build(package: CondaPackage, archive: Path | None, channel: Path) -> None:
    workshop = _workshop()
    tools = conda.build_tools()
    # One fixed build folder keeps the compiler's command lines equal, which ccache needs.
    croot = workshop / package.folder
    cache.remove(croot)
    recipe = _lay_out(package, archive, croot)
    channels = [
        shutil.copytree(need.build().parents[1], croot / need.recipe).as_uri()
        for need in package.needs
    ]
    log = cache.new_log(package.key)
    command: process.Command = [
        *([tools / "bin/conda-build"] if package.needs else [_DRIVER, "build"]),
        recipe,
        *("--croot", croot / "build", "--output-folder", croot / "output", "--no-build-id"),
        # Otherwise the user's own conda_build_config.yaml would pin packages.
        *("--exclusive-config-file", croot / "config.yaml", "-m", croot / "variables.yaml"),
        "--override-channels",
        *(word for name in [*channels, conda.CHANNEL] for word in ("--channel", name)),
        *("--package-format", "1", "--no-test", "--no-anaconda-upload"),
    ]
    watched = build_log.Watched(log)
    with progress.step(f"Building {package.title}", watched.stage, watched.fraction):
        what = f"conda-build of {package.title}"
        done = conda.run_tool(
            tools,
            command,
            what=what,
            env={**_environment(tools, workshop, package.bytes_per_job), **package.environment},
            cwd=croot,
            log=log,
            timeout=package.hours * 3600,
            check=False,
        )
        if ending := process.outcome(done.returncode):
            error = build_log.first_error(done.stdout)
            raise ToolFailed(f"{what} {ending}:\n{error}\n  Log: {log}")
    shutil.copytree(croot / "output", channel, dirs_exist_ok=True)


def _drop_damaged(package: CondaPackage) -> bool:
    """Whether a failed build met half-unpacked packages, which conda never mends. They go."""
    log = log_of(package)
    names = build_log.damaged_packages(log.read_text(errors="replace")) if log else set()
    for name in sorted(names):
        progress.note(f"The cache's copy of {name} is damaged; fetching it again.")
        cache.remove(_workshop() / "packages" / name)
    return bool(names)


def _environment(tools: Path, workshop: Path, bytes_per_job: int = 1) -> dict[str, str]:
    """The user's variables, less those that would steer conda or the compilers."""
    return {
        **{name: value for name, value in os.environ.items() if not _STEERING.match(name)},
        "PATH": os.pathsep.join([str(tools / "bin"), os.defpath]),
        "CONDA_PKGS_DIRS": str(workshop / "packages"),
        "CONDA_REGISTER_ENVS": "false",
        "CONDA_NOTIFY_OUTDATED_CONDA": "false",
        "CCACHE_DIR": str(workshop / "ccache"),
        "CPU_COUNT": str(jobs(bytes_per_job)),
    }


def _workshop() -> Path:
    return build_folder("conda-build")


def build_folder(store: str) -> Path:
    """Where a store's builds work: in the cache, unless its path would break the compilers."""
    inside = cache.folder(store).resolve()
    if _PLAIN_PATH.fullmatch(str(inside)):
        return inside
    outside = cache.outside(store)
    outside.mkdir(mode=0o700, exist_ok=True)
    if outside.lstat().st_uid != os.getuid() or not _PLAIN_PATH.fullmatch(str(outside)):
        raise EnvironmentLacks(
            f"Compilers cannot work in {inside} or {outside}. "
            "Set WHEELGAP_CACHE to a path without spaces or accents."
        )
    return outside
