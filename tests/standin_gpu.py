"""Stand-ins for the NVIDIA driver, cuBLAS, nsys, PyTorch and a CUDA MXNet.

They compute on the CPU and make up their times, so no GPU figure is theirs.
"""

import os
import shutil
import sys
from pathlib import Path

from tests.nvidia import UUID, cuda_library
from tests.toolchain import compile_library
from tests.wheels import build_wheel

NAME = "Stand-in (no GPU)"
_SOURCES = Path(__file__).parent / "gpu/standins"

_SMI = f"""#!{sys.executable} -IS
import sys
known = dict(name={NAME!r}, driver_version="550.54.15", compute_cap="7.0", index="0")
known.update({{"uuid": {UUID!r}, "clocks.sm": "1"}})
print(", ".join(known.get(f, "[N/A]") for f in sys.argv[1].partition("=")[2].split(",")))
"""

# Device memory is the heap. As on a GPU, work is only queued until the context is synchronised.
_DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static int started, current, pushed;
long queued_us, fault;
int cuInit(unsigned flags) { started = !getenv("STANDIN_NO_DEVICE"); return started ? 0 : 100; }
int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR_NO_DEVICE"; return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return started ? 0 : 3; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 0x11, 16); return device != 7; }
int cuDeviceGetAttribute(int *value, int which, int on) { *value = which == 75 ? 7 : 0; return 0; }
int cuDevicePrimaryCtxGetState(int device, int *flags, int *active) { *active = current; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 7; return !started; }
int cuDevicePrimaryCtxRetain(void **found, int device) { *found = &current; return device != 7; }
int cuCtxSetCurrent(void *context) { current = context == &current; return !current; }
int cuCtxPushCurrent_v2(void *context) { return pushed++ || context != &current; }
int cuCtxPopCurrent_v2(void **context) { return !pushed--; }
int cuCtxSynchronize(void) { usleep(queued_us); queued_us = 0; return current ? fault : 201; }
int cuMemAlloc_v2(void **address, size_t size) { *address = malloc(size); return !current; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
static int said(const char *word) { puts(word); fflush(stdout); return !current; }
static FILE *launches;
int cuProfilerStart(void) {
    if (getenv("STANDIN_LAUNCHES")) launches = fopen(getenv("STANDIN_LAUNCHES"), "w");
    return said("capture-on");
}
int cuProfilerStop(void) {
    if (launches) fclose(launches), launches = 0;
    return said("capture-off");
}
void standin_launch(const char *name, long us) {
    queued_us += us;
    if (launches) fprintf(launches, "%ld %s\\n", us, name);
}
"""

# BLAS's sgemm: column-major, with its checks of the leading dimensions.
_CUBLAS = """
#include <dlfcn.h>
static void (*launch)(const char *, long);
int cublasGetProperty(int kind, int *value) { *value = (int[]){VERSION}[kind]; return 0; }
int cublasCreate_v2(void **handle) {
    *handle = launch = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "standin_launch");
    return CREATE_STATUS;
}
int cublasSgemm_v2(void *handle, int ta, int tb, int m, int n, int k, float *alpha,
                   float *a, int lda, float *b, int ldb, float *beta, float *c, int ldc) {
    if (handle != launch) return 1;
    if (lda != (ta ? k : m) || ldb != (tb ? n : k) || ldc != m || *beta) return 7;
    for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        float sum = 0;
        for (int l = 0; l < k; l++)
            sum += a[ta ? l + i * lda : i + l * lda] * b[tb ? j + l * ldb : l + j * ldb];
        c[i + j * ldc] = *alpha * sum;
    }
    c[m * n - 1] += ERROR;
    launch("volta_sgemm_128x64", (tb ? NT_US : 50) + n * n / 4);
    return 0;
}
"""


def install(folder, monkeypatch):
    """Put a stand-in nvidia-smi and driver where this process and its workers find them."""
    program(folder / "nvidia-smi", _SMI)
    compile_library(folder / "libcuda.so.1", _DRIVER, "-Wl,-soname,libcuda.so.1")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def cublas(folder, version="10.0.130", *flags, nt_us=50, error=0, create_status=0):
    """A call takes 50 µs, or `nt_us` in that layout, and more with many rows.

    `error` is added to one value.
    """
    macros = {"NT_US": nt_us, "ERROR": error, "CREATE_STATUS": create_status}
    macros["VERSION"] = version.replace(".", ",")
    defined = [f"-D{name}={value}" for name, value in macros.items()]
    return compile_library(folder / f"libcublas.so.{version}", _CUBLAS, *defined, "-ldl", *flags)


def nsys(folder):
    program(
        folder / "nsys", f"#!{sys.executable} -IS\n{(_SOURCES / 'standin_nsys.py').read_text()}"
    )


def pytorch(folder):
    """Write the package `torch` into a folder that Python imports from."""
    for name, source in _package("torch").items():
        program(folder / name, source.read_text())
    compile_library(folder / "torch/libtorch_cuda.so", "int x;")


def mxnet(folder, release):
    """A wheel that hands its work to `release`, the wheel of an MXNet for the CPU."""
    shutil.unpack_archive(release, folder / "release", "zip")
    files = _package("mxnet") | {"mxnet/release": str(folder / "release")}
    # As a CUDA wheel does, it holds code for the GPU and asks for the driver.
    files["mxnet/libkernels.so"] = cuda_library(folder / "libkernels.so", ["libcuda.so.1"])
    needs = [f"Requires-Dist: {each}" for each in ("numpy<2", "requests")]
    return build_wheel(folder, files, name="mxnet", version="1.9.1+standin.no.gpu", metadata=needs)


def _package(name):
    return {
        f"{name}/__init__.py": _SOURCES / f"standin_{name}.py",
        "standin_device.py": _SOURCES / "standin_device.py",
    }
