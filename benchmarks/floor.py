"""The time that is left in a relinked wheel's resnet50-input, by stage, beside a bare decode."""

import argparse
import sys
from pathlib import Path

from wheelgap import builders, matrix
from wheelgap.causes.stages import ladder
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import statistics
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.plugins.mxnet import opencv

BARE = "bare TurboJPEG decode"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cell", nargs="?", default="relink-1.9.1-cv4.10.0-turbo3.1.2")
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    (cell,) = matrix.select(matrix.load(), [args.cell])
    cells = [matrix.Cell("pip", cell.mxnet), cell]
    sides = [Side(each.id, builders.build(each).path) for each in cells]
    library = {"library": str(opencv.runtime(cell) / "lib/libturbojpeg.so")}
    script = Path(__file__).with_name("bare_turbojpeg.py")
    floor = Runner([Side(BARE, Path(sys.executable), library)], Job(WorkloadSpec(str(script))))
    pipeline = Runner(sides, Job(WorkloadSpec("resnet50-input")))

    times: dict[tuple[str, str], list[float]] = {}
    for _ in range(args.rounds):
        (bare,) = floor.round()
        for side, stages in zip(sides, ladder(pipeline), strict=True):
            if stages is None or bare is None:
                raise SystemExit([*pipeline.failures.values(), *floor.failures.values()][0].reason)
            for stage, seconds in {**stages, "all": sum(stages.values())}.items():
                times.setdefault((side.label, stage), []).append(seconds * 1e3)
        assert bare is not None
        times.setdefault((str(cell.libjpeg), BARE), []).append(bare * 1e3)
    for (label, stage), values in times.items():
        mean, low, high = statistics.interval(values)
        print(f"{label:<36}{stage:<24}{mean:.2f} ms per image [{low:.2f}, {high:.2f}]")


if __name__ == "__main__":
    main()
