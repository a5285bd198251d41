"""Made-up measurements, for testing the reasoning apart from any timing."""

from pathlib import Path

from wheelgap.causes.model import Call, CallTree, Profile, Spot
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Comparison, Job, Observed, Outputs, Side, Threads
from wheelgap.system import machine

MS = 1e-3


def side(label, **settings):
    return Side(label, Path(f"{label}.whl"), **settings)


def comparison(a, b, a_ms, b_ms, workload="decode", error=0.01, verdict=None):
    a, b = (side(each) if isinstance(each, str) else each for each in (a, b))
    ratio = a_ms / b_ms
    threads = Threads(granted=1, ran=1, cores=1, busy_cores=1.0, oversubscribed=False)
    a_observed, b_observed = (Observed(each, "0", "3.8", None, (), threads) for each in (a, b))
    return Comparison(
        a=a.label,
        b=b.label,
        workload=workload,
        device="cpu",
        threads=1,
        ratio=ratio,
        interval=(ratio / (1 + error), ratio * (1 + error)),
        verdict=verdict or ("same" if a_ms == b_ms else "faster" if ratio > 1 else "slower"),
        a_seconds=a_ms * MS,
        b_seconds=b_ms * MS,
        item="image",
        margin=0.03,
        confidence=0.95,
        alpha=0.01,
        pairs=(),
        outputs=Outputs(True, True, "identical output"),
        a_observed=a_observed,
        b_observed=b_observed,
        machine=machine.describe(),
        job=Job(WorkloadSpec.from_plain(workload)),
        data=None,
        elapsed_seconds=1.0,
    )


def profile(*spots):
    """Each spot is a component, an operation, milliseconds and, optionally, its vector part."""
    made = [Spot(name, op, "f", ms * MS, *vector) for name, op, ms, *vector in spots]
    return Profile(sum(spot.seconds for spot in made), tuple(made), samples=2000, polls=400)


def call(text):
    """A Python function, from "name" for one of `demo`, or from "component:name"."""
    component, _, name = text.rpartition(":")
    return Call(name, "python", component or "demo", f"{component or 'demo'}/code.py")


def tree(paths, samples=1000):
    """A profile from the milliseconds at the end of each path: a tuple of calls, or their words."""
    made = {
        tuple(map(call, path.split())) if isinstance(path, str) else path: ms * MS
        for path, ms in paths.items()
    }
    return Profile(sum(made.values()), (), 0, samples, CallTree.of(made, samples))
