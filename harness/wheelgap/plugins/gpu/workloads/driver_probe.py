"""Prints, as JSON, the first real NVIDIA driver library that loads, or null.

Usage: driver_probe.py version|devices [LIBRARY...]. The loader's own choice is tried last.
"""

from __future__ import annotations

import ctypes
import json
import sys
import uuid
from typing import Any

# CUdevice_attribute, in cuda.h.
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76


def integer(function: Any, *arguments: int) -> int:
    """What a call of the driver returns through its first argument; 0 if it fails."""
    value = ctypes.c_int()
    return 0 if function(ctypes.byref(value), *arguments) else value.value


def devices(driver: Any) -> dict[str, int]:
    found = {}
    usable = hasattr(driver, "cuDeviceGetUuid") and driver.cuInit(0) == 0
    for ordinal in range(integer(driver.cuDeviceGetCount) if usable else 0):
        device, raw = integer(driver.cuDeviceGet, ordinal), ctypes.create_string_buffer(16)
        driver.cuDeviceGetUuid(raw, device)
        major = integer(driver.cuDeviceGetAttribute, CAPABILITY_MAJOR, device)
        minor = integer(driver.cuDeviceGetAttribute, CAPABILITY_MINOR, device)
        found[f"GPU-{uuid.UUID(bytes=raw.raw)}"] = 10 * major + minor
    return found


def describe(question: str, *libraries: str) -> dict[str, Any] | None:
    for path in (*libraries, "libcuda.so.1"):
        try:
            driver = ctypes.CDLL(path)
            # A real driver answers this even with no GPU. A stub fails every call.
            version = integer(driver.cuDriverGetVersion)
        except (OSError, AttributeError):
            continue
        if version:
            return {
                "path": path,
                "cuda": f"{version // 1000}.{version % 1000 // 10}",
                "devices": devices(driver) if question == "devices" else {},
            }
    return None


if __name__ == "__main__":
    print(json.dumps(describe(*sys.argv[1:])))
