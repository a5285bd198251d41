"""A side's output, read from what `workloads/sample_writer.py` wrote."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Part:
    """An array of numbers, or text that must match exactly."""

    value: NDArray[Any] | str
    is_indexed: bool = False  # a picture whose numbers point into a palette
    members: tuple[int, ...] = ()  # the axes that were tuples, whose members are unrelated


# Each part by its place in the whole, such as `['scores'][2]`; "" is the whole itself.
Parts = dict[str, Part]


@dataclass(frozen=True)
class Sample:
    """All that one process of a side gave as its output."""

    values: Parts
    unit: str | None = None  # the script's own word on what its arrays hold
    generator: str | None = None  # what drew its random numbers
    unrandomised: Parts | None = None  # the output with the random steps left out
    network: Parts | None = None  # what the network that it feeds makes of fixed input


def read(reply: dict[str, Any]) -> Sample | str:
    """The sample in a worker's reply, or the reason that it has none."""
    if "absent" in reply:
        return str(reply["absent"])
    found = {
        name: {place: _part(kind, content) for place, kind, content in listed}
        for name, listed in reply["outputs"].items()
    }
    extras = found.get("unrandomised"), found.get("network_sample")
    return Sample(found["sample"], reply["unit"], reply["generator"], *extras)


def _part(kind: str, content: Any) -> Part:
    if kind == "exact":
        return Part(content)
    if kind == "numbers":
        numbers = _numbers(content["type"], content["values"]).reshape(content["shape"])
        return Part(numbers, members=tuple(content["members"]))
    dtype = np.dtype(content["type"])
    values = np.fromfile(content["data"], np.uint8).view(np.uint8 if dtype.kind == "b" else dtype)
    native = values.astype(dtype.newbyteorder("=")).reshape(content["shape"])
    return Part(native, content["is_indexed"])


def _numbers(kind: str, values: list[Any]) -> NDArray[Any]:
    if kind == "int":
        whole = [int(each, 16) for each in values]
        return np.array(whole, np.int64 if all(abs(n) < 1 << 63 for n in whole) else object)
    if kind == "complex":
        return np.array([complex(*each) for each in values])
    return np.array(values, kind)
