"""Runs a suite for asv with asv_runner's own discovery and set-up, for suite.py."""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import itertools
import os
import pickle
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from asv_runner import discovery

_RAW = "wheelgap does not time a timeraw_ benchmark. Give its code as a statement."
_NO_TIME = "wheelgap does not run asv's mem_, peakmem_ and track_ benchmarks, which give no time."


def run(host: Any) -> None:
    """Discover the benchmarks in the files, and hand them to `host.serve`."""
    home = os.path.normpath(os.path.join(host.root, host.settings["home"]))
    package = _import_package(home, host)
    found: dict[str, tuple[Any, int]] = {}
    obstacles = {}
    for file in _files(host):
        prefix = os.path.relpath(file, host.root)
        parts = os.path.relpath(file, home)[: -len(".py")].split(os.sep)
        module = ".".join([package, *(each for each in parts if each != "__init__")])
        try:
            benchmarks = _discovered(module)
        except (Exception, SystemExit) as error:
            obstacles[prefix] = _obstacle(host, error)
            continue
        for each in benchmarks:
            name = each.name.replace(module.partition(".")[2] + ".", "", module != package)
            for at, values in enumerate(itertools.product(*each.params)):
                whole = f"{prefix}::{name}" + (f"({', '.join(values)})" if values else "")
                if each.type == "time" and type(each).__name__ != "TimerawBenchmark":
                    found[whole] = each, at
                else:
                    reason = _RAW if each.type == "time" else _NO_TIME
                    obstacles[whole] = host.obstacle(reason, failed=False)

    def time(name: str, following: str | None) -> Any:
        try:
            return _time(host, *found[name])
        except Exception as error:
            return _obstacle(host, error)

    host.serve(list(found), obstacles, time)


def _import_package(home: str, host: Any) -> str:
    """Import the suite's folder under its own name, unless that is taken. Returns the name."""
    name = os.path.basename(home)
    if not name.isidentifier() or name in sys.modules or host.imports.side_has(name):
        name = "benchmarks"
    sys.modules[name] = importlib.util.module_from_spec(
        importlib.machinery.ModuleSpec(name, None, is_package=True)
    )
    module, file = sys.modules[name], os.path.join(home, "__init__.py")
    module.__path__ = [home]
    if os.path.isfile(file):
        module.__file__ = file
        with open(file, "rb") as stream:
            code = compile(stream.read(), host.imports.original(file), "exec", dont_inherit=True)
        exec(code, vars(module))
    return name


def _files(host: Any) -> Iterator[str]:
    """The modules that asv would import: those of a folder, and of the packages in it."""
    for path in (os.path.normpath(os.path.join(host.root, p)) for p in host.settings["files"]):
        if os.path.isfile(path):
            yield path
        for folder, inner, names in os.walk(path, followlinks=True):
            inner[:] = sorted(n for n in inner if os.path.isfile(f"{folder}/{n}/__init__.py"))
            modules = (
                n for n in sorted(names) if re.fullmatch(r"[^.]+\.py", n) and n != "setup.py"
            )
            yield from (os.path.join(folder, each) for each in modules)


def _discovered(name: str) -> list[Any]:
    """The benchmarks of one module. Those of a package's modules are left to their own turn."""
    module = importlib.import_module(name)
    if not hasattr(module, "__path__"):
        return list(discovery.disc_benchmarks(name))
    path, module.__path__ = module.__path__, []
    try:
        return list(discovery.disc_benchmarks(name))
    finally:
        module.__path__ = path


def _time(host: Any, benchmark: Any, at: int) -> Any:
    with _restored(getattr(benchmark.func, "__self__", None)), _cached(host, benchmark) as cache:
        if benchmark.params:
            benchmark.set_param_idx(at)
        benchmark.set_cache(cache)
        if benchmark.do_setup():
            return host.obstacle("The suite skips it.", failed=False)
        arguments = benchmark._build_params()
        benchmark._redo_setup_next = False

        def renew() -> Any:
            benchmark.redo_setup()  # which does nothing the first time
            return arguments, {}

        try:
            # As under asv, a benchmark with a set-up has it run again before each call.
            host.time(host.timed_as(benchmark.func, arguments, {}, benchmark._setups and renew))
        finally:
            benchmark.do_teardown()
    return None


@contextlib.contextmanager
def _restored(instance: Any) -> Iterator[None]:
    """Frees what a set-up puts on its instance. Under asv, the end of a process does that."""
    own = getattr(instance, "__dict__", None)
    before = dict(own or {})
    try:
        yield
    finally:
        if isinstance(own, dict):
            own.clear()
            own.update(before)


@contextlib.contextmanager
def _cached(host: Any, benchmark: Any) -> Iterator[Any]:
    """Works in the folder of its `setup_cache`, and gives what that returned. Each runs once."""
    if benchmark.setup_cache_key is None:
        yield None
        return
    key = host.imports.original(benchmark.setup_cache_key).replace(os.sep, ".")
    folder, before = os.path.join(host.settings["kept"], key[-200:]), os.getcwd()
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    try:
        if not os.path.exists("cache.pickle"):
            made = pickle.dumps(benchmark.do_setup_cache())
            with open("cache.pickle", "wb") as stream:
                stream.write(made)
        with open("cache.pickle", "rb") as stored:
            cache = pickle.load(stored)
        yield cache
    finally:
        os.chdir(before)


def _obstacle(host: Any, error: BaseException) -> Any:
    if type(error).__name__ == "SkipNotImplemented":
        return host.obstacle("The suite skips it.", failed=False)
    said = "".join(traceback.format_exception_only(type(error), error)).strip()
    return host.obstacle(said, failed=True)
