"""wheelgap in a process of its own, with more plug-ins or with none.

A process reads its plug-ins once, so these cannot be tried in pytest's own.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
EXAMPLE = CHECKOUT / "examples/plugin"

_SIMULATED = """
import runpy
from unittest import mock
mock.patch("wheelgap.measure.workers.worker._SERVER", {!r}).start()
runpy.run_module("wheelgap", run_name="__main__")
""".format(str(CHECKOUT / "tests/simulated_clock.py"))


def runner(*folders):
    """Like the fixture `wheelgap`, with these folders first on the path."""
    path = os.pathsep.join(map(str, [*folders, CHECKOUT / "harness"]))

    def call(*arguments, simulated_clock=False):
        start = ["-c", _SIMULATED] if simulated_clock else ["-m", "wheelgap"]
        done = subprocess.run(
            [sys.executable, "-P", *start, *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": path},
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout, done.stderr

    return call


def install(site, package, entry_points, modules):
    """Lay a package out in `site` as pip would. `modules` maps names to their source."""
    (info := site / f"{package.replace('-', '_')}-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    lines = "".join(f"{name} = {reference}\n" for name, reference in entry_points.items())
    (info / "entry_points.txt").write_text(f"[wheelgap.plugins]\n{lines}\n[other]\nx = y:z\n")
    for name, source in modules.items():
        (site / f"{name}.py").write_text(source)
    return site


def with_example(site):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    modules = {path.stem: path.read_text() for path in EXAMPLE.glob("*.py")}
    entry_points = project["entry-points"]["wheelgap.plugins"]
    return runner(install(site, project["name"], entry_points, modules))


def without_plugins(folder):
    """Runs a copy of the checkout from which `plugins/` and its entry points are deleted."""
    shutil.copytree(CHECKOUT / "harness", folder / "harness")
    shutil.rmtree(folder / "harness/wheelgap/plugins")
    shutil.copytree(CHECKOUT / "recipes", folder / "recipes")
    declared = (CHECKOUT / "pyproject.toml").read_text()
    (folder / "pyproject.toml").write_text(re.sub(r'.* = "wheelgap\.plugins.*\n', "", declared))
    return runner(folder / "harness")
