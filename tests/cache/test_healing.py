"""A damaged cache entry of each kind, met by the code that uses that kind."""

import os
import sys
import venv
from pathlib import Path

import pytest

from tests.plugins.test_images import jpeg
from tests.wheels import build_wheel
from wheelgap import cache
from wheelgap.builders import base, condabuild
from wheelgap.environments import conda, creating, installer
from wheelgap.index import published, sdists
from wheelgap.introspect import fingerprint
from wheelgap.plugins.images import data


def flip_a_byte(path):
    """In place, and with the time set back, so that neither size nor date gives it away."""
    before, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def assert_heals(get, capfd, damages=(flip_a_byte, lambda p: os.truncate(p, 3), Path.unlink)):
    whole = get().read_bytes()
    for damage in damages:
        damage(get())
        assert get().read_bytes() == whole
        assert capfd.readouterr().err.count("making it again") == 1


def test_a_downloaded_wheel(served, capfd):
    served.publish()
    assert_heals(lambda: published.wheel("demo==1.0"), capfd, [flip_a_byte])
    assert served.downloads == 2


def test_a_source_archive(served, capfd):
    (served.folder / "demo-1.0.tar.gz").write_bytes(b"the source")
    assert_heals(lambda: sdists.fetch("demo", "1.0"), capfd)


def test_a_compiled_conda_package(monkeypatch, capfd):
    def compile_package(_package, _archive, channel, *_):
        (channel / "linux-64").mkdir()
        (channel / "linux-64/opencv-1-0.tar.bz2").write_bytes(b"the package")

    monkeypatch.setattr(condabuild, "_conda_build", compile_package)
    assert_heals(lambda: condabuild.CondaPackage("opencv", "OpenCV", {}).build(), capfd)


def test_a_built_wheel(tmp_path, capfd):
    made = build_wheel(tmp_path, {"demo.py": ""})

    def build():
        return base.cached_wheel(
            "cell", "key", lambda to: (to / made.name).write_bytes(made.read_bytes())
        )

    assert_heals(lambda: build().path, capfd)
    flip_a_byte(build().path)
    assert [build().cached, build().cached] == [False, True]


def test_a_data_set(tmp_path, capfd):
    (tmp_path / "a.jpg").write_bytes(jpeg())
    assert_heals(lambda: data.prepare(tmp_path).context["records"], capfd)
    assert_heals(lambda: data.prepare(tmp_path).context["images"][0], capfd)


def test_an_environment_whose_files_are_linked_to_the_installers_store(
    served, monkeypatch, tmp_path, capfd
):
    served.publish("numpy", source="VALUE = 'whole'")
    wheel = served.publish(source="import numpy")
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "my caché"))
    monkeypatch.setenv("UV_LINK_MODE", "hardlink")

    def module():
        return next(creating.for_wheel(wheel).prefix.rglob("numpy/__init__.py"))

    assert module().stat().st_nlink > 1
    assert_heals(module, capfd)
    # With the environment gone, the damage is left in the store alone.
    os.truncate(module(), 3)
    cache.remove(cache.root() / "environments")
    assert module().read_text() == "VALUE = 'whole'"
    assert "copy of numpy is damaged" in capfd.readouterr().err


def test_files_that_two_dependencies_both_bring_are_not_taken_for_damage(served, tmp_path, capfd):
    for name in ("one", "two"):
        served.publish(name, files={"shared.py": name})
    venv.create(tmp_path, symlinks=True)
    installer.install(tmp_path / "bin/python", "one", "two", what="It", log=cache.new_log("it"))
    assert "damaged" not in capfd.readouterr().err


@pytest.mark.parametrize(("old", "new"), [("7.1", "7.2"), ("}", ""), ('"sha256"', '"x"')])
def test_a_fingerprint(tmp_path, old, new):
    wheel = build_wheel(tmp_path, {"demo.py": ""}, version="7.1")
    whole = fingerprint(wheel, quick=True)
    (record,) = cache.root().glob("fingerprints/demo*.json")
    assert old in record.read_text()
    record.write_text(record.read_text().replace(old, new))
    assert fingerprint(wheel, quick=True) == whole
