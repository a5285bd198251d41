"""Every comparison and explanation of a run, as tasks that each have a host to themselves.

On one host they are all one task. On several, a task is a group of pairs with a side in common, at
all their thread counts, since reports compare their absolute times.
"""

import math
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial

from wheelgap import cache
from wheelgap.cache import failure_reasons
from wheelgap.causes.model import Effort, Gap
from wheelgap.measure import catalog, workload_files
from wheelgap.measure.model import Side, Skipped
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.pipeline import fit_to_workers, worker_calls
from wheelgap.pipeline.executor import Worker
from wheelgap.pipeline.graph import Graph, Task
from wheelgap.pipeline.journal import Journal
from wheelgap.pipeline.planning import Plan, Timing
from wheelgap.pipeline.preparing import Ready
from wheelgap.pipeline.worker_calls import Answer
from wheelgap.system import devices, progress
from wheelgap.system.text import some

# The most pairs in one task of a cluster, and so the most that a lost worker takes with it.
# On an accelerator there is one.
_MOST_PAIRS = 6
# However far the others ran over, a timing keeps this part of an even share of the budget.
_LEAST_PART = 0.5

# The timings of one pair at each thread count, by their places in the plan.
_Series = list[int]


class Measuring:
    """The timings of a plan. `measure` may be called again when more wheels are ready."""

    def __init__(self, plan: Plan, journal: Journal, graph: Graph) -> None:
        self._plan, self._journal, self._graph = plan, journal, graph
        self._budget = Budget(plan.seconds, len(plan.timings))
        self._ready: Mapping[str, Ready] = {}
        self._inputs: dict[int, object] = {}
        self._results: dict[int, Answer] = {}

    def measure(self, ready: Mapping[str, Ready], *, is_last: bool = True) -> list[Gap]:
        """Time and explain what has not been, as far as these wheels allow. Returns those gaps."""
        self._ready, series = ready, dict[Hashable, _Series]()
        for at, timing in enumerate(self._plan.timings):
            if absent := self._absent(timing):
                if is_last:
                    name, reason = timing.job.workload, "It has no wheel."
                    self._results[at] = [Skipped(absent, name, reason, failed=True, cell=absent)]
                    self._budget.spent([at], 0)
            elif at not in self._results:
                self._inputs[at] = self._described(at)
                key = timing.pair.baseline, timing.pair.candidate_label, timing.job
                series.setdefault(key, []).append(at)
        tasks = list(map(self._task, self._groups(list(series.values()))))
        self._graph.complete(tasks)
        new = {at: result for task in tasks for at, result in task.result.items()}
        self._results |= new
        return [each for at in sorted(new) for each in new[at] if isinstance(each, Gap)]

    def results(self) -> tuple[list[Gap], list[Skipped]]:
        """In the plan's order."""
        found = [each for at in sorted(self._results) for each in self._results[at]]
        gaps = [each for each in found if isinstance(each, Gap)]
        return gaps, [each for each in found if isinstance(each, Skipped)]

    def _groups(self, series: Sequence[_Series]) -> list[list[int]]:
        """The timings of each task."""
        workers, timings = self._graph.executor.workers(), self._plan.timings
        if workers[0].in_process:
            return [[at for each in series for at in each]] if series else []
        groups = self._connected(series, len({each.host for each in workers}))
        # Only some workers have an accelerator, so its work goes first. Then come the small
        # groups, whose unused time passes to the large ones.
        return sorted(groups, key=lambda each: (not timings[each[0]].is_accelerated, len(each)))

    def _connected(self, series: Sequence[_Series], hosts: int) -> Iterator[list[int]]:
        """Series of one job that are connected by their cells. Each host gets some, if it can."""
        timings, left = self._plan.timings, list(series)
        while left:
            group = [left.pop(0)]
            job = timings[group[0][0]].job
            most = min(_MOST_PAIRS, math.ceil(len(series) / hosts))
            most = 1 if devices.is_accelerator(job.device) else most
            for member in group:
                for other in [each for each in left if timings[each[0]].job == job]:
                    if len(group) < most and _cells(timings[member[0]]) & _cells(timings[other[0]]):
                        group.append(other)
                        left.remove(other)
            yield [at for each in group for at in each]

    def _task(self, places: list[int]) -> Task[dict[int, Answer]]:
        timings = self._plan.timings
        first = timings[places[0]]
        labels = list(dict.fromkeys(timings[at].pair.candidate_label for at in places))

        def suits(workers: Sequence[Worker]) -> Sequence[Worker]:
            able = fit_to_workers.able(first, workers)
            began = [w for w in able if self._journal.has(self._inputs[places[0]], w.host)]
            return began or able

        def failed(reason: str) -> dict[int, Answer]:
            return {n: [_skipped(timings[n], reason)] for n in places}

        name = f"time {first.job.workload}: {first.pair.baseline.id} against {some(labels)}"
        return Task(name, partial(self._work, places), failed, alone=True, suits=suits)

    def _work(self, places: list[int], worker: Worker) -> dict[int, Answer]:
        plan = self._plan
        results: dict[int, Answer] = {at: [g] for at in places if (g := self._kept(at, worker))}
        self._budget.give_back(places)
        seconds, spent = self._budget.share(places), 0.0
        # The fewest threads go first, so that a side which fails there is not waited for again.
        new = sorted(set(places) - results.keys(), key=lambda at: (plan.timings[at].threads, at))

        def take(place: int, answer: Answer) -> None:
            results[new[place]] = answer
            # What a suite reads is not known, so none of its results could be taken up again.
            for gap in (g for g in answer if isinstance(g, Gap) and not g.comparison.job.suite):
                self._journal.keep(gap, self._inputs[new[place]], worker.host)

        if new:
            each, is_default = seconds / len(new), not plan.budget
            asks = [
                Ask(*self._sides(at), plan.timings[at].job, each, has_default_budget=is_default)
                for at in new
            ]
            # Swaps say more than the stages of a built-in workload, and need the time.
            # Of the other measures, only a leak bears on which wheel to ship.
            effort = Effort(
                True,
                plan.experiments,
                built_in_stages=not plan.experiments,
                other_measures=("growth",),
            )
            rules = Rules.among(len(plan.timings), plan.margin)
            try:
                spent = worker_calls.measure(worker, asks, rules, effort, take)
            except Exception as error:  # The answers so far still hold.
                reason = failure_reasons.reason(error, "measuring")
                for at in set(new) - results.keys():
                    timing = plan.timings[at]
                    results[at] = [_skipped(timing, reason)]
        self._budget.spent(places, spent)
        return results

    def _kept(self, at: int, worker: Worker) -> Gap | None:
        """An unfinished run's answer, if it still holds."""
        if not (kept := self._journal.kept(self._inputs[at], worker.host)):
            return None
        what = f"{kept.workload}, {kept.a} → {kept.b}"
        if reason := worker_calls.why_not_kept(worker, kept.comparison, self._sides(at)):
            progress.note(f"Measuring {what} again: {reason}")
            return None
        progress.note(f"Kept from the unfinished run: {what}")
        return kept

    def _described(self, at: int) -> object:
        """All that an answer depends on. A data set's folder is named by its content."""
        timing = self._plan.timings[at]
        (a, b), job = self._sides(at), timing.job
        files = (a.wheel, b.wheel, *workload_files.of(job.workload))
        data_set = job.data and catalog.data_kind(job).prepare(job.data, timing.threads).folder.name
        contents = [*map(cache.sha256, files), data_set]
        return a, b, job, contents, self._plan.margin, self._plan.budget, self._plan.experiments

    def _absent(self, timing: Timing) -> str:
        cells = (timing.pair.baseline.id, timing.pair.candidate.id)
        return next((cell for cell in cells if cell not in self._ready), "")

    def _sides(self, at: int) -> tuple[Side, Side]:
        pair, threads = self._plan.timings[at].pair, self._plan.timings[at].threads
        a, b = self._ready[pair.baseline.id].wheel, self._ready[pair.candidate.id].wheel
        args, env = pair.settings.args, pair.settings.env
        return (
            Side(a.cell, a.path, threads=threads, python=pair.baseline.runs_on, cell=a.cell),
            Side(
                pair.candidate_label,
                b.path,
                args,
                env,
                threads,
                pair.candidate.runs_on,
                cell=pair.candidate.id,
            ),
        )


def _cells(timing: Timing) -> set[str]:
    return {timing.pair.baseline.id, timing.pair.candidate_label}


def _skipped(timing: Timing, reason: str) -> Skipped:
    label, cell = timing.pair.candidate_label, timing.pair.candidate.id
    return Skipped(label, timing.job.workload, reason, failed=True, cell=cell)


class Budget:
    """A run's measuring time, shared out among its tasks as they start.

    Within a task, the planner spends the share. Time on all hosts counts together, so a cluster
    samples as much as one machine, sooner. Timings go by their places in the plan, and a share is
    held until `spent` says how much of it was used.
    """

    def __init__(self, seconds: float, timings: int) -> None:
        self._seconds, self._timings = seconds, timings
        self._held: dict[int, float] = {}
        self._lock = threading.Lock()

    def share(self, places: Sequence[int]) -> float:
        """The seconds in which to time and explain these. What others left over passes on."""
        with self._lock:
            left = self._seconds - sum(self._held.values())
            least = _LEAST_PART * self._seconds / self._timings
            each = max(left / (self._timings - len(self._held)), least)
            self._held |= dict.fromkeys(places, each)
        return each * len(places)

    def give_back(self, places: Sequence[int]) -> None:
        """For timings that start again, since their worker was lost."""
        with self._lock:
            self._held = {at: seconds for at, seconds in self._held.items() if at not in places}

    def spent(self, places: Sequence[int], seconds: float) -> None:
        with self._lock:
            self._held |= dict.fromkeys(places, seconds / len(places))
