"""Traces the GPU with PyTorch's profiler, inside a worker that has imported PyTorch."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from torch import profiler  # type: ignore[import-not-found]

_WARNINGS = "2"  # among Kineto's log levels


def record(work: Callable[[], Any], path: str) -> Any:
    """Write a trace of one call of `work`, and return that call's result."""
    # Kineto reads this when the first profile starts. Without it, it drops events in silence.
    os.environ["KINETO_LOG_LEVEL"] = _WARNINGS
    # CUPTI starts up during a first call, which is left out.
    steps = profiler.schedule(wait=0, warmup=1, active=1, repeat=1)
    with profiler.profile(activities=[profiler.ProfilerActivity.CUDA], schedule=steps) as tracing:
        work()
        tracing.step()
        done = work()
    tracing.export_chrome_trace(path)
    return done
