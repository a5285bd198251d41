"""Where comparisons and their explanations are made. The figures come from the stored run."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.pipeline.workers import Pretended, Roster
from wheelgap.causes.explaining import unexplained
from wheelgap.matrix import Pair, Policy
from wheelgap.measure.model import Inputs
from wheelgap.pipeline import graph, store
from wheelgap.pipeline.executor import Lost
from wheelgap.pipeline.journal import Journal
from wheelgap.pipeline.measuring import Measuring
from wheelgap.pipeline.planning import Plan, Timing
from wheelgap.pipeline.preparing import Ready


class Host(Pretended):
    """It answers with the stored comparison, counts each call's asks, and dies when told to."""

    def __init__(self, name, roster, stored, dies_at=None):
        super().__init__(name)
        self.roster, self.stored, self.dies_at, self.calls = roster, stored, dies_at, []
        roster.living.append(self)

    def call(self, function, *arguments, alone=False):
        assert alone
        if function.__name__ == "_unchanged":
            return True
        if len(self.calls) == self.dies_at:
            self.roster.living.remove(self)
            raise Lost("gone")
        self.calls.append(len(arguments[0]))
        made = [
            replace(self.stored, a=ask.a.label, b=ask.b.label, threads=ask.a.threads, notes=())
            for ask in arguments[0]
        ]
        return [[unexplained(each, self.name)] for each in made], 1.0


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "PATIENCE_SECONDS", 0)
    run = store.load(Path(__file__).parent / "stored/format-1" / store.RECORD)
    stored = next(each for each in run.comparisons if each.verdict == "faster")
    known = replace(stored.a_observed, inputs=Inputs((), ""))
    stored = replace(stored, a_observed=known, b_observed=known)
    (file := tmp_path / "any.whl").touch()
    ready = {w.cell: Ready(replace(w, path=file), run.fingerprints[w.cell]) for w in run.wheels}
    base, *others = run.cells.values()

    def measure(candidates=1, early=(), **deaths):
        pairs = [Pair(base, each, (stored.job.workload,)) for each in others[:candidates]]
        timings = tuple(Timing(pair, stored.job, threads) for pair in pairs for threads in (1, 4))
        plan, roster = Plan((), timings, Policy(), Path(), tmp_path, ""), Roster()
        hosts = {name: Host(name, roster, stored, at) for name, at in deaths.items()}
        work = Measuring(plan, Journal(tmp_path), graph.Graph(roster))
        first = {cell.id: ready[cell.id] for cell in (base, *others)[:early]} if early else {}
        answered = work.measure(first, is_last=False)
        work.measure(ready)
        return work.results()[0], hosts, answered

    return measure


def test_a_pairs_thread_counts_and_explanations_stay_on_one_host(cluster):
    gaps, _, _ = cluster(a=None, b=None)
    assert [(each.threads, *each.notes) for each in gaps] == [(n, "a") for n in (1, 4)]


def test_what_a_lost_host_began_is_all_made_again_on_another(cluster):
    gaps, _, _ = cluster(a=0, b=None)
    assert {each.notes for each in gaps} == {("b",)}


def test_candidates_share_their_baselines_rounds_unless_each_can_have_a_host(cluster, tmp_path):
    gaps, hosts, _ = cluster(candidates=2, a=None)
    assert (len(gaps), hosts["a"].calls) == (4, [4])
    _, hosts, _ = cluster(candidates=2, b=None, c=None)
    assert hosts["b"].calls == hosts["c"].calls == [2]


def test_the_wheels_at_hand_are_answered_first_and_not_again(cluster):
    gaps, hosts, answered = cluster(candidates=2, early=2, a=None)
    assert (len(gaps), answered) == (4, gaps[:2])
    assert hosts["a"].calls == [2, 2]


def test_the_next_run_goes_back_to_the_host_that_began_a_comparison(cluster):
    first, _, _ = cluster(b=None)
    gaps, hosts, _ = cluster(a=None, b=None)
    assert gaps == first
    assert hosts["a"].calls == hosts["b"].calls == []
