"""A suite as it lies on the disk, and the names of its benchmarks."""

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# Between a benchmark's file and the rest of its name, as in pytest.
MARK = "::"


@dataclass(frozen=True)
class Suite:
    """The benchmarks under `path`, which was `typed` so, in the project whose folder is `root`.

    A worker knows a benchmark by its id, in which the file's path counts from `root`. The user
    knows it by its name, in which that counts from where `typed` does.
    """

    tool: Literal["pytest", "asv"]
    typed: str
    path: Path
    root: Path
    home: Path  # the folder that asv imports, or the outermost package around pytest's files
    runners: tuple[str, ...]  # the requirements that run it
    within: str = ""  # what was typed after the path and `MARK`
    configuration: Path | None = None  # asv's
    benchmark: str | None = None  # the id of the only one to run, as an ordinary workload

    def name_of(self, benchmark: str) -> str:
        """The name for an id, or for the path of a file from `root`."""
        file, mark, rest = benchmark.partition(MARK)
        inner = os.path.relpath(self.root / file, os.path.realpath(self.typed))
        return os.path.normpath(os.path.join(self.typed, inner)) + mark + rest

    def id_of(self, name: str) -> str:
        """The reverse of `name_of`."""
        file, mark, rest = name.partition(MARK)
        whole = Path(os.path.realpath(self.typed), os.path.relpath(file, self.typed))
        return os.path.relpath(whole, self.root) + mark + rest

    def has(self, benchmark: str, patterns: Sequence[str]) -> bool:
        """Whether an id lies `within` what was typed, and its name holds one of any patterns."""
        own = benchmark.partition(MARK)[2]
        is_within = not self.within or re.match(rf"{_regex(self.within)}($|[\[(.]|{MARK})", own)
        is_chosen = not patterns or _any_of(tuple(patterns)).search(self.name_of(benchmark))
        return bool(is_within and is_chosen)


@functools.lru_cache(maxsize=1)
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(_regex, patterns)))


def _regex(pattern: str) -> str:
    """Only `*` is special, since brackets are part of many a name."""
    return ".*".join(map(re.escape, re.split(r"\*+", pattern)))
