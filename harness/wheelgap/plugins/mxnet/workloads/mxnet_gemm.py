"""`gemm`: one FullyConnected layer, forward and backward, which makes three matrix products."""

from __future__ import annotations

from typing import Any

import mxnet as mx
import mxnet_device  # type: ignore[import-not-found]
import mxnet_passes  # type: ignore[import-not-found]
import numpy as np
import workload_arguments  # type: ignore[import-not-found]

# A pass can take a GPU less time than Python needs to ask for it and wait, so several are queued.
QUEUED = {"cpu": 1, "gpu": 32}
SAMPLE_ROWS = 32


def setup(context: Any) -> tuple[Any, int]:
    options = workload_arguments.read(context, "gemm")
    if len(options["shape"]) != 3:
        raise NotImplementedError("gemm's shape is ROWSxINPUTSxOUTPUTS, such as 32x650x2600.")
    (rows, inputs, outputs), dtype = options["shape"], options["dtype"]
    device = mxnet_device.find(context.device)
    mxnet_device.check_dtype(dtype, device)
    shapes = {"data": (rows, inputs), "weight": (outputs, inputs), "bias": (outputs,)}
    layer = mx.sym.FullyConnected(*map(mx.sym.var, shapes), num_hidden=outputs)
    passes = mxnet_passes.Passes(layer, shapes, {}, (rows, outputs), device, dtype)
    return passes, QUEUED[context.device]


def turn(state: tuple[Any, int]) -> int:
    passes, count = state
    passes.run(count)
    return count


def sample(context: Any) -> Any:
    """The first rows of each of the three products."""
    passes, _ = setup(context)
    passes.run(1)
    gradients = passes.executor.grad_dict
    products = passes.executor.outputs[0], gradients["data"], gradients["weight"]
    return np.concatenate([each.asnumpy()[:SAMPLE_ROWS].ravel() for each in products])


def sample_unit(context: Any) -> str:
    is_half = workload_arguments.read(context, "gemm")["dtype"] == "float16"
    return "relative, float16" if is_half else "relative"


def describe_work(context: Any) -> str:
    options = workload_arguments.read(context, "gemm")
    rows, inputs, outputs = options["shape"]
    return (
        f"FullyConnected forward and backward in {options['dtype']}, "
        f"with data ({rows},{inputs}) and weight ({outputs},{inputs})"
    )
