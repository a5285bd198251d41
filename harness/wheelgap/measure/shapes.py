"""Shapes as users type them, such as 32x650x2600."""

import re
from typing import NamedTuple

from wheelgap.errors import BadInput


class Gemm(NamedTuple):
    """A FullyConnected layer with data (rows, inputs) and weight (outputs, inputs)."""

    rows: int
    inputs: int
    outputs: int

    def __str__(self) -> str:
        return f"{self.rows}x{self.inputs}x{self.outputs}"


def sizes(text: str) -> tuple[int, ...]:
    """The numbers in a shape such as `32x650x2600` or `(3,300,300)`; none if it is no shape."""
    parts = re.split(r"\s*[x×,]\s*", text.strip("()[] ,").lower())
    is_shape = all(re.fullmatch(r"[1-9][0-9]{0,8}", part) for part in parts)
    return tuple(map(int, parts)) if is_shape else ()


def gemm(text: str) -> Gemm:
    if len(found := sizes(text)) != len(Gemm._fields):
        raise BadInput(f"'{text}' is not a GEMM's shape. Write ROWSxINPUTSxOUTPUTS: 32x650x2600.")
    return Gemm(*found)
