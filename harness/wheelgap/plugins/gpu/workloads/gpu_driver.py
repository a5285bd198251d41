"""What a worker asks of the CUDA driver, whichever library does its work on the GPU."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from ctypes import byref, c_int, c_void_p

_LIBRARY = "libcuda.so.1"
_contexts: dict[int, c_void_p] = {}


def in_use() -> list[str]:
    """The UUIDs, in hex, of the GPUs on which this process has a primary context."""
    raw = ctypes.create_string_buffer(16)
    return [raw.raw.hex() for driver, on in _active() if not driver.cuDeviceGetUuid(raw, on)]


def synchronise() -> None:
    """Wait for all that is queued on those GPUs. Raises `RuntimeError` if any of it failed."""
    for driver, device in _active():
        failure = driver.cuCtxPushCurrent_v2(_context(driver, device))
        if not failure:
            failure = driver.cuCtxSynchronize()
            driver.cuCtxPopCurrent_v2(byref(c_void_p()))
        if failure:
            raise RuntimeError(f"The work that was queued on the GPU failed (CUresult {failure}).")


@contextlib.contextmanager
def capturing() -> Iterator[None]:
    """Mark the block for nvprof or Nsight Systems."""
    # These calls need a current context, and a library may work on threads of its own.
    driver, device = ctypes.CDLL(_LIBRARY), c_int()
    failure = (
        driver.cuInit(0)
        or driver.cuDeviceGet(byref(device), 0)
        or driver.cuCtxSetCurrent(_context(driver, device.value))
    )
    if failure:
        raise RuntimeError(f"The CUDA driver gave no context to profile (CUresult {failure}).")
    driver.cuProfilerStart()
    try:
        yield
    finally:
        driver.cuProfilerStop()


def _active() -> Iterator[tuple[ctypes.CDLL, int]]:
    """The driver and each device with an active primary context. Nothing is loaded or started."""
    try:
        driver = ctypes.CDLL(_LIBRARY, os.RTLD_NOLOAD)
    except OSError:
        return
    count, device, flags, active = (c_int() for _ in range(4))
    failure = driver.cuDeviceGetCount(byref(count))
    for ordinal in range(0 if failure else count.value):
        failure = driver.cuDeviceGet(byref(device), ordinal) or driver.cuDevicePrimaryCtxGetState(
            device, byref(flags), byref(active)
        )
        if active.value and not failure:
            yield driver, device.value


def _context(driver: ctypes.CDLL, device: int) -> c_void_p:
    """The device's primary context, which is then held until the process ends."""
    if device not in _contexts:
        context = c_void_p()
        failure = driver.cuDevicePrimaryCtxRetain(byref(context), device)
        if failure:
            raise RuntimeError(f"The CUDA driver gave no context (CUresult {failure}).")
        _contexts[device] = context
    return _contexts[device]
