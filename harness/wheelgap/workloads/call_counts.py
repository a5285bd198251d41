"""Counts every call exactly: in a worker, or as a probe in each Python process of a command."""

import _lsprof
import os
import time

_HAS_OWN_LOCALS = 2  # the flag of a function's code, which that of a module or a class lacks

_profiler = _lsprof.Profiler(time.perf_counter)


def start() -> None:
    _profiler.clear()
    _profiler.enable()


def report() -> "list[list[object]]":
    """Stop counting. A row has a function, its calls, its seconds, and its callees' seconds."""
    _profiler.disable()
    return [
        [
            _named(each.code),
            each.callcount,
            each.totaltime,
            [[_named(callee.code), callee.totaltime] for callee in each.calls or ()],
        ]
        for each in _profiler.getstats()
    ]


def joined(reports: "list[str]") -> "list[object]":
    """The rows of a command's processes, from the text of each one's report."""
    import ast

    return [row for each in reports for row in ast.literal_eval(each)]


def _named(code: "object") -> "list[object]":
    """Its file, first line and name, and whether it is the body of a module or a class."""
    if not isinstance(code, type(start.__code__)):  # a compiled function, as its description
        return ["", 0, code, False]
    is_body = not code.co_flags & _HAS_OWN_LOCALS
    return [os.path.abspath(code.co_filename), code.co_firstlineno, code.co_name, is_body]


if __name__ == "wheelgap_probe":
    start()
