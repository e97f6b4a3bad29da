"""One of ``explain``'s rules as a term, for a sharp corner that curves can only round off."""

from math import exp

import numpy as np

from fourfold.inputs.tables.signals import evenly
from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.model import Source
from fourfold.miners.statistics.additive import Link
from fourfold.miners.statistics.family import Family

_ROWS = 2**12


def best_rule(fit: Fit, names: list[str]) -> tuple[Source, float] | None:
    """The rule on two or three of some columns that best explains what a fit leaves.

    It comes with the number of rules that it was chosen from.
    """
    from fourfold.miners.explain.baseline import Baseline, Cases  # Slow to import.
    from fourfold.miners.explain.features import Features
    from fourfold.miners.explain.search import RuleSearch

    sample, table, is_label = fit.sample, fit.sample.table, fit.link is Link.LOGIT
    some = np.arange(len(sample)) if is_label else evenly(len(sample), _ROWS)
    weights, expected = sample.weights[some], fit.expected[some]
    features = Features(table, [table.schema[x] for x in names], np.zeros(0), ())
    search = RuleSearch(
        features, Cases(sample.rows[some], weights, sample.outcome[some], expected, is_label)
    )
    search.start_from(Baseline(weights, {}, expected))
    rule = search.best()
    if len({x.feature for x in rule}) < 2:
        return None
    return Source(features.rule(rule)), exp(
        sum(features.costs[x.feature] + Family().log_level for x in rule)
    )
