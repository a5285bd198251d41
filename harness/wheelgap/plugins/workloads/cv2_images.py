"""`cv2-decode` and `cv2-input`: the same work as MXNet's iterator, in OpenCV's Python module."""

from __future__ import annotations

import math
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

UNIT = "grey levels"
SAMPLE_IMAGES = 16
JITTER = 0.4
MEAN = np.array([123.68, 116.779, 103.939], np.float32).reshape(3, 1, 1)
STD = np.array([58.393, 57.12, 57.375], np.float32).reshape(3, 1, 1)


class Pipeline:
    def __init__(self, context: Any) -> None:
        augments = context.workload == "cv2-input"
        # The call would override OpenCV's own switch.
        if "OPENCV_FOR_THREADS_NUM" not in os.environ:
            cv2.setNumThreads(int(context.arguments.get("opencv_threads", 1)))
        self.size = int(context.arguments.get("size", 224))
        self.files = [np.frombuffer(Path(path).read_bytes(), np.uint8) for path in context.images]
        self.pool = ThreadPoolExecutor(context.threads) if context.threads > 1 else None
        steps = {"crop and resize": self._crop, "colour": _jitter, "normalize": _normalize}
        self.steps = [step for name, step in steps.items() if augments and context.includes(name)]

    def image(self, index: int) -> Any:
        image = cv2.imdecode(self.files[index], cv2.IMREAD_COLOR)
        if image is None:
            raise ValueError(f"OpenCV {cv2.__version__} cannot decode image {index} of the data.")
        # A generator an image, so that the result does not depend on which thread takes it.
        draws = random.Random(index)
        for step in self.steps:
            image = step(image, draws)
        return image

    def count(self, index: int) -> int:
        self.image(index)
        return 1

    def _crop(self, image: Any, draws: random.Random) -> Any:
        rows, columns = image.shape[:2]
        area, aspect = rows * columns * draws.uniform(0.08, 1), draws.uniform(3 / 4, 4 / 3)
        width = min(columns, math.ceil(math.sqrt(area * aspect)))
        height = min(rows, math.ceil(math.sqrt(area / aspect)))
        left = int(draws.random() * (columns - width))
        top = int(draws.random() * (rows - height))
        crop = cv2.resize(image[top : top + height, left : left + width], (self.size, self.size))
        return cv2.flip(crop, 1) if draws.random() < 0.5 else crop


def _jitter(image: Any, draws: random.Random) -> Any:
    brightness, contrast, saturation = (draws.uniform(1 - JITTER, 1 + JITTER) for _ in range(3))
    image = cv2.convertScaleAbs(image, alpha=brightness)
    level = cv2.mean(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))[0]
    image = cv2.addWeighted(image, contrast, image, 0, (1 - contrast) * level)
    grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return cv2.addWeighted(image, saturation, grey, 1 - saturation, 0)


def _normalize(image: Any, draws: random.Random) -> Any:
    planes = np.array(cv2.split(image)[::-1], np.float32)
    planes -= MEAN
    planes /= STD
    return planes


def setup(context: Any) -> Pipeline:
    return Pipeline(context)


def turn(pipeline: Pipeline) -> int:
    indices = range(len(pipeline.files))
    if pipeline.pool:
        return sum(pipeline.pool.map(pipeline.count, indices))
    return sum(map(pipeline.count, indices))


def sample(context: Any) -> Any:
    pipeline = Pipeline(context)
    images = [pipeline.image(index) for index in range(min(SAMPLE_IMAGES, len(pipeline.files)))]
    if pipeline.steps:
        return np.array(images) * STD
    # A corner of each, which bounds the sample's size however large the images are.
    return np.concatenate([image[:256, :256].ravel() for image in images])
