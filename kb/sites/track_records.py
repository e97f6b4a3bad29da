"""Each item's verdicts from edition to edition, and their evidence pooled.

The estimate is DerSimonian and Laird's random-effects mean of Fisher's transformation of tau. The
test is Stouffer's, weighted, on z-scores that are never greater than each edition's own test
allows, so pooling does not undo what that has allowed for drift. Only published figures go in.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import atanh, copysign, erfc, inf, sqrt, tanh
from statistics import NormalDist, fmean
from typing import Any

import numpy as np
import scipy

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Frequency, Influence
from fourfold.grammar.judgements import Verdict
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from fourfold.kb.knowledge.grades import AGAINST, FOR, TRUTH, Significance
from fourfold.kb.knowledge.verdicts import phi
from fourfold.kb.sites.beliefs import item_findings
from fourfold.miners.statistics.family import Family
from fourfold.ontology.beliefs import ItemTrial, PooledEvidence
from fourfold.ontology.formulas import InfluencePattern, LeadsToPattern, RulePattern
from fourfold.ontology.iris import digest, part_iri
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Pattern, Report, TrackRecord
from fourfold.ontology.resources import Iri, rounded
from fourfold.runtime.arrays import Floats

MAX_TRIALS = 60
"""The editions that a track record reaches back: five years of months, or over a year of weeks."""

_MOST_TAU, _LEAST_ERROR = 0.999, 0.001
"""These keep the weights finite where a link is perfect, or its interval is rounded to a point."""


def track_records(
    report: Report, before: Report | None = None, has_dated_table: bool | None = None
) -> tuple[TrackRecord, ...]:
    """Those of the edition ``before``, with the verdicts of a report as it is published.

    The period of a site with a log may be the log's alone, unless it ``has_dated_table``.
    """
    edition, found = report.edition or 1, dict[str, TrackRecord]()
    for own in track_records_of(before) if before else ():
        if trials := tuple(x for x in own.trials if edition - MAX_TRIALS < x.rank < edition):
            found[own.text] = replace(own, trials=trials)
    is_dated = report.data_set.events is None if has_dated_table is None else has_dated_table
    for x in item_findings(report):
        text = tracked_text(x.pattern, x.line)
        own = found.get(text) or TrackRecord(iri="", text=text, pattern=x.pattern, trials=())
        trials = own.trials
        if x.verdict not in (Verdict.NOT_TESTED, Verdict.TOO_FEW_ROWS) and not x.counted_in:
            trials += (_trial(x, report, is_dated),) * all(y.rank < edition for y in trials)
        sources = (*own.sources, *filter(None, [x.source]))
        found[text] = replace(own, pattern=x.pattern, trials=trials, sources=sources)
    return tuple(_placed(x, report.iri) for x in found.values() if x.trials)


def track_records_of(report: Report) -> tuple[TrackRecord, ...]:
    """A report that is no edition, or is of the first release, has only its own verdicts."""
    return report.track_records or track_records(report)


def tracked_text(pattern: Pattern, line: str) -> str:
    """An item's pattern with the thresholds that its verdict depends on."""
    with suppress(FourfoldError):
        if isinstance(formula := parse_item(line).formula, Influence | Frequency):
            return pattern.text
        return show(formula)
    return pattern.text


def _trial(x: ItemFinding, report: Report, has_dated_table: bool) -> ItemTrial:
    period = report.period if has_dated_table or isinstance(x.pattern, LeadsToPattern) else None
    return ItemTrial(
        iri="",
        rank=report.edition or 1,
        year=int(period.end[:4]) if period and period.end[:4].isdecimal() else report.issued.year,
        verdict=x.verdict,
        contradicts=x.is_contradicted,
        brief=x.brief or None,
        period=period,
        **_figures(x),
    )


def _figures(x: ItemFinding) -> dict[str, Any]:
    """What can be pooled of an influence, or of a rule that only says "more often"."""
    factor, p_value = max(1.0, x.design_effect or 1.0), x.p_value
    if p_value is None:
        return {}
    if isinstance(x.pattern, InfluencePattern) and x.tau_low is not None and x.tau_high is not None:
        tau, sign = (x.tau or 0.0) if x.adjusted_tau is None else x.adjusted_tau, x.pattern.sign
        error = (_fisher(x.tau_high) - _fisher(x.tau_low)) / (2 * Family().critical_z)
        most = _z_of(p_value / 2)
        if taus := [y.tau for y in x.instances if y.tau is not None]:
            tau = fmean(taus)  # Its own is the median's, and the greater of two.
    elif x.says_more_often and x.table and x.table.can_compare:
        tau, sign, error = phi(x.table), 1, sqrt(factor / sum(x.table))
        most = max(0.0, _z_of(p_value)) if tau > 0 else inf  # Its test is one-sided.
    else:
        return {}
    tau, error = tanh(_fisher(tau)), max(error, _LEAST_ERROR)
    plain = sign * atanh(tau) / error * sqrt(factor)
    z = copysign(min(abs(plain), most), plain)
    if x.is_confirmed and plain < 0:  # Drift has turned the raw trend round, as the test has seen.
        z = plain = min(most, Family().critical_z)
    elif x.verdict is Verdict.NO_EVIDENCE and abs(z) > Family().critical_z:
        z = plain = 0.0  # The other causes have turned it round, by too little to count.
    found = {"tau": tau, "error": error, "z": z, "plain_z": plain}
    return {name: rounded(value) for name, value in found.items()}


def _fisher(tau: float) -> float:
    return atanh(max(-_MOST_TAU, min(_MOST_TAU, tau)))


def _z_of(tail: float) -> float:
    return inf if tail <= 0 else -inf if tail >= 1 else -NormalDist().inv_cdf(tail)


def _placed(own: TrackRecord, report: str) -> TrackRecord:
    """A track record under a report's IRI, with its evidence pooled."""
    iri = part_iri(report, f"track/{digest(own.text)[:12]}")
    trials = tuple(
        replace(
            x,
            iri=f"{iri}/{x.rank}",
            period=x.period and replace(x.period, iri=part_iri(report, f"period/{x.rank}")),
        )
        for x in own.trials
    )
    return replace(
        own, iri=iri, trials=trials, pooled=pooled_evidence(f"{iri}/pooled", own.pattern, [trials])
    )


def apart(trials: Sequence[ItemTrial]) -> list[ItemTrial]:
    """Those of one site that cannot share rows: the latest, and each earlier one whose period
    overlaps none that is taken. Without dates there is no telling, so only the latest counts."""
    taken = list[ItemTrial]()
    for trial in sorted((x for x in trials if x.z is not None), key=lambda x: -x.rank):
        if all(trial.period and x.period and trial.period.is_apart_from(x.period) for x in taken):
            taken.append(trial)
    return taken


def pooled_evidence(
    iri: str, pattern: Pattern, sites: Iterable[Sequence[ItemTrial]]
) -> PooledEvidence | None:
    """The evidence of some sites' trials, if at least two share no rows.

    It is looked at again after each edition, so Bonferroni's correction counts the editions.
    """
    by_site = list(map(apart, sites))
    if len(trials := [x for own in by_site for x in own]) < 2:
        return None
    taus, errors, *scores = np.array([(x.tau, x.error, x.z, x.plain_z) for x in trials]).T
    effects, family = np.arctanh(taus), Family(max(map(len, by_site)))
    scatter, weights = _scatter_and_weights(effects, errors)
    z, plain = (float(x @ np.sqrt(weights / weights.sum())) for x in scores)
    mean, margin = weights @ effects / weights.sum(), family.critical_z / sqrt(weights.sum())
    p_value, plain_p = (erfc(abs(x) / sqrt(2)) for x in (z, plain))
    scatter_p = float(scipy.special.chdtrc(len(trials) - 1, scatter))
    # Drift that comes back, as a daily cycle does, gives taus more alike than their errors allow.
    recurs = 2 * sum(x.verdict.could_be_drift for x in trials) > len(trials) and Family().passes(
        1 - scatter_p
    )
    grade = Significance(1.0 if recurs or z * plain < 0 else p_value, plain_p, 1.0, family).grade
    is_for = plain > 0
    if isinstance(pattern, RulePattern):
        verdict = TRUTH[grade] if is_for else Verdict.FALSE
    else:
        verdict = (FOR if is_for else AGAINST)[grade]
    return PooledEvidence(
        iri=iri,
        pattern=Iri(pattern.iri),
        trials=tuple(Iri(x.iri) for x in trials),
        verdict=verdict,
        tau=rounded(tanh(mean)),
        tau_low=rounded(tanh(mean - margin)),
        tau_high=rounded(tanh(mean + margin)),
        p_value=rounded(p_value),
        varies=Family().passes(scatter_p),
    )


def _scatter_and_weights(effects: Floats, errors: Floats) -> tuple[float, Floats]:
    """Cochran's Q, and the weights that allow for the variance between trials that it implies."""
    fixed = errors**-2
    scatter = float(fixed @ (effects - np.average(effects, weights=fixed)) ** 2)
    between = (scatter - len(effects) + 1) / max(1e-9, fixed.sum() - fixed @ fixed / fixed.sum())
    return scatter, 1 / (errors**2 + max(0.0, between))
