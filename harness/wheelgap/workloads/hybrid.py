"""The worker's part of an overlay: other attributes on some modules."""

from __future__ import annotations

import contextlib
import importlib
import sys
from typing import Any


def prepare(request: dict[str, Any]) -> None:
    """Before the script is loaded."""
    for name in request["imports"]:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    for module, name, value in request["attributes"]:
        setattr(sys.modules[module], name, tuple(value) if isinstance(value, list) else value)
