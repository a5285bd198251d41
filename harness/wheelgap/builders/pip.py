"""The `pip` route: the published wheel, as it is."""

from pathlib import Path

from wheelgap import cache
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.model import Builder, BuiltWheel, Cost
from wheelgap.errors import BadInput
from wheelgap.index import published
from wheelgap.matrix import Cell


class Pip(Builder):
    """A project that publishes under several names overrides `distribution`."""

    def distribution(self, cell: Cell) -> str:
        return cell.project

    def requirement(self, cell: Cell) -> str:
        return f"{self.distribution(cell)}=={cell.version}"

    def open_requirement(self, cell: Cell) -> str | None:
        return self.requirement(cell) if "python" in cell.way.keys and not cell.runs_on else None

    def download_cost(self, cell: Cell) -> Cost:
        return Cost(seconds=5, megabytes=60)

    def cached(self, cell: Cell) -> Path | None:
        return published.cached_wheel(self.requirement(cell), python=cell.runs_on)

    def build(self, cell: Cell) -> BuiltWheel:
        cached = self.cached(cell) is not None
        path = published.wheel(self.requirement(cell), python=cell.runs_on)
        return BuiltWheel(cell.id, path, cache.sha256(path), cached)

    def pending(self, cell: Cell) -> dict[str, Cost]:
        name = f"{self.requirement(cell)} {cell.runs_on}"
        return {} if self.cached(cell) else {name: self.download_cost(cell)}

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        try:
            published.offered(self.requirement(cell), python=cell.runs_on)
        except BadInput as error:
            catalogue.expect_release(cell, self.distribution(cell))
            key = "python" if cell.runs_on else cell.definition.version_key
            raise cell.refused(key, str(error)) from None


BUILDER = Pip()
