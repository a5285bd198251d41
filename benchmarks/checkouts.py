"""Compare the source route with `pip wheel` on real projects, one for each kind of backend.

Each sdist becomes a tagged git checkout, without the files in which an sdist keeps its version and
its list of files, so that the backend has to ask git. pip builds a clean clone with this machine's
compiler. wheelgap builds the checkout, after an ignored file was put into each of its packages.
The two wheels must have the same version and files, apart from what wheelgap adds on purpose.
"""

import argparse
import re
import sys
import zipfile
from pathlib import Path

from packaging.utils import parse_wheel_filename

import wheelgap
from wheelgap import cache
from wheelgap.builders.checkouts import archives
from wheelgap.index import sdists
from wheelgap.system import process

PROJECTS = {
    "ujson": ("5.10.0", "setuptools with setuptools-scm"),
    "pywavelets": ("1.7.0", "meson-python"),
    "cydifflib": ("1.2.0", "scikit-build-core"),
    "fnv-hash-fast": ("1.5.0", "poetry-core"),
    "bottleneck": ("1.4.2", "setuptools with versioneer"),
}
# Bundled libraries, licences and the record of inputs. They may only be further files.
ADDED = re.compile(r"[^/]+\.libs/.*|dist-info/(wheelgap\.json|licenses/.*)")
IGNORED = "local_settings.py"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS), help=", ".join(PROJECTS))
    unequal = 0
    for name in parser.parse_args().projects:
        version, backend = PROJECTS[name]
        with cache.scratch() as folder:
            checkout = make_checkout(name, version, folder)
            pips, ours = pips_wheel(checkout), our_wheel(name, version, checkout)
            found = differences(pips, ours)
            verdict = "; ".join(found) or f"the same version and {len(files(pips))} files"
        print(f"{name} {version} ({backend}): {verdict}", flush=True)
        unequal += bool(found)
    return int(unequal > 0)


def git(folder: Path, *arguments: str) -> None:
    who = "-c", "user.name=a", "-c", "user.email=a@example.org"
    process.run(["git", "-C", folder, *who, *arguments], what="git")


def make_checkout(name: str, version: str, folder: Path) -> Path:
    (unpacked,) = archives.unpack(sdists.fetch(name, version), folder).iterdir()
    checkout = unpacked.rename(folder / "checkout")
    for each in [checkout / "PKG-INFO", *checkout.rglob("*.egg-info")]:
        cache.remove(each)
    git(checkout, "init")
    git(checkout, "add", "--all", "--force")  # projects track files that their .gitignore names
    git(checkout, "commit", "-m", "Release")
    git(checkout, "tag", f"v{version}")
    return checkout


def pips_wheel(checkout: Path) -> Path:
    git(checkout, "clone", ".", "../clone")
    clone, out = checkout.with_name("clone"), checkout.with_name("pip")
    process.run([sys.executable, "-m", "venv", out], what="venv")
    command: process.Command = [out / "bin/pip", "wheel", "--no-deps", "-w", out, clone]
    quick = {"CFLAGS": "-O0", "CXXFLAGS": "-O0"}
    process.run(command, what="pip wheel", env=process.tool_environment() | quick)
    return next(out.glob("*.whl"))


def our_wheel(name: str, version: str, checkout: Path) -> Path:
    (checkout / ".git/info").mkdir(exist_ok=True)
    (checkout / ".git/info/exclude").write_text(IGNORED)
    for package in checkout.rglob("__init__.py"):
        package.with_name(IGNORED).touch()
    entry = f"route: source, {name}: '{version}', {name}_source: checkout, cflags: -O0"
    (matrix := checkout.with_name("matrix.yaml")).write_text(
        f"project: {name}\nbuilds: {{{entry}}}"
    )
    return wheelgap.build(matrix=matrix, for_index=True)[0].path


def files(wheel: Path) -> set[str]:
    """A wheel's members, without the name and version in its dist-info and data folders."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    return {re.sub(r"^[^/]+-[^/]+\.(dist-info|data)/", r"\1/", name) for name in names}


def differences(pips: Path, ours: Path) -> list[str]:
    wanted, got = (parse_wheel_filename(wheel.name)[1] for wheel in (pips, ours))
    more = (name for name in files(ours) - files(pips) if not ADDED.fullmatch(name))
    return [
        *([f"version {got}, not {wanted}"] if got != wanted else []),
        *(f"lacks {name}" for name in sorted(files(pips) - files(ours))),
        *(f"also has {name}" for name in sorted(more)),
    ]


if __name__ == "__main__":
    sys.exit(main())
