"""Two builds that share conda's package cache, with stand-ins for conda's own modules."""

import json
import os
import subprocess
import sys

from wheelgap.environments import conda_launcher

USE = """
import os, time
def use():
    from conda.core.package_cache_data import PackageCacheData
    PackageCacheData().load()
    os.mkdir("busy")
    time.sleep(0.01)
    os.rmdir("busy")
"""
MODULES = {
    "conda/base/constants.py": "",
    "conda/core/package_cache_data.py": """
import os
class PackageCacheData:
    clear = staticmethod(lambda: print("listed afresh"))
    def load(self):
        assert not os.path.exists("busy")
""",
    "conda_build/environ.py": f"{USE}_execute_actions = use",
    "conda_build/render.py": f"{USE}execute_download_actions = use",
    "requests/adapters.py": "class HTTPAdapter: send = None",
    "secrets.json": json.dumps({"url": "file:///channel", "login": None, "with_token": None}),
    "build.py": """
from conda.core.package_cache_data import PackageCacheData
from conda_build import environ, render
for _ in range(10):
    PackageCacheData().load(), render.execute_download_actions(), environ._execute_actions()
""",
}


def test_builds_take_turns_at_the_package_cache(tmp_path):
    for name, text in (MODULES | {"requests/__init__.py": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-P", conda_launcher.__file__, tmp_path, "build.py"]
    env = os.environ | {"PYTHONPATH": str(tmp_path), "CONDA_PKGS_DIRS": str(tmp_path / "packages")}
    builds = [
        subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE) for _ in range(3)
    ]
    outputs = [build.communicate(timeout=60)[0] for build in builds]
    assert [build.returncode for build in builds] == [0, 0, 0]
    assert all(output.count(b"listed afresh") == 20 for output in outputs)
