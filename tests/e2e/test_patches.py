"""The default patched cell, built for real. Its build compares it with the unpatched one."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from wheelgap import builders
from wheelgap.builders import installed
from wheelgap.errors import BuildFailed
from wheelgap.index import published
from wheelgap.matrix import Cell, Implementation
from wheelgap.plugins.mxnet.patches import cases, catalog, identity
from wheelgap.system import machine, process

pytestmark = pytest.mark.e2e


def patched(mxnet, *names):
    return Cell("relink", mxnet, "4.10.0", Implementation("turbo", "3.1.2"), patches=names)


@pytest.fixture(scope="module")
def wheel():
    return builders.build(patched("1.9.1", "all")).path


def test_its_notice_its_record_and_its_bytes_list_the_patches(wheel, wheelgap):
    with zipfile.ZipFile(wheel) as archive:
        (notice,) = (archive.read(n) for n in archive.namelist() if n.endswith("NOTICE.wheelgap"))
        assert b"_placehold" not in archive.read(f"mxnet/{catalog.LIBRARY}")
    assert re.findall(r"- The patch (\S+)", notice.decode()) == list(catalog.NAMES)
    assert builders.cell_of(wheel) == patched("1.9.1", "all")
    assert re.search(rf"patches +{', '.join(catalog.NAMES)}\n", wheelgap("inspect", wheel)[1])


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="this MXNet needs Python 3.11 or older")
def test_plain_pip_installs_it_and_its_patches_run(wheel, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "-q", "--no-compile", wheel], check=True)
    script = (
        "import mxnet as mx; mx.nd.image.normalize(mx.nd.ones((3, 9, 9)), 0, 1).wait_to_read();"
        "print(mx.base._LIB.wheelgap_patches_calls(b'normalize'))"
    )
    assert subprocess.check_output([tmp_path / "bin/python", "-c", script], env={}) == b"1\n"


def test_other_cases_agree_with_the_patches_off_and_a_wrong_constant_shows(wheel, tmp_path):
    environment, log = installed.for_wheel(wheel), tmp_path / "log"
    cases.write(tmp_path, seed=2)
    listed = json.loads((tmp_path / "cases.json").read_text())
    on = identity.run(environment, tmp_path, "on", log)
    off = identity.run(environment, tmp_path, "off", log, WHEELGAP_PATCHES_OFF="all")
    assert all(on["calls"].values()) and not any(off["calls"].values())
    assert on["calls"]["jitter"] > 1  # one would be its trial against OpenCV alone
    assert not list(identity.differences(listed, off, on))

    (package,) = environment.prefix.glob("lib/*/site-packages/mxnet")
    shutil.copytree(package, tmp_path / "mxnet", copy_function=os.symlink)
    (tmp_path / "mxnet.libs").symlink_to(package.with_name("mxnet.libs"))
    # The red of the colours' first principal component, which the compiler multiplies out.
    right = np.float32(55.46) * np.float32(-0.5675)
    code = (package / catalog.LIBRARY).read_bytes()
    assert right.tobytes() in code
    (tmp_path / "mxnet" / catalog.LIBRARY).unlink()
    (tmp_path / "mxnet" / catalog.LIBRARY).write_bytes(
        code.replace(right.tobytes(), (right * np.float32(1.01)).tobytes())
    )
    library = str(tmp_path / "mxnet/libmxnet.so")
    wrong = identity.run(environment, tmp_path, "wrong", log, MXNET_LIBRARY_PATH=library)
    assert next(identity.differences(listed, off, wrong)).startswith("its ImageRecordIter differs")


@pytest.mark.skipif(len(machine.allowed_cores()) < 2, reason="needs two cores")
def test_on_two_processors_it_repeats_forks_and_keeps_opencvs_limits(wheel, tmp_path):
    """Its build holds it to the unpatched library. These are the values that both must have."""
    cases.write(tmp_path)
    found = identity.run_on_two_processors(
        installed.for_wheel(wheel), tmp_path, "two", tmp_path / "log"
    )["others"]
    assert found["the threads of a random iterator"] == 1
    assert found["an iterator in a forked child"] == found["an iterator in a parent"] != "refused"
    assert [outcome for title, outcome in found.items() if "limits" in title] == ["refused"] * 3
    assert {each for title in found if "imdecode" in title for each in found[title]} == {"refused"}


def test_the_cases_use_every_option_of_the_augmenter(wheel, tmp_path):
    environment = installed.for_wheel(wheel)
    script = "import mxnet; print(mxnet.io.ImageRecordIter.__doc__)"
    said = process.run(environment.command("-c", script), what="It", env=environment.variables())
    options = re.findall(r"^(\w+) : ", said.stdout, re.M)
    cases.write(tmp_path)
    listed = json.loads((tmp_path / "cases.json").read_text())
    of_images = options[options.index("resize") :]
    assert set(of_images) - {name for case in listed["iterators"] for name in case} == set()


def test_a_release_without_the_function_refuses_the_patch_before_any_compile():
    with pytest.raises(BuildFailed, match=r"normalize does not fit MXNet 1\.4\.1: .* not export"):
        builders.build(patched("1.4.1", "normalize"))


@pytest.mark.skipif(machine.core_count() < 2, reason="needs two cores")
def test_the_published_cap_is_kept_by_default_and_lifted_on_request(wheel, wheelgap):
    cores = machine.core_count()

    def threads(*options, workload="decode"):
        sides = published.wheel("mxnet==1.9.1"), wheel
        options = f"--workload={workload}", "--budget=1", "--json", *options
        _, out, _ = wheelgap("bench", *sides, *options)
        last = json.loads(out)["comparisons"][-1]
        seen = last["a_observed"]["threads"], last["b_observed"]["threads"]
        return [(each["cap"], each["granted"]) for each in seen]

    half = len(machine.allowed_cores()) // 2
    if half >= cores:
        pytest.skip("a quota keeps this machine under the cap")
    assert threads() == [(half, half), (None, cores)]
    # Random augmentation stays on one thread where the published wheel has only one.
    cap = 1 if half == 1 else None
    lifted = threads("--threads", cores, workload="resnet50-input")
    assert lifted == [(half, cores), (cap, cores)]
