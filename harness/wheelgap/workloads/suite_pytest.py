"""Runs a suite for pytest-benchmark or pytest-codspeed under pytest itself, for suite.py.

pytest collects it and sets up its fixtures. Only the fixtures' two ways of timing are replaced.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import sys
from typing import Any

import pytest

_FIXTURES = {"benchmark", "codspeed_benchmark"}
# A project's settings for its tests, and for these plug-ins' own timing, that must not hold here.
_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(["benchmark_skip", "benchmark_disable", "benchmark_only", "codspeed"], False),
    **dict.fromkeys(["benchmark_save", "benchmark_autosave", "benchmark_json", "xmlpath"]),
    **dict.fromkeys(["benchmark_compare_fail", "benchmark_cprofile"]),
    **dict.fromkeys(["collectonly", "doctestmodules", "forked", "usepdb"], False),
    "benchmark_compare": [],
    "benchmark_histogram": [],
}
_ARGUMENTS = (
    *("-q", "--tb=short", "--capture=no", "--assert=plain", "--continue-on-collection-errors"),
    *("--maxfail=0", "--numprocesses=0", "--dist=no", "-p", "no:randomly"),
)
_MOST_LINES = 6  # of a failure's report


def run(host: Any) -> None:
    """Collect the files, and hand them to `host.serve`."""
    # With these, the plug-ins would take this for a run of CodSpeed's, or for a part of xdist's.
    for name in ("CODSPEED_ENV", "PYTEST_XDIST_WORKER"):
        os.environ.pop(name, None)
    if host.settings["package"]:
        # With --import-mode=importlib, pytest would make it from the sources around the tests.
        importlib.import_module(os.path.basename(host.settings["package"]))
    plugin = _Plugin(host)
    cache = f"cache_dir={os.path.join(host.scratch, 'pytest')}"
    pytest.main([*plugin.paths, *_ARGUMENTS, "-o", cache], [plugin])


class _Plugin:
    def __init__(self, host: Any) -> None:
        self.paths = [os.path.normpath(os.path.join(host.root, p)) for p in host.settings["files"]]
        self._host = host
        self._obstacles: dict[str, Any] = {}
        self._deselected: list[Any] = []
        self._outcome: Any = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, parser: Any, args: list[str]) -> Any:
        early_config.known_args_namespace.cov_source = []  # tracing would be most of the time
        yield
        # The options of plug-ins that are not installed, such as --cov, bear on no benchmark.
        unknown = parser.parse_known_and_unknown_args(args)[1]
        args[:] = [each for each in args if each not in unknown or not each.startswith("-")]

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        config.args = self.paths
        storage = {"benchmark_storage": os.path.join(self._host.scratch, "benchmarks")}
        for name, value in {**_OPTIONS, **storage}.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        for name in ("pytest_benchmark.fixture", "pytest_codspeed.plugin"):
            if name in sys.modules:
                _take_over(sys.modules[name].BenchmarkFixture, self._host)

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_benchmark_generate_machine_info(self) -> Any:
        return {}  # which takes a second to find out, for a report that nobody reads

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self) -> bool:
        return True  # a test also waits here for the other side

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        report = (yield).get_result()
        path = _path(collector)
        if not report.passed and (os.path.isdir(path) or _mentions_benchmarks(path)):
            self._obstacles[os.path.relpath(path, self._host.root)] = self._obstacle(report)

    def pytest_deselected(self, items: Any) -> None:
        self._deselected += filter(_is_benchmark, items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        # A project that deselects every benchmark only keeps them out of its ordinary test runs.
        chosen = list(filter(_is_benchmark, session.items)) or self._deselected
        items = {self._name(each): each for each in chosen}
        left_out = self._host.obstacle("pytest's settings deselect it.", failed=False)
        for name in {*map(self._name, self._deselected)} - items.keys():
            self._obstacles[name] = left_out

        def run(name: str, following: str | None) -> Any:
            item, self._outcome = items[name], None
            if not _FIXTURES & {*item.fixturenames}:
                item.runtest = functools.partial(self._time_whole, item, item.runtest)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=items.get(following or ""))
            return self._outcome

        self._host.serve(list(items), self._obstacles, run)
        return True

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not report.passed and not self._outcome:
            self._outcome = self._obstacle(report)

    def _time_whole(self, item: Any, runtest: Any) -> None:
        """A test that is only marked as a benchmark. pytest's hooks would dwarf a short one."""
        function, arguments = runtest, {}
        if type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj):
            wanted = inspect.signature(item.obj).parameters
            function, arguments = item.obj, {n: v for n, v in item.funcargs.items() if n in wanted}
        self._host.time(self._host.timed_as(function, (), arguments))

    def _name(self, item: Any) -> str:
        file = os.path.relpath(_path(item), self._host.root)
        return f"{file}::{item.nodeid.partition('::')[2]}"

    def _obstacle(self, report: Any) -> Any:
        if hasattr(report, "wasxfail"):
            return self._host.obstacle("It is expected to fail, and does.", failed=False)
        if report.skipped:
            return self._host.obstacle(report.longrepr[2].rstrip(".") + ".", failed=False)
        lines = report.longreprtext.splitlines()
        errors = [line[1:].strip() for line in lines if line.startswith("E ")] or lines
        return self._host.obstacle("\n".join(errors[:_MOST_LINES]), failed=True)


def _take_over(fixture: Any, host: Any) -> None:
    """Have a plug-in's class of fixtures hand its work to the host."""
    keeps_statistics = fixture.__module__.startswith("pytest_benchmark")
    own_pedantic = getattr(fixture, "pedantic", None)

    def finish(self: Any, timed: Any) -> Any:
        host.time(timed)
        if keeps_statistics and own_pedantic:  # which a test may go on to read
            own_pedantic(self, lambda: None)
        return timed.result

    # The function's own arguments may have any name.
    def call(*arguments: Any, **kwargs: Any) -> Any:
        if not arguments[1:]:
            arguments += (kwargs.pop("function_to_benchmark", None) or kwargs.pop("target"),)
        return finish(arguments[0], host.timed_as(arguments[1], arguments[2:], kwargs))

    def pedantic(
        self: Any,
        target: Any,
        args: Any = (),
        kwargs: Any = None,
        setup: Any = None,
        teardown: Any = None,
        *_: Any,
        **__: Any,
    ) -> Any:
        in_use: list[Any] = []

        def release() -> None:
            if in_use and teardown:
                teardown(*in_use[0], **in_use[1])
            in_use.clear()

        def renew() -> Any:
            release()
            in_use.extend((setup and setup()) or (args, kwargs or {}))
            return in_use

        result = finish(self, host.timed_as(target, args, kwargs, (setup or teardown) and renew))
        release()
        return result

    fixture.__call__, fixture.pedantic = call, pedantic


def _is_benchmark(item: Any) -> bool:
    if _FIXTURES & {*getattr(item, "fixturenames", ())}:
        return True
    # To pytest-benchmark, the mark only holds the fixture's settings.
    marks = map(item.get_closest_marker, _FIXTURES) if "pytest_codspeed" in sys.modules else ()
    return hasattr(item, "fixturenames") and any(marks)


def _path(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _mentions_benchmarks(file: str) -> bool:
    with open(file, "rb") as stream:
        return b"bench" in stream.read().lower()
