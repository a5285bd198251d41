"""Which wheelgap this is, more exactly than its version says: checkouts share their version."""

import functools
from importlib import metadata
from pathlib import Path

import wheelgap
from wheelgap import cache
from wheelgap.builders import condabuild


@functools.cache
def edition() -> str:
    """The version, and a digest of the code and the recipes."""
    digest = cache.code_digest([Path(wheelgap.__file__).parent, condabuild.recipes()])
    return f"{metadata.version('wheelgap')} ({digest[:8]})"
