import pytest
from hypothesis import given
from hypothesis import strategies as st

from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import settings
from wheelgap.measure.settings import Settings


@pytest.mark.parametrize(
    ("typed", "target", "expected"),
    [
        ("mxnet==1.9.1", "mxnet==1.9.1", Settings()),
        ("/ci/job@2/a.whl", "/ci/job@2/a.whl", Settings()),
        ("/ci/job@2/a.whl@x=1", "/ci/job@2/a.whl", Settings({"x": "1"})),
        ("a@shape=(3,8,8), x=1", "a", Settings({"shape": "(3,8,8)", "x": "1"})),
        ("@env.OFF=AVX2,AVX,threads=2", "", Settings({}, {"OFF": "AVX2,AVX"}, 2)),
        ("a@env.T=glibc.a=1:glibc.b=2", "a", Settings({}, {"T": "glibc.a=1:glibc.b=2"})),
    ],
)
def test_split(typed, target, expected):
    assert settings.split(typed) == (target, expected)


@pytest.mark.parametrize("typed", ["a@", "a@fast", "a@x=1,x=2", "a@threads=0", "a@threads=two"])
def test_mistakes_are_refused(typed):
    with pytest.raises(BadInput):
        settings.split(typed)


@given(st.dictionaries(st.text("abc_", min_size=1), st.text("0123 .()/@-"), min_size=1))
def test_any_arguments_read_back(arguments):
    arguments = {name: value.strip() for name, value in arguments.items()}
    typed = "t@" + ",".join(f"{name}={value}" for name, value in arguments.items())
    assert settings.split(typed) == ("t", Settings(arguments))


@pytest.mark.parametrize("name", ["a[1:]  # setup: a = []", "for x in a: f(x)", "try: f()", "lstm"])
def test_only_a_names_arguments_are_cut_from_its_family(name):
    assert WorkloadSpec(name).family == name
    assert WorkloadSpec("gemm:32x650x2600,dtype=fp16").family == "gemm"
