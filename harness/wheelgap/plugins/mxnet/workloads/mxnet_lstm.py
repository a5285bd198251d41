"""`lstm`: a language model's LSTM, forward and backward over a batch of sentences.

It is unrolled into FullyConnected layers. The fused RNN operator would time cuDNN, not cuBLAS.
"""

from __future__ import annotations

from typing import Any

import mxnet as mx
import mxnet_device  # type: ignore[import-not-found]
import mxnet_passes  # type: ignore[import-not-found]
import numpy as np
import workload_arguments  # type: ignore[import-not-found]

GATES = 4
UNIT = "relative, network"


def setup(context: Any) -> tuple[Any, int]:
    options = workload_arguments.read(context, "lstm")
    rows = options["words"] * options["batch"]
    ids = np.random.RandomState(mxnet_passes.SEED).randint(options["vocabulary"], size=(2, rows))
    state = np.zeros((options["batch"], options["width"]))
    fixed = {"words": ids[0], "next_words": ids[1], "first_state": state}
    model = _Model(options["width"])
    loss = model.loss(options["layers"], options["words"], options["vocabulary"])
    device = mxnet_device.find(context.device)
    passes = mxnet_passes.Passes(loss, model.shapes, fixed, (rows,), device, "float32")
    return passes, options["batch"]


def turn(state: tuple[Any, int]) -> int:
    passes, sentences = state
    passes.run(1)
    return sentences


def sample(context: Any) -> Any:
    """The first layer's gradient has been through every step, there and back."""
    passes, _ = setup(context)
    passes.run(1)
    return passes.executor.grad_dict["input0_weight"].asnumpy()


def describe_work(context: Any) -> str:
    return (
        "an LSTM forward and backward: {layers} × {width} units, {batch} sentences of "
        "{words} words, a vocabulary of {vocabulary:,}"
    ).format(**workload_arguments.read(context, "lstm"))


class _Model:
    def __init__(self, width: int) -> None:
        self.width = width
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._first_state = mx.sym.var("first_state")

    def loss(self, layers: int, words: int, vocabulary: int) -> Any:
        table = self._weight("embedding", vocabulary, self.width)
        vectors = mx.sym.Embedding(mx.sym.var("words"), table, vocabulary, self.width)
        steps = list(mx.sym.split(vectors, num_outputs=words, axis=0))
        for layer in range(layers):
            steps = self._layer(layer, steps)
        scores = self._dense("decoder", vocabulary)(mx.sym.concat(*steps, dim=0))
        return -mx.sym.pick(mx.sym.log_softmax(scores), mx.sym.var("next_words"))

    def _layer(self, layer: int, steps: list[Any]) -> list[Any]:
        from_input = self._dense(f"input{layer}", GATES * self.width)
        from_hidden = self._dense(f"hidden{layer}", GATES * self.width)
        hidden = cell = self._first_state
        outputs = []
        for step in steps:
            gates = mx.sym.split(from_input(step) + from_hidden(hidden), num_outputs=GATES)
            admit, keep, show = (mx.sym.sigmoid(gates[at]) for at in range(3))
            cell = keep * cell + admit * mx.sym.tanh(gates[3])
            hidden = show * mx.sym.tanh(cell)
            outputs.append(hidden)
        return outputs

    def _dense(self, name: str, outputs: int) -> Any:
        weight = self._weight(f"{name}_weight", outputs, self.width)
        bias = self._weight(f"{name}_bias", outputs)
        return lambda data: mx.sym.FullyConnected(data, weight, bias, num_hidden=outputs)

    def _weight(self, name: str, *shape: int) -> Any:
        self.shapes[name] = shape
        return mx.sym.var(name)
