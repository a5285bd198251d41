"""A whole release folder, waivers across its wheels, and metadata that installers refuse."""

import random
import tarfile
import zipfile
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wheel.wheelfile import WheelFile

from tests.gate.modules import source
from tests.wheels import build_wheel
from wheelgap.gate.model import Result
from wheelgap.gate.overrides import Overrides
from wheelgap.gate.rule import Defect, Undecided
from wheelgap.introspect import metadata
from wheelgap.matrix import Override
from wheelgap.system import records
from wheelgap.targets import Target
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import DistInfo

WHEEL = "Wheel-Version: 1.0\nTag: py3-none-any\n"
METADATA = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"


@pytest.fixture
def others(tmp_path):
    """What a release holds beside its wheels for x86-64 and aarch64 Linux."""
    folder = tmp_path / "dist"
    for platform in ("macosx_11_0_arm64", "win_amd64", "win32", "manylinux_2_17_i686"):
        build_wheel(folder, {"demo/_c.so": "x"}, tag=f"cp311-cp311-{platform}")
    tarfile.open(folder / "demo-1.0.tar.gz", "w:gz").close()
    (folder / "demo-1.0.tar.gz.publish.attestation").write_text("{}")
    return folder


def test_a_release_folder(check, wheelgap, make, others):
    linux = make.wheel(make.compile(source()))
    for result in (check(others), check(*others.iterdir(), "--junit", "gate.xml")):
        assert (result.code, [each["target"] for each in result.checked]) == (0, [str(linux)])
        assert len(result.out_of_scope) == 6
    assert ElementTree.parse("gate.xml").getroot().get("skipped") == "6"
    out = wheelgap("check", others)[1]
    assert "nothing was installed or imported" in out
    assert "demo-1.0.tar.gz: a source distribution" in out
    make.wheel(make.compile(source(), "-Wl,-z,execstack"))
    assert check(others).code == 1


def test_a_release_with_no_linux_wheel_does_not_pass(check, others):
    next(others.glob("*i686.whl")).unlink()
    assert check(others).code == check(*others.iterdir()).code == 2
    (others / "demo-1.0-py3-none-any.whl").write_text("cut short")
    assert check(others).code == 2


def test_a_built_tree_that_holds_a_wheel_is_still_a_tree(check, make, tmp_path):
    make.wheel(make.compile(source()))
    assert [each["target"] for each in check(tmp_path).checked] == [str(tmp_path)]


def test_a_waiver_can_name_its_target_and_an_idle_one_is_reported(check, wheelgap, make):
    module = make.compile(source(), "-Wl,-z,execstack")
    wheels = [make.wheel(module, version=version) for version in ("1.0", "2.0")]
    waivers = ["--waive", "exec-stack@demo-1.0-*:Old", "--waive", "rpath@*arm*:Gone: in 2.0"]
    result = check(*wheels, *waivers)
    assert (result.code, [each["waived"] for each in result.findings]) == (1, [True, False])
    assert result.unused_waivers == [{"rule": "rpath", "target": "*arm*", "reason": "Gone: in 2.0"}]
    assert "matched nothing\n  rpath@*arm*: Gone" in wheelgap("check", *wheels, *waivers)[1]
    assert check(*wheels, "--waive-unchecked", "exec-stack:No runner").code == 1
    assert check(wheels[1], "--severity", "exec-stack@*2.0*=warning:Known").code == 0


def test_the_matrix_can_waive_only_what_was_not_checked(check, make, tmp_path):
    waivers = [f"{{rule: {r}, reason: x, unchecked_only: true}}" for r in ("import", "exec-stack")]
    (tmp_path / "matrix.yaml").write_text(f"gate: {{waivers: [{', '.join(waivers)}]}}")
    make.compile("int a;")
    assert check("built.so", "--import").code == 0
    make.compile("int a;", "-Wl,-z,execstack")
    assert check("built.so", "--import").code == 1


@pytest.mark.parametrize(
    ("rule", "target", "with_arm", "is_waived"),
    [
        ("import", "*", True, False),
        ("import", "*", False, False),
        ("import", "x86*", True, True),
        ("speed", "*", True, False),
        ("speed", "*", False, True),
    ],
)
def test_no_arm_runner_does_not_excuse_a_broken_wheel(tmp_path, rule, target, with_arm, is_waived):
    arm, x86 = (Target(name, tmp_path / name) for name in ("arm.whl", "x86.whl"))
    answers = [(arm, rule, Undecided("For another processor."))] * with_arm
    policy = Overrides([Override(rule, None, "There is no Arm runner", target)], answers)
    finding = policy.finding(x86, rule, Defect("error", "It crashes.", "Mend it."))
    assert (finding.waived, f"{rule}@x86.whl" in finding.fix) == (is_waived, not is_waived)
    assert bool(policy.not_checked(arm, rule, Undecided("")).waiver) == (target == "*")


def test_a_result_from_before_these_fields_opens(tmp_path):
    fields = {"passed": True, "exit_code": 0, "findings": [], "not_checked": [], "checked": []}
    (path := tmp_path / "check.json").write_text(records.document(**fields))
    assert records.load(path, Result) == Result.of((), (), ())


def test_ldd_output_with_two_openmp_runtimes_says_so(check, wheelgap, tmp_path):
    lines = [
        f"\t{name} => /lib/{name} (0x00007f0000000000)\n"
        for name in ("libgomp.so.1", "libiomp5.so")
    ]
    (tmp_path / "two.txt").write_text("".join(lines))
    (tmp_path / "one.txt").write_text(lines[0])
    assert "2 OpenMP runtimes" in check("two.txt").open["all"]
    assert "2 OpenMP runtimes" in wheelgap("inspect", "two.txt")[1]
    assert "OpenMP" not in check("one.txt").open["all"] + wheelgap("inspect", "one.txt")[1]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("WHEEL", "Tag: py3-none-any\n", "no Wheel-Version"),
        ("WHEEL", WHEEL.replace("1.0", "2.0"), "read only 1.x"),
        ("WHEEL", WHEEL.replace("1.0", "1.9"), None),
        ("WHEEL", f"\ufeff{WHEEL}", "byte order mark"),
        ("WHEEL", WHEEL.lower(), "no Wheel-Version"),
        ("METADATA", "", "no Name"),
        ("METADATA", f"{METADATA}Requires-Dist: a; os_name ~= 'nt'\n", "cannot be evaluated"),
        ("METADATA", f"{METADATA}Requires-Dist: a @ ./a\n", "relative path"),
        ("METADATA", f"{METADATA}Requires-Dist: a===new\n", "names no version"),
        ("METADATA", f"{METADATA}Requires-Dist: a>=v1; platform_release >= '20'\n", None),
        ("METADATA", f"{METADATA}Requires-Dist: a @ file:///a ; extra == 'b'\n", None),
        ("METADATA", METADATA.encode() + b"\n\xff", "not UTF-8"),
        ("METADATA", f"{METADATA}Requires-Python: 3.6\n", "cannot be parsed"),
        ("METADATA", f"{METADATA}Requires-Python: >=3.6.*\n", "cannot be parsed"),
        ("METADATA", f"{METADATA}Requires-Python: >=3.6, !=3.7.*,\n", None),
        ("entry_points.txt", "[console_scripts]\ntool = demo\n", "MODULE:FUNCTION"),
        ("entry_points.txt", "[gui_scripts]\n../tool = demo:main\n", "cannot name"),
        ("entry_points.txt", "[gui_scripts]\n.. = demo:main\n", "cannot name"),
        ("entry_points.txt", "[gui_scripts]\n= demo:main\n", "line 2"),
        ("entry_points.txt", "; a\n[gui_scripts]\nt = demo:main\n", None),
        ("entry_points.txt", "[a]\nb = demo\nb = demo\n", "twice"),
        ("entry_points.txt", "tool = demo:main\n", "line 1"),
        ("entry_points.txt", "# a\n[console_scripts]\nt = demo:a.b [x]\n\n[a]\nt = demo\n", None),
    ],
)
def test_metadata_that_pip_or_uv_refuses(check, tmp_path, name, text, said):
    with WheelFile(path := tmp_path / "demo-1.0-py3-none-any.whl", "w") as wheel:
        for member, content in {"WHEEL": WHEEL, "METADATA": METADATA, name: text}.items():
            wheel.writestr(f"demo-1.0.dist-info/{member}", content)
    result = check(path)
    assert result.fired == ({"record": "error"} if said else {})
    assert (said or "") in result.said


@pytest.mark.parametrize(("member", "is_refused"), [("a.data", True), ("demo/a.data", False)])
def test_a_file_that_pip_takes_for_a_folder(check, tmp_path, member, is_refused):
    result = check(build_wheel(tmp_path, {member: ""}, tag="py3-none-any"))
    assert ("installers expect a folder" in result.said, result.code) == (is_refused, is_refused)


@given(seed=st.integers(0, 1 << 32))
def test_no_damage_to_the_metadata_makes_its_reader_raise(tmp_path_factory, seed):
    chance, path = random.Random(seed), tmp_path_factory.getbasetemp() / "demo-1.0-py3-none-any.whl"
    needs = "Requires-Python: >=3.8\nRequires-Dist: a[b]>=1,<2; os_name == 'nt' and extra == 'c'\n"
    texts = {"WHEEL": WHEEL, "METADATA": METADATA + needs, "RECORD": "demo.py,sha256=AA,1\n"}
    texts["entry_points.txt"] = "[console_scripts]\ntool = demo:main [c]\n"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in texts.items():
            data = bytearray(text.encode())
            for _ in range(chance.choice([0, 1, 5])):
                data[chance.randrange(len(data))] = chance.choice(b"\0\xff\n\r ,;:=~@[]()'\"*.9")
            wheel.writestr(f"demo-1.0.dist-info/{name}", bytes(data))
    assert all(isinstance(each, str) for each in metadata.refusals(DistInfo(Archive(path))))
