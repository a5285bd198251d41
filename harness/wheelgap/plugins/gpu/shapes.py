"""Shapes as users type them, such as 32x650x2600."""

import re
from typing import NamedTuple

from wheelgap.plugin import BadInput

# A language model's LSTM of width 650 on batches of 32: its four gates, and then its decoder over
# 10,000 words, for sentences of 10 to 60 words.
GEMMS = ("32x650x2600", *(f"{32 * words}x650x10000" for words in range(10, 61, 10)))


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
    """A typed shape such as `32x650x2600`. Raises `BadInput` if it is not three sizes."""
    if len(found := sizes(text)) != len(Gemm._fields):
        raise BadInput(f"'{text}' is not a GEMM's shape. Write ROWSxINPUTSxOUTPUTS: 32x650x2600.")
    return Gemm(*found)
