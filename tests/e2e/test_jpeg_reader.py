"""The patches' JPEG decoder under AddressSanitizer, on mutated files, against a full decode.

WHEELGAP_FUZZ="SEED COUNT" makes another or a longer run.
"""

import os
import subprocess
from pathlib import Path

import pytest

from wheelgap.builders import condabuild
from wheelgap.matrix import Cell, Implementation
from wheelgap.plugins.images import recordio
from wheelgap.plugins.mxnet import opencv
from wheelgap.plugins.mxnet.patches import cases

pytestmark = pytest.mark.e2e
SEED, COUNT = os.environ.get("WHEELGAP_FUZZ", "1 20000").split()
FLAGS = "-std=c++17", "-O1", "-g1", "-fsanitize=address", "-Wno-psabi"


@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="it needs AVX2")
def test_mutated_files_give_libjpegs_pixels_and_touch_no_other_memory(tmp_path):
    libjpeg = opencv.runtime(Cell("relink", "1.9.1", "4.10.0", Implementation("turbo", "3.1.2")))
    recipe, program = condabuild.recipes() / "patches", tmp_path / "fuzz"
    sources = [recipe / f"{name}.cpp" for name in ("decoder", "scan", "switches")]
    sources.append(Path(__file__).with_name("fuzz_jpeg_reader.cpp"))
    linking = libjpeg / "lib/libjpeg.so", f"-Wl,-rpath,{libjpeg}/lib"
    including = f"-I{recipe}", f"-I{libjpeg}/include"
    subprocess.run(["g++", *FLAGS, *including, *sources, *linking, "-o", program], check=True)
    cases.write(tmp_path, seed=int(SEED))
    for kind in ("sound", "described", "damaged", "unusual"):
        for at in recordio.offsets(records := tmp_path / f"{kind}.rec"):
            (tmp_path / f"{kind}-{at}.jpg").write_bytes(recordio.image_at(records, at))

    ran = subprocess.run(
        [program, SEED, COUNT, *sorted(tmp_path.glob("*.jpg"))],
        capture_output=True,
        text=True,
        # Looking for leaks needs ptrace, which containers often refuse.
        env={"ASAN_OPTIONS": "detect_leaks=0"},
        timeout=60 + int(COUNT) / 100,  # a damaged table must not make it loop
    )

    assert ran.returncode == 0, ran.stdout + ran.stderr[-4000:]
    own, left_to_libjpeg = map(int, ran.stdout.split())
    assert own > int(COUNT) / 10
    assert left_to_libjpeg > int(COUNT) / 20
