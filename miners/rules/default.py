"""The default question, which needs no thresholds and finds nothing in noise.

It tries one or two antecedent literals and one succedent literal. All are runs of adjacent
categories, so one cube of running sums serves every rule on three attributes. Of a wide
table, only the pairs and triples that pass a screen are searched.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from math import comb
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from fourfold.grammar.attributes import Attribute, runs
from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules.coefficients import CoefficientFamily
from fourfold.miners.rules.cubes import cell_buffer, collapsed, fill_cube, stacked_codes, weights_of
from fourfold.miners.rules.default_tests import passing
from fourfold.miners.rules.ruleset import MAX_RULES, RuleSet
from fourfold.miners.rules.settings import AttributeOffer, Cedent, PartialCedent, RuleSettings
from fourfold.miners.rules.shared_passes import Pass, Triples, by_pair, passes
from fourfold.miners.rules.space import RuleSpace
from fourfold.miners.screen.sets import Coverage, is_wide, screen
from fourfold.miners.statistics.exact import at_least, log_fisher
from fourfold.miners.statistics.family import Family
from fourfold.runtime.arrays import Codes, Counts, Flags, Floats
from fourfold.runtime.cluster import Cluster
from fourfold.runtime.jit import inner, tiered_kernel
from fourfold.runtime.progress import log as notes
from fourfold.runtime.sizes import STEPS_PER_CALL
from fourfold.runtime.threads import in_threads

MAX_CATEGORIES = 100
"""A cube has the third power of this many cells. A column with more is mostly an identifier."""

_PER_GAIN = round(1 / SMALL_EFFECT)


def usable_attributes(table: Table, columns: tuple[str, ...] = ()) -> list[Attribute]:
    """The attributes to try where the user lists none, or only names them."""
    offered = [table.schema[name] for name in columns] or table.described(0)
    if not columns and len(offered) < len(table.schema):
        notes.warning(
            "Tried only the %d commonest items. A question can name others.", len(offered)
        )
    offered = [x for x in offered if columns or not (x.formula == x.name or x.is_ahead)]
    for attribute in offered:
        if attribute.size > MAX_CATEGORIES:
            notes.warning(
                "Did not try %r: it has more than %d categories. A cedent can name it.",
                attribute.name,
                MAX_CATEGORIES,
            )
    return [x for x in dict.fromkeys(offered) if x.size <= MAX_CATEGORIES]


def default_cedents(
    table: Table, question: RuleSettings, without: tuple[str, ...] = ()
) -> RuleSettings:
    """The question with the default antecedent and succedent wherever it has none."""
    if question.antecedent and question.succedent:
        return question
    taken = [name for part in question.condition for name in part.attributes]
    apart = {table.schema[name].name for name in (*without, *taken)}
    attributes = (
        []
        if question.antecedent and question.target
        else usable_attributes(table, question.columns)
    )
    attributes = [x for x in attributes if x.name not in apart]
    effects = [x for x in attributes if not x.gap_of]
    targets = [table.schema[question.target]] if question.target else effects
    if question.target and not question.quantifier and targets[0].size > MAX_CATEGORIES:
        raise FourfoldError(f"the target has more than {MAX_CATEGORIES} categories.")

    causes = [x for x in attributes if not question.target or x != targets[0]]
    antecedent = question.antecedent or default_cedent(causes, "intervals", (1, 2))
    succedent = question.succedent or default_cedent(targets, "cuts", (1, 1))
    if not antecedent or not succedent:
        raise FourfoldError("rules need at least two columns with categories or numbers.")
    return question.model_copy(update={"antecedent": antecedent, "succedent": succedent})


def default_cedent(attributes: Sequence[Attribute], kind: str, length: tuple[int, int]) -> Cedent:
    """A conjunction of single labels, and of one kind of coefficient for ordered attributes."""
    offers = {x.name: AttributeOffer(coefficients=_family(x, kind)) for x in attributes}
    return (PartialCedent(length=length, attributes=offers),) if offers else ()


def _family(attribute: Attribute, kind: str) -> CoefficientFamily:
    if attribute.gap_of:
        return CoefficientFamily("right cuts")
    return CoefficientFamily(kind) if attribute.graded else CoefficientFamily("subsets", 1, 1)


def least_gain(confidence: Floats | float) -> Floats:
    """The least rise in a confidence that is reported: ten points, or a doubling of a rare one."""
    return np.minimum(SMALL_EFFECT, confidence)


class _KernelInput(NamedTuple):
    codes: Codes
    """By attribute and row. The last attribute has one category, and stands for "no literal"."""
    weights: Counts
    sizes: Codes
    graded: Flags
    causes: Codes
    """By attribute, its first antecedent literal and the end of the last."""
    effects: Codes
    runs: Codes
    """By literal, its first category and the end of the last."""
    level: float
    plain_level: float
    """The uncorrected level, for a rule that may pass by the trend between its two attributes."""


def search(
    table: Table,
    question: RuleSettings,
    space: RuleSpace,
    cluster: Cluster | None = None,
) -> RuleSet:
    """The rules that pass Fisher's test, and that each antecedent literal improves."""
    attributes = list(table.schema)
    used = sorted({slot.attribute for slot in space.slots if slot.literals})
    ranges = np.zeros((2, len(used) + 1, 2), np.int32)
    ranges[0, -1] = -1, 0
    for slot in space.slots:
        if slot.literals:
            ranges[slot.side, used.index(slot.attribute)] = slot.literals.start, slot.literals.stop
    names = [attributes[i].name for i in used]
    codes = stacked_codes(table, names, spare=1)
    data = _KernelInput(
        codes,
        weights_of(table),
        np.array([*(attributes[i].size for i in used), 1], np.int32),
        np.array([*(attributes[i].graded for i in used), False]),
        ranges[0],
        ranges[1],
        np.array([*(next(runs(x.mask)) for x in space.literals.entries), (0, 1)], np.int32),
        Family(space.size).log_level,
        Family().log_level,
    )
    triples, coverage = _triples(table, question, names, codes[:-1])
    jobs = passes(triples, data.sizes + 1, table.length)
    if cluster:
        sets = sum(len(thirds) for _, _, thirds in triples)
        seconds = sets * (table.length + 10 * space.size / max(1, comb(len(used) + 1, 3))) / 1e9
        work = partial(_search_slice, data, jobs)
        searched = cluster.slices("Mining rules", work, len(jobs), seconds)
    else:
        searched = in_threads("Mining rules", partial(_search_pass, data), jobs)
    batches, count = [np.empty((0, 3), np.int32)], 0
    for batch in searched:
        batches.append(batch)
        count += len(batch)
        if count > MAX_RULES:
            raise FourfoldError(
                f"more than {MAX_RULES:,} rules are true. Name a target, or fewer columns."
            )
    found = np.concatenate(batches)
    cedents = (found[:, :2], found[:, 2:], found[:, :0])
    blank = np.zeros((len(found), 4), np.int64)
    rules = RuleSet(
        table, space.literals, cedents, blank, None, question.missing, space.size, coverage=coverage
    ).counted()
    rules = replace(rules, links=_links(space))
    if cluster and table.orders:  # The tests for drift then take longer than the search.
        rules = replace(cluster.call(passing, rules), table=table)
    else:
        rules = passing(rules)
    return rules.best(question.best, question.measure) if question.best else rules


def _links(space: RuleSpace) -> int:
    """The number of directed links between attributes that a search could test.

    Each cause may go up or down with each effect. Each unordered label counts as an attribute.
    """
    sides, attributes = [0, 0], list(space.literals.schema)
    for slot in space.slots:
        own = attributes[slot.attribute]
        sides[slot.side] += 1 if own.graded or own.size == 2 else len(slot.literals)
    return 2 * sides[0] * sides[1]


def _triples(
    table: Table, question: RuleSettings, names: list[str], codes: Codes
) -> tuple[list[Triples], Coverage | None]:
    """The sets of attributes to search, and their coverage if the table was screened."""
    count, name = len(names), question.target and table.schema[question.target].name
    if not is_wide(count, bool(name)) or (name and name not in names):
        every = np.arange(count + 1)
        return [(x, y, every[y + 1 :]) for x, y in combinations(range(count), 2)], None
    found = screen(table, names, codes, names.index(name) if name else None)
    sets = np.vstack([found.triples, np.pad(found.pairs, [(0, 0), (0, 1)], constant_values=count)])
    return by_pair(sets), found.coverage


def _search_slice(data: _KernelInput, every: list[Pass], jobs: range) -> Codes:
    """The true rules of one slice of the search. It ends early if they alone are too many."""
    found, count = [], 0
    for job in jobs:
        found.append(_search_pass(data, every[job], Event()))
        if (count := count + len(found[-1])) > MAX_RULES:
            break
    return np.concatenate(found)


def _search_pass(data: _KernelInput, job: Pass, stop: Event) -> Codes:
    """The true rules on some triples, which go in batches so that Ctrl-C is heard."""
    if job.axes is not None:
        codes, weights = collapsed(data.codes, job.axes, data.sizes[job.axes] + 1, data.weights)
        data = data._replace(codes=codes, weights=weights)
    side = int(data.sizes.max()) + 1
    step = 1 + STEPS_PER_CALL // (data.codes.shape[1] + side**4)
    batches = ((x, y, z[i : i + step]) for x, y, z in job.triples for i in range(0, len(z), step))
    axes, cube = np.zeros((2, 3), np.int32), np.empty(side**3)
    sums, out = np.zeros((2, side, side), np.int64), np.empty((1024, 3), np.int32)
    found = [out[:0]]
    for x, y, thirds in batches:
        while not stop.is_set():
            count = _search_triples(data, x, y, thirds, axes, cell_buffer(), cube, sums, out)
            if count <= len(out):
                found.append(out[:count].copy())
                break
            out = np.empty((count, 3), np.int32)
        if stop.is_set():
            break
    return np.concatenate(found)


@tiered_kernel
def _search_triples(
    data: _KernelInput,
    x: int,
    y: int,
    thirds: Codes,
    axes: Codes,
    cells: Codes,
    cube: Floats,
    sums: Counts,
    out: Codes,
) -> int:
    """Try the rules on x, y and each third attribute. Count all true ones, and keep what fits."""
    found = 0
    for z in thirds:
        axes[0, 0], axes[0, 1], axes[0, 2] = x, y, z
        filled = False
        for role in range(3):
            first, second, effect = (
                (1, 2, 0) if role == 0 else (0, 2, 1) if role == 1 else (0, 1, 2)
            )
            p, q, e = axes[0, first], axes[0, second], axes[0, effect]
            if (
                data.effects[e, 0] == data.effects[e, 1]
                or data.causes[p, 0] == data.causes[p, 1]
                or data.causes[q, 0] == data.causes[q, 1]
            ):
                continue
            sizes = axes[1]
            for i in range(3):
                sizes[i] = data.sizes[axes[0, i]] + 1
            if not filled:
                for i in range(sizes[0] * sizes[1] * sizes[2]):
                    cube[i] = 0
                fill_cube(data.codes, axes[0], sizes, data.weights, cells, cube)
                filled = True
            strides = (np.int64(sizes[1]) * sizes[2], np.int64(sizes[2]), np.int64(1))
            for succedent in range(data.effects[e, 0] - 1, data.effects[e, 1]):
                # First all rows that have the effect's attribute, then those of each succedent.
                total = succedent < data.effects[e, 0]
                low = 0 if total else data.runs[succedent, 0]
                high = data.sizes[e] if total else data.runs[succedent, 1]
                running = sums[int(total)]
                for i in range(data.sizes[p]):
                    row = 0
                    for j in range(data.sizes[q]):
                        for k in range(low, high):
                            row += int(
                                cube[i * strides[first] + j * strides[second] + k * strides[effect]]
                            )
                        running[i + 1, j + 1] = running[i, j + 1] + row
                if not total:
                    found = _try_antecedents(data, p, q, succedent, sums, out, found)
    return found


@inner
def _try_antecedents(
    data: _KernelInput, p: int, q: int, succedent: int, sums: Counts, out: Codes, found: int
) -> int:
    height, width, ends = data.sizes[p], data.sizes[q], data.runs
    for first in range(data.causes[p, 0], data.causes[p, 1]):
        top, bottom = np.uint64(ends[first, 0]), np.uint64(ends[first, 1])
        hits, rows = _counts(sums, top, bottom, np.uint64(0), np.uint64(width))
        for second in range(data.causes[q, 0], data.causes[q, 1]):
            left, right = np.uint64(ends[second, 0]), np.uint64(ends[second, 1])
            a, r = _counts(sums, top, bottom, left, right)
            if second >= 0 and not _may_gain(a, r, hits, rows):
                continue
            k, n = _counts(sums, np.uint64(0), np.uint64(height), left, right)
            if not _may_gain(a, r, k, n):
                continue
            passes, is_inner = True, data.graded[p] and top > 0 and bottom < height
            for trial in range(4):  # The cheap checks on both literals, then the tests.
                level = data.level if second >= 0 or is_inner else data.plain_level
                level = level if trial >= 2 else 1.0
                if passes and trial % 2 == 0:
                    passes = _literal_improves(data, p, first, second, sums, False, level)
                elif passes and second >= 0:
                    passes = _literal_improves(data, q, second, first, sums, True, level)
            if passes:
                if found < len(out):
                    out[found, 0], out[found, 1], out[found, 2] = first, second, succedent
                found += 1
    return found


@inner
def _counts(sums: Counts, top: Any, bottom: Any, left: Any, right: Any) -> tuple[float, float]:
    """From a summed-area table, the rows of a box that have the succedent, and all its rows."""
    hits = sums[0, bottom, right] - sums[0, top, right] - sums[0, bottom, left] + sums[0, top, left]
    rows = sums[1, bottom, right] - sums[1, top, right] - sums[1, bottom, left] + sums[1, top, left]
    return float(hits), float(rows)


@inner
def _may_gain(a: float, r: float, k: float, n: float) -> bool:
    """A quick necessary condition for a of r to beat k of n. It has room for rounding."""
    return a * n - k * r > (0.999 * SMALL_EFFECT * r * n if k * _PER_GAIN >= n else 0.0)


@inner
def _run_counts(sums: Counts, start: int, stop: int, other: Codes, turned: bool) -> tuple[int, int]:
    """``_counts`` for a run of the first attribute, or the second if ``turned``, within another."""
    if turned:
        hits, rows = _counts(sums, other[0], other[1], start, stop)
    else:
        hits, rows = _counts(sums, start, stop, other[0], other[1])
    return int(hits), int(rows)


@inner
def _literal_improves(
    data: _KernelInput,
    attribute: int,
    literal: int,
    other: int,
    sums: Counts,
    turned: bool,
    level: float,
) -> bool:
    """Whether a literal raises the confidence enough, given the other literal.

    An inner interval must also beat the categories below it, and those above it.
    """
    start, stop, size = data.runs[literal, 0], data.runs[literal, 1], data.sizes[attribute]
    within = data.runs[other]
    a, r = _run_counts(sums, start, stop, within, turned)
    inner = data.graded[attribute] and start > 0 and stop < size
    for rival in range(3 if inner else 1):
        low, high = stop if rival == 2 else 0, start if rival == 1 else size
        k, n = _run_counts(sums, low, high, within, turned)
        gains = r > 0 and n > 0 and at_least(a * n - k * r, _PER_GAIN, r * n, 1)
        is_rare = k * _PER_GAIN < n
        if rival == 0:
            k, n = k - a, n - r
        if not (gains or (is_rare and a > 0 and n > 0 and at_least(a * n, 1, k * r, 2))):
            return False
        if level < 0 and log_fisher(a, r - a, k, n - k) > level:
            return False
    return True
