"""Runs the cases in a folder, and saves a digest of each one's output and the patches' counts.

Usage: patches_probe.py FOLDER NAME [PATCH...]. FOLDER holds cases.json and the record files that
it names. The results go into it as NAME.json.
"""

from __future__ import annotations

import ctypes
import hashlib
import itertools
import json
import os
import re
import sys
import tempfile
from typing import Any

import mxnet as mx
import numpy as np

TOGETHER = 4
SPECIAL = (0.0, -0.0, 1e-42, 3e38, np.inf, -np.inf, np.nan)
PLAIN = {"path_imgrec": "sound.rec", "data_shape": (3, 32, 32), "batch_size": 4}


def digest(arrays: list[Any]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def open_iterator(kind: Any = mx.io.ImageRecordIter, **arguments: Any) -> Any:
    # A CUDA wheel otherwise asks for pinned memory, which needs a driver.
    if "device_id :" in kind.__doc__:
        arguments["device_id"] = -1
    # A small chunk size spares each iterator hundreds of megabytes of buffers.
    return kind(**{"verbose": False, "prefetch_buffer": 1, "shuffle_chunk_size": 4, **arguments})


def epoch(iterator: Any) -> Any:
    return ([batch.data[0].asnumpy(), batch.label[0].asnumpy()] for batch in iterator)


def epoch_digest(iterator: Any) -> str:
    return digest([array for batch in epoch(iterator) for array in batch])


def iterators(cases: list[dict[str, Any]], name: str) -> list[str]:
    """Several at a time, taking turns, so that one's arguments would show in another's output."""
    digests = []
    for first in range(0, len(cases), TOGETHER):
        group = []
        for number, case in enumerate(cases[first : first + TOGETHER], first):
            own = {"mean_img": f"{name}-{number}.mean"} if "mean_img" in case else {}
            group.append(open_iterator(**{**case, **own}))
        turns = list(itertools.zip_longest(*map(epoch, group), fillvalue=[]))
        digests += [digest([array for batch in each for array in batch]) for each in zip(*turns)]
    return digests


def other_readers(name: str) -> dict[str, str]:
    """What shares the patched functions, or the decoder, but must get every pixel as before."""
    noisy = {**PLAIN, "preprocess_threads": 1, "pca_noise": 0.2, "rand_crop": True}
    mx.nd.save(f"{name}.mean", {"mean_img": mx.nd.arange(3 * 32 * 32).reshape((3, 32, 32)) / 17})
    found = {
        "a stored mean image": open_iterator(**noisy, mean_img=f"{name}.mean"),
        "one generator for an epoch": open_iterator(**noisy),
        "two augmenters": open_iterator(**noisy, aug_seq="aug_default,aug_default"),
        "ImageRecordIter_v1": open_iterator(mx.io.ImageRecordIter_v1, **noisy),
        # Last, because it ends the cropped decoding in this process.
        "no augmenter": open_iterator(
            **{**noisy, "path_imgrec": "alike.rec", "data_shape": (3, 64, 64)}, aug_seq=""
        ),
    }
    return {title: epoch_digest(each) for title, each in found.items()}


def decodes(records: str, **arguments: Any) -> list[str]:
    """What image.imdecode makes of each image."""

    def outcome(record: bytes) -> str:
        try:
            pixels = mx.image.imdecode(mx.recordio.unpack(record)[1], **arguments).asnumpy()
        except mx.MXNetError:
            return "refused"
        return f"{pixels.shape} {digest([pixels])}"

    return [outcome(each) for each in iter(mx.recordio.MXRecordIO(records, "r").read, None)]


def operator(case: dict[str, Any]) -> str:
    draws, name = np.random.RandomState(case["seed"]), case["operator"]
    levels = draws.randint(256, size=case["levels"])
    image = mx.nd.array(draws.choice(levels, case["shape"]), dtype=case["dtype"])
    arguments = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in case["arguments"].items()
    }
    others = {
        "imresize": mx.nd._internal._cvimresize,
        "slice": mx.nd.slice,
        "to_tensor": mx.nd.image.to_tensor,
    }
    if name in others:
        return digest([others[name](image, **arguments).asnumpy()])
    mx.random.seed(case["seed"], mx.cpu())
    # Never new memory, since some releases leave a part of the result unwritten.
    into = image if case["in place"] else mx.nd.zeros_like(image)
    return digest([getattr(mx.nd.image, name)(image, **arguments, out=into).asnumpy()])


def normalize(case: dict[str, Any]) -> str:
    draws = np.random.RandomState(case["seed"])

    def values() -> Any:
        if case["dtype"] == "uint8":
            return mx.nd.array(draws.randint(256, size=case["shape"]), dtype="uint8")
        made = draws.normal(0, 2, case["shape"])
        made.flat[draws.randint(made.size, size=len(SPECIAL))] = SPECIAL
        with np.errstate(over="ignore"):
            return mx.nd.array(made.astype(case["dtype"]), dtype=case["dtype"])

    image, way = values(), case["way"]
    arguments = {"mean": tuple(case["mean"]), "std": tuple(case["std"])}
    if not way.startswith("backward"):
        into = {"out": image} if way == "in place" else {}
        return digest([mx.nd.image.normalize(image, **arguments, **into).asnumpy()])
    image.attach_grad("add" if "adding" in way else "write")
    for _ in range(2):
        with mx.autograd.record():
            result = mx.nd.image.normalize(image, **arguments)
        result.backward(values())
    return digest([image.grad.asnumpy()])


def threads_granted(**arguments: Any) -> int:
    """How many decode threads an iterator gets when it asks for every processor."""
    with tempfile.TemporaryFile() as said:
        kept = os.dup(2)
        os.dup2(said.fileno(), 2)
        try:
            asked = len(os.sched_getaffinity(0))
            list(open_iterator(**PLAIN, preprocess_threads=asked, verbose=True, **arguments))
        finally:
            os.dup2(kept, 2)
        said.seek(0)
        return int(re.findall(rb"use (\d+) threads", said.read())[0])


def main(folder: str, name: str, *patches: str) -> None:
    os.chdir(folder)
    with open("cases.json") as stream:
        cases = json.load(stream)
    results = {
        "threads": threads_granted(),
        "iterators": iterators(cases["iterators"], name),
        "normalize": [normalize(case) for case in cases["normalize"]],
        "operators": [operator(case) for case in cases["operators"]],
        "decodes": [decodes(**case) for case in cases["decodes"]],
        "others": {
            "the threads of an iterator with ctx='cpu'": threads_granted(ctx="cpu"),
            **other_readers(name),
        },
    }
    # A handle on libmxnet.so also finds the symbols of the libraries that it needs.
    library = mx.base._LIB
    library.wheelgap_patches_calls.restype = ctypes.c_ulong
    results["calls"] = {patch: library.wheelgap_patches_calls(patch.encode()) for patch in patches}
    results["avx2"] = library.wheelgap_patches_use_avx2()
    with open(name + ".json", "w") as stream:
        json.dump(results, stream)


if __name__ == "__main__":
    main(*sys.argv[1:])
