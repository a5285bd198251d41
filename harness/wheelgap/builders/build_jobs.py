"""How many compilers a build runs at once."""

import os

from wheelgap.errors import BadInput
from wheelgap.system import machine

VARIABLE = "WHEELGAP_BUILD_JOBS"
_MOST = 1024


def count(bytes_each: int = 1) -> int:
    """The user's number, or else one for each usable core, as far as the memory goes.

    Raises `BadInput` if the variable holds anything but such a number.
    """
    if not (typed := os.environ.get(VARIABLE, "").strip()):
        return max(1, min(machine.core_count(), machine.memory_bytes() // bytes_each))
    if not (typed.isdecimal() and len(typed) < 9 and 1 <= int(typed) <= _MOST):
        raise BadInput(
            f"{VARIABLE} is '{typed}'. Set it to the number of compilers to run at once, from 1 "
            f"to {_MOST}, or unset it."
        )
    return int(typed)
