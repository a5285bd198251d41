"""A statement with its setup, and the one-line name under which results are stored and matched."""

import ast
import contextlib
from dataclasses import dataclass
from typing import Self

_MARK = "  # setup: "


@dataclass(frozen=True)
class Statement:
    """Code to time, and the code that runs once before it."""

    code: str
    setup: str = ""

    @property
    def name(self) -> str:
        """As in `sorted(a)  # setup: a = [2, 1]`. A setup of several lines is a Python string."""
        is_plain = self.setup.isprintable() and not self.setup.startswith(("'", '"'))
        setup = self.setup if is_plain else repr(self.setup)
        return f"{self.code}{_MARK}{setup}" if setup else self.code

    @classmethod
    def named(cls, name: str) -> Self:
        """The reverse of `name`. Any other workload's name comes back whole, as the code."""
        code, _, setup = name.partition(_MARK)
        if setup.startswith(("'", '"')):
            with contextlib.suppress(SyntaxError, ValueError):
                setup = str(ast.literal_eval(setup))
        return cls(code, setup)
