"""The newest NumPy that an MXNet wheel works with, found by trying: declared bounds are wrong."""

import re
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelgap.plugin import cache, installed, newest_working, progress

# The last release of each NumPy series that has wheels for this Python, and the bound it earns.
_PYTHON = "3.9"
_RELEASES = {
    "1.19.5": "1.20",
    "1.20.3": "1.21",
    "1.21.6": "1.22",
    "1.22.4": "1.23",
    "1.23.5": "1.24",
    "1.24.4": "1.25",
    "1.25.2": "1.26",
    "1.26.4": "2",
}
_FIRST_NUMPY_FOR_PYTHON_3_12 = Version("1.26")
_TRIAL = "import mxnet as mx; assert (mx.nd.ones(3) * 2).asnumpy().sum() == 6"


def find(wheel: Path) -> str:
    """The first NumPy series to keep out, such as "1.24". Raises `BuildFailed` if none works."""

    def fill(folder: Path) -> None:
        with progress.step(f"Trying NumPy releases with {wheel.name}"):
            release = newest_working(
                wheel,
                _TRIAL,
                "NumPy",
                list(_RELEASES),
                python=_PYTHON,
                beside=["requests"],
                library_path=installed.libraries(wheel).folders,
            )
        (folder / "below").write_text(_RELEASES[release])

    name = cache.key("numpy-bound", cache.sha256(wheel), _RELEASES, _TRIAL)
    return (cache.entry("trials", name, fill) / "below").read_text()


def declare(headers: str, below: str) -> str:
    """METADATA's fields, with this upper bound on NumPy in place of the declared one."""

    def rewrite(line: re.Match[str]) -> str:
        requirement = Requirement(line[1])
        kept = [str(part) for part in requirement.specifier if part.operator in (">", ">=", "!=")]
        requirement.specifier = SpecifierSet(",".join([*kept, f"<{below}"]))
        return f"Requires-Dist: {requirement}"

    headers = re.sub(r"(?mi)^Requires-Dist: (numpy(?![\w.-]).*)", rewrite, headers)
    # Otherwise pip would try to compile an old NumPy there, and fail with no word of why.
    is_old = Version(below) <= _FIRST_NUMPY_FOR_PYTHON_3_12
    if is_old and not re.search("(?m)^Requires-Python:", headers):
        headers = re.sub(r"(?m)^Version: .*", r"\g<0>\nRequires-Python: <3.12", headers)
    return headers
