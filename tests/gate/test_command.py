"""Policy, baselines, exit codes and the forms of output."""

import json
import platform
import re
from xml.etree import ElementTree

import pytest

from tests.toolchain import compile_library
from tests.wheels import MANYLINUX, build_wheel
from wheelgap import gate
from wheelgap.matrix import Policy
from wheelgap.report import findings, markdown
from wheelgap.system import records

MARKUP = "<b>&[x](y)|\x1b[31m"


@pytest.fixture
def faulty(tmp_path):
    """A wheel with an error under `exec-stack` and a warning under `rpath`."""
    library = compile_library(tmp_path / "a.so", "int a;", "-Wl,-z,execstack", "-Wl,-rpath,/opt/x")
    return build_wheel(tmp_path / "dist", {f"demo/{MARKUP}.so": library})


def pure(folder, *modules, **options):
    return build_wheel(folder, {f"{name}.py": "" for name in ("demo", *modules)}, **options)


def test_flags_waive_and_raise_with_their_reasons(check, faulty):
    waived = check(faulty, "--waive", "exec-stack:Old glibc only")
    assert (waived.code, waived.fired) == (0, {"exec-stack": "note", "rpath": "warning"})
    assert [each["reason"] for each in waived.findings if each["waived"]] == ["Old glibc only"]
    raised = check(faulty, "--waive", "exec-stack:a", "--severity", "RPATH=Error:Policy")
    assert (raised.code, raised.fired["rpath"]) == (1, "error")


def test_the_matrix_sets_the_policy_and_flags_win(check, faulty, tmp_path):
    policy = "gate: {waivers: {rule: exec-stack, target: '%s', reason: Known}}"
    (tmp_path / "matrix.yaml").write_text(policy % "other-*")
    assert check(faulty).code == 1
    (tmp_path / "matrix.yaml").write_text(policy % "demo-*")
    assert check(faulty).code == 0
    assert check(faulty, "--severity", "exec-stack=error:Not today").code == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--waive", "rpath"], "a rule and a reason"),
        (["--waive", "rpaht:typo"], "Did you mean 'rpath'?"),
        (["--severity", "rpath=fatal:why"], "error, warning, note"),
        (["--max-slowdown", "1.05"], "ambiguous"),
        (["--baseline", ""], "it is empty"),
        (["--max-slowdown", "5%"], "something to time"),
        (["--junit", "."], "cannot be a file"),
        (["--workload", "decode"], "Add --baseline"),
        (["--baseline", "latest", "--workload", "decod"], "Did you mean 'decode'?"),
        (["--baseline", "absent.whl"], "no file 'absent.whl'"),
        (["--matrix", "policy.yaml"], "policy.yaml:3: Unknown rule 'sise'"),
    ],
)
def test_bad_options(wheelgap, tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.yaml").write_text("gate:\n  waivers:\n  - {rule: sise, reason: x}")
    code, out, err = wheelgap("check", pure(tmp_path), *arguments)
    assert (code, out) == (2, "")
    assert said in err


def test_one_bad_target_does_not_lose_the_others(check, faulty, tmp_path):
    (broken := tmp_path / "broken-1.0-py3-none-any.whl").write_bytes(faulty.read_bytes()[:500])
    result = check(broken, pure(tmp_path), "absent.whl")
    assert (result.code, result.passed, len(result.checked)) == (2, False, 1)
    assert [each["target"] for each in result.not_checked] == [str(broken), "absent.whl"]
    assert check(broken, faulty).code == 1


def test_ldd_output_is_too_little(check, tmp_path):
    (tmp_path / "ldd.txt").write_text("\tlibm.so.6 => /lib/libm.so.6 (0x00007f0000000000)\n")
    result = check("ldd.txt")
    assert result.code == 2
    assert "too little" in result.open["all"]


def test_a_folder_pairs_by_name_and_tag(check, tmp_path):
    old = tmp_path / "old"
    pure(old, version="0.9")
    expected = pure(old, "gone", version="0.10", tag=MANYLINUX.replace("_2_17", "2014"))
    pure(old, version="0.11", tag="py3-none-musllinux_1_2_s390x")
    pure(old, name="other", version="3.0")
    result = check(pure(tmp_path / "new"), "--baseline", old)
    assert result.checked[0]["baseline"] == str(expected)
    assert result.fired == {"lost-feature": "warning"}


def test_no_counterpart_is_not_a_pass_unless_waived(check, tmp_path):
    arguments = pure(tmp_path / "new"), "--baseline", pure(tmp_path / "old", name="other").parent
    result = check(*arguments)
    assert (result.code, result.passed, list(result.open)) == (3, False, ["lost-feature", "size"])
    assert check(*arguments, "--waive", "size:First").code == 3
    assert check(*arguments, "--waive", "size:First", "--waive", "lost-feature:First").code == 0


def test_a_baseline_that_is_the_target_or_another_project(check, tmp_path):
    path = pure(tmp_path)
    assert check(path, "--baseline", path).code == 3
    assert "another project" in check(path, "--baseline", pure(tmp_path, name="other")).said


def test_latest_is_the_published_release(check, index, tmp_path):
    candidate = pure(tmp_path / "new", version="2.0")
    for version in ("1.0", "1.1", "2.0rc1"):
        pure(index, version=version)
    assert check(candidate, "--baseline", "latest").checked[0]["baseline"] == "demo==1.1"


def test_latest_is_never_the_candidate_itself(check, index, tmp_path):
    published = pure(index, version="2.0")
    (candidate := tmp_path / published.name).write_bytes(published.read_bytes())
    assert "is this very wheel" in str(check(candidate, "--baseline", "latest").not_checked)
    pure(index, version="1.0")
    assert check(candidate, "--baseline", "latest").checked[0]["baseline"] == "demo==1.0"


@pytest.mark.parametrize(
    ("version", "expected"),
    [("1.1", "1.0"), ("2.0+mine", "2.0"), ("2.1rc2", "2.0"), ("1.0b2", "1.0b1"), ("0.9", None)],
)
def test_latest_is_never_a_later_release(check, index, tmp_path, version, expected):
    for each in ("1.0b1", "1.0", "2.0", "2.1rc1", "3.0"):
        pure(index, version=each)
    result = check(pure(tmp_path / "new", version=version), "--baseline", "latest")
    assert result.checked[0]["baseline"] == (expected and f"demo=={expected}")
    assert result.code == (0 if expected else 3)


@pytest.mark.parametrize("baseline", ["demo==1.0", "latest", "index"])
def test_each_wheel_meets_the_baseline_for_its_own_python(check, index, tmp_path, baseline):
    def release(folder, python, processor, *modules, version):
        pure(folder, *modules, version=version, tag=f"{python}-manylinux_2_17_{processor}")

    here = platform.machine()
    release(index, "cp311-cp311", here, "of_311", version="1.0")
    release(index, "cp312-cp312", here, "of_312", version="1.0")
    release(index, "cp312-cp312", "riscv64", "of_riscv", version="1.0")
    for python in ("cp310-cp310", "cp311-cp311", "cp312-abi3", "cp312-cp312"):
        release(tmp_path / "dist", python, here, version="2.0")
    release(tmp_path / "dist", "cp312-cp312", "riscv64", version="2.0")
    result = check("dist", "--baseline", baseline)
    lost = {each["target"]: re.findall(r"of_\w+", each["message"]) for each in result.findings}
    assert lost == {
        f"dist/demo-2.0-cp311-cp311-manylinux_2_17_{here}.whl": ["of_311"],
        f"dist/demo-2.0-cp312-abi3-manylinux_2_17_{here}.whl": ["of_312"],
        f"dist/demo-2.0-cp312-cp312-manylinux_2_17_{here}.whl": ["of_312"],
        "dist/demo-2.0-cp312-cp312-manylinux_2_17_riscv64.whl": ["of_riscv"],
    }
    assert {each["target"].split("-")[2] for each in result.not_checked} == {"cp310"}


def test_junit_and_json_files(check, faulty, tmp_path):
    other = pure(tmp_path / "old", name="other").parent
    check(faulty, "absent.whl", "--baseline", other, "--waive", "size:New", "--out", "out")
    assert json.loads((tmp_path / "out/check.json").read_text())["passed"] is False
    root = ElementTree.parse(tmp_path / "out/check.xml").getroot()
    counts = [root.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["25", "1", "2", "1"]
    assert "<b>&[x](y)|\\x1b[31m" in root.find(".//*[@name='exec-stack']/failure").text
    assert "/opt/x" in root.find(".//*[@name='rpath']/system-out").text


def test_text_leads_with_the_verdict_and_markup_stays_text(faulty, tmp_path):
    healthy = pure(tmp_path)
    result = gate.check([str(healthy), str(faulty)], Policy())
    text = findings.render(result)
    assert text.startswith(f"Gate FAILED: 1 error, 1 warning in 2 targets\n\n{faulty}: FAILED\n")
    assert "\x1b" not in text
    assert r"\<b\>\&\[x\](y)\|" in markdown.render(
        [markdown.Section("", findings.blocks(result))], 10**6
    )
    assert result.only([str(healthy)]).passed
    records.save(tmp_path / "result.json", result)
    assert records.load(tmp_path / "result.json", gate.Result) == result
