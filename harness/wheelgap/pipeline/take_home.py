"""The settings that give a `source` cell's build in cibuildwheel, and in a conda recipe."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelgap import builders
from wheelgap.builders.model import record_of_inputs
from wheelgap.builders.source import project_source, request, tuning
from wheelgap.builders.source.builder import BUILDER
from wheelgap.matrix import Cell
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog
from wheelgap.system import secrets

_PROFILE = "/tmp/profile"
_RUN_SCRIPT = """\
import runpy, sys, tempfile, time, types
script = runpy.run_path(sys.argv[1])
context = types.SimpleNamespace(threads=1, device="cpu", arguments=dict())
context.scratch = tempfile.mkdtemp()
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
    has_rust: bool
    training: str | None  # the path of a script or a suite

    def variables(self, stage: tuning.Stage | None) -> dict[str, str]:
        """A secret is left to the variable of the same name."""
        asked = self.asked
        lto = tuning.LTO[asked.compiler] if asked.lto and not self.has_rust else ()
        is_clash = self.has_rust and asked.compiler == "clang"
        pgo = () if is_clash else tuning.pgo(asked.compiler, stage, _PROFILE)
        # Nothing verifies that build, so the compiler must say if it finds no profile.
        pgo = tuple(flag for flag in pgo if not flag.startswith("-Wno-"))
        # Since 75.7, setuptools takes CFLAGS in place of Python's own flags, and adds CPPFLAGS.
        is_added = self.backend.startswith("setuptools") and not self.has_rust
        names = ["CPPFLAGS"] if is_added else ["CFLAGS", "CXXFLAGS", "LDFLAGS"]
        found = dict.fromkeys(names, shlex.join([*asked.cflags, *lto, *pgo]))
        if asked.compiler == "gcc" and stage:
            # Else the counts lie beside the objects, which are removed between the builds.
            found = {name: f"{flags} -fprofile-dir={_PROFILE}" for name, flags in found.items()}
        if lto and asked.compiler == "clang":
            found["LDFLAGS"] = f"{found.get('LDFLAGS', '')} -fuse-ld=lld".strip()
        if self.has_rust:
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
        words = [f"--config-settings={each}" for each in self.asked.config_settings]
        words += ["--no-deps", "--no-build-isolation"] * in_conda
        variables = _assigned(self.variables(stage), keeps_flags=in_conda)
        return " ".join([*variables, "python -m pip install", *map(shlex.quote, words), "."])

    def training_lines(self, installing: str) -> list[str]:
        """Shell lines that leave a profile, after the one for `installing` the counting build."""
        if not self.training:
            return []
        return [
            f"rm -rf {_PROFILE} build",
            installing,
            *_running(self.training),
            f"python -m pip uninstall -y {self.asked.project}",
            "rm -rf build",
            *(
                [f"llvm-profdata merge -o {_PROFILE}/{tuning.LLVM_PROFILE} {_PROFILE}/*.profraw"]
                if self.has_rust or self.asked.compiler == "clang"
                else []
            ),
        ]


def settings(cell: Cell, wheel: Path) -> dict[str, str]:
    """By the name of a file, the text to add to it; nothing for a cell of another route."""
    if builders.builder(cell) is not BUILDER:
        return {}
    has_rust = project_source.has_rust(project_source.archive(cell))
    return files(Build(request.of(cell), record_of_inputs(wheel)["backend"], has_rust, cell.pgo))


def files(build: Build) -> dict[str, str]:
    """The same for a build that is described."""
    asked = build.asked
    last: tuning.Stage | None = "use" if build.training else None
    variables = build.variables(last)
    tools = ["llvm-tools"] * bool(build.training and (build.has_rust or asked.compiler == "clang"))
    tools += ["lld", "compiler-rt"] * (asked.compiler == "clang")
    needs = {"build": ["rust"] * build.has_rust + tools}
    needs["host"] = [*asked.library_specs, *asked.build_requires]
    script = [
        *build.training_lines(build.install("generate", in_conda=True)),
        build.install(last, in_conda=True),
    ]
    cxx = {"gcc": "gxx", "clang": "clangxx"}[asked.compiler]
    compilers = {"c_compiler": asked.compiler, "cxx_compiler": cxx}
    compilers |= {f"{name}_version": asked.compiler_version for name in compilers}
    found = {
        "pyproject.toml": _cibuildwheel(build, variables, [*needs["build"], *needs["host"]]),
        "recipe/build.sh": "\n".join(script),
        "recipe/conda_build_config.yaml": "\n".join(f'{n}: ["{v}"]' for n, v in compilers.items()),
    }
    listed = [f"  {where}: {json.dumps(specs)}" for where, specs in needs.items() if specs]
    return found | ({"recipe/meta.yaml": "\n".join(["requirements:", *listed])} if listed else {})


def _cibuildwheel(build: Build, variables: dict[str, str], needs: list[str]) -> str:
    asked = build.asked
    tools = ", ".join([f"{asked.compiler} {asked.compiler_version}", *needs])
    lines = ["[tool.cibuildwheel.linux]", f"# wheelgap built with {tools}."]
    compilers = {"CC": "clang", "CXX": "clang++"} if asked.compiler == "clang" else {}
    lines += [
        f"environment.{n} = {json.dumps(text)}" for n, text in (compilers | variables).items()
    ]
    if passed := [name for name, text in variables.items() if text == f"${name}"]:
        lines.append(f"environment-pass = {json.dumps(passed)}")
    if asked.config_settings:
        lines.append(f"config-settings = {json.dumps(shlex.join(asked.config_settings))}")
    if training := build.training_lines(build.install("generate")):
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


def _running(path: str) -> list[str]:
    """Shell lines that run a script or a suite, which is to be copied into the project's folder."""
    suite, name = catalog.find(WorkloadSpec(path)).suite, shlex.quote(Path(path).name)
    if not suite:
        return [f"python -I - {name} <<'END'", *_RUN_SCRIPT.splitlines(), "END"]
    if suite.tool == "asv":
        return ["python -m pip install asv", "asv machine --yes", "asv run --python=same"]
    inner = shlex.quote(str(suite.path.relative_to(suite.root)))
    return [
        f"python -m pip install {shlex.join(suite.runners)}",
        f"python -I -m pytest --import-mode=importlib {inner}",
    ]
