"""How do the follow-ups stand? Each is counted as it was marked, whether or not it is found."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, NamedTuple

import polars as pl
from pydantic import InstanceOf

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    Claim,
    Decision,
    Events,
    Formula,
    Influence,
    Item,
    Rule,
    Subject,
    attributes_of,
    sides,
)
from fourfold.grammar.judgements import Check, Outcome
from fourfold.grammar.printing import show
from fourfold.grammar.sentences import ruling_words, subject_words
from fourfold.inputs.settings import QuestionSettings
from fourfold.kb.knowledge import verdicts
from fourfold.kb.knowledge.sameness import as_rule
from fourfold.kb.procedures.base import Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.shared.four_fold import antecedent_sides, cells, measures
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.splits import table_splits
from fourfold.kb.procedures.site import Site
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.kinds.follow_ups import FollowUp, FollowUpAnswer, marked_pattern
from fourfold.ontology.kinds.logs import event_class
from fourfold.ontology.records import Pattern
from fourfold.runtime.runner import Runner


class FollowUpSettings(QuestionSettings):
    marked: tuple[Annotated[Item, InstanceOf()], ...] = ()
    """The open follow-ups."""


class _Marked(NamedTuple):
    subject: Subject
    counted: Formula | None
    """The subject in the table's terms, if the table can count it."""
    table_of: Rule | None = None
    """The rule whose table its test rests on, which the gate must see."""


class FollowUpProcedure(Procedure[FollowUpSettings, None, FollowUp, _Marked]):
    settings_type, answer_type, finding_type = FollowUpSettings, FollowUpAnswer, FollowUp
    exposes = (Exposure([pl.col("rows"), *antecedent_sides()], splits=table_splits("shown_by")),)
    room, has_whole_list = None, False

    def mine(self, site: Site, settings: FollowUpSettings, runner: Runner) -> None:
        """The follow-ups are given, so there is nothing to search for."""

    def judge(
        self, site: Site, settings: FollowUpSettings, mined: None
    ) -> Judgement[FollowUp, _Marked]:
        subjects = [x.formula.subject for x in settings.marked if isinstance(x.formula, Decision)]
        marked = [_Marked(x, _bound(x, site)) for x in subjects]
        checks = [_check(x.counted, site) for x in marked]
        checks = [x and (replace(x, rule=None, counts=None) if _is_trend(x) else x) for x in checks]
        frame = pl.DataFrame(
            [
                pl.Series("line", list(map(show, subjects)), pl.String),
                pl.Series("reason", list(map(ruling_words, settings.marked)), pl.String),
                pl.Series("source", [x.source for x in settings.marked], pl.String),
                pl.Series("note", [x.note for x in settings.marked], pl.String),
                pl.Series("outcome", [_outcome(x).value for x in checks], pl.String),
                pl.Series("evidence", [x and x.verdict.value for x in checks], pl.String),
                pl.Series("rows", [x and x.rows for x in checks], pl.Int64),
                pl.Series("tau", [x and x.tau for x in checks], pl.Float64),
                pl.Series("p_value", [x and x.p_value for x in checks], pl.Float64),
                pl.Series("design_effect", [x and x.design_effect for x in checks], pl.Float64),
                *cells(x.counts if x else None for x in checks),
            ]
        )
        marked = [
            x._replace(table_of=y.rule if y else None) for x, y in zip(marked, checks, strict=True)
        ]
        return Judgement(FindingTable(FollowUp, frame.with_columns(measures())), marked)

    def describe(
        self,
        result: Result[FollowUpSettings, None],
        judged: Judgement[FollowUp, _Marked],
        context: ReportContext,
    ) -> FindingTable[FollowUp]:
        patterns = (_pattern(x, result.site, context.formulas) for x in judged.details)
        rules = (x.table_of and context.formulas.rule(x.table_of) for x in judged.details)
        findings = judged.findings.with_values(shown_by=rules)
        return context.about(findings, patterns, findings.frame["rank"])

    def answer(
        self,
        result: Result[FollowUpSettings, None],
        findings: FindingTable[FollowUp],
        context: ReportContext,
    ) -> FollowUpAnswer:
        return FollowUpAnswer(**context.header("How do the follow-ups stand?"), findings=findings)


def _bound(subject: Subject, site: Site) -> Formula | None:
    subject, bound = as_rule(subject), Recounter(site).bound
    if isinstance(subject, Rule):
        x, y, z = (
            own and bound(own) for own in (subject.antecedent, subject.succedent, subject.condition)
        )
        return Rule(x, y, z) if x and y and (z or not subject.condition) else None
    with suppress(FourfoldError):  # This month's table may lack a column or a category.
        return site.table.schema.bind(subject) if isinstance(subject, Influence | Claim) else None
    return None


def _check(formula: Formula | None, site: Site) -> Check | None:
    """A rule is tested both ways, so that its opposite shows too."""
    if isinstance(formula, Rule):
        formula = Influence(formula.antecedent, formula.succedent, 1, condition=formula.condition)
    found = verdicts.check(Item(formula), site.counter) if formula else None
    return found if found and found.rows else None


def _is_trend(check: Check) -> bool:
    """A trend's tau rests on all its rows, and on no table."""
    return isinstance(own := check.item.formula, Influence) and isinstance(own.cause, str)


def _outcome(check: Check | None) -> Outcome:
    if not check:
        return Outcome.NOT_TESTED
    return Outcome.HOLDS if check.verdict.is_for else Outcome.FAILS


def _pattern(marked: _Marked, site: Site, formulas: FormulaRecords) -> Pattern:
    if marked.counted:
        return formulas.pattern(marked.counted)
    subject, schema = marked.subject, site.table.schema
    about = [
        formulas.attribute(schema[x].name) for x in attributes_of(*sides(subject)) if x in schema
    ]
    about += map(event_class, subject.first + subject.then) if isinstance(subject, Events) else ()
    words = subject_words(subject, schema)
    return marked_pattern(show(subject), words[0].upper() + words[1:], tuple(about))
