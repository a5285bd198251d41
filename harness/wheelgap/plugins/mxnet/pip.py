"""MXNet's published wheels, whose distribution's name depends on `cuda` and `mkl`."""

from collections.abc import Sequence

from wheelgap.builders.availability import Catalogue
from wheelgap.builders.model import Cost
from wheelgap.builders.prebuilt import PipBuilder
from wheelgap.matrix import Cell
from wheelgap.plugin import Accelerator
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

    def check_gpus(self, cell: Cell, gpus: Sequence[Accelerator]) -> None:
        if cell.cuda:
            cuda_wheels.fitting(cell.mxnet, gpus, among=[cell.cuda])


BUILDER = MxnetPip()
