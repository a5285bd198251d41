"""One matrix product of a FullyConnected layer, in float32, straight on a given cuBLAS.

Run as a program with a library's path, it tries that library and prints what it is, as JSON.
"""

from __future__ import annotations

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

SEED = 1
# A turn queues about this much work, so that the wait at its end hardly counts.
TURN_FLOPS = 5e10
FEWEST_CALLS, MOST_CALLS = 4, 400
# TensorFloat-32, which NVIDIA_TF32_OVERRIDE may allow, errs by a tenth of this.
TOLERANCE = 1e-2
SAMPLE_ROWS = 32
STUB_LIBRARY = 34  # cuda.h: CUresult
# cublas_api.h: cublasStatus_t
STATUSES = {1: "NOT_INITIALIZED", 3: "ALLOC_FAILED", 7: "INVALID_VALUE", 8: "ARCH_MISMATCH"}
STATUSES.update({11: "MAPPING_ERROR", 13: "EXECUTION_FAILED", 14: "INTERNAL_ERROR"})
MISFIT = "This cuBLAS may need a newer driver, or have no code for this GPU. Try another release."


class Driver:
    """The first GPU. The driver's interface serves every cuBLAS, so no CUDA run time is needed."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        device, context = c_int(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)

    def call(self, function: str, *arguments: Any) -> None:
        status, name = getattr(self.library, function)(*arguments), c_char_p()
        if status == STUB_LIBRARY:
            raise RuntimeError("libcuda.so.1 is a stub. Take its folder off LD_LIBRARY_PATH.")
        if status:
            self.library.cuGetErrorName(status, byref(name))
            raise RuntimeError(f"{function} failed with {(name.value or b'').decode() or status}.")

    def upload(self, array: Any) -> c_uint64:
        address, size = c_uint64(), c_size_t(array.nbytes)
        self.call("cuMemAlloc_v2", byref(address), size)
        self.call("cuMemcpyHtoD_v2", address, c_void_p(array.ctypes.data), size)
        return address

    def download(self, address: c_uint64, shape: tuple[int, int]) -> Any:
        array = np.empty(shape, np.float32)
        self.call("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), address, c_size_t(array.nbytes))
        return array


class Product:
    """`left @ right` on the device, where either may be the transpose of a stored matrix."""

    def __init__(self, cublas: Any, left: Any, right: Any) -> None:
        self.driver, handle = Driver(), c_void_p()
        _check("cublasCreate", cublas.cublasCreate_v2(byref(handle)))
        (rows, inner), columns = left.shape, right.shape[1]
        self.shape = rows, columns
        self.output = self.driver.upload(np.full(self.shape, np.nan, np.float32))
        # cuBLAS is column-major, so it is asked for the transpose: right' @ left'.
        flags, operands = [], []
        for matrix in (right, left):
            stored = matrix if matrix.base is None else matrix.base
            flags.append(int(stored is not matrix))
            operands += [self.driver.upload(stored), stored.shape[1]]
        one, zero = byref(c_float(1)), byref(c_float(0))
        sizes = columns, rows, inner
        self.arguments = (handle, *flags, *sizes, one, *operands, zero, self.output, columns)
        self.sgemm = cublas.cublasSgemm_v2
        self.calls = int(
            np.clip(TURN_FLOPS / (2 * rows * columns * inner), FEWEST_CALLS, MOST_CALLS)
        )
        self.run(1)
        _verify(self.values(), left, right)

    def run(self, calls: int) -> None:
        sgemm, arguments = self.sgemm, self.arguments
        for _ in range(calls):
            status = sgemm(*arguments)
            if status:
                _check("cublasSgemm", status)
        self.driver.call("cuCtxSynchronize")

    def values(self) -> Any:
        return self.driver.download(self.output, self.shape)


def setup(context: Any) -> Product:
    if context.device != "gpu":
        raise NotImplementedError("cuBLAS runs only on a GPU.")
    arguments = context.arguments
    rows, inputs, outputs = map(int, arguments["shape"].split("x"))
    operands = _operands(arguments["product"], rows, inputs, outputs)
    return Product(_load(arguments["library"]), *operands)


def turn(product: Product) -> int:
    product.run(product.calls)
    return product.calls


def sample(context: Any) -> Any:
    return setup(context).values()[:SAMPLE_ROWS]


def _operands(product: str, rows: int, inputs: int, outputs: int) -> tuple[Any, Any]:
    def drawn(*shape: int) -> Any:
        return generator.standard_normal(shape, dtype=np.float32)

    generator = np.random.default_rng(SEED)
    if product == "forward":
        return drawn(rows, inputs), drawn(outputs, inputs).T
    if product == "data-gradient":
        return drawn(rows, outputs), drawn(outputs, inputs)
    return drawn(rows, outputs).T, drawn(rows, inputs)


def _verify(values: Any, left: Any, right: Any) -> None:
    """Freivalds' test: every value counts, at the cost of three products with a vector."""
    vector = np.random.default_rng(SEED).choice([-1.0, 1.0], values.shape[1])
    wanted = left @ (right @ vector)
    error = np.abs(values @ vector - wanted).max() / np.sqrt(left.shape[1] * len(vector))
    if not error < TOLERANCE:
        raise RuntimeError(f"This cuBLAS gives wrong values (relative error {error:.2g}).")


def _check(function: str, status: int) -> None:
    if status:
        name = STATUSES.get(status, status)
        advice = "Free the GPU's memory." if name == "ALLOC_FAILED" else MISFIT
        raise RuntimeError(f"{function} failed with {name}. {advice}")


def _load(library: str) -> Any:
    # Half of cuBLAS is in libcublasLt. Loading the copy beside it first keeps any other away.
    path = Path(library)
    beside = path.with_name(path.name.replace("libcublas", "libcublasLt", 1))
    if beside != path and beside.exists():
        ctypes.CDLL(str(beside))
    return ctypes.CDLL(library)


def _describe(library: str) -> dict[str, Any]:
    about: dict[str, Any] = {}
    try:
        cublas, parts = _load(library), [c_int(), c_int(), c_int()]
        for index, part in enumerate(parts):  # library_types.h: major, minor and patch level
            _check("cublasGetProperty", cublas.cublasGetProperty(index, byref(part)))
        about["version"] = ".".join(str(part.value) for part in parts)
        Product(cublas, *_operands("forward", 8, 16, 24))
    except (OSError, AttributeError, RuntimeError) as error:
        about["problem"] = str(error)
    return about


if __name__ == "__main__":
    print("\n" + json.dumps(_describe(sys.argv[1])))
