"""The recipe's script: a PEP 517 front end. Runs on conda-build's own Python.

It leaves under share/wheelgap/ the backend's wheel, two small libraries that show how the compiler
records the cell's flags, and built.json, which says what the wheel was built with.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import frontend
import toolchain

RECIPE = Path(__file__).parent
HOST = Path(os.environ["PREFIX"])
OWN = Path(os.environ["SRC_DIR"]).parent / "wheelgap"
VENV = OWN / "venv"
PROFILE = OWN / "profile"
RUSTC = Path(os.environ["BUILD_PREFIX"], "bin/rustc")
OUT = HOST / "share/wheelgap"


def main():
    request = json.loads((RECIPE / "request.json").read_bytes())
    os.chdir(Path("source", request["folder"]))
    file = Path("pyproject.toml")
    try:
        system = frontend.build_system(
            tomllib.loads(file.read_text("utf-8") if file.is_file() else "")
        )
    except ValueError as error:
        sys.exit(f"error: pyproject.toml cannot be read: {error}")
    OUT.mkdir(parents=True)
    OWN.mkdir()
    PROFILE.mkdir()
    if request["profile"]:
        shutil.unpack_archive(os.environ["WHEELGAP_PROFILE"], PROFILE, "zip")
    pgo, rustflags = (
        [flag.replace("@PROFILE@", str(PROFILE)) for flag in request[key]]
        for key in ("pgo", "rustflags")
    )
    env = toolchain.environment(request["cflags"], OWN, VENV, lto=request["lto"], pgo=pgo)
    compile_probes(env | {"WHEELGAP_UNTUNED": "1"})
    if RUSTC.exists():
        env |= json.loads(Path(os.environ["WHEELGAP_INSTALLER"], "cargo.json").read_bytes())
        env |= toolchain.for_rust(env, rustflags, OWN, RUSTC)
    env |= request["env"]
    run([HOST / "bin/python", "-m", "venv", "--without-pip", VENV], "Making an environment", env)
    install(static := [*system["requires"], *request["build_requires"]])
    call = functools.partial(
        frontend.call, system, request["config_settings"], OWN, lambda *given: run(*given, env)
    )
    if dynamic := call("get_requires_for_build_wheel"):
        install([*static, *dynamic])
    call("build_wheel", str(OUT))
    (OUT / "built.json").write_text(json.dumps(summary(system)))


def compile_probes(env):
    for variable, suffix in (("CC", "c"), ("CXX", "cc")):
        source = OWN / f"probe.{suffix}"
        source.write_text("int probe(void);\nint probe(void) { return 1; }\n")
        command = [env[variable], "-shared", "-fPIC", source, "-o", OUT / f"{source.name}.probe"]
        run(command, "Compiling an empty library with the cell's flags", env)


def install(requirements):
    """The harness installs them, so that no build sees the credentials of the user's index."""
    print("Build requirements:", ", ".join(requirements))
    folder = Path(os.environ["WHEELGAP_INSTALLER"])
    asked = {"python": str(VENV / "bin/python"), "requirements": requirements}
    (folder / "asking").write_text(json.dumps(asked))
    (folder / "asking").rename(folder / "asked")
    while (folder / "asked").exists():
        time.sleep(0.05)
    if (folder / "failed").exists():
        sys.exit("error: the build requirements could not be installed")


def run(command, what, env):
    if code := subprocess.call(command, env=env, stderr=subprocess.STDOUT):
        sys.exit(f"{what} ended with exit code {code}.")


def summary(system):
    records = [json.loads(path.read_bytes()) for path in sorted(HOST.glob("conda-meta/*.json"))]
    installed = sorted(VENV.glob("lib/*/site-packages/*.dist-info"))
    asking = [RUSTC, "-vV"] if RUSTC.exists() else [os.environ["CC"], "--version"]
    said = subprocess.check_output(asking, text=True)
    rust = re.search(r"^release: (\S+)", said, re.M)
    llvm = re.search(r"(?:LLVM version:|clang version) (\d+)", said)
    return {
        "backend": system["build-backend"],
        "rust": rust and rust[1],
        "llvm": llvm and llvm[1],
        "build_requirements": dict(path.stem.rsplit("-", 1) for path in installed),
        "folders": {str(HOST): "/wheelgap/host", str(OWN.parent): "/wheelgap"},
        "host": [
            {
                **{key: record[key] for key in ("name", "version", "build")},
                "depends": [spec.split()[0] for spec in record["depends"]],
                "libraries": [
                    file.removeprefix("lib/")
                    for file in record["files"]
                    if Path(file).parent == Path("lib") and ".so" in file
                ],
            }
            for record in records
        ],
    }


if __name__ == "__main__":
    main()
