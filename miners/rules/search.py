"""4ft-Miner for an explicit question: every true rule, by the cheaper way of counting."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import groupby, pairwise
from math import comb, prod
from threading import Event, Lock
from typing import Literal, TypeVar

import numpy as np

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.quantifiers import Kind, Missing, Quantifier, QuantifierTerm
from fourfold.inputs.tables.table import Table
from fourfold.miners.rules import cubes, verifying
from fourfold.miners.rules.bitstrings import BitStrings, bit_strings
from fourfold.miners.rules.literals import Literals
from fourfold.miners.rules.measures import measure
from fourfold.miners.rules.ruleset import MAX_RULES, RuleSet
from fourfold.miners.rules.settings import RuleSettings
from fourfold.miners.rules.space import RuleSpace, shapes
from fourfold.miners.rules.walk import RuleBatch, SearchTask, job_count, walk
from fourfold.runtime.arrays import Codes, Counts, Floats
from fourfold.runtime.cluster import Cluster
from fourfold.runtime.threads import in_threads, thread_count

Job = TypeVar("Job")
Way = Literal["bits", "cubes"]
Batches = Callable[[range], Iterable[RuleBatch]]

_NO_CEDENT = np.full((1, 0), -1, np.int32)
_MAX_SHAPES = 20_000
"""Shapes are listed in Python before a way is chosen. More would delay the search by seconds."""
_NANOSECONDS_PER_WORD = 0.05
"""For one candidate on bit strings, allowing for what pruning usually saves."""


class RuleCollector:
    """Gathers true rules from all threads: all of them up to the limit, or the best few."""

    def __init__(self, width: int, best: int | None, by: str, refusal: str) -> None:
        self._width, self._best, self._by, self._refusal = width, best, by, refusal
        self._batches = [
            RuleBatch(
                np.empty(0, np.int64), np.empty((0, width), np.int32), np.empty((0, 4), np.int64)
            )
        ]
        self._count, self._floor, self._lock = 0, -np.inf, Lock()

    def run(
        self,
        batches: Callable[[Job], Iterable[RuleBatch]],
        jobs: Sequence[Job],
    ) -> None:
        def work(job: Job, stop: Event) -> None:
            for batch in batches(job):
                self.add(batch)
                if stop.is_set():
                    return

        for _ in in_threads("Mining rules", work, jobs):
            pass

    def run_on_cluster(self, cluster: Cluster, batches: Batches, jobs: int, seconds: float) -> None:
        """Run slices of the jobs on a cluster, each with a collector of its own."""
        alike = partial(RuleCollector, self._width, self._best, self._by, self._refusal)
        work = partial(_collect, alike, batches)
        for batch in cluster.slices("Mining rules", work, jobs, seconds):
            self.add(batch)

    def result(self) -> RuleBatch:
        """The rules in an order that depends neither on threads nor on the way of counting."""
        found = RuleBatch(*(np.concatenate(column) for column in zip(*self._batches, strict=True)))
        keys = [*found.antecedents.T[::-1], found.contexts]
        if self._best:
            keys += [-found.counts[:, 0], -self._score(found.counts)]
        return _take(found, (np.lexsort(keys) if self._best else _order(keys))[: self._best])

    def _score(self, counts: Counts) -> Floats:
        scores = measure(self._by, counts)
        return np.where(np.isnan(scores), -np.inf, scores)

    def add(self, batch: RuleBatch) -> None:
        if self._best:
            batch = _take(batch, np.flatnonzero(self._score(batch.counts) >= self._floor))
        with self._lock:
            if len(batch.contexts):
                self._batches.append(batch)
                self._count += len(batch.contexts)
            if self._best and self._count > 2 * self._best + 50_000:
                kept = self.result()
                self._batches, self._count = [kept], self._best
                self._floor = self._score(kept.counts[-1:])[0]
            if min(self._count, self._best or self._count) > MAX_RULES:
                raise FourfoldError(f"more than {MAX_RULES:,} {self._refusal}")


def _collect(start: Callable[[], RuleCollector], batches: Batches, jobs: range) -> RuleBatch:
    collector = start()
    collector.run(batches, [jobs])
    return collector.result()


def _search_cubes(
    task: SearchTask, table: Table, literals: Literals, chosen: list[cubes.Shape], jobs: range
) -> Iterator[RuleBatch]:
    """The true rules of some jobs, by cubes. A job is a context with a shape."""
    for context, own in groupby(jobs, lambda job: job // len(chosen)):
        counted = cubes.CubeSearch(task, table, literals, context)
        for job in own:
            yield from counted.search(chosen[job % len(chosen)])


def _order(keys: list[Codes]) -> Codes:
    """``lexsort`` of numbers from -1 up, which is quicker if they fit into one."""
    sizes = [int(x.max(initial=0)) + 2 for x in keys[::-1]]
    if prod(sizes) >= 2**63 or len(keys) > 32:
        return np.lexsort(keys)
    # Each thread's rules come nearly in order, which a merge sort makes use of.
    return np.argsort(np.ravel_multi_index([x + 1 for x in keys[::-1]], sizes), kind="stable")


def _take(found: RuleBatch, rows: Codes) -> RuleBatch:
    return RuleBatch(*(column[rows] for column in found))


def search(
    table: Table,
    question: RuleSettings,
    space: RuleSpace,
    way: Way | None = None,
    cluster: Cluster | None = None,
) -> RuleSet:
    """Every rule of the space of which the question's quantifier is true."""
    quantifier, missing = question.quantifier, question.missing
    assert quantifier
    terms = verifying.encode(quantifier, missing, bool(question.condition))
    strings = bit_strings(table, space.literals.entries)
    least = verifying.least_base(terms, 0)
    succedents, conditions = (
        _frequent_cedents(table, space, strings, side, least, missing) for side in (1, 2)
    )
    task = _prepare(table, space, strings, 0, missing, terms)._replace(
        conditions=conditions, succedents=succedents
    )
    # Repeats of a rule are removed at the end, so they must not push others out of the best.
    best = None if space.repeats_rules else question.best
    refusal = "rules are true. Raise the thresholds, shorten the cedents, or ask for the best few."
    collector = RuleCollector(task.width, best, question.measure, refusal)
    chosen = None if way == "bits" else _shapes_for_cubes(task, table, space.size, way == "cubes")
    contexts = len(conditions) * len(succedents)
    seconds = (1 + _NANOSECONDS_PER_WORD * len(strings.rows)) * space.size / 1e9
    if cluster and chosen is None:
        collector.run_on_cluster(cluster, partial(walk, task), job_count(task), seconds)
    elif cluster and chosen is not None:
        seconds = contexts * sum(cubes.cost(task, table, shape) for shape in chosen) / 1e9
        batches = partial(_search_cubes, task, table, space.literals, chosen)
        collector.run_on_cluster(cluster, batches, contexts * len(chosen), seconds)
    elif chosen is None:
        collector.run(partial(walk, task), _slices(job_count(task), seconds))
    else:
        for context in range(contexts):
            collector.run(cubes.CubeSearch(task, table, space.literals, context).search, chosen)
    found = collector.result()
    condition, succedent = np.divmod(found.contexts, max(1, len(succedents)))
    cedents = (found.antecedents, succedents[succedent], conditions[condition])
    rules = RuleSet(table, space.literals, cedents, found.counts, quantifier, missing, space.size)
    if space.repeats_rules:
        rules = _without_repeats(rules)
    return rules.best(question.best, question.measure) if question.best else rules


def _prepare(
    table: Table, space: RuleSpace, strings: BitStrings, side: int, missing: Missing, terms: Floats
) -> SearchTask:
    plan = space.plan(side)
    names = [list(table.schema)[i].name for i in plan.attribute]
    gap_rows = 0
    if strings.gaps[plan.starts[0] : plan.starts[-1]].any():
        gaps = np.logical_or.reduce([table.codes[name] < 0 for name in names])
        gap_rows = int(table.count(gaps.astype(np.int8), 2)[1])
    return SearchTask(
        strings,
        plan,
        space.literals.attribute,
        _NO_CEDENT,
        _NO_CEDENT,
        terms,
        verifying.missing_code(missing),
        gap_rows,
        space.width(side),
    )


def _frequent_cedents(
    table: Table, space: RuleSpace, strings: BitStrings, side: int, least: int, missing: Missing
) -> Codes:
    """The succedents or conditions that reach the base by themselves."""
    if side == 2 and not space.width(side):
        return _NO_CEDENT
    base = Quantifier((QuantifierTerm(Kind.BASE, Fraction(least)),))
    task = _prepare(table, space, strings, side, missing, verifying.encode(base, missing))
    refusal = f"{('succedents', 'conditions')[side - 1]} reach the base. Raise it, or shorten them."
    collector = RuleCollector(task.width, None, "base", refusal)
    collector.run(lambda jobs: walk(task, jobs), [range(job_count(task))] * (job_count(task) > 0))
    cedents = collector.result().antecedents
    if side == 2 and task.plan.ends[-1]:
        return np.vstack([np.full((1, task.width), -1, np.int32), cedents])
    return cedents


def _slices(jobs: int, seconds: float) -> list[range]:
    """The jobs in runs. The first run is empty: it only has the kernel compiled."""
    count = min(jobs, (32 if seconds > 1 else 4) * thread_count())
    edges = [0, *(jobs * i // count for i in range(count + 1))] if jobs else []
    return [range(start, stop) for start, stop in pairwise(edges)]


def _shapes_for_cubes(
    task: SearchTask, table: Table, candidates: int, forced: bool
) -> list[cubes.Shape] | None:
    """The shapes of the antecedents if cubes promise to be faster than bit strings."""
    contexts = len(task.conditions) * len(task.succedents)
    budget = np.inf if forced else _NANOSECONDS_PER_WORD * len(task.strings.rows) * candidates
    if not contexts or budget < 2e8:  # A fifth of a second is not worth planning for.
        return None
    chosen, budget = [], budget / contexts - 20 * table.length
    if len(set(task.plan.partial.tolist())) == 1:  # Listing the shapes may outlast the search.
        longest = comb(len(set(task.plan.equivalence.tolist())), task.width)
        if cubes.least_cost(table, longest, candidates // contexts) > budget:
            return None
    for shape in shapes(task.plan):
        chosen.append(shape)
        budget -= cubes.cost(task, table, shape)
        if not budget > 0 or len(chosen) > _MAX_SHAPES:
            return None
    return chosen


def _without_repeats(rules: RuleSet) -> RuleSet:
    first = (
        rules.texts()
        .with_row_index()
        .unique(["antecedent", "succedent", "condition"], keep="first", maintain_order=True)
    )
    return rules.take(first["index"].to_numpy().astype(np.int64))
