"""Installs a running build's requirements from the user's index.

A backend names some of them only once it runs, inside conda-build. The recipe asks for them
through a folder, so the index's settings and credentials never enter the build: it writes `asked`,
waits until that file is gone, and stops if `failed` is there.
"""

import contextlib
import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from wheelgap import cache
from wheelgap.builders import pins
from wheelgap.environments import installer
from wheelgap.errors import BuildFailed, ToolFailed

# Their name among a wheel's pins.
PINS = "wheel.requirements"
_POLL_SECONDS = 0.05


def as_pins(versions: Mapping[str, str]) -> list[str]:
    """Versions by name as pins in conda's form, such as "cython 3.0.11 pypi"."""
    return [f"{name} {version} pypi" for name, version in sorted(versions.items())]


@contextlib.contextmanager
def served(name: str) -> Iterator[Path]:
    """The folder to ask in, during the block. A failure to install replaces the build's error."""
    constraints = ["{}=={}".format(*pin.split()) for pin in pins.of(PINS)]
    ended, failures = threading.Event(), list[Exception]()

    def serve(folder: Path) -> None:
        while not ended.wait(_POLL_SECONDS):
            if (asked := folder / "asked").exists():
                try:
                    _install(name, constraints, folder, **json.loads(asked.read_bytes()))
                except Exception as error:
                    failures.append(error)
                    (folder / "failed").touch()
                asked.unlink(missing_ok=True)

    with cache.scratch() as folder:
        threading.Thread(target=serve, args=[folder], daemon=True).start()
        try:
            yield folder
        except ToolFailed:
            if failures:
                raise failures[0] from None
            raise
        finally:
            ended.set()


def _install(
    name: str, constraints: Sequence[str], folder: Path, python: str, requirements: Sequence[str]
) -> None:
    try:
        wanted = [str(Requirement(text)) for text in requirements]
    except InvalidRequirement as error:
        raise BuildFailed(f"{name} has a build requirement that is not valid:\n{error}") from None
    if wanted:
        (folder / "constraints.txt").write_text("\n".join(constraints))
        installer.install(
            Path(python),
            *wanted,
            *(["--constraints", (folder / "constraints.txt").as_uri()] if constraints else []),
            what=f"Installing the build requirements of {name}",
            log=cache.new_log(f"requirements-{name}"),
        )
