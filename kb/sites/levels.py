"""A site's level on each attribute: its mean or its shares, also stratified by known causes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod, sqrt
from typing import Any, NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.conventions import MOSTLY, ROWS_PER_PARAMETER
from fourfold.grammar.formulas import And, Boolean, Influence, attributes_of, join
from fourfold.grammar.printing import show, show_name
from fourfold.grammar.sentences import clause, label
from fourfold.inputs.tables.binning import BINS
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Split
from fourfold.kb.procedures.shared.merge_bins import merge_small
from fourfold.kb.procedures.site import Site
from fourfold.miners.statistics.evidence import design_effect_of_mean
from fourfold.ontology.records import Level, Stratum
from fourfold.ontology.resources import rounded
from fourfold.runtime.arrays import Codes, Floats

_MOST_SHARES = 8
"""Each label's share is a line of the global page, so an attribute with more labels has no
level."""

_MOST_CAUSES = 3
"""Each further cause multiplies the strata by its bins, and sites would then share few of them."""


class Outcomes(NamedTuple):
    """The attributes that a study is about. All its sites divide their rows by the same causes."""

    targets: Sequence[str]
    causes: Mapping[str, Sequence[str]]
    """By each attribute that the knowledge names as an effect, its main causes."""


def outcomes(sites: Sequence[Site], targets: Collection[str]) -> Outcomes:
    """The outcomes of a study, whose causes are those that account for most within its sites."""
    tables = [x.table for x in sites if x.table.length]
    known: dict[str, dict[str, None]] = {}
    for item in (x.formula for x in sites[0].items if tables and isinstance(x.formula, Influence)):
        effect, *others = attributes_of(item.effect)
        if not others and not item.condition:
            own = (x for x in attributes_of(item.cause) if x != effect)
            known.setdefault(effect, {}).update(dict.fromkeys(own))
    return Outcomes(sorted(targets), {x: _main_causes(x, y, tables) for x, y in known.items()})


def _main_causes(effect: str, causes: Collection[str], tables: Sequence[Table]) -> list[str]:
    def is_usable(cause: str) -> bool:
        having = [x.frequencies(cause).sum() >= MOSTLY * x.rows for x in tables]
        return bool(np.mean(having) >= MOSTLY)

    schema, chosen = tables[0].schema, list[str]()
    most = BINS**_MOST_CAUSES
    room = min(most, float(np.median([x.rows for x in tables])) / ROWS_PER_PARAMETER)
    usable = [x for x in causes if is_usable(x) and schema[x].size <= most]
    if len(usable) > 1:
        usable.sort(key=lambda x: -sum(_accounted_for(effect, x, table) for table in tables))
    for cause in usable:
        if not chosen or prod(schema[x].size for x in (*chosen, cause)) <= room:
            chosen.append(cause)
    return chosen[:_MOST_CAUSES]


def _accounted_for(effect: str, cause: str, table: Table) -> float:
    """The effect's sum of squares between the cause's categories."""
    y, weights = table.values(effect), _weights(table)
    known = ~np.isnan(y) & (table.codes[cause] >= 0)
    rows, sums = (np.bincount(table.codes[cause][known], (weights * x)[known]) for x in (1, y))
    return float((sums**2 / rows.clip(1)).sum() - sums.sum() ** 2 / max(rows.sum(), 1))


def levels(
    site: Site, studied: Outcomes, context: ReportContext
) -> tuple[list[Level], dict[str, Split]]:
    """A site's levels, and by the IRI of each of their strata the split that it tells."""
    table, least = site.table.running, context.smallest_group
    found, splits = list[Level](), dict[str, Split]()
    for attribute in table.described(least) if table.length else ():
        for measured in _measured(attribute, table, least):
            y, rank = table.values(measured), len(found) + 1
            is_share, iri = not isinstance(measured, str), f"{context.report}/level/{rank}"
            strata = list(_strata(iri, y, studied.causes.get(attribute.name, ()), table, least))
            splits |= {x.iri: Split(group, measured, both_sides=False) for x, group in strata}
            level = Level(
                iri=iri,
                attribute=context.formulas.attribute(attribute.name),
                rank=rank,
                text=show_name(measured) if isinstance(measured, str) else show(measured),
                label=label(attribute)
                if isinstance(measured, str)
                else clause(measured, table.schema),
                is_share=is_share,
                is_target=attribute.name in studied.targets,
                strata=tuple(x for x, _ in strata),
                **_moments(y, table, is_share),
            )
            found.append(_with_quartiles(level, measured, table, least))
    return found, splits


def _measured(attribute: Attribute, table: Table, least: int) -> list[Boolean | str]:
    """What has a level: a numeric attribute, or each category that the profile counts by itself."""
    counts = table.frequencies(attribute.name).tolist()
    if sum(counts) < least or attribute.size < 2:
        return []
    if attribute.numeric and attribute.size > 2:
        return [attribute.name]
    apart = [x[0] for x in merge_small(counts, least, attribute.graded) if len(x) == 1]
    if attribute.size > 2:
        return [attribute.literal(1 << i) for i in sorted(apart) if attribute.size <= _MOST_SHARES]
    # A label that no row here has may be a rare one of another site.
    is_plain = attribute.graded or attribute.categories[1] == "true"
    return [attribute.literal(2)] if 1 in apart or (apart and is_plain) else []


def _weights(table: Table) -> Floats:
    return np.ones(table.length) if table.weights is None else table.weights.astype(np.float64)


def _known(y: Floats, table: Table) -> tuple[Floats, Codes | None]:
    """The values that are not missing, and their weights."""
    known = ... if not (missing := np.isnan(y)).any() else ~missing
    return y[known], None if table.weights is None else table.weights[known]


def _variance(centred: Floats, weights: Codes | None) -> float:
    return float(np.average(np.square(centred, out=centred), weights=weights))


def _moments(y: Floats, table: Table, is_share: bool) -> dict[str, Any]:
    """The rows, mean, deviation and standard error. A share's error is Agresti and Coull's."""
    own, weights = _known(y, table)
    rows, mean = len(own) if weights is None else weights.sum(), np.average(own, weights=weights)
    variance = mean * (1 - mean) if is_share else _variance(own - mean, weights)
    shrunk = (mean * rows + 2) / (rows + 4)
    of_mean = shrunk * (1 - shrunk) / (rows + 4) if is_share else variance / max(rows - 1, 1)
    return {
        "rows": int(rows),
        "mean": rounded(float(mean)),
        "deviation": float(f"{sqrt(variance):.2g}"),
        "error": float(f"{sqrt(of_mean * design_effect_of_mean(y, table)):.2g}"),
    }


def _with_quartiles(level: Level, measured: Boolean | str, table: Table, least: int) -> Level:
    if not isinstance(measured, str) or level.rows < 4 * least:
        return level
    spread = table.distribution(measured)
    found = (spread.values[spread.position(x)] for x in (0.25, 0.5, 0.75))
    lower, median, upper = (float(f"{x:.4g}") for x in found)
    return replace(level, lower_quartile=lower, median=median, upper_quartile=upper)


def _strata(
    iri: str, y: Floats, causes: Sequence[str], table: Table, least: int
) -> Iterator[tuple[Stratum, Boolean]]:
    """Each combination of the causes' categories that has enough rows, with its formula."""
    if not causes:
        return
    attributes = [table.schema[x] for x in causes]
    known = np.all([~np.isnan(y), *(table.codes[x] >= 0 for x in causes)], axis=0)
    shape = [x.size for x in attributes]
    cells = np.ravel_multi_index([table.codes[x][known] for x in causes], shape)
    weights = None if table.weights is None else table.weights[known]
    rows = np.bincount(cells, weights)
    sums = np.bincount(cells, y[known] if weights is None else weights * y[known])
    for rank, cell in enumerate(np.flatnonzero(rows >= least).tolist(), 1):
        codes = np.unravel_index(cell, shape)
        literals = [x.literal(1 << int(i)) for x, i in zip(attributes, codes, strict=True)]
        stratum = Stratum(
            iri=f"{iri}/{rank}",
            rank=rank,
            conditions=tuple(map(show, literals)),
            rows=int(rows[cell]),
            mean=rounded(float(sums[cell] / rows[cell])),
        )
        yield stratum, join(And, literals)
