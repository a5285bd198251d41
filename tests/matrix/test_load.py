import contextlib
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wheelgap import matrix
from wheelgap.errors import BadInput
from wheelgap.matrix import Override, Policy, Settings
from wheelgap.matrix.policy import slowdown
from wheelgap.matrix.workload_spec import WorkloadSpec

CLEAN = """\
format: 1
builds:
  - route: pip  # publiée
    mxnet: [1.7.0.post2, 1.9.1]
  - route: relink
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: turbo-3.1.2
  - route: relink
    default: false
    mxnet: 1.9.1
    opencv: [3.4.18, 4.10.0]
    libjpeg: [turbo-3.1.2, ijg-9e]
    exclude:
      - {opencv: 3.4.18, libjpeg: turbo-3.1.2}
compare:
  - baseline: pip-1.9.1
    candidates: [pip-1.7.0.post2, relink-*]
    workloads: [resnet50-input, normalize]
"""
CELLS = [
    ("pip-1.7.0.post2", True),
    ("pip-1.9.1", True),
    ("relink-1.9.1-cv4.10.0-turbo3.1.2", True),
    ("relink-1.9.1-cv3.4.18-ijg9e", False),
    ("relink-1.9.1-cv4.10.0-ijg9e", False),
]
NAMED = """\
  - name: Warp
    default: false
    baseline: pip-1.9.1
    settings:
      args: {min_img_size: 1}
      env: {OMP_NUM_THREADS: 01}
  - {name: jpeg, default: false, baseline: pip-1.9.1, candidates: "*-ijg9e", workloads: decode}
"""


def ids(cells):
    return [cell.id for cell in cells]


def test_lists_multiply_less_the_excludes_and_one_id_is_one_cell(load):
    assert [(cell.id, cell.default) for cell in load(CLEAN).cells] == CELLS


def test_values_know_their_lines(load):
    loaded = load(CLEAN)
    assert loaded.cells[3].origins["libjpeg"] == "matrix.yaml:13"
    assert loaded.compare[0].origins["normalize"] == "matrix.yaml:19"


def test_it_keeps_the_files_text(load):
    assert load(CLEAN.encode("utf-16")).text == CLEAN


def test_cuda_names_the_cell(load):
    loaded = load("builds: {route: pip, mxnet: 1.9.1, cuda: [none, 10.1, 11.7]}")
    assert ids(loaded.cells) == ["pip-1.9.1", "pip-1.9.1-cu101", "pip-1.9.1-cu117"]


def test_anchors_and_merges(load):
    loaded = load("builds:\n- &a {route: pip, mxnet: 1.9.1}\n- {<<: *a, mxnet: 1.6.0}")
    assert ids(loaded.cells) == ["pip-1.9.1", "pip-1.6.0"]


def test_an_impossible_cell_may_be_excluded(load):
    text = CLEAN.replace("    exclude:", "    cuda: [none, 12.1]\n    exclude:\n      - cuda: 12.1")
    assert load(text) == load(CLEAN)


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "a tab before a comment": CLEAN.replace("compare:", "\t# a\tnote\ncompare:"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "upper case": CLEAN.upper(),
    "title case": CLEAN.title(),
    "trailing blanks": CLEAN.replace("\n", " \t\n\t\n"),
    "no-break spaces": CLEAN.replace("  ", "\xa0\xa0"),
    "document marks": f"---\n{CLEAN}---\n",
    "4.10 is not 4.1": CLEAN.replace("4.10.0", "4.10"),
    "quoted": CLEAN.replace("mxnet: 1.9.1", "mxnet: '1.9.1'"),
    "a list of one": CLEAN.replace("route: relink", "route: [relink]"),
    "one exclude": CLEAN.replace("- {opencv", "{opencv"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_reads_like_a_clean_file(load, content):
    loaded = load(content)
    assert [(cell.id, cell.default) for cell in loaded.cells] == CELLS
    assert loaded == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("format: 1", "format: 2", 1, "reads format 1"),
        ("builds:", "build:", 2, "Did you mean 'builds'?"),
        ("opencv: 4.10.0", "opncv: 4.10.0", 7, "Did you mean 'opencv'?"),
        ("route: pip", "route: pipp", 3, "Did you mean 'pip'?"),
        ("route: pip", "route: source", 3, "needs `opencv`"),
        ("    mxnet: [1.7.0.post2, 1.9.1]\n", "", 3, "Add `mxnet`"),
        ("[1.7.0.post2, 1.9.1]", "[]", 4, "has no value"),
        ("[1.7.0.post2, 1.9.1]", "newest", 4, "not an MXNet version"),
        ("[1.7.0.post2, 1.9.1]", "1.6.0, 1.9.1", 4, "`mxnet: [1.6.0, 1.9.1]`"),
        ("[1.7.0.post2, 1.9.1]", "1.9.1\n    opencv: 4.10.0", 5, "use `route: relink`"),
        ("[1.7.0.post2, 1.9.1]", "1.9.1\n    cuda: 117", 5, "Did you mean '11.7'?"),
        ("[1.7.0.post2, 1.9.1]", "1.9.1\n    mxnet: 1.6.0", 5, "Duplicate key 'mxnet'"),
        ("[1.7.0.post2, 1.9.1]", "1.9.1\n    MXNet: 1.6.0", 5, "Duplicate key 'MXNet'"),
        ("    opencv: 4.10.0\n", "", 5, "needs `opencv`"),
        ("    opencv: 4.10.0", "\topencv: 4.10.0", 7, "A tab"),
        ("opencv: 4.10.0", "opencv: 4.10.0.84", 7, "Did you mean '4.10.0'?"),
        ("opencv: 4.10.0", "opencv: 3.4.9", 7, "Try 3.4.18"),
        ("opencv: 4.10.0", "opencv: 4.2.0", 7, "Try 4.10.0"),
        ("opencv: 4.10.0", "opencv: 5.0.0", 7, "cannot be relinked"),
        ("libjpeg: turbo-3.1.2\n", "libjpeg: 9e\n", 8, "Did you mean 'ijg-9e'?"),
        ("default: false", "default: maybe", 10, "true or false"),
        ("{opencv: 3.4.18", "{opencv: 3.4.17", 15, "matches nothing"),
        ("{opencv: 3.4.18", "{cuda: 11.7", 15, "matches nothing"),
        ("{opencv: 3.4.18, libjpeg: turbo-3.1.2}", "{mxnet: 1.9.1}", 15, "no cell"),
        ("baseline: pip-1.9.1", "baseline: pip-1.9.2", 17, "Did you mean 'pip-1.9.1'?"),
        ("baseline: pip-1.9.1", "baseline: pip-*", 17, "one cell id"),
        ("relink-*", "source-*", 18, "No cell matches 'source-*'"),
        ("relink-*", "*-ijg9e", 18, "in quotes"),
        ("[pip-1.7.0.post2, relink-*]", "pip-1.9.1", 17, "with itself"),
        ("normalize]", "normalize]\n    default: no", 17, "Add `name`"),
        ("normalize]", "normalize]\n    settings: {arg: {a: 1}}", 20, "Did you mean 'args'?"),
        ("normalize]", "normalize]\ngate:\n  waivers: {rule: rpath}", 21, "Add `reason`"),
        ("normalize]", "normalize]\ngate: {max_slowdown: lots}", 20, "such as 5%"),
        ("normalize]", "normalize]\n---\nformat: 1", 21, "second YAML document"),
        ("normalize]", "normalize", 20, "starts on line 19"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_a_fix(load, old, new, line, said):
    with pytest.raises(BadInput) as refusal:
        load(CLEAN.replace(old, new, 1))
    assert str(refusal.value).startswith(f"matrix.yaml:{line}: ")
    assert said in str(refusal.value)


def grid(releases):
    mxnet = ", ".join(f"1.{minor}.0" for minor in range(releases))
    opencv = ", ".join(f"4.{minor}.0" for minor in range(3, 103))
    return f"builds: {{route: relink, libjpeg: ijg-9e, mxnet: [{mxnet}], opencv: [{opencv}]}}"


def test_a_thousand_cells(load):
    assert len(load(grid(10)).cells) == 1000


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (grid(201), "limit of 20,000"),
        ("builds: " + "[" * 100_000, "limit of 16 levels"),
        ("#" * 4_000_001, "limit of 4,000,000 bytes"),
        ("builds: &a [*a]", "No anchor"),
        ("", "no `builds`"),
        (b"PK\x03\x04\x14\x00", "plain text"),
        (CLEAN.encode("cp1252"), "matrix.yaml:3: This line is not UTF-8 or UTF-16"),
        (CLEAN.encode("utf-16")[:-1], "not UTF-8 or UTF-16"),
    ],
    ids=["cells", "nesting", "size", "cycle", "empty", "zip", "windows-1252", "cut utf-16"],
)
def test_limits_and_other_files(load, content, said):
    with pytest.raises(BadInput, match=said):
        load(content)


def test_any_damage_gives_a_matrix_or_a_message(load):
    @given(
        st.integers(0, len(CLEAN)), st.integers(0, 9), st.text("[]{}:,-*&!?|'\" \n\t1a", max_size=4)
    )
    def damage(at, length, inserted):
        with contextlib.suppress(BadInput):
            assert all(
                cell.mxnet for cell in load(CLEAN[:at] + inserted + CLEAN[at + length :]).cells
            )

    damage()


def test_selection(load):
    loaded = load(CLEAN)
    assert ids(matrix.select(loaded, [])) == [name for name, default in CELLS if default]
    assert ids(matrix.select(loaded, ["*IJG*", "pip-1.9.1"])) == [CELLS[i][0] for i in (1, 3, 4)]
    with pytest.raises(BadInput, match=r"Did you mean 'pip-1\.9\.1'"):
        matrix.select(loaded, ["pip-1.91"])


def test_patterns_pair_only_selected_cells_and_entries_merge(load):
    again = "  - {baseline: pip-1.9.1, candidates: pip-*, workloads: [decode, normalize]}\n"
    loaded = load(CLEAN + NAMED + again)
    pairs = matrix.pairs(loaded, matrix.select(loaded, []))
    assert [(pair.candidate.id, pair.workloads) for pair in pairs] == [
        ("pip-1.7.0.post2", ("resnet50-input", "normalize", "decode")),
        ("relink-1.9.1-cv4.10.0-turbo3.1.2", ("resnet50-input", "normalize")),
    ]
    assert matrix.pairs(loaded, matrix.select(loaded, ["relink-*"])) == ()


def test_named_comparisons_bring_their_cells_and_settings(load):
    loaded = load(CLEAN + NAMED)
    assert ids(matrix.compared_cells(loaded, ["jpeg"])) == [CELLS[i][0] for i in (1, 3, 4)]
    (pair,) = matrix.pairs(loaded, matrix.compared_cells(loaded, ["warp"]), ["warp"])
    assert pair.baseline == pair.candidate
    assert pair.candidate_label == "pip-1.9.1@min_img_size=1,env.OMP_NUM_THREADS=01"
    assert pair.settings == Settings({"min_img_size": "1"}, {"OMP_NUM_THREADS": "01"})
    with pytest.raises(BadInput, match="Did you mean 'warp'"):
        matrix.compared_cells(loaded, ["wrap"])


def test_a_file_may_hold_the_gate_alone(load):
    loaded = load(
        "gate:\n  import: yes\n  baseline: latest\n  max-slowdown: 10%\n"
        "  waivers: {rule: RPATH, target: pip-*, reason: Not ours}\n"
        "  severities: [{rule: size, severity: Error, reason: Index limit}]\n"
    )
    overrides = (
        Override("size", "error", "Index limit"),
        Override("rpath", None, "Not ours", "pip-*"),
    )
    assert loaded.gate == Policy(True, "latest", (), 0.1, overrides)


def test_a_workload_may_be_a_statement(load):
    typed = "[{statement: Path(a) / B, setup: from pathlib import Path}]"
    (workload,) = load(CLEAN.replace("[resnet50-input, normalize]", typed)).compare[0].workloads
    assert workload == WorkloadSpec("Path(a) / B", "from pathlib import Path")


def test_slowdowns():
    assert {slowdown(text) for text in ("5%", "5", "0.05", "5,0 %")} == {0.05}
    for text in ("1.05", "0.5", "100%", "-5", "nan"):
        with pytest.raises(ValueError, match="5%"):
            slowdown(text)


def test_command(load, wheelgap):
    load(CLEAN)
    assert wheelgap("matrix")[1].startswith("5 cells, 3 by default\n")
    assert json.loads(wheelgap("matrix", "--json")[1])["cells"][3] == {
        "id": "relink-1.9.1-cv3.4.18-ijg9e",
        "project": "mxnet",
        "route": "relink",
        "mxnet": "1.9.1",
        "opencv": "3.4.18",
        "libjpeg": "ijg-9e",
        "cuda": None,
        "default": False,
        "default_on_gpu": False,
        "mkl": False,
        **dict.fromkeys(["path", "mxnet_source", "opencv_source"]),
        "cmake": [],
        "opencv_cmake": [],
        "patches": [],
    }
    (line,) = wheelgap("matrix", "--github")[1].splitlines()
    assert [job["id"] for job in json.loads(line)["include"]] == [name for name, _ in CELLS[:3]]
    assert wheelgap("matrix", "--matrix", "absent.yaml")[:2] == (2, "")
    load(grid(3))
    assert "at most 256 jobs" in wheelgap("matrix", "--github")[2]


def test_noxfiles_need_only_pyyaml_and_packaging():
    script = (
        "import sys; old = set(sys.modules); import wheelgap.matrix; "
        "wheelgap.matrix.load(); wheelgap.matrix.project('any'); print(*set(sys.modules) - old)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    tops = {name.partition(".")[0] for name in loaded if "cython" not in name}
    outside = {name for name in tops - sys.stdlib_module_names if not name.startswith("_")}
    assert outside == {"wheelgap", "yaml", "packaging"}
