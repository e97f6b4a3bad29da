"""SD4ft-Miner: rules whose confidence differs between two groups of rows."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fourfold.grammar.attributes import members
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Boolean
from fourfold.grammar.parser import parse_boolean
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.miners.rules.drift import DriftTest, Links
from fourfold.miners.rules.measures import measure
from fourfold.miners.rules.mining import mine, rule_space
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.settings import RuleSettings
from fourfold.miners.statistics.exact import log_fisher_two_sided
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Counts, Floats, row_keys
from fourfold.runtime.cluster import Cluster

MAX_GROUPS = 12
"""Enough for the months of a year. Each pair of groups is compared, so time grows with the
square."""


@dataclass(frozen=True)
class ContrastSet:
    """Contrasts, strongest first. Each rule is true in its first group, counted in ``rules``."""

    rules: RuleSet
    groups: list[Boolean]
    first: Codes
    second: Codes
    second_counts: Counts
    log_p: Floats
    design_effect: Floats
    family: Family


def mine_contrasts(
    table: Table, question: RuleSettings, cluster: Cluster | None = None
) -> ContrastSet:
    """The rules that are true in one group and have another confidence in a second.

    The confidences differ by at least the question's ``difference``, and by Fisher's two-sided
    test, corrected for the number of candidates and of pairs of groups, and allowing for drift.
    """
    with at("contrast"):
        groups = contrast_groups(table, question.contrast)
    parts = [table.subset(table.truth(group) == TRUE) for group in groups]
    space = rule_space(table, question)
    if any(
        x.attribute.name in {table.schema[name].name for name in question.contrast_columns}
        for x in space.literals.entries
    ):
        raise FourfoldError("the column of a contrast cannot also stand in a cedent.")
    plain = question.model_copy(update={"best": None})
    answers = [mine(part, plain, space, cluster) for part in parts]
    keys = [row_keys(np.hstack(answer.cedents)) for answer in answers]
    pairs = list(combinations(range(len(groups)), 2))
    family = Family(space.size).times(len(pairs))
    level = family.log_level
    found, drifting = [], 0
    for i, j in [*pairs, *(pair[::-1] for pair in pairs)]:
        own = answers[i]
        _, other = own.recount(parts[j])
        gap = measure("confidence", own.counts) - measure("confidence", other.counts)
        # A rule that is true in both groups is told once, from the group where it is stronger.
        twice = np.isin(keys[i], keys[j]) & (gap < 0)
        rows = np.flatnonzero((np.abs(gap) >= question.difference - 1e-12) & ~twice)
        tables = np.hstack([own.counts[rows, :2], other.counts[rows, :2]])
        passes = log_fisher_two_sided(*tables.T) <= level
        rows, tables = rows[passes], tables[passes]
        test, links = DriftTest.of_literals(table, own.literals, Links.of(*own.take(rows).cedents))
        evidence = test.between_groups(links, groups[i], groups[j], tables)
        kept = evidence[0] <= level
        rows, drifting = rows[kept], drifting + int((~kept).sum())
        ends = np.tile([i, j], (len(rows), 1))
        found.append(
            [
                *(x[rows] for x in own.cedents),
                own.counts[rows],
                ends,
                other.counts[rows],
                *(x[kept] for x in evidence),
            ]
        )
    columns = [np.concatenate(column) for column in zip(*found, strict=True)]
    order = np.argsort(columns[-2], kind="stable")[: question.best]
    x, y, z, counts, ends, second_counts, log_p, effects = (column[order] for column in columns)
    rules = replace(
        answers[0], table=table, cedents=(x, y, z), counts=counts, drifting=drifting, tested=None
    )
    return ContrastSet(rules, groups, ends[:, 0], ends[:, 1], second_counts, log_p, effects, family)


def contrast_groups(table: Table, contrast: tuple[str, ...]) -> list[Boolean]:
    """Two formulas that share no row, or the categories of one column."""
    if len(contrast) == 2:
        groups = [table.schema.bind_boolean(parse_boolean(text)) for text in contrast]
    else:
        attribute = table.schema[contrast[0]]
        if not 2 <= attribute.size <= MAX_GROUPS:
            raise FourfoldError(
                f"{attribute.name!r} has {attribute.size} categories, and 2 to {MAX_GROUPS} are "
                'needed. Name two groups instead, as in ["line(A)", "line(B, C)"].'
            )
        groups = [attribute.literal(1 << i) for i in members(attribute.everything)]
    inside = [table.truth(group) == TRUE for group in groups]
    if (np.sum(inside, axis=0) > 1).any():
        raise FourfoldError("the two groups share rows.")
    return groups
