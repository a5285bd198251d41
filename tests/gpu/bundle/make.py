"""Writes a folder with which a machine that has no network can run the GPU tests.

Usage: make.py FOLDER. See docs/gpu-tests.md.
"""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[3]
MOST_BYTES = 60 * 10**6
PYTHON = "3.12"
GLIBC_MINORS = range(17, 29)
COPIED = ("harness", "tests", "examples/workloads", "pyproject.toml", "LICENSE")
# The machine has NumPy. The others fetch, build, repair or draw, which no test there does.
LEFT_OUT = {"numpy", "nox", "patchelf", "py-rattler", "uv"}
FOR_TESTS = ("hypothesis", "wheel")


def make(folder):
    """Replace the folder with a new bundle. Returns its size in bytes."""
    if folder.exists() and any(folder.iterdir()) and not (folder / "tests/gpu/bundle").is_dir():
        sys.exit(f"{folder} is not a bundle, so it is not replaced. Name another folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (new := Path(scratch, "bundle")).mkdir()
        _copy(new)
        _download(new / "wheels")
        size = sum(path.stat().st_size for path in new.rglob("*") if path.is_file())
        if size >= MOST_BYTES:
            sys.exit(f"The bundle would take {size / 1e6:.0f} MB. Add a package to LEFT_OUT.")
        shutil.rmtree(folder, ignore_errors=True)
        new.rename(folder)
    return size


def _copy(folder):
    litter = shutil.ignore_patterns("__pycache__", ".*", "fixture")
    for name in COPIED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=litter)
        else:
            shutil.copyfile(ROOT / name, folder / name)
    shutil.copyfile(Path(__file__).with_name("run.py"), folder / "run")
    (folder / "run").chmod(0o755)


def _download(folder):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted = [each for each in declared if Requirement(each).name not in LEFT_OUT]
    # pip matches each platform tag exactly.
    platforms = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in GLIBC_MINORS)]
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += [f"--python-version={PYTHON}", "--implementation=cp", f"--dest={folder}"]
    command += [f"--platform={each}_x86_64" for each in platforms]
    if subprocess.run([*command, *wanted, *FOR_TESTS]).returncode:
        sys.exit("pip could not download the bundle's packages. It needs the package index.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(f"{sys.argv[1]}: {make(Path(sys.argv[1]).absolute()) / 1e6:.1f} MB")
