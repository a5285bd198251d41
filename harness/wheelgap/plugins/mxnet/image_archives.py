"""RecordIO files as data for workloads."""

import functools
from pathlib import Path

from wheelgap.measure.data import LEFT_OUT
from wheelgap.measure.workload import ImageArchive, Listing, Source
from wheelgap.plugins.images import recordio
from wheelgap.system import progress
from wheelgap.system.text import counted


def _listing(path: Path) -> Listing:
    status = path.stat()
    starts, lost = _checked(path.absolute(), status.st_size, status.st_mtime_ns)

    def source(at: int) -> Source:
        return f"the record at offset {starts[at]}", lambda: recordio.image_at(path, starts[at])

    # A file that was cut between two records is sound in itself.
    if lost:
        note = (
            f"{LEFT_OUT}: {counted(lost, 'record')} that its index lists, since {path} is "
            f"truncated at offset {status.st_size}."
        )
        return len(starts), source, (note,)
    return len(starts), source, ()


@functools.lru_cache(maxsize=1)
def _checked(path: Path, _size: int, _changed: int) -> tuple[list[int], int]:
    with progress.step(f"Checking {path.name}"):
        return recordio.offsets(path), recordio.listed_beyond(path)


IMAGE_ARCHIVES = (ImageArchive("records", ".rec", recordio.write, _listing),)
