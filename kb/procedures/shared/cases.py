"""The design effect of counts of events that are clustered in cases, such as hospital stays."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from fourfold.inputs.logs.log import Log
from fourfold.kb.procedures.exposure import Findings
from fourfold.ontology.records import AttributeRecord

_FEWEST_CASES = 10
"""Fewer sequences are taken for the devices of one plant, and not for a sample of cases."""

_GREATEST_EFFECT = 10
"""Kish's effect grows with a sequence's length, and would make a device's year count as one
trial."""


def with_design_effects(
    findings: Findings, trial_classes: Iterable[Iterable[AttributeRecord]], log: Log
) -> Findings:
    """The findings with Kish's design effect, as if all trials of one case had the same result.

    Another sample of cases would give other rates: a few long stays make many trials. A finding's
    trials are events of its ``trial_classes``, and the class with the smallest effect counts.
    """
    if len(log.sequences) < _FEWEST_CASES:
        return findings

    @cache
    def of(name: str) -> float:
        sizes = np.bincount(log.sequence[log.codes == log.code(name)]).astype(np.float64)
        return min(float(sizes @ sizes / max(sizes.sum(), 1)), _GREATEST_EFFECT)

    effects = (round(min((of(x.name) for x in own), default=1), 1) for own in trial_classes)
    return findings.with_values(design_effect=(x if x > 1 else None for x in effects))


def top_share(share: float, log: Log) -> float | None:
    """The share of some hits in one sequence, as a report has it. One alone has them all."""
    return round(share, 2) if len(log.sequences) > 1 else None
