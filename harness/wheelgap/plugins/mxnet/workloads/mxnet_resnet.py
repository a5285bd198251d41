"""ResNet50 v1 from Gluon's model zoo, and one step of training it on one or several devices."""

from __future__ import annotations

from typing import Any

import mxnet as mx
import mxnet_device  # type: ignore[import-not-found]
import numpy as np
from mxnet.gluon.model_zoo import vision

CLASSES = 1000
SEED = 1
SGD = {"learning_rate": 0.001, "momentum": 0.9, "wd": 0.0001}
# At full scale, the untrained blocks magnify rounding errors until no two builds' scores agree.
RESIDUAL_SCALE = 0.1
_ARRAYS = mxnet_device.use_gluon_arrays()

Batch = Any  # images and labels for each device


class Training:
    """`batch` images of `size` by `size` go to each device in a step."""

    def __init__(self, devices: list[Any], batch: int, size: int, dtype: str) -> None:
        self.devices, self.batch, self.dtype = devices, batch, dtype
        self.images = batch * len(devices)
        self.network = _network()
        self.network.cast(dtype)
        self.network.initialize(_Seeded(), devices)
        self.network.hybridize(static_alloc=True, static_shape=True)
        self._loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
        options = {**SGD, "multi_precision": dtype == "float16"}
        self._trainer = mx.gluon.Trainer(self.network.collect_params(), "sgd", options)
        draws = np.random.RandomState(SEED)
        made_up = (
            draws.uniform(-2, 2, (self.images, 3, size, size)),
            draws.randint(CLASSES, size=self.images),
        )
        self.synthetic = self.load(*(_ARRAYS.array(each, dtype="float32") for each in made_up))
        # Taken now, since the weights go on to depend on how many steps a side has time for.
        self.first_scores = np.concatenate([each.asnumpy() for each in self.step(self.synthetic)])

    def load(self, images: Any, labels: Any) -> Batch:
        """Queue the copy of each device's part."""
        return [
            [
                whole[at * self.batch : (at + 1) * self.batch]
                .copyto(device)
                .astype(self.dtype, copy=False)
                for whole in (images, labels)
            ]
            for at, device in enumerate(self.devices)
        ]

    def step(self, batch: Batch) -> list[Any]:
        """Queue a step, and give each device's scores, which are ready after its forward pass."""
        with mx.autograd.record():
            scores = [self.network(images) for images, _ in batch]
            losses = [self._loss(scores[at], labels) for at, (_, labels) in enumerate(batch)]
        for loss in losses:
            loss.backward()
        self._trainer.step(self.images)
        return scores


def _network() -> Any:
    network = vision.resnet50_v1(classes=CLASSES)
    for stage in network.features:
        for block in stage if isinstance(stage, mx.gluon.nn.HybridSequential) else ():
            block.body[-1].gamma.init = mx.init.Constant(RESIDUAL_SCALE)
    return network


class _Seeded(mx.init.Initializer):  # type: ignore[misc]
    """He's uniform weights from NumPy, since releases draw different numbers from one seed."""

    def __init__(self) -> None:
        super().__init__()
        # A prime count, so that no two rows of a weight are alike.
        self._pool = np.random.RandomState(SEED).uniform(-1, 1, 1_000_003).astype(np.float32)

    def _init_weight(self, name: str, weight: Any) -> None:
        bound = (6 / np.prod(weight.shape[1:])) ** 0.5
        weight[:] = np.resize(self._pool, weight.shape) * np.float32(bound)
