"""What a side asks of its environment. Reading a matrix imports this, so it stays light."""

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
