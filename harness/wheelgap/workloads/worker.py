"""Serves one workload script to the harness, as JSON lines over two pipes of its own.

A script defines `turn(state)`, and may define `setup(context)`, `before_turn(state)` and
`sample(context)`.
"""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib.machinery
import json
import operator
import os
import platform
import resource
import sys
import time
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

WARM_TURNS = 2  # an iterator allocates new buffers for its first few batches
WARM_SECONDS = 0.05
LONGEST_WARM_SECONDS = 3.0
LONGEST_COUNTED_SETUP = 1.0
SCRIPT_MODULE = "wheelgap_workload"


class Failed(Exception):
    """A script's own account of its failure, in words that can follow "The workload"."""


class Context:
    """What a script is told. See docs/workloads.md."""

    def __init__(self, fields: dict[str, Any], stage: str | None = None) -> None:
        self.workload: str = fields["workload"]
        self.device: str = fields["device"]
        self.threads: int = fields["threads"]
        self.keeps_cap: bool = fields["keeps_cap"]
        self.arguments: dict[str, str] = fields["arguments"]
        self._data: dict[str, Any] = fields["data"]
        statement = fields["statement"] or {}
        self.statement, self.setup = statement.get("code"), statement.get("setup")
        self.command: str | None = fields.get("command")
        self.rungs: list[str] = fields["rungs"]
        self.scratch: str | None = fields.get("scratch")
        self.checks_stages: bool = fields["checks_stages"]
        self.stage = stage

    def __getattr__(self, name: str) -> Any:
        """The data that plug-ins prepare, such as `images`."""
        if name not in vars(self).get("_data", ()):
            raise AttributeError(f"The context has no '{name}'.")
        if self._data[name] is None:
            raise LookupError(
                f"No data was prepared, since the workload's own text never says context.{name}. "
                "Read it there, and pass it on."
            )
        return self._data[name]

    def includes(self, stage: str) -> bool:
        """Whether this rung of the ladder, or the whole workload, does the given stage."""
        if self.rungs and stage not in self.rungs and self.checks_stages:
            raise ValueError(f"'{stage}' is not among the script's STAGES: {', '.join(self.rungs)}")
        return self.stage is None or stage in self.rungs[: self.rungs.index(self.stage) + 1]


class Server:
    is_started = False
    changed: Any = None  # the changes in memory that are in force

    def start(
        self,
        script: str,
        context: dict[str, Any],
        variants: list[dict[str, Any]],
        cores: list[int],
        device: dict[str, Any],
        folder: str | None,
        overlay: dict[str, Any] | None = None,
        allowance: float = float("inf"),
    ) -> dict[str, Any]:
        """Load the script, and set up and warm each stage that a variant asks for.

        A variant is a `stage` (None for the whole workload) under some `changes` in memory.
        `folder` is the user's, from which their own workload may import. No later request may
        add more than `allowance` bytes to the process.
        """
        # Before any import, since libraries size their thread pools by the cores that they see.
        os.sched_setaffinity(0, cores)
        # Where buffers happen to lie is worth several percent, so it must vary between rounds.
        self.padding = [bytearray(1024 + 128 * size) for size in os.urandom(8)]
        self.context, self.started = context, time.time_ns()
        self.device = device
        self.driver = device["script"] and _module("wheelgap_device", device["script"])
        meter.allowance = allowance
        meter.begin()
        if overlay:
            _set_attributes(**overlay)
        self.script, self.folder = _load(script, folder, context["scratch"]), folder
        self.stages = [variant["stage"] for variant in variants]
        asked = [variant["changes"] for variant in variants]
        in_memory: Any = any(asked) and beside("in_memory")
        self.changes = [each and in_memory.Changes(**each) for each in asked]
        if self.changes[0]:
            self.changes[0].make(loaded_only=True)
        setup = getattr(self.script, "setup", lambda context: context)
        adds_work = getattr(self.script, "adds_work", lambda context: True)
        self.states: dict[str | None, Any] = {}
        for variant, stage in enumerate(self.stages):
            if stage not in self.states and (stage is None or adds_work(Context(context, stage))):
                meter.enter(None)
                began = time.monotonic()
                self.states[stage] = setup(Context(context, stage))
                self.setup_seconds = time.monotonic() - began
                meter.set_up()
                self._warm(variant)
        with meter.not_the_sides():
            placement.renew()
        work = getattr(self.script, "describe_work", lambda context: None)(Context(context))
        self.is_started = True
        return {
            "work": work,
            "method": self.script.method if self.context["statement"] else None,
            "variants": [
                variant for variant, stage in enumerate(self.stages) if stage in self.states
            ],
            "python": platform.python_version() + "t" * ("t" in sys.abiflags),
            "numpy": getattr(sys.modules.get("numpy"), "__version__", None),
        }

    def imported(self) -> dict[str, Any]:
        """Each imported module's file, and the files that the script says that it reads."""
        reads = getattr(self.script, "READS", None)
        reads = [reads] if isinstance(reads, (str, Path)) else reads
        folder = Path(self.script.__file__).parent
        ours = _for_children(self.context["scratch"])
        files = {name: _file_of(name, module) for name, module in list(sys.modules.items())}
        in_children = self.script.loaded(self.folder) if self.context.get("command") else {}
        return {
            "modules": {name: file for name, file in files.items() if file},
            "path": [os.path.abspath(each) for each in sys.path if each != ours],
            "reads": None if reads is None else [str(folder / path) for path in reads],
            "started": self.started,
            "prefix": sys.prefix,
            "stdlib": os.path.dirname(os.__file__),
            "versions": {name: _versions(sys.modules[name]) for name in files if "." not in name},
            **in_children,
        }

    def turn(self, variant: int, seconds: float) -> dict[str, float]:
        self._enter(variant)
        meter.enter(variant)
        seconds = meter.affordable(seconds)
        items, calls, elapsed, untimed = 0.0, 0, 0.0, 0.0
        user, system = _processor_seconds()
        # The loop is timed with the work, so it looks nothing up and checks a plain count in place.
        work, state, clock = self.script.turn, self.states[self.stages[variant]], time.perf_counter
        prepare = getattr(self.script, "before_turn", None)
        started = clock()
        while not items or elapsed < seconds:
            if prepare:
                self._finish_queued()
                paused = clock()
                prepare(state)
                self._finish_queued()
                untimed += clock() - paused
            done = work(state)
            calls += 1
            items += done if type(done) is int and done > 0 else _count(done)
            elapsed = clock() - started
        if self.driver:
            # Work that a script left queued would otherwise run in the other side's time.
            self._finish_queued()
            elapsed = clock() - started
        user_after, system_after = _processor_seconds()
        meter.count(items, elapsed)
        timed = 1 - untimed / elapsed
        return {
            "seconds": elapsed - untimed,
            "items": items,
            "user_seconds": (user_after - user) * timed,
            "system_seconds": (system_after - system) * timed,
            "calls": calls,
            "untimed_seconds": untimed,
        }

    def stretch(self, variant: int, lead_in: float, seconds: float, part: float) -> dict[str, Any]:
        """Untimed work, and then turns of `part` seconds with no pause between them."""
        self.turn(variant, min(lead_in, meter.affordable(float("inf")) / 2))
        turns: list[dict[str, float]] = []
        elapsed, most = 0.0, meter.resident + meter.allowance
        while elapsed < seconds and meter.resident <= most:
            turns.append(self.turn(variant, min(part, seconds)))
            elapsed += _whole_seconds(turns[-1])
        return {"turns": turns}

    def usage(self) -> dict[str, Any]:
        """The memory and the start-up so far."""
        return dict(meter.report(len(self.stages)))

    def soak(self, variant: int, seconds: float) -> dict[str, Any]:
        """Work that is not timed, with one reading of the memory that it has left in use."""
        meter.enter(variant)
        meter.collected(lambda: self.turn(variant, seconds))
        return {}

    def bounded_caches(self) -> dict[str, Any]:
        return {"sizes": sys.modules["wheelgap_meter"].bounded_caches()}

    def profile(self, seconds: float) -> dict[str, float]:
        """A turn that the device's profiler captures, and nothing before or after it."""
        if not self.driver:
            return self.turn(0, seconds)
        with self.driver.capturing():
            return self.turn(0, seconds)

    def trace(self, script: str, seconds: float, path: str) -> Any:
        """A turn that a tracer's script records in a file."""
        return _module("wheelgap_tracer", script).record(lambda: self.turn(0, seconds), path)

    def calls(self, variant: int, seconds: float) -> dict[str, Any]:
        """Every call of a turn, and of one more setup. The process is of no use afterwards."""
        counter = beside("call_counts")
        if self.context.get("command"):
            reports = self.states[None].run_with(Path(counter.__file__))
            return {"turn": counter.joined(reports), "setup": [], "items": 1}
        counter.start()
        items = self.turn(variant, seconds)["items"]
        turn = counter.report()
        counter.start()
        # Some setups can run only once, and some take longer than the answer is worth.
        with contextlib.suppress(Exception):
            if self.setup_seconds < LONGEST_COUNTED_SETUP:
                self.script.setup(Context(self.context))
        return {"turn": turn, "setup": counter.report(), "items": items}

    def accelerators(self) -> dict[str, list[str]]:
        """The ids of those that this process works on."""
        return {"ids": self.driver.in_use()}

    def sample(self, variant: int, folder: str) -> dict[str, Any]:
        """The script's outputs, with their arrays in files under the folder."""
        if not hasattr(self.script, "sample"):
            return {"absent": "the script has no sample()"}
        self._enter(variant)
        writer = beside("sample_writer")
        outputs = {}
        for name in ("sample", "unrandomised", "network_sample"):
            value = getattr(self.script, name, lambda context: None)(Context(self.context))
            if value is not None:
                Path(folder, name).mkdir()
                try:
                    outputs[name] = writer.parts(value, Path(folder, name))
                except writer.Unreadable as error:
                    return {"absent": f"the output is {error}"}
            elif name == "sample":
                return {"absent": "the output is None"}
        unit = getattr(self.script, "UNIT", None)
        if hasattr(self.script, "sample_unit"):
            unit = self.script.sample_unit(Context(self.context))
        generator = getattr(self.script, "GENERATOR", None)
        return {"outputs": outputs, "unit": unit, "generator": generator}

    def _finish_queued(self) -> None:
        if self.driver:
            _drain_queues(self.device["waits"])
            self.driver.synchronise()

    def _enter(self, variant: int) -> None:
        """Put a variant's changes in memory in the place of those in force."""
        if self.changed is not self.changes[variant]:
            if self.changed:
                self.changed.undo()
            self.changed = self.changes[variant]
            if self.changed:
                self.changed.make()

    def _warm(self, variant: int) -> None:
        if self.context.get("command"):  # Its setup has run it once, and no process stays warm.
            return
        if self.device["warm_seconds"] and not variant:
            # The first call compiles and autotunes, so however long it takes it does not count.
            self.turn(variant, 0.0)
            self.turn(variant, self.device["warm_seconds"])
            return
        turns, spent = 0, 0.0
        while (turns < WARM_TURNS or spent < WARM_SECONDS) and spent < LONGEST_WARM_SECONDS:
            spent += _whole_seconds(self.turn(variant, 0.01))
            turns += 1


def offer_to_children(name: str, code: str, scratch: str) -> None:
    """Make a module that the children of `multiprocessing` can import when they start afresh."""
    folder = _for_children(scratch)
    os.makedirs(folder, exist_ok=True)
    Path(folder, f"{name}.py").write_bytes(code.encode())
    if folder not in sys.path:
        sys.path.append(folder)


def _for_children(scratch: str) -> str:
    return os.path.join(scratch, ".modules")


def _set_attributes(imports: list[str], attributes: list[Any]) -> None:
    """Give a hybrid's modules the attributes that its overlay asks for."""
    for name in imports:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    for module, name, value in attributes:
        setattr(sys.modules[module], name, tuple(value) if isinstance(value, list) else value)


def _load(script: str, folder: str | None, scratch: str) -> Any:
    # Last on the path, so that a source tree in either folder cannot stand in for the wheel.
    own = os.path.dirname(script)
    is_ours = os.path.samefile(own, os.path.dirname(__file__))
    sys.path += [each for each in dict.fromkeys([None if is_ours else own, folder]) if each]
    sys.argv = [script]
    if folder:
        code = "with open(__file__, 'rb') as _file: exec(compile(_file.read(), __file__, 'exec'))"
        offer_to_children(SCRIPT_MODULE, f"__file__ = {script!a}\n{code}\n", scratch)
    return _module(SCRIPT_MODULE, script)


def beside(name: str) -> Any:
    """A module from this folder, which is kept off the path."""
    return _module(f"wheelgap_{name}", str(Path(__file__).with_name(f"{name}.py")))


def _module(name: str, script: str) -> Any:
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = script
    # Compiled afresh: no __pycache__ is left beside the user's script, and none can be stale.
    exec(compile(Path(script).read_bytes(), script, "exec", dont_inherit=True), vars(module))
    return module


def _file_of(name: str, module: Any) -> str | None:
    """The file of an imported module; None for an alias. A lazy module is not made to load."""
    if issubclass(type(module), types.ModuleType):
        fields = object.__getattribute__(module, "__dict__")
        file = fields.get("__file__") if fields.get("__name__") == name else None
    else:  # An object that a module put in its own place.
        file = _found(name) if type(module).__module__ == name else None
    return os.path.abspath(file) if isinstance(file, str) else None


def _versions(module: Any) -> dict[str, Any]:
    """The attributes by which a module states its version."""
    is_module = issubclass(type(module), types.ModuleType)
    fields = object.__getattribute__(module, "__dict__") if is_module else {}
    return {
        name: value
        for name, value in list(fields.items())
        if name.strip("_").lower() in ("version", "version_info", "version_tuple")
        and {*map(type, value if type(value) is tuple else [value])} <= {str, int, float}
    }


def _found(name: str) -> str | None:
    spec = None if "." in name else importlib.machinery.PathFinder.find_spec(name)
    return spec.origin if spec else None


def _drain_queues(waits: dict[str, str]) -> None:
    """Wait for the packages that keep work in a queue of their own, ahead of the driver's."""
    for module, function in waits.items():
        if module in sys.modules:
            operator.attrgetter(function)(sys.modules[module])()


def _count(returned: Any) -> float:
    if returned is None:
        return 1.0
    if not (hasattr(returned, "__float__") and 0 < float(returned) < float("inf")):
        raise TypeError(f"turn() must return how many items it did, not {returned!r:.80}")
    return float(returned)


def _whole_seconds(turn: dict[str, float]) -> float:
    return turn["seconds"] + turn["untimed_seconds"]


def _processor_seconds() -> tuple[float, float]:
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime for usage in usages), sum(usage.ru_stime for usage in usages)


def _print_without_our_frames(error: Exception) -> None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


meter = beside("meter").Meter()
placement = beside("code_placement").Placement()


def main() -> None:
    faulthandler.enable()
    sys.path.remove(os.path.dirname(os.path.realpath(__file__)))
    # Files stand in for the pipes under a profiler, which may not pass descriptors on.
    requests, replies = (
        int(name) if name.isdigit() else os.open(name, os.O_RDWR) for name in sys.argv[1:]
    )
    for descriptor in (requests, replies):
        os.set_inheritable(descriptor, False)
    sys.modules["wheelgap_worker"] = sys.modules[__name__]
    server, asked = Server(), _requests(requests)
    for request in asked:
        if request.get("context", {}).get("suite"):
            beside("suite").Host(request, asked, functools.partial(_answer, replies)).run()
        else:
            _answer(replies, getattr(server, request.pop("do")), **request)
        if not server.is_started:
            break


def _requests(descriptor: int) -> Iterator[dict[str, Any]]:
    cores = os.sched_getaffinity(0)
    for request in map(json.loads, os.fdopen(descriptor)):
        if request["do"] == "end":
            os.sched_setaffinity(0, cores)  # the workers of a round end side by side
            return
        yield request


def _answer(replies: int, action: Any, **fields: Any) -> None:
    """Reply with what an action returns, or with how it failed."""
    try:
        reply = action(**fields)
    except NotImplementedError as error:
        reply = {"unsupported": str(error) or "The workload gave no reason."}
    except Failed as error:
        reply = {"failed": str(error)}
    except Exception as error:
        _print_without_our_frames(error)
        reply = {"error": type(error).__name__}
    os.write(replies, json.dumps(reply).encode() + b"\n")


if __name__ == "__main__":
    main()
