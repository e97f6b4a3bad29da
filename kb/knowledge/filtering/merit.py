"""What a rule brings to the ranking: its key, its score, and on a wide table its topic."""

from dataclasses import replace

import numpy as np

from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.ranking import Ranking, rank
from fourfold.miners.rules import redundancy
from fourfold.miners.rules.measures import oriented
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes, Floats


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
    key = redundancy.group_keys(rules, shorter).view(np.int64)
    score = departure - 1e-8 * rules.lengths  # Of equals, the shorter rule leads.
    if not rules.not_tried or not len(rules):
        return rank(key, statuses, score, shorter >= 0)
    topic = 2 * rules.literals.attribute[rules.cedents[1][:, 0]] + (rules.lengths > 2)
    return rank(key, statuses, score, shorter >= 0, topic, interactions(rules))


def interactions(rules: RuleSet) -> Floats:
    """Woolf's z of how much stronger one cause's odds ratio is where the other holds.

    It is -inf for a rule of one cause, and near 0 for two tags that both follow the load.
    """
    joint, found = rules.lengths > 2, np.full(len(rules), -np.inf)
    own = rules.take(joint)
    parts = (replace(own, cedents=(x[:, None], *own.cedents[1:])) for x in own.cedents[0].T)
    x, y = (part.recount(own.table)[1].counts for part in parts)
    both = own.counts[:, :2]
    only_x, only_y = x[:, :2] - both, y[:, :2] - both
    cells = np.array([both, own.counts[:, 2:] - only_x - only_y, only_x, only_y]).clip(0) + 0.5
    odds = np.log(cells[..., 0] / cells[..., 1])
    found[joint] = [1, 1, -1, -1] @ odds / np.sqrt((1 / cells).sum(axis=(0, 2)))
    return found
