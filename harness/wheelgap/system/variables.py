"""The user's environment variables that bear on a result. Plug-ins name their own."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from wheelgap import registry


@dataclass(frozen=True)
class Variables:
    """The variables of one library or project, as regular expressions for whole names."""

    influential: tuple[str, ...] = ()  # can change speed or output, so no worker gets them
    inherited: tuple[str, ...] = ()  # even a check of a wheel, which gets no others, gets them
    locating: tuple[str, ...] = ()  # paths that say where an installation's code lies
    threads: tuple[str, ...] = ()  # plain names, each set to a side's number of threads


_CORE = Variables(
    influential=(
        "(LD|MALLOC|GLIBC)_.*",
        "PYTHON(PATH|HOME|MALLOC|OPTIMIZE|DEVMODE|TRACEMALLOC|PROFILEIMPORTTIME)",
    ),
    inherited=("HOME", "USER", "TMPDIR", "TZ"),
    locating=("PYTHONPATH",),
)
# These also locate code, but are no lists of paths.
_KEPT_AS_TYPED = ("PYTHONHOME", "PYTHONUSERBASE", "LD_PRELOAD")
# These belong to the shell or the Python that started wheelgap, and would be untrue of a worker.
_NOT_THE_WORKERS = re.compile(
    "VIRTUAL_ENV|CONDA_PREFIX|PWD|"
    "PYTHON(DONTWRITEBYTECODE|PYCACHEPREFIX|PLATLIBDIR|EXECUTABLE|INSPECT|SAFEPATH)"
)


def passed_on() -> dict[str, str]:
    """The user's variables that a worker gets: all but those that would spoil a comparison."""
    withheld = _set("influential")
    return {
        name: value
        for name, value in os.environ.items()
        if name not in withheld and not _NOT_THE_WORKERS.fullmatch(name)
    }


def influential() -> list[str]:
    """The names of the user's variables that could change a result, were they passed on."""
    return sorted(_set("influential"))


def inherited() -> dict[str, str]:
    """The few of the user's variables that every process in a side's environment gets."""
    return _set("inherited")


def locating() -> dict[str, str]:
    """Those that the user's own interpreter needs besides LD_LIBRARY_PATH, for any folder."""
    paths = {name: split_path(value) for name, value in _set("locating").items() if value}
    absolute = {name: os.pathsep.join(map(str, folders)) for name, folders in paths.items()}
    return absolute | {name: value for name in _KEPT_AS_TYPED if (value := os.environ.get(name))}


def for_threads(count: int) -> dict[str, str]:
    """The variables that ask every known library for this many threads."""
    return {name: str(count) for each in _offered() for name in each.threads}


def locates_code(name: str) -> bool:
    """Whether a variable, such as PYTHONPATH, tells a process where to take code from."""
    return name in ("LD_LIBRARY_PATH", *_KEPT_AS_TYPED) or bool(_names("locating").fullmatch(name))


def for_any_folder(given: dict[str, str]) -> dict[str, str]:
    """The variables, with each relative path from which they take code made absolute."""

    def absolute(value: str) -> str:
        parts = value.split(os.pathsep)
        return os.pathsep.join(os.path.abspath(p) if os.path.exists(p) else p for p in parts)

    return {name: absolute(value) if locates_code(name) else value for name, value in given.items()}


def split_path(value: str) -> tuple[Path, ...]:
    """The folders in a variable such as LD_LIBRARY_PATH."""
    return tuple(Path(folder).absolute() for folder in value.split(os.pathsep) if folder)


def _set(role: str) -> dict[str, str]:
    names = _names(role)
    return {name: value for name, value in os.environ.items() if names.fullmatch(name)}


def _names(role: str) -> re.Pattern[str]:
    return re.compile("|".join(name for each in _offered() for name in getattr(each, role)))


def _offered() -> tuple[Variables, ...]:
    return (_CORE, *registry.collect("variables", Variables))
