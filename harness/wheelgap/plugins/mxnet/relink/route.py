"""The route's packages, costs and checks."""

from collections.abc import Sequence

from wheelgap.plugin import (
    Accelerator,
    BuiltWheel,
    Catalogue,
    Cell,
    CondaPackage,
    Cost,
    WheelDraft,
    progress,
)
from wheelgap.plugins.mxnet import opencv, pip


class Relink(opencv.WithOpencv):
    tools = ("lief",)

    def has_inputs(self, cell: Cell) -> bool:
        return pip.BUILDER.cached(cell) is not None

    def inputs(self, cell: Cell) -> Sequence[object]:
        return [pip.BUILDER.build(cell).sha256, *(each.key for each in own_packages(cell))]

    def work(self, cell: Cell) -> dict[str, Cost]:
        work = pip.BUILDER.pending(cell) | opencv.pending(cell, opencv.package(cell))
        for package in own_packages(cell):
            work |= package.pending(Cost(seconds=45, megabytes=20))
        # A CUDA wheel is ten times the size, and is verified on its run time.
        own = Cost(seconds=330, megabytes=6500) if cell.cuda else Cost(seconds=80, megabytes=600)
        return work | {cell.id: own}

    def make(self, cell: Cell, draft: WheelDraft) -> None:
        # It loads NumPy and a disassembler, which a cached wheel has no need of.
        from wheelgap.plugins.mxnet.relink import relinking

        relinking.relink(cell, draft, pip.BUILDER.build(cell).path, own_packages(cell))

    def build(self, cell: Cell) -> BuiltWheel:
        built = super().build(cell)
        for name, reason in built.record()["patches"]["left_out"].items() if cell.patches else ():
            progress.note(f"{cell.id} is without the patch {name}: {reason}.")
        return built

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        pip.BUILDER.check(cell, catalogue, here=here)
        super().check(cell, catalogue, here=here)

    def packages(self, cell: Cell) -> list[CondaPackage]:
        return [opencv.package(cell), *own_packages(cell)]

    def shared(self, cell: Cell) -> list[CondaPackage]:
        return self.packages(cell)  # none of them depends on MXNet

    def check_accelerators(self, cell: Cell, found: Sequence[Accelerator]) -> None:
        pip.BUILDER.check_accelerators(cell, found)


BUILDER = Relink()


def own_packages(cell: Cell) -> list[CondaPackage]:
    """The adapter and, if the cell asks for any, the patches."""
    variables = opencv.variables(cell)
    adapter = CondaPackage("adapter", "the adapter", variables, needs=(opencv.package(cell),))
    libjpeg = {name: variables[name] for name in ("libjpeg_name", "libjpeg_version")}
    return [adapter, CondaPackage("patches", "the patches", libjpeg)] if cell.patches else [adapter]
