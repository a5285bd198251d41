"""`decode`, `resnet50-input` and `resnet50-validation`: epochs of MXNet's ImageRecordIter."""

from __future__ import annotations

import ctypes
import re
from typing import Any

import mxnet as mx
import mxnet_device  # type: ignore[import-not-found]
import mxnet_thread_cap  # type: ignore[import-not-found]
import numpy as np

UNIT = "grey levels"
# Releases draw different numbers from one seed.
GENERATOR = f"MXNet {mx.__version__}"
BATCH_PER_THREAD = 16
SAMPLE_IMAGES = 32
SEED = 1
# Each image once an epoch, into few enough buffers for a short warm-up to allocate them all.
EPOCHS = {"round_batch": False, "prefetch_buffer": 1}

NORMALIZED = {
    "data_shape": (3, 224, 224),
    "mean_r": 123.68,
    "mean_g": 116.779,
    "mean_b": 103.939,
    "std_r": 58.393,
    "std_g": 57.12,
    "std_b": 57.375,
}
RECIPES: dict[str, dict[str, Any]] = {
    "decode": {"data_shape": (3, 224, 224)},
    "resnet50-validation": {**NORMALIZED, "resize": 256},
    "resnet50-input": {
        **NORMALIZED,
        "rand_mirror": True,
        "random_resized_crop": True,
        "min_random_area": 0.08,
        "max_random_area": 1.0,
        "min_aspect_ratio": 3 / 4,
        "max_aspect_ratio": 4 / 3,
        "brightness": 0.4,
        "contrast": 0.4,
        "saturation": 0.4,
        "pca_noise": 0.1,
    },
}
# The arguments that switch each stage on. Any other applies to every rung of the ladder.
STAGE_ARGUMENTS = {
    "normalize": r"data_shape|mean_\w+|std_\w|scale|(rand_)?mirror"
    r"|max_random_(contrast|illumination)",
    "crop and resize": r"resize|rand_crop|random_resized_crop|rotate(_list)?|pad|fill_value"
    r"|inter_method|(min|max)_(\w+_(ratio|size|angle)|random_(scale|area))",
    "colour": r"brightness|contrast|saturation|pca_noise|random_[hsl]",
}
RANDOM = r"rand|_ratio|_angle|crop_size|rotate_list|brightness|contrast|saturation|pca_noise"
THREAD_ARGUMENTS = ("preprocess_threads", "ctx", "seed_aug")
# The iterator cannot leave out its output, so the lowest rungs write next to none.
SPECK = (3, 8, 8)


def setup(context: Any) -> tuple[Any, Any]:
    device = mxnet_device.find(context.device)
    batch = min(BATCH_PER_THREAD * context.threads, len(context.images))
    records = context.records if context.includes("decode") else context.blank_records
    copies = context.device == "gpu" and context.includes("copy to the device")
    return iterate(context, records, batch), device if copies else None


def iterate(context: Any, records: str, batch: int) -> Any:
    sizes = {"batch_size": batch, "preprocess_threads": context.threads}
    # Only when verbose does it say how many threads it agreed to.
    options = {**EPOCHS, **sizes, **_arguments(context), "verbose": True}
    # A patched wheel may grant fewer threads to an iterator that draws random numbers. So if the
    # whole pipeline draws any, every iterator here does, and all rungs get the same threads.
    whole = {**RECIPES[context.workload], **context.arguments}
    drawing = {"rand_mirror": True} if _draws(whole) else {}
    if not _draws(options):
        options.update(drawing)
    if context.keeps_cap or context.threads == 1:
        return _open(context, records, options)
    # An iterator that is dropped at once says how many the wheel would grant by itself.
    own = {name: value for name, value in options.items() if name in THREAD_ARGUMENTS}
    _open(context, context.blank_records, {**own, **drawing, "data_shape": SPECK, "batch_size": 1})
    with mxnet_thread_cap.lifted(mx.base._LIB):
        return _open(context, records, options)


def turn(state: tuple[Any, Any]) -> int:
    iterator, device = state
    images = 0
    iterator.reset()
    for batch in iterator:
        data = batch.data[0].copyto(device) if device else batch.data[0]
        data.wait_to_read()
        images += iterator.batch_size - batch.pad
    return images


def adds_work(context: Any) -> bool:
    """Whether this rung of the ladder does anything that the one below does not."""
    names = STAGE_ARGUMENTS.get(context.stage)
    return not names or any(re.fullmatch(names, name) for name in _arguments(context))


def sample(context: Any) -> Any:
    return _first_images(context, _arguments(context))


def unrandomised(context: Any) -> Any:
    """A sample with a fixed resize in place of the random steps, if there are any."""
    arguments = _arguments(context)
    fixed = {name: value for name, value in arguments.items() if not re.search(RANDOM, name)}
    return None if fixed == arguments else _first_images(context, {"resize": 256, **fixed})


def _open(context: Any, records: str, options: dict[str, Any]) -> Any:
    if context.device == "cpu" and "device_id" in _known():
        options = {"device_id": -1, **options}  # plain memory, which needs no driver
    with mxnet_device.pinning(context.device, "ImageRecordIter"):
        return mx.io.ImageRecordIter(path_imgrec=records, **options)


def _draws(arguments: dict[str, Any]) -> bool:
    off = ("False", "0", "0.0")
    return any(re.search(RANDOM, name) and str(arguments[name]) not in off for name in arguments)


def _known() -> list[str]:
    return re.findall(r"^(\w+) : ", mx.io.ImageRecordIter.__doc__, re.M)


def _first_images(context: Any, arguments: dict[str, Any]) -> Any:
    """The first batch of a new iterator, scaled back to grey levels."""
    # Each decode thread starts its generator from a fixed seed, so one thread repeats itself.
    # Old releases also draw from the C library's generator.
    ctypes.CDLL(None).srand(SEED)
    count = min(SAMPLE_IMAGES, len(context.images))
    fixed = {"batch_size": count, "preprocess_threads": 1, "shuffle": False, "verbose": False}
    iterator = _open(context, context.records, {**EPOCHS, **arguments, **fixed})
    values = iterator.next().data[0].asnumpy()
    # To its end, or it would go on drawing in the background.
    for _ in iterator:
        pass
    # By the recipe's figures and not the side's own, which would undo a change to them.
    recipe = RECIPES[context.workload]
    spread = [recipe.get(f"std_{band}", 1) for band in "rgba"[: values.shape[1]]]
    return values * np.array(spread, np.float32).reshape(-1, 1, 1)


def _arguments(context: Any) -> dict[str, Any]:
    whole = {**RECIPES[context.workload], **context.arguments}
    check_known(whole)
    absent = [names for stage, names in STAGE_ARGUMENTS.items() if not context.includes(stage)]
    kept = [name for name in whole if not any(re.fullmatch(names, name) for names in absent)]
    return {"data_shape": SPECK, **{name: whole[name] for name in kept}}


def check_known(arguments: dict[str, Any]) -> None:
    """The iterator ignores an argument that it does not know, and would do less work unseen."""
    unknown = sorted(set(arguments) - set(_known()))
    if unknown:
        raise NotImplementedError(
            f"ImageRecordIter in MXNet {mx.__version__} does not know {', '.join(unknown)}, "
            "and would run without."
        )
