"""NVIDIA's libraries that wheels leave to the user's machine."""

from wheelgap.gate.machine_libraries import MachineLibraries

MACHINE_LIBRARIES = (
    MachineLibraries("driver", r"cuda|nvidia-[\w-]+|nvcuvid"),
    MachineLibraries(
        "runtime",
        r"cu(dart|blas|blasLt|fft|rand|solver|sparse|sparseLt|pti|file|tensor|dnn\w*)|nccl|npp\w+"
        r"|nv(rtc|jpeg|JitLink|ToolsExt|infer\w*|onnxparser)",
    ),
)
