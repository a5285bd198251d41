import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.causes import cases
from wheelgap.causes import profiles
from wheelgap.causes.difference import Sides
from wheelgap.causes.profiling.codemap import CodeMap
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.causes.profiling.profiler import Profiler
from wheelgap.index import published
from wheelgap.introspect.binaries.elf import SHT_SYMTAB, Elf
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Session

pytestmark = pytest.mark.e2e
PHOTO = """import io, os
from PIL import Image
file = io.BytesIO()
Image.frombytes("RGB", (80, 60), os.urandom(14400)).resize((640, 480), 3).save(file, "JPEG")"""


@pytest.mark.alone
def test_a_bundled_library_built_without_optimisation_is_confirmed_with_the_defaults(wheelgap):
    """Both releases bundle libjpeg 9c."""
    options = "--setup", PHOTO, "--workload", "Image.open(file).load(); None", "--json"
    code, out, err = wheelgap("explain", "pillow==6.1.0", "pillow==6.0.0", *options)
    assert code == 0, err
    (gap,) = json.loads(out)["gaps"]
    (cause,) = gap["causes"]
    assert (gap["verdict"], cause["component"], cause["status"]) == (
        "slower",
        "libjpeg",
        "confirmed",
    )
    assert "without optimisation in B" in cause["summary"]
    assert gap["remedy"] == "Use A's build of libjpeg 9c. Try this: build libjpeg with -O2"
    assert "the pillow release" in [each["subject"] for each in gap["cleared"]]
    for profile, side in zip(gap["profiles"], "ab", strict=True):
        assert profile["samples"], gap["notes"]
        total = sum(spot["seconds"] for spot in profile["spots"])
        assert total == pytest.approx(gap["comparison"][f"{side}_seconds"])
        assert profile["spots"][0]["component"] == "libjpeg"


def profiled(side, workload):
    """One profile of a side."""
    session = Session(Job(WorkloadSpec(workload)), 1, Rules())
    (at,) = session.runner.join([side])
    with session.runner.started([at]) as running:
        running.take_turns([at], 0.1)
        session.runner.observe(running)
        loaded = Footprint(session.runner.imported[at], session.runner.environments[at].python)
        (profiler := Profiler(session)).sample(running, {at: loaded})
    assert not profiler.no_perf
    return profiler.sampled[at][0]


def test_time_in_the_interpreter_goes_to_python_functions(tmp_path):
    (script := tmp_path / "work.py").write_text(
        "import fractions\ndef turn(_):\n    sum(fractions.Fraction(1, n) for n in range(1, 30))"
    )
    sampled = profiled(Side("a", Path(sys.executable)), str(script))
    sides = Sides(cases.comparison("a", "b", 1, 2), (None, None))
    spots = profiles.assemble(sides, [sampled], [sampled])[0].spots
    assert any(
        each.interpreted and each.function.endswith(" in fractions.py") for each in spots[:3]
    )


@pytest.fixture(scope="module")
def libraries():
    """The one published library that has a symbol table, and the same without it."""
    with zipfile.ZipFile(published.wheel("mxnet==1.7.0.post2")) as wheel:
        named = Elf(wheel.read("mxnet/libmxnet.so"))
    stripped = Elf(named.data)
    stripped.sections = tuple(each for each in named.sections if each.type != SHT_SYMTAB)
    assert len(named.static_symbols) > len(stripped.static_symbols) == 0
    return named.static_symbols, CodeMap(stripped)


@pytest.mark.parametrize(
    ("component", "prefixes"),
    [
        ("mxnet", ("_ZN5mxnet",)),
        ("opencv", ("_ZN2cv", "_ZNK2cv")),
        ("libjpeg", ("jpeg_", "jsimd_", "jinit_", "decode_mcu")),
    ],
)
def test_stripped_code_is_assigned_as_its_symbols_say(libraries, component, prefixes):
    symbols, code = libraries
    addresses = symbols.table["value"][symbols.functions & symbols.starting_with(*prefixes)]
    found = np.array(
        [str((code.components(address) or [None])[-1]) for address in addresses.tolist()]
    )
    assert len(found) > 100
    assert np.mean(found == component) > 0.9
    assert np.mean((found != component) & (found != "None")) < 0.02


def test_a_profile_names_opencv_operations_in_a_stripped_library():
    side = Side("warps", published.wheel("mxnet==1.9.1"), {"min_img_size": "1"})
    places = profiled(side, "resnet50-input").places
    assert {"mxnet", "opencv", "libjpeg-turbo"} <= {place.component for place in places}
    assert {"cv::imdecode", "cv::resize", "cv::warpAffine"} <= {each.operation for each in places}
