"""The conda package in which a backend's wheel is built, and what that package holds."""

import contextlib
import json
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from wheelgap import cache
from wheelgap.builders import condabuild, pins
from wheelgap.builders.checkouts import archives, git
from wheelgap.builders.condabuild import CondaPackage
from wheelgap.builders.source import project_source, rust, tuning
from wheelgap.builders.source.request import DEFAULT_VERSIONS, Request
from wheelgap.environments import installer
from wheelgap.errors import BuildFailed, ToolFailed
from wheelgap.system import records

_CXX = {"gcc": "gxx", "clang": "clangxx"}
_HOURS = 24
# The name of the build's Python requirements among a wheel's pins.
REQUIREMENT_PINS = "wheel.requirements"
_POLL_SECONDS = 0.05
# In flags, the recipe puts its own folder in place of this.
_PROFILE_FOLDER = "@PROFILE@"
_ADVICE = {
    r"unable to detect version|not a git repository": "The backend takes the version from git, "
    "and this source has no history. Name a git clone with its tags, or an sdist.",
    r"No such file or directory|not (be )?found|can ?not find|could not find|No module named"
    r"|Dependency\w*(Error|Exception)": "The build sees none of this machine's libraries. Name a "
    "missing conda-forge package under `host`, and a missing Python package under "
    "`build_requires`. Of a checkout, it sees no file that git ignores.",
    r"Config(uration)?Error|pyproject\.toml": "A backend that is newer than the release may refuse "
    'its settings. Hold the backend back, as in `build_requires: ["setuptools<70"]`.',
}


@dataclass(frozen=True)
class HostPackage:
    """A package that the build was compiled against. `libraries` are its files in lib/."""

    name: str
    version: str
    build: str
    depends: tuple[str, ...]
    libraries: tuple[str, ...]


@dataclass(frozen=True)
class Built:
    """The recipe's built.json. `folders` maps its paths to what stands for them in the wheel."""

    backend: str
    build_requirements: dict[str, str]
    folders: dict[str, str]
    host: tuple[HostPackage, ...]
    rust: str | None = None  # its version
    llvm: str | None = None  # the major version behind Rust, or else behind Clang

    def specs_for(self, names: Iterable[str]) -> list[str]:
        """Exact specs of the packages that have these names or libraries, and of all they need."""
        by_name, wanted = {package.name: package for package in self.host}, set(names)
        found = [each for each in self.host if wanted & {each.name, *each.libraries}]
        for package in found:
            needs = (by_name[name] for name in package.depends if name in by_name)
            found.extend(need for need in needs if need not in found)
        return sorted(f"{each.name} =={each.version} {each.build}" for each in found)


def package(
    request: Request,
    title: str,
    source: Path,
    stage: tuning.Stage | None = None,
    profile: Path | None = None,
    like: Built | None = None,
) -> CondaPackage:
    """The package that runs a source archive's backend. `title` names it in messages.

    A `pgo` cell has one for each `stage`. The second takes the `profile`, which fits only the
    versions of Rust and of code generators that were in the first, `like`.
    """
    version, copied = request.compiler_version, archives.description(source)
    gcc = version if request.compiler == "gcc" else DEFAULT_VERSIONS["gcc"]
    has_rust, is_clang = project_source.has_rust(source), request.compiler == "clang"
    tools = {
        f"gfortran_linux-64 {gcc}.*": project_source.has_fortran(source),
        f"rust {like.rust if like and like.rust else '*'}": has_rust,
        f"lld {version}.*": is_clang and request.lto,
        f"compiler-rt {version}.*": is_clang and stage,
    }
    same = map("==".join, like.build_requirements.items()) if like else ()
    return CondaPackage(
        "wheel",
        title,
        {
            "wheel_of": request.project,  # names the package's cache entry and its log
            "c_compiler": request.compiler,
            "c_compiler_version": version,
            "cxx_compiler": _CXX[request.compiler],
            "cxx_compiler_version": version,
        },
        source=cache.sha256(source),
        hours=_HOURS,
        requirements={
            "build": [spec for spec, is_needed in tools.items() if is_needed],
            "host": request.specs,
        },
        request={
            "folder": copied.folder if copied else ".",
            "cflags": request.cflags,
            "config_settings": _settings(request.config_settings),
            "build_requires": [*request.build_requires, *same],
            "env": (tuning.CARGO_LTO if has_rust and request.lto else {}) | dict(request.env),
            "lto": tuning.LTO[request.compiler] if request.lto else (),
            "pgo": tuning.pgo(request.compiler, stage, _PROFILE_FOLDER),
            "rustflags": [*request.rustflags, *tuning.pgo("rust", stage, _PROFILE_FOLDER)],
            "profile": profile and cache.sha256(profile),
            **({"processor": request.processor} if request.processor else {}),
        },
        environment={"WHEELGAP_PROFILE": str(profile or "")},
        folder=f"croot-{request.project}",
    )


def build(wanted: CondaPackage, source: Path, folder: Path) -> tuple[Path, Built]:
    """Build the package if need be, and unpack it. Returns the folder of its wheel and probes."""
    copied = archives.description(source)
    with installing_requirements(wanted.title) as mailbox:
        (mailbox / "cargo.json").write_text(json.dumps(rust.registry_settings()))
        variables = {
            **wanted.environment,
            "WHEELGAP_INSTALLER": str(mailbox),
            "WHEELGAP_GIT": git.program() if copied and copied.files_sha256 else "",
            "CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY": "false",
        }
        try:
            replace(wanted, environment=variables).unpack(folder, lambda: source)
        except ToolFailed as error:
            log = condabuild.log_of(wanted)
            said = log.read_text(errors="replace") if log else ""
            raise ToolFailed(with_advice(str(error), said)) from None
    contents = folder / "share/wheelgap"
    return contents, records.load(contents / "built.json", Built)


def with_advice(failure: str, output: str = "") -> str:
    """A failed build's message, with what to do if it or the build's `output` shows the cause."""
    error, log, path = failure.rpartition("\n  Log: ")
    advice = next((text for sign, text in _ADVICE.items() if re.search(sign, error, re.I)), None)
    if crate := rust.unfetched(output):
        advice = (
            f"Cargo could not fetch the crate {crate}. Check your registry settings in "
            "~/.cargo/config.toml, or vendor the crates with `cargo vendor`."
        )
    return f"{error}\n  {advice}{log}{path}" if advice else failure


def _settings(pairs: Sequence[str]) -> dict[str, str | list[str]]:
    """The mapping for "name=value" pairs. As with pip, a name that is given twice gets a list."""
    values = defaultdict(list)
    for name, _, value in (pair.partition("=") for pair in pairs):
        values[name].append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}


def as_pins(versions: Mapping[str, str]) -> list[str]:
    """Versions by name as pins in conda's form, such as "cython 3.0.11 pypi"."""
    return [f"{name} {version} pypi" for name, version in sorted(versions.items())]


@contextlib.contextmanager
def installing_requirements(name: str) -> Iterator[Path]:
    """Install a running build's requirements from the user's index, during the block.

    A backend names some of them only once it runs, inside conda-build. The recipe asks for them
    through the folder that this yields, so the index's credentials never enter the build: it
    writes `asked`, waits until that file is gone, and stops if `failed` is there. A failure to
    install replaces the build's own error.
    """
    constraints = ["{}=={}".format(*pin.split()) for pin in pins.of(REQUIREMENT_PINS)]
    ended, failures = threading.Event(), list[Exception]()

    def serve(folder: Path) -> None:
        while not ended.wait(_POLL_SECONDS):
            if (asked := folder / "asked").exists():
                try:
                    _install(name, constraints, folder, **json.loads(asked.read_bytes()))
                except Exception as error:
                    failures.append(error)
                    (folder / "failed").touch()
                asked.unlink(missing_ok=True)

    with cache.scratch() as folder:
        threading.Thread(target=serve, args=[folder], daemon=True).start()
        try:
            yield folder
        except ToolFailed:
            if failures:
                raise failures[0] from None
            raise
        finally:
            ended.set()


def _install(
    name: str, constraints: Sequence[str], folder: Path, python: str, requirements: Sequence[str]
) -> None:
    try:
        wanted = [str(Requirement(text)) for text in requirements]
    except InvalidRequirement as error:
        raise BuildFailed(f"{name} has a build requirement that is not valid:\n{error}") from None
    if wanted:
        (folder / "constraints.txt").write_text("\n".join(constraints))
        installer.install(
            Path(python),
            *wanted,
            *(["--constraints", (folder / "constraints.txt").as_uri()] if constraints else []),
            what=f"Installing the build requirements of {name}",
            log=cache.new_log(f"requirements-{name}"),
        )
