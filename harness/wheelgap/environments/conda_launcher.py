"""Runs a script on conda's own Python, with wheelgap's settings in place of the user's.

Usage: conda_launcher.py FOLDER SCRIPT ARGUMENT... The folder holds `condarc`, which is the only
one that conda then reads, and `secrets.json`. conda has no option that turns the other files off.
Credentials are added to each request as it is sent, so conda cannot log or record them, and build
scripts do not inherit them. Builds that share conda's package cache take turns at it.
"""

import fcntl
import functools
import importlib
import json
import os
import runpy
import sys
from pathlib import Path
from typing import Any


def main(folder: str, script: str, *arguments: str) -> None:
    constants: Any = importlib.import_module("conda.base.constants")
    constants.SEARCH_PATH = (str(Path(folder, "condarc")),)
    _authenticate(**json.loads(Path(folder, "secrets.json").read_bytes()))
    if store := os.environ.get("CONDA_PKGS_DIRS"):
        _take_turns(Path(store))
    sys.argv = [script, *arguments]
    runpy.run_path(script, run_name="__main__")


def _authenticate(url: str, login: list[str] | None, with_token: str | None) -> None:
    adapter = importlib.import_module("requests.adapters").HTTPAdapter
    send = adapter.send

    def authenticated(self: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        if request.url.startswith(f"{url}/"):
            request = request.copy()
            request.url = (with_token or url) + request.url.removeprefix(url)
            if login:
                request.prepare_auth(tuple(login))
        return send(self, request, *arguments, **options)

    if login or with_token:
        adapter.send = authenticated


def _take_turns(store: Path) -> None:
    """Let one process at a time list, fill and link from the package cache.

    conda-build locks it to make an environment, but not when it fetches a package to read its
    run_exports. Listing counts too, since conda unpacks or deletes what it finds half fetched.
    Compiling needs no turn, so builds still run side by side.
    """
    packages: Any = importlib.import_module("conda.core.package_cache_data").PackageCacheData
    is_held = False

    def in_turn(owner: Any, name: str, *, afresh: bool) -> None:
        function = getattr(owner, name)

        @functools.wraps(function)
        def locked(*arguments: Any, **options: Any) -> Any:
            nonlocal is_held
            if is_held:  # by an outer call, which may have started this thread
                return function(*arguments, **options)
            with store.with_name(f"{store.name}.lock").open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                is_held = True
                try:
                    if afresh:  # another build may have added to it since it was listed
                        packages.clear()
                    return function(*arguments, **options)
                finally:
                    is_held = False

        setattr(owner, name, locked)

    in_turn(packages, "load", afresh=False)
    in_turn(importlib.import_module("conda_build.environ"), "_execute_actions", afresh=True)
    in_turn(importlib.import_module("conda_build.render"), "execute_download_actions", afresh=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
