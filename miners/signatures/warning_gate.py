"""Which predictions become warnings: one at a time for a target, and within a budget."""

from collections.abc import Hashable
from math import inf


class WarningGate:
    """Decides on predictions, which it must get in order of time, as it must their outcomes.

    ``budget`` is in false warnings for each ``day``. A warning counts against it until it is a hit.
    """

    def __init__(self, budget: float | None, day: int) -> None:
        self._budget, self._day = budget, day
        self._busy_until: dict[Hashable, float] = {}
        self._spent = 0
        self.start: int | None = None
        """When the log began."""
        self.merged = self.held_back = 0

    def admits(self, subject: Hashable, time: int) -> bool:
        """Whether to warn of a subject, which is a target in a sequence."""
        if time <= self._busy_until.get(subject, -inf):
            self.merged += 1
            return False
        days = (time - (time if self.start is None else self.start)) / self._day
        if self._budget is not None and self._spent + 1 > max(1, self._budget * max(1, days)):
            self.held_back += 1
            return False
        self._busy_until[subject], self._spent = inf, self._spent + 1
        return True

    def settle(self, subject: Hashable, time: int, is_hit: bool) -> None:
        self._busy_until[subject], self._spent = time, self._spent - is_hit
