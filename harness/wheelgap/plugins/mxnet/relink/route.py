"""The steps of a relink, and its place in the cache."""

import json
from collections.abc import Sequence
from pathlib import Path

from wheelgap import cache
from wheelgap.builders import condabuild, stored
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.model import RECORD_OF_INPUTS, BuiltWheel, Cost
from wheelgap.matrix.model import Cell
from wheelgap.plugin import Accelerator
from wheelgap.plugins.mxnet import opencv, pip
from wheelgap.plugins.mxnet.relink import packages
from wheelgap.system import progress
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import DistInfo

# The code that shapes or verifies a wheel, under the package's root. A change there rebuilds it.
_SHAPING = (
    "plugins/mxnet/relink/*.py",
    "plugins/mxnet/content_check.py",
    "plugins/mxnet/numpy_bound.py",
    "plugins/mxnet/probing.py",
    "introspect/binaries/code.py",
    "plugins/mxnet/entrypoints.py",
    "plugins/mxnet/redirects.py",
    "plugins/mxnet/workloads/relink_probe.py",
)
_SHAPING_PATCHED = (
    "plugins/mxnet/patches/*.py",
    "plugins/mxnet/workloads/patches_probe.py",
    "plugins/mxnet/workloads/two_processors_probe.py",
)
_LARGEST_RECORD = 1 << 20


class Relink(opencv.WithOpencv):
    def build(self, cell: Cell) -> BuiltWheel:
        published = pip.BUILDER.build(cell)
        key = _key(cell, published.sha256)
        built = stored.wheel(cell.id, key, lambda folder: _relink(cell, published.path, folder))
        for name, reason in _left_out(built.path).items() if cell.patches else ():
            progress.note(f"{cell.id} is without the patch {name}: {reason}.")
        return built

    def pending(self, cell: Cell) -> dict[str, Cost]:
        published = pip.BUILDER.cached(cell)
        if published and stored.holds(_key(cell, cache.sha256(published))):
            return {}
        # A CUDA wheel is ten times the size, and is verified on its run time.
        own = Cost(seconds=330, megabytes=6500) if cell.cuda else Cost(seconds=80, megabytes=600)
        return pip.BUILDER.pending(cell) | packages.pending(cell) | {cell.id: own}

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        pip.BUILDER.check(cell, catalogue, here=here)
        super().check(cell, catalogue, here=here)

    def packages(self, cell: Cell) -> list[condabuild.Package]:
        return [opencv.package(cell), *packages.own(cell)]

    def shared(self, cell: Cell) -> list[condabuild.Package]:
        return self.packages(cell)

    def check_gpus(self, cell: Cell, gpus: Sequence[Accelerator]) -> None:
        pip.BUILDER.check_gpus(cell, gpus)


BUILDER = Relink()


def _relink(cell: Cell, published: Path, folder: Path) -> None:
    # These load NumPy and a disassembler, which a cached wheel has no need of.
    from wheelgap.builders import repair
    from wheelgap.introspect import unpack
    from wheelgap.plugins.mxnet.relink import assemble, plan, verify

    log = cache.new_log(folder.name)
    with cache.scratch() as scratch:
        tree = scratch / "wheel"
        # First, so that a wheel that cannot be relinked is refused before OpenCV is compiled.
        with progress.step(f"Finding the entry points in {published.name}"):
            unpack(published, tree)
            redirection = plan.make(cell, published, tree)
        adapter = packages.unpack(cell, scratch / "adapter")
        runtime = packages.runtime(cell)
        with progress.step(f"Relinking {cell.id}"):
            assemble.assemble(cell, published, tree, redirection, adapter, runtime, log)
        with progress.step(f"Packing and repairing {cell.id}"):
            wheel = repair.pack_and_repair(tree, runtime / "lib", folder, log)
    with progress.step(f"Verifying {cell.id}"):
        verify.verify(cell, wheel, published, redirection, log)


def _left_out(wheel: Path) -> dict[str, str]:
    """The patches that `all` passed over, each with the reason, from the wheel's own record."""
    record = DistInfo(Archive(wheel)).text(RECORD_OF_INPUTS, _LARGEST_RECORD)
    return dict(json.loads(record or "")["patches"]["left_out"])


def _key(cell: Cell, published_sha256: str) -> str:
    maker = stored.maker(_SHAPING + _SHAPING_PATCHED * bool(cell.patches), ("lief",))
    return cache.key(cell.id, published_sha256, *(each.key for each in packages.own(cell)), maker)
