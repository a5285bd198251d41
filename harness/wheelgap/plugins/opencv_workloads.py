"""The workloads of OpenCV's Python wheels."""

import functools
import re
from pathlib import Path

from wheelgap.plugin import BadInput, Workload
from wheelgap.plugins import images

_ARGUMENTS = {"size": 224, "opencv_threads": 1}


def _read_arguments(workload: str, arguments: dict[str, str]) -> dict[str, int]:
    for name, text in arguments.items():
        if name not in _ARGUMENTS:
            raise BadInput(f"{workload} takes {', '.join(_ARGUMENTS)}, not {name}.")
        # To OpenCV, 0 means no pool, and a negative number its own default.
        pattern = r"[+-]?[0-9]{1,9}" if name == "opencv_threads" else r"\+?0*[1-9][0-9]{0,8}"
        if not re.fullmatch(pattern, text.strip()):
            raise BadInput(f"{name} takes whole numbers from 1 up, not '{text}'.")
    return _ARGUMENTS | {name: int(text) for name, text in arguments.items()}


def _workload(name: str, ladder: tuple[str, ...] = (), *, is_default: bool = False) -> Workload:
    return Workload(
        name,
        Path(__file__).with_name("workloads") / "cv2_images.py",
        package="cv2",
        is_default=is_default,
        item="image",
        data=images.KIND,
        cpu_only=True,
        ladder=ladder,
        read_arguments=functools.partial(_read_arguments, name),
    )


WORKLOADS = (
    _workload("cv2-decode"),
    _workload("cv2-input", ("decode", "crop and resize", "colour", "normalize"), is_default=True),
)
