"""Where MXNet enters its embedded OpenCV and TurboJPEG, found in a stripped library."""

from wheelgap.plugin import Code
from wheelgap.plugins.mxnet.redirects import OPENCV_ENTRIES, TURBOJPEG_MARK

# OpenCV's CV_TRACE_FUNCTION keeps a record per function, whose second field points at its name.
_NAME_IN_TRACE_RECORD = 8
# TurboJPEG's API is one object file, so its functions lie within this distance of each other.
_TURBOJPEG_REACH = 1 << 15
_LONGEST_WRAPPER = 64


class NotFound(Exception):
    """An entry point cannot be told for certain; the message says which and why."""


def opencv(code: Code) -> dict[str, int]:
    """The address of each function in `OPENCV_ENTRIES`."""
    records = {
        place - _NAME_IN_TRACE_RECORD: entry
        for entry, signature in OPENCV_ENTRIES.items()
        for place in code.pointers_to(code.find(signature.encode() + b"\0"))
    }
    users: dict[str, set[int]] = {entry: set() for entry in OPENCV_ENTRIES}
    for reference in code.references(records):
        users[records[reference.target]].add(reference.function)
    if missing := [entry for entry, functions in users.items() if not functions]:
        raise NotFound(f"no trace record leads to OpenCV's {', '.join(missing)}")
    # A function's cold half, and its inlined copy in the C API, use its record but have no callers.
    rivals = [function for found in users.values() if len(found) > 1 for function in found]
    called = {reference.target for reference in code.references(rivals) if reference.is_call}
    return {
        entry: _only(found if len(found) == 1 else found & called, f"OpenCV's {entry}")
        for entry, found in users.items()
    }


def turbojpeg(code: Code) -> dict[str, int]:
    """The address of each TurboJPEG function that the library calls; none if it lacks that API.

    They are told apart by their error messages.
    """
    if not (marks := code.find(TURBOJPEG_MARK)):
        return {}
    holders = set(filter(None, map(code.function_at, marks)))
    holders |= {reference.function for reference in code.references(marks)}
    init = _only(holders, "tjInitDecompress")
    callers = {reference.function for reference in code.references([init]) if reference.is_call}
    if not callers:
        raise NotFound("the library holds TurboJPEG, but no direct call to it can be found")
    found: dict[str, set[int]] = {"tjDecompressHeader3": set(), "tjDecompress2": set()}
    for callee in {callee for caller in callers for callee in code.callees(caller)} - {init}:
        if abs(callee - init) < _TURBOJPEG_REACH:
            function = _unwrapped(code, callee)
            found.setdefault(_turbojpeg_name(code, function), set()).add(function)
    return {"tjInitDecompress": init} | {name: _only(each, name) for name, each in found.items()}


def _unwrapped(code: Code, function: int) -> int:
    """tjDecompressHeader2 and its like only add an argument and call on."""
    callees = code.callees(function)
    is_thin = code.size(function) <= _LONGEST_WRAPPER and not code.text(function)
    return callees.pop() if is_thin and len(callees) == 1 else function


def _turbojpeg_name(code: Code, function: int) -> str:
    text = code.text(function)
    if b"ress2():" in text and b"tjDecomp" in text:
        return "tjDecompress2"
    if b"er3():" in text:
        return "tjDecompressHeader3"
    if b"Invalid " in text and b"tj" not in text:
        return "tjDestroy"
    raise NotFound(f"the library calls a TurboJPEG function at {function:#x} that has no adapter")


def _only(functions: set[int], name: str) -> int:
    if len(functions) != 1:
        raise NotFound(f"{len(functions)} functions could be {name}")
    return next(iter(functions))
