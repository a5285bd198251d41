"""Which wheelgap this is, more exactly than its version says: checkouts share their version."""

import functools
import hashlib
from importlib import metadata
from pathlib import Path

import wheelgap
from wheelgap.builders import condabuild


@functools.cache
def edition() -> str:
    """The version, and a digest of the code and the recipes."""
    code = sorted(Path(wheelgap.__file__).parent.rglob("*.py"), key=Path.as_posix)
    recipes = sorted(condabuild.recipes().rglob("*"), key=Path.as_posix)
    digest = hashlib.sha256()
    for file in (*(each for each in code if each not in recipes), *recipes):
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(file.name.encode() + file.read_bytes())
    return f"{metadata.version('wheelgap')} ({digest.hexdigest()[:8]})"
