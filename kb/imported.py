"""Other tools' rules as answers, so that they are ranked and published as fourfold's own are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from math import comb

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Boolean, Item, Rule, attributes_of, sides
from fourfold.grammar.judgements import Check, Outcome, Verdict
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import FourFold
from fourfold.grammar.schema import Schema, name_key
from fourfold.kb.answers.base import Scribe, Site
from fourfold.kb.answers.rules import RuleAnswer
from fourfold.kb.knowledge.filtering import imported_rules
from fourfold.kb.knowledge.filtering.ranking import Ranking
from fourfold.kb.knowledge.items import Knowledge
from fourfold.miners.rules.literals import Entry, Literals
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.settings import RuleSettings
from fourfold.ontology import guha
from fourfold.ontology.exchange.rule_files import Listed, RuleFile, Task, conjuncts
from fourfold.ontology.privacy import publishable
from fourfold.ontology.records import Report
from fourfold.runtime.arrays import Codes
from fourfold.runtime.progress import log


class _Rowless(Site):
    @cached_property
    def checks(self) -> list[Check]:
        return [Check(item, Verdict.NOT_TESTED) for item in self.items]


@dataclass(frozen=True, slots=True)
class _Conjunct(Entry):
    """A part of a cedent that a ranking takes for one literal, whatever its form."""

    given: Boolean | None = None

    @property
    def formula(self) -> Boolean:
        assert self.given
        return self.given


@dataclass(frozen=True, eq=False)
class ImportedAnswer(RuleAnswer):
    """The rules that hold and have all four counts are judged. The others are only kept."""

    task: Task
    miner: str

    @cached_property
    def ranking(self) -> Ranking:
        site, claim = self.site, self.rules.claim
        return Ranking(
            self.rules, imported_rules.label(_judged(self.task), site.items, site.table, claim)
        )

    @cached_property
    def others(self) -> list[Listed]:
        return [x for x in self.task.rules if not x.counts or x.outcome is not Outcome.HOLDS]

    def whole(self) -> pl.DataFrame:
        """Every rule of the task, with all the counts that the file has."""
        columns = dict.fromkeys(["antecedent", "succedent", "condition", "outcome"], pl.String)
        rows = [
            (show(x.rule.antecedent), show(x.rule.succedent), _shown(x), x.outcome.value, *x.cells)
            for x in self.others
        ]
        rest = pl.DataFrame(rows, {**columns, **dict.fromkeys("abcd", pl.Int64)}, orient="row")
        judged = self.frame().with_columns(outcome=pl.lit(Outcome.HOLDS.value))
        return pl.concat([judged, rest], how="diagonal_relaxed")

    def published(self) -> Codes:
        """A rule on a few rows stays in the report, without its counts."""
        return np.union1d(super().published(), np.setdiff1d(np.arange(len(self)), self.shareable()))

    def record(self, scribe: Scribe, rows: Codes) -> guha.RuleQuestion:
        question, task = super().record(scribe, rows), self.task
        kept = []
        for listed in self.others:
            counts, outcome = publishable(listed.counts), listed.outcome
            if not counts and outcome in (Outcome.HOLDS, Outcome.FAILS):
                outcome = Outcome.TOO_FEW_ROWS if listed.counts else Outcome.NOT_TESTED
            common = scribe.finding(scribe.patterns.rule(listed.rule))
            kept.append(guha.RuleFinding(**common, **counts, outcome=outcome))
        description = f"Mined by {self.miner}, and judged without the table."
        if task.candidates is None:
            description += (
                " The file does not say how many rules were tried, so tests are corrected for "
                f"the {self.rules.candidates:,} that its literals allow."
            )
        return replace(
            question,
            label=task.title or question.label,
            description=description,
            findings=(*question.findings, *kept),
            candidates=task.candidates,
        )


def _shown(listed: Listed) -> str | None:
    return show(listed.rule.condition) if listed.rule.condition else None


def _judged(task: Task) -> dict[Rule, FourFold]:
    return {x.rule: x.counts for x in task.rules if x.counts and x.outcome is Outcome.HOLDS}


def imported(file: RuleFile, knowledge: Knowledge) -> tuple[Site, dict[str, ImportedAnswer]]:
    """A site without rows, and its answers by the names of their tasks."""
    site = _Rowless(file.name, imported_rules.Margins.of(file), _relevant(knowledge, file.schema))
    answers = {}
    for task in file.tasks:
        question = RuleSettings.model_construct(quantifier=task.quantifier, missing=task.missing)
        answers[task.name] = ImportedAnswer(site, question, _rule_set(task, site), task, file.miner)
    if lacking := sum(x.outcome is Outcome.HOLDS for y in answers.values() for x in y.others):
        log.warning("The file does not give all four counts of %d rules: no status.", lacking)
    return site, answers


def without_blank_profiles(report: Report) -> Report:
    """A profile without bins says that values are missing, not that a file has no frequencies."""
    data = replace(report.data_set, profiles=tuple(x for x in report.data_set.profiles if x.bins))
    questions = (
        replace(x, findings=tuple(replace(finding, data_set=data) for finding in x.findings))
        for x in report.questions
    )
    return replace(report, data_set=data, questions=tuple(questions))


def _relevant(knowledge: Knowledge, schema: Schema) -> list[Item]:
    """A file has only the attributes of its task, so an item on others is no mistake.

    A name that is nearly one of the file's is, and binding says so.
    """
    keys, places = [name_key(x.name) for x in schema], {}
    for item, place in knowledge.places.items():
        names = attributes_of(*sides(item.formula))
        if absent := [x for x in names if not get_close_matches(name_key(x), keys, 1, 0.8)]:
            log.warning("%s is not used: the rules have no attribute %r.", place, absent[0])
        else:
            places[item] = place
    return Knowledge(places).bind(schema).items


def _rule_set(task: Task, site: Site) -> RuleSet:
    schema, judged = site.table.schema, _judged(task)
    numbers: dict[tuple[int, Boolean], int] = {}
    matrices = []
    for side, name in enumerate(("antecedent", "succedent", "condition")):
        rows = [
            [numbers.setdefault((side, x), len(numbers)) for x in conjuncts(getattr(rule, name))]
            for rule in judged
        ]
        matrices.append(_padded(rows, int(name != "condition")))
    entries = [_entry(formula, side, i, schema) for (side, formula), i in numbers.items()]
    x, y, z = matrices
    return RuleSet(
        site.table,
        Literals(schema, entries),
        (x, y, z),
        np.array(list(judged.values()), np.int64).reshape(-1, 4),
        task.quantifier,
        task.missing,
        task.candidates or _possible(matrices, sum(x.size for x in schema), entries),
    )


def _padded(rows: list[list[int]], least: int) -> Codes:
    width = max([least, *map(len, rows)])
    return np.array([x + [-1] * (width - len(x)) for x in rows], np.int32).reshape(len(rows), width)


def _entry(formula: Boolean, side: int, number: int, schema: Schema) -> Entry:
    """A conjunct on several attributes gets a mask that is no set of categories, and its own."""
    first = schema[attributes_of(formula)[0]]
    attribute, mask = schema.as_categories(formula) or (first, 2 << first.size + number)
    return _Conjunct(attribute, mask, partial=side, given=formula)


def _possible(cedents: Iterable[Codes], categories: int, entries: Sequence[Entry]) -> int:
    """How many rules of the listed lengths can be made from the categories and the literals."""
    count = 1
    for side, matrix in enumerate(cedents):
        used = sum(x.partial == side for x in entries)
        choices, least = max(used, categories), int(side < 2)
        count *= sum(comb(choices, i) for i in range(least, matrix.shape[1] + 1))
    return min(count, 10**300)
