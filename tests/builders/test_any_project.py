"""The `pip` and `local` routes of a project that no module knows."""

from pathlib import Path

import pytest

import wheelgap as api
from tests.wheels import MANYLINUX, build_wheel
from wheelgap.environments import conda
from wheelgap.errors import BadInput


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch, served):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(conda, "versions", lambda package: ["3.9.2", "3.10.1", "3.12.0"])
    monkeypatch.setattr(conda, "outage", lambda: None)
    for python in ("cp39", "cp312"):
        served.publish("my_demo", "1.2.0", tag=MANYLINUX.replace("py3-none", f"{python}-{python}"))
    served.publish("my_demo", "1.3.0")


def built(*lines, project="my-demo"):
    Path("matrix.yaml").write_text(f"project: {project}\nbuilds:\n  " + "\n  ".join(lines))
    return api.build()


def test_pip_takes_the_wheel_of_each_python():
    lines = "route: pip", "my-demo: 1.2", "python: [3.9, 3.12]"
    assert [wheel.path.name.split("-")[2] for wheel in built(*lines)] == ["cp39", "cp312"]
    assert all(wheel.cached for wheel in built(*lines))


@pytest.mark.parametrize(
    ("project", "version", "python", "said"),
    [
        ("my-dmo", "1.2.0", "3.9", "1: The package index has no project 'my-dmo'"),
        ("my-demo", "1.2.1", "3.9", "4: my-demo 1.2.1 is not available. Did you mean '1.2.0'"),
        ("my-demo", "1.2.0", "3.10", "5: .* no wheel for Python 3.10. It has one for 3.9, 3.12"),
        ("my-demo", "1.3.0", "3.99", "5: python 3.99 is not available"),
    ],
)
def test_what_is_not_published_is_refused_with_its_line(served, project, version, python, said):
    with pytest.raises(BadInput, match=rf"^matrix\.yaml:{said}"):
        built("route: pip", f"{project}: {version}", f"python: {python}", project=project)
    assert not served.downloads


def test_local_takes_a_wheel_as_it_is(tmp_path):
    path = build_wheel(tmp_path, {"my_demo.py": ""}, name="My_Demo", version="1.2.0+mine")
    (wheel,) = built("route: local", "name: mine", f"path: {path.name}", "my-demo: 1.2")
    assert (wheel.cell, wheel.path) == ("local-1.2-mine", path)


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("absent.whl", "There is no"),
        (".", "not a wheel.*`my-demo_source`"),
        ("matrix.yaml", ""),
        (f"other-1.0-{MANYLINUX}.whl", "a wheel of other, not of my-demo"),
        (f"my_demo-1.0-{MANYLINUX}.whl", "is version 1.0, not 1.2"),
    ],
)
def test_local_refuses_anything_else(tmp_path, path, said):
    for name in ("other", "my_demo"):
        build_wheel(tmp_path, {"a.py": ""}, name=name)
    with pytest.raises(BadInput, match=rf"^matrix\.yaml:4: .*{said}"):
        built("route: local", f"path: {path}", "my-demo: 1.2")
