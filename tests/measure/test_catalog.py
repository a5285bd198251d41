from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, requests
from wheelgap.measure.model import Job, Measuring
from wheelgap.plugins.gpu import shapes
from wheelgap.plugins.gpu.shapes import GEMMS
from wheelgap.plugins.mxnet.workloads import workload_arguments


def test_each_shape_is_a_job_of_its_own():
    named = ["gemm", "gemm:32x650x2600", "normalize", "lstm"]
    jobs = requests.jobs(Measuring(catalog.read(named)))
    gemms = ["gemm:32x650x2600", "gemm:320x650x10000", "gemm:1920x650x10000"]
    assert [job.workload for job in jobs] == [*gemms, "normalize", "lstm"]


def test_a_gpu_gets_every_shape_with_the_other_arguments():
    found = [
        catalog.find(name) for name in catalog.expand(WorkloadSpec("gemm:dtype=float16"), "gpu")
    ]
    assert [each.arguments["shape"] for each in found] == list(GEMMS)
    assert {(each.family, each.arguments["dtype"]) for each in found} == {("gemm", "float16")}
    assert catalog.expand(WorkloadSpec("normalize"), "gpu") == (
        "normalize",
        "normalize:32x3x300x300",
    )


def test_only_decoding_gets_more_threads_on_a_gpu():
    assert catalog.thread_counts(Job(WorkloadSpec("gemm")), cores=8) == (1, 8)
    assert catalog.thread_counts(Job(WorkloadSpec("gemm"), "gpu"), cores=8) == (1,)
    assert catalog.thread_counts(Job(WorkloadSpec("resnet50-train"), "gpu"), cores=8) == (1, 8)


def test_a_script_with_a_colon_in_its_name_is_a_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gemm:mine.py").write_text("def turn(context): pass")
    assert catalog.expand(WorkloadSpec("gemm:mine.py"), "cpu") == ("gemm:mine.py",)
    assert catalog.find(WorkloadSpec("gemm:mine.py")).family == "gemm:mine.py"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gem:32x650x2600", "Did you mean 'gemm'?"),
        ("gemm:", "Nothing follows"),
        ("gemm:32x650", "ROWSxINPUTSxOUTPUTS"),
        ("gemm:0x1x1", "ROWSxINPUTSxOUTPUTS"),
        ("normalize:300x300", "not a shape of images"),
        ("resnet50-train:fp16", "name=value"),
        ("lstm:threads=2", "--threads"),
        ("lstm:width=1,width=2", "given twice"),
        ("lstm:widht=1", "lstm takes layers, width, .*, not widht"),
        ("cv2-input:size=big", "from 1 up"),
        ("resnet50-train:batch=0", "from 1 up"),
        ("gemm:dtype=int8", "float16"),
        ("normalize:mean=grey", "one for each channel"),
    ],
)
def test_a_bad_name_is_refused(name, message):
    with pytest.raises(BadInput, match=message):
        catalog.find(WorkloadSpec(name))


@given(
    st.tuples(*[st.integers(1, 10**6)] * 3),
    st.sampled_from(["{}x{}x{}", "{}X{}X{}", "{} × {} × {}", "({},{},{})", "[{}, {}, {}]"]),
    st.sampled_from(["gemm:{}", "gemm:shape={}", "gemm:{},dtype=FP32"]),
)
def test_the_harness_and_the_worker_read_a_shape_alike(sizes, spelling, name):
    arguments = catalog.find(WorkloadSpec(name.format(spelling.format(*sizes)))).arguments
    context = SimpleNamespace(device="cpu", arguments=arguments)
    read = workload_arguments.read(context, "gemm")
    assert read == {"shape": shapes.gemm(arguments["shape"]), "dtype": "float32"}
    assert read["shape"] == sizes


@pytest.mark.parametrize(
    ("name", "device", "expected"),
    [
        ("lstm:layers=3", "cpu", {"layers": 3, "words": 10}),
        ("lstm:layers=3", "gpu", {"layers": 3, "words": 30}),
        ("resnet50-train:batch=4,rand_mirror=0", "gpu", {"batch": 4, "size": 224}),
    ],
)
def test_arguments_come_on_top_of_the_devices_defaults(name, device, expected):
    found = catalog.find(WorkloadSpec(name))
    context = SimpleNamespace(device=device, arguments=found.arguments)
    assert expected.items() <= workload_arguments.read(context, found.family).items()


def test_opencvs_arguments_are_read_with_their_defaults():
    found = catalog.find(WorkloadSpec("cv2-input:opencv_threads=0"))
    assert found.read_arguments(found.arguments) == {"opencv_threads": 0, "size": 224}


def test_a_mistyped_argument_is_refused_before_any_wheel_is_looked_for(wheelgap):
    code, _, err = wheelgap("bench", "absent.whl", "--workload", "lstm:widht=1")
    assert (code, "not widht" in err) == (2, True)
