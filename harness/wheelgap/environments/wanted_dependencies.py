"""What a side, or a project's plug-in, asks of an environment. It stays light to import."""

from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement

from wheelgap.errors import BadInput


@dataclass(frozen=True)
class Dependencies:
    """What a wheel's environment is to hold, beyond the newest releases of what the wheel needs.

    - `extras`: the wheel's own.
    - `requirements`: further packages, or limits such as "numpy<2" on those that it has anyway.
    - `of_its_time`: the releases of the day on which the wheel's release came out.

    Raises `BadInput` for a requirement that is not valid.
    """

    extras: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    of_its_time: bool = False

    def __post_init__(self) -> None:
        for text in self.requirements:
            try:
                Requirement(text)
            except (InvalidRequirement, RecursionError):
                fix = "Write one such as 'numpy<2'."
                raise BadInput(f"'{text}' is not a requirement. {fix}") from None


@dataclass(frozen=True)
class Pins:
    """The Pythons and requirements to try first for any wheel whose main module is `module`.

    Each requirement takes the place of the wheel's own on that project, and may have a marker.
    """

    module: str
    pythons: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
