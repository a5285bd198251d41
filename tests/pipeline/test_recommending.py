"""Which wheel a run recommends, on made-up samples."""

import shlex
import subprocess
import tomllib
import zipfile
from dataclasses import replace

import pytest
import yaml

from tests.report import runs
from tests.toolchain import compiler
from wheelgap.builders.source import request
from wheelgap.gate.model import Finding, Result
from wheelgap.matrix import Cell
from wheelgap.measure.model import Excess, Outputs
from wheelgap.pipeline import newer_cpus, recommending, take_home
from wheelgap.report import recommendation, terminal

PIP = "pip-1.0"
EQUAL, DIFFERENT, UNKNOWN = (Outputs(each, each, "no sample") for each in (True, False, None))
LEAK = (Excess("growth", 0, 100, is_leak=True),)


def cell(cflags=None, route="source", **axes):
    return Cell(route, "1.0", project="demo", cflags=cflags, **axes)


O2, O3 = cell("-O2").id, cell("-O3").id


def timed(b, ratio, a=PIP, **changes):
    verdict, changes = "faster" if ratio > 1 else "slower", {"outputs": EQUAL} | changes
    return runs.remeasured(runs.gap_of(), ratio, verdict, b=b, a=a, **changes).comparison


def run_of(*comparisons, more=(), findings=()):
    built = [cell("-O2"), cell("-O3"), *more]
    return replace(
        runs.real(),
        cells={each.id: each for each in [cell(route="pip"), *built]},
        built=tuple(each.id for each in built),
        comparisons=comparisons,
        gate=Result.of(findings, [], []),
        failed=(),
        skipped=(),
    )


def decide(run, **fresh):
    """`fresh` has the second samples of the cells o2 and o3, and no other may be asked for."""
    found = recommending.contest(run)
    return recommending.decided(run, found, lambda cell: [fresh[cell[-2:]]], 0.03)


def said(run):
    return terminal.render(recommendation.line(run))


def test_the_gain_is_that_of_the_winners_fresh_samples():
    run = decide(run_of(timed(O2, 1.2), timed(O3, 1.6)), o3=timed(O3, 1.3))
    assert (run.recommended.cell, run.recommended.ratio) == (O3, pytest.approx(1.3))
    assert said(run).startswith(f"Recommended: {O3}, 1.30× as fast [1.27, 1.33] as {PIP} on fresh")


@pytest.mark.parametrize(("ratio", "error"), [(1.01, 0.001), (1.2, 0.3), (1.2, 0)])
def test_a_lucky_winner_is_not_recommended_and_no_other_gets_a_try(ratio, error):
    run = decide(run_of(timed(O2, 1.2), timed(O3, 1.6)), o3=timed(O3, ratio, error=error))
    assert not run.recommended
    assert said(run).startswith(f"Recommended: none. Passed over: {O3}: fresh samples did not")


def test_without_a_gain_nothing_is_timed_again():
    assert "no gain" in said(decide(run_of(timed(O2, 1.02), timed(O3, 0.5))))


@pytest.mark.parametrize(
    ("defect", "why"),
    [
        ({"outputs": DIFFERENT}, "output differs"),
        ({"outputs": UNKNOWN}, "not known to be equal"),
        ({"excesses": LEAK}, "leaks"),
    ],
)
@pytest.mark.parametrize("when", ["first", "fresh"])
def test_a_defect_gives_the_turn_to_the_next(defect, why, when):
    first = timed(O3, 2, **(defect if when == "first" else {}))
    fresh = {"o3": timed(O3, 2, **defect)} if when == "fresh" else {}
    run = decide(run_of(timed(O2, 1.2), first), o2=timed(O2, 1.2), **fresh)
    assert run.recommended.cell == O2 and why in run.passed_over[O3]


@pytest.mark.parametrize(("rule", "severity"), [("rpath", "error"), ("cpu-baseline", "note")])
def test_the_gate_rules_out_and_a_newer_cpu_cannot_be_waived(rule, severity):
    run = run_of(timed(O2, 1.2), timed(O3, 2), findings=[Finding(O3, rule, severity, "", "")])
    assert list(recommending.contest(run).gains) == [O2]


@pytest.mark.parametrize(
    ("axes", "is_newer"),
    [
        ({"cflags": "-O3 -march=x86-64-v3"}, True),
        ({"cflags": "-mavx2"}, True),
        ({"cflags": "-O2 -maes"}, True),
        ({"cflags": "-mcpu=neoverse-v1"}, True),
        ({"rustflags": "-C target-cpu=native"}, True),
        ({"rustflags": "-Ctarget-feature=+sse3,+avx2"}, True),
        ({"env": ("CFLAGS=-march=native",), "variant": "x"}, True),
        ({"cflags": "-march=x86-64-v2 -mtune=native -mno-avx"}, False),
    ],
)
def test_flags_for_a_newer_cpu_rule_a_cell_out(axes, is_newer):
    fast = cell(**axes)
    assert (
        fast.id in recommending.contest(run_of(timed(fast.id, 2), more=[fast])).gains
    ) != is_newer


@pytest.mark.parametrize(
    ("name", "flags", "found"),
    [
        ("demo/a.so", ["-mbmi2", "-mbmi2"], "-mbmi2"),
        ("demo/a.so", ["-mbmi2", "-O2"], None),
        ("demo/a_bmi2.so", ["-mbmi2", "-mbmi2"], None),
    ],
)
def test_so_does_a_projects_own_flag_unless_a_check_may_choose(tmp_path, name, flags, found):
    for at, flag in enumerate(flags):
        (tmp_path / f"{at}.c").write_text(f"int f{at}(void) {{ return 1; }}")
        words = ["-fPIC", "-frecord-gcc-switches", flag, "-c", f"{at}.c"]
        subprocess.run([compiler(), *words], cwd=tmp_path, check=True)
    subprocess.run([compiler(), "-shared", "0.o", "1.o", "-o", "a.so"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(wheel := tmp_path / "demo.whl", "w") as archive:
        archive.write(tmp_path / "a.so", name)
    assert newer_cpus.flag_in(wheel) == found
    contest = recommending.contest(run_of(timed(O2, 2)), recorded_flag=lambda _: found)
    assert (O2 in contest.gains) == (not found)


def test_a_faster_python_is_no_gain_of_the_wheel():
    def on(python, made):
        sides = {"a_observed": "3.11.2", "b_observed": python}
        return replace(made, **{n: replace(getattr(made, n), python=v) for n, v in sides.items()})

    found = recommending.contest(run_of(on("3.11.9", timed(O2, 1.2)), on("3.13.1", timed(O3, 2))))
    assert list(found.gains) == [O2]
    assert found.passed_over[O3] == f"it ran on Python 3.13, and {PIP} on 3.11"


@pytest.mark.parametrize(("a", "b"), [(O3, PIP), (O2, O3), (O3, O2)])
def test_other_output_counts_on_either_side_and_through_an_equal_cell(a, b):
    others = timed(O2, 1.2, workload="other"), timed(b, 1, a, workload="other", outputs=DIFFERENT)
    found = recommending.contest(run_of(timed(O2, 1.2), timed(O3, 2), *others))
    assert list(found.gains) == [O2] and "differs in other" in found.passed_over[O3]


def test_a_loss_on_more_threads_is_told():
    run = run_of(timed(O3, 1.6, threads=1), timed(O3, 0.5, threads=8))
    assert "on 8 threads." in " ".join(said(decide(run, o3=timed(O3, 1.6, threads=1))).split())


def test_a_cell_that_met_only_another_built_one_competes_through_it():
    found = recommending.contest(run_of(timed(O2, 1.5), timed(O3, 2, a=O2)))
    assert found.gains == pytest.approx({O3: 3, O2: 1.5}) and next(iter(found.gains)) == O3
    assert recommending.contest(run_of(timed(O3, 2, a=O2))) is None


def test_what_was_trained_on_judges_only_if_nothing_else_was_timed():
    def is_trained(job):
        return job.workload == "train"

    trained = timed(O2, 1.1, workload="train"), timed(O3, 3, workload="train")
    others = timed(O2, 1.1, workload="other"), timed(O3, 0.9, workload="other")
    assert next(iter(recommending.contest(run_of(*trained, *others), is_trained).gains)) == O2
    assert next(iter(recommending.contest(run_of(*trained), is_trained).gains)) == O3


def test_a_merged_run_takes_the_fastest_cell_that_its_job_confirmed():
    two, three = timed(O2, 1.2), timed(O3, 1.6)
    parts = [decide(run_of(two), o2=two), decide(run_of(three), o3=timed(O3, 1.0))]
    merged = recommending.among_jobs(run_of(two, three), parts)
    assert merged.recommended.cell == O2 and "did not confirm" in merged.passed_over[O3]


def test_the_settings_hold_no_secret_and_are_valid_files(tmp_path):
    (script := tmp_path / "train.py").write_text("def turn(state): pass")
    env = ("A_TOKEN=s3cret value", 'QUOTED=it\'s "so"')
    asked = request.of(cell(rustflags="-C opt-level=3", lto=True, env=env))
    files = take_home.files(take_home.Build(asked, "maturin", str(script), "1.90.0", "20"))
    assert "s3cret" not in str(files)
    table = tomllib.loads(files["pyproject.toml"])["tool"]["cibuildwheel"]["linux"]
    assert shlex.split(f'"{table["environment"]["QUOTED"]}"') == ['it\'s "so"']
    assert table["environment"]["RUSTFLAGS"].startswith("-C opt-level=3 -Cprofile-use=")
    assert "-Cprofile-generate" in table["before-build"]
    tools = yaml.safe_load(files["recipe/meta.yaml"])["requirements"]["build"]
    assert tools == ["rust 1.90.0.*", "llvm-tools 20.*"]
    for lines in (table["before-build"], files["recipe/build.sh"]):
        subprocess.run(["sh", "-n", "-c", lines], check=True)


def test_the_settings_use_a_profile_though_a_header_has_moved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build = take_home.Build(request.of(cell("-O2")), "setuptools.build_meta", "train.py")
    (tmp_path / "a.c").write_text('#include "a.h"\nint main(int n) { return odd(n); }')
    for stage in ("generate", "use"):
        (tmp_path / stage).mkdir()
        (tmp_path / stage / "a.h").write_text("static int odd(int n) { return n > 5 ? n : 0; }")
        flags = build.variables(stage)["CPPFLAGS"].replace("/tmp/profile", str(tmp_path / "counts"))
        words = [*flags.split(), "-Werror=missing-profile", f"-I{stage}", "a.c"]
        subprocess.run([compiler(), *words], check=True)
        subprocess.run(["./a.out"], check=True)


def test_a_conda_build_fetches_nothing_and_meson_keeps_its_folder(tmp_path):
    (suite := tmp_path / "test_a.py").write_text("def test_it(benchmark): pass")
    files = take_home.files(take_home.Build(request.of(cell()), "mesonpy", str(suite)))
    installs = [line for line in files["recipe/build.sh"].splitlines() if "pip install" in line]
    assert len(installs) == 2
    assert all("--no-deps" in line and "build-dir=build/pgo" in line for line in installs)
    assert "pytest-benchmark" in yaml.safe_load(files["recipe/meta.yaml"])["requirements"]["host"]
    assert 'config-settings = "build-dir=build/pgo"' in files["pyproject.toml"]
