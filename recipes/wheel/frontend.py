"""The PEP 517 front end, for the recipe and for wheelgap's builds of revisions."""

import json
from pathlib import Path

# What PEP 517 and PEP 518 prescribe for a project that names no backend.
LEGACY = {"requires": ["setuptools>=40.8.0"], "build-backend": "setuptools.build_meta:__legacy__"}


def build_system(pyproject):
    """The backend and its requirements, from the tables of a pyproject.toml."""
    return LEGACY | pyproject.get("build-system", {})


def call(system, settings, own, run, hook, *arguments):
    """Call a hook on the Python of `own`/venv, and return its answer.

    `run` gets the command and its name for messages, and must run it in the project's folder.
    """
    file, backend = own / "call.json", system["build-backend"]
    if backend == "mesonpy" and "build-dir" not in settings:
        # Its default has a random name, which would get into the wheel and defeat ccache.
        # Every release knows this spelling of the setting, and only those from 0.15 the other.
        settings = {"builddir": str(own / "build")} | settings
    asked = {"backend": backend, "path": system.get("backend-path", []), "hook": hook}
    file.write_text(json.dumps(asked | {"arguments": [*arguments, settings or None]}))
    script = Path(__file__).with_name("call_backend.py")
    run([own / "venv/bin/python", "-u", script, file], f"{backend}.{hook}")
    return json.loads(file.read_bytes())
