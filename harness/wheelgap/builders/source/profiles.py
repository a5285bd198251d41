"""The profile of a `pgo` cell: counted in a training run, cached, and kept in the cell's wheel."""

import abc
import functools
import json
import pkgutil
import re
import shutil
import struct
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgap import cache
from wheelgap.builders import pins
from wheelgap.builders.condabuild import CondaPackage
from wheelgap.builders.source import tuning
from wheelgap.builders.source.recipe import Built
from wheelgap.environments import conda
from wheelgap.errors import BadInput, BuildFailed
from wheelgap.matrix import Cell
from wheelgap.system import process, progress, records
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import DistInfo

KIND = "profiles"
FILE = "wheelgap-profile.zip"  # in the wheel's dist-info, and in the cache's entry
PIN = "profile"
_BENCHMARKS = "benchmarks.json"
# Running a workload is the job of a package above this one, so it is named as a route's builder is.
_TRAINER = "wheelgap.measure.training:TRAINER"
# The turns must add this part to the counts of importing, setting up and warming.
_LEAST_GAIN = 0.01
# The profile of a large library has a few megabytes. The wheel may come from anywhere.
_LARGEST_BYTES = 256 << 20
# The warnings of GCC and of LLVM.
_MISFIT = re.compile(r"\[-Wcoverage-mismatch\]|control flow change detected")
_GCC_SUMMARY, _GCC_ARCS = 0xA1000000, 0x01A10000


class Trainer(abc.ABC):
    """Runs the workload that a cell's `pgo` names."""

    @abc.abstractmethod
    def inputs(self, cell: Cell) -> Sequence[object]:
        """JSON data that changes with the workload. Raises `BadInput` if it cannot be run."""

    @abc.abstractmethod
    def train(
        self, cell: Cell, wheel: Path, variables: Mapping[str, str], idle: Mapping[str, str]
    ) -> list[str]:
        """Run it on a wheel to a normal end: in full under `variables`, briefly under `idle`.

        Returns the ids of the benchmarks that it took from a suite. Raises `BuildFailed` with
        the reason if it fails.
        """


@dataclass(frozen=True)
class Profile:
    """An archive of counts. `built` is the build that they came from, if this cache had it."""

    archive: Path
    built: Built | None = None


@functools.cache
def trainer() -> Trainer:
    """The trainer. It is imported on first use."""
    found = pkgutil.resolve_name(_TRAINER)
    assert isinstance(found, Trainer)
    return found


def inputs(cell: Cell) -> Sequence[object]:
    """What a cell's profile depends on besides its build. A stored one depends on nothing."""
    return trainer().inputs(cell) if cell.pgo and not pins.of(PIN) else []


def of(
    cell: Cell, counting: CondaPackage, instrument: Callable[[Path], tuple[Path, Built]]
) -> Profile:
    """The cell's profile: that of the wheel which is being built again, a cached one, or a new one.

    `instrument` makes the wheel of the `counting` package in a folder.
    Raises `BuildFailed` if the training fails, or does not reach the compiled code.
    """
    for stored in pins.of(PIN):
        return Profile(cache.folder(KIND) / stored / FILE)

    def fill(folder: Path) -> None:
        with cache.scratch() as scratch:
            wheel, built = instrument(scratch)
            # A process that is told no other place, as when the wheel's import is checked, writes
            # its counts into the build's folder. They would spoil the next cell's build there.
            with counting.holding_folder(), progress.step(f"Training {cell.id}"):
                _train(cell, wheel, built, scratch, folder / FILE)
        records.save(folder / "built.json", built)

    folder = cache.entry(KIND, cache.key(cell.project, counting.key, *inputs(cell)), fill)
    return Profile(folder / FILE, records.load(folder / "built.json", Built))


def pins_from(wheel: Path) -> list[str]:
    """Put a built wheel's profile into the cache. Under `PIN`, the result makes a build use it."""
    info = DistInfo(Archive(wheel))
    if not info.has(FILE):
        return []
    member = info.members[f"{info.folders[0]}/{FILE}"]
    refusal = BadInput(f"The profile in {wheel} is damaged. Give the wheel as wheelgap built it.")
    if member.file_size > _LARGEST_BYTES:
        raise refusal
    with cache.scratch() as scratch:
        (file := scratch / FILE).write_bytes(b"".join(info.archive.chunks(member)))
        try:
            with zipfile.ZipFile(file) as inside:
                size = sum(each.file_size for each in inside.infolist())
        except zipfile.BadZipFile:
            raise refusal from None
        if size > _LARGEST_BYTES:
            raise refusal
        key = cache.key("stored", cache.sha256(file))
        return [cache.entry(KIND, key, lambda folder: shutil.copy(file, folder)).name]


def trained_benchmarks(wheel: Path) -> list[str]:
    """The ids of the benchmarks that a `pgo` cell's wheel was trained on; none for a script."""
    with zipfile.ZipFile(wheel) as outer:
        name = next(each for each in outer.namelist() if each.endswith(f".dist-info/{FILE}"))
        with zipfile.ZipFile(outer.open(name)) as inner:
            return list(json.loads(inner.read(_BENCHMARKS)))


def misfits(log: Path) -> Iterator[str]:
    """A note if a build's log shows code that is not the code which was counted."""
    if _MISFIT.search(log.read_text(errors="replace")):
        yield f"The profile does not fit some code, which changes from build to build. Log: {log}"


def gcc_count(data: bytes) -> int:
    """How often any branch was taken, by one of GCC's .gcda files."""
    # From GCC 12 on, the header has a checksum, and lengths count bytes where they counted words.
    at, unit = (12, 4) if data[12:16] == struct.pack("<I", _GCC_SUMMARY) else (16, 1)
    total = 0
    while at + 8 <= len(data):
        tag, length = struct.unpack_from("<Ii", data, at)
        size = max(length, 0) * unit  # counters that are all zero have a negative length
        if tag == _GCC_ARCS:
            total += sum(struct.unpack_from(f"<{size // 8}Q", data, at + 8))
        at += 8 + size
    return total


def _train(cell: Cell, wheel: Path, built: Built, scratch: Path, archive: Path) -> None:
    full, idle = scratch / "full", scratch / "idle"
    benchmarks = trainer().train(cell, wheel, _writing_to(full), _writing_to(idle))
    count, idle_count = _merged_count(full, built), _merged_count(idle, built)
    if count <= idle_count * (1 + _LEAST_GAIN):
        why = (
            "Its turns never call it" if count else "It never loads it, or skips the exit handlers"
        )
        raise BuildFailed(
            f"The training on {Path(cell.pgo).name} reached none of the compiled code of "
            f"{cell.id}. {why}. Under `pgo`, name a workload that makes the calls to speed up."
        )
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr(zipfile.ZipInfo(_BENCHMARKS), json.dumps(benchmarks))
        for file in sorted([*full.glob("*.gcda"), *full.glob(tuning.LLVM_PROFILE)]):
            packed.writestr(zipfile.ZipInfo(file.name), file.read_bytes(), zipfile.ZIP_DEFLATED)


def _writing_to(folder: Path) -> dict[str, str]:
    """The variables with which counting code adds its counts to the files in one folder."""
    folder.mkdir()
    return {
        "GCOV_PREFIX": str(folder),
        "GCOV_PREFIX_STRIP": "999",
        "LLVM_PROFILE_FILE": str(folder / "%m.profraw"),
    }


def _merged_count(folder: Path, built: Built) -> int:
    """The sum of a folder's counts. LLVM's files are merged into one for its compilers."""
    total = sum(gcc_count(file.read_bytes()) for file in folder.glob("*.gcda"))
    if raw := sorted(folder.glob("*.profraw")):
        tool = conda.environment("llvm-tools", [f"llvm-tools {built.llvm}.*"]) / "bin/llvm-profdata"
        merged = folder / tuning.LLVM_PROFILE
        process.run([tool, "merge", "--output", merged, *raw], what="llvm-profdata")
        shown = process.run([tool, "show", "--detailed-summary", merged], what="llvm-profdata")
        total += sum(map(int, re.findall(r"^Total count: (\d+)", shown.stdout, re.M)))
    return total
