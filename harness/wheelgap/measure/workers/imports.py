"""Whether the code that a worker ran came from its wheel."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from wheelgap.environments import virtualenvs
from wheelgap.environments.creating import Environment
from wheelgap.measure.model import Side
from wheelgap.measure.workers import proc_threads
from wheelgap.measure.workers.worker import Worker, WorkerFailed
from wheelgap.system import variables


@dataclass(frozen=True)
class Imported:
    """What a worker had loaded after its turns."""

    modules: dict[str, str]  # each one's file, by name
    path: list[str]  # sys.path
    reads: list[str] | None  # the script's READS
    started: int  # when it began to load the script, in nanoseconds since the epoch
    prefix: str
    stdlib: str
    versions: dict[str, dict[str, object]]  # each top-level module's attributes that state one
    libraries: tuple[str, ...]
    has_children: bool = False  # whether other processes may have done some of its turns' work
    programs: Sequence[str] = ()  # those beside its Python that a command names


def ask(worker: Worker) -> Imported:
    """What a worker has loaded so far. Raises `WorkerFailed` if it does not answer."""
    worker.send("imported")
    reply = worker.receive()
    libraries = proc_threads.libraries(worker.pid, reply.pop("maps", ""))
    return Imported(**reply, libraries=libraries)


def check(side: Side, environment: Environment, imported: Imported) -> tuple[str, ...]:
    """Notes on what came from elsewhere because the side's settings asked for it.

    Raises `WorkerFailed` if the worker used nothing of its wheel, or if one of the wheel's modules
    or its main library came from elsewhere unasked.
    """
    if environment.prefix:
        return (*environment.notes, *_outside_wheel(side, environment, imported))
    # A package that loads libNAME.so by itself may find it anywhere.
    tops = imported.modules.keys() - sys.stdlib_module_names
    mains = [path for path in imported.libraries if _module_of(Path(path)) in tops]
    return (*environment.notes, *(f"{side.label} loaded {path}." for path in mains))


def withheld(used: Iterable[Environment] = ()) -> str | None:
    """A sentence on the user's variables that the workers in these environments were not given."""
    # An interpreter keeps those that say where its code lies, and has a note of its own on them.
    kept = [set() if each.prefix else {"LD_LIBRARY_PATH", *dict(each.kept)} for each in used]
    everywhere = set.intersection(*kept) if kept else set()
    if not (names := [name for name in variables.influential() if name not in everywhere]):
        return None
    return (
        f"Not passed on from your environment{' to wheels' * any(kept)}: {', '.join(names)}. "
        "To set one for a side, write TARGET@env.NAME=VALUE."
    )


def _outside_wheel(side: Side, environment: Environment, imported: Imported) -> Iterator[str]:
    assert environment.prefix and environment.wheel
    wheel, prefix = environment.wheel, environment.prefix.resolve()
    modules = virtualenvs.module_origins(wheel, prefix, imported.modules)
    loaded = list(map(Path, imported.libraries))
    held = [path for path in loaded if path.name in wheel.libraries]
    is_used = modules or any(path.is_relative_to(prefix) for path in held)
    if not is_used and not _has_one_of(wheel.project, prefix, imported.programs):
        if wheel.modules or wheel.libraries:
            name = wheel.module or min(wheel.modules.values(), default=wheel.project)
            raise WorkerFailed(
                f"The workload never imported {name} or anything else in this wheel, so its time "
                "says nothing of the wheel. Have the workload use it."
            )
        yield f"{side.label} holds no module or library, so its use could not be checked."
    # A package that came from elsewhere brings its modules along, so one of them tells enough.
    essential = {name.partition(".")[0]: path for name, path in reversed(modules.items()) if path}
    if f"lib{wheel.module}.so" in wheel.libraries:
        mains = (path for path in loaded if _module_of(path) == wheel.module)
        essential |= {path.name: path for path in mains if not path.is_relative_to(prefix)}
    for path in essential.values():
        if not is_asked_for(path, side):
            raise WorkerFailed(f"It loaded {path} in place of the wheel's own copy.")
    others = [path for path in held if not path.is_relative_to(prefix)]
    for path in dict.fromkeys([*essential.values(), *others]):
        yield f"{side.label} loaded {path} in place of its own copy."


def _has_one_of(project: str, prefix: Path, programs: Sequence[str]) -> bool:
    """Whether a distribution installed one of these programs."""
    sites = list(map(str, prefix.glob("lib/*/site-packages"))) if programs else []
    installed = metadata.distributions(name=project, path=sites)
    files = {file.name for each in installed for file in each.files or () if file.parts[0] == ".."}
    return any(Path(each).name in files for each in programs)


def _module_of(library: Path) -> str | None:
    found = re.fullmatch(r"lib(\w+)\.so[\d.]*", library.name)
    return found[1] if found else None


def is_asked_for(path: Path, side: Side) -> bool:
    """Whether one of the side's own variables names the file, or a folder that leads to it."""
    values = [value for name, value in side.variables.items() if variables.locates_code(name)]
    named = [each for value in values for each in variables.split_path(value)]
    places = [place for each in named for place in (each, each / path.name)]
    return any(path.is_relative_to(place.resolve()) for place in places)
