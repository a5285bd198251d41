"""Choosing patches, tying them to a library, and judging their output. The library is a fixture."""

import io
import platform
import re
import subprocess
import sys

import jsonschema
import pytest
import yaml
from PIL import Image

from tests.toolchain import compile_library
from wheelgap import matrix
from wheelgap.builders import condabuild
from wheelgap.errors import BadInput, BuildFailed
from wheelgap.introspect.binaries.code import Code
from wheelgap.introspect.binaries.elf import open_elf
from wheelgap.matrix import Cell, Implementation, schema
from wheelgap.plugins.images import recordio
from wheelgap.plugins.mxnet import entrypoints, redirects
from wheelgap.plugins.mxnet.patches import cases, catalog, choosing, hooks, identity
from wheelgap.plugins.mxnet.relink import plan, rewrite

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="relinking is for x86-64")
STEM = "relink-1.9.1-cv4.10.0-turbo3.1.2"
FUNCTIONS = {each.symbol: each for patch in catalog.PATCHES for each in patch.functions}


def cell(*patches, libjpeg=("turbo", "3.1.2")):
    return Cell("relink", "1.9.1", "4.10.0", Implementation(*libjpeg), patches=patches)


def load(tmp_path, patches, libjpeg="turbo-3.1.2", route="relink"):
    keys = f"route: {route}, mxnet: 1.9.1, opencv: 4.10.0, libjpeg: {libjpeg}, patches: {patches}"
    (path := tmp_path / "matrix.yaml").write_text(f"format: 1\nbuilds:\n  - {{{keys}}}\n")
    return matrix.load(path)


@pytest.fixture
def mxnet(embedding):
    """A library with MXNet's function names. `call_N` calls the Nth, which returns 1."""

    def make(*flags, without=()):
        source = "".join(
            f'int f{at}(void) __asm__("{symbol}"); int f{at}(void) {{ return 1; }}'
            f"int call_{at}(void) {{ return f{at}() + 100; }}"
            for at, symbol in enumerate(FUNCTIONS)
            if FUNCTIONS[symbol].title not in without
        )
        return embedding("-Wl,-rpath,$ORIGIN", *flags, more=source)

    return make


@pytest.mark.parametrize(
    ("typed", "endings"),
    [
        ("all", ["-patched"]),
        ("none", [""]),
        ("[Output-Loop, normalize]", ["-patched-normalize-output-loop"]),
        ("[none, all]", ["", "-patched"]),
        ("[[normalize], [pca-noise, all]]", ["-patched-normalize", "-patched"]),
    ],
)
def test_the_key_names_cells(tmp_path, typed, endings):
    loaded = load(tmp_path, typed)
    assert [each.id for each in loaded.cells] == [STEM + ending for ending in endings]
    jsonschema.validate(yaml.safe_load(loaded.text.lower()), schema.schema(matrix.project()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patches": "normalise"}, r"matrix.yaml:3: There is no patch 'normalise'.*normalize"),
        ({"patches": "crop-decode", "libjpeg": "ijg-9e"}, "needs libjpeg-turbo 2.1 or later"),
        ({"patches": "crop-decode", "libjpeg": "turbo-2.0.2"}, "needs libjpeg-turbo 2.1 or later"),
        ({"patches": "all", "route": "source"}, "patches"),
    ],
)
def test_a_patch_that_cannot_be_had_is_refused_with_the_matrix(tmp_path, options, message):
    with pytest.raises(BadInput, match=message):
        load(tmp_path, **options)


def test_all_leaves_out_what_does_not_fit_and_a_name_is_refused(mxnet):
    library = mxnet(without=("NormalizeBackwardImpl",))
    choice = choosing.choose(cell("all", libjpeg=("ijg", "9e")), library)
    assert set(catalog.NAMES) - set(choice.applied) == {"normalize", "imdecode", "crop-decode"}
    assert "does not export NormalizeBackwardImpl" in choice.left_out["normalize"]
    assert "needs libjpeg-turbo" in choice.left_out["crop-decode"]
    with pytest.raises(BuildFailed, match=r"normalize does not fit MXNet 1\.9\.1: .* not export"):
        choosing.choose(cell("normalize"), library)


def test_a_function_that_is_called_directly_does_not_fit(mxnet):
    choice = choosing.choose(cell("all"), mxnet("-Wl,-Bsymbolic"))
    assert choice.applied == (
        "imdecode",
        "resize",
        "jitter",
    )  # these stand before the adapter alone
    assert all("through a slot" in reason for reason in choice.left_out.values())


@pytest.mark.parametrize(
    "names", [("normalize",), ("crop-decode",), ("imdecode", "resize"), catalog.NAMES]
)
def test_only_the_chosen_hooks_are_called_and_unbinding_undoes_it(mxnet, tmp_path, names):
    library = mxnet()
    with open_elf(library) as elf:
        entries = entrypoints.opencv(Code(elf))
    chosen = plan.Plan({plan.OPENCV_ADAPTER: entries}, (), (), patches=choosing.Choice(names))
    adapter = "".join(f"int wheelgap_{name}(void) {{ return 1; }}" for name in entries)
    compile_library(library.with_name(plan.OPENCV_ADAPTER), adapter)
    source = "".join(
        f'int {hook}_(void) __asm__("{symbol}"); int {hook}(void) {{ return {hook}_() + 10; }}'
        for symbol, hook in chosen.bindings.items()
    )
    compile_library(library.with_name(catalog.LIBRARY), source)
    callers = {symbol: f"call_{at}" for at, symbol in enumerate(FUNCTIONS)}
    callers |= {redirects.PREFIX + name: f"call_{name}" for name in entries}

    def results():
        calls = f"[so[name]() for name in {list(callers.values())}]"
        script = f"import ctypes; so = ctypes.CDLL({str(library)!r}); print(*{calls})"
        out = subprocess.check_output([sys.executable, "-c", script], text=True)
        return dict(zip(callers, map(int, out.split()), strict=True))

    rewrite.rewrite(tmp_path, chosen)

    assert results() == {symbol: 111 if symbol in chosen.bindings else 101 for symbol in callers}
    with open_elf(library) as elf:
        assert hooks.applied(elf) == names
        assert "opencv" in redirects.redirected(elf)
    hooks.rebind(library, {hook: symbol for symbol, hook in chosen.bindings.items()})
    assert set(results().values()) == {101}
    with open_elf(library) as elf:
        assert hooks.applied(elf) == ()


def test_the_recipe_defines_every_hook_and_name_of_the_catalog():
    source = "".join(file.read_text() for file in (condabuild.recipes() / "patches").glob("*.cpp"))
    listed = {hook for patch in catalog.PATCHES for hook in (*patch.hooks, *patch.adapter_hooks)}
    assert set(re.findall(rf"\b{catalog.PREFIX}(\w+)\(", source)) == listed
    assert all(f'"{name}"' in source for name in catalog.NAMES)


def test_the_cases_repeat_and_reach_every_kind_of_image_and_argument(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        cases.write(tmp_path / name)
    for file in (tmp_path / "a").iterdir():
        assert file.read_bytes() == (tmp_path / "b" / file.name).read_bytes()
    listed = yaml.safe_load((tmp_path / "a/cases.json").read_text())
    given = {name for case in listed["iterators"] for name in case}
    assert given >= {"mean_img", "mirror", "rotate_list", "random_h", "max_crop_size", "pad", "ctx"}
    kinds = {(case["data_shape"][0], case["dtype"]) for case in listed["iterators"]}
    assert len(kinds) >= 8
    assert not any("seed_aug" in case for case in listed["repeating"])
    assert len({case["way"] for case in listed["normalize"] if case["dtype"] == "float32"}) == 4
    unusual = tmp_path / "a/unusual.rec"
    images = [
        Image.open(io.BytesIO(recordio.image_at(unusual, at))) for at in recordio.offsets(unusual)
    ]
    assert {image.mode for image in images} == {"RGB", "L", "CMYK"}
    assert any(image.info.get("progressive") for image in images)
    assert any(image.getexif() for image in images)
    described = (tmp_path / "a/described.rec").read_bytes()
    assert all(mark in described for mark in (b"Exif\0\0II", b"Exif\0\0MM", b"xmpmeta"))
    assert len({case["operator"] for case in listed["operators"]}) == 9


def test_one_unequal_output_or_one_idle_patch_is_a_fault(monkeypatch):
    monkeypatch.setattr(identity, "allowed_cores", lambda: [0, 1, 2, 3])
    listed = {"iterators": [{"pad": 1}, {"pad": 2}], "normalize": [{"way": "forward"}]}
    before = {"iterators": ["a", "b"], "normalize": ["c"], "others": {"v1": "d"}, "threads": 2}
    assert not list(identity.differences(listed, before, before))
    after = before | {"iterators": ["a", "x"], "others": {"v1": "x"}}
    first, second = identity.differences(listed, before, after)
    assert first.endswith('in 1 of 2 cases, such as {"pad": 2}')
    assert second.endswith("for v1")

    ran = before | {"calls": {"normalize": 0, "decode-threads": 1, "flip": 0}, "avx2": 1}
    assert list(identity.idle(["normalize", "decode-threads"], before, ran)) == [
        "its patch normalize never ran",
        "it grants 2 decode threads on 4 cores, and not 4",
    ]
    assert not list(identity.idle(["decode-threads"], before, ran | {"threads": 4}))
    assert list(identity.idle(["flip"], before, ran)) == ["its patch flip never ran"]
    assert not list(identity.idle(["flip"], before, ran | {"avx2": 0}))
