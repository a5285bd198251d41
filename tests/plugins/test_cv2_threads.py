"""The size of OpenCV's own pool in the built-in OpenCV workloads."""

import subprocess
import sys

import pytest

from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog

POOL = """
import types, cv2, cv2_images
cv2_images.setup(types.SimpleNamespace(
    workload="cv2-decode", device="cpu", threads=1, images=[], arguments={arguments}))
print(cv2.getNumThreads())
"""


@pytest.mark.parametrize(
    ("arguments", "variables", "threads"),
    [
        ({}, {}, 1),
        ({"opencv_threads": "3"}, {}, 3),
        ({}, {"OPENCV_FOR_THREADS_NUM": "3"}, 3),
        ({"opencv_threads": "3"}, {"OPENCV_FOR_THREADS_NUM": "1"}, 1),
    ],
)
def test_opencvs_own_variable_wins_over_the_argument(arguments, variables, threads):
    command = [sys.executable, "-B", "-c", POOL.format(arguments=arguments)]
    printed = subprocess.check_output(
        command, cwd=catalog.find(WorkloadSpec("cv2-input")).script.parent, env=variables
    )
    assert int(printed) == threads
