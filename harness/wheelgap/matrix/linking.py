"""What a library's axis means to a source build."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Linking:
    """One value of a library's axis: what to install for it, and what the wheel must then hold.

    `specs` are conda-forge's packages as a recipe writes them, such as "libblas * *openblas".
    `component` is the name of its signature, and `rivals` are those of the axis's other values.
    `companions` are patterns for the files in lib/ that it opens by name while it runs.
    """

    specs: tuple[str, ...]
    component: str
    version: str | None = None
    rivals: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()
