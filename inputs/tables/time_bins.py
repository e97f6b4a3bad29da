"""Where to cut times into bins: if possible at the start of a year, month, day or hour."""

import numpy as np

from fourfold.inputs.tables.binning import Distribution


def time_cuts(distribution: Distribution, bins: int) -> tuple[float, ...]:
    """Equal-frequency cuts: the roundest moment within a quarter of a bin of each quantile."""
    cuts = []
    for i in range(1, bins if len(distribution.values) > 1 else 0):
        first, middle, last = (
            distribution.values[distribution.position((i + x) / bins)] for x in (-0.25, 0, 0.25)
        )
        starts = (
            float(
                (np.datetime64(int(middle), "s").astype(f"M8[{unit}]") + later)
                .astype("M8[s]")
                .astype(np.int64)
            )
            for unit in "YMDhm"
            for later in (0, 1)
        )
        cuts.append(next((x for x in starts if first <= x <= last), float(middle)))
    return distribution.without_empty_bins(cuts)
