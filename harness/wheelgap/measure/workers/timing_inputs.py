"""What a timing was made from, so that a later run can tell whether it still holds."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from wheelgap import cache
from wheelgap.environments.creating import Environment
from wheelgap.measure.model import Inputs, Side
from wheelgap.measure.workers.imports import Imported
from wheelgap.system import variables

# Checking more would take longer than timing again.
MOST_FILES = 20_000


def of(
    side: Side, environment: Environment, imported: Imported, *, built_in: bool
) -> Inputs | None:
    """A worker's inputs, or None if they cannot be known.

    Native code opens files unseen, so they are known only for a built-in workload, and for
    a script that lists them in `READS`.
    """
    if (imported.reads is None and not built_in) or not environment.prefix:
        return None
    settings = (*side.arguments.values(), *side.variables.values())
    named = [str(path) for value in settings for path in variables.split_path(value)]
    # What lies in the cache is part of an environment, or is named by its content.
    cached = tuple(f"{root}/" for root in (cache.root(), cache.root().resolve()))
    loaded = [
        f for f in (*imported.modules.values(), *imported.libraries) if not f.startswith(cached)
    ]
    files = tuple(sorted({*(imported.reads or ()), *loaded, *filter(os.path.exists, named)}))
    digest = _digest(environment, files, imported.started)
    return Inputs(files, digest) if digest else None


def unchanged(inputs: Inputs, environment: Environment) -> bool:
    """Whether a side would now run in the same environment, on the same files."""
    return inputs.digest == _digest(environment, inputs.files)


def _digest(
    environment: Environment, paths: Iterable[str], read_at: int | None = None
) -> str | None:
    """None for too many files, or for one that has changed since the time `read_at`."""
    states = list(itertools.islice(_states(paths), MOST_FILES + 1))
    if len(states) > MOST_FILES or (read_at and any(state[1] > read_at for state in states)):
        return None
    named = _variables_named_in(file for file, *_ in states)
    return cache.key("inputs", environment.prefix, environment.library_path, states, named)


def _variables_named_in(files: Iterable[str]) -> dict[str, str]:
    """The user's variables that a worker gets, and whose names Python files hold in quotes."""
    sources = (Path(file) for file in files if file.endswith(".py") and os.access(file, os.R_OK))
    words = {
        word for each in sources for word in re.findall(rb"[\"'](\w+)[\"']", each.read_bytes())
    }
    # A shell changes `_` with every command.
    given = variables.passed_on()
    return {name: given[name] for name in given if os.fsencode(name) in words and name != "_"}


def _states(paths: Iterable[str]) -> Iterator[tuple[str, int, int, int]]:
    """Each file's path, time of last change, inode and size. A folder stands for its files."""
    for path in paths:
        inside = (
            Path(top, name)
            for top, _, names in os.walk(path, followlinks=True)
            for name in sorted(names)
        )
        for file in inside if os.path.isdir(path) else [Path(path)]:
            try:
                status = file.stat()
                yield str(file), status.st_ctime_ns, status.st_ino, status.st_size
            except OSError:
                yield str(file), 0, 0, 0
