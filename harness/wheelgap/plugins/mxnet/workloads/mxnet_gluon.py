"""`gluon-input`: epochs of Gluon's DataLoader, with the transforms that train ResNet50."""

from __future__ import annotations

import os
import random
import tempfile
from typing import Any

import mxnet as mx
import mxnet_device  # type: ignore[import-not-found]
import mxnet_records  # type: ignore[import-not-found]
import numpy as np
import workload_arguments  # type: ignore[import-not-found]
from mxnet.gluon.data import DataLoader, vision
from mxnet.gluon.data.vision import transforms

UNIT, GENERATOR = mxnet_records.UNIT, mxnet_records.GENERATOR
SIZE, JITTER, LIGHTING = 224, 0.4, 0.1
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Small enough that every worker gets several in an epoch.
BATCH = 8

mxnet_device.use_gluon_arrays()


def setup(context: Any) -> tuple[Any, Any]:
    device = mxnet_device.find(context.device)
    records = context.records if context.includes("decode") else context.blank_records
    dataset = _dataset(context, records, _steps(context))
    with mxnet_device.pinning(context.device, "Gluon's DataLoader"):
        loader = DataLoader(dataset, BATCH, num_workers=_workers(context))
    copies = context.device == "gpu" and context.includes("copy to the device")
    return loader, device if copies else None


def turn(state: tuple[Any, Any]) -> int:
    loader, device = state
    count = 0
    for images, _ in loader:
        (images.copyto(device) if device else images).wait_to_read()
        count += len(images)
    return count


def describe_work(context: Any) -> str:
    workers = _workers(context)
    return f"Gluon's DataLoader with {workers or 'no'} worker process{'es' * (workers != 1)}"


def sample(context: Any) -> Any:
    return _first_images(context, _steps(context))


def unrandomised(context: Any) -> Any:
    fixed = [transforms.Resize(256, keep_ratio=True), transforms.CenterCrop(SIZE)]
    return _first_images(context, [*fixed, transforms.ToTensor(), transforms.Normalize(MEAN, STD)])


def _workers(context: Any) -> int:
    given = workload_arguments.parse("gluon-input", context.arguments)
    return int(given.get("workers", context.threads if context.threads > 1 else 0))


def _steps(context: Any) -> list[Any]:
    if not context.includes("normalize"):
        return [transforms.CenterCrop(mxnet_records.SPECK[1])]  # a batch needs one size
    crop = (
        transforms.RandomResizedCrop
        if context.includes("crop and resize")
        else transforms.CenterCrop
    )
    colour = [
        transforms.RandomColorJitter(JITTER, JITTER, JITTER),
        transforms.RandomLighting(LIGHTING),
    ]
    return [
        crop(SIZE),
        transforms.RandomFlipLeftRight(),
        *(colour if context.includes("colour") else ()),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STD),
    ]


def _dataset(context: Any, records: str, steps: list[Any]) -> Any:
    """On a copy of the record file, with the index that Gluon wants beside it."""
    stem = os.path.join(tempfile.mkdtemp(dir=context.scratch), "images")
    writer = mx.recordio.MXIndexedRecordIO(stem + ".idx", stem + ".rec", "w")
    for number, record in enumerate(iter(mx.recordio.MXRecordIO(records, "r").read, None)):
        writer.write_idx(number, record)
    writer.close()
    return vision.ImageRecordDataset(stem + ".rec").transform_first(transforms.Compose(steps))


def _first_images(context: Any, steps: list[Any]) -> Any:
    """The first images of a seeded epoch in this process, scaled back to grey levels."""
    dataset = _dataset(context, context.records, steps)
    random.seed(mxnet_records.SEED)
    mx.random.seed(mxnet_records.SEED)
    count = min(mxnet_records.SAMPLE_IMAGES, len(dataset))
    values = np.stack([dataset[at][0].asnumpy() for at in range(count)])
    return values * 255 * np.array(STD, np.float32).reshape(-1, 1, 1)
