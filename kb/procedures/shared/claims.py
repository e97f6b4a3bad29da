"""What the procedures for histograms, trends and actions share.

Their miners list formulas under conditions. The default question's are then tested, here.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    Formula,
    attributes_of,
    sides,
)
from fourfold.grammar.judgements import Check, Explanation, Outcome, Status
from fourfold.grammar.parser import parse_criteria, parse_item
from fourfold.grammar.quantifiers import ALPHA, criteria_text
from fourfold.grammar.sentences import label
from fourfold.kb.knowledge.claims.checks import is_countable
from fourfold.kb.knowledge.claims.statuses import NEW, Judge
from fourfold.kb.knowledge.claims.testing import HOLDS, Criteria, Stated, Tester
from fourfold.kb.procedures.base import Findings, Judgement, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.shared.explanations import IS_KNOWN, status_columns
from fourfold.kb.procedures.shared.over_time import rule_history
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.site import Site
from fourfold.miners.conditions.mining import Mined
from fourfold.miners.conditions.settings import ConditionSettings
from fourfold.miners.rules.settings import describe_cedent
from fourfold.miners.statistics.family import Family, bonferroni
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.claims import ClaimAnswer
from fourfold.runtime.arrays import group_numbers

MAX_LISTED = 200

Settings = TypeVar("Settings", bound=ConditionSettings)

_STANDING = (pl.col("status") != Status.CONFLICT.value).cast(pl.Int64) + IS_KNOWN


class ClaimProcedure(Procedure[Settings, Mined]):
    has_whole_list = False
    first_columns: ClassVar[Sequence[str]]
    """Those that a list starts with."""
    condition_column: ClassVar[str] = "condition"
    prints_terms: ClassVar[bool] = True
    """Whether all its formulas are claims, which can end in a quantifier's terms."""
    tester_type: ClassVar[type[Tester]] = Tester

    @abstractmethod
    def status(self, formula: Any, row: dict[str, Any], judge: Judge, exact: bool) -> Explanation:
        """What the knowledge makes of a formula, which has this row in the list."""

    @abstractmethod
    def evidence(
        self, formula: Any, check: Check, site: Site, exact: bool, iri: str, context: ReportContext
    ) -> dict[str, Any]:
        """A finding's own columns in a report."""

    @abstractmethod
    def title(self, result: Result[Settings, Mined]) -> str:
        """The question, up to where a contrast would name its groups."""

    def listed(self, formulas: Sequence[Any], frame: pl.DataFrame, site: Site) -> pl.DataFrame:
        """The list of the default question's formulas that have passed their tests."""
        return frame

    def judge(self, site: Site, settings: Settings, mined: Mined) -> Judgement:
        """Conflicts come first, then news, and each by strength."""
        exact, frame, tester = bool(settings.quantifier), mined.frame, self._tester(site)
        formulas = _formulas(frame, mined, site) if site.known or not exact else []
        if not exact:
            checks = tester.confirmed(formulas, frame)
            formulas, frame = [formulas[i] for i in checks], frame[list(checks)]
            frame = self.listed(
                formulas, frame.with_columns(_tested([*checks.values()], frame, site)), site
            )
        reasons, which = {NEW: 0}, np.zeros(len(frame), np.int64)
        judge = Judge(site.known, site.counter if exact else site.counter.running)
        for i, row in enumerate(frame.iter_rows(named=True)) if site.known else ():
            which[i] = reasons.setdefault(self.status(formulas[i], row, judge, exact), len(reasons))
        terms = criteria_text(settings.quantifier or ()) if self.prints_terms else ""
        formula = pl.concat_str("_claim", self.condition_column, separator=" / ", ignore_nulls=True)
        frame = frame.with_columns(
            *status_columns(list(reasons), which), formula=formula + f" where {terms}" * bool(terms)
        ).with_columns(_standing=_STANDING)
        if not exact:
            themes = tester.themes(formulas, frame["_standing"].to_list())
            frame = frame.with_columns(_theme=pl.Series(themes, dtype=pl.Int64))
        frame = frame.sort("_standing", maintain_order=True)
        groups = pl.Series(group_numbers(frame["_theme", "_standing"].to_numpy()) + 1)
        frame = frame.with_columns(group=groups, leads=groups.is_first_distinct())
        frame = frame.select(*self.first_columns, pl.exclude(self.first_columns))
        return Judgement(FindingTable(self.finding_type, frame), list(reasons))

    def subjects(self, result: Result[Settings, Mined], findings: Findings) -> list[Stated]:
        return _formulas(findings.frame, result.mined, result.site)

    def shortlist(self, findings: Findings) -> Findings:
        """Each group's leader comes before any group's second."""
        merit = findings.frame.select(pl.arg_sort_by(~pl.col("leads"), maintain_order=True))
        return findings.take(merit.to_series()[:MAX_LISTED].sort().to_numpy())

    def describe(
        self, result: Result[Settings, Mined], findings: Findings, context: ReportContext
    ) -> Findings:
        formulas, criteria = self.subjects(result, findings), result.settings.quantifier
        findings = context.about(findings, map(context.formulas.pattern, formulas))
        findings = self._with_evidence(findings, formulas, criteria or (), result.site, context)
        if criteria:
            own = findings.frame["_p_of_strongest"].to_numpy()
            adjusted = pl.Series(Family(result.mined.candidates).adjusted(own), nan_to_null=True)
            findings = findings.with_columns(p_adjusted=adjusted, significant=adjusted <= ALPHA)
        else:
            findings = findings.with_columns(significant=pl.lit(True))
        return context.explained(findings, result.judgement.reasons)

    def answer(
        self, result: Result[Settings, Mined], findings: Findings, context: ReportContext
    ) -> ClaimAnswer:
        settings, schema = result.settings, result.site.table.schema
        groups = settings.contrast
        by = f" by {label(schema[groups[0]])}" if len(groups) == 1 else " between two groups"
        columns = ", ".join(settings.columns) or "the other attributes"
        conditions = describe_cedent(settings.condition) or f"up to two of {columns}"
        answer = self.answer_type(
            **context.header(f"{self.title(result)}{by * bool(groups)}?"),
            description=f"Where: {conditions}.",
            formulas=context.formulas.patterns(result.site.items),
            findings=findings.published(),
            candidates=result.mined.candidates,
        )
        assert isinstance(answer, ClaimAnswer)
        return replace(answer, quantifier=criteria_text(settings.quantifier or ()) or None)

    def count(
        self, site: Site, asked: ClaimAnswer, others: Findings, context: ReportContext
    ) -> Findings:
        patterns = others.values("pattern")
        formulas = [self._countable(x, site) for x in map(Recounter(site).item, patterns)]
        blank = FindingTable.of(self.finding_type, [{}] * len(patterns))
        findings = context.about(blank, patterns)
        try:
            criteria = parse_criteria(asked.quantifier) if asked.quantifier else ()
            return self._with_evidence(findings, formulas, criteria, site, context)
        except FourfoldError:  # A term names a category that this site lacks.
            return findings.with_columns(outcome=pl.lit(Outcome.NOT_TESTED.value))

    def _tester(self, site: Site) -> Tester:
        return self.tester_type(site.counter, site.known)

    def _countable(self, formula: object, site: Site) -> Stated | None:
        if not isinstance(formula, Stated) or not is_countable(
            self.tester_type.claim(formula), site.table
        ):
            return None
        names = attributes_of(*sides(formula))
        return None if any(site.table.is_missing(x).all() for x in names) else formula

    def _with_evidence(
        self,
        findings: Findings,
        formulas: Sequence[Stated | None],
        criteria: Criteria,
        site: Site,
        context: ReportContext,
    ) -> Findings:
        tested = iter(self._tester(site).checks([x for x in formulas if x], criteria))
        checks, rows = [next(tested) if x else None for x in formulas], list[dict[str, Any]]()
        adjusted = [x.p_adjusted if x else None for x in checks]
        for iri, formula, check in zip(findings.frame["iri"], formulas, checks, strict=True):
            if not check or not check.rows:
                rows.append({"outcome": Outcome.TOO_FEW_ROWS if check else Outcome.NOT_TESTED})
                continue
            rows.append(
                {
                    "outcome": Outcome.HOLDS if check.verdict in HOLDS else Outcome.FAILS,
                    "p_value": check.p_value,
                    "design_effect": check.design_effect if check.design_effect > 1 else None,
                    **self.evidence(formula, check, site, bool(criteria), iri, context),
                }
            )
        names = {"outcome", "p_value", *(name for row in rows for name in row)}
        findings = findings.with_columns(pl.Series("_p_of_strongest", adjusted, pl.Float64))
        return findings.with_values(**{x: [row.get(x) for row in rows] for x in sorted(names)})


def counted_formulas(findings: Findings, site: Site, column: str) -> Iterator[Formula | None]:
    """The formula of each described finding that has a value in a column."""
    recounter = Recounter(site)
    for pattern, value in zip(findings.values("pattern"), findings.values(column), strict=True):
        yield None if value in (None, ()) else recounter.item(pattern)


def _formulas(frame: pl.DataFrame, mined: Mined, site: Site) -> list[Stated]:
    texts = frame["_claim"].unique().to_list()
    claims: dict[str, Any] = {x: site.table.schema.bind(parse_item(x).formula) for x in texts}
    rows = zip(frame["_claim"].to_list(), frame["_literals"].to_list(), strict=True)
    return [replace(claims[x], condition=mined.literals.cedent(own)) for x, own in rows]


def _tested(checks: Sequence[Check], frame: pl.DataFrame, site: Site) -> list[pl.Series]:
    """The columns of some tests. A contrast has no stability."""
    counts = np.array([x.counts or (0, 0, 0, 0) for x in checks]).reshape(-1, 4)
    rules = [None if getattr(x.item.formula, "first", None) else x.rule for x in checks]
    over_time = rule_history(rules, counts, [x.design_effect for x in checks], site.table.running)
    sizes = frame["_tests"].to_numpy() if checks else 1
    return [
        pl.Series("p_value", [x.p_value for x in checks], pl.Float64),
        *over_time[:2],
        pl.Series("p_adjusted", bonferroni(np.array([x.p_adjusted for x in checks]), sizes)),
    ]
