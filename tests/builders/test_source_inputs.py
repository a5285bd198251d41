"""What a source build needs before it starts: the archive, a checkout and a CUDA toolkit."""

import hashlib
import http.server
import io
import os
import shutil
import tarfile
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from tests import standin_gpu
from tests.toolchain import compile_library
from wheelgap import builders
from wheelgap.builders import condabuild
from wheelgap.errors import BadInput, EnvironmentLacks
from wheelgap.introspect import fingerprint
from wheelgap.matrix import Cell, Implementation
from wheelgap.plugins.mxnet import opencv, toolkit
from wheelgap.plugins.mxnet.source import recipe, release, verify

pytestmark = pytest.mark.usefixtures("opencv_sdist")

FIXTURE = Path(__file__).with_name("fixture")
CELL = Cell("source", "1.9.1", "4.10.0", Implementation("turbo", "3.1.2"))
CONTENT = b"stands for the release" * 100


@pytest.fixture(autouse=True)
def no_real_archive(monkeypatch, tmp_path):
    monkeypatch.setattr(release, "SHA256", hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setenv(release.VARIABLE, str(tmp_path / "unset"))


@pytest.fixture
def mirror(monkeypatch):
    """Gives each request the next of its (status, body) answers, and the last one for ever."""
    answers = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.pop(0) if len(answers) > 1 else answers[0]
            self.send_response(status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv(release.VARIABLE, f"http://me:secret@127.0.0.1:{server.server_port}/a")
        yield answers
        server.shutdown()


def test_a_dropped_download_is_tried_again_and_then_kept(mirror):
    mirror += [(200, CONTENT[:50]), (200, CONTENT), (404, b"")]
    assert release.archive(CELL).read_bytes() == CONTENT
    assert release.archive(CELL).name == release.NAME


@pytest.mark.parametrize(
    ("answer", "said"), [((404, b""), "answered 404"), ((200, CONTENT[::-1]), "wrong checksum")]
)
def test_a_failed_download_says_how_to_use_a_local_copy(mirror, answer, said):
    mirror.append(answer)
    with pytest.raises(EnvironmentLacks, match=said) as refusal:
        builders.build(CELL)
    assert f"set {release.VARIABLE} to its path" in str(refusal.value)
    assert "secret" not in str(refusal.value)
    mirror[0] = 200, CONTENT
    assert release.archive(CELL).read_bytes() == CONTENT


def test_a_local_copy_has_to_be_the_release(tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="unset, which cannot be read"):
        builders.check_available([CELL])
    (copy := tmp_path / release.NAME).write_bytes(CONTENT[:-1])
    monkeypatch.setenv(release.VARIABLE, str(tmp_path))
    for cell in (CELL, replace(CELL, mxnet_source=str(copy))):
        with pytest.raises(BadInput, match="wrong checksum"):
            builders.check_available([cell])
    copy.write_bytes(CONTENT)
    assert release.archive(CELL).read_bytes() == CONTENT
    assert recipe.mxnet(replace(CELL, mxnet_source=str(copy))).key == recipe.mxnet(CELL).key


@pytest.fixture
def checkout(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "mon dépôt", symlinks=True)


def of(path):
    return replace(CELL, mxnet_source=str(path), origins={"mxnet_source": "matrix.yaml:5"})


def test_a_checkout_counts_by_its_source_alone(checkout, tmp_path):
    key = recipe.mxnet(of(checkout)).key
    for litter in (".git/HEAD", "build/a.h", "b2/CMakeCache.txt", "lib/libmxnet.so", "matrix.yaml"):
        (checkout / litter).parent.mkdir(exist_ok=True)
        (checkout / litter).write_text("left by a build")
    os.utime(checkout / "CMakeLists.txt", (1, 1))
    zipped = shutil.make_archive(tmp_path / "copy", "gztar", checkout.parent, checkout.name)
    shipped = builders.shipment(of(checkout))["mxnet_source"]
    assert {recipe.mxnet(of(each)).key for each in (FIXTURE, checkout, zipped, shipped)} == {key}
    with tarfile.open(shipped) as archive:
        assert archive.getmember("source/include/fixture").linkname == "../3rdparty/headers"
    (checkout / "src/new_operator.cc").write_text("// not yet committed")
    assert recipe.mxnet(of(checkout)).key != key
    assert recipe.mxnet(replace(of(FIXTURE), cmake=("A=1",))).key != key


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (shutil.rmtree, "Cannot read"),
        (lambda top: (top / "CMakeLists.txt").unlink(), "is not MXNet's source"),
        (lambda top: (top / "3rdparty/dmlc-core").mkdir(), "git submodule update"),
        (
            lambda top: (top / "python/mxnet/libinfo.py").write_text('__version__ = "2.0.0"'),
            "holds MXNet 2.0.0, not 1.9.1",
        ),
    ],
)
def test_a_checkout_that_will_not_do_is_refused_with_its_line(checkout, spoil, said):
    spoil(checkout)
    with pytest.raises(BadInput, match=f"^matrix.yaml:5: .*{said}"):
        builders.check_available([of(checkout)])


def test_an_archive_that_is_cut_short_or_leaves_its_folder_is_refused(checkout, tmp_path):
    whole = Path(shutil.make_archive(tmp_path / "cut", "gztar", checkout))
    whole.write_bytes(whole.read_bytes()[:-400])
    with pytest.raises(BadInput, match="not a whole tar or zip"):
        release.archive(of(whole))
    with tarfile.open(tmp_path / "out.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../outside"), io.BytesIO())
    with pytest.raises(BadInput, match="leaves the archive's folder"):
        release.archive(of(tmp_path / "out.tar"))


def test_opencv_from_a_checkout_is_laid_out_as_its_recipe_expects(tmp_path):
    header = tmp_path / "cv" / opencv.LAYOUT.version_file
    header.parent.mkdir(parents=True)
    parts = {"MAJOR": 4, "MINOR": 10, "REVISION": 0}
    header.write_text("".join(f"#define CV_VERSION_{k}    {v}\n" for k, v in parts.items()))
    (tmp_path / "cv/CMakeLists.txt").touch()
    own = replace(CELL, opencv_source=str(tmp_path / "cv"))
    with tarfile.open(opencv.archive(own)) as archive:
        assert "source/opencv/CMakeLists.txt" in archive.getnames()
    cells = CELL, own, replace(CELL, opencv_cmake=("A=1",)), replace(CELL, cuda="11.7")
    assert len({builders.shared(cell) for cell in cells}) == len(cells)
    # MXNet's own source may call any of OpenCV, while a relink compiles only what it reaches.
    assert builders.shared(CELL)[0] not in builders.shared(replace(CELL, route="relink"))


@pytest.mark.parametrize(
    ("cuda", "opencvs", "mxnets"), [("9.2", "8", "7"), ("10.2", "8", "8"), ("11.7", "11", "11")]
)
def test_mxnet_gets_a_gcc_for_its_nvcc_and_opencv_one_for_its_recipe(cuda, opencvs, mxnets):
    packages = builders.packages(replace(CELL, cuda=cuda))
    assert [each.variables["cxx_compiler_version"] for each in packages] == [opencvs, mxnets]


@pytest.mark.parametrize("is_link", [False, True])
def test_conda_build_gets_a_plain_path_whatever_the_caches(tmp_path, monkeypatch, is_link):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    odd = tmp_path / "mon caché"
    if is_link:
        odd.symlink_to(tmp_path)
    monkeypatch.setenv("WHEELGAP_CACHE", str(odd))
    assert condabuild._workshop().parent == tmp_path


def test_the_toolkit_is_checked_before_anything_is_built(checkout, tmp_path, monkeypatch, wheelgap):
    """The nvcc here is a script that prints a version."""
    monkeypatch.setattr(toolkit, "_USUAL_PLACES", ())
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in toolkit._VARIABLES:
        monkeypatch.setenv(name, str(tmp_path))
    entry = "route: source, mxnet: 1.9.1, opencv: 4.10.0, libjpeg: ijg-9e, cuda: [none, 11.7]"
    (tmp_path / "m.yaml").write_text(f"builds: {{{entry}, mxnet_source: '{checkout}'}}")

    def refusal(version=None):
        if version:
            (nvcc := tmp_path / "bin/nvcc").parent.mkdir(exist_ok=True)
            nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {version}, V1'")
            nvcc.chmod(0o755)
        code, _, err = wheelgap("build", "--matrix", tmp_path / "m.yaml")
        assert code == 3 and "set CUDA_HOME" in err
        return err

    assert "no nvcc was found" in refusal()
    assert f"{tmp_path} has 12.4" in refusal("12.4")
    assert "without include/cuda.h" in refusal("11.7")
    for part in (*toolkit._PARTS, "include/cublas_v2.h"):
        (tmp_path / part).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / part).touch()
    assert toolkit.find("11.7").home == tmp_path


@pytest.mark.parametrize(
    ("cuda", "headers", "major", "is_whole"),
    [
        ("10.1", "usr/include", 10, True),
        ("10.2", "usr/include", 10, True),
        ("10.1", "cuda-10.2/targets/x86_64-linux/include", 10, True),
        ("10.2", "usr/include", 11, False),
        ("11.7", "usr/include", 10, False),
    ],
)
def test_cuda_10_may_keep_its_cublas_outside_the_toolkit(
    tmp_path, monkeypatch, cuda, headers, major, is_whole
):
    home = tmp_path / f"cuda-{cuda}"
    standin_gpu.program(home / "bin/nvcc", f"#!/bin/sh\necho 'release {cuda}, V1'")
    for file in (*(home / part for part in toolkit._PARTS), tmp_path / headers / "cublas_v2.h"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    (tmp_path / headers / "cublas_api.h").write_text(f"#define CUBLAS_VER_MAJOR {major}\n")
    monkeypatch.setattr(toolkit, "_SYSTEM_HEADERS", tmp_path / "usr/include")
    monkeypatch.setattr(toolkit, "_USUAL_PLACES", ())
    monkeypatch.setattr(toolkit, "_VARIABLES", ())
    monkeypatch.setenv("PATH", str(home / "bin"))
    monkeypatch.setattr(release, "archive", lambda cell: None)
    monkeypatch.setattr(opencv, "build", lambda *_: None)
    told = {}
    monkeypatch.setattr(
        condabuild.CondaPackage, "unpack", lambda self, to, _: told.update(self.environment) or to
    )

    if is_whole:
        recipe.unpack(replace(CELL, cuda=cuda), tmp_path)
        assert (told["CUDA_HOME"], told["CUBLAS_HEADERS"]) == (str(home), str(tmp_path / headers))
    else:
        with pytest.raises(EnvironmentLacks, match=r"without include/cublas_v2\.h"):
            recipe.unpack(replace(CELL, cuda=cuda), tmp_path)


def test_a_script_on_path_stands_for_the_toolkit_that_it_starts(tmp_path, monkeypatch):
    real, wrapper = tmp_path / "cuda 11/bin/nvcc", tmp_path / "bin/nvcc"
    answers = f"echo 'release 11.7, V1'; echo '#$ _HERE_={real.parent}' >&2"
    for script, body in (real, answers), (wrapper, f"exec '{real}' \"$@\""):
        script.parent.mkdir(parents=True)
        script.write_text(f"#!/bin/sh\n{body}")
        script.chmod(0o755)
    monkeypatch.setattr(toolkit, "_USUAL_PLACES", ())
    monkeypatch.setattr(toolkit, "_VARIABLES", ())
    monkeypatch.setenv("PATH", str(wrapper.parent))
    assert [each.home for each in toolkit.installed()] == [real.parents[1]]


def test_a_library_without_what_the_recipe_switched_on_is_faulted(tmp_path):
    source = "int MXGetVersion(int *v) { return 0; } int MXNDArrayFree(void) { return 0; }"
    inside = fingerprint(compile_library(tmp_path / "libmxnet.so", source), quick=True)
    cell = replace(CELL, cuda="11.7", cmake=("USE_MKLDNN=OFF", "USE_NCCL=0", "USE_OPENMP=OFF"))
    assert list(verify.feature_faults(cell, inside)) == [
        *(f"{name} is switched off" for name in ("OPENCV", "CUDA", "CUDNN", "TURBOJPEG")),
        "it holds no GPU code",
    ]
