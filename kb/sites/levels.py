"""A site's level on each attribute: its mean or its shares, also stratified by its main causes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod, sqrt
from typing import Any, NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.conventions import MOSTLY, ROWS_PER_PARAMETER
from fourfold.grammar.formulas import And, Boolean, Influence, attributes_of, join
from fourfold.grammar.judgements import Verdict
from fourfold.grammar.printing import show, show_name
from fourfold.grammar.sentences import clause, label
from fourfold.inputs.tables.binning import BINS
from fourfold.inputs.tables.signals import evenly
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Split
from fourfold.kb.procedures.shared.means import published_mean, slice_means
from fourfold.kb.procedures.shared.merge_bins import merge_small
from fourfold.kb.procedures.shared.splits import counted
from fourfold.kb.procedures.site import Site
from fourfold.miners.drivers.mining import MinedDrivers
from fourfold.miners.statistics.additive import Ramps, left_over
from fourfold.miners.statistics.evidence import design_effect_of_mean
from fourfold.ontology.iris import part_iri
from fourfold.ontology.records import CauseMean, Level, Stratum
from fourfold.runtime.arrays import Codes, Flags, Floats
from fourfold.runtime.memo import remember
from fourfold.runtime.threads import on_long_rows

_MOST_SHARES = 8
"""Each label's share is a line of the global page, so an attribute with more labels has no
level."""

_MOST_CAUSES = 3
"""Each further cause multiplies the strata by its bins, and sites would then share few of them."""


class Outcomes(NamedTuple):
    """The attributes that a study is about. All its sites divide their rows by the same causes."""

    targets: Sequence[str]
    causes: Mapping[str, Sequence[str]]
    """By each attribute that is an effect or a target, its main causes."""


def outcomes(
    sites: Sequence[Site], targets: Collection[str], drivers: Iterable[MinedDrivers] = ()
) -> Outcomes:
    """The outcomes of a study, whose causes are those that account for most within its sites.

    Where the knowledge names none, they are the ``drivers`` that most sites confirm.
    """
    tables = [x.table for x in sites if x.table.length]
    known: dict[str, dict[str, None]] = {}
    formulas = dict.fromkeys(x.formula for site in sites for x in site.items)
    for item in (x for x in formulas if tables and isinstance(x, Influence)):
        effect, *others = attributes_of(item.effect)
        if not others and not item.condition:
            own = (x for x in attributes_of(item.cause) if x != effect)
            known.setdefault(effect, {}).update(dict.fromkeys(own))
    found = Counter(
        (attributes_of(own.side)[0], str(x.sources[0].side))
        for own in drivers
        for x in own.drivers
        if x.verdict is Verdict.CONFIRMED and len(x.sources) == 1 and not x.sources[0].clock
    )
    named = set(known)
    for (effect, cause), count in found.items():
        if effect not in named and cause in tables[0].codes and 2 * count > len(tables) > 1:
            known.setdefault(effect, {})[cause] = None
    return Outcomes(sorted(targets), {x: _main_causes(x, y, tables) for x, y in known.items()})


def _main_causes(effect: str, causes: Collection[str], tables: Sequence[Table]) -> list[str]:
    def is_usable(cause: str) -> bool:
        having = [x.frequencies(cause).sum() >= MOSTLY * x.rows for x in tables]
        return bool(np.mean(having) >= MOSTLY)

    schema, chosen = tables[0].schema, list[str]()
    most = BINS**_MOST_CAUSES
    room = min(most, float(np.median([x.rows for x in tables])) / ROWS_PER_PARAMETER)
    usable = [x for x in causes if x in schema and is_usable(x) and schema[x].size <= most]
    if len(usable) > 1:
        usable.sort(key=lambda x: -sum(y.derived(_accounted_for, effect, x) for y in tables))
    for cause in usable:
        if not chosen or prod(schema[x].size for x in (*chosen, cause)) <= room:
            chosen.append(cause)
    return chosen[:_MOST_CAUSES]


def _accounted_for(table: Table, effect: str, cause: str) -> float:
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
    described = table.described(least) if table.length else ()
    asked = list(enumerate(((x, y) for x in described for y in _measured(x, table, least)), 1))

    def measure(job: tuple[int, tuple[Attribute, Boolean | str]]) -> tuple[Level, dict[str, Split]]:
        rank, (attribute, measured) = job
        causes = tuple(studied.causes.get(attribute.name, ()))
        key = "level", measured, causes, rank, context.report, least
        make = partial(_level, attribute, measured, causes, rank, table, context)
        level, told = remember(table, key, make)
        return replace(level, is_target=attribute.name in studied.targets), told

    found = on_long_rows("Measuring levels", measure, asked, table.length)
    return [x for x, _ in found], {iri: x for _, told in found for iri, x in told.items()}


def _level(
    attribute: Attribute,
    measured: Boolean | str,
    causes: Sequence[str],
    rank: int,
    table: Table,
    context: ReportContext,
) -> tuple[Level, dict[str, Split]]:
    y, least = table.values(measured), context.smallest_group
    is_share, iri = not isinstance(measured, str), part_iri(context.report, f"level/{rank}")
    strata = list(_strata(iri, y, causes, table, context))
    told = counted([Split(x, measured, both_sides=False) for _, x in strata], table)
    level = Level(
        iri=iri,
        attribute=context.formulas.attribute(attribute.name),
        rank=rank,
        text=show_name(measured) if isinstance(measured, str) else show(measured),
        label=label(attribute) if isinstance(measured, str) else clause(measured, table.schema),
        is_share=is_share,
        is_target=False,
        strata=tuple(x for x, _ in strata),
        **_moments(y, table, is_share, least),
        **_given_causes(iri, y, causes, table, context),
    )
    splits = {x.iri: split for (x, _), split in zip(strata, told, strict=True)}
    return _with_quartiles(level, measured, table, least), splits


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


def _moments(y: Floats, table: Table, is_share: bool, least: int) -> dict[str, Any]:
    """The rows, mean, deviation and standard error. A share's error is Agresti and Coull's.

    A share keeps its digits, since the profile has its count.
    """
    own, weights = _known(y, table)
    rows, mean = len(own) if weights is None else weights.sum(), np.average(own, weights=weights)
    variance = mean * (1 - mean) if is_share else _variance(own - mean, weights)
    shrunk = (mean * rows + 2) / (rows + 4)
    of_mean = shrunk * (1 - shrunk) / (rows + 4) if is_share else variance / max(rows - 1, 1)
    return {
        "rows": int(rows),
        "mean": published_mean(mean, 0 if is_share else sqrt(variance), rows, least),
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
    iri: str, y: Floats, causes: Sequence[str], table: Table, context: ReportContext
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
    means = slice_means(y[known], cells, weights, context.smallest_group)
    of_causes = _cause_means(causes, known, cells, table, context)
    each = [[x.literal(1 << i) for i in range(x.size)] for x in attributes]
    texts = {y: show(y) for x in each for y in x}
    for rank, cell in enumerate(np.flatnonzero(rows >= context.smallest_group).tolist(), 1):
        literals = [x[i] for x, i in zip(each, np.unravel_index(cell, shape), strict=True)]
        stratum = Stratum(
            iri=f"{iri}/{rank}",
            rank=rank,
            conditions=tuple(texts[x] for x in literals),
            rows=int(rows[cell]),
            mean=means[cell],
            cause_means=of_causes(f"{iri}/{rank}", cell),
        )
        yield stratum, join(And, literals)


def _cause_means(
    causes: Sequence[str], known: Flags, cells: Codes, table: Table, context: ReportContext
) -> Callable[[str, int], tuple[CauseMean, ...]]:
    """Gives the means of the measured causes in a cell."""
    weights = None if table.weights is None else table.weights[known]
    means = {
        x: slice_means(table.values(x)[known], cells, weights, context.smallest_group)
        for x in causes
        if table.schema[x].scale is Scale.BINNED
    }
    return lambda iri, cell: tuple(
        CauseMean(iri=f"{iri}/cause/{i}", attribute=context.formulas.attribute(x), mean=own[cell])
        for i, (x, own) in enumerate(means.items(), 1)
    )


def _given_causes(
    iri: str, y: Floats, causes: Sequence[str], table: Table, context: ReportContext
) -> dict[str, Any]:
    """The causes' means, and the standard error of the mean of what an additive model leaves."""
    known = np.all([~np.isnan(y), *(table.codes[x] >= 0 for x in causes)], axis=0)
    rows = table.row_weights[known].sum()
    if not causes or rows < max(context.smallest_group, ROWS_PER_PARAMETER * len(causes)):
        return {}
    some = np.flatnonzero(known)[evenly(int(known.sum()))]
    blocks = [
        Ramps.of(table.distribution(x)).at(table.values(x)[some])
        if table.schema[x].scale is Scale.BINNED
        else 1.0 * (table.codes[x][some, None] == np.arange(table.schema[x].size))
        for x in causes
    ]
    left, weights = np.full(table.length, np.nan), table.row_weights[some]
    left[some] = left_over(blocks, y[some], weights)
    spare = max(1, weights.sum() - sum(x.shape[1] for x in blocks))
    # Rows that were skipped add nothing to an autocorrelated series, but do to any other.
    effect = design_effect_of_mean(left, table)
    size = spare / effect if effect > 1 else spare * rows / weights.sum()
    error = sqrt(np.average(left[some] ** 2, weights=weights) / size)
    means = _cause_means(causes, known, np.zeros(int(known.sum()), np.int64), table, context)
    return {"cause_means": means(iri, 0), "error_given_causes": float(f"{error:.2g}")}
