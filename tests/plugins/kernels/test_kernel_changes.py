import json

import pytest

from tests.plugins.kernels import gpu_profiles as forms
from tests.plugins.kernels.gpu_profiles import COPY, Row
from wheelgap.plugins.gpu.kernels import changes, reading
from wheelgap.system.text import speed_ratio

NN, NT, TN = (Row(f"volta_sgemm_128x64_{layout}", 1000, 50.0) for layout in ("nn", "nt", "tn"))


def compared(a, b, b_form=forms.nvprof):
    return changes.compare(reading.parse(forms.nvprof(a)), reading.parse(b_form(b)))


def verdicts(found):
    return {each.name: each.verdict for each in found.kernels}


@pytest.mark.parametrize(
    ("ratio", "words"), [(1 / 10.5, "takes 10.5× as long"), (4, "is 4.00× as fast")]
)
def test_a_change_is_worded_as_in_every_other_command(wheelgap, tmp_path, ratio, words):
    (a := tmp_path / "a.txt").write_text(forms.nvprof([NT]))
    (b := tmp_path / "b.txt").write_text(forms.nvprof([NT._replace(avg_us=NT.avg_us / ratio)]))
    _, out, _ = wheelgap("kernels", a, b)
    assert f"{NT.name} {words} on B" in out
    assert out.count(speed_ratio(ratio)) == 2  # the table too


def test_the_command_ranks_pairs_and_keeps_copies_apart(wheelgap, tmp_path):
    other = TN._replace(name="volta_sgemm_64x32_sliced1x4_tn", avg_us=40.0)
    (a := tmp_path / "a.txt").write_text(forms.nvprof([NN, NT, TN, Row(COPY, 2000, 10.0)]))
    rows = [NN._replace(avg_us=51.0), NT._replace(avg_us=150.0), other, Row(COPY, 2000, 900.0)]
    (b := tmp_path / "b.csv").write_text(forms.nsys_csv(rows))

    code, out, _ = wheelgap("kernels", a, b, "--out", tmp_path)

    found = json.loads((tmp_path / "kernels.json").read_text())
    assert (code, found["format"]) == (0, 1)
    assert out.startswith(f"{NT.name} takes 3.00× as long on B")
    assert [(k["name"], round(k["ratio"], 2), k["replaces"]) for k in found["kernels"]] == [
        (NT.name, 0.33, None),
        (other.name, 1.25, TN.name),
        (NN.name, 0.98, None),
    ]
    assert {"calls": 1000, "avg_us": 150.0}.items() <= found["kernels"][0]["b"].items()
    assert [(each["name"], each["verdict"]) for each in found["copies"]] == [(COPY, "slower")]


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_a_profile_that_cannot_be_opened_is_bad_input(wheelgap, name):
    code, out, err = wheelgap("kernels", name, name)
    assert (code, out) == (2, "")
    assert "Cannot read the profile" in err


def test_a_longer_run_is_no_regression():
    set_up = Row("init", 1, 900.0)
    found = compared([NN, NT, set_up], [NN._replace(calls=5000), NT._replace(calls=5000), set_up])
    assert {(each.verdict, each.change_us) for each in found.kernels} == {("same", 0)}
    assert found.work_ratio == 5


def test_one_kernel_called_more_often_ranks_by_its_total_and_is_not_slower():
    first, *_ = compared(
        [NN, NT, TN], [NN, NT._replace(avg_us=60.0), TN._replace(calls=3000)]
    ).kernels
    assert (first.name, first.verdict, first.calls_ratio) == (TN.name, "same", 3)
    assert first.change_us == pytest.approx(100_000)


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (NT, NT._replace(avg_us=51.0), "same"),
        (NT, NT._replace(avg_us=54.0), "inconclusive"),
        (NT, NT._replace(avg_us=58.0), "slower"),
        (NT, NT._replace(avg_us=40.0), "faster"),
        (Row("k", 1, 50.0, 0), Row("k", 1, 90.0, 0), "inconclusive"),
        (Row("k", 10, 50.0, 0.9), Row("k", 10, 70.0, 0.9), "inconclusive"),
        (Row("k", 1000, 50.0, 0.9), Row("k", 1500, 70.0, 0.9), "inconclusive"),
    ],
    ids=["2%", "8%", "16%", "-20%", "one call", "scattered", "other calls"],
)
def test_only_a_clear_change_gets_a_verdict(a, b, verdict):
    assert verdicts(compared([a, NN, TN], [b, NN, TN]))[b.name] == verdict


@pytest.mark.parametrize(
    ("old", "new", "calls", "is_paired"),
    [
        (TN.name, "ampere_sgemm_32x32_sliced1x4_tn", 1000, True),
        (TN.name, "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize32x32x8", 1000, True),
        ("volta_scudnn_128x64_wgrad_v1", "void cudnn::wgrad_alg0_engine<float>(int)", 1000, True),
        ("void reduce<int=128>(float*)", "void reduce<int=256>(float*)", 1000, True),
        (TN.name, "volta_sgemm_32x32_tn", 400, False),
        (TN.name, "volta_sgemm_128x64_tt", 1000, False),
        (TN.name, "volta_dgemm_128x64_tn", 1000, False),
        ("void mxnet::kernel<relu>(int)", "void mxnet::kernel<tanh>(int)", 1000, False),
        ("step1", "step2", 1000, False),
    ],
)
def test_a_replacement_needs_the_same_job_and_the_same_calls(old, new, calls, is_paired):
    found = compared([NN, NT, Row(old, 1000, 30.0)], [NN, NT, Row(new, calls, 60.0)])
    brief = {each.name: (each.replaces, each.verdict) for each in found.kernels}
    alone = {old: (None, "removed"), new: (None, "added")}
    assert brief.items() >= ({new: (old, "slower")} if is_paired else alone).items()


def test_with_two_candidates_neither_is_paired():
    rivals = [TN._replace(name=f"volta_sgemm_{tile}_tn") for tile in ("32x32", "64x64")]
    assert not any(each.replaces for each in compared([NN, TN], [NN, *rivals]).kernels)


def test_a_kernel_below_the_cut_is_unknown_and_a_larger_one_is_gone():
    small, large = Row("small", 1000, 2.0), Row("large", 1000, 40.0)
    cut = forms.nvprof([NN, NT, small]).partition("small")[0]
    found = changes.compare(reading.parse(forms.nvprof([NN, NT, large, small])), reading.parse(cut))
    assert verdicts(found).items() >= {"small": "unknown", "large": "removed"}.items()
    assert any(note.startswith("B is cut short") for note in found.notes)


def test_a_row_that_cannot_be_read_is_not_taken_for_a_kernel_that_went_away():
    rows = [NN._replace(calls=7777), NT, TN]
    damaged = reading.parse(forms.nvprof_csv(rows).replace(",7777,", ",#VALUE!,"))
    found = changes.compare(reading.parse(forms.nvprof(rows)), damaged)
    assert verdicts(found)[NN.name] == "unknown"
    assert "1 row left out" in found.notes[-1]


@pytest.mark.parametrize(
    "spelling",
    [
        "void op::map<(int)8, (bool)1>(const float *, unsigned int)",
        "void op::map<(int)8, (bool)1>(T1, unsigned int)",
        "void op::map<(int)8, (bo…",
    ],
)
def test_the_tools_spellings_of_one_kernel_match(spelling):
    own = Row("void op::map<int=8, bool=1>(float const *, unsigned int)", 10, 5.0)
    found = compared([NN, own], [NN, own._replace(name=spelling)], forms.nsys)
    assert list(verdicts(found).values()) == ["same", "same"]


def test_a_shift_of_every_kernel_is_put_down_to_the_conditions():
    found = compared([NN, NT, TN], [row._replace(avg_us=70.0) for row in (NN, NT, TN)])
    assert "other clocks" in found.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "is_paired"),
    [
        ("void lib::Grow<float>(long, float*)", "void lib::Grow<float, int=4>(float*)", True),
        ("void lib::Grow<float, int>(float*)", "void lib::Grow<float, long, bool=1>(float*)", True),
        ("void lib::Launch<lib::relu>(float*)", "void lib::Launch<lib::tanh>(float*)", False),
    ],
)
def test_a_kernel_whose_template_arguments_changed(old, new, is_paired):
    found = compared([NN, Row(old, 5, 14000.0)], [NN, Row(new, 5, 350.0)])
    assert any(each.replaces for each in found.kernels) == is_paired
