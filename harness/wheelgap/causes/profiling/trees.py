"""Joins Python and native frames into paths of calls, and those into a side's tree."""

import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wheelgap.causes.model import KERNEL, WAITING, WORKLOAD, Call, CallPath, CallTree
from wheelgap.causes.profiling.attribution import GENERATED, UNKNOWN, Native, Places
from wheelgap.causes.profiling.footprint import PYTHON
from wheelgap.causes.profiling.python_frames import PythonFrame, PythonStack
from wheelgap.causes.profiling.snapshots import Snapshot, State
from wheelgap.measure.workload import SCRIPTS

C_LIBRARY = "libc"
# Whether these have frames depends on the release of Python, so they count as their callers.
_INLINE = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
_IMPORTING = Call("import", "python", PYTHON)
_STATEMENT = Call("the statement", "python", WORKLOAD)
# Of the interpreter's own functions, only the collector's are no part of running a Python one.
_COLLECTING = Call("garbage collection", "native", PYTHON)
_COLLECTOR = re.compile(r"collect(_with_callback)?|gc_collect_\w+|_?PyGC_Collect\w*")
# C++ starts a thread, and calls a function object, through these.
_PLUMBING = re.compile(r"std::(_Function_|function|thread|_*invoke|_Bind)|execute_native_thread")
_INTERNAL = re.compile("^_*(GI_+)?(libc_)?")  # the C library's own aliases start so
_UNKNOWN = Call("unknown code", "native", UNKNOWN)
_OUR_SCRIPTS = str(SCRIPTS)


class Seen(NamedTuple):
    """A snapshot's frames, the outermost first. Native ones are named once both sides are known."""

    frames: tuple[Call | Native, ...]
    state: State
    weight: float

    @property
    def interpreted(self) -> Call | None:
        """The Python function that was being run, unless compiled code under it was."""
        for frame in reversed(self.frames):
            if isinstance(frame, Call) and frame.kind == "python":
                return frame
            if isinstance(frame, Native) and frame.component:
                return None
        return None


def see(snapshot: Snapshot, places: Places) -> Seen:
    """A snapshot's frames in the order of their calls, from where wheelgap's own scripts end."""
    frames: list[Call | Native] = []
    natives = places.frames(snapshot.native)
    for frame in _interleaved(natives[::-1], snapshot.python):
        if isinstance(frame, Native):
            if not frame.is_interpreter:
                frames.append(frame)
            elif _COLLECTOR.fullmatch(frame.name or ""):
                frames.append(_COLLECTING)
        elif os.path.dirname(frame.source) == _OUR_SCRIPTS:
            frames.clear()
        elif frame.name not in _INLINE:
            frames.append(_python_call(frame, places, frames))
    # The C library also starts each thread. It is of interest only as what the last caller called.
    last = max((at for at, each in enumerate(frames) if each.component), default=-1)
    kept = [each for each in frames[: last + 1] if each.component]
    if not kept and any(each.is_interpreter for each in natives):
        return Seen((Call(f"code in {PYTHON}", "native", PYTHON),), *snapshot[2:])
    return Seen((*kept, *frames[last + 1 :]), snapshot.state, snapshot.weight)


def _interleaved(natives: Sequence[Native], python: PythonStack) -> Iterator[Native | PythonFrame]:
    """The native frames, with the Python frames in the place of those that run them.

    A native stack may have lost its outer end, and its last frame may not run any Python yet.
    """
    missing = max(len(python) - sum(each.runs_python for each in natives), 0)
    yield from itertools.chain.from_iterable(python[:missing])
    groups = iter(python[missing:])
    for frame in natives:
        yield from next(groups, ()) if frame.runs_python else [frame]


def _python_call(frame: PythonFrame, places: Places, callers: Sequence[Call | Native]) -> Call:
    if frame.source.startswith("<frozen importlib"):
        return _IMPORTING
    if frame.source == "<statement>":
        return _STATEMENT
    component, file = places.of_python(frame.source)
    if component == WORKLOAD and file.startswith("<") and file != "<setup>":
        # Code that was compiled from a text, as a dataclass's methods are, goes with its caller.
        component = next((e.component for e in reversed(callers) if e.component), None) or WORKLOAD
    return Call(frame.name, "python", component, file)


def tree(
    seen: Sequence[Seen],
    name_of: Callable[[Native], str | None],
    seconds: Mapping[State, float],
    reason: str,
) -> CallTree | None:
    """The tree of a side that spends these `seconds` in each state; None without snapshots.

    Snapshots say only how a state's time is shared out. They are taken too often in system calls,
    where a thread gives up its core.
    """
    paths: dict[CallPath, float] = defaultdict(float)
    wait, variance = Call(reason, "waiting", WAITING), 0.0
    named = functools.cache(functools.partial(_path, name_of=name_of, wait=wait))
    for state, spent in seconds.items():
        own = [each for each in seen if each.state == state] or [Seen((), state, 1)]
        whole = sum(each.weight for each in own)
        for each in own if spent else ():
            paths[named(each.frames, state)] += spent * each.weight / whole
            variance += (spent * each.weight / whole) ** 2
    # Samples of unequal weight are worth fewer of equal weight (Kish's effective sample size).
    return CallTree.of(paths, round(sum(paths.values()) ** 2 / variance)) if seen else None


def _path(
    frames: Sequence[Call | Native],
    state: State,
    name_of: Callable[[Native], str | None],
    wait: Call,
) -> CallPath:
    """A function with no name counts as its caller, unless that is another component's."""
    path: list[Call] = []
    from_libc = []
    for frame in frames:
        if isinstance(frame, Call):
            path.append(frame)
        elif not frame.component:
            from_libc.append(
                _INTERNAL.sub("", name_of(frame) or "") if frame.function else GENERATED
            )
        elif name := name_of(frame):
            path += [] if _PLUMBING.match(name) else [_native_call(name, frame)]
        elif not path or path[-1].kind == "python" or path[-1].component != frame.component:
            path.append(_native_call(_unnamed(frame), frame))
    # A thread's first function may be that of a runtime, such as C++'s.
    if path[1:] and path[0].name == _unnamed(path[0]) != _unnamed(path[1]):
        del path[0]
    names = list(filter(None, from_libc))
    # The C library's innermost function is named for the system call that it makes.
    system_call = names.pop() if names and state == "system call" else ""
    system_call = "" if system_call.startswith("syscall") else system_call
    if names and state != "waiting":
        path.append(Call(names[0], "native", UNKNOWN if names[0] == GENERATED else C_LIBRARY))
    ends = {
        "page faults": Call("page faults", "page faults", KERNEL),
        "system call": Call(system_call, "system call", KERNEL),
        "waiting": wait,
    }
    path += [ends[state]] if state in ends else []
    # A function that calls itself is shown once.
    return tuple(call for call, _ in itertools.groupby(path)) or (_UNKNOWN,)


def _unnamed(frame: Call | Native) -> str:
    return f"code in {frame.component}"


def _native_call(name: str, frame: Native) -> Call:
    return Call(name, "native", frame.component or C_LIBRARY, frame.file)
