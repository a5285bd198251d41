"""wheelgap as it is installed: from a built wheel and from a git URL, far from any checkout."""

import io
import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from PIL import Image

from tests import package_index
from wheelgap import cache
from wheelgap.environments import installer
from wheelgap.plugins.images import photographs

pytestmark = pytest.mark.e2e
CHECKOUT = Path(__file__).parents[2]
SHIPPED = {"harness/wheelgap": "wheelgap", "recipes": "wheelgap/recipes"}


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    installer.uv(*arguments, what="uv", log=cache.new_log("test-install"))


def install(requirement, prefix):
    """The scripts' folder of a new environment, which borrows this one's libraries."""
    uv("venv", "--python", sys.executable, prefix)
    uv("pip", "install", "--python", prefix / "bin/python", "--no-deps", requirement)
    (packages,) = prefix.glob("lib/*/site-packages")
    # A folder named in a .pth file does not have its own read, so the checkout stays out.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    for source, place in SHIPPED.items():
        files = [path for path in Path(source).rglob("*") if path.is_file()]
        assert [f for f in files if not (packages / place / f.relative_to(source)).exists()] == []
    return prefix / "bin"


@pytest.fixture
def installations(tmp_path, monkeypatch):
    (clone := tmp_path / "clone").mkdir()
    monkeypatch.chdir(clone)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for name in SHIPPED:
        shutil.copytree(CHECKOUT / name, name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(CHECKOUT / name, name)
    for words in "init", "add .", "commit --no-gpg-sign -m all":
        call("git", "-c", "user.name=test", "-c", "user.email=test@invalid", *words.split())
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path)
    from_wheel = install(next(tmp_path.glob("*.whl")), tmp_path / "from a wheel")
    from_git = install(f"git+{clone.as_uri()}", tmp_path / "from git")
    (empty := tmp_path / "mon projét").mkdir()
    monkeypatch.chdir(empty)
    shutil.rmtree(clone)
    return from_wheel, from_git


def write_images(folder):
    picture = Image.open(io.BytesIO(photographs.photograph(0)))
    (folder / "n01/deeper").mkdir(parents=True)
    picture.save(folder / "PLAIN.JPG")
    picture.convert("L").save(folder / "n01/grey é.JPEG")
    picture.convert("CMYK").save(folder / "n01/cmyk.jpg")
    picture.save(folder / "n01/deeper/progressive.Jpeg", progressive=True)
    (folder / "Thumbs.db").write_bytes(b"\0")
    (folder / "n01/cut.jpg").write_bytes(photographs.photograph(1)[:30_000])


def test_init_and_run_and_then_the_starters_sessions_offline(installations, monkeypatch):
    from_wheel, from_git = installations
    write_images(Path("mes imagés"))
    options = ["pip-*", "--data=mes imagés", "--out=les résultats", "--threads=1", "--budget=3"]

    call(from_wheel / "wheelgap", "init")
    online = json.loads(call(from_wheel / "wheelgap", "run", *options, "--json"))
    package_index.cut_network(monkeypatch)
    call(from_git / "wheelgap", "init", "other")
    sessions = "-s", "run", "--", *options, "--data=../mes imagés", "--json"
    offline = json.loads(
        call(from_git / "python", "-m", "nox", "-f", "other/noxfile.py", *sessions)
    )

    for run in online, offline:
        (timed,) = run["comparisons"]
        assert (timed["a"], timed["b"], run["skipped"]) == ("pip-1.9.1", "pip-1.7.0.post2", [])
        assert timed["data"].startswith("4 of the 5 images in ")
        assert "Thumbs.db" in str(timed["notes"]) and "n01/cut.jpg" in str(timed["notes"])
    assert Path("other/les résultats", offline["id"], "report.html").exists()
