"""Sampled call stacks, assigned to components, operations and functions."""

import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from wheelgap.causes.model import WORKLOAD
from wheelgap.causes.profiling import codemap, landmarks
from wheelgap.causes.profiling.codemap import CodeMap, Function
from wheelgap.causes.profiling.footprint import PYTHON, Footprint
from wheelgap.causes.profiling.stacks import ANONYMOUS, Frame, Stack
from wheelgap.introspect.model import stem

UNKNOWN, GENERATED = "unknown", "generated code"
_EVALUATING = "_PyEval_EvalFrameDefault"


class Native(NamedTuple):
    """A frame of compiled code. The C library's has no `component`, and generated code no file."""

    function: Function | None
    component: str | None
    file: str
    is_interpreter: bool

    @property
    def name(self) -> str | None:
        return self.function.name if self.function else None

    @property
    def runs_python(self) -> bool:
        return self.is_interpreter and self.name == _EVALUATING


class Place(NamedTuple):
    """The fields of a `Spot`, for one sample.

    `callers` has the frames that its function's name rests on, the innermost first.
    """

    component: str
    operation: str | None
    function: str
    vector: bool | None
    file: str | None = None
    interpreted: bool = False
    only_file_known: bool = False
    callers: tuple[Native, ...] = ()

    def named(self, name_of: Callable[[Native], str | None]) -> "Place":
        """The same, with its function called by these names, or else by what is known of it."""
        if not self.callers:
            return self
        leaf, names = self.callers[0], map(name_of, self.callers)
        if not (function := next(names)) and leaf.function:
            source, caller = leaf.function.source, next(filter(None, names), None)
            function = f"code of {source}" if source else caller and f"code under {caller}"
        file = "lib" * leaf.file.startswith("lib") + stem(leaf.file)
        fallback = f"code in {file}" if leaf.function else GENERATED
        is_vague = bool(leaf.function and not function)
        return self._replace(function=function or fallback, only_file_known=is_vague)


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
        self._native = functools.cache(self._find_native)
        self._is_vector = functools.cache(self._find_vector)
        self._holds = functools.cache(self._find_held)
        self.of_python = functools.cache(self._find_python)

    def frames(self, stack: Stack) -> list[Native]:
        """What each frame of a sampled stack runs, the innermost first."""
        # A caller's frame holds the return address, which may lie in the next function.
        frames = [stack[0], *(Frame(file, offset - 1) for file, offset in stack[1:])]
        for caller, frame in itertools.pairwise(reversed(frames)):
            others = self._candidates(frame)[1:]
            if others and caller.file == frame.file and self._component(caller) in others:
                self._called_by[frame] = self._component(caller)
        return [self._native(frame, self._component(frame)) for frame in frames]

    def of(self, stack: Stack) -> Place:
        """Whose code a sampled stack was running.

        Time in the C library counts for its caller, and so does time in Python's C API.
        """
        frames = self.frames(stack)
        charged = (f for f in frames if (f.runs_python if f.is_interpreter else f.component))
        leaf, owner = frames[0], next(charged, None)
        owner = owner or next((each for each in frames if each.component), None)
        if not owner or not (component := owner.component):
            # No stack can be unwound from code that was written at run time.
            writer = self._writer() if stack[0].file == ANONYMOUS else None
            place = Place(writer or UNKNOWN, None, "", None, callers=(leaf,))
        else:
            own = [each for each in frames if each.component == component]
            place = Place(
                component,
                _operation(own, component),
                "",
                self._is_vector(stack[0]) if owner is leaf and component != PYTHON else None,
                owner.file,
                owner.is_interpreter,
                callers=tuple(dict.fromkeys(own)) if owner is leaf else (leaf,),
            )
        return place.named(lambda each: each.name)

    def _find_python(self, source: str) -> tuple[str, str]:
        """The component of a file of Python code, and the path that it has on any side."""
        if source.startswith("<"):
            return PYTHON if source.startswith("<frozen") else WORKLOAD, source
        file = Path(source).resolve()
        if found := self._footprint.place(file):
            return found[0].name, str(found[1])
        if file.is_relative_to(self._footprint.stdlib):
            return PYTHON, str(file.relative_to(self._footprint.stdlib))
        return WORKLOAD, file.name

    def _writer(self) -> str | None:
        writers = [n for each in landmarks.KNOWN if each.generates_code for n in each.components]
        held = (self._footprint.build(file).active(*writers) for file in self._footprint.libraries)
        return next((copy.name for copy in held if copy), None)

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

    def _find_native(self, frame: Frame, component: str | None) -> Native:
        found, file = self._locate(frame), Path(frame.file)
        function = found[0].function(found[1]) if found else None
        return Native(function, component, file.name, file in self._footprint.interpreter)

    def _find_vector(self, frame: Frame) -> bool | None:
        found = self._locate(frame)
        return codemap.is_vector(found[0].elf, found[1]) if found else None


def _operation(frames: Sequence[Native], component: str) -> str | None:
    """The outermost of a library's own operations."""
    if not (pattern := landmarks.OPERATIONS.get(component)):
        return None
    names = filter(None, (each.name for each in reversed(frames)))
    return next((name.rstrip("_") for name in names if pattern.match(name)), None)
