"""The registry's topic `pins`: what a project needs to run, whatever its wheels declare."""

from dataclasses import dataclass

from wheelgap import registry


@dataclass(frozen=True)
class Pins:
    """The Pythons and requirements to try first for any wheel whose main module is `module`.

    Each requirement takes the place of the wheel's own on that project, and may have a marker.
    """

    module: str
    pythons: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()


def of(module: str | None) -> Pins:
    offered = registry.collect("pins", Pins)
    return next((each for each in offered if each.module == module), Pins(module or ""))
