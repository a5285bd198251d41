"""Stands in for a CUDA MXNet with one GPU.

A release for the CPU, which the file `release` names, does the arithmetic, always in float32. The
passes of a bound symbol would take it minutes, so they are only queued on the driver, and one is
computed when its results are read.
"""

import importlib
import sys
from pathlib import Path

import standin_device

sys.path.insert(0, Path(__file__).with_name("release").read_text())
del sys.modules["mxnet"]
mx = importlib.import_module("mxnet")
mx.__version__ += "+standin.no.gpu"
mx.__file__ = __file__  # the release is this package's inside, and no other copy of it

_VALUES_PER_US = 1000


class _Gpu(mx.Context):
    device_type = "gpu"

    def __str__(self):
        return "cpu(1)"  # by which the release's operators find their device


def _gpu(index=0):
    if index:
        raise mx.MXNetError("CUDA: invalid device ordinal")
    standin_device.driver()
    return _Gpu("cpu", 1)


class _Executor:
    def __init__(self, symbol, device, inputs, gradients):
        self.real, self.heads = _bind(symbol, device, inputs, gradients), None
        self.microseconds = sum(each.size for each in inputs.values()) / _VALUES_PER_US

    def forward(self, is_train):
        standin_device.launch("forward", self.microseconds)

    def backward(self, heads):
        standin_device.launch("backward", self.microseconds)
        self.heads = heads

    def __getattr__(self, name):
        if self.heads:
            self.real.forward(is_train=True)
            self.real.backward(self.heads)
            self.heads = None
        return getattr(self.real, name)


def _waiting(function):
    def call(*arguments):
        standin_device.synchronize()
        return function(*arguments)

    return call


def _in_float32(function):
    def call(*arguments, **options):
        widened = [
            "float32" if type(each) is str and each == "float16" else each for each in arguments
        ]
        return function(*widened, **options)

    return call


_bind, mx.sym.Symbol.bind = mx.sym.Symbol.bind, lambda *arguments: _Executor(*arguments)
mx.gpu = _gpu
mx.nd.waitall = _waiting(mx.nd.waitall)
for _owner, _name in (mx.nd, "ones"), (mx.nd.NDArray, "astype"), (mx.gluon.Block, "cast"):
    setattr(_owner, _name, _in_float32(getattr(_owner, _name)))
mx.gluon.HybridBlock.cast = _in_float32(mx.gluon.HybridBlock.cast)
