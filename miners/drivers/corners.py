"""A rule of ``explain`` as a term, for an effect that begins sharply at several thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from math import exp
from typing import NamedTuple

import numpy as np

from fourfold.grammar.schema import Schema
from fourfold.inputs.tables.signals import evenly
from fourfold.miners.drivers.fitting import Fit
from fourfold.miners.drivers.model import Source
from fourfold.miners.drivers.terms import Term
from fourfold.miners.explain.baseline import Baseline, Cases
from fourfold.miners.explain.features import Features
from fourfold.miners.explain.search import RuleSearch
from fourfold.miners.statistics.additive import LinkFunction
from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.samples import PILOT_ROWS


class Corner(NamedTuple):
    source: Source
    choices: float
    """How many rules it was chosen from, for the correction for multiple testing."""
    rest: Fit
    """The fit without the curves that it may replace."""


def is_rule(term: Term) -> bool:
    return not isinstance(term[0].source.side, str)


def best_corner(fit: Fit, names: Sequence[str]) -> Corner | None:
    """The rule on two or three of some columns that best replaces their curves, if there is one."""
    sample, table, is_label = fit.sample, fit.sample.table, fit.link is LinkFunction.LOGIT
    some = np.arange(len(sample)) if is_label else evenly(len(sample), PILOT_ROWS)
    weights, outcome = sample.weights[some], sample.outcome[some]
    schema = Schema(table.schema[x] for x in names)
    part = replace(table.sample(sample.rows[some], names), schema=schema)  # It has no delays.
    features = Features(part, list(schema), np.zeros(0), ())
    search = RuleSearch(features, Cases(np.arange(len(some)), weights, outcome, outcome, is_label))
    kept = [
        x
        for x in fit.terms
        if is_rule(x) or any(y.source.columns(table).isdisjoint(names) for y in x)
    ]
    rest = fit.with_terms(kept)
    search.start_from(Baseline(weights, {}, rest.expected[some]))
    rule = search.best()
    if len({x.feature for x in rule}) < 2:
        return None
    choices = exp(sum(features.costs[x.feature] + Family().log_level for x in rule))
    return Corner(Source(features.rule(rule)), choices, rest)
