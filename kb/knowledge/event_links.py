"""Links between classes of events, compared with the experts' ``X ⇝ Y`` items."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise, product

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.errors import unknown
from fourfold.grammar.formulas import Item, LeadsTo
from fourfold.grammar.judgements import Explanation, Step, Verdict
from fourfold.grammar.sentences import item_with_source
from fourfold.inputs.logs.log import Log
from fourfold.miners.signatures.model import Relation, TimedLink, steps_of
from fourfold.runtime import progress

_WORST_FIRST = (Step.OPPOSITION, Step.UNEXPLAINED, Step.BELOW_BOUNDS, Step.CHAIN, Step.MEMBERSHIP)
_BEST_LAST = (Step.UNEXPLAINED, Step.OPPOSITION, *_WORST_FIRST[2:])
_REASONS = {
    Step.MEMBERSHIP: "The experts expect it: {}.",
    Step.BELOW_BOUNDS: "The experts expect it, but sooner: {}.",
    Step.CHAIN: "It follows a path that the experts expect: {}.",
    Step.OPPOSITION: "The experts expect the opposite order: {}.",
    Step.UNEXPLAINED: "No item of knowledge accounts for it.",
}


class ExpertGraph:
    """The experts' graph. An item names classes or variables, in any letter case."""

    def __init__(self, items: Iterable[Item], log: Log) -> None:
        self._log = log
        self._leaving: dict[str, list[tuple[str, Item]]] = defaultdict(list)
        for item in items:
            if isinstance(link := item.formula, LeadsTo):
                self._leaving[folded(link.cause)].append((folded(link.effect), item))
        pairs = zip(log.classes, log.variables, strict=True)
        self._variable = {folded(x): folded(y) for x, y in pairs}
        self._members = defaultdict(list)
        for name, variable in self._variable.items():
            self._members[variable].append(name)
        self._paths, self._ends = cache(self._paths_from), cache(self._ends_of)

    def explain(self, cause: str, effect: str, delay: float | None = None) -> Explanation:
        """Whether the experts state a link, imply it by a path, or state its reverse.

        A usual ``delay`` beyond the items' ``within`` falls short of the experts' bounds.
        """
        if path := self._path(cause, effect):
            limits = [x.formula.within for x in path if isinstance(x.formula, LeadsTo)]
            if delay is not None and None not in limits and delay > sum(filter(None, limits)):
                return Explanation(Step.BELOW_BOUNDS, path)
            return Explanation(Step.MEMBERSHIP if len(path) == 1 else Step.CHAIN, path)
        if not self._same_variable(cause, effect) and (path := self._path(effect, cause)):
            return Explanation(Step.OPPOSITION, path)
        return Explanation(Step.UNEXPLAINED)

    def explain_chain(
        self, classes: Sequence[str], delays: Sequence[float | None] = ()
    ) -> Explanation:
        """A chain has the status of its worst link. A step within one variable needs no item."""
        links = list(zip(pairwise(classes), delays or [None] * len(classes), strict=False))
        between = [x for x in links if not self._same_variable(*x[0])] or links
        return weakest([self.explain(*pair, delay) for pair, delay in between])

    def explain_path(self, path: Sequence[TimedLink]) -> Explanation:
        """A signature's status: by the worse class of a pair, and the best member of a group."""
        delays, (first, *between, (target,)) = [x.min_delay for x in path], steps_of(path)
        by_member = (
            weakest([self.explain_chain([x, *(y for (y,) in between), end], delays) for x in first])
            for end in self._ends(target)
        )
        return max(by_member, key=lambda x: _BEST_LAST.index(x.step))

    def observed(self, link: LeadsTo, relations: Sequence[Relation]) -> Relation | None:
        """The relation that shows a link or else its reverse, under the link's own names."""
        return next(self._matches(link, relations), None)

    def verdict(
        self, link: LeadsTo, relations: Sequence[Relation], targets: Collection[str]
    ) -> Verdict:
        """Whether the relations into some targets have a link, have it reversed, or lack it."""
        log = self._log
        causes, effects = classes_named(log, link.cause), classes_named(log, link.effect)
        if not causes or effects.isdisjoint(targets):
            return Verdict.NOT_TESTED
        counts = dict(zip(log.classes, log.counts.tolist(), strict=True))
        if min(sum(counts[x] for x in own) for own in (causes, effects)) < FEWEST:
            return Verdict.TOO_FEW_ROWS
        for found in self._matches(link, relations):
            if found.source == link.cause:
                in_time = link.within is None or found.min_delay <= link.within
                return Verdict.CONFIRMED if in_time else Verdict.NO_EVIDENCE
            if not self.explain(link.effect, link.cause).step.status.known:
                return Verdict.CONTRADICTED
        return Verdict.NO_EVIDENCE

    def _matches(self, link: LeadsTo, relations: Sequence[Relation]) -> Iterator[Relation]:
        """The quickest direct relation along a link and against it; then the same of indirect."""
        names = link.cause, link.effect
        classes = {x: classes_named(self._log, x) for x in names}
        for direct, (cause, effect) in product((True, False), (names, names[::-1])):
            own = (x for x in relations if x.source in classes[cause] and x.direct == direct)
            if found := [x for x in own if x.target in classes[effect]]:
                yield replace(min(found, key=lambda x: x.min_delay), source=cause, target=effect)

    def _ends_of(self, target: str) -> list[str]:
        """A class alone, or a group with its classes."""
        log = self._log
        if log.code(target) is not None or (members := log.details.group(target)) is None:
            return [target]
        return [target, *(log.classes[x] for x in np.unique(log.codes[members]).tolist())]

    def _same_variable(self, one: str, other: str) -> bool:
        return self._names(one)[-1] == self._names(other)[-1]

    def _names(self, name: str) -> tuple[str, str]:
        return folded(name), self._variable.get(folded(name), folded(name))

    def _path(self, cause: str, effect: str) -> tuple[Item, ...]:
        paths = self._paths(cause)
        ends = (*self._names(effect), *self._members.get(folded(effect), ()))
        return min((paths[x] for x in ends if x in paths), key=len, default=())

    def _paths_from(self, cause: str) -> dict[str, tuple[Item, ...]]:
        """The shortest path of items to each name, breadth first."""
        paths: dict[str, tuple[Item, ...]] = {}
        waiting: list[tuple[str, tuple[Item, ...]]] = [(folded(cause), ())]
        for name, path in waiting:
            for alias in (*self._names(name), *self._members.get(name, ())):
                for effect, item in self._leaving.get(alias, ()):
                    if effect not in paths:
                        paths[effect] = (*path, item)
                        waiting.append((effect, paths[effect]))
        return paths


def weakest(explanations: Sequence[Explanation]) -> Explanation:
    """The explanation of several links together."""
    step = min((x.step for x in explanations), key=_WORST_FIRST.index, default=Step.UNEXPLAINED)
    own = [x for x in explanations if x.step is step or step.status.known]
    return Explanation(step, tuple(dict.fromkeys(item for x in own for item in x.items)))


def reason(explanation: Explanation) -> str:
    """Why a link has its status, in a sentence."""
    return _REASONS[explanation.step].format(", ".join(map(item_with_source, explanation.items)))


def classes_named(log: Log, name: str) -> set[str]:
    """The classes that an item's name stands for."""
    pairs = zip(log.classes, log.variables, strict=True)
    return {x for x, variable in pairs if folded(name) in (folded(x), folded(variable))}


def warn_of_unknown_names(items: Iterable[Item], logs: Iterable[Log]) -> None:
    """Say which names no log has. That is no error: an alarm may never have sounded."""
    names = {folded(x): x for log in logs for x in (*log.classes, *log.variables)}
    links = (x.formula for x in items if isinstance(x.formula, LeadsTo))
    for name in dict.fromkeys(name for x in links for name in (x.cause, x.effect)):
        if names and folded(name) not in names:
            error = unknown("class or variable", name, names.values())
            progress.log.warning("Items go untested for the %s", error)
