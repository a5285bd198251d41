"""Explain gaps: profile both sides, list the differences, swap each one, and name the causes.

All of it happens in the rounds that establish the gap. One that looks large is begun on at once.
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelgap.cache import failure_reasons
from wheelgap.causes import conclusion, differences, profiles, stages
from wheelgap.causes.blame import Evidence
from wheelgap.causes.difference import A, B, Case, Difference
from wheelgap.causes.hybrid_runs import Lab, begin_search
from wheelgap.causes.kernels import capture, spots
from wheelgap.causes.model import Effort, Gap
from wheelgap.causes.profiles import Profiles
from wheelgap.causes.profiling import perf
from wheelgap.causes.search import Search
from wheelgap.causes.shares import FEWEST_ROUNDS
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.measure import schedule, stretches
from wheelgap.measure.model import Comparison, Skipped
from wheelgap.measure.planner import Planner
from wheelgap.measure.rounds import Round
from wheelgap.measure.sampling import SHORT_SECONDS, is_large
from wheelgap.measure.schedule import Wanted
from wheelgap.measure.session import Ask, Question, Session
from wheelgap.system import progress

# The seconds of turns for each hybrid in one round, unless every gap is large.
SECONDS_A_HYBRID = 0.3
# About what it takes to profile two sides, and to list their differences.
_PROFILE_SECONDS = 4.0
_OUT_OF_TIME = "Not explained, since the time was used up. Raise --budget."


@dataclass(eq=False)
class _Work:
    """One gap while it is being explained."""

    question: Question
    case: Case
    notes: list[str] = field(default_factory=list)
    profiles_taken: int = 0
    differences: Sequence[Difference] | None = None  # None until they are listed
    captured: capture.Captured | None = None
    search: Search | None = None
    is_given_up: bool = False


def explain(
    planner: Planner, asks: Sequence[Ask], effort: Effort
) -> Iterator[tuple[Ask, Gap | Skipped | None]]:
    """As `Planner.answer`, with each comparison made into a gap and explained."""
    explaining: dict[Ask, tuple[Explaining, Question]] = {}

    def follow(session: Session, questions: Mapping[Ask, Question]) -> Explaining:
        made = Explaining(session, list(dict.fromkeys(questions.values())), effort)
        explaining.update({ask: (made, question) for ask, question in questions.items()})
        return made

    for ask, result in planner.answer(asks, follow):
        if isinstance(result, Comparison):
            yield ask, explaining[ask][0].conclude(explaining[ask][1], result)
        else:
            yield ask, result
        explaining.pop(ask, None)  # with its session's outputs and profiles


def has_gap(measured: Comparison) -> bool:
    return measured.verdict in ("faster", "slower")


def unexplained(measured: Comparison, *notes: str) -> Gap:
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
    """The follow-up of one session: it asks for profiles, hybrids and stages."""

    def __init__(self, session: Session, questions: Sequence[Question], effort: Effort) -> None:
        self._session, self._questions, self._effort = session, questions, effort
        self._lab = Lab(session)
        self._works: dict[Question, _Work] = {}
        self._profiles_code = effort.profiles and session.runner.job.device == "cpu"
        self._stages = effort.built_in_stages or not session.runner.workload.is_built_in
        self._no_perf: str | None = None  # why the code cannot be profiled

    def wanted(self) -> list[Wanted]:
        works = self._active()
        for work in works:
            if work.differences is None and not self._lacks_profile(work):
                with self._guarding(work):
                    self._list_differences(work)
        works = self._active()
        profiled = [Wanted(frozenset(w.question.lanes)) for w in works if self._lacks_profile(w)]
        ladders = [stages.wanted(self._session, w.question.lanes) for w in works if self._stages]
        return [*profiled * self._has_time(0), *self._swaps(works), *filter(None, ladders)]

    def learn(self, running: Round) -> None:
        self._lab.check(running)
        self._read_table()
        due = [
            work
            for work in self._active()
            if self._lacks_profile(work) and running.processes.keys() >= {*work.question.lanes}
        ]
        if due and self._has_time(0):
            with self._guarding(*due), progress.step("Profiling the sides"):
                self._profile(running, due)

    def conclude(self, question: Question, measured: Comparison) -> Gap:
        """The gap of a question, whose final comparison this is."""
        work = self._works.get(question)
        if not has_gap(measured):
            return unexplained(measured)
        if work and work.is_given_up:
            return unexplained(measured, *work.notes)
        if not work or work.differences is None:
            return replace(unexplained(measured, _OUT_OF_TIME), out_of_time=True)
        work.case.comparison = measured
        with self._guarding(work):
            gap = self._drawn(work)
            if self._stages:
                ladder, note = stages.found(self._session, question.lanes, work.case.difference)
                gap = replace(gap, stages=ladder, notes=(*gap.notes, *filter(None, [note])))
            return gap
        return unexplained(measured, *work.notes)

    def _active(self) -> list[_Work]:
        """The work on each comparison that shows a gap, or looks as if it will."""
        found = []
        for question in filter(self._shows_gap, self._questions):
            work = self._works.get(question)
            is_faster = question.sampling.checked.estimate.ratio > 1
            if not work or (work.case.slow == A) != is_faster:
                measured = self._session.result(question)
                assert isinstance(measured, Comparison)
                work = self._works[question] = _Work(question, Case(measured))
                self._lab.lanes[work.case] = question.lanes
            found += [] if work.is_given_up else [work]
        return found

    def _shows_gap(self, question: Question) -> bool:
        sampling = question.sampling
        if not sampling.raw or question.is_repeat or self._session.failure(question):
            return False
        estimate = sampling.checked.estimate
        if estimate.verdict != "inconclusive":
            return estimate.verdict != "same"
        # Work on a gap that is not established yet must leave its verdict the time.
        is_promising = is_large(estimate.ratio) and not sampling.checked.is_contradicted
        rounds = self._session.costs.seconds(question.lanes, SHORT_SECONDS) * 2 * FEWEST_ROUNDS
        return is_promising and (question in self._works or self._has_time(rounds))

    def _has_time(self, besides: float) -> bool:
        return self._session.left >= _PROFILE_SECONDS + besides

    def _lacks_profile(self, work: _Work) -> bool:
        """What rests on a profile alone must show in the profile of a second process too."""
        if not self._profiles_code or work.profiles_taken > 1:
            return False
        if not work.profiles_taken:
            return True
        if work.differences is None or self._no_perf or (work.search and work.search.wanted()):
            return False
        with self._guarding(work):
            return any(c.status == "likely" or c.together_with for c in self._drawn(work).causes)
        return False

    def _profile(self, running: Round, works: Sequence[_Work]) -> None:
        # A side that another gap has had profiled as often is not profiled again.
        lanes = {
            at
            for work in works
            for at in work.question.lanes
            if len(self._lab.sampled[at]) <= work.profiles_taken
        }
        try:
            self._lab.profile(running, lanes, None if self._no_perf else self._perf)
        except perf.Failed as error:
            self._no_perf = str(error)
            self._lab.profile(running, lanes, None)
        for work in works:
            work.profiles_taken += 1

    @functools.cached_property
    def _perf(self) -> Path | None:
        try:
            with self._session.uncounted():
                return perf.program()
        except (EnvironmentLacks, ToolFailed) as error:
            self._no_perf = str(error)
            return None

    def _list_differences(self, work: _Work) -> None:
        effort, lab = self._effort, self._lab
        if effort.profiles and not self._profiles_code:
            try:
                work.captured = capture.measure(work.case)
            except (EnvironmentLacks, ToolFailed) as error:
                work.notes.append(f"No profile of the GPU: {error}")
        work.differences = differences.find(lab.sides(work.case), rebuild=effort.rebuild)
        if effort.experiments:
            known = self._evidence(work)
            # Builds and installs take what they take.
            with self._session.uncounted():
                self._read_table()
                work.search = begin_search(lab, known.sides, work.differences, known.profiles)

    def _read_table(self) -> None:
        self._lab.read_table(by_stretches=bool(self._misled()))
        for work in self._works.values():
            if work.search and not work.is_given_up:
                with self._guarding(work):
                    work.search.update()

    def _misled(self) -> list[_Work]:
        """The gaps that short turns misjudge."""
        return [each for each in self._works.values() if each.question.sampling.needs_stretches]

    def _swaps(self, works: Sequence[_Work]) -> list[Wanted]:
        ratios = (work.question.sampling.checked.estimate.ratio for work in works)
        seconds = SHORT_SECONDS if all(map(is_large, ratios)) else SECONDS_A_HYBRID
        misled = self._misled()
        stretch = stretches.like(misled[0].question.sampling.stretches) if misled else None
        found = schedule.in_turns(work.search.wanted() for work in works if work.search)
        return [replace(each, seconds=seconds, stretch=stretch) for each in found]

    def _evidence(self, work: _Work) -> Evidence:
        case, sides = work.case, self._lab.sides(work.case)
        if work.captured:
            return Evidence(sides, spots.profiles(sides, work.captured))
        a, b = (self._lab.sampled[at] for at in work.question.lanes)
        if any(map(conclusion.packed_files, sides.footprints)):
            # It unpacks into memory of no file, so every library in it would look idle.
            a, b = ([replace(each, places={}) for each in side] for side in (a, b))

        def assembled(one: list[profiles.Sampled], other: list[profiles.Sampled]) -> Profiles:
            return profiles.assemble(case, A, one), profiles.assemble(case, B, other)

        apart = [assembled([one], [other]) for one, other in zip(a, b, strict=False)]
        return Evidence(sides, assembled(a, b) if apart else None, apart)

    def _drawn(self, work: _Work) -> Gap:
        listed, no_perf = work.differences or (), self._no_perf
        notes = [f"No profile of the code: {no_perf}"] if no_perf else []
        if failure := self._session.failure(work.question):
            notes.append(f"The swaps ended early, as {failure.target} failed. {failure.reason}")
        gap = unexplained(work.case.comparison, *notes, *work.notes)
        gap = conclusion.draw(gap, self._evidence(work), listed, work.search, self._effort)
        if work.case.job.device != "gpu":
            return gap
        kernels = work.captured.changes if work.captured else None
        return replace(gap, profiles=None, kernels=kernels, probe=spots.probe(gap, listed))

    @contextlib.contextmanager
    def _guarding(self, *works: _Work) -> Iterator[None]:
        """An error inside the block costs these gaps their explanation, and not their verdict."""
        try:
            yield
        except Exception as error:
            reason = failure_reasons.reason(error, works[0].case.comparison.b)
            for work in works:
                work.notes.append(f"Not explained: {reason}")
                work.is_given_up = True
