"""Wheel to fingerprint: ELF files, ldd, auditwheel, embedded components and device code.

Each name here is imported on first use, so that `wheelgap.plugins` can import the light modules.
"""

from typing import TYPE_CHECKING

from wheelgap import lazy_imports

__all__ = ["Change", "Component", "Fingerprint", "analyse", "diff", "fingerprint", "unpack"]

if TYPE_CHECKING:
    from wheelgap.introspect.changes import diff
    from wheelgap.introspect.inspection import analyse, fingerprint
    from wheelgap.introspect.model import Change, Component, Fingerprint
    from wheelgap.wheelfile.archive import unpack
else:
    _HOMES = {
        "unpack": "wheelfile.archive",
        "diff": "introspect.changes",
        "analyse": "introspect.inspection",
        "fingerprint": "introspect.inspection",
        "Change": "introspect.model",
        "Component": "introspect.model",
        "Fingerprint": "introspect.model",
    }
    __getattr__ = lazy_imports.getter(_HOMES)
