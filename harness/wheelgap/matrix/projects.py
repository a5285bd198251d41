"""What the core needs to know of a project and its routes, and how a name finds its project."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from wheelgap import registry
from wheelgap.errors import did_you_mean
from wheelgap.matrix.axes import Axis, PathAxis

if TYPE_CHECKING:
    from wheelgap.matrix.cell import Cell

NAME = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,198}[A-Za-z0-9])?"


@dataclass(frozen=True)
class Route:
    """A way to get a wheel, as far as reading a matrix needs to know it."""

    name: str
    does: str  # completes "The pip route …"
    # The axes that it takes, and those of them that it needs.
    keys: tuple[str, ...]
    required: tuple[str, ...]
    # A `builders.model.Builder`, as "module:NAME". It is imported only when a cell is built.
    builder: str
    # Raises `BadInput` for values that cannot go together.
    check: Callable[["Cell"], None] = lambda cell: None
    # Advice about a key that it does not take, where "use another route" would mislead.
    instead: Mapping[str, str] = field(default_factory=dict)
    # Its wheels are someone else's, so their findings cannot fail a run.
    published: bool = False
    # It changes a published wheel, which the record of inputs lists first.
    alters_published: bool = False
    # It takes a build of the user's, so it runs on the machine that read the matrix.
    in_place: bool = False


@dataclass(frozen=True)
class Starter:
    """What `wheelgap init` writes for a project: see `wheelgap.starter`.

    `matrix` is a whole file. Otherwise `source` holds YAML lines for the source build's entry, and
    `script` the text of a workload; without them, `init` writes ones that suit any package.
    """

    matrix: Path | None = None
    source: tuple[str, ...] = ()
    script: str | None = None
    builds_source: bool = True


@dataclass(frozen=True, eq=False)
class Distribution:
    """A distribution, offered by a module of `wheelgap.plugins` under the topic "projects".

    The first of `axes` is its version, and their order is that of the id's parts.
    """

    name: str
    axes: tuple[Axis, ...]
    routes: tuple[Route, ...]
    # What a comparison times if it names no workload.
    workloads: tuple[str, ...] = ()
    # The axis that names the user's checkout.
    source_key: str | None = None
    # The axes of a job under `matrix --github`; by default, those that have a part in the id.
    job_keys: tuple[str, ...] | None = None
    starter: Starter = Starter()
    # It is the project of a matrix that names none.
    is_default: bool = False

    @property
    def version_key(self) -> str:
        return self.axes[0].key

    @functools.cached_property
    def axis(self) -> dict[str, Axis]:
        """Every axis by its key, after `route`, which a matrix lists and excludes like them."""
        names = [route.name for route in self.routes]

        def parse(text: str) -> str:
            if text not in names:
                raise ValueError(
                    f"Unknown route '{text}' for {self.name}. {did_you_mean(text, names)}"
                )
            return text

        route = Axis("route", "How the wheel is got.", parse, "|".join(names), str, blank="")
        return {axis.key: axis for axis in (route, *self.axes)}

    @functools.cached_property
    def route(self) -> dict[str, Route]:
        return {route.name: route for route in self.routes}

    @functools.cached_property
    def path_keys(self) -> tuple[str, ...]:
        return tuple(axis.key for axis in self.axes if isinstance(axis, PathAxis))

    def check(self, cell: "Cell") -> None:
        """Raise `BadInput`, with the line, if the cell's route cannot build it."""
        route, given = self.route[cell.route], cell.values
        for key in given:
            if key not in route.keys:
                others = [f"`route: {each.name}`" for each in self.routes if key in each.keys]
                raise cell.refused(
                    key,
                    route.instead.get(key)
                    or f"The {route.name} route {route.does}, so it cannot choose "
                    f"`{self.axis[key].name}`. Remove the key, or use {' or '.join(others)}.",
                )
        for axis in (self.axis[key] for key in route.required if key not in given):
            raise cell.refused(
                axis.key,
                f"The {route.name} route needs `{axis.name}`. "
                f"Add `{axis.name}`, such as {axis.example}.",
            )
        route.check(cell)


def known() -> tuple[Distribution, ...]:
    """The projects that have a module."""
    return registry.collect("distributions", Distribution)


def project(name: str | None = None) -> Distribution:
    """The project of a distribution, however it is spelled; with no name, the default one.

    Raises `ValueError` for text that cannot be a distribution's name.
    """
    if name is None:
        return next(each for each in known() if each.is_default)
    if not re.fullmatch(NAME, name):
        raise ValueError(
            f"'{name[:60]}' is not a distribution's name. Give the name that `pip install` takes, "
            "without a version."
        )
    return _named(re.sub(r"[-_.]+", "-", name).lower())


def all_routes() -> tuple[Route, ...]:
    """The routes of every project that has a module, and those of any other."""
    return tuple(route for each in (*known(), project("any")) for route in each.routes)


@functools.cache
def _named(name: str) -> Distribution:
    from wheelgap.matrix import generic

    return next((each for each in known() if each.name == name), None) or generic.describe(name)
