"""A workload as the user asked for it, on the command line or in a matrix."""

import ast
import contextlib
import re
from typing import Final, Self

_SETUP_MARK = "  # setup: "


class WorkloadSpec:
    """`text` is a built-in name, a script's path or a statement; `setup` runs before a statement.

    `measure.catalog.find` gives the workload that it stands for. Results are stored and shown
    under its `name`, so it prints as that, equals it, and is that one string in JSON. (A dataclass
    would be stored as an object.)

    >>> WorkloadSpec("sorted(a)", setup="a = [2, 1]").name
    'sorted(a)  # setup: a = [2, 1]'
    """

    def __init__(self, text: str, setup: str = "") -> None:
        self.text: Final = text
        self.setup: Final = setup

    @property
    def name(self) -> str:
        """The text and any setup. A setup of several lines is written as a Python string."""
        is_plain = self.setup.isprintable() and not self.setup.startswith(("'", '"'))
        setup = self.setup if is_plain else repr(self.setup)
        return f"{self.text}{_SETUP_MARK}{setup}" if setup else self.text

    @property
    def family(self) -> str:
        """`gemm` for `gemm:32x650x2600`. A statement's colons are its own, so it stays whole."""
        return found[1] if (found := re.match(r"([\w-]+):(?!\s)", self.text)) else self.text

    @classmethod
    def from_plain(cls, name: object) -> Self:
        """The reverse of `name`, for one that was stored, or that a user copied from a report."""
        if not isinstance(name, str):
            raise TypeError("Expected a workload's name")
        text, _, setup = name.partition(_SETUP_MARK)
        if setup.startswith(("'", '"')):
            with contextlib.suppress(SyntaxError, ValueError):
                setup = str(ast.literal_eval(setup))
        return cls(text, setup)

    def to_plain(self) -> str:
        """What JSON holds."""
        return self.name

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"WorkloadSpec({self.text!r}, {self.setup!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WorkloadSpec | str) and self.name == str(other)

    def __hash__(self) -> int:
        return hash(self.name)
