"""The steps of a source build, and its place in the cache."""

from pathlib import Path

from wheelgap import cache
from wheelgap.builders import condabuild, provenance, stored
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.model import BuiltWheel, Cost
from wheelgap.environments import conda
from wheelgap.errors import EnvironmentLacks
from wheelgap.matrix.model import Cell
from wheelgap.plugins.mxnet import opencv, pip, toolkit
from wheelgap.plugins.mxnet.source import recipe, release
from wheelgap.system import progress

_SHAPING = (
    "plugins/mxnet/source/*.py",
    "plugins/mxnet/content_check.py",
    "plugins/mxnet/frontend.py",
    "plugins/mxnet/numpy_bound.py",
)
# Guesses from the number of files, for the forecast only.
_CPU_BUILD = Cost(core_seconds=5 * 3600, seconds=300, megabytes=4000)
_CUDA_BUILD = Cost(core_seconds=25 * 3600, seconds=1200, megabytes=15000)

_NOTICE = """\
This wheel was compiled by wheelgap from {origin}.
It is not an Apache MXNet release.

Choices:
{choices}

Licences, in this folder:
- MXNet, and the code that its source brings along: mxnet/.
- libgomp, libgfortran and libstdc++: GPL-3.txt, with the GCC Runtime Library Exception in libgcc/.
- libquadmath: LGPL-2.1.txt.
- Every other library: the folder of its name.

This software is based in part on the work of the Independent JPEG Group.
../wheelgap.json lists the inputs and their hashes.
"""


class Source(opencv.WithOpencv):
    def build(self, cell: Cell) -> BuiltWheel:
        return stored.wheel(cell.id, _key(cell), lambda folder: _make(cell, folder))

    def pending(self, cell: Cell) -> dict[str, Cost]:
        if stored.holds(_key(cell)):
            return {}
        work = {cell.id: Cost(seconds=120, megabytes=600)}
        if not (package := recipe.mxnet(cell)).built:
            work |= opencv.pending(cell, recipe.its_opencv(cell))
            work[package.key] = _CUDA_BUILD if cell.cuda else _CPU_BUILD
        return work

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        release.check(cell)
        if here and cell.cuda and not recipe.mxnet(cell).built:
            try:
                toolkit.find(cell.cuda)
            except EnvironmentLacks as error:
                raise EnvironmentLacks(f"{cell.id}: {error}") from None
        super().check(cell, catalogue, here=here)

    def packages(self, cell: Cell) -> list[condabuild.Package]:
        return recipe.packages(cell)

    def shared(self, cell: Cell) -> list[condabuild.Package]:
        return [recipe.its_opencv(cell)]

    def shipment(self, cell: Cell) -> dict[str, Path]:
        own = {"mxnet_source": release.archive(cell)} if cell.mxnet_source else {}
        return own | super().shipment(cell)

    def prefers_gpu_worker(self, cell: Cell) -> bool:
        return bool(cell.cuda)


BUILDER = Source()


def _key(cell: Cell) -> str:
    return cache.key(cell.id, recipe.mxnet(cell).key, stored.maker(_SHAPING))


def _make(cell: Cell, folder: Path) -> None:
    # These load NumPy and a disassembler, which a cached wheel has no need of.
    from wheelgap.builders import repair
    from wheelgap.plugins.mxnet import frontend, numpy_bound
    from wheelgap.plugins.mxnet.source import verify

    log = cache.new_log(folder.name)
    package = recipe.build(cell)
    runtime = recipe.runtime(cell)
    with cache.scratch() as scratch:
        with progress.step(f"Packing and repairing {cell.id}"):
            built = condabuild.unpack(package, scratch / "package") / "lib/wheelgap"
            dist_info = frontend.assemble(
                scratch / "wheel",
                built / "lib/libmxnet.so",
                built / "python/mxnet",
                built,
                pip.BUILDER.distribution(cell),
                f"{cell.mxnet}+{provenance.label(cell)}",
            )
            _describe(cell, dist_info, built, conda.installed(runtime))
            repaired = repair.pack_and_repair(
                scratch / "wheel", runtime / "lib", scratch / "repaired", log
            )
        verify.check_bytes(cell, repaired, log)
        wheel = frontend.with_numpy_bound(repaired, numpy_bound.find(repaired), folder)
    with progress.step(f"Verifying {cell.id}"):
        verify.check_running(cell, wheel, log)


def _describe(cell: Cell, dist_info: Path, built: Path, grafted: list[conda.Installed]) -> None:
    choices = [f"It holds OpenCV {cell.opencv} and libjpeg {cell.libjpeg}."]
    if cell.libjpeg and cell.libjpeg.flavour == "turbo":
        choices.append("TurboJPEG is switched on, which MXNet's own CMake files do not offer.")
    if cell.cuda:
        choices.append(f"It is for CUDA {cell.cuda}, and leaves NVIDIA's libraries out.")
    for title, options in (("MXNet", cell.cmake), ("OpenCV", cell.opencv_cmake)):
        choices += [f"{title} was configured with -D{option}." for option in options]
    if cell.opencv_source:
        choices.append("OpenCV comes from a local copy of its source, which may have been changed.")
    notice = _NOTICE.format(
        origin=release.NAME
        if release.digest(cell) == release.SHA256
        else f"local source that calls itself MXNet {cell.mxnet}",
        choices="\n".join(f"- {choice}" for choice in choices),
    )
    texts = [built / "opencv-licences", condabuild.recipes() / "licences"]
    provenance.write_licences(dist_info, notice, texts, grafted)
    provenance.write_inputs(
        dist_info,
        cell,
        [release.archive(cell), opencv.archive(cell)],
        grafted,
        recipe.packages(cell),
        ["auditwheel"],
        nvcc=(built / "nvcc.txt").read_text() if cell.cuda else None,
    )
