"""`normalize`: the operator `nd.image.normalize`, on one image or on a batch."""

from __future__ import annotations

import functools
from typing import Any

import mxnet as mx
import mxnet_device  # type: ignore[import-not-found]
import numpy as np
import workload_arguments  # type: ignore[import-not-found]

SEED = 1
# A turn queues calls for about this many images and then waits once, as a pipeline does. A wait
# wakes two threads, which on separate cores takes longer than the operator on one image.
QUEUED_IMAGES = 32


def setup(context: Any) -> tuple[Any, int]:
    options = workload_arguments.read(context, "normalize")
    if not hasattr(getattr(mx.nd, "image", None), "normalize"):
        raise NotImplementedError(f"MXNet {mx.__version__} has no nd.image.normalize.")
    shape, device = options["shape"], mxnet_device.find(context.device)
    mean, std = options["mean"], options["std"]
    image = mx.nd.array(np.random.RandomState(SEED).random_sample(shape), ctx=device)
    normalize = functools.partial(mx.nd.image.normalize, image, mean=mean, std=std)
    # Releases before 1.5 take one image at a time, and on the CPU only.
    if len(shape) != 3 or context.device != "cpu":
        try:
            normalize().wait_to_read()
        except mx.MXNetError as error:
            raise NotImplementedError(
                f"MXNet {mx.__version__} cannot normalize {shape} on {device}: "
                + mxnet_device.reason(error)
            ) from None
    return normalize, shape[0] if len(shape) == 4 else 1


def turn(state: tuple[Any, int]) -> int:
    normalize, images = state
    calls = max(QUEUED_IMAGES // images, 1)
    for _ in range(calls):
        normalize()
    mx.nd.waitall()
    return calls * images


def sample(context: Any) -> Any:
    normalize, _ = setup(context)
    return normalize().asnumpy()
