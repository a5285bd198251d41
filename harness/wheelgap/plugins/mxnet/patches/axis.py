"""The `patches` key of a matrix."""

from dataclasses import dataclass

from wheelgap.errors import did_you_mean
from wheelgap.matrix import schema_parts
from wheelgap.matrix.axes import ListAxis, Value
from wheelgap.matrix.nodes import Node
from wheelgap.plugins.mxnet.patches.catalog import ALL, NAMES

_NONE = "none"


@dataclass(frozen=True)
class _PatchesAxis(ListAxis):
    """A list of names is one value. A list that holds `all`, `none` or a list multiplies."""

    def alternatives(self, node: Node) -> list[Node]:
        items = node.some(self.name)
        is_one = all(
            isinstance(item.value, str) and item.value.lower() not in (ALL, _NONE) for item in items
        )
        return [node] if is_one else items

    def read(self, node: Node) -> Value:
        names = super().read(node)
        return (ALL,) if isinstance(names, tuple) and ALL in names else names

    def schema(self) -> schema_parts.Schema:
        return schema_parts.some(schema_parts.some(schema_parts.matching(self.pattern)))


def _name(text: str) -> str:
    if text not in (ALL, *NAMES):
        raise ValueError(f"There is no patch '{text}'. {did_you_mean(text, (ALL, *NAMES))}")
    return text


AXIS = _PatchesAxis(
    "patches",
    f"Faster versions of MXNet's own loops: `all` that fit, or any of {', '.join(NAMES)}.",
    _name,
    pattern="|".join((ALL, _NONE, *NAMES)),
    id_part=lambda names: "-".join(["patched", *(name for name in names if name != ALL)]),
    example=ALL,
)
