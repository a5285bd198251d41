"""The settings that give a `source` cell's build in cibuildwheel, and in a conda recipe."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelgap import builders
from wheelgap.builders.model import record_of_inputs
from wheelgap.builders.source import request, tuning
from wheelgap.builders.source.builder import BUILDER
from wheelgap.matrix import Cell
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog
from wheelgap.measure.suites.model import Suite
from wheelgap.system import secrets

_PROFILE = "/tmp/profile"
# Else GCC's counts lie beside the objects, which are removed between the builds. The other is for
# the headers of build requirements, which lie in another folder each time.
_FOR_GCC = (f"-fprofile-dir={_PROFILE}", "-Wno-error=coverage-mismatch")
# These build in a new folder each time, where GCC would not find the counts of its objects.
_MOVING_BACKENDS = ("mesonpy", "scikit_build_core")
_RUN_SCRIPT = """\
import runpy, sys, tempfile, time, types
sys.path.append(".")
script = runpy.run_path(sys.argv[1])
context = types.SimpleNamespace(threads=1, device="cpu", arguments=dict())
context.scratch, context.includes = tempfile.mkdtemp(), lambda stage: True
state, end = script.get("setup", lambda given: given)(context), time.time() + 2
while time.time() < end:
    script.get("before_turn", id)(state)
    script["turn"](state)
"""


@dataclass(frozen=True)
class Build:
    """A cell's build. `backend` is PEP 517's name for it."""

    asked: request.Request
    backend: str
    training: str | None  # the path of a script or a suite
    rust: str | None = None  # its version, if the project has Rust
    llvm: str | None = None  # the major version behind Rust, or else behind Clang

    @property
    def suite(self) -> Suite | None:
        return catalog.find(WorkloadSpec(self.training)).suite if self.training else None

    @property
    def config_settings(self) -> list[str]:
        own = self.asked.config_settings
        is_moving = self.training and self.backend.startswith(_MOVING_BACKENDS)
        is_named = any(re.match(r"build-?dir=", each) for each in own)
        return [*own, *["build-dir=build/pgo"] * bool(is_moving and not is_named)]

    @property
    def tools(self) -> list[str]:
        """The conda specs of what it needs besides a compiler. Only LLVM's own reads its counts."""
        version, is_clang = self.asked.compiler_version, self.asked.compiler == "clang"
        needed = {
            f"rust {self.rust}.*": self.rust,
            f"llvm-tools {self.llvm}.*": self.training and self.llvm,
            f"lld {version}.*": is_clang and self.asked.lto,
            f"compiler-rt {version}.*": is_clang and self.training,
        }
        return [spec for spec, is_needed in needed.items() if is_needed]

    def variables(self, stage: tuning.Stage | None) -> dict[str, str]:
        """A secret is left to the variable of the same name."""
        asked = self.asked
        lto = tuning.LTO[asked.compiler] if asked.lto and not self.rust else ()
        is_clash = self.rust and asked.compiler == "clang"
        pgo = () if is_clash else tuning.pgo(asked.compiler, stage, _PROFILE)
        # Nothing verifies that build, so the compiler must say if it finds no profile.
        pgo = tuple(flag for flag in pgo if not flag.startswith("-Wno-"))
        pgo += _FOR_GCC if asked.compiler == "gcc" and stage else ()
        # Since 75.7, setuptools takes CFLAGS in place of Python's own flags, and adds CPPFLAGS.
        # It also compiles for Hatch and Poetry.
        is_added = not self.rust and not re.search("cmake|scikit|meson", self.backend)
        names = ["CPPFLAGS"] if is_added else ["CFLAGS", "CXXFLAGS", "LDFLAGS"]
        found = dict.fromkeys(names, shlex.join([*asked.cflags, *lto, *pgo]))
        if lto and asked.compiler == "clang":
            found["LDFLAGS"] = f"{found.get('LDFLAGS', '')} -fuse-ld=lld".strip()
        if self.rust:
            flags = [*asked.rustflags, *tuning.pgo("rust", stage, _PROFILE)]
            if stage == "generate" and pgo:  # for the C inside crates
                flags += ["-Clink-arg=-lgcov", "-Clink-arg=-lc"]
            found |= {"RUSTFLAGS": " ".join(flags)} | (tuning.CARGO_LTO if asked.lto else {})
        found |= {
            name: f"${name}" if secrets.is_secret(name, text, variable=True) else text
            for name, text in asked.env.items()
        }
        return {name: text for name, text in found.items() if text}

    def install(self, stage: tuning.Stage | None, *, in_conda: bool = False) -> str:
        """The shell line that builds and installs the project in the current folder."""
        words = [f"--config-settings={each}" for each in self.config_settings]
        words += ["--no-deps", "--no-build-isolation"] * in_conda
        variables = _assigned(self.variables(stage), keeps_flags=in_conda)
        return " ".join([*variables, "python -m pip install", *map(shlex.quote, words), "."])

    def training_lines(self, *, in_conda: bool = False) -> list[str]:
        """Shell lines that leave a profile, or fail. A conda build can fetch nothing."""
        if not self.training:
            return []
        runners = [] if in_conda else _runners(self.suite)
        merging = f"llvm-profdata merge -o {_PROFILE}/{tuning.LLVM_PROFILE} {_PROFILE}/*.profraw"
        return [
            f"rm -rf {_PROFILE} build",
            *[f"python -m pip install {shlex.join(runners)}"] * bool(runners),
            self.install("generate", in_conda=in_conda),
            *_running(self.training, self.suite),
            merging if self.llvm else f"ls {_PROFILE}",
            f"python -m pip uninstall -y {self.asked.project}",
            "rm -rf build",
        ]


def settings(cell: Cell, wheel: Path) -> dict[str, str]:
    """By the name of a file, the text to add to it; nothing for a cell of another route."""
    if builders.builder(cell) is not BUILDER:
        return {}
    record = record_of_inputs(wheel)
    rust = dict(pin.split()[:2] for pin in record["pins"]["wheel.build"]).get("rust")
    return files(Build(request.of(cell), record["backend"], cell.pgo, rust, record.get("llvm")))


def files(build: Build) -> dict[str, str]:
    """The same for a build that is described."""
    asked = build.asked
    last: tuning.Stage | None = "use" if build.training else None
    libraries = [*asked.library_specs, *asked.build_requires]
    needs = {"build": build.tools, "host": [*libraries, *_runners(build.suite)]}
    script = [*build.training_lines(in_conda=True), build.install(last, in_conda=True)]
    cxx = {"gcc": "gxx", "clang": "clangxx"}[asked.compiler]
    compilers = {"c_compiler": asked.compiler, "cxx_compiler": cxx}
    compilers |= {f"{name}_version": asked.compiler_version for name in compilers}
    found = {
        "pyproject.toml": _cibuildwheel(build, build.variables(last), [*build.tools, *libraries]),
        "recipe/build.sh": "\n".join(script),
        "recipe/conda_build_config.yaml": "\n".join(f'{n}: ["{v}"]' for n, v in compilers.items()),
    }
    listed = [f"  {where}: {json.dumps(specs)}" for where, specs in needs.items() if specs]
    return found | ({"recipe/meta.yaml": "\n".join(["requirements:", *listed])} if listed else {})


def _cibuildwheel(build: Build, variables: dict[str, str], needs: list[str]) -> str:
    asked = build.asked
    tools = ", ".join([f"{asked.compiler} {asked.compiler_version}", *needs])
    lines = ["[tool.cibuildwheel.linux]", f"# The image needs {tools}."]
    compilers = {"CC": "clang", "CXX": "clang++"} if asked.compiler == "clang" else {}
    for name, text in (compilers | variables).items():
        # cibuildwheel reads a value as a shell would between double quotes.
        literal = text if text == f"${name}" else re.sub(r'(["$`\\])', r"\\\1", text)
        lines.append(f"environment.{name} = {json.dumps(literal)}")
    if passed := [name for name, text in variables.items() if text == f"${name}"]:
        lines.append(f"environment-pass = {json.dumps(passed)}")
    if build.config_settings:
        lines.append(f"config-settings = {json.dumps(shlex.join(build.config_settings))}")
    if training := build.training_lines():
        text = "\n".join(["set -e", "cd {package}", *training])
        lines.append(f"before-build = {_toml_block(text)}")
    return "\n".join(lines)


def _toml_block(text: str) -> str:
    return json.dumps(text) if "'''" in text else f"'''\n{text}\n'''"


def _assigned(variables: Mapping[str, str], *, keeps_flags: bool = False) -> list[str]:
    """NAME=value for a shell. With `keeps_flags`, flags follow those that conda has set."""
    return [
        f'{name}="${name}"'
        if text == f"${name}"
        else f"{name}="
        + f'"${name} "' * (keeps_flags and name.endswith("FLAGS"))
        + shlex.quote(text)
        for name, text in variables.items()
    ]


def _runners(suite: Suite | None) -> list[str]:
    return [] if not suite else ["asv"] if suite.tool == "asv" else list(suite.runners)


def _running(path: str, suite: Suite | None) -> list[str]:
    """Shell lines that run a script or a suite, which is to be copied into the project's folder."""
    if not suite:
        name = shlex.quote(Path(path).name)
        return [f"python -I - {name} <<'END'", *_RUN_SCRIPT.splitlines(), "END"]
    if suite.tool == "asv":
        file = os.path.relpath(suite.configuration or suite.root / "asv.conf.json", suite.root)
        # A forked benchmark would end without writing its counts.
        running = "asv run --python=same --launch-method=spawn"
        return [f"{each} --config {shlex.quote(file)}" for each in ("asv machine --yes", running)]
    inner = shlex.quote(str(suite.path.relative_to(suite.root)))
    return [f"python -I -m pytest --import-mode=importlib {inner}"]
