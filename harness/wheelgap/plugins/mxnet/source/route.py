"""The steps of a source build, and its checks and costs."""

from collections.abc import Sequence
from pathlib import Path

from wheelgap.plugin import (
    Catalogue,
    Cell,
    CondaPackage,
    Cost,
    EnvironmentLacks,
    WheelDraft,
    progress,
)
from wheelgap.plugins.mxnet import frontend, numpy_bound, opencv, pip, toolkit
from wheelgap.plugins.mxnet.source import recipe, release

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
    def inputs(self, cell: Cell) -> Sequence[object]:
        return [recipe.mxnet(cell).key]

    def make(self, cell: Cell, draft: WheelDraft) -> None:
        # It loads NumPy, which a cached wheel has no need of.
        from wheelgap.plugins.mxnet.source import verify

        built, runtime = recipe.unpack(cell, draft.scratch / "package"), recipe.runtime(cell)
        with progress.step(f"Packing and repairing {cell.id}"):
            parts = built / "lib/libmxnet.so", built / "python/mxnet", built
            frontend.lay_out(draft, pip.BUILDER.distribution(cell), cell.mxnet, *parts)
            draft.bundle_from(runtime)
            draft.expect_oldest_platform()
            draft.write_notice(_notice(cell), built / "opencv-licences")
            draft.record_inputs(
                [release.archive(cell), opencv.archive(cell)],
                recipe.packages(cell),
                nvcc=(built / "nvcc.txt").read_text() if cell.cuda else None,
            )
            trial = draft.pack_for_trial()
        draft.refuse(verify.byte_faults(cell, trial))
        numpy_below = numpy_bound.find(trial)
        draft.edit_metadata(lambda fields: numpy_bound.declare(fields, numpy_below))
        with progress.step(f"Verifying {cell.id}"):
            draft.refuse(verify.run_time_faults(draft.pack(), draft.log))

    def work(self, cell: Cell) -> dict[str, Cost]:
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

    def packages(self, cell: Cell) -> list[CondaPackage]:
        return recipe.packages(cell)

    def shared(self, cell: Cell) -> list[CondaPackage]:
        return [recipe.its_opencv(cell)]

    def shipment(self, cell: Cell) -> dict[str, Path]:
        own = {"mxnet_source": release.archive(cell)} if cell.mxnet_source else {}
        return own | super().shipment(cell)

    def prefers_accelerator_worker(self, cell: Cell) -> bool:
        return bool(cell.cuda)


BUILDER = Source()


def _notice(cell: Cell) -> str:
    choices = [f"It holds OpenCV {cell.opencv} and libjpeg {cell.libjpeg}."]
    if cell.libjpeg and cell.libjpeg.flavour == "turbo":
        choices.append("TurboJPEG is switched on, which MXNet's own CMake files do not offer.")
    if cell.cuda:
        choices.append(f"It is for CUDA {cell.cuda}, and leaves NVIDIA's libraries out.")
    for title, options in (("MXNet", cell.cmake), ("OpenCV", cell.opencv_cmake)):
        choices += [f"{title} was configured with -D{option}." for option in options]
    if cell.opencv_source:
        choices.append("OpenCV comes from a local copy of its source, which may have been changed.")
    return _NOTICE.format(
        origin=release.NAME
        if release.digest(cell) == release.SHA256
        else f"local source that calls itself MXNet {cell.mxnet}",
        choices="\n".join(f"- {choice}" for choice in choices),
    )
