"""The variants that a runner times: each one's environment and variables, or why it cannot run.

A variant is a side, a hybrid of one, or one stage of its workload. It goes by its number.
"""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap import cache
from wheelgap.builders import installed
from wheelgap.environments.creating import Environment
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.errors import BadInput
from wheelgap.measure import catalog
from wheelgap.measure.model import Job, Side, Skipped
from wheelgap.measure.suites import dependencies as suite_dependencies
from wheelgap.measure.workers import imports, overlay
from wheelgap.measure.workers.overlay import LaidOut, Overlay
from wheelgap.measure.workers.worker import Broke, Unsupported, WorkerFailed
from wheelgap.measure.workers.working_folder import WorkingFolders
from wheelgap.system.disk import DiskFull
from wheelgap.system.variables import for_any_folder, for_threads, split_path

_LIST_VARIABLES = {"LD_LIBRARY_PATH", "GLIBC_TUNABLES"}


class VariantSet:
    """The variants of one job, by number. One that fails is then found in `failures`."""

    def __init__(self, job: Job) -> None:
        self.job, self.workload, self.device = job, catalog.of(job), job.runs_on
        self.turn_seconds = self.device.turn_seconds
        # A built-in workload has no use for the user's files, and writes only to its scratch.
        self.folders = None if self.workload.is_built_in else WorkingFolders()
        if suite := self.workload.suite:
            self.folders = WorkingFolders(suite.root, suite.home)
        self.sides: list[Side] = []
        self.environments: dict[int, Environment] = {}
        self.overlays: dict[int, Overlay] = {}
        self.stages: dict[int, str] = {}
        self.failures: dict[int, Skipped] = {}
        # The variants that failed in a way that a dependency's newer release could cause.
        self.may_need_older: set[int] = set()
        self._origins: dict[int, int] = {}  # the side that each hybrid or stage was made from
        self._alone: set[int] = set()  # those that may not share a process
        self._laid_out: dict[Hashable, LaidOut] = {}
        self._kept: dict[int, Path] = {}
        self._folders = contextlib.ExitStack()

    @property
    def has_spare_cores(self) -> bool:
        """Whether sides get cores that nobody expects them to use, as a command does in a shell."""
        return bool(self.workload.command) and self.job.keeps_cap

    def close(self) -> None:
        """Remove the files that were made for the variants."""
        self._folders.close()
        if self.folders:
            self.folders.close()
        self._laid_out.clear()
        self._kept.clear()

    def join(self, sides: Sequence[Side]) -> list[int]:
        """Install sides, with their dependencies resolved together, and return their variants.

        A side that an earlier call put in the same environment keeps its variant. One that cannot
        be installed gets a variant that has already failed.
        """
        typed = ":".join(side.variables.get("LD_LIBRARY_PATH", "") for side in sides)
        choices: Iterable[list[Dependencies]] = [list(map(self.job.dependencies_of, sides))]
        if self.workload.suite:
            choices = suite_dependencies.choices(self.workload.suite, self.job, sides)
        for wanted in choices:
            # On an accelerator, this also checks each wheel against the driver and architecture.
            found = installed.for_wheels(
                [side.wheel for side in sides],
                split_path(typed),
                on_device=self.device.is_accelerator,
                pythons=[side.python for side in sides],
                dependencies=wanted,
            )
            if all(isinstance(each, Environment) for each in found):
                break
        earlier = [at for at in self.environments if at not in self._origins]
        places = []
        for side, environment in zip(sides, found, strict=True):
            same = (
                n for n in earlier if (self.sides[n], self.environments[n]) == (side, environment)
            )
            if (at := next(same, None)) is not None:
                earlier.remove(at)
            elif isinstance(environment, Environment):
                at = self._add(side, environment)
            else:
                self.sides.append(side)
                self._drop(at := len(self.sides) - 1, environment.reason, failed=True)
                lacks = environment.machine_lacks
                self.failures[at] = replace(self.failures[at], machine_lacks=lacks)
            places.append(at)
        return places

    def add_hybrid(self, side: Side, like: int, changes: Overlay) -> int:
        """The variant of a side that runs in another's environment, under an overlay."""
        at = len(self.sides)
        self.overlays[at], self._origins[at] = changes, like
        return self._add(side, self.environments[like])

    def stage_of(self, side: int, stage: str) -> int:
        """The variant in which a side does the work up to a stage, or does one of the probes."""
        for at, known in self.stages.items():
            if (self._origins[at], known) == (side, stage):
                return at
        at = len(self.sides)
        self.stages[at], self._origins[at] = stage, side
        return self._add(self.sides[side], self.environments[side])

    def by_process(self, variants: Collection[int]) -> list[list[int]]:
        """The variants that have not failed, grouped by the process that can serve them."""
        groups = defaultdict(list)
        for at in sorted(set(variants) - self.failures.keys()):
            groups[self._process_of(at)].append(at)
        return list(groups.values())

    def keep_apart(self, variants: Collection[int]) -> None:
        """From now on, give each of these variants a process of its own."""
        self._alone.update(variants)

    def laid_out(self, at: int) -> LaidOut:
        """Where a variant's process runs. A hybrid's files are made once, when first needed."""
        changes = self.overlays.get(at, Overlay()).at_start
        if changes == Overlay():
            return LaidOut(self.environments[at], {})
        if (key := (self._origins[at], repr(changes))) not in self._laid_out:
            with contextlib.ExitStack() as stack:
                folder = stack.enter_context(cache.scratch())
                self._laid_out[key] = overlay.lay_out(changes, self.environments[at], folder)
                self._folders.enter_context(stack.pop_all())
        return self._laid_out[key]

    def lay_out(self, variants: Collection[int]) -> None:
        """Make the files of the hybrids among these variants. One that cannot have them fails."""
        for at in set(variants) - self.failures.keys():
            try:
                self.laid_out(at)
            except (OSError, DiskFull) as error:
                self._drop(at, f"Its environment could not be made. {error}", failed=True)

    def kept_folder(self, at: int) -> Path:
        """A variant's own folder, in which one of its processes can leave work for the next."""
        if at not in self._kept:
            self._kept[at] = self._folders.enter_context(cache.scratch())
        return self._kept[at]

    def variables(self, at: int) -> dict[str, str]:
        """A worker's whole environment."""
        side, own = self.sides[at], for_any_folder(self.sides[at].variables)
        ours = self.laid_out(at).environment.worker_variables() | for_threads(side.threads)
        ours |= self.device.variables
        joined = {
            name: f"{own[name]}:{ours[name]}" for name in _LIST_VARIABLES & own.keys() & ours.keys()
        }
        return ours | own | joined

    def arguments(self, at: int) -> dict[str, str]:
        """The workload's arguments, with a variant's own on top."""
        return self.workload.arguments | self.sides[at].arguments

    def withheld(self) -> str | None:
        """A sentence on the user's variables that the workers do not get, if there are any."""
        return imports.withheld(self.environments.values())

    def record_failure(self, variants: Sequence[int], error: WorkerFailed) -> None:
        """Mark the variant of a process as failed.

        If the process had several, the one at fault is not known, so each gets a process of its
        own.
        """
        if variants[1:]:
            self.keep_apart(variants)
        else:
            self._drop(variants[0], str(error), failed=not isinstance(error, Unsupported))
            wheel = self.environments[variants[0]].wheel
            if isinstance(error, Broke) and wheel and wheel.requirements:
                self.may_need_older.add(variants[0])

    def _process_of(self, at: int) -> Hashable:
        """Equal for variants that can share a process, which spares the cost of starting one."""
        changes, stage = self.overlays.get(at, Overlay()), self.stages.get(at)
        # On an accelerator, each further process would take its own share of the memory.
        may_share = self.workload.idle_between_turns or stage in self.workload.probes
        if at in self._alone or (changes.in_memory and not may_share):
            return at
        is_ladder = bool(stage) and not may_share
        return self._origins.get(at, at), repr((self.sides[at], changes.at_start)), is_ladder

    def _add(self, side: Side, environment: Environment) -> int:
        self.environments[at := len(self.sides)] = environment
        self.sides.append(side)
        try:
            self._check_package(environment)
            self._check_arguments(at)
        except WorkerFailed as error:
            self.record_failure([at], error)
        return at

    def _check_package(self, environment: Environment) -> None:
        wanted, held = self.workload.package, environment.module
        if wanted and environment.prefix and held != wanted:
            instead = catalog.default_for(held) or "a statement or a script of your own"
            raise Unsupported(f"It needs {wanted}, and this wheel holds {held}. Try {instead}.")

    def _check_arguments(self, at: int) -> None:
        try:
            if self.workload.read_arguments:
                self.workload.read_arguments(self.arguments(at))
        except BadInput as error:
            raise Unsupported(str(error)) from None

    def _drop(self, at: int, reason: str, *, failed: bool) -> None:
        side = self.sides[at]
        if failed and at not in self.overlays and (withheld := self.withheld()):
            reason += f"\n  {withheld}"
        self.failures[at] = Skipped.of(side, self.job.workload, reason, side.threads, failed=failed)
