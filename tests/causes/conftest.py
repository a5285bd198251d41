import sys
from pathlib import Path

import pytest

from tests.timing import AMPLE
from wheelgap.causes import explaining
from wheelgap.causes.inside import descent
from wheelgap.causes.model import Effort
from wheelgap.causes.profiling import perf
from wheelgap.environments import conda, creating
from wheelgap.errors import EnvironmentLacks
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side
from wheelgap.measure.planner import Planner
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask


@pytest.fixture
def explain(tmp_path, monkeypatch, simulated_clock):
    """Explains a script on fixture wheels in real environments, with a simulated clock, no perf."""

    def refused():
        raise EnvironmentLacks(perf.refusal("No permission"))

    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    (tmp_path / "links").mkdir()
    monkeypatch.setattr(creating, "PYTHONS", (OWN_PYTHON,))
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))
    monkeypatch.setattr(descent, "SECONDS", AMPLE)
    monkeypatch.setattr(perf, "program", refused)

    def call(script, *pairs, device="cpu", **effort):
        (path := tmp_path / "work.py").write_text(script)
        asks = []
        for pair in pairs:
            a, b = (each if isinstance(each, Side) else Side(each.name, each) for each in pair)
            asks.append(Ask(a, b, Job(WorkloadSpec(str(path)), device), AMPLE))
        with Planner(Rules()) as planner:
            options = {"profiles": True, "experiments": True} | effort
            gaps = [found for _, found in explaining.explain(planner, asks, Effort(**options))]
        return gaps if len(gaps) > 1 else gaps[0]

    return call
