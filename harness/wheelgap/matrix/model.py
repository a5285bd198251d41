"""The records that a matrix is read into."""

from dataclasses import dataclass, field
from pathlib import Path

from wheelgap.matrix.cell import Cell
from wheelgap.matrix.projects import UNNAMED
from wheelgap.matrix.workload_spec import WorkloadSpec


@dataclass(frozen=True)
class Settings:
    """Workload arguments and environment variables for one side, as the text that was typed."""

    args: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.args or self.env)


@dataclass(frozen=True)
class Compare:
    """One entry under `compare`. Candidates are cell ids or glob patterns."""

    baseline: str
    candidates: tuple[str, ...]
    workloads: tuple[WorkloadSpec, ...]
    settings: Settings = field(default_factory=Settings)
    name: str | None = None
    default: bool = True
    # Keyed by key, and by each workload's name.
    origins: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    device: str | None = None  # None leaves it to the run
    default_on_gpu: bool = False


@dataclass(frozen=True)
class Pair:
    """Two cells to time against each other. The settings apply to the candidate alone."""

    baseline: Cell
    candidate: Cell
    workloads: tuple[WorkloadSpec, ...]
    settings: Settings = field(default_factory=Settings)
    device: str | None = None  # None leaves it to the run

    @property
    def candidate_label(self) -> str:
        """The candidate as the command line types it: `ID@name=value,env.NAME=value`."""
        typed = [f"{name}={value}" for name, value in self.settings.args.items()]
        typed += [f"env.{name}={value}" for name, value in self.settings.env.items()]
        return f"{self.candidate.id}@{','.join(typed)}" if typed else self.candidate.id


SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Override:
    """Another severity for a gate rule or, with no severity, a waiver of it.

    A waiver with `unchecked_only` covers what the rule could not check, and no finding.
    """

    rule: str
    severity: str | None
    reason: str
    target: str = "*"
    origin: str = field(default="", compare=False)
    unchecked_only: bool = False


@dataclass(frozen=True)
class Policy:
    """What the gate is asked to check, and how it judges. Later overrides win."""

    imports: bool = False
    baseline: str | None = None
    workloads: tuple[WorkloadSpec, ...] = ()
    max_slowdown: float = 0.05
    overrides: tuple[Override, ...] = ()


@dataclass(frozen=True)
class Matrix:
    path: Path
    cells: tuple[Cell, ...]
    compare: tuple[Compare, ...]
    gate: Policy = field(default_factory=Policy)
    text: str = field(default="", compare=False, repr=False)  # the file, decoded
    project: str = UNNAMED
