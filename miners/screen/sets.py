"""The pairs and triples that a default question tries. ``docs/reference/wide.md`` has the method.

The data chooses them, so whoever searches them must still correct for all that there are.
"""

from bisect import bisect
from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.inputs.tables.table import Table
from fourfold.miners.screen import pairs, parity
from fourfold.miners.screen.pairs import Scores
from fourfold.runtime.arrays import Codes, Flags, distinct_rows

ALL_TRIPLES_UP_TO = 10_000
MAX_ATTRIBUTES = 5000
MAX_TRIPLES = 200_000

_FAINT, _WORTH_A_SEARCH, _BEYOND_DRIFT, _CLEAR, _ENOUGH = 3.0, 3.5, 4.5, 5.0, 7.0
"""Values of z. The last is about what a rule on a wide table needs."""
_FAINT_TRIPLES, _HIDDEN_TRIPLES = 20_000, 5000


class Coverage(NamedTuple):
    """What a screened search has tried."""

    triples: int
    all_triples: int
    drifting_pairs: int
    """Those that would be linked if the rows were independent, and are not."""
    parity_rows: int
    """On how many rows triples were screened for a link that none of their pairs shows."""

    @property
    def sentence(self) -> str:
        hidden = (
            f"or that stand out together on {self.parity_rows:,} rows"
            if self.parity_rows
            else "so a link that shows in no pair is missed"
        )
        drift = f" {pluralize(self.drifting_pairs, 'pair')} could be linked by drift alone."
        return (
            f"Every pair of columns was looked at, but only {self.triples:,} of the "
            f"{self.all_triples:,} triples: those in which one is linked with both others, "
            f"{hidden}. The test is corrected for all." + drift * bool(self.drifting_pairs)
        )


class ColumnSets(NamedTuple):
    """Rows of attributes' positions, each rising."""

    pairs: Codes
    triples: Codes
    coverage: Coverage


def not_tried(copies: int, coverage: Coverage | None) -> str:
    """In words, what a search has left out."""
    folded = f"Not tried: {pluralize(copies, 'column')} that another moves with and stands for."
    return " ".join(filter(None, [folded * bool(copies), coverage and coverage.sentence]))


def is_wide(attributes: int, has_target: bool) -> bool:
    """Whether there are too many triples to try them all. A target counts as an attribute."""
    return _triples(attributes, has_target) > ALL_TRIPLES_UP_TO


def _triples(attributes: int, has_target: bool) -> int:
    return comb(max(0, attributes - has_target), 3 - has_target)


def screen(
    table: Table, names: Sequence[str], codes: Codes, target: int | None, threads: int | None
) -> ColumnSets:
    """The sets of some attributes that may hold a finding. Each includes the target, if any."""
    if len(names) > MAX_ATTRIBUTES:
        raise FourfoldError(
            f"a default question takes up to {MAX_ATTRIBUTES:,} columns, and this has "
            f"{len(names):,}. Name fewer in 'columns'."
        )
    plain, effects = (
        pairs.strongest_z(table, names, codes, threads),
        pairs.design_effects(table, names),
    )
    links = _beyond_drift(table, names, plain, effects)
    is_asked = np.triu(np.ones(plain.shape, np.bool_), 1)
    if target is not None:
        is_asked &= np.logical_or.outer(*[np.arange(len(names)) == target] * 2)
    hidden = parity.hidden_triples(codes, table.weights, effects, target, threads)
    triples = np.vstack([hidden[:_HIDDEN_TRIPLES], *_linked_triples(links, target)])
    triples = distinct_rows(np.sort(triples))[0]
    is_linked, has_target = links >= _WORTH_A_SEARCH, target is not None
    coverage = Coverage(
        len(triples),
        _triples(len(names), has_target),
        int(np.count_nonzero(is_asked & ~is_linked & (plain >= _ENOUGH))),
        min(table.rows, parity.rows_looked_at(len(names), has_target)),
    )
    return ColumnSets(np.argwhere(is_asked & is_linked), triples, coverage)


def _beyond_drift(table: Table, names: Sequence[str], plain: Scores, effects: Scores) -> Scores:
    """Each pair's z by its levels or its changes. Labels' changes are left to the exact test."""
    found = plain / np.sqrt(effects)
    is_series = np.array([table.schema[x].graded or table.schema[x].size == 2 for x in names])
    if len(own := np.flatnonzero(is_series & (effects > 1).any(axis=1))) > 1:
        both, changes = np.ix_(own, own), pairs.changes_z(table, [names[i] for i in own.tolist()])
        found[both] = np.maximum(found[both], np.minimum(changes, plain[both]))
    found[(plain >= _ENOUGH) & (found < _BEYOND_DRIFT)] = 0
    has_labels = ~(is_series[:, None] & is_series)
    return np.where(has_labels, np.maximum(found, plain.clip(max=_WORTH_A_SEARCH)), found)


def _linked_triples(links: Scores, target: int | None) -> list[Codes]:
    """Each attribute with any two of its closest partners.

    Those are all that are clearly linked with it, and some that are faintly, as budgets allow.
    """
    clear, faint = (np.count_nonzero(links >= z, axis=1) for z in (_CLEAR, _FAINT))
    order = np.argsort(-links, axis=1, kind="stable")
    is_centre = np.ones(len(links), np.bool_) if target is None else np.arange(len(links)) == target
    # A triple that is linked all round comes up three times.
    room = MAX_TRIPLES * (3 if _triples(int((clear > 0).sum()), False) <= MAX_TRIPLES else 1)
    counts = np.maximum(_capped(clear, is_centre, room), _capped(faint, is_centre, _FAINT_TRIPLES))
    found = []
    for x, count in enumerate(counts.tolist()):
        partners = order[x, :count]
        if is_centre[x]:
            others = partners[np.column_stack(np.triu_indices(count, 1))]
        elif target is not None and links[x, target] >= _FAINT:
            others = np.column_stack([np.full(count, target), partners])[partners != target]
        else:
            continue
        found.append(np.column_stack([np.full(len(others), x), others]))
    return found


def _capped(partners: Codes, is_centre: Flags, triples: int) -> Codes:
    """Each attribute's number of partners, cut down to the most that makes so many triples."""

    def cost(most: int) -> int:
        own = partners.clip(max=most)
        return int(np.where(is_centre, own * (own - 1) // 2, own).sum())

    return partners.clip(max=bisect(range(len(partners) + 1), triples, key=cost) - 1)
