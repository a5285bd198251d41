"""`resnet50-train`: epochs of training, fed by the pipeline of `resnet50-input`.

Its two probes time the halves apart: training on synthetic data, and the pipeline with no training.
"""

from __future__ import annotations

import copy
import functools
from pathlib import Path
from typing import Any

import mxnet as mx
import mxnet_device  # type: ignore[import-not-found]
import mxnet_records  # type: ignore[import-not-found]
import mxnet_resnet  # type: ignore[import-not-found]
import workload_arguments  # type: ignore[import-not-found]

UNIT, GENERATOR = mxnet_records.UNIT, mxnet_records.GENERATOR


class Epochs:
    def __init__(self, context: Any) -> None:
        self.training = _training(context)
        self.steps = _options(context)["steps"]
        self.held = self.training.synthetic
        self.iterator: Any = None
        if context.stage != "synthetic":
            records = _epoch(context, self.steps * self.training.images)
            self.iterator = mxnet_records.iterate(_pipeline(context), records, self.training.images)

    def fed(self) -> None:
        # A step runs on the batch before, which the first takes from the last epoch. So decoding
        # always overlaps a step, as in a long epoch, yet nothing is decoded between turns.
        self.iterator.reset()
        scores = self.training.step(self.held)
        for done, batch in enumerate(self.iterator, 1):
            self.held = self.training.load(batch.data[0], batch.label[0])
            _wait(scores)
            if done < self.steps:
                scores = self.training.step(self.held)

    def synthetic(self) -> None:
        for _ in range(self.steps):
            _wait(self.training.step(self.held))

    def input(self) -> None:
        self.iterator.reset()
        for batch in self.iterator:
            self.training.load(batch.data[0], batch.label[0])


def setup(context: Any) -> tuple[Any, int]:
    epochs = Epochs(context)
    return getattr(epochs, context.stage or "fed"), epochs.steps * epochs.training.images


def turn(state: tuple[Any, int]) -> int:
    epoch, images = state
    epoch()
    mx.nd.waitall()
    return images


def sample(context: Any) -> Any:
    return mxnet_records.sample(_pipeline(context))


def unrandomised(context: Any) -> Any:
    return mxnet_records.unrandomised(_pipeline(context))


def network_sample(context: Any) -> Any:
    return _training(context).first_scores


def describe_work(context: Any) -> str:
    options = _options(context)
    where = mxnet_device.named(_training(context).devices)
    each = " each" if options["devices"] > 1 else ""
    return (
        f"ResNet50 v1 in {options['dtype']} on {where}, "
        f"with batches of {options['batch']}{each} at {options['size']}×{options['size']}"
    )


def _wait(scores: list[Any]) -> None:
    """As a training loop's metric does. The backward pass keeps the devices busy meanwhile."""
    for each in scores:
        each.wait_to_read()


def _options(context: Any) -> Any:
    return workload_arguments.read(context, "resnet50-train")


def _pipeline(context: Any) -> Any:
    """The context of `resnet50-input`, which gets every argument that is not the network's."""
    options, pipeline = _options(context), copy.copy(context)
    pipeline.workload, pipeline.stage = "resnet50-input", None
    pipeline.arguments = {n: text for n, text in context.arguments.items() if n not in options}
    for theirs, ours in ("data_shape", "size"), ("batch_size", "batch"):
        if theirs in pipeline.arguments:
            raise NotImplementedError(f"resnet50-train takes {ours} in place of {theirs}.")
    pipeline.arguments["data_shape"] = (3, options["size"], options["size"])
    mxnet_records.check_known(pipeline.arguments)
    return pipeline


def _training(context: Any) -> Any:
    _pipeline(context)  # refuses a mistyped argument before the long wait for a network
    options = _options(context)
    return _shared(context.device, *(options[n] for n in ("devices", "batch", "size", "dtype")))


@functools.lru_cache(maxsize=None)
def _shared(device: str, count: int, batch: int, size: int, dtype: str) -> Any:
    """One network for the workload and its probes, since the other side's shares the GPU too."""
    devices = [mxnet_device.find(device, index) for index in range(count)]
    mxnet_device.check_dtype(dtype, devices[0])
    with mxnet_device.pinning(device, f"training on {mxnet_device.named(devices)}"):
        return mxnet_resnet.Training(devices, batch, size, dtype)


def _epoch(context: Any, images: int) -> str:
    """A record file of whole batches, so that no step is padded."""
    path = Path(context.scratch, "epoch.rec")
    if not path.exists():
        records = mx.recordio.MXRecordIO(str(path), "w")
        for at in range(images):
            header = mx.recordio.IRHeader(0, at % mxnet_resnet.CLASSES, at, 0)
            image = Path(context.images[at % len(context.images)]).read_bytes()
            records.write(mx.recordio.pack(header, image))
        records.close()
    return str(path)
