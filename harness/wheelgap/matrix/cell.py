"""A cell: a project, a route, and a value for each of the project's axes."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from wheelgap.errors import BadInput
from wheelgap.matrix import projects
from wheelgap.matrix.axes import Value
from wheelgap.matrix.definitions import Distribution, Route


class Cell:
    """One wheel to get. Cells with one id are one cell.

    `Cell(route, version, project=NAME, AXIS=VALUE, …)` gives a frozen dataclass of that project's
    own, with a field for each axis. So `cell.libjpeg` works, and JSON has each axis by name.
    """

    project: str
    route: str
    # What stands in the id for the paths and options: the entry's `name`, words, or a digest.
    variant: str | None
    default: bool
    # `default: DEVICE`: the cell joins the default run only where there is an accelerator.
    default_on_gpu: bool
    # Where each key's value stands, as "matrix.yaml:12", for messages about it.
    origins: dict[str, str]

    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

        def __init__(self, route: str, *values: Any, **named: Any) -> None: ...

        def __getattr__(self, axis: str) -> Any: ...

    def __new__(cls, *values: Any, **named: Any) -> "Cell":
        if cls is Cell:
            return object.__new__(_class_of(projects.project(named.get("project"))))
        return object.__new__(cls)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        return functools.partial(Cell, **fields), ()

    @classmethod
    def from_plain(cls, data: Any) -> "Cell":
        """A cell from its JSON. Raises `ValueError` or `TypeError` if it is no cell."""
        import msgspec

        if not isinstance(data, dict):
            raise TypeError("Expected a cell")
        found = projects.project(data.get("project"))
        try:
            cell = msgspec.convert(data | {"project": found.name}, _class_of(found))
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from None
        found.axis["route"].parse(cell.route)
        return cell

    @property
    def definition(self) -> Distribution:
        return _PROJECTS[type(self)]

    @property
    def way(self) -> Route:
        """The definition of its route."""
        return self.definition.route[self.route]

    @property
    def version(self) -> str:
        """The project's release; empty for a build of the user's whose entry names none."""
        return str(getattr(self, self.definition.version_key))

    @property
    def runs_on(self) -> str | None:
        """The Python that it names, such as "3.11". It is timed on that, whatever else fits."""
        return str(release) if (release := self.value("python")) else None

    @property
    def values(self) -> dict[str, Value]:
        """The axes that have a value."""
        return {a.key: value for a in self.definition.axes if (value := getattr(self, a.key))}

    @property
    def files(self) -> dict[str, Path]:
        """The user's files and folders that the build reads, by the axis that names each.

        They are absolute paths on the machine that read the matrix. The id does not depend on them.
        A glob for a build of the user's gives the wheel that it now matches.
        """
        typed = {k: path for k in self.definition.path_keys if (path := getattr(self, k))}
        if not self.way.in_place or all(map(os.path.lexists, typed.values())):
            return {key: Path(path) for key, path in typed.items()}
        from wheelgap.matrix import wheelhouse  # which is slow to load, and seldom needed

        return {key: wheelhouse.matching(path, self.project) for key, path in typed.items()}

    @functools.cached_property
    def id(self) -> str:
        text = self.route
        for axis in self.definition.axes:
            if axis.id_part and (value := getattr(self, axis.key)):
                text += ("" if axis.joins and self.value(axis.joins) else "-") + axis.id_part(value)
        return f"{text}-{self.variant}" if self.variant else text

    def value(self, key: str) -> Value:
        """An axis's value, or None if the project has no such axis."""
        found: Value = getattr(self, key) if key in self.definition.axis else None
        return found

    def replaced(self, **changes: Any) -> "Cell":
        return dataclasses.replace(self, **changes)

    def check(self) -> None:
        """Raise `BadInput` if its route cannot build it. The network is not asked."""
        route, given = self.way, self.values
        axes, routes = self.definition.axis, self.definition.routes
        for key in given:
            if key not in route.keys:
                others = [f"`route: {each.name}`" for each in routes if key in each.keys]
                raise self.refused(
                    key,
                    route.instead.get(key)
                    or f"The {route.name} route {route.does}, so it cannot choose "
                    f"`{axes[key].name}`. Remove the key, or use {' or '.join(others)}.",
                )
        for axis in (axes[key] for key in route.required if key not in given):
            raise self.refused(
                axis.key,
                f"The {route.name} route needs `{axis.name}`. "
                f"Add `{axis.name}`, such as {axis.example}.",
            )
        route.check(self)

    def refused(self, key: str, message: str) -> BadInput:
        """An error that starts with the line of a key, or else with that of the entry."""
        return BadInput(f"{self.origins.get(key) or self.origins.get('route', self.id)}: {message}")


_PROJECTS: dict[type, Distribution] = {}


@functools.cache
def _class_of(project: Distribution) -> type[Cell]:
    def named(default: object, *, compare: bool = True) -> Any:
        return dataclasses.field(default=default, compare=compare, kw_only=True)

    origins: Any = dataclasses.field(default_factory=dict, compare=False, repr=False, kw_only=True)
    fields = [
        ("project", str, named(project.name)),
        ("route", str, dataclasses.field()),
        *((a.key, a.kind, dataclasses.field(default=a.blank)) for a in project.axes),
        ("variant", str | None, named(None)),
        ("default", bool, named(True, compare=False)),
        ("default_on_gpu", bool, named(False, compare=False)),
        ("origins", dict[str, str], origins),
    ]
    made = dataclasses.make_dataclass("Cell", fields, bases=(Cell,), frozen=True)
    _PROJECTS[made] = project
    return made
