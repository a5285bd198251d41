"""Runs a script on conda's own Python, with wheelgap's settings in place of the user's.

Usage: conda_launcher.py FOLDER SCRIPT ARGUMENT... The folder holds `condarc`, which is the only
one that conda then reads, and `secrets.json`. conda has no option that turns the other files off.
Credentials are added to each request as it is sent, so conda cannot log or record them, and build
scripts do not inherit them.
"""

import importlib
import json
import runpy
import sys
from pathlib import Path
from typing import Any


def main(folder: str, script: str, *arguments: str) -> None:
    constants: Any = importlib.import_module("conda.base.constants")
    constants.SEARCH_PATH = (str(Path(folder, "condarc")),)
    _authenticate(**json.loads(Path(folder, "secrets.json").read_bytes()))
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


if __name__ == "__main__":
    main(*sys.argv[1:])
