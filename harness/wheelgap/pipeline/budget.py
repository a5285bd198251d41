"""One budget of measuring time, shared out among a run's timings as they start.

It counts the time spent on all hosts together, so a cluster samples as much as one machine, sooner.
"""

import threading
from collections.abc import Sequence

# However far the others ran over, a timing keeps this part of an even share.
_LEAST_PART = 0.5


class Budget:
    """Timings go by their places in the plan. A share is held until `spent` says what it used."""

    def __init__(self, seconds: float, timings: int) -> None:
        self._seconds, self._timings = seconds, timings
        self._held: dict[int, float] = {}
        self._lock = threading.Lock()

    def share(self, places: Sequence[int]) -> float:
        """The seconds in which to time and explain these. What others left over passes on."""
        with self._lock:
            left = self._seconds - sum(self._held.values())
            least = _LEAST_PART * self._seconds / self._timings
            each = max(left / (self._timings - len(self._held)), least)
            self._held |= dict.fromkeys(places, each)
        return each * len(places)

    def give_back(self, places: Sequence[int]) -> None:
        """For timings that start again, since their worker was lost."""
        with self._lock:
            self._held = {at: seconds for at, seconds in self._held.items() if at not in places}

    def spent(self, places: Sequence[int], seconds: float) -> None:
        with self._lock:
            self._held |= dict.fromkeys(places, seconds / len(places))
