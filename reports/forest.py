"""Odds ratios and their intervals on one logarithmic axis."""

from dataclasses import dataclass
from math import exp, log

from fourfold.kb.ranking import HANDFUL
from fourfold.kb.sites.pooling import Z
from fourfold.reports.compared import ComparedPattern


@dataclass(frozen=True)
class Interval:
    odds_ratio: float
    positions: list[float]
    """Of its lower end, its middle and its upper end, from 0 to 100."""


@dataclass(frozen=True)
class Forest:
    sites: dict[int, Interval]
    pooled: Interval | None
    one: float
    """The position of the odds ratio 1."""


def plot(row: ComparedPattern) -> Forest:
    effects = row.effects
    if len(effects) > 2 * HANDFUL + 2:
        ranked = sorted(effects, key=effects.__getitem__, reverse=True)
        effects = {i: effects[i] for i in ranked[:HANDFUL] + ranked[-HANDFUL:]}
    ends = {i: [x + k * Z * error for k in (-1, 0, 1)] for i, (x, error) in effects.items()}
    whole = row.comparison
    pooled = [log(x) for x in (whole.odds_ratio_from, whole.odds_ratio, whole.odds_ratio_to) if x]
    values = [0.0, *pooled, *(x for interval in ends.values() for x in interval)]
    low, high = min(values) - 0.3, max(values) + 0.3

    def interval(logs: list[float]) -> Interval:
        return Interval(exp(logs[1]), [round(100 * (x - low) / (high - low), 1) for x in logs])

    sites = {i: interval(x) for i, x in ends.items()}
    return Forest(
        sites, interval(pooled) if len(pooled) == 3 else None, interval([0, 0]).positions[0]
    )
