"""What a rule brings to the ranking: its key, its score, and on a wide table its topic."""

from dataclasses import replace

import numpy as np

from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.ranking import Ranking, rank
from fourfold.miners.rules import redundancy
from fourfold.miners.rules.measures import oriented
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.memo import remember


def departures(rules: RuleSet, labels: RuleLabels) -> Floats:
    """The log-likelihood ratio of each rule's confidence against the expected one.

    A rule that the knowledge explains is held against the base rate instead.
    """
    a, b, c, d = oriented(rules.counts, rules.claim.negative).T
    base_rate = (a + c) / np.maximum(1, a + b + c + d)
    expected = np.where(labels.known, base_rate, labels.expected).clip(1e-9, 1 - 1e-9)
    observed = (a / np.maximum(1, a + b)).clip(1e-12, 1 - 1e-12)
    ratio = a * np.log(observed / expected) + b * np.log((1 - observed) / (1 - expected))
    return np.asarray(np.round(np.sign(observed - expected) * ratio, 6) + 0.0)


def rank_rules(rules: RuleSet, statuses: Codes, departure: Floats, shorter: Codes) -> Ranking:
    """Rules on the same attributes, in the same direction, say the same.

    ``shorter`` has the rule that each redundant one adds nothing to. On a wide table where one load
    drives every tag, its links would fill the report, so there the outcomes take turns, and rules
    with an interaction get turns of their own.
    """
    key = remember(rules, "groups", lambda: _group_numbers(rules, shorter))
    score = departure - 1e-8 * rules.lengths  # Of equals, the shorter rule leads.
    if not rules.not_tried or not len(rules):
        return rank(key, statuses, score, shorter >= 0)
    topic = 2 * rules.literals.attribute[rules.cedents[1][:, 0]] + (rules.lengths > 2)
    return rank(
        key, statuses, score, shorter >= 0, topic, interactions(rules, np.arange(len(rules)))
    )


def _group_numbers(rules: RuleSet, shorter: Codes) -> Codes:
    return np.unique(redundancy.group_keys(rules, shorter), return_inverse=True)[1]


def interactions(rules: RuleSet, rows: Codes) -> Floats:
    """For some rules, Woolf's z of how much stronger one cause is where the other holds.

    It is -inf for a rule of one cause, and near 0 for two tags that both follow the load.
    """
    found = remember(rules, "interactions", lambda: np.where(rules.lengths > 2, np.nan, -np.inf))
    if len(due := rows[np.isnan(found[rows])]):
        found[due] = _woolf(rules.take(due))
    return found[rows]


def _woolf(own: RuleSet) -> Floats:
    """It compares two odds ratios."""
    parts = (replace(own, cedents=(x[:, None], *own.cedents[1:])) for x in own.cedents[0].T)
    x, y = (part.recount(own.table)[1].counts for part in parts)
    both = own.counts[:, :2]
    only_x, only_y = x[:, :2] - both, y[:, :2] - both
    cells = np.array([both, own.counts[:, 2:] - only_x - only_y, only_x, only_y]).clip(0) + 0.5
    odds = np.log(cells[..., 0] / cells[..., 1])
    return np.asarray(
        (odds[0] + odds[1] - odds[2] - odds[3]) / np.sqrt((1 / cells).sum(axis=(0, 2)))
    )
