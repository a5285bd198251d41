import os

import pytest
from hypothesis import settings

from wheelgap.cache import in_use
from wheelgap.index import network, resolution

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# While one worker compiles OpenCV for `relink`, the other takes the files that do not wait for it
# and that bear a busy machine. The long ones follow, so that both workers end together.
E2E_ORDER = "relink inspect cuda install report bench check explain workloads source sdist local"


def pytest_collection_modifyitems(items):
    places = {f"tests/e2e/test_{name}.py": place for place, name in enumerate(E2E_ORDER.split())}
    items.sort(key=lambda item: places.get(item.location[0], len(places)))


@pytest.fixture(autouse=True)
def own_cache(request, tmp_path_factory, monkeypatch):
    """Quick tests each get an empty cache. The others share the user's, to build once."""
    if not any(map(request.node.get_closest_marker, ("e2e", "gpu"))):
        monkeypatch.setenv("WHEELGAP_CACHE", os.fspath(tmp_path_factory.mktemp("cache")))
    # Whether a port answers is remembered for a minute, and ports on loopback are used again.
    monkeypatch.setattr(network, "_probed", {})
    yield
    in_use.release()


@pytest.fixture
def simulated_clock(monkeypatch):
    """Workers whose clock moves only by `time.sleep`, so that no noise reaches their timings."""
    from tests import simulated_clock

    monkeypatch.setattr("wheelgap.measure.workers.worker._SERVER", simulated_clock.__file__)


@pytest.fixture
def served(tmp_path_factory, monkeypatch):
    """An empty index on loopback, as pip's only one."""
    from tests import package_index

    index = package_index.Index(tmp_path_factory.mktemp("index"))
    package_index.use(index.url, monkeypatch)
    yield index
    index.stop()


@pytest.fixture
def opencv_sdist(tmp_path_factory, monkeypatch):
    """A folder with stand-ins for the sources of two OpenCVs, as all that pip is offered."""
    folder = tmp_path_factory.getbasetemp() / "opencv-sdist"
    folder.mkdir(exist_ok=True)
    for version in ("3.4.18.65", "4.10.0.84"):
        (folder / f"opencv_python_headless-{version}.tar.gz").write_text(version)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", os.fspath(folder))


@pytest.fixture
def wheelgap(capfd):
    """Run the command line in this process: `code, out, err = wheelgap("matrix", "--json")`."""
    from wheelgap.cli import main

    def call(*arguments):
        capfd.readouterr()
        resolution.forget()  # as a new process would have
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capfd.readouterr()

    return call
