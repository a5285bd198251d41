"""The route's checks, costs and place in the cache."""

from dataclasses import asdict
from pathlib import Path

from wheelgap import cache
from wheelgap.builders import condabuild, stored
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.condabuild import Package
from wheelgap.builders.model import Builder, BuiltWheel, Cost
from wheelgap.builders.source import project_source, recipe, request
from wheelgap.environments import conda
from wheelgap.matrix import Cell

_SHAPING = ("builders/source/*.py", "introspect/binaries/compiler_switches.py")
# Pillow's, for the forecast only.
_BUILD = Cost(core_seconds=40, seconds=40, megabytes=50)


class Source(Builder):
    def build(self, cell: Cell) -> BuiltWheel:
        def make(folder: Path) -> None:
            # It loads NumPy, which a cached wheel has no need of.
            from wheelgap.builders.source import finishing

            source = project_source.archive(cell)
            finishing.make(cell, request.of(cell), _package(cell), source, folder)

        return stored.wheel(cell.id, _key(cell), make)

    def pending(self, cell: Cell) -> dict[str, Cost]:
        if project_source.is_at_hand(cell) and stored.holds(_key(cell)):
            return {}
        return {f"{cell.project} {cell.id}": _BUILD} | condabuild.pending()

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        asked = request.of(cell)
        project_source.check(cell, catalogue)
        if asked.library_specs and not conda.outage():
            try:
                conda.solve(asked.specs)
            except conda.Unsolvable as error:
                # A mistyped name or version has a better message than the solver's.
                catalogue.expect_conda_packages(cell)
                for spec in asked.host:
                    catalogue.expect_conda(cell, "host", spec.split()[0], None)
                raise cell.refused("host", f"{cell.id} cannot be built. {error}") from None

    def packages(self, cell: Cell) -> list[Package]:
        return [_package(cell)]

    def shipment(self, cell: Cell) -> dict[str, Path]:
        return {key: project_source.archive(cell) for key in cell.files}


def _key(cell: Cell) -> str:
    inputs = asdict(request.of(cell)), cache.sha256(project_source.archive(cell))
    makers = condabuild.recipe_sha256("wheel"), stored.maker(_SHAPING)
    return cache.key(f"{cell.project}-{cell.id}", *inputs, *makers)


def _package(cell: Cell) -> Package:
    source = project_source.archive(cell)
    title, fortran = f"{cell.project} {cell.id}", project_source.has_fortran(source)
    return recipe.package(request.of(cell), title, source, fortran=fortran)


BUILDER = Source()
