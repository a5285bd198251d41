"""A workload as the user asked for it, on the command line or in a matrix."""

import ast
import contextlib
import re
from typing import Self

_SETUP_MARK = "  # setup: "
# It begins a command, as a shell's prompt does. No statement can begin so.
_PROMPT = "$ "


class WorkloadSpec(str):
    """`text` is a built-in name, a path, a statement or a `$ command`; `setup` is a statement's.

    `measure.catalog.find` gives the workload that it stands for. It is also the string that results
    are stored and shown under, since the API promises a string. A setup of several lines is written
    there as a Python string.

    >>> WorkloadSpec("sorted(a)", setup="a = [2, 1]")
    'sorted(a)  # setup: a = [2, 1]'
    """

    text: str
    setup: str

    def __new__(cls, text: str, setup: str = "") -> Self:
        is_plain = setup.isprintable() and not setup.startswith(("'", '"'))
        written = setup if is_plain else repr(setup)
        spec = super().__new__(cls, f"{text}{_SETUP_MARK}{written}" if setup else text)
        spec.text, spec.setup = text, setup
        return spec

    @property
    def name(self) -> str:
        """The same as a plain string."""
        return str(self)

    @property
    def family(self) -> str:
        """`gemm` for `gemm:32x650x2600`. A statement's colons are its own, so it stays whole."""
        return found[1] if (found := re.match(r"([\w-]+):(?!\s)", self.text)) else self.text

    @property
    def command(self) -> str | None:
        """The words of a workload that is a command."""
        return self.name.removeprefix(_PROMPT) if self.startswith(_PROMPT) else None

    @classmethod
    def of_command(cls, words: str) -> Self:
        """The workload that has a shell run these words."""
        return cls(_PROMPT + words)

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
