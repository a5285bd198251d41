"""The rounds of one job, in one table that serves every question about its sides."""

import contextlib
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Protocol

from wheelgap.measure import comparison, outputs, schedule, statistics, stretches
from wheelgap.measure.idle_cores import Disturbance
from wheelgap.measure.model import Comparison, Job, Outputs, Pair, Side, Skipped
from wheelgap.measure.rounds import Round, Row
from wheelgap.measure.runner import Runner
from wheelgap.measure.sampling import SHORT_SECONDS, Next, Rules, Sampling
from wheelgap.measure.schedule import Costs, Wanted, worth_the_start
from wheelgap.measure.usage import soaking
from wheelgap.measure.usage.summary import Summary
from wheelgap.measure.workers import dependencies
from wheelgap.measure.workload import Probed
from wheelgap.system import progress
from wheelgap.system.text import some

# A request to a side may take its comparison's whole budget, and at least this long.
LEAST_PATIENCE_SECONDS = 30.0
# One to a hybrid gets this, and what its round should take twice over: it must not hold up others.
HYBRID_PATIENCE_SECONDS = 10.0
# A workload's probes only feed an estimate, so they are timed in the first rounds alone.
_PROBED_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Ask:
    """A request for B's speed over A's on a job. It adds `seconds` to the command's budget.

    With `boundary`, a ratio, it must also become clear on which side of that B lies.
    """

    a: Side
    b: Side
    job: Job
    seconds: float
    boundary: float | None = None
    title: str | None = None
    # B is about to be released, so it gets no second try on the dependencies of an earlier time.
    b_must_run_today: bool = False
    # The user gave no budget, so a suite takes the rounds that it needs, whatever `seconds` says.
    has_default_budget: bool = False
    whole: "Ask | None" = None  # where this is for one benchmark, the ask for its suite

    @property
    def name(self) -> str:
        """What to call the work: its `title`, or else the workload's name."""
        return self.title or self.job.workload.name


@dataclass(eq=False)
class Question:
    """An ask in a session: its sides' variants, and its verdict so far."""

    ask: Ask
    variants: tuple[int, int]
    sampling: Sampling
    outputs: Outputs | None = None
    # Both sides cap themselves at one thread, so the ask on one thread answers this one too.
    is_repeat: bool = False
    first_failure: Skipped | None = None  # on the newest dependencies, if it has older ones now
    doubt: Skipped | None = None  # why its sides' times cannot be compared


class FollowUp(Protocol):
    """Further questions about a session's sides, which are timed in the same rounds."""

    def wanted(self) -> Sequence[Wanted]:
        """What it would have in the next round, the most important first."""

    def learn(self, running: Round) -> None:
        """Take in the table's last row, while that round's processes are still alive."""


class Session:
    """Runs rounds of one job, and keeps each one's times as a row of `table`.

    `spent` counts the seconds of its rounds and of reasoning about them, but not of installs.
    """

    def __init__(self, job: Job, threads: int, rules: Rules, runner: Runner | None = None) -> None:
        self.runner, self.rules = runner or Runner((), job, threads=threads), rules
        self.costs = Costs(self.runner)
        self.table: list[Row] = []
        self.questions: list[Question] = []
        self.follow_up: FollowUp | None = None
        self.spent = 0.0
        self._deadline = 0.0
        self._disturbance = Disturbance()
        self._retried: set[Question] = set()

    def add(self, ask: Ask) -> Question:
        """The question for an ask. Rounds that its sides have had already count for it."""
        a, b = self.runner.join((ask.a, ask.b))
        for each in self.questions:
            if (each.variants, each.ask.boundary) == ((a, b), ask.boundary):
                return each
        is_idle = self.runner.workload.idle_between_turns
        sampling = Sampling(self.rules, ask.seconds, ask.boundary, has_no_background=is_idle)
        question = Question(ask, (a, b), sampling)
        self.questions.append(question)
        for row in self.table:
            count(question.sampling, question.variants, row)
        self._check_counts(question)
        return question

    def work(self, seconds: float) -> None:
        """Run rounds until nothing is open that the seconds suffice for.

        Each comparison gets its first round however short the time.
        """
        self._deadline = monotonic() + seconds
        self._try_older_dependencies()  # a new question's sides may have failed for an earlier one
        asks = [each.ask for each in self.questions]
        first, *others = dict.fromkeys(side.label for ask in asks for side in (ask.a, ask.b))
        with progress.step(
            f"Timing {asks[0].name}: {first} against {some(others or [first], 2)}",
            lambda: self._progress(seconds)[0],
            lambda: self._progress(seconds)[1],
        ):
            while wanted := self._next_round():
                self._round(wanted)
                self._try_older_dependencies()
        self.spent += seconds - self.left

    @property
    def left(self) -> float:
        """The seconds that remain of the present `work`."""
        return self._deadline - monotonic()

    @property
    def is_open(self) -> bool:
        """Whether it would go on, given the time."""
        deadline, self._deadline = self._deadline, math.inf
        try:
            return bool(self._next_round())
        finally:
            self._deadline = deadline

    @contextlib.contextmanager
    def uncounted(self) -> Iterator[None]:
        """The block's time, as of an install or a build, is not taken from the budget."""
        started = monotonic()
        try:
            yield
        finally:
            self._deadline += monotonic() - started

    def failure(self, question: Question) -> Skipped | None:
        """Why a question can get no more samples, if a side has failed or they do not compare."""
        return next(filter(None, map(self.runner.failures.get, question.variants)), question.doubt)

    def result(self, question: Question) -> Comparison | Skipped:
        """A question's result so far. A side that fails after the verdict does not undo that."""
        sampling = question.sampling
        if (failure := self.failure(question)) and (
            question.doubt or not sampling.raw or sampling.wanted(lambda _: True)
        ):
            if (first := question.first_failure) and not sampling.raw:
                return replace(first, reason=f"{first.reason}\n  {dependencies.OLDER_FAILED_TOO}")
            return failure
        probed = [self._probed(at) for at in question.variants]
        pair, compared = question.variants, self._outputs(question)
        usage = Summary(self.table, pair)
        return comparison.of(self.runner, pair, sampling, compared, probed, self.spent, usage)

    def results(self, ask: Ask, question: Question) -> Iterator[tuple[Ask, Comparison | Skipped]]:
        """Every result that an ask gets, each after the ask that it answers. Here that is one."""
        yield ask, self.result(question)

    def _progress(self, seconds: float) -> tuple[str, float | None]:
        """How far the present `work` has got: in words, and as a part of its seconds."""
        return f"round {len(self.table) + 1}", min(
            1 - self.left / seconds, 1
        ) if seconds > 0 else None

    def _next_round(self) -> list[Wanted]:
        further = self.follow_up.wanted() if self.follow_up else ()
        waiting = sorted(self._living(), key=lambda each: len(each.sampling.raw))
        verdicts = list(filter(None, map(self._wanted, waiting)))
        seconds = max((each.seconds for each in (*verdicts, *further)), default=0.0)
        stretch = next(filter(None, (each.stretch for each in further)), None)

        def cost(variants: frozenset[int]) -> float:
            return (
                self.costs.seconds(variants, seconds, stretch)
                if self.costs.fits(variants)
                else math.inf
            )

        # A verdict has seen to the time for its own next round, so only room can be lacking.
        chosen = schedule.choose(verdicts[1:], cost, math.inf, after=verdicts[:1])
        return schedule.choose(further, cost, self.left, after=chosen)

    def _living(self) -> list[Question]:
        return [each for each in self.questions if not self.failure(each) and not each.is_repeat]

    def _wanted(self, question: Question) -> Wanted | None:
        sampling, variants = question.sampling, {*question.variants}
        if len(sampling.raw) < _PROBED_ROUNDS:
            variants.update(at for side in question.variants for at in self._probes(side).values())
        seconds = sampling.turn_seconds(1.0)
        found = sampling.wanted(
            lambda long: self.costs.seconds(variants, seconds, long) <= self.left
        )
        if not found and self._awaits_second_outputs(question):
            found = Next(None, 1)
        seconds = min(seconds, SHORT_SECONDS)
        return Wanted(frozenset(variants), found.rounds, seconds, found.stretch) if found else None

    def _round(self, wanted: Sequence[Wanted]) -> None:
        runner, variants = self.runner, {at for each in wanted for at in each.variants}
        seconds, failures = max(each.seconds for each in wanted), len(runner.failures)
        runner.patience = max(LEAST_PATIENCE_SECONDS, *(q.ask.seconds for q in self.questions))
        runner.hybrid_patience = HYBRID_PATIENCE_SECONDS + 2 * self.costs.seconds(variants, seconds)
        with runner.started(variants) as running:
            # An accelerator's first start compiles kernels, which a cache spares later ones.
            is_compiling = runner.device.is_accelerator and not self.table
            self._deadline += runner.start_seconds * is_compiling
            is_usual = not is_compiling and len(runner.failures) == failures
            running.leave_out(self._repeating(running))
            seconds = max(seconds, worth_the_start(runner.start_seconds, variants))
            # Only a round with hybrids has so many turns that it is worth a little more noise.
            has_hybrids = not variants.isdisjoint(runner.overlays)
            running.take_turns(variants, seconds, self._disturbance if has_hybrids else None)
            self._lengthen(running)
            self.costs.learn(running, runner.start_seconds if is_usual else None)
            runner.observe(running)
            self._stretch(running, wanted)
            running.read_usage(variants)
            self._soak(running)
            runner.take_samples(running, self._unsampled(running))
            self.table.append(running.row)
            for question in self.questions:
                count(question.sampling, question.variants, running.row)
                self._check_counts(question)
            if self.follow_up:
                self.follow_up.learn(running)

    def _try_older_dependencies(self) -> None:
        """Move each question that has failed before its first sample to older dependencies."""
        for each in self.questions:
            if each.sampling.raw or each in self._retried or not (failure := self.failure(each)):
                continue
            self._retried.add(each)
            with self.uncounted():
                variants = dependencies.older_variants(
                    self.runner, each.variants, b_must_run_today=each.ask.b_must_run_today
                )
            if variants:
                each.variants, each.first_failure = variants, failure

    def _check_counts(self, question: Question) -> None:
        ask, pairs = question.ask, question.sampling.raw
        reason, (one, other) = None, map(self.runner.methods.get, question.variants)
        if self.runner.workload.kind == "script":
            reason = comparison.why_counts_differ(ask.a, ask.b, pairs, self.rules.margin)
        elif one != other:
            reason = comparison.why_methods_differ(ask.a, ask.b, pairs)
        if reason:
            question.doubt = Skipped.of(ask.b, ask.job.workload, reason, ask.b.threads)

    def _repeating(self, running: Round) -> set[int]:
        """Mark the questions that turn out to be repeats. Returns the variants only they have."""
        granted = {at: each.granted for at, each in running.processes.items()}
        for each in self.questions:
            if each.ask.job.keeps_cap and each.ask.a.threads > 1:
                each.is_repeat |= all(granted.get(at) == 1 for at in each.variants)
        repeats = {at for each in self.questions if each.is_repeat for at in each.variants}
        return repeats - {
            at for each in self.questions if not each.is_repeat for at in each.variants
        }

    def _lengthen(self, running: Round) -> None:
        """Give more turns to the open comparisons whose sides are close."""
        variants, seconds = set[int](), 0.0
        for question in self._living():
            times = running.row.per_item(question.variants)
            if len(times) == 2 and question.sampling.wanted(lambda _: True):
                a, b = times.values()
                if (own := question.sampling.turn_seconds(a / b)) > SHORT_SECONDS:
                    variants, seconds = variants | {*question.variants}, max(seconds, own)
        running.take_turns(variants, seconds)

    def _stretch(self, running: Round, wanted: Sequence[Wanted]) -> None:
        """Give each variant one stretch: alone if any question needs that, or else at once."""
        asking = [(each.stretch, each.variants) for each in wanted if each.stretch]
        if not asking:
            return
        longest = max((stretch for stretch, _ in asking), key=lambda each: each.seconds)
        variants = {at for _, own in asking for at in own} - self.runner.stages.keys()
        alone = {at for stretch, own in asking if not stretch.at_once for at in own} & variants
        # Each round reverses the order of the one before, which cancels a steady drift.
        last = next((row.stretches for row in reversed(self.table) if row.stretches), {})
        order = dict.fromkeys([*reversed(last), *random.sample(sorted(variants), len(variants))])
        for own, at_once in (alone, False), (variants - alone, True):
            running.stretch([at for at in order if at in own], replace(longest, at_once=at_once))

    def _soak(self, running: Round) -> None:
        """Find out whether a side that grows levels off, once it has had a stretch to do so."""
        for question in self._living():
            pair, sampling = question.variants, question.sampling
            had_stretch = sampling.stretches or running.row.stretches.keys() >= {*pair}
            if had_stretch and running.row.usage.keys() >= {*pair}:
                usage = Summary([*self.table, running.row], pair)
                if usage.needs_soak and (found := usage.growing):
                    soaking.soak(running, pair, pair[found[0]], found[1], question.ask.seconds)

    def _unsampled(self, running: Round) -> set[int]:
        """The variants whose output is to be taken in this round."""
        runner, living = self.runner, self._living()
        due = running.processes.keys() - runner.stages.keys() - runner.samples.keys()
        # Outputs that differ count only if each side repeats its own in a second process.
        for question in (q for q in living if q.sampling.raw and not self._outputs(q).equal):
            once = {at for at in question.variants if len(runner.samples[at]) == 1}
            if once := once & running.processes.keys():
                due |= once
                question.outputs = None
        return due

    def _awaits_second_outputs(self, question: Question) -> bool:
        """Whether its outputs differ, which is worth a second round however short the time."""
        taken = [each for at in question.variants for each in self.runner.samples[at]]
        are_read = not any(isinstance(each, str) for each in taken)
        return len(question.sampling.raw) == 1 and are_read and not self._outputs(question).equal

    def _outputs(self, question: Question) -> Outputs:
        a, b = (self.runner.samples[at] for at in question.variants)
        question.outputs = question.outputs or outputs.compare(a, b)
        return question.outputs

    def _probes(self, side: int) -> dict[str, int]:
        return {name: self.runner.stage_of(side, name) for name in self.runner.workload.probes}

    def _probed(self, side: int) -> Probed:
        """A side's times in the rounds that had its probes."""
        variants = dict([(None, side), *self._probes(side).items()])
        found = (row.per_item(variants.values()) for row in self.table if len(variants) > 1)
        return [
            {name: times[at] for name, at in variants.items()}
            for times in found
            if len(times) == len(variants)
        ]


def count(sampling: Sampling, variants: tuple[int, int], row: Row) -> None:
    """Add a row to a comparison's samples, if both of its sides ran in it."""
    if row.turns.keys() >= {*variants}:
        a, b = turns = row.aligned(variants)
        seconds = statistics.seconds_per_item(turns)
        long = [row.stretches[at] for at in variants if at in row.stretches]
        stretch = stretches.pair(long[0], long[1]) if len(long) == 2 else None
        sampling.add(Pair(seconds[0], seconds[1], tuple(a), tuple(b)), stretch)
