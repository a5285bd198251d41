"""What the core needs to know of a distribution: its axes, its routes and its starter files."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelgap.errors import did_you_mean
from wheelgap.matrix.axes import Axis, PathAxis, id_digest

# The longest end of an id, which has to fit in a wheel's file name.
LONGEST_VARIANT = 60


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
    # Takes a `Cell`, and raises `BadInput` for values that cannot go together.
    check: Callable[[Any], None] = lambda cell: None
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
    """What a matrix's `project` names. `projects.distribution` makes one for any name.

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

    def variant(self, typed: Mapping[str, object]) -> str | None:
        """The end of an id, which stands for a cell's paths and options; None if it has none.

        `typed` has the values as the matrix spells them, so the id is the same wherever that lies.
        """
        axes = [axis for axis in self.axes if not axis.id_part and typed.get(axis.key)]
        if not axes:
            return None
        words = [axis.words(typed[axis.key]) for axis in axes]
        if all(words) and len(joined := "-".join(words)) <= LONGEST_VARIANT:
            return joined
        return id_digest([(axis.key, typed[axis.key]) for axis in axes])
