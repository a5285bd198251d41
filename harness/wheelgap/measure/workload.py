"""What the core needs to know of a workload. Projects offer theirs under the topic `workloads`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import BUDGET_SECONDS
from wheelgap.system import devices

IMAGE_STAGES = ("read", "decode", "crop and resize", "colour", "normalize")
# The probes of a training workload: training with no pipeline, and the pipeline with no training.
SYNTHETIC, INPUT = "synthetic", "input"

# An image's name, and the way to read it.
Source = tuple[str, Callable[[], bytes]]
# How many images there are, the way to each, and notes on what is left out.
Listing = tuple[int, Callable[[int], Source], tuple[str, ...]]


@dataclass(frozen=True)
class Workload:
    """A script for the worker, with what must be known before it runs."""

    name: str
    script: Path
    package: str | None = None  # the module that the wheel must supply
    item: str = "image"
    kind: Literal["built-in", "script", "statement"] = "built-in"
    statement: WorkloadSpec | None = None  # for that kind
    # It is what a wheel of that package is timed on when no workload is named.
    is_default: bool = False
    # Likewise for an interpreter that has the package, among whatever else is installed there.
    is_interpreter_default: bool = False
    reads_data: bool = True
    cpu_only: bool = False
    # The stages in the order in which the work passes them, and in which rungs add them.
    stage_order: tuple[str, ...] = IMAGE_STAGES
    ladder: tuple[str, ...] = ()
    # It is known to use the threads that it is given, so by default it is also timed on all cores.
    uses_threads: bool = True
    # Finds, in the worker's output, how many decode threads the library agreed to use. Where the
    # script lifts the library's cap, the first match is from before that and the last from after.
    granted_threads: str | None = None
    threads_argument: str | None = None  # the argument that overrides the thread count
    # The main thread only hands work to others and waits, so it is not counted as having run.
    main_thread_waits: bool = False
    # No thread runs between two turns, so one process can take turns under several swaps.
    idle_between_turns: bool = False
    # The package's function that waits for the work that it has queued, as a dotted path inside it.
    device_wait: str | None = None
    arguments: dict[str, str] = field(default_factory=dict)  # a side's own come on top
    # Text arguments to their values on the CPU, defaults included. Raises `BadInput`.
    read_arguments: Callable[[dict[str, str]], Mapping[str, object]] | None = None
    # For each device, the shapes that the bare name stands for. "" is the script's default.
    shapes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Parts of the work that are also timed alone, in the first rounds.
    probes: tuple[str, ...] = ()
    budget: float = BUDGET_SECONDS

    @property
    def is_built_in(self) -> bool:
        return self.kind == "built-in"

    @property
    def family(self) -> str:
        """The name without its arguments."""
        return self.name.partition(":")[0] if self.arguments else self.name

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that decide what it does. Built-in scripts import one another."""
        if self.is_built_in:
            return tuple(sorted(self.script.parent.glob("*.py")))
        return (self.script,)

    def argument(self, name: str, own: dict[str, str]) -> object:
        """What a side with these arguments runs with on the CPU; None if there is no such one."""
        return self.read_arguments(self.arguments | own).get(name) if self.read_arguments else None

    def runs_on(self, device: str) -> bool:
        """Whether choosing that device makes it run there."""
        return not (self.cpu_only and devices.is_accelerator(device))

    def rungs(self, device: str) -> tuple[str, ...]:
        """The stages that are timed on a device, in the order in which rungs add them."""
        extra = devices.named(device).extra_stage
        return (*self.ladder, extra) if extra and self.ladder and self.is_built_in else self.ladder

    def stages(self, device: str) -> tuple[str, ...]:
        """The same stages, in the order in which the work passes them."""
        rungs = self.rungs(device)
        return tuple(stage for stage in dict.fromkeys(self.stage_order + rungs) if stage in rungs)


@dataclass(frozen=True)
class ImageArchive:
    """A file format that packs many images. A project offers it under the topic `image_archives`.

    `--data` accepts such a file, and scripts find the data in it as `context.<attribute>`.
    """

    attribute: str
    suffix: str
    write: Callable[[Path, Iterable[bytes]], None]
    read: Callable[[Path], Listing]  # raises `BadInput` for a damaged file
