"""The options that the command line and the Python API share, checked and converted in one place.

A value may come as it was typed, as in "3%", or as Python gives it, as in 3.
"""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict, Unpack

from wheelgap import matrix
from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, settings
from wheelgap.measure.model import LEAST_MARGIN_PERCENT, MARGIN, MOST_SUSTAINED, Measuring
from wheelgap.system import devices

File = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """What to time and how. One that is `None` takes its default. See docs/measuring.md."""

    workloads: File | Iterable[File] | None
    commands: str | Iterable[str] | None
    select: str | Iterable[str] | None
    setup: str | Iterable[str] | None
    requirements: str | Iterable[str] | None  # as --with
    device: str | None
    threads: int | str | Iterable[int] | None
    data: File | None
    budget: float | str | None  # in seconds
    margin: float | str | None  # in percent
    sustain: float | str | None  # in items a second


NAMES = tuple(Options.__annotations__)
_FLAGS = {"workloads": "workload", "commands": "command", "requirements": "with"}


def measuring(**options: Unpack[Options]) -> Measuring:
    """The options as a record, with any setup joined to its statements.

    Raises `BadInput` for a value that cannot be used, and `TypeError` for an unknown name.
    """
    if unknown := options.keys() - NAMES:
        raise TypeError(f"got an unexpected keyword argument '{min(unknown)}'")
    workloads, setup = several(options.get("workloads")), several(options.get("setup"))
    commands = map(WorkloadSpec.of_command, several(options.get("commands")))
    data = options.get("data")
    return Measuring(
        workloads=(*catalog.read(workloads, "\n".join(setup)), *commands),
        device=devices.named((options.get("device") or devices.CPU.name).lower()).name,
        data=None if data is None else Path(data),
        threads=_thread_counts(options.get("threads")),
        budget=_seconds(options.get("budget")),
        margin=_margin(options.get("margin")),
        sustain=_rate(options.get("sustain")),
        requirements=several(options.get("requirements")),
        select=several(options.get("select")),
    )


def as_flags(**options: object) -> list[str]:
    """The flags that give these options on the command line. Several values come as a tuple.

    >>> as_flags(workloads=("a.py", "b.py"), threads=(1, 2), budget=None)
    ['--workload=a.py', '--workload=b.py', '--threads=1,2']
    """
    flags = []
    for name, given in options.items():
        values = list(given) if isinstance(given, tuple) else [given]
        if name == "threads" and isinstance(given, tuple):
            values = [",".join(map(str, values))]
        flags += [f"--{_FLAGS.get(name, name)}={value}" for value in values if value]
    return flags


def several(given: File | Iterable[File] | None) -> tuple[str, ...]:
    """One value, many or none, as a tuple of text."""
    values: Iterable[File] = [given] if isinstance(given, str | os.PathLike) else given or ()
    return tuple(os.fspath(each) for each in values)


def gate_policy(matrix_file: Path | None) -> matrix.Policy:
    """The policy of this matrix, or of the one in the current folder, or else the default one."""
    has_matrix = matrix_file or matrix.DEFAULT_PATH.exists()
    return matrix.load(matrix_file).gate if has_matrix else matrix.Policy()


def _thread_counts(given: int | str | Iterable[int] | None) -> tuple[int, ...]:
    counts = str(given).split(",") if isinstance(given, int | str) else map(str, given or ())
    return tuple(sorted(set(map(settings.thread_count, counts))))


def _seconds(given: float | str | None) -> float | None:
    if given is None:
        return None
    if not 0 < (seconds := _number(str(given).removesuffix("s"))) < math.inf:
        raise BadInput(f"The budget '{given}' is not a time. Give seconds, such as 60.")
    return seconds


def _margin(given: float | str | None) -> float:
    if given is None:
        return MARGIN
    if not LEAST_MARGIN_PERCENT <= (percent := _number(str(given).removesuffix("%"))) < 100:
        raise BadInput(f"The margin '{given}' is not a percentage from 0.1 to 99, such as 3.")
    return percent / 100


def _rate(given: float | str | None) -> float | None:
    if given is None:
        return None
    # 5,200 is a rate with its thousands marked, and 5,2 is not.
    text = str(given)
    plain = text.replace(",", "") if re.fullmatch(r"\d{1,3}(,\d{3})+", text) else text
    if not 0 < (rate := _number(plain)) <= MOST_SUSTAINED:
        raise BadInput(f"'{given}' is not a rate to sustain. Give items a second, such as 5200.")
    return rate


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
