"""Values that only a few rows lack are imputed before anything is published.

Otherwise two totals, one with those rows and one without, would tell how they fared. Each takes
the value of the row before it, which is sequential hot-deck imputation.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.grammar.conventions import SMALLEST_GROUP
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.site import Site
from fourfold.ontology.individuals import Disclosure
from fourfold.runtime.arrays import Codes, Flags


def imputed(site: Site) -> Site:
    """The site as its report counts it. One that is open, or has no such gaps, stays as it is."""
    if site.disclosure is Disclosure.OPEN or not site.table.length:
        return site
    table, names = site.table.derived(_filled)
    return replace(site, table=table, imputed=names) if names else site


def _filled(table: Table) -> tuple[Table, tuple[str, ...]]:
    """The table without odd gaps, and the attributes that had some."""
    donors = {
        x.name: _donors(table.codes[x.name] < 0, gaps)
        for x in table.schema
        if table.frequencies(x.name).sum() < table.rows and (gaps := _odd_gaps(x.name, table)).any()
    }

    def filled(columns: Mapping[str, Any]) -> dict[str, Any]:
        return {name: x[donors[name]] if name in donors else x for name, x in columns.items()}

    codes, numbers, censored = map(filled, (table.codes, table.numbers, table.censored))
    return replace(table, codes=codes, numbers=numbers, censored=censored), tuple(donors)


def _odd_gaps(name: str, table: Table) -> Flags:
    """The rows that lack a value, if they are few: in all, or outside standstills."""
    gaps, weights = table.codes[name] < 0, table.row_weights
    if weights[gaps].sum() >= SMALLEST_GROUP and table.standstill:
        gaps = gaps & ~table.standstill.rows
    is_odd = weights[gaps].sum() < SMALLEST_GROUP <= table.frequencies(name).sum()
    return np.asarray(gaps & (weights > 0) & is_odd)


def _donors(missing: Flags, gaps: Flags) -> Codes:
    """For each gap, the last row before it that has a value, or the first. Others keep their
    own."""
    rows = np.arange(len(gaps))
    latest = np.maximum.accumulate(np.where(missing, np.argmin(missing), rows))
    return np.where(gaps, latest, rows)
