"""The packages that projects know by name."""

import re
from dataclasses import dataclass

from wheelgap import registry


@dataclass(frozen=True)
class ImportName:
    """One of a project's `import_names`: a package that imports as `module`.

    The names of its distributions start with the word `name`, as opencv-python's does. An
    installation whose project is not named is searched for these packages, in order.
    """

    name: str
    module: str


def known() -> tuple[ImportName, ...]:
    return registry.collect("import_names", ImportName)


def of(name: str) -> ImportName | None:
    """The package that a distribution's or a module's name stands for."""
    word = re.split(r"[^a-z]", name.lower())[0]
    return next((each for each in known() if word == each.name or name == each.module), None)


def package(name: str) -> str:
    """The component for a distribution. A variant, as for a CUDA release, goes by its project's."""
    return found.name if (found := of(name)) else re.sub(r"[-_.]+", "-", name).lower()
