"""MXNet's published wheels, whose names depend on `cuda` and `mkl`, and the GPUs that they fit."""

from collections.abc import Sequence
from pathlib import Path

from wheelgap.plugin import (
    Accelerator,
    Catalogue,
    Cell,
    Cost,
    DeviceAdvice,
    Fingerprint,
    PipBuilder,
)
from wheelgap.plugins.mxnet import cuda_wheels


class MxnetPip(PipBuilder):
    def distribution(self, cell: Cell) -> str:
        variant = (f"cu{cell.cuda.replace('.', '')}" if cell.cuda else "") + "mkl" * cell.mkl
        return f"mxnet-{variant}" if variant else "mxnet"

    def download_cost(self, cell: Cell) -> Cost:
        return Cost(seconds=20, megabytes=500) if cell.cuda else super().download_cost(cell)

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        if cell.cuda and not self.cached(cell) and not catalogue.on_index(self.distribution(cell)):
            raise cell.refused("cuda", f"no MXNet wheels are published for CUDA {cell.cuda}.")
        super().check(cell, catalogue, here=here)

    def check_accelerators(self, cell: Cell, found: Sequence[Accelerator]) -> None:
        if cell.cuda:
            cuda_wheels.fitting(cell.mxnet, found, among=[cell.cuda])


BUILDER = MxnetPip()


def _other_build(inside: Fingerprint, gpu: Accelerator) -> str:
    return cuda_wheels.source_cell_for(gpu) if _is_mxnet(inside) else ""


def _why_no_fusion(inside: Fingerprint, folders: Sequence[Path], gpu: Accelerator) -> str | None:
    """Fusion has NVRTC write PTX for the very GPU, whether or not it and the driver can."""
    from wheelgap.plugins.gpu import needs

    return needs.compiler_mismatch(inside, folders, gpu) if _is_mxnet(inside) else None


def _is_mxnet(inside: Fingerprint) -> bool:
    from wheelgap.plugin import feature_sets

    owner = feature_sets.of(inside)
    return bool(owner and owner.name == "mxnet")


DEVICE_ADVICE = DeviceAdvice(
    "mxnet", _other_build, "MXNet's fusion", {"MXNET_USE_FUSION": "0"}, _why_no_fusion
)
