"""Other tools' rules as answers, so that they are ranked and published as fourfold's own are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from math import comb
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.formulas import Boolean, Item, Rule, attributes_of, sides
from fourfold.grammar.judgements import Check, Outcome, Verdict
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import FourFold
from fourfold.grammar.schema import Schema, name_key
from fourfold.kb.knowledge.filtering import imported_rules
from fourfold.kb.knowledge.filtering.labels import RuleLabels
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.procedures.base import AnyResult, Question
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.rules import RuleProcedure, RuleResult
from fourfold.kb.procedures.shared.four_fold import measured
from fourfold.kb.procedures.site import Site
from fourfold.miners.rules.literals import LiteralEntry, Literals
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.settings import RuleSettings
from fourfold.ontology.exchange.rule_files import Listed, RuleFile, Task, conjuncts
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.rules import RuleAnswer, RuleFinding
from fourfold.runtime.arrays import Codes
from fourfold.runtime.progress import log
from fourfold.runtime.runner import Runner


class _SiteWithoutRows(Site):
    @cached_property
    def checks(self) -> list[Check]:
        return [Check(item, Verdict.NOT_TESTED) for item in self.items]


@dataclass(frozen=True, slots=True)
class _Conjunct(LiteralEntry):
    """A part of a cedent that a ranking takes for one literal, whatever its form."""

    given: Boolean | None = None

    @property
    def formula(self) -> Boolean:
        assert self.given
        return self.given


@dataclass(frozen=True)
class ImportedRules(RuleProcedure):
    """One task of a file. Its rules that hold and have all four counts are judged."""

    task: Task
    miner: str

    @property
    def unjudged(self) -> list[Listed]:
        return [x for x in self.task.rules if not x.counts or x.outcome is not Outcome.HOLDS]

    def mine(self, site: Site, settings: RuleSettings, runner: Runner) -> RuleSet:
        return _rule_set(self.task, site)

    def labels(self, site: Site, mined: RuleSet) -> RuleLabels:
        return imported_rules.label_imported_rules(
            _judged(self.task), site.items, site.table, mined.claim
        )

    def describe(
        self, result: RuleResult, judged: Judgement[RuleFinding, int], context: ReportContext
    ) -> FindingTable[RuleFinding]:
        others = FindingTable.of(RuleFinding, map(_unjudged_row, self.unjudged))
        others = context.about(others, (context.formulas.rule(x.rule) for x in self.unjudged))
        return FindingTable.concat([super().describe(result, judged, context), others])

    def answer(self, result: RuleResult, findings: Findings, context: ReportContext) -> RuleAnswer:
        description = f"Mined by {self.miner}, and judged without the table."
        if self.task.candidates is None:
            description += (
                " The file does not say how many rules were tried, so tests are corrected for "
                f"the {result.mined.candidates:,} that its literals allow."
            )
        answer = super().answer(result, findings, context)
        return replace(answer, description=description, candidates=self.task.candidates)


def _unjudged_row(listed: Listed) -> dict[str, Any]:
    if listed.counts:
        return {**measured(listed.counts), "outcome": listed.outcome}
    is_claimed = listed.outcome in (Outcome.HOLDS, Outcome.FAILS)
    return {"outcome": Outcome.NOT_TESTED if is_claimed else listed.outcome}


def every_rule(result: RuleResult) -> pl.DataFrame:
    """The judged rules of an imported task and then the others, with the counts that it has."""
    assert isinstance(result.procedure, ImportedRules)
    columns = dict.fromkeys(["antecedent", "succedent", "condition", "outcome"], pl.String)
    rows = [
        (show(x.rule.antecedent), show(x.rule.succedent), _shown(x), x.outcome.value, *x.cells)
        for x in result.procedure.unjudged
    ]
    rest = pl.DataFrame(rows, {**columns, **dict.fromkeys("abcd", pl.Int64)}, orient="row")
    judged = result.listing.with_columns(outcome=pl.lit(Outcome.HOLDS.value))
    return pl.concat([judged, rest], how="diagonal_relaxed")


def _shown(listed: Listed) -> str | None:
    return show(listed.rule.condition) if listed.rule.condition else None


def _judged(task: Task) -> dict[Rule, FourFold]:
    return {x.rule: x.counts for x in task.rules if x.counts and x.outcome is Outcome.HOLDS}


def imported(file: RuleFile, knowledge: Knowledge) -> tuple[Site, dict[str, AnyResult]]:
    """A site without rows, and its results by the names of their tasks."""
    table = imported_rules.Margins.of(file)
    site = _SiteWithoutRows(
        file.name, table, _relevant(knowledge, file.schema), decisions=knowledge.decisions
    )
    results, lacking = {}, 0
    for task in file.tasks:
        procedure = ImportedRules(task, file.miner)
        settings = RuleSettings.model_construct(
            title=task.title or "", quantifier=task.quantifier, missing=task.missing
        )
        results[task.name] = Question(procedure, settings).ask(site, Runner())
        lacking += sum(x.outcome is Outcome.HOLDS for x in procedure.unjudged)
    if lacking:
        log.warning("The file does not give all four counts of %d rules: no status.", lacking)
    return site, results


def _relevant(knowledge: Knowledge, schema: Schema) -> list[Item]:
    """The items about a file's attributes, bound to them.

    A file has only the attributes of its task, so an item on others is no mistake. A name that is
    nearly one of the file's is, and binding says so.
    """
    keys, places = [name_key(x.name) for x in schema], {}
    for item, place in knowledge.places.items():
        names = [y for x in attributes_of(*sides(item.formula)) for y in columns_in(x)]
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


def _entry(formula: Boolean, side: int, number: int, schema: Schema) -> LiteralEntry:
    """A conjunct on several attributes gets a mask that is no set of categories, and its own."""
    first = schema[attributes_of(formula)[0]]
    attribute, mask = schema.as_categories(formula) or (first, 2 << first.size + number)
    return _Conjunct(attribute, mask, partial=side, given=formula)


def _possible(cedents: Iterable[Codes], categories: int, entries: Sequence[LiteralEntry]) -> int:
    """How many rules of the listed lengths can be made from the categories and the literals."""
    count = 1
    for side, matrix in enumerate(cedents):
        used = sum(x.partial == side for x in entries)
        choices, least = max(used, categories), int(side < 2)
        count *= sum(comb(choices, i) for i in range(least, matrix.shape[1] + 1))
    return min(count, 10**300)
