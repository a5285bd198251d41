"""The flags that stand for `lto` and `pgo`, for each compiler."""

from typing import Literal

# The build that counts what runs, and the one that is guided by those counts.
Stage = Literal["generate", "use"]

LLVM_PROFILE = "llvm.profdata"
# Cargo must know of it, since it decides which crates carry bitcode.
CARGO_LTO = {"CARGO_PROFILE_RELEASE_LTO": "fat", "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "1"}
LTO = {"gcc": ("-flto=auto",), "clang": ("-flto",)}
_GCC_USE = (
    "-fprofile-use",
    "-fprofile-correction",  # threads lose counts
    "-fprofile-partial-training",  # or code that the training missed is optimised for size
    "-Wno-missing-profile",
)


def pgo(compiler: str, stage: Stage | None, folder: str) -> tuple[str, ...]:
    """The flags of "gcc", "clang" or "rust" at a stage. LLVM's merged profile is in `folder`.

    GCC looks for a file of counts under the name of each object, which is the caller's affair.
    """
    if not stage:
        return ()
    if compiler == "gcc":
        return _GCC_USE if stage == "use" else ("-fprofile-generate",)
    path = f"{folder}/{LLVM_PROFILE}" if stage == "use" else folder
    return (f"-{'C' if compiler == 'rust' else 'f'}profile-{stage}={path}",)
