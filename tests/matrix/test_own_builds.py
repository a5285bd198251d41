"""The keys for source builds, the user's own builds and GPUs."""

import json
from dataclasses import replace

import pytest

from wheelgap import matrix, targets
from wheelgap.errors import BadInput

CLEAN = """\
builds:
  - route: source
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: turbo-3.1.2
    cuda: [none, 11.7]
  - route: source
    name: tuned
    mxnet: 1.9.1
    opencv: 4.10.0
    libjpeg: turbo-3.1.2
    mxnet_source: ../mes sources/é
    cmake: {USE_MKLDNN: OFF, CMAKE_CXX_FLAGS: -O2 -g}
  - route: local
    path: [../my-mxnet, out/lib/libmxnet.so]
  - route: pip
    default: gpu
    mxnet: 1.4.0
    cuda: [none, 10.0]
    mkl: true
compare:
  - baseline: pip-1.4.0-mkl
    candidates: pip-1.4.0-cu100mkl
    default: gpu
  - {baseline: local-my-mxnet, candidates: source-*-tuned}
"""
SOURCE = "source-1.9.1-cv4.10.0-turbo3.1.2"
CMAKE = "{USE_MKLDNN: OFF, CMAKE_CXX_FLAGS: -O2 -g}"


def ids(cells):
    return [cell.id for cell in cells]


def test_ids_paths_and_options(load, tmp_path):
    cells = load(CLEAN).cells
    assert ids(cells) == [
        *(SOURCE, f"{SOURCE}-cu117", f"{SOURCE}-tuned"),
        *("local-my-mxnet", "local-out-lib-libmxnet", "pip-1.4.0-mkl", "pip-1.4.0-cu100mkl"),
    ]
    assert cells[2].files == {"mxnet_source": tmp_path.parent / "mes sources/é"}
    assert cells[2].cmake == ("CMAKE_CXX_FLAGS=-O2 -g", "USE_MKLDNN=OFF")
    assert replace(cells[2], mxnet_source="/on/a/worker").id == cells[2].id


def test_without_a_name_each_path_and_option_changes_the_id_but_the_folder_does_not(load, tmp_path):
    unnamed = CLEAN.replace("    name: tuned\n", "").replace("-tuned", "")
    changes = [("", ""), ("OFF", "ON"), ("/é", "/e"), ("cmake:", "opencv_cmake:")]
    changes += [("mxnet_source", "opencv_source")]
    found = [load(unnamed.replace(*change)).cells[2].id for change in changes]
    assert len({SOURCE, *found}) == len(changes) + 1
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "m.yaml").write_text(unnamed)
    assert matrix.load(elsewhere / "m.yaml").cells[2].id == found[0]


def test_a_list_of_mappings_multiplies(load):
    cells = load(CLEAN.replace(CMAKE, "[none, {A: 1}, {A: 2}]").replace("name: tuned", "")[:-60])
    assert [cell.cmake for cell in cells.cells[2:5]] == [(), ("A=1",), ("A=2",)]


SAVED = {
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "letter case": CLEAN.replace("route: source", "Route: SOURCE")
    .replace("name: tuned", "NAME: Tuned")
    .replace("mxnet_source", "MXNet-Source")
    .replace("gpu", "GPU")
    .replace("true", "Yes"),
    "a switch as a boolean": CLEAN.replace("OFF", "false"),
    "typed options": CLEAN.replace(CMAKE, '-DUSE_MKLDNN:BOOL=OFF -D CMAKE_CXX_FLAGS="-O2 -g"'),
    "listed options": CLEAN.replace(CMAKE, "[-DCMAKE_CXX_FLAGS=-O2 -g, USE_MKLDNN=OFF]"),
    "-D in the keys": CLEAN.replace("{USE", "{-DUSE"),
    "a trailing slash": CLEAN.replace("../my-mxnet", "../my-mxnet/").replace("out/", "./out/"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_reads_like_a_clean_file(load, content):
    assert load(content) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("mxnet: 1.9.1", "mxnet: 1.7.0", 3, "compiles MXNet 1.9.1"),
        ("opencv: 4.10.0", "opencv: 5.0.0", 4, "Try 4.10.0"),
        ("11.7]", "12.1]", 6, "11.7"),
        ("cuda: [none, 11.7]", "mkl: true", 6, "USE_MKLDNN"),
        ("cuda: [none, 11.7]", "name: plain", 6, "this entry has none"),
        ("name: tuned", "name: my build", 8, "`name: my-build`"),
        ("../mes sources/é", "https://u:secret@example.invalid/x", 12, "download it first"),
        ("../mes sources/é", "[a, b]", 7, "a `name` of its own"),
        ("USE_MKLDNN", "USE_CUDA", 13, "follows from `cuda`"),
        ("USE_MKLDNN", "USE_LIBJPEG_TURBO", 13, "follows from `libjpeg`"),
        (f"cmake: {CMAKE}", "opencv_cmake: {BUILD_SHARED_LIBS: ON}", 13, "Remove it"),
        (CMAKE, "[A=1, A=2]", 13, "sets A twice"),
        (CMAKE, "{A: 1, A: 2}", 13, "Duplicate key 'A'"),
        (CMAKE, "USE_MKLDNN", 13, "not a CMake option"),
        (CMAKE, '{A: "1\\n-DB=2"}', 13, "line break"),
        (CMAKE, "-DA='1", 13, "not closed"),
        ("    cmake:", "\tcmake:", 13, "A tab"),
        ("route: source\n    name", "route: relink\n    name", 12, "use `route: source`"),
        ("    path: [../my-mxnet, out/lib/libmxnet.so]\n", "", 14, "needs `path`"),
        ("out/lib/libmxnet.so", "my-mxnet", 14, "the id local-my-mxnet"),
        ("route: local", "route: local\n    cuda: 11.7", 15, "cannot choose `cuda`"),
        ("mkl: true", "mkl: some", 20, "true or false"),
        ("-tuned}", "-tuned, device: tpu}", 25, "Did you mean"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_a_fix(load, old, new, line, said):
    with pytest.raises(BadInput) as refusal:
        load(CLEAN.replace(old, new, 1))
    assert str(refusal.value).startswith(f"matrix.yaml:{line}: ")
    assert said in str(refusal.value)
    assert "secret" not in str(refusal.value)


def test_gpu_entries_join_only_a_run_with_a_gpu(load, wheelgap):
    loaded = load(CLEAN)
    assert ids(matrix.select(loaded)) == ids(loaded.cells[:5])
    assert matrix.select(loaded, accelerated=True) == loaded.cells
    assert [pair.device for pair in matrix.pairs(loaded, loaded.cells)] == [None]
    assert [pair.device for pair in matrix.pairs(loaded, loaded.cells, accelerated=True)] == [
        "gpu",
        None,
    ]
    listing = wheelgap("matrix")[1]
    assert "pip-1.4.0-mkl → pip-1.4.0-cu100mkl  resnet50-input on the GPU" in listing
    assert "USE_MKLDNN=OFF)" in listing
    assert json.loads(wheelgap("matrix", "--json")[1])["cells"][3]["mxnet"] is None


def test_a_target_names_a_cell_in_any_letter_case(load):
    pip, own = load("builds: [{route: pip, mxnet: 1.9.1}, {route: local, path: mine}]").cells
    typed = "PIP-1.9.1", "local-mine", "mxnet==1.9.1", "matrix.yaml", "pip-1.9.1-py3-none-any.whl"
    assert [targets.cell(each) for each in typed] == [pip, own, None, None, None]
