"""Hypercells and classifiers to records, and others' hypercells counted here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import exp, log
from typing import Any

import numpy as np

from fourfold.grammar.formulas import Boolean, attributes_of
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.quantifiers import ALPHA
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Admit, Split
from fourfold.kb.procedures.shared.four_fold import TABLE_COLUMNS, measured
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.site import Site
from fourfold.miners.hypercells import residuals
from fourfold.miners.hypercells.cells import CellCounter
from fourfold.miners.hypercells.classifier import ClassModel
from fourfold.miners.hypercells.concentration import log_uniform_p
from fourfold.miners.hypercells.drift import share_design_effect, split_log_p
from fourfold.miners.hypercells.settings import MAX_ORDER
from fourfold.miners.statistics.family import Family
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.iris import pattern_iri
from fourfold.ontology.kinds.hypercells import (
    ClassEvidence,
    Hypercell,
    HypercellFinding,
    TargetClass,
    conditions,
)


def hypercell(formula: Boolean, formulas: FormulaRecords) -> Hypercell:
    cell = formulas.cedent(formula)
    return Hypercell(
        iri=pattern_iri(cell.text),
        text=cell.text,
        label=f"Rows in which {cell.label}.",
        about=tuple(map(formulas.attribute, attributes_of(formula))),
        cell=cell,
    )


def target_classes(
    classes: Mapping[int, ClassModel], table: Table, target: str, context: ReportContext
) -> Iterator[TargetClass]:
    """The records of a classifier, without any class that is too small to be named."""
    large = ((code, own) for code, own in classes.items() if own.rows >= context.smallest_group)
    for rank, (code, own) in enumerate(large if table.schema[target].size > 1 else (), 1):
        iri = f"{context.iri}/class/{rank}"
        evidence = (
            ClassEvidence(
                iri=f"{iri}/{i}",
                cell=context.formulas.cedent(clue.conditions),
                rank=i,
                weight_of_evidence=clue.weight,
                **measured(clue.counts),
            )
            for i, clue in enumerate(own.clues, 1)
        )
        yield TargetClass(
            iri=iri,
            name=own.name,
            cell=context.formulas.cedent(table.schema[target].literal(1 << code)),
            rank=rank,
            rows=own.rows,
            prior_log_odds=own.prior,
            evidence=tuple(evidence),
        )


def screened_classes(
    classes: Sequence[TargetClass], site: Site, admit: Admit
) -> tuple[TargetClass, ...]:
    """The classes, in which evidence that may not tell its counts has only a rough weight."""
    formula = Recounter(site).formula
    tables = ((formula(x.cell), formula(y.cell), x.table) for y in classes for x in y.evidence)
    splits = [[Split(x, y, counts=tuple(own or ()))] if x and y else [] for x, y, own in tables]
    admitted = iter(admit(splits))

    def rough(clue: ClassEvidence) -> ClassEvidence:
        weight = round(clue.weight_of_evidence, 1)
        return ClassEvidence(
            iri=clue.iri, cell=clue.cell, rank=clue.rank, weight_of_evidence=weight
        )

    return tuple(
        replace(own, evidence=tuple(x if next(admitted) else rough(x) for x in own.evidence))
        for own in classes
    )


def count_cells(
    site: Site, others: Sequence[HypercellFinding], concentration: bool
) -> list[dict[str, Any]]:
    """This site's row of findings for each of others' hypercells."""
    counter, recounter = CellCounter(site.table), Recounter(site)
    rules = list(dict.fromkeys(x.shown_by for x in others if x.shown_by))
    tables = dict(
        zip(
            rules,
            recounter.rules(rules).select(*TABLE_COLUMNS, "design_effect").to_dicts(),
            strict=True,
        )
    )
    rows = []
    for other in others:
        parts = [recounter.formula(x) for x in conditions(other.pattern.cell)]
        row = _tested(
            other,
            list(filter(None, parts)) if all(parts) else [],
            counter,
            site.table,
            concentration,
        )
        if other.shown_by and "rows" in row:
            row |= {**tables[other.shown_by], "shown_by": other.shown_by}
        rows.append({"excess": other.excess, **row})
    return rows


def _tested(
    other: HypercellFinding,
    cell: list[Boolean],
    counter: CellCounter,
    table: Table,
    concentration: bool,
) -> dict[str, Any]:
    """A cell's counts here. It holds if its own test, one-sided in its direction, gives 0.05."""
    observed, rows = counter.observed(cell) if cell else (0, 0)
    sign = 1 if other.excess else -1
    if rows and concentration and other.rows and other.expected is not None:
        share = other.expected / other.rows
        expected, residual = residuals.under_uniformity(observed, rows, share)
        effect = share_design_effect(cell, table)
        log_p = log_uniform_p(round(observed / effect), round(rows / effect), share, sign)
    elif rows and not concentration and 2 <= len(cell) <= MAX_ORDER:
        margins = counter.margins(cell)[None]
        expected, residual = np.ravel(residuals.residual(margins))
        log_p = residuals.log_split_p(margins, sign)[0]
        if table.orders and log_p <= log(2 * ALPHA):
            log_p = max(
                log_p,
                split_log_p(
                    table, cell, np.arange(len(cell))[None], np.array([sign]), Family()
                ).max(),
            )
    else:
        return {"outcome": Outcome.NOT_TESTED}
    if max(observed, expected) < residuals.LEAST_EXPECTED:
        return {"outcome": Outcome.TOO_FEW_ROWS}
    return {
        "outcome": Outcome.HOLDS if log_p <= log(2 * ALPHA) else Outcome.FAILS,
        "rows": rows,
        "observed": observed,
        "expected": float(expected),
        "residual": float(residual),
        "p_value": exp(log_p),
    }
