"""The gate on published wheels, and on real timings."""

import json
from collections import defaultdict

import pytest

from tests.wheels import build_wheel

pytestmark = pytest.mark.e2e

WORKLOAD = """\
import demo

def turn(state):
    demo.work()
    return 1

def sample(context):
    return demo.RESULT
"""


@pytest.fixture
def check(wheelgap, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code, out, _ = wheelgap("check", *arguments, "--json")
        found = defaultdict(str)
        for each in json.loads(out)["findings"]:
            found[each["rule"], each["severity"]] += each["message"]
        return code, dict(found)

    return call


def test_mxnet_1_9_1_fails_for_its_real_defects(check):
    code, found = check("mxnet==1.9.1", "--import", "--baseline", "mxnet==1.7.0.post2")
    assert code == 1
    assert "libquadmath.so.0" in found["missing-library", "error"]
    assert "newest dependencies" in found["import", "error"]
    assert "TurboJPEG" in found["lost-feature", "warning"]
    assert "OpenCV 3.4.2" in found["no-turbojpeg", "warning"]
    assert "171 of libjpeg-turbo" in found["symbol-leak", "warning"]


def test_mxnet_1_6_0_is_packed_and_tagged_any(check):
    code, found = check("mxnet==1.6.0")
    assert code == 1
    assert {("platform-tag", "error"), ("packed-binary", "warning")} <= found.keys()


def test_mxnet_2_0_0b1_lacks_simd(check):
    _, found = check("mxnet==2.0.0b1")
    assert ("jpeg-no-simd", "warning") in found
    assert ("no-turbojpeg", "warning") not in found


def test_latest_finds_the_release_for_the_same_machine(check, tmp_path):
    tag = "py3-none-manylinux_2_28_x86_64"
    wheel = build_wheel(tmp_path, {"mxnet/__init__.py": ""}, name="mxnet", version="1.10", tag=tag)
    _, found = check(wheel, "--baseline", "latest")
    assert "Lost since mxnet==1.9.1" in found["lost-feature", "warning"]


@pytest.mark.parametrize(
    ("requirement", "rule", "severity", "said"),
    [
        ("numcodecs==0.7.1", "cpu-baseline", "error", "numcodecs/blosc"),
        ("gevent==21.12.0", "fast-math", "error", "subnormal"),
        ("tabmat==3.0.6", "static-tls", "error", "libjemalloc"),
        ("pillow==6.0.0", "unoptimised", "warning", "libjpeg"),
    ],
)
def test_defects_that_other_projects_shipped(check, requirement, rule, severity, said):
    assert said in check(requirement)[1][rule, severity]


def test_healthy_wheels_pass(check):
    wheels = "pillow==11.0.0", "numpy==2.2.6", "opencv-python-headless==4.10.0.84"
    assert check(*wheels)[0] == 0
    assert check("pillow==11.0.0", "--import")[0] == 0


@pytest.mark.parametrize(
    ("work", "result", "errors"),
    [
        ("sum(range(20_000))", [1.0], set()),
        ("sum(range(400_000))", [2.0], {"speed", "output"}),
        ("__import__('os').abort()", [1.0], {"speed"}),
    ],
    ids=["faster", "slower and wrong", "crashes"],
)
@pytest.mark.alone
def test_speed_and_output(check, tmp_path, work, result, errors):
    def wheel(version, work, result):
        files = {"demo.py": f"RESULT = {result}\ndef work(): {work}\n"}
        return build_wheel(tmp_path, files, version=version, tag="py3-none-any")

    (tmp_path / "work.py").write_text(WORKLOAD)
    baseline = wheel("1.0", "sum(range(100_000))", [1.0])
    options = "--baseline", baseline, "--workload", "work.py", "--budget", 10
    code, found = check(wheel("2.0", work, result), *options)
    assert {rule for rule, severity in found if severity == "error"} == errors
    assert code == bool(errors)


def test_a_release_that_was_yanked_for_a_leak_fails(check):
    work = "--setup", "from multidict import CIMultiDict", "--workload", "CIMultiDict({'A': 'b'})"
    code, found = check("multidict==6.3.1", "--baseline", "multidict==6.2.0", *work, "--budget", 15)
    assert (code, ("memory", "error") in found) == (1, True)
