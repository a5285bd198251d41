"""The rounds of a suite. In each, fresh processes go through the benchmarks that are still open."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic

from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import comparison
from wheelgap.measure.model import CONFIDENCE, Comparison, Job, Outputs, Skipped
from wheelgap.measure.rounds import Round, Row
from wheelgap.measure.sampling import Next, Rules
from wheelgap.measure.schedule import Wanted
from wheelgap.measure.session import LEAST_PATIENCE_SECONDS, Ask, Question, Session, count
from wheelgap.measure.suites import finding
from wheelgap.measure.suites.model import MARK
from wheelgap.measure.suites.runner import SuiteRunner
from wheelgap.measure.suites.screening import Benchmark, ErrorRate, Screening
from wheelgap.measure.usage import soaking
from wheelgap.measure.usage.summary import Summary
from wheelgap.system.text import counted, some

NOT_COMPARED = Outputs(None, None, "outputs are left to the benchmark's own assertions")
# While suspects are open, the others are screened further only if this many such rounds fit.
_ROUNDS_FOR_SUSPECTS = 6
# One benchmark may hold up a suite for this part of its budget.
_PATIENT_PART = 0.25
# Growth makes a suspect once it has been seen on one side in this many rounds.
_ROUNDS_OF_GROWTH = 2


@dataclass(eq=False)
class _Entry:
    """One benchmark of a question. `table` has what each round saw of its memory."""

    name: str
    question: Question
    state: Benchmark
    table: list[Row] = field(default_factory=list)
    seconds: float = 0.0


@dataclass(frozen=True)
class _Due(Wanted):
    entry: _Entry | None = None  # none while the question's benchmarks are not listed yet


class SuiteSession(Session):
    """A question here is about a whole suite, and `results` has an answer for each benchmark."""

    runner: SuiteRunner

    def __init__(self, job: Job, threads: int, rules: Rules) -> None:
        super().__init__(job, threads, rules, SuiteRunner((), job, threads=threads))
        self._entries: dict[Question, dict[str, _Entry]] = {}
        self._error_rates: dict[Question, ErrorRate] = {}
        self._round_seconds = 0.0
        self._done = self._due = 0  # benchmarks, in this round

    def results(self, ask: Ask, question: Question) -> Iterator[tuple[Ask, Comparison | Skipped]]:
        """Each benchmark's result, after an ask for it alone; or why the whole suite has none."""
        if failure := self.failure(question):
            yield ask, failure
            return
        found = {name: self._result(entry) for name, entry in self._entries[question].items()}
        # A suite of which nothing was compared excuses nothing.
        is_timed = any(isinstance(each, Comparison) for each in found.values())
        for name, result in found.items():
            own = replace(ask, job=self._job(name), whole=ask)
            if isinstance(result, Skipped) and not is_timed:
                result = replace(result, is_excused=False)
            yield own, result

    def _next_round(self) -> list[Wanted]:
        living = self._living()
        due: list[Wanted] = [_Due(frozenset(q.variants)) for q in living if q not in self._entries]
        for question in filter(self._entries.__contains__, living):
            due += self._due_of(question)
        return due

    def _due_of(self, question: Question) -> Iterator[_Due]:
        entries = [each for each in self._entries[question].values() if self._can_run(each)]
        self._error_rates[question].confirm([each.state for each in entries])
        is_thrifty, variants = question.ask.has_default_budget, frozenset(question.variants)
        wanted = {e: n for e in entries if (n := e.state.wanted(is_thrifty=is_thrifty))}
        has_suspects = any(each.state.confirming for each in wanted)
        is_short = (
            has_suspects and self._left(question) < _ROUNDS_FOR_SUSPECTS * self._round_seconds
        )
        wanted = {
            entry: found
            for entry, found in wanted.items()
            if self._has_time_for(entry) and not (is_short and entry.state.is_screened)
        }
        if not wanted and not variants <= self.runner.observed.keys():
            # Times count only once a process has lived to say what it imported.
            wanted = dict.fromkeys(entries[:1], Next(None, 1))
        for entry, found in wanted.items():
            yield _Due(variants, found.rounds, entry.state.seconds, found.stretch, entry=entry)

    def _can_run(self, entry: _Entry) -> bool:
        return not any(self.runner.obstacle(at, entry.name) for at in entry.question.variants)

    def _has_time_for(self, entry: _Entry) -> bool:
        """Each benchmark gets its first round however short the time."""
        return not entry.state.screening.raw or self._left(entry.question) > 0

    def _left(self, question: Question) -> float:
        return math.inf if question.ask.has_default_budget else self.left

    def _round(self, wanted: Sequence[Wanted]) -> None:
        runner, began = self.runner, monotonic()
        patient = (_PATIENT_PART * each.ask.seconds for each in self.questions)
        runner.patience = max(LEAST_PATIENCE_SECONDS, *patient)
        due, variants = self._by_benchmark(wanted), {at for each in wanted for at in each.variants}
        self._done = 0
        # A process that is lost costs the round a new start, and only that one benchmark.
        while variants:
            with runner.collected(variants, due) as running:
                if new := [each for each in self._living() if each not in self._entries]:
                    self._entries |= {each: self._list(each) for each in new}
                    due = self._by_benchmark(self._next_round())
                self._due = self._done + len(due)
                self._go_through(running, due)
            due = self._by_benchmark([each for own in due.values() for each in own])
            variants = {at for own in due.values() for each in own for at in each.variants}
        self.table.append(Row())
        self._round_seconds = monotonic() - began

    def _by_benchmark(self, wanted: Sequence[Wanted]) -> dict[str, list[_Due]]:
        found: dict[str, list[_Due]] = {}
        for each in wanted:
            if isinstance(each, _Due) and each.entry and not self.failure(each.entry.question):
                found.setdefault(each.entry.name, []).append(each)
        return found

    def _list(self, question: Question) -> dict[str, _Entry]:
        """The chosen benchmarks of either side, and the files of which neither got any."""
        runner, ask, suite = self.runner, question.ask, self.runner.suite
        known = [
            n for at in question.variants[::-1] for n in (*runner.listed[at], *runner.obstacles[at])
        ]
        benchmarks = [name for name in dict.fromkeys(known) if MARK in name]
        files = {name.partition(MARK)[0] for name in benchmarks}
        unread = [name for name in dict.fromkeys(known) if MARK not in name and name not in files]
        chosen = [name for name in benchmarks if suite.has(name, ask.job.select)]
        chosen += [name for name in unread if not chosen or suite.has(name, ask.job.select)]
        if not chosen and benchmarks:
            raise BadInput(
                f"None of the {counted(len(benchmarks), 'benchmark')} in {suite.typed} matches "
                f"{some([each for each in (suite.within, *ask.job.select) if each])}. Give a part "
                f"of a name, in which * stands for anything. They are "
                f"{some(list(map(suite.name_of, benchmarks)), 3)}."
            )
        if not chosen:
            raise BadInput(
                f"{suite.tool} finds no benchmark in {suite.typed}. {finding.HOW_TO_WRITE_ONE}"
            )
        self._error_rates[question] = ErrorRate(self.rules)
        # Whatever the gate asks of the others, a benchmark passes or not by its own interval.
        rules = replace(self.rules, confidence=CONFIDENCE)
        return {
            name: _Entry(name, question, Benchmark(Screening(rules, boundary=ask.boundary)))
            for name in chosen
        }

    def _go_through(self, running: Round, due: dict[str, list[_Due]]) -> None:
        """Time the benchmarks, and take them out of `due`, until a process is lost."""
        variants = {name: {at for each in own for at in each.variants} for name, own in due.items()}
        is_first = any(not e.entry.state.screening.raw for o in due.values() for e in o if e.entry)
        began = monotonic()
        for name, inner in self.runner.go_through(running, variants):
            own = due.pop(name)
            ready = [each for each in own if each.variants <= inner.processes.keys()]
            timed = {at for each in ready for at in each.variants}
            inner.take_turns(timed, max((each.seconds for each in ready), default=0.0))
            self._stretch(inner, ready)
            inner.read_usage(timed)
            entries = [each.entry for each in own if each.entry]
            for entry in entries:
                if all(map(inner.row.turns.get, entry.question.variants)):
                    count(entry.state.sampling, entry.question.variants, inner.row)
                    self._watch_memory(entry, inner)
                else:  # A benchmark that hangs must not use up the others' time.
                    self._deadline += (monotonic() - began) / len(entries)
                entry.seconds += monotonic() - began
            self._done, began = self._done + 1, monotonic()
            if not is_first and not any(map(self._has_time_for, entries)):
                due.clear()
                self.runner.stop()

    def _watch_memory(self, entry: _Entry, inner: Round) -> None:
        """Make a suspect of a benchmark in which a side grows, and then see if that levels off."""
        pair, state = entry.question.variants, entry.state
        entry.table.append(Row(usage=inner.row.usage))
        usage = Summary(entry.table, pair)
        if not usage.needs_soak or not (found := usage.growing):
            return
        each_round = (Summary([row], pair).growing for row in entry.table)
        state.grows = sum(each[0] == found[0] for each in each_round if each) >= _ROUNDS_OF_GROWTH
        if state.sampling.stretches and inner.row.usage.keys() >= {*pair}:
            soaking.soak(inner, pair, pair[found[0]], found[1], state.sampling.budget)

    def _result(self, entry: _Entry) -> Comparison | Skipped:
        runner, pair, job = self.runner, entry.question.variants, self._job(entry.name)
        on_a, on_b = (runner.obstacle(at, entry.name) for at in pair)
        if found := on_a if on_a and (not on_b or on_a.failed >= on_b.failed) else on_b:
            side = runner.sides[pair[found is on_b]]
            skipped = Skipped.of(
                side, job.workload, found.reason, side.threads, failed=found.failed
            )
            # What A cannot run is new, and what both leave out is meant to be left out.
            return replace(skipped, is_excused=found is on_a and not (on_b and found.failed))
        usage, sampling = Summary(entry.table, pair), entry.state.result()
        made = comparison.of(runner, pair, sampling, NOT_COMPARED, ([], []), entry.seconds, usage)
        return replace(made, workload=job.workload.name, job=job)

    def _job(self, benchmark: str) -> Job:
        """The benchmark as an ordinary workload."""
        job = self.runner.job
        return replace(
            job, workload=WorkloadSpec(self.runner.suite.name_of(benchmark)), suite=job.workload
        )

    def _progress(self, seconds: float) -> tuple[str, float | None]:
        return f"round {len(self.table) + 1}, {self._done} of {self._due} benchmarks", None

    def _try_older_dependencies(self) -> None:
        """Older ones would be no more likely to run a suite that was written for today's."""
