"""The signatures and versions of the CUDA runtime, cuBLAS, cuDNN and NCCL."""

from typing import TYPE_CHECKING

from wheelgap.plugin import Family, Reading, Returned, Signature, Text, dotted, in_soname

if TYPE_CHECKING:
    from wheelgap.plugin import Image

# test %rdi,%rdi; je; movl $VERSION,(%rdi), and after the version: xor %eax,%eax; ret
_STORES_VERSION, _RETURNS_SUCCESS = bytes.fromhex("4885ff740bc707"), bytes.fromhex("31c0c3")
# From CUDA 11 on, a soname stays the same through all minor releases.
_CUDA_RELEASE = in_soname(r"\.so\.((?:\d|10)\.\d+|\d+)")


def _decimal(number: int) -> tuple[int, int, int]:
    """NVIDIA's packed versions, which went from one digit for the minor to two."""
    scale = 1000 if number < 10000 else 10000
    return number // scale, number % scale // 100, number % 100


def _version_of_cuda_runtime(image: "Image") -> Reading:
    """The body of cudaRuntimeGetVersion, which has no symbol where the runtime is static."""
    found = set()
    for offset in image.find_in_code(_STORES_VERSION) if image.elf.architecture == "x86_64" else ():
        start = offset + len(_STORES_VERSION)
        number = int.from_bytes(image.elf.data[start : start + 4], "little")
        plausible = 8000 <= number < 20000 and number % 1000 in range(0, 100, 10)
        if plausible and image.elf.data[start + 4 : start + 7] == _RETURNS_SUCCESS:
            found.add(number)
    if len(found) != 1:
        return None
    (number,) = found
    return dotted(number // 1000, number % 1000 // 10), f"cudaRuntimeGetVersion gives {number}"


_CUDA = Signature(
    "cuda",
    r"libcudart",
    marks=(
        (
            b"CUDA driver version is insufficient for CUDA runtime version",
            b"cudaErrorInsufficientDriver",
            b"libcuda.so.1",
        ),
    ),
    function="cudaRuntimeGetVersion",
    versions=(_version_of_cuda_runtime,),
    release=_CUDA_RELEASE,
    prefixes=("cudaMalloc", "cudaMemcpy", "cudaLaunch"),
)
_CUBLAS = Signature(
    "cublas",
    r"libcublas(Lt)?",
    marks=(
        (b" cuBLAS (v", b"CUBLAS_LOGINFO_DBG"),
        (b"CUBLASLT_LOG_LEVEL", b"CUBLASLT_LOG_MASK", b"cublasLtMatmulAlgoGetHeuristic"),
    ),
    function="cublasCreate_v2",
    versions=(Returned("cublasLtGetVersion", _decimal),),
    release=_CUDA_RELEASE,
    prefixes=("cublas",),
)
_CUDNN = Signature(
    "cudnn",
    r"libcudnn\w*",
    marks=((b"CuDNN (v%zu", b"function %s() called:"),),
    function="cudnnGetVersion",
    versions=(Returned("cudnnGetVersion", _decimal),),
    release=in_soname(r"\.so\.(\d[\d.]*)"),
    prefixes=("cudnn",),
)
_NCCL = Signature(
    "nccl",
    r"libnccl",
    marks=((b"NCCL_SOCKET_IFNAME", b"%s:%d:%d [%d] NCCL INFO"),),
    function="ncclCommInitRank",
    versions=(Text(b"+cuda", rb"NCCL version (\d+\.\d+\.\d+)\w*\+cuda[\d.]+"),),
    release=in_soname(r"\.so\.(\d[\d.]*)"),
    prefixes=("nccl",),
)

FAMILIES = (
    Family("cuda", "CUDA runtime", 100, (_CUDA,)),
    Family("cublas", "cuBLAS", 110, (_CUBLAS,)),
    Family("cudnn", "cuDNN", 120, (_CUDNN,)),
    Family("nccl", "NCCL", 130, (_NCCL,)),
)
