"""Serves the benchmarks of a suite from inside the suite's own tool.

A benchmark can be timed only while its fixtures are in force, so the worker's requests are answered
from within it. Each `start` names a benchmark, and `leave` lets it finish. A process that is shared
first lists the benchmarks, and can then be given one after another.
"""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

_worker: Any = sys.modules["wheelgap_worker"]

# In a shared process the interpreter is warm, and only the benchmark's own code is not.
WARM_SECONDS = 0.005
# A first call that takes this long is warm-up enough.
SLOW_SECONDS = 0.02

timed: Timed  # what benchmark.py is to time


class Timed:
    """A function and its arguments. With `renew`, each call needs the new ones that that returns.

    It is called here once, so that an error is raised where the suite's tool expects it.
    """

    def __init__(self, function: Any, args: Any = (), kwargs: Any = None, renew: Any = None):
        self.function, self.renew = function, renew
        self.kwargs: dict[str, Any]
        self.args, self.kwargs = renew() if renew else (args, kwargs or {})
        began = time.perf_counter()
        self.result = function(*self.args, **self.kwargs)
        self.is_slow = time.perf_counter() - began > SLOW_SECONDS


def obstacle(reason: str, *, failed: bool) -> dict[str, Any]:
    """Why a benchmark has no time. Unless it `failed`, the suite means that."""
    return {"reason": reason, "failed": failed}


class Host:
    """What a tool's adapter is given. `settings` are those of measure/suites/context.py.

    A benchmark goes by `FILE::NAME`, with the file's path from the project's folder.
    """

    timed_as, obstacle = Timed, staticmethod(obstacle)

    def __init__(self, first: dict[str, Any], requests: Iterator[Any], answer: Any) -> None:
        self.settings, self.scratch = first["context"]["suite"], first["context"]["scratch"]
        self.root = os.getcwd()
        self.imports = _worker.beside("suite_imports").Imports(
            self.root, first["folder"], self.settings["guarded"], self.settings["package"]
        )
        self._requests, self._answer = requests, answer
        self._start: dict[str, Any] | None = first  # while it is unanswered
        self._is_shared = not self.settings["benchmark"]
        self._has_ended = False
        self._server: Any = None

    def run(self) -> None:
        """Have the tool collect the suite, and serve until the harness is done."""
        assert self._start
        os.sched_setaffinity(0, self._start["cores"])
        self.imports.guard()
        os.chdir(self.settings["cwd"])
        sys.path.append(os.getcwd())
        if self._start.get("overlay"):
            _worker._set_attributes(**self._start["overlay"])
        try:
            _worker.beside(f"suite_{self.settings['tool']}").run(self)
        except Exception as error:
            _worker._print_without_our_frames(error)
        if self._start:
            self._answer(lambda: {"failed": f"could not be collected by {self.settings['tool']}"})

    def serve(
        self, names: list[str], obstacles: dict[str, Any], run: Callable[[str, Any], Any]
    ) -> None:
        """Answer requests, once the benchmarks are collected.

        `obstacles` are by benchmark, file or folder. `run(name, next_name)` runs a benchmark, which
        calls `time`, and returns its obstacle if it has one.
        """
        # A full collection would otherwise stall a turn to look through the tool's own objects.
        gc.freeze()
        known = set(names)

        def start(settings: dict[str, Any]) -> Any:
            name = settings["benchmark"]
            if name not in known:
                absent = obstacle("The suite has no such benchmark here.", failed=False)
                return obstacles.get(name) or obstacles.get(name.partition("::")[0]) or absent
            found = run(name, settings["next"])
            never = obstacle("It ends without timing anything.", failed=False)
            return found or (never if self._start else None)

        if not self._is_shared:
            found = start(self.settings)
            if self._start:
                self._start = None
                self._answer(lambda: _refusal(found))
            return
        listed = {**self._begin(Timed(tuple)), "benchmarks": names, "obstacles": obstacles}
        self._answer(lambda: listed)
        while self._answer_until("start"):
            assert self._start
            found = start(self._start["context"]["suite"])
            if not self._has_ended:
                self._start = None
                self._answer(dict, obstacle=found)

    def time(self, work: Timed) -> None:
        """From inside a benchmark: time this for as long as the harness asks."""
        if self._start:
            self._answer(dict, **self._begin(work))
            self._answer_until("leave")
            self._start = None
            self._server.forget()

    def _begin(self, work: Timed) -> dict[str, Any]:
        global timed
        assert self._start
        timed, _worker.meter = work, type(_worker.meter)()
        self._server = _Server(self)
        fields = {**self._start, "folder": None, "overlay": None}
        del fields["do"]
        reply: dict[str, Any] = self._server.start(**fields)
        self._start = None
        return reply

    def _answer_until(self, action: str) -> bool:
        """False if the harness is done before it asks for that."""
        for request in self._requests:
            if request["do"] == action:
                self._start = request
                return True
            self._answer(getattr(self._server, request.pop("do")), **request)
        self._has_ended = True
        return False


class _Server(_worker.Server):  # type: ignore[misc]
    def __init__(self, host: Host) -> None:
        self._host = host

    def imported(self) -> dict[str, Any]:
        return dict(self._host.imports.as_the_users(super().imported()))

    def usage(self) -> dict[str, Any]:
        """The imports were over before the clock started, and a shared peak is no benchmark's."""
        unknown = ["start_seconds", *["peak"] * self._host._is_shared]
        return {**super().usage(), **dict.fromkeys(unknown)}

    def sample(self, variant: int, folder: str) -> dict[str, Any]:
        return {"absent": "they are left to the benchmark's own assertions"}

    def forget(self) -> None:
        """Leave nothing of this benchmark for the next."""
        global timed
        if self.changed:
            self.changed.undo()
        self.states.clear()
        self.script.timed = timed = Timed(tuple)

    def _warm(self, variant: int) -> None:
        if not self._host._is_shared:
            super()._warm(variant)
        elif not timed.is_slow:
            self.turn(variant, WARM_SECONDS)


def _refusal(found: dict[str, Any]) -> dict[str, str]:
    if not found["failed"]:
        return {"unsupported": found["reason"]}
    print(found["reason"], file=sys.stderr)
    return {"failed": "failed"}
