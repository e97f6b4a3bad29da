"""An outcome, and what is expected of it by the knowledge and by the rules found so far."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.grammar.formulas import Boolean
from fourfold.miners.statistics.additive import LinkFunction, fit_linked
from fourfold.runtime.arrays import Codes, Flags, Floats


class Condition(NamedTuple):
    feature: int
    above: bool
    threshold: float


Conjunction = tuple[Condition, ...]


class OutcomeToExplain(NamedTuple):
    """What is to be explained, and what is known of it already, in each row."""

    side: str | Boolean
    """An attribute with numbers, or a formula."""
    observed: Floats
    expected: Floats
    covered: Flags
    """The rows that a rule of the knowledge accounts for."""
    ruled_out: Sequence[str]
    """The attributes that are of no interest as its causes."""
    copies: Sequence[str]
    """The attributes that are skipped as near-copies of others."""

    @property
    def is_label(self) -> bool:
        return not isinstance(self.side, str)


class Baseline(NamedTuple):
    """An additive fit of the cases, for a label of its log odds. A further rule must beat it."""

    weights: Floats
    """They are 0 for the cases that an earlier rule accounts for."""
    parts: dict[Conjunction, Floats]
    """What each rule or trend adds. That of no literals is the knowledge's."""
    expected: Floats


class Cases(NamedTuple):
    """The rows that rules are fitted on."""

    rows: Codes
    weights: Floats
    observed: Floats
    known: Floats
    """What the knowledge expects."""
    is_label: bool

    def fit(self, weights: Floats, terms: Mapping[Conjunction, Floats]) -> Baseline:
        """A monotone additive fit on the knowledge's prediction and some further terms."""
        link = LinkFunction.LOGIT if self.is_label else LinkFunction.IDENTITY
        known = link.total(self.known)
        blocks = {**terms, (): known} if np.ptp(known) else terms
        columns = [x.reshape(len(known), -1) for x in blocks.values()]
        design = np.vstack([np.empty((0, len(known))), *(x.T for x in columns)]).T
        left = slice(None) if (weights > 0).all() else weights > 0
        intercept, slopes = fit_linked(design[left], self.observed[left], weights[left], link)
        each = np.split(slopes, np.cumsum([x.shape[1] for x in columns], dtype=int))
        parts = {
            key: x @ own for key, x, own in zip(blocks, columns, each, strict=False) if own.any()
        }
        return Baseline(weights, parts, link.mean(intercept + design @ slopes))
