"""Outputs go through the worker's writer and the harness's reader, as they do in a comparison."""

import array
import dataclasses
import io
import json
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.timing import compare
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import outputs
from wheelgap.measure.model import Job, Side
from wheelgap.measure.outputs import samples
from wheelgap.plugins.images import photographs
from wheelgap.workloads import sample_writer

BASE = np.arange(100.0)
PICTURE = np.random.default_rng(0).integers(40, 200, (200, 200, 3), np.uint8)
MASK = (np.arange(10_000).reshape(100, 100) < 4500).astype(np.uint8)
SPECTRUM = np.fft.fft(np.arange(64))
LONG = np.ones(1_000_000)
WIDE = np.logspace(-40, 0, 101)
TAIL = np.logspace(-44, 0, 400).astype("f4").reshape(20, 20)
NAN, INF = float("nan"), float("inf")
Point = dataclasses.make_dataclass("Point", ["x", "y"])


def sample(value, unit=None, generator=None, **others):
    with tempfile.TemporaryDirectory() as folder:
        written = {}
        for name, each in {"sample": value, **others}.items():
            Path(folder, name).mkdir()
            written[name] = sample_writer.parts(each, Path(folder, name))
        reply = {"outputs": written, "unit": unit, "generator": generator}
        return samples.read(json.loads(json.dumps(reply)))


def compared(a, b, unit=None):
    return outputs.compare([sample(a, unit)] * 2, [sample(b, unit)] * 2)


def changed(values, where, by):
    copy = values.copy()
    copy[where] += by
    return copy


DIFFERENT = {
    "conjugate": (SPECTRUM, SPECTRUM.conj()),
    "Python's complex": ([1 + 2j], [1 - 2j]),
    "complex NaN": (complex(NAN, 1), complex(NAN, 2)),
    "NaN": (BASE, np.where(BASE == 3, NAN, BASE)),
    "infinities": ([1.0, INF], [1.0, -INF]),
    "NaN for infinity": ([NAN], [INF]),
    "timestamps": (np.array([1700000000]), np.array([1700003600])),
    "int64": (np.array([2**62]), np.array([2**62 + 1])),
    "uint64": (np.array([2**64 - 1], np.uint64), np.array([2**64 - 2], np.uint64)),
    "huge integers": (10**5000, 10**5000 + 1),
    "an integer among floats": ([0.5, 2**60], [0.5, 2**60 + 1]),
    "booleans": (LONG > 0, changed(LONG, 5, -1) > 0),
    "True for 1": (True, 1),
    "a lost mask": (MASK, 0 * MASK),
    "a mask of 255": (255 * MASK, changed(255 * MASK, (99, 99), 1)),
    "bytes in a row": (PICTURE.ravel(), changed(PICTURE.ravel(), 7, 1)),
    "a masked array's mask": (np.ma.array(BASE, mask=BASE > 9), np.ma.array(BASE, mask=False)),
    "a masked array for a plain one": (np.ma.array(BASE, mask=BASE == 0), BASE),
    "dtype": (BASE, BASE.astype(np.float32)),
    "shape": (BASE, BASE.reshape(10, 10)),
    "text": ("a" * 100 + "b", "a" * 100 + "c"),
    "text for bytes": ("1", b"1"),
    "numerals": (np.array(["1.0"]), np.array(["1.00"])),
    "ragged": ([[1, 2], [3]], [[1], [2, 3]]),
    "keys": ({"a": 1}, {"b": 1}),
    "nested": ({"a": [BASE, {"b": None}]}, {"a": [BASE, {"b": 0}]}),
    "sets": ({1, 2}, {1, 3}),
    "records": (np.array([(1, 2.0)], "i4,f4"), np.array([(2, 2.0)], "i4,f4")),
    "dates": (np.array(["2020-01-01"], "M8[s]"), np.array(["2020-01-02"], "M8[s]")),
    "decimals": (Decimal("1.0000000001"), Decimal(1)),
    "dataclasses": (Point(1, 2), Point(1, 3)),
    "buffers": (array.array("i", [1]), array.array("i", [2])),
    "twice the tolerance": (BASE, BASE * (1 + 2e-5)),
    "one wrong value in a million": (LONG, changed(LONG, 5, 0.5)),
    "beside a huge value": ([1e12, 1.0, 2.0], [1e12, 1.0, 3.0]),
    "a tuple's small member": ((25000.0, 0.001), (25000.0, 0.2)),
    "a tuple's member, slightly": ((25000.0, 0.001), [25000.0, 0.0010001]),
    "a tiny probability in a tuple": ((12.0, 1e-40), (12.0, 1e-30)),
    "tuples in a list": ([(1.7e18, 0.5), (1.8e18, 0.6)], [(1.7e18, 0.5), (1.8e18, 0.7)]),
    "lists in a tuple": (([1.7e18, 1.8e18], [0.5, 0.6]), ([1.7e18, 1.8e18], [0.5, 0.7])),
    "a small field": tuple(np.array([(3e30, x)], "f4,f4") for x in (1, 2)),
    "a small entry": ({"a": 3e30, "b": 1.0}, {"a": 3e30, "b": 2.0}),
    "a fill value on one side": (np.float32([-9999, 1]), np.float32([0, 1])),
    "beside two fill values": tuple(np.float32([1e20, -9999, x]) for x in (1e-3, 2e-3)),
    "the small end of a wide range": (WIDE, np.where(WIDE < 1e-20, 2 * WIDE, WIDE)),
    "under the median of a wide range": (WIDE[-30:], changed(WIDE[-30:], 0, WIDE[-30])),
    "near overflow": ([1e308, 1e308], [1e308, -1e308]),
    "a dead pixel": (PICTURE, changed(PICTURE, (3, 3), 70)),
    "a faint patch": (PICTURE, changed(PICTURE, np.s_[:15, :50], 20)),
    "a brighter picture": (PICTURE, PICTURE + 1),
    "palette indices": tuple(
        Image.frombytes("P", (200, 200), each[..., 0].tobytes())
        for each in (PICTURE, changed(PICTURE, (0, 0), 1))
    ),
}
EQUAL = {
    "rounding": (BASE, BASE * (1 + 5e-6)),
    "complex rounding": (SPECTRUM, SPECTRUM * (1 + 1e-9j)),
    "beside NaN": ([NAN, INF, 1.0], [NAN, INF, 1 + 1e-9]),
    "noise around zero": ([64.0, 1e-15, 0.0, -2e-15], [64.0, -1e-15, 3e-15, 0.0]),
    "a residual in a tuple": ((1.0, 0.1 + 0.2 - 0.3), (1.0, 0.0)),
    "a tuple for an array": ((25000.0, 0.001), np.array([25000.0, 0.001 + 1e-12])),
    "doubles cast to floats": tuple(
        np.float32(np.abs(np.fft.fft(np.outer(BASE * scale, np.ones(101))) / scale))
        for scale in (1, 3)
    ),
    "flushed to zero": (TAIL, TAIL * (np.finfo("f4").tiny <= TAIL)),
    "float16": (np.float16([1, 2]), np.float16([1.001, 2])),
    "a picture's rounding": (PICTURE, changed(PICTURE, np.s_[::3], 1)),
    "colour upsampled otherwise": (PICTURE, changed(PICTURE, np.s_[:, 99:105, 0], 32)),
    "Pillow's picture": tuple(map(Image.fromarray, (PICTURE, changed(PICTURE, 0, 1)))),
    "nested rounding": ({"n": 3, "x": [0.1, 0.2]}, {"n": 3, "x": [0.1, 0.2 + 1e-12]}),
}
IDENTICAL = {
    "NaN": (np.array([NAN, complex(NAN, INF)]),) * 2,
    "NaT": (np.array(["NaT"], "M8[s]"),) * 2,
    "under a mask": tuple(np.ma.array([1, n], mask=[0, 1]) for n in (2, 3)),
    "byte order": (BASE.astype(">f8"), BASE),
    "memory order": (np.asfortranarray(PICTURE), PICTURE),
    "the order of keys": ({"a": 1, 2: None}, {np.int64(2): None, np.str_("a"): 1}),
    "a list for an array": ([[1, 2], [3, 4]], np.array([[1, 2], [3, 4]])),
    "the width of strings": (np.array(["a"], "U1"), np.array(["a"], "U9")),
    "a picture of single bits": (Image.fromarray(MASK > 0), MASK > 0),
}


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        pytest.param(pair, expected, id=f"{expected[0]}: {name}")
        for cases, expected in (
            (DIFFERENT, (False, False)),
            (EQUAL, (True, False)),
            (IDENTICAL, (True, True)),
        )
        for name, pair in cases.items()
    ],
)
def test_each_kind_of_value_is_compared_as_such(pair, expected):
    for a, b in (pair, pair[::-1]):
        found = compared(a, b)
        assert (found.equal, found.identical) == expected, found.summary


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.complex_numbers() | st.text(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
        max_leaves=8,
    )
)
def test_any_value_equals_itself_and_not_one_with_more_in_it(value):
    assert compared({"v": value}, {"v": value}).identical
    assert compared([value], [value, 0]).equal is False


@pytest.mark.parametrize(("error", "equal"), [(0.4, True), (0.5, False)])
def test_a_script_may_call_its_floats_grey_levels(error, equal):
    assert compared(BASE, BASE + error, "grey levels").equal is equal


def test_a_photograph_rounded_otherwise_is_equal_and_one_with_a_lost_row_is_not():
    decoded = np.array(Image.open(io.BytesIO(photographs.photograph(0))))
    rounded = (decoded + np.random.default_rng(0).normal(0, 0.5, decoded.shape)).round()
    assert compared(decoded, rounded.clip(0, 255).astype(np.uint8)).equal
    assert (
        "in a few places" in compared(decoded, np.vstack([decoded[:-1], 0 * decoded[:1]])).summary
    )


def test_the_summary_names_the_place():
    found = compared({"a": 1, "b": [BASE, "x"]}, {"a": 1, "b": [BASE, "y"]})
    assert found.summary == "outputs differ: 'x' against 'y', at ['b'][1]"


def test_differences_of_bytes_do_not_wrap():
    result = compared(np.uint8([0, 10]), np.uint8([1, 7]), "grey levels")
    assert (result.mean_difference, result.max_difference) == (2, 3)


def test_output_that_does_not_repeat_is_unknown():
    result = outputs.compare([sample(BASE)] * 2, [sample(BASE + 9), sample(BASE + 20)])
    assert result.equal is None
    assert "not seeded" in result.summary


def test_a_missing_or_empty_sample_is_unknown():
    assert outputs.compare([sample(BASE)], ["the script has no sample()"]).equal is None
    assert compared([], []).equal is None


@pytest.mark.parametrize(
    ("returned", "reason"),
    [("None", "is None"), ("object()", "a object"), ("(x := [1], x.append(x))", "holds itself")],
)
def test_what_cannot_be_compared_is_unknown(tmp_path, returned, reason):
    (script := tmp_path / "w.py").write_text(f"def turn(_): pass\ndef sample(_): return {returned}")
    side = Side("a", Path(sys.executable))
    found = compare(side, side, Job(WorkloadSpec(str(script))), budget=0.01).outputs
    assert found.equal is None
    assert reason in found.summary


def test_a_sample_is_written_without_numpy(tmp_path):
    code = (
        "import array, json, pathlib, sample_writer, importlib.util as util\n"
        "assert not util.find_spec('numpy')\n"
        "value = {'a': [[1.5, 2.0]], 'b': array.array('h', [3]), 'c': 'text'}\n"
        f"print(json.dumps(sample_writer.parts(value, pathlib.Path({str(tmp_path)!r}))))"
    )
    folder = Path(sample_writer.__file__).parent
    written = json.loads(subprocess.check_output([sys.executable, "-SEBc", code], cwd=folder))
    plain = samples.read({"outputs": {"sample": written}, "unit": None, "generator": None})
    with_numpy = sample({"a": np.array([[1.5, 2]]), "b": np.int16([3]), "c": "text"})
    assert outputs.compare([plain], [with_numpy]).identical


@pytest.mark.parametrize(
    ("generator", "unrandomised", "equal"),
    [("old", BASE, False), ("new", BASE, None), ("new", BASE + 9, False)],
)
def test_only_another_generator_excuses_other_random_crops(generator, unrandomised, equal):
    a = sample(BASE, "grey levels", "old", unrandomised=BASE)
    b = sample(BASE[::-1], "grey levels", generator, unrandomised=unrandomised)
    assert outputs.compare([a, a], [b, b]).equal is equal


@pytest.mark.parametrize(
    ("dtype", "error", "equal"),
    [(np.float32, 1e-4, True), (np.float32, 5e-3, False), (np.float16, 5e-3, True)],
)
def test_a_network_is_compared_beside_the_images_that_feed_it(dtype, error, equal):
    images, scores = np.zeros(9), np.linspace(1, 2, 100)
    a, b = (
        sample(images, "grey levels", network_sample=(scores * scale).astype(dtype))
        for scale in (1, 1 + error)
    )
    found = outputs.compare([a, a], [b, b])
    assert (found.equal, found.identical) == (equal, False)
    assert "the pipeline's outputs identical" in found.summary


def test_labels_beside_images_get_no_grey_levels():
    labels, nearly = np.arange(100), changed(PICTURE, (5, 5), 1)
    assert compared((PICTURE, labels), (nearly, labels), "grey levels").equal
    other = changed(labels, 3, 1)
    assert compared((PICTURE, labels), (nearly, other), "grey levels").equal is False


class Table:
    """Like a data frame, it gives NumPy one array of a common type."""

    def __init__(self, **columns):
        self.columns, self._values = list(columns), columns

    def __getitem__(self, name):
        return self._values[name]

    def __array__(self, dtype=None, copy=None):
        return np.column_stack(list(self._values.values()))


class Frame(Table):
    def __init__(self, index, **columns):
        super().__init__(**columns)
        self.index, self.axes, self.items = index, [index, self.columns], columns.items


def test_a_table_is_compared_by_its_columns_and_labels():
    table = Table(at=[1700000000], x=[0.5])
    assert compared(table, Table(at=[1700000000], x=[0.5 + 1e-9])).equal
    assert compared(table, Table(at=[1700003600], x=[0.5])).equal is False
    assert compared(table, Table(at=[1700000000], y=[0.5])).equal is False
    assert compared(Frame(["a"], x=[0.5]), Frame(["a"], x=[0.5])).identical
    assert compared(Frame(["a"], x=[0.5]), Frame(["b"], x=[0.5])).equal is False


SEEDS = range(8)
FILLS = -9999, 99999, -999.9, -32768, 1e9, 1e20, 9.96921e36, -3.4e38
ERRORS = {
    "scaled": lambda values: values * -1000,
    "scaled slightly": lambda values: values * 1.0002,
    "shifted": lambda values: values + values.std(),
    "reversed": lambda values: values[::-1],
    "lost": lambda values: 0 * values,
    "one value": lambda values: changed(values, np.abs(values).argmax(), values.std()),
}


def small_values(generator, dtype):
    values = generator.normal(generator.choice([0, 10]), 1, 200)
    return (values * 10.0 ** generator.integers(-6, 1)).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("error", ERRORS)
def test_no_fill_value_hides_an_error(error, dtype):
    for seed, fill in enumerate(FILLS):
        generator = np.random.default_rng(seed)
        values = small_values(generator, dtype)
        places = generator.integers(0, 200, generator.choice([1, 2000]))
        a, wrong, rounded = (
            np.insert(each, places, fill)
            for each in (values, ERRORS[error](values), np.nextafter(values, INF))
        )
        assert compared(a, wrong).equal is False, fill
        assert compared(a, rounded).equal, fill


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("error", ERRORS)
def test_no_neighbouring_column_or_row_hides_an_error(error, dtype):
    for seed in SEEDS:
        generator = np.random.default_rng(seed)
        values = small_values(generator, dtype)
        large = (generator.uniform(1, 2, (3, 200)) * 10.0 ** generator.integers(3, 19)).astype(
            dtype
        )
        a, wrong, rounded = (
            np.stack([*large, each], axis=seed % 2)
            for each in (values, ERRORS[error](values), np.nextafter(values, INF))
        )
        assert compared(a, wrong).equal is False, seed
        assert compared(a, rounded).equal, seed


@pytest.mark.parametrize("error", ["scaled", "scaled slightly", "one value"])
def test_a_column_that_was_rounded_otherwise_hides_no_error(error):
    for seed in SEEDS:
        generator = np.random.default_rng(seed)
        values, large = small_values(generator, "f4"), np.float32(generator.uniform(1e9, 2e9, 200))
        wrong = np.column_stack([np.nextafter(large, INF), ERRORS[error](values)])
        assert compared(np.column_stack([large, values]), wrong).equal is False, seed


def product(a, b, generator):
    """Summed in blocks of some size and order, as each BLAS does in its own way."""
    blocks = np.array_split(generator.permutation(len(b)), generator.integers(2, 40))
    return sum(a[:, block] @ b[block] for block in blocks)


def honest_results(data, way):
    """The same results for one `data` generator, rounded as the generator `way` has it."""
    a, b = data.standard_normal((40, 2000), "f4"), data.standard_normal((2000, 30), "f4")
    yield "product", product(a, b, way)
    yield "columns of many scales", product(a, b * np.logspace(-6, 6, 30, dtype="f4"), way)
    yield "one large column", product(a, b[:, :5] * np.float32([1e6, 1, 1, 1, 1]), way)
    basis = np.linalg.qr(b)[0]
    yield "identity", product(basis.T, basis, way)
    yield "sums", a[:, way.permutation(2000)].cumsum(axis=1)[:, -1]
    phases = 2 * np.pi * data.integers(1, 9) * np.arange(240) / 240
    waves = np.float32(np.sin(phases) * data.uniform(1, 1e4, (40, 1)))
    bell = np.float32(np.exp(-(np.linspace(-6, 6, 240) ** 2)))
    # Another scale inside the transform gives other roundings.
    scale = np.float32(way.uniform(1, 2))
    for name, signal in {"tone": waves[0], "tones": waves, "bell": np.outer(bell, bell)}.items():
        spectrum = np.fft.fftn(signal * scale, axes=range(signal.ndim)) / scale
        yield f"spectrum of {name}", spectrum.astype("c8")
        yield f"power of {name}", np.abs(spectrum).astype("f4") ** 2
    curve = np.tanh(np.linspace(0, 9, 2000, dtype="f4")).reshape(100, 20)
    yield "one minus", 1 - np.where(way.random(curve.shape) < 0.05, np.nextafter(curve, 0), curve)


@pytest.mark.parametrize("seed", SEEDS)
def test_sums_products_and_transforms_that_round_otherwise_are_equal(seed):
    generator = np.random.default_rng
    a, b = (dict(honest_results(generator(seed), generator([seed, way]))) for way in (1, 2))
    for name in a:
        found = compared(a[name], b[name])
        assert (found.equal, found.identical) == (True, False), f"{name}: {found.summary}"
