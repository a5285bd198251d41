"""The arguments of MXNet's workloads, which arrive as text.

The harness reads them with this module too, so as to refuse a mistake before any download.
"""

from __future__ import annotations

import re
from typing import Any

DTYPES = {"float32": "float32", "fp32": "float32", "float16": "float16", "fp16": "float16"}
DEFAULTS: dict[str, dict[str, Any]] = {
    "normalize": {
        "shape": (3, 300, 300),
        "mean": (0.485, 0.456, 0.406),
        "std": (0.229, 0.224, 0.225),
    },
    # `batch` is for each device, whose memory the sides share, and `steps` make an epoch.
    "resnet50-train": {"dtype": "float32", "devices": 1, "batch": 8, "size": 64, "steps": 2},
    # Unless it is given, there are none on one thread, and otherwise one for each thread.
    "gluon-input": {"workers": 0},
    "gemm": {"shape": (), "dtype": "float32"},
    "lstm": {"layers": 2, "width": 650, "batch": 32, "words": 10, "vocabulary": 10_000},
}
_ON_A_GPU = {"resnet50-train": {"batch": 32, "size": 224, "steps": 20}, "lstm": {"words": 30}}
# These hand any other argument to MXNet's iterator, and only a wheel knows which that takes.
_WITH_ITERATOR = ("decode", "resnet50-input", "resnet50-validation", "resnet50-train")


def read(context: Any, name: str) -> dict[str, Any]:
    """The workload's defaults on the device, under the side's arguments."""
    larger = _ON_A_GPU.get(name, {}) if context.device == "gpu" else {}
    return {**DEFAULTS[name], **larger, **parse(name, context.arguments)}


def parse(workload: str, arguments: dict[str, str]) -> dict[str, Any]:
    """Each of the workload's own arguments, read as the kind that its default is."""
    defaults, chosen = DEFAULTS.get(workload, {}), {}
    for name, text in arguments.items():
        if name in defaults:
            chosen[name] = _value(name, text.strip(), defaults[name])
        elif workload not in _WITH_ITERATOR:
            raise NotImplementedError(f"{workload} takes {', '.join(defaults)}, not {name}.")
    return chosen


def _value(name: str, text: str, default: Any) -> Any:
    if name == "dtype":
        if text.lower() not in DTYPES:
            raise NotImplementedError(f"dtype is float32 or float16, not '{text}'.")
        return DTYPES[text.lower()]
    if name == "shape":
        return tuple(_count(name, size) for size in re.split("[xX×,]", text.strip("()[], ")))
    if isinstance(default, int):
        return _count(name, text, least=min(default, 1))
    return _numbers(name, text)


def _numbers(name: str, text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.strip("()[], ").split(",")))
    except ValueError:
        raise NotImplementedError(
            f"{name} takes a number, or one for each channel, as in (0.5,0.4,0.3), not '{text}'."
        ) from None


def _count(name: str, text: str, least: int = 1) -> int:
    if not re.fullmatch(r"\+?[0-9]+", text.strip()) or int(text) < least:
        raise NotImplementedError(f"{name} takes whole numbers from {least} up, not '{text}'.")
    return int(text)
