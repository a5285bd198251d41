"""The one CUDA wheel that CI downloads, on conda-forge's libraries and with no GPU."""

import json

import pytest

from wheelgap import builders
from wheelgap.builders import installed
from wheelgap.introspect import fingerprint
from wheelgap.matrix import Cell
from wheelgap.plugins.gpu import needs, nvidia
from wheelgap.system import process
from wheelgap.system.devices import Accelerator

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def wheel():
    return builders.build(Cell("pip", "1.9.1", cuda="11.7")).path


def test_its_bytes_give_its_release_and_its_gpus(wheel):
    inside = fingerprint(wheel, quick=True)
    assert (inside.cuda.sass, inside.cuda.ptx) == ((50, 60, 70, 80, 86), ())
    assert inside.features["CUDNN"]
    wanted = needs.wanted(inside)
    assert (wanted.release, wanted.extras) == ("11.7", ["cudnn=8", "nccl=2"])
    assert needs.mismatch(inside, [Accelerator("A100", "535.1", 80)]) is None
    assert "cannot run on H100" in needs.mismatch(inside, [Accelerator("H100", "535.1", 90)])


def test_it_loads_the_matching_libraries(wheel):
    script = """
import mxnet
print(open("/proc/self/maps").read())
"""
    environment = installed.for_wheel(wheel)
    done = process.run(environment.command("-c", script), what="It", env=environment.variables())
    for library in ("libcudart.so.11.7.", "libcudnn.so.8.", "libnccl.so.2."):
        assert library in done.stdout
    assert ("/stubs/libcuda.so" in done.stdout) == (nvidia.driver() is None)


def test_it_decodes_on_the_cpu_as_the_cpu_wheel_does(wheel, wheelgap):
    options = "--workload", "decode", "--threads", "1", "--budget", "1", "--json"
    code, out, err = wheelgap("bench", "mxnet==1.9.1", wheel, *options)
    assert code == 0, err
    (comparison,) = json.loads(out)["comparisons"]
    assert comparison["device"] == "cpu"
    assert "CUDA 11.7" in out
