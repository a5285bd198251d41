"""What building a cell gives, and what it costs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelgap.system import machine
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import RECORD_OF_INPUTS, DistInfo

# A real record has about 20 KB. The wheel may come from anywhere.
_LARGEST_RECORD_BYTES = 1 << 20


@dataclass(frozen=True)
class BuiltWheel:
    """The wheel of the cell with this id. `cached` says that getting it took no work."""

    cell: str
    path: Path
    sha256: str
    cached: bool

    def record(self) -> Any:
        """The record of inputs in a wheel that wheelgap made, as JSON data."""
        return record_of_inputs(self.path)


@dataclass(frozen=True)
class Failure:
    """A cell that gave no wheel. The reason ends with the path of the log, if there is one."""

    cell: str
    reason: str


@dataclass(frozen=True)
class Cost:
    """A rough price of one piece of work: time that more cores divide, time that they do not."""

    core_seconds: float = 0
    seconds: float = 0
    megabytes: float = 0

    def wall_seconds(self) -> float:
        return self.seconds + self.core_seconds / machine.core_count()


def record_of_inputs(wheel: Path) -> Any:
    """A wheel's wheelgap.json as JSON data. Raises `ValueError` if it has none, or not JSON."""
    return json.loads(DistInfo(Archive(wheel)).text(RECORD_OF_INPUTS, _LARGEST_RECORD_BYTES))
