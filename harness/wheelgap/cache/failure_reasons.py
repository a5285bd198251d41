"""Why one piece of a long job failed, so that the other pieces can go on."""

import traceback

from wheelgap import cache
from wheelgap.errors import WheelgapError
from wheelgap.system import disk
from wheelgap.system.secrets import redact


def reason(error: Exception, piece: str) -> str:
    """A known error's message. Any other is a fault of wheelgap's, and its traceback is logged."""
    if isinstance(error, WheelgapError):
        return redact(str(error))
    if disk.says_full(error):
        return str(disk.full(error, cache.root()))
    if isinstance(error, OSError) and disk.is_refusal(error, cache.root()):
        return str(disk.unwritable(error, cache.root()))
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        return redact(f"{error.strerror or error}{where}")
    try:
        log = cache.new_log(cache.key(f"fault-{piece}"))
        log.write_text(redact("".join(traceback.format_exception(error))), errors="replace")
        where = f"Log: {log}"
    except (OSError, WheelgapError) as trouble:
        where = f"No log could be written: {trouble}"
    return redact(f"wheelgap failed unexpectedly: {error!r}\n  {where}")
