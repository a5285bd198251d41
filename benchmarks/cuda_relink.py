"""Relink and patch mxnet-cu117 in a cache that holds only OpenCV, and hold it to its targets.

The time includes downloading the wheel and its CUDA libraries. Memory is the peak of the sum over
all of the build's processes.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from wheelgap import builders, cache
from wheelgap.index import published
from wheelgap.introspect import fingerprint
from wheelgap.matrix import Cell, Implementation
from wheelgap.plugins.mxnet import frontend, opencv
from wheelgap.plugins.mxnet.relink import plan
from wheelgap.system import process
from wheelgap.wheelfile.archive import unpack

CELL = Cell(
    "relink", "1.9.1", "4.10.0", Implementation("turbo", "3.1.2"), cuda="11.7", patches=("all",)
)
MATRIX = """builds:
  {route: relink, mxnet: 1.9.1, opencv: 4.10.0, libjpeg: turbo-3.1.2, cuda: 11.7, patches: all}
"""
MOST_SECONDS, MOST_GB = 600, 8
SAMPLE_SECONDS = 0.1


def resident_gb(pid: int) -> float:
    total = 0.0
    with contextlib.suppress(OSError):
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        total += pages * os.sysconf("SC_PAGE_SIZE") / 1e9
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident_gb(int(child)) for child in listing.read_text().split())
    return total


def measured_build(folder: Path) -> tuple[Path, float, float]:
    (folder / "matrix.yaml").write_text(MATRIX)
    for built in builders.packages(CELL):
        shutil.copytree(cache.folder("packages") / built.key, folder / "cache/packages" / built.key)
    source = opencv.archive(CELL).parent
    shutil.copytree(source, folder / "cache" / source.relative_to(cache.root()))
    env = os.environ | {"WHEELGAP_CACHE": str(folder / "cache")}
    command = [sys.executable, "-m", "wheelgap", "build", "--json"]
    command += ["--matrix", str(folder / "matrix.yaml")]
    started, peak = time.monotonic(), 0.0
    with process.spawn(command, env=env, stdout=subprocess.PIPE) as child:
        # The kernel's own peak for one process, in case sampling misses it.
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            peak = max(peak, resident_gb(child.pid))
            time.sleep(SAMPLE_SECONDS)
        seconds = time.monotonic() - started
        if ended[1]:
            sys.exit("The build failed.")
        assert child.stdout
        (wheel,) = json.load(child.stdout)["wheels"]
    return Path(wheel["path"]), seconds, max(peak, ended[2].ru_maxrss * 1024 / 1e9)


def cuda_code(wheel: Path) -> str | None:
    with cache.scratch() as tree:
        unpack(wheel, tree)
        return plan.cuda_code(tree / frontend.LIBRARY)


def main() -> int:
    builders.builder(CELL).build_shared(CELL)
    with cache.scratch() as folder:
        wheel, seconds, gigabytes = measured_build(folder)
        print(f"{wheel.name}\n  {wheel.stat().st_size / 1e6:.0f} MB, SHA-256 {cache.sha256(wheel)}")
        print(f"  patches: {', '.join(fingerprint(wheel, quick=True).patches)}")
        before, after = cuda_code(published.wheel("mxnet-cu117==1.9.1")), cuda_code(wheel)
    results = {
        f"{seconds:.0f} s, at most {MOST_SECONDS}": seconds <= MOST_SECONDS,
        f"{gigabytes:.1f} GB of memory, under {MOST_GB}": gigabytes < MOST_GB,
        f"CUDA code {str(after)[:12]}, as published": after is not None and after == before,
    }
    for target, met in results.items():
        print(f"  {target:44}{'met' if met else 'MISSED'}")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
