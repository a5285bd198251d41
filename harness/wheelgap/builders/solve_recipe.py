"""Renders recipes and solves their environments. Runs on conda-build's own Python.

Usage: solve_recipe.py CROOT CHANNEL FOLDER... Each folder holds recipe/, config.yaml and
variables.yaml, and gets solved.json. `conda render` would also download the packages.
"""

import importlib
import json
import re
import sys
from pathlib import Path

_OURS = re.compile(r"wheelgap-.*")


def main(croot: str, channel: str, *folders: str) -> None:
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
    main(*sys.argv[1:])
