"""A run's tasks, and which worker gets each, when.

Tasks are placed here and not by Dask, which knows nothing of the workers' caches, and cannot keep
the other workers of a host idle during a timing.
"""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, Generic

from wheelgap.cache import failure_reasons
from wheelgap.errors import EnvironmentLacks
from wheelgap.pipeline.executor import Executor, InProcess, Lost, Result, Worker
from wheelgap.report.run_record import Placement
from wheelgap.system import progress

# A task that has lost this many workers is probably what kills them.
ATTEMPTS = 3
# Long enough for a supervisor to start a lost worker again.
PATIENCE_SECONDS = 30.0
_LOOK_FOR_WORKERS_SECONDS = 1.0
_MOST_THREADS = 1024


@dataclass(eq=False)
class Task(Generic[Result]):
    """`work` runs in this process, and hands its heavy part to the worker that it is given."""

    name: str
    work: Callable[[Worker], Result]
    # Makes a result of the reason for a failure. Without it, a failure ends the run.
    failed: Callable[[str], Result] | None = None
    needs: Sequence["Task[Any]"] = ()
    # Nothing else runs on its host meanwhile.
    alone: bool = False
    # Which of the living workers may take it.
    suits: Callable[[Sequence[Worker]], Sequence[Worker]] = list
    # Tasks with one affinity go to one worker, for as long as it lives.
    affinity: Hashable = None

    done: bool = field(default=False, init=False)
    result: Result = field(init=False, repr=False)
    lost: list[str] = field(default_factory=list, init=False)


@dataclass(frozen=True)
class _Attempt:
    task: Task[Any]
    worker: Worker
    started: float


class Graph:
    """Runs batches of tasks on an executor's workers, and records where each task ran."""

    def __init__(self, executor: Executor | None = None) -> None:
        self.executor = executor or InProcess()
        self.placements: list[Placement] = []
        self.used: dict[str, Worker] = {}
        self._began = time.monotonic()
        self._waiting: list[Task[Any]] = []
        self._running: dict[Future[Any], _Attempt] = {}
        self._homes: dict[Hashable, Worker] = {}
        self._unsuited_since: dict[Task[Any], float] = {}

    def complete(self, tasks: Sequence[Task[Any]]) -> None:
        """Give each task its result. Of those that could start, the earlier in the list does."""
        self._waiting = list(tasks)
        with ThreadPoolExecutor(_MOST_THREADS) as pool:
            try:
                while self._waiting or self._running:
                    for attempt in self._placed():
                        self._running[_begin(attempt, pool)] = attempt
                    self._collect()
            except BaseException:
                with self.executor.interrupting():
                    pool.shutdown(cancel_futures=True)
                raise

    def _placed(self) -> Iterator[_Attempt]:
        workers = self.executor.workers()
        idle = self._idle(workers)
        for task in list(self._waiting):
            if not idle:
                return
            if all(need.done for need in task.needs) and (worker := self._choose(task, workers)):
                self._waiting.remove(task)
                if task.affinity is not None:
                    self._homes[task.affinity] = worker
                yield _Attempt(task, worker, self._clock())
                idle = self._idle(workers)

    def _idle(self, workers: Sequence[Worker]) -> list[Worker]:
        busy = [attempt.worker for attempt in self._running.values()]
        taken = {each.worker.host.kernel for each in self._running.values() if each.task.alone}
        return [each for each in workers if each not in busy and each.host.kernel not in taken]

    def _choose(self, task: Task[Any], workers: Sequence[Worker]) -> Worker | None:
        if not (able := task.suits(workers)):
            since = self._unsuited_since.setdefault(task, self._clock())
            if self._clock() - since >= PATIENCE_SECONDS:
                self._waiting.remove(task)
                _fail(task, EnvironmentLacks(f"No worker is left that can {task.name}."))
            return None
        if (home := self._homes.get(task.affinity)) and home in able:
            able = [home]
        load = Counter(attempt.worker.host.kernel for attempt in self._running.values())
        free = [each for each in self._idle(able) if not (task.alone and load[each.host.kernel])]
        return min(free, key=lambda each: load[each.host.kernel], default=None)

    def _collect(self) -> None:
        if self._waiting and not self._running:
            time.sleep(min(_LOOK_FOR_WORKERS_SECONDS, PATIENCE_SECONDS))
        for future in wait(self._running, _LOOK_FOR_WORKERS_SECONDS, FIRST_COMPLETED).done:
            attempt = self._running.pop(future)
            task, worker = attempt.task, attempt.worker
            try:
                task.result, task.done = future.result(), True
            except Lost as loss:
                self._retry(task, worker, loss)
            except Exception as error:
                _fail(task, error)
            if task.done and not worker.in_process:
                self.used[worker.name] = worker
                span = attempt.started, self._clock()
                self.placements.append(Placement(task.name, worker.name, *span, tuple(task.lost)))

    def _retry(self, task: Task[Any], worker: Worker, loss: Lost) -> None:
        task.lost.append(worker.name)
        self._unsuited_since.pop(task, None)
        if len(task.lost) < ATTEMPTS:
            progress.note(f"Lost {worker.name} ({loss}); trying again to {task.name}.")
            self._waiting.insert(0, task)
        else:
            reason = (
                f"Gave up trying to {task.name}: a worker died at each of {ATTEMPTS} attempts "
                f"(last {worker.name}: {loss}). It may need more memory than they have."
            )
            _fail(task, EnvironmentLacks(reason))

    def _clock(self) -> float:
        return round(time.monotonic() - self._began, 3)


def _begin(attempt: _Attempt, pool: ThreadPoolExecutor) -> Future[Any]:
    if not (attempt.task.alone and attempt.worker.in_process):
        return pool.submit(attempt.task.work, attempt.worker)
    # In this thread, Ctrl-C stops a timing before it can take its dying sides for a result.
    future: Future[Any] = Future()
    try:
        future.set_result(attempt.task.work(attempt.worker))
    except Exception as error:
        future.set_exception(error)
    return future


def _fail(task: Task[Any], error: Exception) -> None:
    if not task.failed:
        raise error
    task.result, task.done = task.failed(failure_reasons.reason(error, task.name)), True
