"""Hypercells and classifiers to records, and others' hypercells counted here."""

from collections.abc import Iterator, Mapping, Sequence
from math import exp, log
from typing import Any

import numpy as np

from fourfold.grammar.attributes import Scale, members
from fourfold.grammar.formulas import Boolean, Literal, attributes_of
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.quantifiers import ALPHA, DEPENDENCE
from fourfold.inputs.tables.table import Table
from fourfold.kb.answers.base import Scribe, Site, rounded
from fourfold.kb.answers.recounting import Recounter
from fourfold.miners.hypercells import residuals
from fourfold.miners.hypercells.cells import Gauge
from fourfold.miners.hypercells.classifier import Class
from fourfold.miners.hypercells.concentration import log_uniform_p
from fourfold.miners.hypercells.settings import MAX_ORDER
from fourfold.ontology import hypercells as records
from fourfold.ontology.patterns import Patterns, pattern_iri
from fourfold.ontology.privacy import SMALLEST_GROUP, is_tiny, publishable
from fourfold.ontology.shading import Drawn, picture

PICTURES = 6
_OUTLINES = 6
_TABLE = ("a", "b", "c", "d", "confidence", "lift")


def hypercell(formula: Boolean, patterns: Patterns) -> records.Hypercell:
    cell = patterns.cedent(formula)
    return records.Hypercell(
        iri=pattern_iri(cell.text),
        text=cell.text,
        label=f"Rows in which {cell.label}.",
        about=tuple(map(patterns.attribute, attributes_of(formula))),
        cell=cell,
    )


def singles_out_cell(observed: Any, rows: Any) -> Any:
    """Whether only a few rows lie in a cell, or outside it."""
    return is_tiny(observed) | is_tiny(rows - observed)


def names_rare_label(condition: Boolean, table: Table) -> bool:
    """Whether a condition lists a label that only a few rows have, such as a name."""
    if not isinstance(condition, Literal) or table.schema[condition.attribute].graded:
        return False
    listed = members(table.schema[condition.attribute].mask(condition.coefficient) or 0)
    return bool(is_tiny(table.frequencies(condition.attribute)[list(listed)]).any())


def target_classes(
    classes: Mapping[int, Class], table: Table, target: str, scribe: Scribe
) -> Iterator[records.TargetClass]:
    """A whole classifier. Every one of its patterns has at least five rows on either side."""
    large = ((code, own) for code, own in classes.items() if own.rows >= SMALLEST_GROUP)
    for rank, (code, own) in enumerate(large if table.schema[target].size > 1 else (), 1):
        iri = f"{scribe.iri}/class/{rank}"
        evidence = (
            records.ClassEvidence(
                iri=f"{iri}/{i}",
                cell=scribe.patterns.cedent(clue.conditions),
                rank=i,
                weight_of_evidence=clue.weight,
                **publishable(clue.counts),
            )
            for i, clue in enumerate(own.clues, 1)
        )
        yield records.TargetClass(
            iri=iri,
            name=own.name,
            cell=scribe.patterns.cedent(table.schema[target].literal(1 << code)),
            rank=rank,
            rows=own.rows,
            prior_log_odds=own.prior,
            evidence=tuple(evidence),
        )


def pictures(
    found: Sequence[Drawn], table: Table, scribe: Scribe, concentration: bool
) -> Iterator[records.DensityPicture]:
    """The best cells on different pairs of attributes, each with its neighbours.

    A dependency of a higher order is drawn among the rows that meet its other conditions.
    """
    leaders: dict[frozenset[str], tuple[Drawn, list[str]]] = {}
    known_last = sorted(found, key=lambda x: bool(x[0].status and x[0].status.known))
    plain = [x for x in known_last if len(x[1]) <= 2]  # These are the easiest to read.
    for offered, most in ((plain, PICTURES - 2), (known_last, PICTURES)):
        for finding, cell in offered:
            names = sorted(cell, key=lambda x: table.schema[x].scale is not Scale.BINNED)[:2]
            if len(leaders) < most:
                leaders.setdefault(frozenset(names), ((finding, cell), names))
    for rank, ((finding, cell), names) in enumerate(leaders.values(), 1):
        within = [] if concentration else [x for name, x in cell.items() if name not in names]
        alike = [x for x in found if x[1].keys() == cell.keys() and _has(x[1], within)]
        drawn = [(finding, cell), *(x for x in alike if x[0] is not finding)][:_OUTLINES]
        iri = f"{scribe.iri}/picture/{rank}"
        yield picture(iri, rank, table, scribe.patterns, names, within, drawn)


def _has(cell: Mapping[str, Literal], conditions: Sequence[Literal]) -> bool:
    return all(cell[x.attribute] == x for x in conditions)


class CellRecounter:
    """A pattern holds where its own test, one-sided in its direction, is at most 0.05."""

    def __init__(self, site: Site, concentration: bool) -> None:
        self._gauge, self._rules = Gauge(site.table), Recounter(site, DEPENDENCE)
        self._concentration = concentration

    def fields(self, found: records.HypercellFinding) -> dict[str, Any]:
        parts = [self._rules.formula(x.text) for x in records.conditions(found.pattern.cell)]
        conditions, sign = [x for x in parts if x], 1 if found.excess else -1
        if not conditions or len(conditions) < len(parts):
            return {"outcome": Outcome.NOT_TESTED}
        observed, rows = self._gauge.observed(conditions)
        if rows and self._concentration and found.rows and found.expected_rows is not None:
            share = found.expected_rows / found.rows
            expected, residual = residuals.under_uniformity(observed, rows, share)
            log_p = log_uniform_p(observed, rows, share, sign)
        elif rows and not self._concentration and 2 <= len(conditions) <= MAX_ORDER:
            margins = self._gauge.margins(conditions)[None]
            expected, residual = np.ravel(residuals.residual(margins))
            log_p = residuals.log_split_p(margins, sign)[0]
        else:
            return {"outcome": Outcome.NOT_TESTED}
        if singles_out_cell(observed, rows) or max(observed, expected) < residuals.LEAST_EXPECTED:
            return {"outcome": Outcome.TOO_FEW_ROWS}
        rule = self._rules.fields(found.shown_by) if found.shown_by else {}
        return {
            **{name: rule[name] for name in _TABLE if name in rule},
            "shown_by": found.shown_by,
            "outcome": Outcome.HOLDS if log_p <= log(2 * ALPHA) else Outcome.FAILS,
            "rows": rows,
            "observed_rows": observed,
            "expected_rows": rounded(float(expected)),
            "residual": rounded(float(residual)),
            "p_value": rounded(exp(log_p)),
        }
