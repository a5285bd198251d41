"""What was asked for, checked against the matrix and made into a plan. Nothing is downloaded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelgap import matrix, targets
from wheelgap.errors import BadInput, did_you_mean
from wheelgap.matrix import Cell, Compare, Matrix, Pair, Policy
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog
from wheelgap.measure.model import MARGIN, Job, Measuring
from wheelgap.pipeline import cluster, store
from wheelgap.system import devices
from wheelgap.system.secrets import redact
from wheelgap.targets import same_python

# The default budget: enough to time and explain a typical gap, with a floor for small matrices.
SECONDS_A_TIMING, LEAST_SECONDS = 33.0, 240.0


@dataclass(frozen=True)
class Timing:
    """One comparison to make. With `scales`, it is also made on all the cores of its worker."""

    pair: Pair
    job: Job
    threads: int
    scales: bool = False
    # Without a device that suits it, it is listed as not run, and the run goes on.
    optional: bool = False
    # It is there only by `default: DEVICE`, so nothing is downloaded unless it should fit.
    offered: bool = False

    @property
    def is_accelerated(self) -> bool:
        """Whether it runs on any device but the CPU."""
        return devices.is_accelerator(self.job.device)


@dataclass(frozen=True)
class Plan:
    """All that a run will do: the cells to get, the timings to make and the gate's policy."""

    cells: tuple[Cell, ...]
    timings: tuple[Timing, ...]
    policy: Policy
    matrix_file: Path
    out: Path
    command: str
    budget: float | None = None
    margin: float = MARGIN
    experiments: bool = True
    jobs: int | None = None
    scheduler: str | None = None
    # The ids of cells that are wanted only if a timing of theirs can be made.
    spare: frozenset[str] = frozenset()
    # The gate's baseline, if that is a cell of the matrix.
    reference: Cell | None = None
    # As in the stored run.
    candidate: str | None = None
    selection: tuple[str, ...] = ()
    matrix_text: str | None = None
    # By id, the Python whose wheel is taken for a published cell that names none.
    pythons: dict[str, str] = field(default_factory=dict)
    requirements: tuple[str, ...] = ()  # further packages, or pins, for every side that is timed

    @property
    def seconds(self) -> float:
        """For all the timing and explaining together. By default it grows with the plan."""
        return self.budget or max(SECONDS_A_TIMING * len(self.timings), LEAST_SECONDS)


@dataclass(frozen=True)
class Request:
    """The options of `wheelgap run`. With no `device`, the matrix says where to use one."""

    matrix: Path | None = None
    cells: Sequence[str] = ()
    compare: Sequence[str] = ()
    candidate: str | None = None
    workloads: Sequence[WorkloadSpec] = ()
    device: str | None = None
    threads: Sequence[int] = ()
    data: Path | None = None
    budget: float | None = None
    margin: float = MARGIN
    experiments: bool = True
    out: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None
    command: str = ""
    sustain: float | None = None
    requirements: tuple[str, ...] = ()
    select: tuple[str, ...] = ()

    def with_options(self, asked: Measuring, device: str | None) -> "Request":
        """A copy that times what is `asked`. `device` is the option as given, or `None`."""
        return replace(replace(self, **vars(asked)), device=device and asked.device)


def plan(request: Request) -> Plan:
    """The plan for a request. Raises `BadInput` if the matrix or an option cannot be used."""
    cluster.check(request.jobs, request.scheduler)
    loaded = matrix.load(request.matrix)
    _check_workloads(loaded)
    # Workloads typed in place of the matrix's are for the CPU, unless a device is typed too.
    is_left_open = not (request.device or request.workloads)
    accelerated = is_left_open or devices.is_accelerator(request.device)
    cells, spare = _cells(loaded, request, accelerated)
    pairs = matrix.pairs(loaded, cells, request.compare, accelerated=accelerated)
    if not request.workloads:
        _require_workloads(loaded, pairs)
    # Before the run is cut into jobs, so that every job takes the same wheel for a cell.
    pythons = same_python.of_cells([(pair.baseline, pair.candidate) for pair in pairs])
    selection: tuple[str, ...] = ()
    if request.candidate is not None:
        selection = tuple(cell.id for cell in cells if cell.id not in spare or request.compare)
        candidate = request.candidate.lower()
        # The `default: DEVICE` cells have no jobs of their own, so the first job answers for them.
        adopted = spare if selection[:1] == (candidate,) and not request.compare else frozenset()
        cells, pairs = _one_job(candidate, adopted, cells, pairs)
    # Looked up here, since a worker has no matrix.
    reference = targets.cell(loaded.gate.baseline, loaded.path) if loaded.gate.baseline else None
    timings = tuple(timing for pair in pairs for timing in _timings(pair, request, spare))
    catalog.check_sustain(timing.job for timing in timings)
    catalog.check_select(request.select, (timing.job for timing in timings))
    catalog.check_data(request.data, (timing.job for timing in timings))
    return Plan(
        cells=cells,
        timings=timings,
        policy=replace(loaded.gate, baseline=reference.id) if reference else loaded.gate,
        matrix_file=loaded.path,
        out=request.out or store.DEFAULT_FOLDER,
        command=redact(request.command),
        budget=request.budget,
        margin=request.margin,
        experiments=request.experiments,
        jobs=request.jobs,
        scheduler=request.scheduler,
        spare=spare,
        reference=reference,
        candidate=request.candidate and request.candidate.lower(),
        selection=selection,
        matrix_text=redact(loaded.text),
        pythons=pythons,
        requirements=request.requirements,
    )


def _cells(
    loaded: Matrix, request: Request, accelerated: bool
) -> tuple[tuple[Cell, ...], frozenset[str]]:
    """The cells, and the ids of those that were asked for only through a comparison."""
    compared = matrix.compared_cells(loaded, request.compare)
    if compared and not request.cells:
        return compared, frozenset(cell.id for cell in compared)
    cells = matrix.select(loaded, request.cells, accelerated=accelerated)
    return cells, frozenset(cell.id for cell in cells if not (request.cells or cell.default))


def _one_job(
    candidate: str, adopted: frozenset[str], cells: Sequence[Cell], pairs: Sequence[Pair]
) -> tuple[tuple[Cell, ...], tuple[Pair, ...]]:
    """Every pair has one candidate, so jobs cut this way make each comparison exactly once."""
    ids = [cell.id for cell in cells]
    if candidate not in ids:
        raise BadInput(
            f"The candidate '{candidate}' is not among the run's cells. "
            f"{did_you_mean(candidate, ids)} To bring in another, name it as a CELL too."
        )
    # A cell that is only a baseline goes with its comparisons, whichever job has them.
    baselines = {pair.baseline.id for pair in pairs} - {pair.candidate.id for pair in pairs}
    taken = {candidate, *(adopted - baselines)}
    own = tuple(pair for pair in pairs if pair.candidate.id in taken)
    needed = taken | {pair.baseline.id for pair in own}
    return tuple(cell for cell in cells if cell.id in needed), own


def _timings(pair: Pair, request: Request, spare: frozenset[str]) -> Iterator[Timing]:
    device = pair.device or request.device or devices.CPU.name
    optional = devices.is_accelerator(device) and not devices.is_accelerator(request.device)
    offered = not request.compare and bool(spare & {pair.baseline.id, pair.candidate.id})
    named = request.workloads or pair.workloads
    for name in dict.fromkeys(shape for each in named for shape in catalog.expand(each, device)):
        if not catalog.find(name).runs_on(device):
            raise BadInput(
                f"{name} does not run on the {device}: it never reads context.device. "
                "Use the cpu, or another workload."
            )
        for threads in request.threads or (1,):
            keeps_cap = not request.threads
            further = request.sustain, request.requirements, request.select
            job = Job(name, device, request.data, keeps_cap, *further)
            yield Timing(pair, job, threads, not request.threads, optional, offered)


def _require_workloads(loaded: Matrix, pairs: Sequence[Pair]) -> None:
    for pair in (pair for pair in pairs if not pair.workloads):
        entry = next(
            c for c in loaded.compare if c.baseline == pair.baseline.id and not c.workloads
        )
        raise BadInput(
            f"{entry.origins['workloads']}: There is no default workload for {loaded.project}. Add "
            "`workloads: my_script.py` to this comparison, or pass --workload. "
            f"`wheelgap init --project {loaded.project}` writes a script to start from."
        )


def _check_workloads(loaded: Matrix) -> None:
    first: dict[WorkloadSpec, Compare] = {}
    for entry in loaded.compare:
        first |= {workload: entry for workload in entry.workloads if workload not in first}
    for workload, entry in first.items():
        try:
            catalog.find(workload)
        except BadInput as error:
            raise BadInput(f"{entry.origins.get(workload.name, loaded.path)}: {error}") from None
