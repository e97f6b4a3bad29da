"""Links between classes of events, held against the experts' ``X ⇝ Y`` items."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import unknown
from fourfold.grammar.formulas import Item, LeadsTo
from fourfold.grammar.judgements import Explanation, Step
from fourfold.grammar.sentences import cited
from fourfold.inputs.logs.log import Log
from fourfold.ontology import guha
from fourfold.ontology.patterns import Patterns
from fourfold.runtime import progress

_WORST_FIRST = (Step.OPPOSITION, Step.UNEXPLAINED, Step.BELOW_BOUNDS, Step.CHAIN, Step.MEMBERSHIP)
_REASONS = {
    Step.MEMBERSHIP: "The experts expect it: {}.",
    Step.BELOW_BOUNDS: "The experts expect it, but sooner: {}.",
    Step.CHAIN: "It follows a path that the experts expect: {}.",
    Step.OPPOSITION: "The experts expect the opposite order: {}.",
    Step.UNEXPLAINED: "No item of knowledge accounts for it.",
}


class Experts:
    """The experts' graph. An item names classes or variables, in any letter case."""

    def __init__(self, items: Iterable[Item], log: Log) -> None:
        self._leaving: dict[str, list[tuple[str, Item]]] = defaultdict(list)
        for item in items:
            if isinstance(link := item.formula, LeadsTo):
                self._leaving[folded(link.cause)].append((folded(link.effect), item))
        pairs = zip(log.classes, log.variables, strict=True)
        self._variable = {folded(x): folded(y) for x, y in pairs}
        self._members = defaultdict(list)
        for name, variable in self._variable.items():
            self._members[variable].append(name)
        self._paths = cache(self._paths_from)

    def explain(self, cause: str, effect: str, delay: float | None = None) -> Explanation:
        """How a link stands: direct, through a path, reversed or new.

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
        """A chain stands as its worst link does. A step within one variable needs no item."""
        links = list(zip(pairwise(classes), delays or [None] * len(classes), strict=False))
        between = [x for x in links if not self._same_variable(*x[0])] or links
        return weakest([self.explain(*pair, delay) for pair, delay in between])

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


def record(explanation: Explanation, question: str, patterns: Patterns) -> guha.Explanation:
    """An explanation as a report holds it, under the IRI of its question."""
    words = _REASONS[explanation.step].format(", ".join(map(cited, explanation.items)))
    return patterns.explanation(explanation, words, question)


def members(log: Log, name: str) -> set[str]:
    """The classes that an item's name stands for."""
    pairs = zip(log.classes, log.variables, strict=True)
    return {x for x, variable in pairs if folded(name) in (folded(x), folded(variable))}


def note_strangers(items: Iterable[Item], logs: Iterable[Log]) -> None:
    """Say which names no log has. That is no error: an alarm may never have sounded."""
    names = {folded(x): x for log in logs for x in (*log.classes, *log.variables)}
    links = (x.formula for x in items if isinstance(x.formula, LeadsTo))
    for name in dict.fromkeys(name for x in links for name in (x.cause, x.effect)):
        if names and folded(name) not in names:
            error = unknown("class or variable", name, names.values())
            progress.log.warning("Items go untested for the %s", error)
