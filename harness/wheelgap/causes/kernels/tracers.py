"""Profilers that a package brings along, which trace the GPU from inside the worker."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Tracer:
    """An item of the topic "tracers". It serves a worker that has loaded the file `library`.

    `script` runs in the worker. It defines `record(work, path)`, which writes a Chrome trace of one
    call of `work` and returns that call's result. `overflow` finds, in the worker's output, the
    warning that the trace is incomplete.
    """

    name: str
    library: str
    script: Path
    overflow: str
