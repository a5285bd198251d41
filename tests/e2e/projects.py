"""A user's project of tiny wheels, run as a real process, with all that it starts kept in view."""

import base64
import contextlib
import functools
import http.server
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from tests.wheels import build_wheel
from wheelgap import cache
from wheelgap.environments import conda

PASSWORD = "s3cret-word"
# In seconds. Only a failing test waits this long.
PATIENCE = 500

# In every process that has loaded Dask, this lists each address used, and stops any but loopback.
GUARD = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and "distributed" in sys.modules:
        if isinstance(address := arguments[1], tuple):
            with open(os.environ["ADDRESSES"], "a") as listed:
                print(address[0] or "everywhere", file=listed)
            if address[0] not in ("127.0.0.1", "::1"):
                raise PermissionError(f"{address} is not on loopback")

sys.addaudithook(watch)
"""


class Project:
    def __init__(self, folder, monkeypatch):
        self.folder, self.downloads = folder, []
        self.home, self.cache = folder / "project", folder / "cache"
        for name in ("project", "index", "guard", "tmp"):
            (folder / name).mkdir()
        (folder / "guard/sitecustomize.py").write_text(GUARD)
        self._python = conda.python("3.8").parents[1]
        self._shared_root = cache.root()
        self.seed(self.cache)
        monkeypatch.chdir(self.home)
        monkeypatch.setenv("WHEELGAP_CACHE", str(self.cache))
        monkeypatch.setenv("PYTHONPATH", str(folder / "guard"), prepend=os.pathsep)
        # The guard would stop a request to pip's own index, so `index` is all that there is.
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", str(folder / "tmp"))
        monkeypatch.setenv("ADDRESSES", str(folder / "addresses"))
        monkeypatch.setenv("TMPDIR", str(folder / "tmp"))

    def seed(self, root):
        """Spare a new cache the download of Python."""
        link = root / self._python.relative_to(self._shared_root)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(self._python)

    def wheel(self, folder, version, source=""):
        files = {"mxnet/__init__.py": source}
        return build_wheel(folder, files, name="mxnet", version=version, tag="py3-none-any")

    @contextlib.contextmanager
    def index(self, *versions):
        """The address of a page of wheels that asks for a password."""
        for version in versions:
            self.wheel(self.folder / "index", version)
        token, downloads = base64.b64encode(f"me:{PASSWORD}".encode()).decode(), self.downloads

        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
                if self.headers["Authorization"] != f"Basic {token}":
                    return self.send_error(401)
                downloads.extend([self.path] * self.path.endswith(".whl"))
                with contextlib.suppress(ConnectionError):
                    return super().do_GET()

            def log_message(self, *_):
                pass

        handler = functools.partial(Handler, directory=self.folder / "index")
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            yield f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/"
            server.shutdown()

    @contextlib.contextmanager
    def running(self, *arguments):
        """`wheelgap run`, with `said()` for its stderr so far."""
        log = self.folder / f"stderr-{time.monotonic_ns()}"
        command = [sys.executable, "-m", "wheelgap", "run", *arguments]
        with (
            log.open("w") as said,
            subprocess.Popen(command, stdout=said, stderr=said, preexec_fn=heed_ctrl_c) as child,
        ):
            child.said = log.read_text
            try:
                yield child
            finally:
                child.kill()

    def processes(self, under=None):
        """The command of each process at work in the project's folders, but for the test's own."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (entry / "cwd").readlink().is_relative_to(under or self.folder):
                    words = (entry / "cmdline").read_text().split("\0")
                    if str(os.getpid()) not in (entry.name, *words):
                        found[int(entry.name)] = " ".join(words)
        return found

    def addresses(self):
        return set((self.folder / "addresses").read_text().split()) - {"::1"}

    def leaks(self):
        """The logs and results that hold the password."""
        patterns = ("**/logs/*", "*/log", "stderr-*", "project/wheelgap-out/**/*")
        files = [file for each in patterns for file in self.folder.glob(each) if file.is_file()]
        return [file for file in files if PASSWORD.encode() in file.read_bytes()]


def heed_ctrl_c():
    """For a child: a shell starts background jobs, as a test run may be, with Ctrl-C ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def until(condition, run=None, seconds=PATIENCE):
    """The condition's first true value. The run, if one is given, must last until then."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, run.said() if run else "It never came true."
        assert not run or run.poll() is None or condition(), run.said()
        time.sleep(0.05)
    return value
