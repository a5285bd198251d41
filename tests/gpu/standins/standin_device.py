"""The stand-in driver, as the stand-ins for PyTorch and MXNet use it. Runs on Python 3.7."""

import ctypes
import functools

# Work takes a made-up time that grows with its size, so that tests can plant a gap.
LAUNCH_US = 5


@functools.lru_cache(maxsize=1)
def driver():
    """Starts the driver and its context at the first use, as CUDA's run time does."""
    library, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
    if (
        library.cuInit(0)
        or library.cuDeviceGet(ctypes.byref(device), 0)
        or library.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        or library.cuCtxSetCurrent(context)
    ):
        raise RuntimeError("CUDA error: no CUDA-capable device is detected")
    return library


def launch(name, microseconds):
    """Queue a kernel, and return how long it will take."""
    duration = LAUNCH_US + int(microseconds)
    driver().standin_launch(name.encode(), ctypes.c_long(duration))
    return duration


def synchronize():
    driver().cuCtxSynchronize()
