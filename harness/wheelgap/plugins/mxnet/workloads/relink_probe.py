"""Drives every image path of MXNet once, and saves the pixels and the adapter's call counts.

Usage: relink_probe.py FOLDER NAME [ENTRY...]. FOLDER holds the files of `probing.write_images`; the
pixels go into it as NAME.npz, and the entries' counts as NAME.json.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys
from typing import Any

import mxnet as mx
import numpy as np

BOX_LABEL = [2, 5, 0, 0.1, 0.1, 0.9, 0.9]
AUGMENTED: dict[str, Any] = {
    "resize": 80,
    "rotate": 15,
    "pad": 4,
    "brightness": 0.1,
    "contrast": 0.1,
    "saturation": 0.1,
}


def read(name: str) -> bytes:
    with open(name, "rb") as image:
        return image.read()


def first_batch(iterator: Any, image: str, label: Any = 0, bands: int = 3, **options: Any) -> Any:
    records = mx.recordio.MXRecordIO("probe.rec", "w")
    for index in range(4):
        records.write(mx.recordio.pack(mx.recordio.IRHeader(0, label, index, 0), read(image)))
    records.close()
    # A CUDA wheel otherwise asks for pinned memory, which some cannot do without a driver.
    if "device_id :" in (iterator.__doc__ or ""):
        options["device_id"] = -1
    batches = iterator(
        path_imgrec="probe.rec",
        data_shape=(bands, 64, 64),
        batch_size=1,
        preprocess_threads=1,
        **options,
    )
    return [batch.data[0].asnumpy() for batch in batches][0]  # noqa: RUF015 (drain the prefetcher)


def pixels() -> dict[str, Any]:
    return {
        "jpeg": first_batch(mx.io.ImageRecordIter, "image.jpg"),
        "png": first_batch(mx.io.ImageRecordIter, "image.png"),
        "tiff": first_batch(mx.io.ImageRecordIter, "image.tiff"),
        "augmented": first_batch(mx.io.ImageRecordIter, "image.jpg", **AUGMENTED),
        "mirrored": first_batch(
            mx.io.ImageDetRecordIter, "image.jpg", BOX_LABEL, rand_mirror_prob=1
        ),
        "imdecode": mx.image.imdecode(read("image.jpg")).asnumpy(),
        # Each of these takes its own way through libjpeg.
        "progressive": first_batch(mx.io.ImageRecordIter, "progressive.jpg"),
        "colour-to-grey": first_batch(mx.io.ImageRecordIter, "image.jpg", bands=1),
        "grey-to-colour": first_batch(mx.io.ImageRecordIter, "grey.jpg"),
        "grey": first_batch(mx.io.ImageRecordIter, "grey.jpg", bands=1),
        "grey imdecode": mx.image.imdecode(read("image.jpg"), flag=0).asnumpy(),
    }


def adapter_report(entries: list[str]) -> dict[str, Any]:
    """A handle on libmxnet.so also finds the symbols of the libraries that it needs."""
    library = mx.base._LIB
    library.wheelgap_opencv_build.restype = ctypes.c_char_p
    return {
        "opencv": library.wheelgap_opencv_build().decode(errors="replace"),
        "calls": {
            entry: ctypes.c_ulong.in_dll(library, "wheelgap_calls_" + entry).value
            for entry in entries
        },
    }


def main(folder: str, name: str, *entries: str) -> None:
    os.chdir(folder)
    np.savez(name + ".npz", **pixels())
    if entries:
        with open(name + ".json", "w") as report:
            json.dump(adapter_report(list(entries)), report)


if __name__ == "__main__":
    main(*sys.argv[1:])
