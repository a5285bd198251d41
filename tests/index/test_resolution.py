"""What a search for dependencies fetches, and what it says when it fails."""

import io
import os
import sys
import tarfile
from pathlib import Path

import pytest

from tests import package_index
from tests.wheels import build_wheel
from wheelgap.environments import conda, creating
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.index.resolution import Request, Unsatisfiable, forget, resolve

BACKEND = """
import shutil
def build_wheel(folder, config_settings=None, metadata_directory=None):
    shutil.copy(WHEEL, folder)
    return WHEEL.rpartition("/")[2]
"""


def versions(*requirements, python=OWN_PYTHON, **options):
    return resolve(Request(python, requirements, **options)).versions


@pytest.mark.parametrize("gives_parts", [True, False])
def test_a_large_wheel_is_not_downloaded_to_be_read_if_its_server_gives_parts(served, gives_parts):
    served.parts = gives_parts
    served.publish("low")
    served.publish(files={"demo/large": os.urandom(3 << 20)}, metadata=["Requires-Dist: low"])
    assert versions("demo") == {"demo": "1.0", "low": "1.0"}
    assert (served.bytes_sent < 1 << 20) == gives_parts


def test_markers_and_tags_are_those_of_the_python_that_is_asked_for(served):
    served.publish(metadata=["Requires-Dist: low; python_version < '3.9'"])
    served.publish("low", tag="py38-none-any")
    served.publish("low", "2.0", tag="py39-none-any")
    assert versions("demo", python="3.8") == {"demo": "1.0", "low": "1.0"}
    assert versions("demo", python="3.9") == {"demo": "1.0"}


def test_a_conflict_names_who_asks_for_what_and_an_absent_project_is_no_conflict(served):
    served.publish("low")
    served.publish(metadata=["Requires-Dist: low>=2"])
    with pytest.raises(Unsatisfiable, match=r"No wheel of low .* meets low>=2 \(for demo 1.0\)"):
        versions("demo")
    with pytest.raises(ToolFailed, match="absent was not found") as raised:
        versions("absent")
    assert not isinstance(raised.value, Unsatisfiable)


def test_offline_a_known_conflict_stays_one_and_an_unknown_project_is_not_judged(
    served, monkeypatch
):
    served.publish()
    assert versions("demo")
    forget()
    package_index.cut_network(monkeypatch)
    with pytest.raises(Unsatisfiable):
        versions("demo>1")
    with pytest.raises(EnvironmentLacks, match="Cannot find the dependency low"):
        versions("low")


def test_a_requirement_may_name_a_url(served, tmp_path):
    wheel = served.publish("low")
    served.publish("low", "2.0")
    served.publish(metadata=["Requires-Dist: low"])
    assert versions("demo", f"low @ {wheel.as_uri()}") == {"demo": "1.0", "low": "1.0"}


def test_a_dependency_with_no_wheel_is_built_and_its_backend_tells_what_it_needs(
    served, tmp_path, monkeypatch
):
    monkeypatch.setattr(creating, "PYTHONS", (OWN_PYTHON,))
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))
    served.publish("low")
    needs = ["Requires-Dist: low"]
    built = build_wheel(tmp_path, {"built.py": "import low"}, name="built", metadata=needs)
    backend = f"WHEEL = '{built}'{BACKEND}"
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    with tarfile.open(served.folder / "built-1.0.tar.gz", "w:gz") as archive:
        for name, text in {"pyproject.toml": project, "backend.py": backend}.items():
            member = tarfile.TarInfo(f"built-1.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    with pytest.raises(Unsatisfiable):
        versions("built")
    wheel = served.publish(source="import built", metadata=["Requires-Dist: built"])
    assert creating.for_wheel(wheel).table.versions == {"built": "1.0", "low": "1.0"}
