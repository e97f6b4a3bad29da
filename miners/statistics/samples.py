"""The samples that the searches for drivers and causes work on, and their outliers."""

import numpy as np

from fourfold.runtime.arrays import Floats

SEARCHED_ROWS = 2**14
"""The rows of a search or a test in a long table: enough to show a correlation of 0.05."""
PILOT_ROWS = 2**12
"""The rows of a rough first estimate. They place a quantile to within a percentile."""
FINALISTS = 3
"""So many of the candidates that lead in a sample are tried on all rows. Chance may have put the
best one second or third, and each costs a fit."""
TAIL = 0.005
"""The share of the rows at either end of a column that may be outliers. With less, a few wild
readings set its range. With more, a curve ends before the rare values that matter."""


def fences(values: Floats) -> tuple[float, float]:
    """The limits for winsorising: as far beyond the quantiles at the tails as those lie apart."""
    ordered, spare = np.sort(values), max(1, int(TAIL * len(values)))
    low, high = float(ordered[spare]), float(ordered[-1 - spare])
    return (2 * low - high, 2 * high - low) if low < high else (-np.inf, np.inf)
