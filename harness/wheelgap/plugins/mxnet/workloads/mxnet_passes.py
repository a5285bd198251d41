"""Forward and backward passes through a symbol, with as little Python as each release allows."""

from __future__ import annotations

from typing import Any

import mxnet as mx
import numpy as np

SEED = 1


class Passes:
    """`weights` are the shapes of the inputs that get a gradient; `fixed` gives the others."""

    def __init__(
        self,
        symbol: Any,
        weights: dict[str, tuple[int, ...]],
        fixed: dict[str, Any],
        head: tuple[int, ...],
        device: Any,
        dtype: str,
    ) -> None:
        # From NumPy, since releases and devices draw different numbers from one seed.
        draws = np.random.RandomState(SEED)

        def drawn(shape: tuple[int, ...]) -> Any:
            return mx.nd.array(draws.uniform(-0.1, 0.1, shape), device, dtype)

        inputs = {name: drawn(shape) for name, shape in weights.items()}
        gradients = {name: mx.nd.zeros_like(array) for name, array in inputs.items()}
        inputs.update({name: mx.nd.array(values, device) for name, values in fixed.items()})
        self.heads = [drawn(head)]
        if hasattr(symbol, "bind"):
            self.executor = symbol.bind(device, inputs, gradients)
            self._backward = self.executor.backward
        else:
            self.executor = symbol._bind(device, inputs, gradients, static_alloc=True)
            # MXNet 2's own `backward` also copies every gradient, which training does not.
            self._backward = lambda heads: mx.autograd.backward(self.executor.outputs, heads)

    def run(self, count: int) -> None:
        """Queue that many passes, and wait until the device has done them."""
        for _ in range(count):
            self.executor.forward(is_train=True)
            self._backward(self.heads)
        mx.nd.waitall()
