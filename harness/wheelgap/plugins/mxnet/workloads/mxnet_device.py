"""The MXNet contexts for a workload's device."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import mxnet as mx


def find(device: str, index: int = 0) -> Any:
    """The context, once it has proved usable. A GPU is never swapped for the CPU."""
    if device == "cpu":
        return mx.cpu(index)
    try:
        (mx.nd.ones((1,), ctx=mx.gpu(index)) + 1).asnumpy()
    except mx.MXNetError as error:
        which = f"GPU {index}" if index else "the GPU"
        raise RuntimeError(f"This wheel cannot use {which}: {reason(error)}") from None
    return mx.gpu(index)


def use_gluon_arrays() -> Any:
    """Switch to the arrays that this release's Gluon takes, and return their module.

    Gluon 2 takes NumPy-like arrays only, and the iterator gives those only in that mode.
    """
    if hasattr(mx.gluon.HybridBlock, "hybrid_forward"):
        return mx.nd
    mx.npx.set_np()
    return mx.np


def check_dtype(dtype: str, context: Any) -> None:
    """Most builds multiply float16 matrices on a GPU only."""
    if dtype == "float32":
        return
    ones = mx.nd.ones((2, 2), context, dtype)
    try:
        mx.nd.FullyConnected(ones, ones, num_hidden=2, no_bias=True).asnumpy()
    except mx.MXNetError as error:
        raise NotImplementedError(
            f"MXNet {mx.__version__} cannot compute in {dtype} on {context}: {reason(error)}"
        ) from None


@contextlib.contextmanager
def pinning(device: str, what: str) -> Iterator[None]:
    """Around work for which a CUDA wheel may ask the driver for pinned memory, even on the CPU."""
    try:
        yield
    except mx.MXNetError as error:
        if device != "cpu" or "CUDA" not in reason(error):
            raise
        raise NotImplementedError(
            f"This CUDA wheel needs a GPU and its driver for {what}: {reason(error)}"
        ) from None


def named(contexts: list[Any]) -> str:
    kind = "GPU" if contexts[0].device_type == "gpu" else "CPU context"
    return f"{len(contexts)} {kind}{'s' * (len(contexts) > 1)}"


def reason(error: Exception) -> str:
    """MXNet's message without the time of day, or the stack that may come before it or after."""
    lines = re.sub(r"\[\d\d:\d\d:\d\d\]", "", str(error)).split("Stack trace")[0].splitlines()
    said = [line for line in lines if not line.lstrip().startswith(("Traceback", "File ", "[bt]"))]
    return " ".join(" ".join(said).split())[-300:]
