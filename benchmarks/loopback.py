"""A real Dask scheduler and its workers on loopback, each with its own cache and folder."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from wheelgap.system import process

# Given no host, Dask finds its own address by probing an outside one. It opens a web server even
# with no dashboard, so that needs an address too.
_LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
# Dask's own profiler and watchdog would wake a hundred times a second in each process.
_QUIET = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
}
_START_SECONDS = 300


class Cluster:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self._folder, self._stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "scheduler", "--port=0", f"--scheduler-file={file}"
        )
        self._await("scheduler", "Scheduler at")
        while not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.05)
        self.address: str = json.loads(file.read_text())["address"]

    def cache(self, name: str) -> Path:
        return self._folder / name / "cache"

    def add_workers(
        self, *names: str, variables: Mapping[str, str] | None = None
    ) -> dict[str, subprocess.Popen[bytes]]:
        options = "--nthreads=1", "--local-directory=."
        workers = {
            name: self._start(
                name, "worker", self.address, f"--name={name}", *options, variables=variables
            )
            for name in names
        }
        for name in names:
            self._await(name, "Registered to")
        return workers

    def _start(
        self, name: str, role: str, *options: str, variables: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        (home := self._folder / name).mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "dask", role, *_LOOPBACK, *options]
        env = {**os.environ, **_QUIET, "WHEELGAP_CACHE": str(self.cache(name)), **(variables or {})}
        with (home / "log").open("wb") as log:
            child = process.spawn(command, cwd=home, env=env, stdout=log, stderr=log)
            return self._stack.enter_context(child)

    def _await(self, name: str, line: str) -> None:
        deadline, log = time.monotonic() + _START_SECONDS, self._folder / name / "log"
        while line not in (said := log.read_text()):
            if time.monotonic() > deadline or "Traceback" in said:
                raise RuntimeError(f"Dask's {name} did not start:\n{said}")
            time.sleep(0.05)


@contextlib.contextmanager
def cluster(folder: Path) -> Iterator[Cluster]:
    with contextlib.ExitStack() as stack:
        yield Cluster(folder, stack)
