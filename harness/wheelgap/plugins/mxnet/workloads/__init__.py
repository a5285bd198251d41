"""MXNet's built-in workloads. The other modules here are their scripts, run beside a wheel."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

from wheelgap.plugin import BadInput, Workload
from wheelgap.plugins import images
from wheelgap.plugins.gpu import shapes
from wheelgap.plugins.images import decode_threads
from wheelgap.plugins.mxnet.workloads import workload_arguments

_IMAGES: dict[str, Any] = {"item": "image", "data": images.KIND, "stage_order": images.STAGES}
_DECODING: dict[str, Any] = {
    **_IMAGES,
    "estimate_threads": decode_threads.estimate,
    "granted_threads": r"use (\d+) threads for decoding",
    "threads_argument": "preprocess_threads",
}
# The iterator always writes its output, so that rung comes before those that work on it.
_LADDER = ("read", "decode", "normalize", "crop and resize", "colour")
# A turn is a whole epoch, after which the prefetch thread has nothing to do.
_EPOCHS: dict[str, Any] = {"ladder": _LADDER, "idle_between_turns": True, **_DECODING}


def _workload(name: str, script: str, **fields: Any) -> Workload:
    return Workload(
        name,
        Path(__file__).with_name(f"mxnet_{script}.py"),
        package="mxnet",
        device_wait="nd.waitall",
        read_arguments=functools.partial(_read_arguments, name),
        **{"main_thread_waits": True, **fields},
    )


def _operator(name: str, item: str, **shapes: tuple[str, ...]) -> Workload:
    return _workload(name, name, item=item, shapes=shapes, idle_between_turns=True)


def _read_arguments(name: str, arguments: dict[str, str]) -> dict[str, Any]:
    shape = arguments.get("shape")
    if shape is not None and name == "gemm":
        shapes.gemm(shape)
    elif shape is not None and name == "normalize" and len(shapes.sizes(shape)) not in (3, 4):
        raise BadInput(f"'{shape}' is not a shape of images. Write 3x300x300, or 32x3x300x300.")
    try:
        given = workload_arguments.parse(name, arguments)
    except NotImplementedError as error:
        raise BadInput(str(error)) from None
    return {**workload_arguments.DEFAULTS.get(name, {}), **given}


WORKLOADS = (
    _workload("decode", "records", **_EPOCHS),
    _workload("resnet50-input", "records", is_default=True, is_interpreter_default=True, **_EPOCHS),
    _workload("resnet50-validation", "records", **_EPOCHS),
    # It is not `idle_between_turns`, since a swap in memory would not reach its workers.
    _workload("gluon-input", "gluon", ladder=_LADDER, main_thread_waits=False, **_IMAGES),
    _operator("normalize", "image", gpu=("", "32x3x300x300")),
    _workload(
        "resnet50-train",
        "train",
        probes=decode_threads.PROBES,
        budget=4 * Workload.budget,
        **_DECODING,
    ),
    # A CPU takes seconds over a large shape, so it gets only the ends of the decoder's range.
    _operator("gemm", "pass", gpu=shapes.GEMMS, cpu=(*shapes.GEMMS[:2], shapes.GEMMS[-1])),
    _operator("lstm", "sentence"),
)
