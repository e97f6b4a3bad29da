"""Sites' levels side by side: each site's gap, and how much of it its conditions account for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
import scipy

from fourfold.grammar.schema import name_key
from fourfold.kb.sites.conditions import adjust
from fourfold.miners.statistics.family import Family
from fourfold.ontology.comparisons import ComparedLevel, SiteGap
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import Level, Report
from fourfold.ontology.resources import rounded
from fourfold.runtime.arrays import Floats


def compared_levels(iri: str, reports: Sequence[Report]) -> tuple[ComparedLevel, ...]:
    """The levels that several sites have: targets first, then those in which sites differ most.

    The reports have theirs in shared terms.
    """
    by_text = defaultdict[str, dict[str, Level]](dict)
    for report in reports:
        for level in (x for x in report.levels if x.rows):
            by_text[name_key(level.text)][report.iri] = level
    shared = [x for x in by_text.values() if len(x) > 1]

    def merit(own: Mapping[str, Level], differs: bool) -> tuple[bool, bool, float]:
        levels = list(own.values())
        is_effect = any(x.strata for x in levels)
        return any(x.is_target for x in levels), differs, _between(levels) * (1 + is_effect)

    tested = zip(shared, _differ([list(x.values()) for x in shared]), strict=True)
    ranked = enumerate(sorted(tested, key=lambda x: merit(*x), reverse=True), 1)
    return tuple(_compared(f"{iri}/level/{i}", i, *x) for i, x in ranked)


def _columns(levels: Sequence[Level]) -> Floats:
    """Rows, means, deviations and errors."""
    return np.array([(x.rows, x.mean, x.deviation, max(x.error, 1e-100)) for x in levels]).T


def _between(levels: Sequence[Level]) -> float:
    """The share of the variance that lies between the sites."""
    rows, means, deviations, _ = _columns(levels)
    between = rows @ (means - np.average(means, weights=rows)) ** 2
    return float(between / max(between + rows @ deviations**2, 1e-300))


def _scores(rows: Floats, means: Floats, errors: Floats) -> Floats:
    """Each site's gap from the mean of all rows, in standard errors."""
    shares = rows / rows.sum()
    variances = (1 - 2 * shares) * errors**2 + shares**2 @ errors**2
    return np.asarray(np.abs(means - shares @ means) / np.sqrt(variances))


def _differ(compared: Sequence[Sequence[Level]]) -> list[bool]:
    """Whether the sites differ on each attribute, by Benjamini and Hochberg's procedure."""
    log_p = np.log(np.array(list(map(_p_value, compared))).clip(1e-300))
    return list(map(bool, Family(len(compared)).step_up(log_p) <= Family().log_level))


def _p_value(levels: Sequence[Level]) -> float:
    """The p-value of Cochran's Q or of the most outlying site, with Bonferroni's correction."""
    rows, means, _, errors = _columns(levels)
    q = ((means - np.average(means, weights=errors**-2)) ** 2) @ errors**-2
    by_one = Family(len(levels)).adjusted(
        scipy.special.chdtrc(1, _scores(rows, means, errors).max() ** 2)
    )
    return float(Family(2).adjusted(min(by_one, scipy.special.chdtrc(len(levels) - 1, q))))


def _compared(iri: str, rank: int, own: Mapping[str, Level], differs: bool) -> ComparedLevel:
    levels = list(own.values())
    rows, means, _, own_errors = _columns(levels)
    overall, (causes, explained, errors) = float(np.average(means, weights=rows)), adjust(levels)
    known, is_apart = ~np.isnan(explained), np.zeros(len(levels), np.bool_)
    if causes:
        scores = _scores(rows[known], (means - explained)[known], errors[known].clip(1e-100))
        is_apart[known] = scores >= Family(int(known.sum())).critical_z
    frame = pl.DataFrame(
        {
            "report": list(own),
            "level": [x.iri for x in levels],
            "gap": means - overall,
            "beyond_chance": differs
            & (_scores(rows, means, own_errors) >= Family(len(levels)).critical_z),
            "explained": pl.Series(explained, nan_to_null=True),
            "adjusted_beyond_chance": pl.Series(is_apart).set(pl.Series(~known), None),
        }
    )
    frame = frame.sort("gap", descending=True, maintain_order=True).with_row_index("rank", 1)
    frame = frame.with_columns(iri=f"{iri}/" + pl.col("rank").cast(pl.String))
    return ComparedLevel(
        iri=iri,
        rank=rank,
        text=levels[0].text,
        label=levels[0].label,
        unit=None if levels[0].is_share else levels[0].attribute.unit,
        mean=rounded(overall),
        between_sites=rounded(_between(levels)),
        beyond_chance=differs,
        causes=tuple(causes),
        gaps=FindingTable(SiteGap, frame).published(),
    )
