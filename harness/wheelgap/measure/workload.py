"""What the core needs to know of a workload. A plug-in's `Project` lists its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import BUDGET_SECONDS, Feeding, Observed, Sustaining
from wheelgap.measure.suites.model import Suite
from wheelgap.system import devices

# The worker, and the scripts that it loads for a statement or a hybrid.
SCRIPTS = Path(__file__).parents[1] / "workloads"

# For each of a side's rounds, the seconds per item of each probe and of the whole workload (None).
Probed = Sequence[Mapping[str | None, float]]
# Takes a side, its seconds per item, its probes' times and the rate given with --sustain.
ThreadEstimator = Callable[
    [Observed, float, Probed, float | None], tuple[Feeding | None, Sustaining | None]
]


@dataclass(frozen=True)
class Workload:
    """A script for the worker, with what must be known before it runs.

    `name` is what --workload takes, and `script` the file that defines `turn`. `package` is the
    name by which the wheel's module is imported, as in `yaml` for PyYAML. The comments in this
    class explain the other fields.

    >>> Workload("load", Path(__file__).with_name("load.py"), package="yaml", is_default=True)
    """

    name: str
    script: Path
    package: str | None = None  # the module that the wheel must supply
    item: str = "item"  # what its turns count
    kind: Literal["built-in", "script", "statement", "command", "suite"] = "built-in"
    statement: WorkloadSpec | None = None  # for that kind
    command: str | None = None  # likewise
    suite: Suite | None = None  # likewise, also where it is one benchmark of the suite
    # It is what a wheel of that package is timed on when no workload is named.
    is_default: bool = False
    # Likewise for an interpreter that has the package, among whatever else is installed there.
    is_interpreter_default: bool = False
    data: str | None = None  # the name of the `DataKind` that it reads
    cpu_only: bool = False
    # The stages in the order in which the work passes them, and in which the ladder adds them
    # one by one to time each. The first may be left out if the two are the same.
    stage_order: tuple[str, ...] = ()
    ladder: tuple[str, ...] = ()
    # It is known to use the threads that it is given, so by default it is also timed on all cores.
    uses_threads: bool = True
    # Finds, in the worker's output, how many threads the library agreed to use. Where the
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
    # With it, --sustain can be given, and results say how many threads each side needs.
    estimate_threads: ThreadEstimator | None = None
    budget: float = BUDGET_SECONDS

    def __post_init__(self) -> None:
        if self.is_built_in and not (isinstance(self.script, Path) and self.script.is_file()):
            raise ValueError(f"the workload {self.name} needs the Path of a script: {self.script}")

    @property
    def is_built_in(self) -> bool:
        """Whether a plug-in offers it, and it is not the user's own code."""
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
