"""Stands in for as much of a CUDA PyTorch as the example scripts use. NumPy does the arithmetic."""

import ctypes
import gzip
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import standin_device

__version__ = "0+standin.no.gpu"
version = SimpleNamespace(cuda="12.4")
uint8, contiguous_format, channels_last = np.uint8, (0, 1, 2, 3), (0, 2, 3, 1)
ctypes.CDLL(str(Path(__file__).with_name("libtorch_cuda.so")))

_VALUES_PER_US = 100
_KERNEL = "void at::native::elementwise_kernel<128, 2, at::native::{}<float> >(int)"
_WARNING, _ERROR = 2, 3  # Kineto's log levels
_tracing = []


def _launch(category, name, microseconds):
    duration = standin_device.launch(name, microseconds)
    for each in _tracing:
        each.events.append({"ph": "X", "cat": category, "name": name, "dur": duration})


def device(kind):
    return SimpleNamespace(type=kind)


class Tensor:
    def __init__(self, values, on=None):
        self.values, self.device = values, on or device("cpu")

    def _queue(self, category, name):
        if self.device.type == "cuda":
            _launch(category, name, self.values.size / _VALUES_PER_US)

    def _kernel(self, functor, values):
        self._queue("kernel", _KERNEL.format(functor))
        return Tensor(values, self.device)

    def _binary(self, functor, operation, other, out=None):
        if self.device != other.device:
            raise RuntimeError("Expected all tensors to be on the same device")
        return self._kernel(functor, operation(self.values, other.values, out=out))

    def sub_(self, other):
        return self._binary("CUDAFunctor_add", np.subtract, other, self.values)

    def div_(self, other):
        return self._binary("DivFunctor", np.divide, other, self.values)

    def __mul__(self, other):
        return self._binary("MulFunctor", np.multiply, other)

    def float(self):
        return self._kernel("direct_copy_kernel_cuda", self.values.astype(np.float32))

    def contiguous(self, memory_format=None):
        order = memory_format or range(self.values.ndim)
        if (stored := self.values.transpose(order)).flags.c_contiguous:
            return self
        return self._kernel("direct_copy_kernel_cuda", stored.copy().transpose(np.argsort(order)))

    def clone(self):
        self._queue("gpu_memcpy", "Memcpy DtoD (Device -> Device)")
        return Tensor(self.values.copy("K"), self.device)

    def to(self, target, non_blocking=False):
        if target == self.device:
            return self
        way = "HtoD (Pageable -> Device)" if target.type == "cuda" else "DtoH (Device -> Pageable)"
        _launch("gpu_memcpy", f"Memcpy {way}", self.values.size / _VALUES_PER_US)
        if not non_blocking:
            standin_device.synchronize()
        return Tensor(self.values.copy("K"), target)

    def cpu(self):
        return self.to(device("cpu"))

    def numpy(self):
        if self.device.type == "cuda":
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        return self.values

    def view(self, *shape):
        return Tensor(self.values.reshape(shape), self.device)

    def permute(self, *order):
        return Tensor(self.values.transpose(order), self.device)

    def __getitem__(self, index):
        return Tensor(self.values[index], self.device)

    def __len__(self):
        return len(self.values)


class Generator:
    def manual_seed(self, seed):
        return np.random.default_rng(seed)


def rand(shape, generator):
    return Tensor(generator.random(shape, np.float32))


def empty(shape, dtype, pin_memory):
    return Tensor(np.empty(shape, dtype))


def tensor(values, device):
    return Tensor(np.float32(values)).to(device)


class _Profile:
    """Records the active steps of its schedule. STANDIN_MOST_EVENTS is the size of its buffer."""

    def __init__(self, activities, schedule):
        assert activities == ["CUDA"]
        self.events, self.idle_steps = [], schedule["wait"] + schedule["warmup"]

    def __enter__(self):
        # Kineto reads this as the first profile starts, and without it reports only errors.
        self.level = int(os.environ.get("KINETO_LOG_LEVEL") or _ERROR)
        _tracing.append(self)
        return self

    def step(self):
        if self.idle_steps:
            self.idle_steps -= 1
            self.events.clear()

    def __exit__(self, *error):
        standin_device.synchronize()
        _tracing.remove(self)
        most = 0 if self.idle_steps else int(os.environ.get("STANDIN_MOST_EVENTS", sys.maxsize))
        if len(self.events) > most and self.level <= _WARNING:
            print("Exceeded max GPU buffer count (33 >= 33) - terminating tracing", file=sys.stderr)
        del self.events[most:]

    def export_chrome_trace(self, path):
        with (gzip.open if path.endswith(".gz") else open)(path, "wt") as file:
            json.dump({"schemaVersion": 1, "traceEvents": self.events}, file)


profiler = SimpleNamespace(
    profile=_Profile, schedule=dict, ProfilerActivity=SimpleNamespace(CUDA="CUDA")
)
cuda = SimpleNamespace(
    is_available=lambda: bool(standin_device.driver()),
    get_device_name=lambda: "Stand-in (no GPU)",
    synchronize=standin_device.synchronize,
    _sleep=lambda cycles: _launch("kernel", "spin_kernel(long)", cycles / 2000),  # at 2 GHz
)
