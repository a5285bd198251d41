"""A module's public names, each imported when it is first used."""

import ast
import functools
from collections.abc import Callable
from pathlib import Path


def as_typed(file: str) -> Callable[[str], object]:
    """A module's `__getattr__`, for the names that its `file` imports under `if TYPE_CHECKING:`.

    So one list of imports serves both the type checker and the running program.
    """

    def get(name: str) -> object:
        if name.startswith("__") or name not in _typed_imports(file):
            raise AttributeError(f"the module has no attribute {name!r}")
        home, original = _typed_imports(file)[name]
        return getattr(__import__(home, fromlist=[original]), original)

    return get


@functools.cache
def _typed_imports(file: str) -> dict[str, tuple[str, str]]:
    """For each name, the module that it comes from and its name there."""
    blocks = [node for node in ast.parse(Path(file).read_bytes()).body if isinstance(node, ast.If)]
    return {
        alias.asname or alias.name: (node.module, alias.name)
        for block in blocks
        for node in block.body
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
    }
