"""Libraries that wheels leave to the machine: drivers, runtimes and the desktop's."""

import re
from collections.abc import Iterator

from wheelgap.plugin import Answer, Defect, Library, MachineLibraries, Rule, Subject, listed, scope

# manylinux lets a wheel rely on these, and servers lack them.
_DESKTOP = re.compile(r"lib(GL|X11|Xext|Xrender|ICE|SM|(glib|gobject|gthread)-2\.0)\.so")


def _desktop_library(subject: Subject) -> Iterator[Answer]:
    needs = [
        (need.name, binary.file)
        for binary in scope.analysed(subject)
        if binary.use == "main"
        for need in binary.needed
        if need.resolution == "system" and _DESKTOP.match(need.name)
    ]
    if needs:
        files = tuple(dict.fromkeys(file for _, file in needs))
        yield Defect(
            "warning",
            f"Its main module needs {listed(sorted(name for name, _ in needs), 9)}, through "
            f"{listed(files, 3)}. The tag allows that, but servers and slim containers lack such "
            "libraries, and there the import fails with 'cannot open shared object file'.",
            "Move the code that needs a desktop into a module that is imported on demand, or "
            "publish a headless wheel as well.",
            files,
        )
    yield from scope.unread(subject)


LIBRARY = Library(
    "system",
    rules=(Rule("desktop-library", _desktop_library, "wheel", rank=190),),
    machine_libraries=(
        MachineLibraries("driver", r"OpenCL|vulkan|EGL|ze_loader", "GPU"),
        MachineLibraries("runtime", r"tbb\w*|mpi\w*|jvm|ibverbs|rdmacm|amdhip64"),
        MachineLibraries("window system", r"xcb|wayland-client"),
    ),
)
