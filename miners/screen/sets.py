"""The pairs and triples that a default question tries. ``docs/reference/wide.md`` has the method.

They are chosen from the data, so the search must still correct for all possible sets.
"""

from bisect import bisect
from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.inputs.tables.table import Table
from fourfold.miners.screen import pairs, parity
from fourfold.miners.screen.pairs import CLEAR, Scores
from fourfold.runtime.arrays import Codes, distinct_rows

ALL_TRIPLES_UP_TO = 10_000
"""Those of 40 columns. So many are counted in under a second on 50,000 rows, and need no screen."""
MAX_ATTRIBUTES = 5000
"""The screen holds several matrices of all pairs, which then take 100 MB each."""
MAX_PAIRS = 2000
"""Each linked pair gives rules that need the test of evidence, which is slow."""
MAX_TRIPLES = 40_000
"""Each costs a pass over the rows. With more, each attribute keeps only its closest partners."""

_ENOUGH = 7.0
"""About the z that a rule needs on a wide table, after Bonferroni's correction."""
_WORTH_A_SEARCH = 3.5
"""A pair is searched from this z. An inner interval may have a far greater one than any cut."""
_FAINT = 3.0
"""A partner in a triple needs less still, since its link may show only beside the third."""
_CLOSEST_TRIPLES = ALL_TRIPLES_UP_TO
"""The budget for triples that are only faintly linked. It costs as much as a narrow table does."""


class Coverage(NamedTuple):
    """What a screened search has tried."""

    triples: int
    all_triples: int
    drifting_pairs: int
    """Those that would be significant in independent rows, but not given their autocorrelation."""
    distant_pairs: int
    """Those that are clearly linked, but too many to search."""
    parity_rows: int
    """On how many rows triples were screened for a link that none of their pairs shows."""

    @property
    def sentence(self) -> str:
        hidden = (
            f"or that show a three-way interaction on {self.parity_rows:,} rows"
            if self.parity_rows
            else "so a pure three-way interaction is missed"
        )
        drift = f" {pluralize(self.drifting_pairs, 'pair')} could be linked by drift alone."
        distant = (
            " So many columns are correlated that each was searched with its closest partners "
            f"only, which leaves out {pluralize(self.distant_pairs, 'linked pair')}."
        )
        return (
            f"Every pair of columns was looked at, but only {self.triples:,} of the "
            f"{self.all_triples:,} triples: those in which one is most closely linked with both "
            f"others, {hidden}. The test is corrected for all."
            + drift * bool(self.drifting_pairs)
            + distant * bool(self.distant_pairs)
        )


class ColumnSets(NamedTuple):
    """Rows of attributes' positions, each rising."""

    pairs: Codes
    triples: Codes
    coverage: Coverage


def not_tried(copies: int, coverage: Coverage | None) -> str:
    """In words, what a search has left out."""
    folded = f"Skipped as near-copies of others: {pluralize(copies, 'column')}."
    return " ".join(filter(None, [folded * bool(copies), coverage and coverage.sentence]))


def is_wide(attributes: int, has_target: bool) -> bool:
    """Whether there are too many triples to try them all. A target counts as an attribute."""
    return _triples(attributes, has_target) > ALL_TRIPLES_UP_TO


def _triples(attributes: int, has_target: bool) -> int:
    return comb(max(0, attributes - has_target), 3 - has_target)


def screen(table: Table, names: Sequence[str], codes: Codes, target: int | None) -> ColumnSets:
    """The sets of some attributes that may hold a finding. Each includes the target, if any."""
    if len(names) > MAX_ATTRIBUTES:
        raise FourfoldError(
            f"a default question takes up to {MAX_ATTRIBUTES:,} columns, and this has "
            f"{len(names):,}. Name fewer in 'columns'."
        )
    plain, effects = (
        pairs.strongest_z(table, names, codes),
        pairs.design_effects(table, names),
    )
    links = _beyond_drift(table, names, plain, effects)
    is_asked = np.triu(np.ones(plain.shape, np.bool_), 1)
    if target is not None:
        is_asked &= np.logical_or.outer(*[np.arange(len(names)) == target] * 2)
    hidden = parity.hidden_triples(codes, table.weights, effects, target)
    order, has_target = np.argsort(-links, axis=1, kind="stable"), target is not None
    triples = _distinct([hidden, _linked_triples(links, order, target)])
    is_linked, is_clear = (is_asked & (links >= z) for z in (_WORTH_A_SEARCH, CLEAR))
    is_searched = is_linked
    if np.count_nonzero(is_clear) > MAX_PAIRS and not has_target:
        is_close = np.zeros_like(is_linked)
        np.put_along_axis(is_close, order[:, : max(2, MAX_PAIRS // len(names))], True, axis=1)
        is_searched = is_linked & (is_close | is_close.T)
    coverage = Coverage(
        len(triples),
        _triples(len(names), has_target),
        int(np.count_nonzero(is_asked & ~is_linked & (plain >= _ENOUGH))),
        int(np.count_nonzero(is_clear & ~is_searched)),
        min(table.rows, parity.rows_looked_at(len(names), has_target)),
    )
    return ColumnSets(np.argwhere(is_searched), triples, coverage)


def _beyond_drift(table: Table, names: Sequence[str], plain: Scores, effects: Scores) -> Scores:
    """Each pair's z given its autocorrelation: from the design effect, or from first differences.

    Unordered labels have no differences, so their pairs are passed on to the exact test.
    """
    found = plain / np.sqrt(effects)
    is_series = np.array([table.schema[x].graded or table.schema[x].size == 2 for x in names])
    if len(own := np.flatnonzero(is_series & (effects > 1).any(axis=1))) > 1:
        both, changes = np.ix_(own, own), pairs.changes_z(table, [names[i] for i in own.tolist()])
        found[both] = np.maximum(found[both], np.minimum(changes, plain[both]))
    found[(plain >= _ENOUGH) & (found < CLEAR)] = 0
    has_labels = ~(is_series[:, None] & is_series)
    return np.where(has_labels, np.maximum(found, plain.clip(max=_WORTH_A_SEARCH)), found)


def _linked_triples(links: Scores, order: Codes, target: int | None) -> Codes:
    """Each attribute with any two of its partners, which ``order`` lists from the closest.

    Those are all that are clearly linked with it if the budget allows, and in any case the closest.
    """
    clear, faint = (np.count_nonzero(links >= z, axis=1) for z in (CLEAR, _FAINT))
    is_centre = np.ones(len(links), np.bool_) if target is None else np.arange(len(links)) == target
    if target is not None:
        clear, faint = (x * (is_centre | (links[target] >= _FAINT)) for x in (clear, faint))

    def cost(partners: Codes) -> int:
        return int(np.where(is_centre, partners * (partners - 1) // 2, partners).sum())

    def triples(partners: Codes) -> Codes:
        found = []
        for x, count in enumerate(partners.tolist()):
            own = order[x, :count]
            if is_centre[x]:
                others = own[np.column_stack(np.triu_indices(count, 1))]
            else:
                others = np.column_stack([np.full(count, target), own])[own != target]
            found.append(np.column_stack([np.full(len(others), x), others]))
        return _distinct(found)

    most = bisect(range(len(links) + 1), _CLOSEST_TRIPLES, key=lambda k: cost(faint.clip(max=k)))
    closest = faint.clip(max=most - 1)
    # A triple that is linked all round comes up three times.
    if cost(clear) <= 3 * MAX_TRIPLES and len(triples(clear)) <= MAX_TRIPLES:
        return triples(np.maximum(clear, closest))
    return triples(closest)


def _distinct(triples: list[Codes]) -> Codes:
    return distinct_rows(np.sort(np.vstack(triples)))[0]
