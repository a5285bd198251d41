"""Time `wheelgap matrix` with its start-up. Target: 1,000 cells in under 1 s."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from wheelgap.system import process

REPEATS = 5
TARGET_SECONDS = 1.0


def matrix(cells: int) -> str:
    """One entry for each cell, which is the slowest way to write a matrix."""
    entries = (
        f"  - route: relink\n    mxnet: 1.{n // 100}.0\n"
        f"    opencv: 4.{3 + n % 100}.0\n    libjpeg: turbo-3.1.2\n"
        for n in range(cells)
    )
    baseline = "relink-1.0.0-cv4.3.0-turbo3.1.2"
    return f"builds:\n{''.join(entries)}compare: {{baseline: {baseline}, candidates: relink-*}}\n"


def seconds(path: Path) -> float:
    started = time.perf_counter()
    process.run([sys.executable, "-m", "wheelgap", "matrix", "--matrix", path], what="wheelgap")
    return time.perf_counter() - started


def main() -> int:
    medians = {}
    with tempfile.TemporaryDirectory() as folder:
        for cells in (1_000, 10_000):
            path = Path(folder, "matrix.yaml")
            path.write_text(matrix(cells))
            medians[cells] = statistics.median(seconds(path) for _ in range(REPEATS))
            print(f"{cells:6,} cells  {medians[cells]:.2f} s, the median of {REPEATS}")
    return int(medians[1_000] >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
