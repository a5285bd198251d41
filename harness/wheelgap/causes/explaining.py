"""Explains gaps: profiles both sides, lists the differences, swaps them, and names the causes.

All of it happens in the rounds that establish the gap. One that looks large is begun on at once.
A gap in growth, peak memory or start-up takes the same steps, with no profile.
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic

from wheelgap.cache import failure_reasons
from wheelgap.causes import conclusion, differences, profiles, proofs, ranking, stages
from wheelgap.causes.blame import Evidence
from wheelgap.causes.difference import A, B, Difference, Sides
from wheelgap.causes.hybrid_runs import GapTimings, HybridRuns
from wheelgap.causes.inside.descent import Allowance, Descent, Shared
from wheelgap.causes.knowledge import DeviceProfile, profiler_of
from wheelgap.causes.model import Effort, Gap, OtherGap, Profile, SlowImport
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.causes.profiling.profiler import Profiler
from wheelgap.causes.search import Search
from wheelgap.causes.shares import FEWEST_ROUNDS, Variants
from wheelgap.causes.usage import excesses, imports
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.measure import schedule, stretches
from wheelgap.measure.model import Comparison, Excess, OtherMeasure, Skipped
from wheelgap.measure.planner import Planner
from wheelgap.measure.rounds import Round
from wheelgap.measure.sampling import SHORT_SECONDS, is_large
from wheelgap.measure.schedule import Wanted
from wheelgap.measure.session import Ask, Question, Session
from wheelgap.measure.usage.summary import Summary
from wheelgap.system import progress

# The seconds of turns for each hybrid in one round, unless every gap is large.
SECONDS_A_HYBRID = 0.3
# About what it takes to profile two sides, and to list their differences.
_PROFILE_SECONDS = 4.0
# A gap that looks this large before its verdict is begun on at once, so that its swaps share the
# rounds that the verdict needs anyway.
_PROMISING_RATIO = 1.1
# Beside a gap in speed, one in peak memory or start-up gets this part of the budget, afterwards.
_PART_FOR_LESSER = 0.15
# A start-up that may differ is worth this many rounds to find out.
_ROUNDS_FOR_START = 8
OUT_OF_TIME = "Not explained, since the time was used up. Raise --budget."


@dataclass(eq=False)
class _OpenGap:
    """What is known of one gap while it is being explained. Each step fills in a field."""

    question: Question
    comparison: Comparison  # replaced by the final one, whose slower side is the same
    excess: Excess | None = None  # the gap, if it is not in speed
    imports: tuple[SlowImport, ...] = ()
    profiles_taken: int = 0
    on_device: DeviceProfile | None = None
    differences: Sequence[Difference] | None = None
    search: Search | None = None
    descent: Descent | None = None
    notes: list[str] = field(default_factory=list)
    is_given_up: bool = False

    @property
    def variants(self) -> Variants:
        return self.question.variants

    def wanted(self, seconds: float, stretch: stretches.Length | None = None) -> list[Wanted]:
        """The swaps of its differences, and then those inside its causes."""
        own = self.search.wanted() if self.search else []
        inside = self.descent.wanted(seconds, stretch) if self.descent else []
        return [*(replace(each, seconds=seconds, stretch=stretch) for each in own), *inside]


def explain(
    planner: Planner,
    asks: Sequence[Ask],
    effort: Effort,
    kept: dict[Ask, list[proofs.Proof]] | None = None,
) -> Iterator[tuple[Ask, Gap | Skipped | None]]:
    """Time each pair of sides, and explain its gap as far as `effort` says.

    Yields each ask as it is answered: with its gap, with `Skipped` if a side failed, or with None
    if there was no time for it. An error in explaining is a note of the gap, and is not raised.
    The swaps that confirmed each gap's causes are put in `kept`. No ask may be on a whole suite.
    """
    explaining: dict[Ask, tuple[Explaining, Question]] = {}
    allowances = {each.job.workload.name: Allowance.of(effort) for each in asks}

    def follow(session: Session, questions: Mapping[Ask, Question]) -> Explaining:
        allowance = allowances[session.runner.job.workload.name]
        made = Explaining(session, list(dict.fromkeys(questions.values())), effort, allowance)
        explaining.update({ask: (made, question) for ask, question in questions.items()})
        return made

    for ask, result in planner.answer(asks, follow):
        if isinstance(result, Comparison):
            made, question = explaining[ask]
            gap = made.conclude(question, result)
            if kept is not None:
                kept[ask] = made.proofs_of(question, gap)
            yield ask, gap
        else:
            yield ask, result
        explaining.pop(ask, None)  # with its session's outputs and profiles


def has_gap(measured: Comparison) -> bool:
    return measured.verdict in ("faster", "slower")


def unexplained(measured: Comparison, *notes: str) -> Gap:
    """A comparison as a gap with no causes."""
    return Gap(
        measured.a,
        measured.b,
        measured.workload,
        measured.device,
        measured.threads,
        measured.ratio,
        measured.interval,
        measured.verdict,
        measured,
        notes=(*measured.notes, *notes),
    )


class Explaining:
    """Explains the gaps of one session, which asks it before and tells it after each round."""

    def __init__(
        self, session: Session, questions: Sequence[Question], effort: Effort, allowance: Allowance
    ) -> None:
        self._session, self._questions, self._effort = session, questions, effort
        self._hybrids, self._profiler = HybridRuns(session), Profiler(session)
        self._shared = Shared(session, allowance, effort.rebuild)
        self._footprint = functools.cache(self._read_footprint)
        self._gaps: dict[tuple[Question, OtherMeasure | None], _OpenGap] = {}
        self._usage = functools.lru_cache(len(questions))(self._read_usage)
        self._lesser_until: float | None = None
        self._is_on_cpu = not session.runner.device.is_accelerator
        self._device_profiler = profiler_of(session.runner.job.device)
        self._times_stages = effort.built_in_stages or not session.runner.workload.is_built_in

    def wanted(self) -> list[Wanted]:
        """What the next round should run, the most urgent first."""
        self._shared.allowance.reset()
        gaps = self._begun(self._open_gaps())
        found = [*self._wanted_profiles(gaps), *self._wanted_swaps(gaps)]
        others = self._wanted_for_excesses(has_gaps=bool(gaps), is_busy=bool(found))
        return [*found, *others, *self._wanted_stages(gaps)]

    def _begun(self, gaps: Sequence[_OpenGap]) -> list[_OpenGap]:
        """Take each gap as far as its search, once it has its profile. Returns those that go on."""
        for gap in gaps:
            if gap.differences is None and not self._lacks_profile(gap):
                with self._guarding(gap):
                    self._profile_device(gap)
                    self._time_imports(gap)
                    self._list_differences(gap)
                    self._begin_search(gap)
        return [each for each in gaps if not each.is_given_up]

    def learn(self, running: Round) -> None:
        """Take in a round that has been timed, while its processes are still there."""
        self._hybrids.check(running)
        self._update_searches()
        self._profile_code(running)
        for gap in self._gaps.values():
            if gap.descent and not gap.is_given_up:
                gap.descent.learn(running)
        self._shared.end_round(running)

    def conclude(self, question: Question, measured: Comparison) -> Gap:
        """The explained gap of a question, given its final comparison."""
        own = (each for each in measured.excesses if each.measure in self._effort.other_measures)
        others = tuple(self._conclude_excess(question, measured, each) for each in own)
        gap = replace(self._conclude_speed(question, measured), other_gaps=others)
        return excesses.without_leaking_remedies(gap)

    def proofs_of(self, question: Question, concluded: Gap) -> list[proofs.Proof]:
        """The swaps that confirmed the causes of a gap in speed."""
        gap, runner = self._gaps.get((question, None)), self._session.runner
        if not (gap and gap.search and concluded.causes):
            return []
        return list(proofs.of(concluded.causes, gap.search, gap.descent, runner))

    def _conclude_excess(self, question: Question, measured: Comparison, own: Excess) -> OtherGap:
        gap = self._gaps.get((question, own.measure))
        if not (gap and gap.excess and gap.excess.side == own.side):
            return OtherGap(own.measure, own.a, own.b, notes=(OUT_OF_TIME,))
        gap.comparison = measured
        if not gap.is_given_up:
            with self._guarding(gap):
                return excesses.record(own, gap.excess, self._with_causes(gap))
        return OtherGap(own.measure, own.a, own.b, imports=gap.imports, notes=tuple(gap.notes))

    def _conclude_speed(self, question: Question, measured: Comparison) -> Gap:
        gap = self._gaps.get((question, None))
        if not has_gap(measured):
            return unexplained(measured)
        if gap and gap.is_given_up:
            return unexplained(measured, *gap.notes)
        if not gap or gap.differences is None:
            return replace(unexplained(measured, OUT_OF_TIME), out_of_time=True)
        gap.comparison = measured
        with self._guarding(gap):
            return self._with_stages(gap, self._with_causes(gap))
        return unexplained(measured, *gap.notes)

    # Which comparisons to explain.

    def _open_gaps(self) -> list[_OpenGap]:
        """Those that show a gap, or look as if they will. One whose sign turns is begun anew."""
        found = []
        for question in filter(self._shows_gap, self._questions):
            gap = self._gaps.get((question, None))
            is_faster = question.sampling.checked.estimate.ratio > 1
            if not gap or (gap.comparison.ratio >= 1) != is_faster:
                measured = self._session.result(question)
                assert isinstance(measured, Comparison)
                gap = self._gaps[question, None] = _OpenGap(question, measured)
            found += [] if gap.is_given_up else [gap]
        return found

    def _shows_gap(self, question: Question) -> bool:
        sampling = question.sampling
        if not sampling.raw or question.is_repeat or self._session.failure(question):
            return False
        estimate = sampling.checked.estimate
        if estimate.verdict != "inconclusive":
            return estimate.verdict != "same"
        # Work on a gap that is not established yet must leave its verdict the time.
        size = max(estimate.ratio, 1 / estimate.ratio)
        is_promising = size >= _PROMISING_RATIO and not sampling.checked.is_contradicted
        rounds = self._session.costs.seconds(question.variants, SHORT_SECONDS) * 2 * FEWEST_ROUNDS
        is_begun = (question, None) in self._gaps
        return is_promising and (is_begun or self._has_time_to_profile(rounds))

    def _has_time_to_profile(self, besides: float = 0) -> bool:
        return self._session.left >= _PROFILE_SECONDS + besides

    def _wanted_for_excesses(self, *, has_gaps: bool, is_busy: bool) -> list[Wanted]:
        """The swaps for the other measures. They wait for those of speed, for half the budget."""
        session, budget = self._session, sum(each.ask.seconds for each in self._questions)
        if session.left <= 0 or (is_busy and session.left > budget / 2):
            return []
        measures = self._effort.other_measures
        if has_gaps:
            self._lesser_until = self._lesser_until or monotonic() + _PART_FOR_LESSER * budget
            if monotonic() > self._lesser_until:
                measures = tuple(each for each in measures if each == "growth")
        living = [q for q in self._questions if not q.is_repeat and not session.failure(q)]
        found = []
        for question in (each for each in living if each.sampling.raw):
            usage, may_differ = self._usage(question, len(session.table))
            is_open = may_differ and not any(each.measure == "startup" for each in usage)
            if is_open and "startup" in measures and len(question.sampling.raw) < _ROUNDS_FOR_START:
                found.append(Wanted(frozenset(question.variants), seconds=SHORT_SECONDS))
            gaps = [self._gap_of(question, each) for each in usage if each.measure in measures]
            found += (each for gap in self._begun(gaps) for each in self._wanted_by(gap))
        return found

    def _read_usage(self, question: Question, _rounds: int) -> tuple[list[Excess], bool]:
        usage = Summary(self._session.table, question.variants)
        return list(usage.excesses()), usage.start_may_differ

    def _gap_of(self, question: Question, excess: Excess) -> _OpenGap:
        gap = self._gaps.get(key := (question, excess.measure))
        if not (gap and gap.excess and gap.excess.side == excess.side):
            measured = self._session.result(question)
            assert isinstance(measured, Comparison)
            gap = self._gaps[key] = _OpenGap(question, measured, excess)
        return gap

    def _wanted_by(self, gap: _OpenGap) -> list[Wanted]:
        assert gap.excess
        found = gap.wanted(excesses.turn_seconds(gap.excess, gap.comparison))
        if gap.excess.measure != "growth":  # The others belong to a whole process.
            self._session.runner.keep_apart({at for each in found for at in each.variants})
        return found

    # Step 1: profile both sides.

    def _wanted_profiles(self, gaps: Sequence[_OpenGap]) -> list[Wanted]:
        due = [Wanted(frozenset(gap.variants)) for gap in gaps if self._lacks_profile(gap)]
        return due if self._has_time_to_profile() else []

    def _lacks_profile(self, gap: _OpenGap) -> bool:
        """Each gap gets one profile, and a second if a cause still rests on the profile alone."""
        if gap.excess or not (self._effort.profiles and self._is_on_cpu) or gap.profiles_taken > 1:
            return False
        if not gap.profiles_taken:
            return True
        if (
            gap.differences is None
            or self._profiler.no_perf
            or (gap.search and gap.search.wanted())
        ):
            return False
        with self._guarding(gap):
            causes = self._with_causes(gap, goes_down=False).causes
            return any(each.status == "likely" or each.together_with for each in causes)
        return False

    def _profile_code(self, running: Round) -> None:
        """Profile the sides of each gap that lacks a profile, if both ran in this round."""
        gaps = filter(self._lacks_profile, self._open_gaps())
        due = [gap for gap in gaps if running.processes.keys() >= {*gap.variants}]
        if not due or not self._has_time_to_profile():
            return
        # A side that another gap has had profiled as often is not profiled again.
        sampled = self._profiler.sampled
        sides = {at for gap in due for at in gap.variants if len(sampled[at]) <= gap.profiles_taken}
        with self._guarding(*due), progress.step("Profiling the sides"):
            self._profiler.sample(running, {at: self._footprint(at) for at in sides})
            for gap in due:
                gap.profiles_taken += 1

    def _profile_device(self, gap: _OpenGap) -> None:
        if self._effort.profiles and self._device_profiler and not gap.excess:
            try:
                gap.on_device = self._device_profiler.profile(self._sides(gap))
            except (EnvironmentLacks, ToolFailed) as error:
                gap.notes.append(f"No profile of the {self._session.runner.device.title}: {error}")

    def _time_imports(self, gap: _OpenGap) -> None:
        """For a gap in start-up, or in the speed of a workload whose every turn is a start."""
        sides, own = self._sides(gap), gap.excess
        usage = (row.usage.get(gap.variants[A]) for row in self._session.table)
        is_start = own.measure == "startup" if own else any(u and u.starts_processes for u in usage)
        if is_start and self._effort.profiles and self._session.left > 0:
            slower, faster = (gap.variants[at] for at in sides.slow_first)
            seconds = abs(own.b - own.a if own else sides.extra_seconds)
            try:
                with progress.step("Timing the imports"):
                    gap.imports = imports.find(self._session.runner, slower, faster, seconds)
            except ToolFailed as error:
                gap.notes.append(f"The imports were not timed: {error}")

    # Step 2: list what differs.

    def _list_differences(self, gap: _OpenGap) -> None:
        gap.differences = differences.find(self._sides(gap), rebuild=self._effort.rebuild)

    def _sides(self, gap: _OpenGap) -> Sides:
        a, b = map(self._footprint, gap.variants)
        return Sides(gap.comparison, (a, b), gap.excess)

    def _read_footprint(self, variant: int) -> Footprint:
        runner = self._session.runner
        return Footprint(runner.imported[variant], runner.environments[variant].python)

    # Step 3: swap the differences.

    def _begin_search(self, gap: _OpenGap) -> None:
        if not self._effort.experiments:
            return
        known, found = self._evidence(gap), gap.differences or ()
        # Builds and installs take what they take.
        with self._session.uncounted():
            self._update_searches()
            ranked = ranking.rank(known.sides, found, known.profiles)
            tested = [each for each in found if each not in ranked.idle]
            timings = GapTimings(self._hybrids, known.sides, gap.variants, tested)
            gap.search = Search(timings, found, ranked)
        # Beside a gap in speed, the time for going down is better spent on that.
        is_lesser = gap.excess and gap.excess.measure != "growth" and has_gap(gap.comparison)
        gap.descent = None if is_lesser else Descent(self._shared, known, timings, gap.search)

    def _update_searches(self) -> None:
        self._hybrids.read_times(by_stretches=bool(self._needing_stretches()))
        for gap in self._gaps.values():
            if gap.search and not gap.is_given_up:
                with self._guarding(gap):
                    gap.search.update()

    def _wanted_swaps(self, gaps: Sequence[_OpenGap]) -> list[Wanted]:
        ratios = (gap.question.sampling.checked.estimate.ratio for gap in gaps)
        seconds = SHORT_SECONDS if all(map(is_large, ratios)) else SECONDS_A_HYBRID
        misjudged = self._needing_stretches()
        stretch = stretches.like(misjudged[0].question.sampling.stretches) if misjudged else None
        return schedule.in_turns(gap.wanted(seconds, stretch) for gap in gaps)

    def _needing_stretches(self) -> list[_OpenGap]:
        """The gaps that short turns misjudge."""
        of_speed = (each for each in self._gaps.values() if not each.excess)
        return [each for each in of_speed if each.question.sampling.needs_stretches]

    # Step 4: time the workload's stages.

    def _wanted_stages(self, gaps: Sequence[_OpenGap]) -> list[Wanted]:
        due = (stages.wanted(self._session, gap.variants) for gap in gaps if self._times_stages)
        return list(filter(None, due))

    def _with_stages(self, gap: _OpenGap, found: Gap) -> Gap:
        if not self._times_stages:
            return found
        timed, note = stages.found(self._session, gap.variants, self._sides(gap).extra_seconds)
        return replace(found, stages=timed, notes=(*found.notes, *filter(None, [note])))

    # Step 5: name the causes.

    def _with_causes(self, gap: _OpenGap, *, goes_down: bool = True) -> Gap:
        listed, notes = gap.differences or (), [] if gap.excess else self._profiler.notes
        if failure := self._session.failure(gap.question):
            notes.append(f"The swaps ended early, as {failure.target} failed. {failure.reason}")
        found = replace(unexplained(gap.comparison, *notes, *gap.notes), imports=gap.imports)
        known, deepened = self._evidence(gap), gap.descent and goes_down and gap.descent.deepened
        found = conclusion.draw(found, known, listed, gap.search, self._effort, deepened or None)
        return found if self._is_on_cpu else self._with_kernels(gap, found)

    def _with_kernels(self, gap: _OpenGap, found: Gap) -> Gap:
        """A device's spots are only what changed, so its kernels are shown in their place."""
        ruled_out = {each.id for each in found.differences if each.standing == "ruled out"}
        suspected = [each for each in gap.differences or () if each.id not in ruled_out]
        probe = self._device_profiler.probe(suspected) if self._device_profiler else None
        kernels = gap.on_device.kernels if gap.on_device else None
        return replace(found, profiles=None, kernels=kernels, probe=probe)

    def _evidence(self, gap: _OpenGap) -> Evidence:
        sides = self._sides(gap)
        if gap.excess:
            return Evidence(sides)
        if gap.on_device:
            on_a, on_b = (
                Profile(sides.seconds[at], gap.on_device.spots[at], 0, 0) for at in (A, B)
            )
            return Evidence(sides, (on_a, on_b))
        a, b = (self._profiler.sampled[at] for at in gap.variants)
        if any(each.packed_files() for each in sides.footprints):
            # It unpacks into memory of no file, so every library in it would look idle.
            a, b = ([replace(each, places={}) for each in side] for side in (a, b))

        apart = [profiles.assemble(sides, [one], [other]) for one, other in zip(a, b, strict=False)]
        return Evidence(sides, profiles.assemble(sides, a, b) if apart else None, apart)

    @contextlib.contextmanager
    def _guarding(self, *gaps: _OpenGap) -> Iterator[None]:
        """An error inside the block costs these gaps their explanation, and not their verdict."""
        try:
            yield
        except Exception as error:
            reason = failure_reasons.reason(error, gaps[0].comparison.b)
            for gap in gaps:
                gap.notes.append(f"Not explained: {reason}")
                gap.is_given_up = True
