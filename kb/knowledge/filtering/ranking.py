"""Labelled rules in the order in which an expert should read them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Status
from fourfold.kb.knowledge.filtering.joint_causes import JointCauses
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.miners.rules import redundancy
from fourfold.miners.rules.measures import oriented
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.runtime.arrays import Codes, Flags, Floats, group_numbers

_READING_ORDER = np.array([{Status.CONFLICT: 0, Status.NEW: 1}.get(x, 2) for x in Status])


@dataclass(frozen=True, eq=False)
class Ranking:
    """Rules fall into groups by their attributes, direction and status. Each group has a leader."""

    rules: RuleSet
    labels: RuleLabels

    @cached_property
    def shorter(self) -> Codes:
        return redundancy.shorter_rules(self.rules)

    @property
    def redundant(self) -> Flags:
        return self.shorter >= 0

    @cached_property
    def prime(self) -> Flags:
        return redundancy.prime(self.rules)

    @cached_property
    def departure(self) -> Floats:
        """The log-likelihood ratio of each rule's confidence against the expected one.

        A rule that the knowledge explains is held against the base rate instead.
        """
        a, b, c, d = oriented(self.rules.counts, self.rules.claim.negative).T
        base_rate = (a + c) / np.maximum(1, a + b + c + d)
        expected = np.where(self.labels.known, base_rate, self.labels.expected).clip(1e-9, 1 - 1e-9)
        observed = (a / np.maximum(1, a + b)).clip(1e-12, 1 - 1e-12)
        ratio = a * np.log(observed / expected) + b * np.log((1 - observed) / (1 - expected))
        return np.asarray(np.round(np.sign(observed - expected) * ratio, 6) + 0.0)

    @cached_property
    def _sorted(self) -> tuple[Codes, Codes]:
        statuses = self.labels.statuses
        keys = [self.rules.lengths, -self.departure, self.redundant, _READING_ORDER[statuses]]
        merit = np.lexsort(keys)
        theme = redundancy.group_keys(self.rules, self.shorter).view(np.int64)
        number = np.empty(len(merit), np.int64)
        number[merit] = group_numbers(np.column_stack([theme, statuses])[merit])
        if self.rules.not_tried and len(merit):
            number = self._in_turns(merit[np.unique(number[merit], return_index=True)[1]])[number]
        return merit[np.argsort(number[merit], kind="stable")], number

    def _in_turns(self, leaders: Codes) -> Codes:
        """New places for a wide table's groups, given their leaders by merit.

        The strongest, each attribute's best, and those with most synergy take turns. Where the load
        drives every tag, its links would otherwise fill the report.
        """
        rules = self.rules.take(leaders)
        groups = pl.DataFrame(
            {
                "part": 2 * _READING_ORDER[self.labels.statuses[leaders]] + self.redundant[leaders],
                "effect": rules.literals.attribute[rules.cedents[1][:, 0]],
                "length": rules.lengths,
                "synergy": JointCauses.of(rules).synergy,
            }
        ).with_row_index("merit")
        groups = groups.with_columns(turn=pl.col("merit").rank().over("part", "effect", "length"))
        orders = pl.col("merit"), pl.col("turn"), -pl.col("synergy")
        soonest = pl.min_horizontal(x.rank("ordinal").over("part") for x in orders)
        order = groups.select(pl.arg_sort_by("part", soonest, "merit")).to_series()
        return np.argsort(order.to_numpy())

    @property
    def order(self) -> Codes:
        """Conflicts, then news, then what was known. Each group follows its leader."""
        return self._sorted[0]

    @property
    def group(self) -> Codes:
        """By rule, the number of its group in reading order."""
        return self._sorted[1]

    @cached_property
    def leads(self) -> Flags:
        leads = np.zeros(len(self.rules), np.bool_)
        leads[self.order[np.unique(self.group[self.order], return_index=True)[1]]] = True
        return leads
