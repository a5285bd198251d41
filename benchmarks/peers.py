"""A workload that feeds ResNet50 without MXNet, as fast as each library can on one thread.

Its arguments are `peer` (opencv, tensorflow or dali) and `task` (training or validation). Training
has a random resized crop, a mirror, colour jitter and PCA noise. Validation resizes the shorter
side to 256, and crops the centre. Both end in normalised floats.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SIZE, SHORTER, BATCH, JITTER, NOISE = 224, 256, 16, 0.4, 0.1
AREAS, ASPECTS = (0.08, 1.0), (3 / 4, 4 / 3)
MEAN = np.array([123.68, 116.779, 103.939], np.float32)
STD = np.array([58.393, 57.12, 57.375], np.float32)
GREY = np.array([0.299, 0.587, 0.114], np.float32)
# ImageNet's principal colours, by band, times their sizes.
LIGHTS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]], np.float32
) * np.array([55.46, 4.794, 1.148], np.float32)

Epoch = Callable[[], int]


def setup(context: Any) -> Epoch:
    peer = {"opencv": opencv, "tensorflow": tensorflow, "dali": dali}[context.arguments["peer"]]
    return peer(list(context.images), context.arguments["task"] == "training")


def turn(epoch: Epoch) -> int:
    return epoch()


def random_crop(rows: int, columns: int) -> tuple[slice, slice]:
    for _ in range(10):
        area, aspect = rows * columns * random.uniform(*AREAS), random.uniform(*ASPECTS)
        height, width = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if height <= rows and width <= columns:
            top, left = random.randint(0, rows - height), random.randint(0, columns - width)
            return slice(top, top + height), slice(left, left + width)
    return slice(None), slice(None)


def opencv(paths: list[str], trains: bool) -> Epoch:
    """All the colour steps are one cv2.transform, and normalising is a table."""
    import cv2

    cv: Any = cv2
    cv.setNumThreads(1)
    files = [np.frombuffer(Path(path).read_bytes(), np.uint8) for path in paths]
    tables = ((np.arange(256) - MEAN[:, None]) / STD[:, None]).astype(np.float32)
    batch, same = np.empty((BATCH, 3, SIZE, SIZE), np.float32), np.eye(3)

    def augmented(image: Any) -> Any:
        image = cv.resize(image[random_crop(*image.shape[:2])], (SIZE, SIZE))
        image = cv.flip(image, 1) if random.random() < 0.5 else image
        bright, contrast, saturation = (1 + random.uniform(-JITTER, JITTER) for _ in range(3))
        mixing = bright * contrast * (saturation * same + (1 - saturation) * GREY)
        shift = (1 - contrast) * bright * (GREY @ cv.mean(image)[:3])
        shift = shift + LIGHTS @ np.random.normal(0, NOISE, 3)
        return cv.transform(image, np.column_stack([mixing, shift]))

    def centre(image: Any) -> Any:
        """It crops first, which saves time and moves the result by under a pixel."""
        side = min(image.shape[:2]) * SIZE // SHORTER
        top, left = ((each - side) // 2 for each in image.shape[:2])
        return cv.resize(image[top : top + side, left : left + side], (SIZE, SIZE))

    def epoch() -> int:
        for number, file in enumerate(files):
            image = (augmented if trains else centre)(cv.imdecode(file, cv.IMREAD_COLOR_RGB))
            for band, plane in enumerate(cv.split(image)):
                cv.LUT(plane, tables[band], batch[number % BATCH, band])
        return len(files)

    return epoch


def tensorflow(paths: list[str], trains: bool) -> Epoch:
    """It decodes only the crop, fuses the colour steps with normalising, and leaves bands last."""
    import tensorflow as tf  # type: ignore[import-untyped,import-not-found,unused-ignore]

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    def cropped(file: Any, window: Any) -> Any:
        return tf.image.resize(tf.io.decode_and_crop_jpeg(file, window, channels=3), (SIZE, SIZE))

    def augmented(file: Any) -> Any:
        start, size, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(file),
            tf.zeros((1, 0, 4)),
            min_object_covered=0,
            aspect_ratio_range=ASPECTS,
            area_range=AREAS,
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        image = tf.image.random_flip_left_right(cropped(file, tf.concat([start[:2], size[:2]], 0)))
        pixels = tf.reshape(image, (-1, 3))
        bright, contrast, saturation = tf.unstack(1 + tf.random.uniform([3], -JITTER, JITTER))
        mixing = bright * contrast * (saturation * tf.eye(3) + (1 - saturation) * GREY[:, None])
        shift = (1 - contrast) * bright * tf.reduce_mean(image)
        shift += tf.linalg.matvec(LIGHTS, tf.random.normal([3], 0, NOISE))
        return tf.reshape(
            tf.nn.bias_add(pixels @ (mixing / STD), (shift - MEAN) / STD), (SIZE, SIZE, 3)
        )

    def centre(file: Any) -> Any:
        shape = tf.io.extract_jpeg_shape(file)[:2]
        side = tf.reduce_min(shape) * SIZE // SHORTER
        image = cropped(file, tf.concat([(shape - side) // 2, [side, side]], 0))
        # Broadcasting over three bands is several times slower.
        return (image - np.tile(MEAN, (SIZE, SIZE, 1))) * np.tile(1 / STD, (SIZE, SIZE, 1))

    files = tf.data.Dataset.from_tensor_slices([Path(path).read_bytes() for path in paths])
    options = tf.data.Options()
    options.threading.private_threadpool_size = 1
    batches = iter(
        files.map(augmented if trains else centre).repeat().batch(BATCH).with_options(options)
    )
    return lambda: sum(len(next(batches)) for _ in range(0, len(paths), BATCH))


def dali(paths: list[str], trains: bool) -> Epoch:
    """It decodes only the crop, and leaves out the PCA noise."""
    from nvidia.dali import Pipeline, fn, types  # type: ignore[import-not-found]

    pipeline = Pipeline(
        BATCH, 1, None, exec_pipelined=False, exec_async=False, prefetch_queue_depth=1
    )
    with pipeline:
        files, _ = fn.readers.file(files=paths)
        if trains:
            images = fn.decoders.image_random_crop(
                files, random_area=AREAS, random_aspect_ratio=ASPECTS
            )
            images = fn.resize(images, size=(SIZE, SIZE), antialias=False)
            steps = "brightness", "contrast", "saturation"
            images = fn.color_twist(
                images,
                **{name: fn.random.uniform(range=(1 - JITTER, 1 + JITTER)) for name in steps},
            )
        else:
            shape = fn.peek_image_shape(files, dtype=types.INT32)[:2]
            side = fn.reductions.min(shape) * SIZE // SHORTER
            images = fn.decoders.image_slice(
                files, start=(shape - side) // 2, shape=fn.stack(side, side), axis_names="HW"
            )
            images = fn.resize(images, size=(SIZE, SIZE), antialias=False)
        mirror = fn.random.coin_flip() if trains else 0
        pipeline.set_outputs(
            fn.crop_mirror_normalize(
                images, crop=(SIZE, SIZE), mean=MEAN.tolist(), std=STD.tolist(), mirror=mirror
            )
        )
    pipeline.build()
    return lambda: sum(len(pipeline.run()[0]) for _ in range(0, len(paths), BATCH))
