"""The last part of an id, for the keys whose values are too long to stand in it."""

import re
from collections.abc import Mapping

from wheelgap.matrix.axes import id_digest
from wheelgap.matrix.nodes import Node
from wheelgap.matrix.projects import Distribution

NAME = r"[A-Za-z0-9]+([._-][A-Za-z0-9]+)*"

_MAX_LENGTH = 60


def named(node: Node) -> str:
    text = node.text("name")
    if not re.fullmatch(NAME, text) or len(text) > _MAX_LENGTH:
        raise node.error(
            f"'{text}' cannot end a cell's id. Use up to {_MAX_LENGTH} letters and digits, with "
            "single hyphens between them, such as `name: my-build`."
        )
    return text.lower()


def derived(project: Distribution, typed: Mapping[str, object]) -> str | None:
    """The part of an id that stands for a cell's paths and options, if it has any.

    From the values as typed, so that the id is the same wherever the matrix lies.
    """
    axes = [axis for axis in project.axes if not axis.id_part and typed.get(axis.key)]
    if not axes:
        return None
    words = [axis.words(typed[axis.key]) for axis in axes]
    if all(words) and len(joined := "-".join(words)) <= _MAX_LENGTH:
        return joined
    return id_digest([(axis.key, typed[axis.key]) for axis in axes])
