"""The planner behind every command that measures. It owns the budget and the error rate.

Asks on one job and thread count share a session, and so their processes and samples. Each session
gets its asks' part of the time that is left. What is left at the end goes to those still open.
An ask on a suite is answered benchmark by benchmark.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from wheelgap.measure import catalog
from wheelgap.measure.model import Comparison, Job, Side, Skipped
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask, FollowUp, Question, Session
from wheelgap.measure.suites.session import SuiteSession
from wheelgap.system import devices

# None for an ask that would only repeat the same comparison on one thread.
Result = Comparison | Skipped | None
Follower = Callable[[Session, Mapping[Ask, Question]], FollowUp]
OnError = Callable[[Ask, Exception], Skipped]
Answer = TypeVar("Answer")

# However far the sessions before it ran over, one keeps this part of its asks' own seconds.
_LEAST_PART = 0.5


@dataclass(eq=False)
class _Group:
    key: Hashable
    asks: list[Ask] = field(default_factory=list)
    questions: dict[Ask, Question] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.asks)


def compare(asks: Sequence[Ask], rules: Rules, on_error: OnError | None = None) -> list[Result]:
    """As `compare_all`, for asks of which none is on a suite: their results, in the same order."""
    return [own[0] if own else None for own in compare_all(asks, rules, on_error).values()]


def compare_all(
    asks: Sequence[Ask], rules: Rules, on_error: OnError | None = None
) -> dict[Ask, list[Comparison | Skipped]]:
    """Time every ask, and return its results: one, or one for each benchmark, or none for a repeat.

    A side that fails gives a `Skipped`. Any other error is raised, unless `on_error` turns it into
    one.
    """
    with Planner(rules, on_error) as planner:
        return by_ask(asks, planner.answer(asks))


def by_ask(
    asks: Sequence[Ask], answers: Iterable[tuple[Ask, Answer | None]]
) -> dict[Ask, list[Answer]]:
    """The answers to each ask, in the asks' order. A benchmark's goes to the ask for its suite."""
    found: dict[Ask, list[Answer]] = {ask: [] for ask in asks}
    for ask, answer in answers:
        found[ask.whole or ask] += [answer] if answer else []
    return found


class Planner:
    """Shares the asks' seconds among their sessions, and counts in `spent` what they used.

    `on_error` gives the result of an ask that raised an error; without it, the error is raised.
    With `remembers`, later asks take up the samples of earlier ones. Use it in a `with` block, at
    whose end its files are removed.
    """

    def __init__(
        self, rules: Rules, on_error: OnError | None = None, *, remembers: bool = False
    ) -> None:
        self.spent = 0.0
        self._rules, self._on_error, self._remembers = rules, on_error, remembers
        self._sessions: dict[Hashable, Session] = {}
        self._failures: dict[Hashable, Skipped] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for session in self._sessions.values():
            session.runner.close()

    def answer(
        self, asks: Sequence[Ask], follower: Follower | None = None
    ) -> Iterator[tuple[Ask, Result]]:
        """Yield each ask with its result, as soon as that is final.

        In place of an ask on a suite comes one for each benchmark, whose `whole` it is.
        `follower` adds further questions to a session, such as swaps, to be timed in its rounds.
        """
        groups: dict[Hashable, _Group] = {}
        for ask in asks:
            groups.setdefault(key := _session_key(ask), _Group(key)).asks.append(ask)
        end = self.spent + sum(ask.seconds for ask in asks)
        queue, again = list(groups.values()), list[_Group]()
        while queue:
            part = queue[0].seconds / sum(each.seconds for each in queue)
            group = queue.pop(0)
            seconds = part * (end - self.spent)
            if group not in again:
                yield from self._begin(group)
                seconds = max(seconds, _LEAST_PART * group.seconds)
            if group.questions:
                yield from self._work(group, seconds, None if group in again else follower)
            if group.questions:
                if group in again or len(groups) == 1 or not self._sessions[group.key].is_open:
                    yield from self._finish(group)
                else:
                    again.append(group)
            if not queue:
                queue = [each for each in again if each.questions]

    def _begin(self, group: _Group) -> Iterator[tuple[Ask, Skipped]]:
        """Install the sides, and give each ask its question. Yields those that get none."""
        for ask in group.asks:
            # A side that failed on fewer threads is not worth waiting for again.
            known = (self._failures.get(_identity(side, ask.job)) for side in (ask.a, ask.b))
            if failure := next(filter(None, known), None):
                yield ask, failure
                continue
            try:
                if group.key not in self._sessions:
                    kind = SuiteSession if catalog.is_suite(ask.job) else Session
                    self._sessions[group.key] = kind(ask.job, _threads(ask), self._rules)
                group.questions[ask] = self._sessions[group.key].add(ask)
            except Exception as error:
                yield ask, self._survive(error, ask)

    def _work(
        self, group: _Group, seconds: float, follower: Follower | None
    ) -> list[tuple[Ask, Skipped]]:
        """Let the group's session run. Returns its asks' results only if it raised an error."""
        session = self._sessions[group.key]
        before = session.spent
        try:
            if follower:
                session.follow_up = follower(session, group.questions)
            session.work(seconds)
        except Exception as error:
            failed = [(ask, self._survive(error, ask)) for ask in group.questions]
            group.questions.clear()
            return failed
        finally:
            self.spent += session.spent - before
        runner = session.runner
        for at in (at for question in group.questions.values() for at in question.variants):
            if (failure := runner.failures.get(at)) and failure.failed:
                self._failures[_identity(runner.sides[at], runner.job)] = failure
        return []

    def _finish(self, group: _Group) -> Iterator[tuple[Ask, Result]]:
        session = self._sessions[group.key]
        for ask, question in group.questions.items():
            yield from [(ask, None)] if question.is_repeat else session.results(ask, question)
        group.questions.clear()
        session.follow_up = None
        session.runner.close()
        if not self._remembers:
            del self._sessions[group.key]

    def _survive(self, error: Exception, ask: Ask) -> Skipped:
        if not self._on_error:
            raise error
        return self._on_error(ask, error)


def _identity(side: Side, job: Job) -> Hashable:
    """Equal for one side's work at every thread count."""
    return repr(replace(side, threads=1)), job


def _threads(ask: Ask) -> int:
    return max(ask.a.threads, ask.b.threads)


def _session_key(ask: Ask) -> Hashable:
    # Sides on an accelerator share its memory, so there each pair runs by itself.
    return (
        ask.job,
        _threads(ask),
        repr((ask.a, ask.b)) if devices.is_accelerator(ask.job.device) else None,
    )
