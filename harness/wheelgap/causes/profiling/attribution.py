"""Sampled call stacks, assigned to components, operations and functions."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from wheelgap.causes.profiling import codemap, landmarks
from wheelgap.causes.profiling.codemap import CodeMap
from wheelgap.causes.profiling.footprint import PYTHON, Footprint
from wheelgap.causes.profiling.stacks import ANONYMOUS, Frame, Stack

UNKNOWN, WORKLOAD = "unknown", "workload"
_EVALUATING = "_PyEval_EvalFrame"


class Place(NamedTuple):
    """The fields of a `Spot`, for one sample."""

    component: str
    operation: str | None
    function: str
    vector: bool | None
    file: str | None = None
    interpreted: bool = False
    only_file_known: bool = False


class Attribution:
    """Gives `Places` for each footprint with `of`. They share what is read of each file."""

    def __init__(self) -> None:
        self._maps: dict[str, CodeMap | None] = {}
        self.of = functools.cache(lambda footprint: Places(footprint, self))

    def locate(self, frame: Frame) -> tuple[CodeMap, int] | None:
        if frame.file not in self._maps:
            self._maps[frame.file] = codemap.of_file(frame.file)
        code = self._maps[frame.file]
        address = code.elf.address_of(frame.offset) if code else None
        return (code, address) if code and address is not None else None

    def release(self) -> None:
        """Give back the pages of the files read so far."""
        for code in filter(None, self._maps.values()):
            code.elf.release()


class Places:
    """The places in the code that one side had mapped."""

    def __init__(self, footprint: Footprint, files: Attribution) -> None:
        self._footprint, self._locate = footprint, files.locate
        self._candidates = functools.cache(self._find_candidates)
        self._called_by: dict[Frame, str | None] = {}
        self._function = functools.cache(self._find_function)
        self._is_vector = functools.cache(self._find_vector)
        self._holds = functools.cache(self._find_held)

    def of(self, stack: Stack) -> Place:
        """Whose code a sampled stack was running.

        Time in the C library counts for its caller, and so does time in Python's C API.
        """
        # A caller's frame holds the return address, which may lie in the next function.
        frames = [stack[0], *(Frame(file, offset - 1) for file, offset in stack[1:])]
        for caller, frame in itertools.pairwise(reversed(frames)):
            if caller.file == frame.file and self._component(caller) in self._candidates(frame)[1:]:
                self._called_by[frame] = self._component(caller)
        leaf, owner = frames[0], next(filter(self._is_charged, frames), None)
        owner = owner or next(filter(self._component, frames), None)
        if not owner or not (component := self._component(owner)):
            # No stack can be unwound from code that was written at run time.
            writer = self._writer() if leaf.file == ANONYMOUS else None
            return self._or_file(
                leaf, Place(writer or UNKNOWN, None, self._function(leaf) or "", None)
            )
        function = self._describe(frames) if owner is leaf else self._function(leaf)
        place = Place(
            component,
            self._operation(frames, component),
            function or "",
            self._is_vector(leaf) if owner is leaf and component != PYTHON else None,
            Path(owner.file).name,
            Path(owner.file) in self._footprint.interpreter,
        )
        return self._or_file(leaf, place)

    def of_python(self, source: Path) -> str:
        """The component of a file of Python code."""
        known = self._footprint.component(source.resolve())
        return known or (PYTHON if source.name.startswith("<frozen") else WORKLOAD)

    def _is_charged(self, frame: Frame) -> bool:
        if Path(frame.file) in self._footprint.interpreter:
            return (self._function(frame) or "").startswith(_EVALUATING)
        return bool(self._component(frame))

    def _writer(self) -> str | None:
        writers = [n for each in landmarks.KNOWN if each.generates_code for n in each.components]
        held = (self._footprint.build(file).active(*writers) for file in self._footprint.libraries)
        return next((copy.name for copy in held if copy), None)

    def _operation(self, frames: Sequence[Frame], component: str) -> str | None:
        """The outermost of a library's own operations."""
        if not (pattern := landmarks.OPERATIONS.get(component)):
            return None
        inside = (frame for frame in reversed(frames) if self._component(frame) == component)
        names = filter(None, map(self._function, inside))
        return next((name.rstrip("_") for name in names if pattern.match(name)), None)

    def _describe(self, frames: Sequence[Frame]) -> str | None:
        leaf = frames[0]
        if name := self._function(leaf):
            return name
        if (found := self._locate(leaf)) and (source := found[0].source(found[1])):
            return f"code of {source}"
        callers = (frame for frame in frames[1:] if self._component(frame) == self._component(leaf))
        return next((f"code under {name}" for name in map(self._function, callers) if name), None)

    def _or_file(self, leaf: Frame, place: Place) -> Place:
        """The place, with the file of its code standing in if it has no function."""
        if place.function:
            return place
        if not self._locate(leaf):
            return place._replace(function="generated code")
        return place._replace(function=f"code in {Path(leaf.file).name}", only_file_known=True)

    def _component(self, frame: Frame) -> str | None:
        return self._called_by.get(frame) or self._candidates(frame)[0]

    def _find_candidates(self, frame: Frame) -> list[str | None]:
        """A frame's component, and those that it belongs to instead if they call it.

        Code between two libraries' landmarks, as at a library's end, goes with its caller.
        """
        own, compiled_in = self._holds(frame.file)
        if not compiled_in or not (found := self._locate(frame)):
            return [own]
        code, address = found
        if marked := code.components(address):
            return [next((name for name in compiled_in if name in marked), own)]
        return [own, *code.neighbours(address).intersection(compiled_in)]

    def _find_held(self, file: str) -> tuple[str | None, list[str]]:
        """A file's own component, and the libraries that are compiled into it."""
        if not (own := self._footprint.component(Path(file))) or own == PYTHON:
            return own, []
        copies = sorted(self._footprint.build(Path(file)).components, key=lambda c: not c.active)
        return own, [copy.name for copy in copies if copy.linkage == "static" and copy.name != own]

    def _find_function(self, frame: Frame) -> str | None:
        return found[0].function(found[1]) if (found := self._locate(frame)) else None

    def _find_vector(self, frame: Frame) -> bool | None:
        found = self._locate(frame)
        return codemap.is_vector(found[0].elf, found[1]) if found else None
