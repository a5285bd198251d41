"""Calls into conda-build, on conda-build's own Python.

Usage: conda_driver.py build ARGUMENT... | conda_driver.py solve CROOT CHANNEL FOLDER...
"""

import importlib
import json
import re
import sys
from pathlib import Path
from typing import Any

_OURS = re.compile(r"wheelgap-.*")


def build() -> None:
    """Run conda-build's command line, for a recipe that needs no package of ours.

    Before each solve, conda-build asks whether its index is empty. That makes a Python object of
    every package on conda-forge, which is half of the time of a small build. The solver wants the
    index only to find local channels in it, so here the answer is given without looking.
    """
    index: Any = importlib.import_module("conda.core.index").Index
    index.__bool__ = lambda self: False
    sys.exit(importlib.import_module("conda_build.cli.main_build").execute())


def solve(croot: str, channel: str, *folders: str) -> None:
    """Write solved.json into each folder, which holds recipe/, config.yaml and variables.yaml.

    `conda render` would also download the packages.
    """
    api, render = (importlib.import_module(f"conda_build.{name}") for name in ("api", "render"))
    for folder in map(Path, folders):
        ((metadata, *_),) = api.render(
            str(folder / "recipe"),
            exclusive_config_files=[str(folder / "config.yaml")],
            variant_config_files=[str(folder / "variables.yaml")],
            croot=croot,
            channel_urls=[channel],
            override_channels=True,
            max_env_retry=0,
            finalize=False,
            bypass_env_check=True,
            no_download_source=True,
        )
        solved = {}
        for name in ("build", "host"):
            _, found, _ = render.get_env_dependencies(
                metadata, name, metadata.config.variant, _OURS
            )
            solved[name] = sorted(f"{each.name} {each.version} {each.build}" for each in found)
        (folder / "solved.json").write_text(json.dumps(solved))


if __name__ == "__main__":
    if sys.argv.pop(1) == "build":
        build()
    else:
        solve(*sys.argv[1:])
