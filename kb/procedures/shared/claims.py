"""What the procedures for histograms, trends and actions share.

Their miners list formulas under conditions. The default question's are then tested, here.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    Formula,
    attributes_of,
    sides,
)
from fourfold.grammar.judgements import Check, Explanation, Outcome
from fourfold.grammar.parser import parse_criteria, parse_item
from fourfold.grammar.quantifiers import ALPHA, criteria_text
from fourfold.grammar.sentences import label
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.claims import testing
from fourfold.kb.knowledge.claims.checks import is_countable
from fourfold.kb.knowledge.claims.statuses import NEW, Judge
from fourfold.kb.knowledge.claims.testing import Confirmed, Stated, Tester
from fourfold.kb.procedures.abilities import Comparable
from fourfold.kb.procedures.base import Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.procedures.judgement import Explanations, Judgement
from fourfold.kb.procedures.shared.over_time import rule_history
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import rank
from fourfold.miners.conditions.mining import Mined
from fourfold.miners.conditions.settings import ConditionSettings
from fourfold.miners.rules.literals import Literals
from fourfold.miners.rules.settings import describe_cedent
from fourfold.miners.statistics.family import Family, bonferroni
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.claims import ClaimAnswer, ClaimFinding
from fourfold.runtime.runner import Runner

Settings = TypeVar("Settings", bound=ConditionSettings)

Claimed = TypeVar("Claimed", bound=ClaimFinding)


class ClaimProcedure(Procedure[Settings, Mined, Claimed, int], Comparable[ClaimAnswer, Claimed]):
    """A finding's detail is its position in the miner's list."""

    room = 200  # Each is tested anew for a report, which takes milliseconds.
    has_whole_list = False
    first_columns: ClassVar[Sequence[str]]
    """The columns that a list starts with."""
    condition_column: ClassVar[str] = "condition"
    prints_terms: ClassVar[bool] = True
    """Whether all its formulas are claims, which can end in a quantifier's terms."""
    tester_type: ClassVar[type[Tester]] = Tester

    @abstractmethod
    def search(self, site: Site, settings: Settings, runner: Runner) -> Mined:
        """What the miner lists. For the default question, that has passed only its screen."""

    @abstractmethod
    def status(self, formula: Any, row: dict[str, Any], judge: Judge, exact: bool) -> Explanation:
        """A formula's status and the reason for it. ``row`` is its row in the miner's list."""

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

    def mine(self, site: Site, settings: Settings, runner: Runner) -> Mined:
        """The miner's list, of which the default question keeps what passes the exact tests."""
        mined, tester = self.search(site, settings, runner), self._tester(site)
        if settings.quantifier:
            return mined

        def test() -> pl.DataFrame:
            parts = mined.frame.with_row_index("_position").partition_by("_subject")
            work = partial(_confirmed, tester, mined.literals)
            found = sorted(chain(*runner.in_parts("Testing conditions", work, parts)))
            frame = mined.frame[[x.position for x in found]]
            frame = frame.with_columns(_tested([x.check for x in found], frame, site))
            return self.listed(_formulas(frame, mined.literals, site.table), frame, site)

        return mined._replace(frame=runner.run_cached(["test", self, settings, tester], test))

    def judge(self, site: Site, settings: Settings, mined: Mined) -> Judgement[Claimed, int]:
        """Conflicts come first, then news, and each by strength."""
        exact, frame, tester = bool(settings.quantifier), mined.frame, self._tester(site)
        frame = frame.with_row_index("_position")
        formulas = _formulas(frame, mined.literals, site.table) if site.known or not exact else []
        reasons, which = {NEW: 0}, np.zeros(len(frame), np.int64)
        judge = Judge(site.known, site.counter if exact else site.counter.running)
        for i, row in enumerate(frame.iter_rows(named=True)) if site.known else ():
            which[i] = reasons.setdefault(self.status(formulas[i], row, judge, exact), len(reasons))
        why = Explanations(list(reasons), which)
        key = frame["_theme"].to_numpy() if exact else tester.keys(formulas, why.statuses)
        ranking = rank(key, why.statuses)
        terms = criteria_text(settings.quantifier or ()) if self.prints_terms else ""
        formula = pl.concat_str("_claim", self.condition_column, separator=" / ", ignore_nulls=True)
        formula = (formula + f" where {terms}" * bool(terms)).alias("formula")
        listed = frame.with_columns(*why.columns, formula, *ranking.columns)
        listed = listed.select(*self.first_columns, pl.exclude(*self.first_columns, "^_.*$"))
        findings = FindingTable[Any](self.finding_type, listed)
        judged = Judgement(findings, frame["_position"].to_list(), why, is_in_reading_order=True)
        return judged.take(ranking.by_merit)

    def subjects(
        self, result: Result[Settings, Mined], judged: Judgement[Claimed, int]
    ) -> list[Stated]:
        frame, literals, _ = result.mined
        return _formulas(frame[list(judged.details)], literals, result.site.table)

    def describe(
        self,
        result: Result[Settings, Mined],
        judged: Judgement[Claimed, int],
        context: ReportContext,
    ) -> FindingTable[Claimed]:
        formulas, criteria = self.subjects(result, judged), result.settings.quantifier or ()
        findings = context.about(judged.findings, map(context.formulas.pattern, formulas))
        checks = self._tester(result.site).checks(formulas, criteria)
        findings = self._with_evidence(
            findings, formulas, checks, bool(criteria), result.site, context
        )
        if not criteria:
            return findings.with_columns(significant=pl.lit(True))
        own = np.array([x.p_adjusted for x in checks], np.float64)
        adjusted = pl.Series(Family(result.mined.candidates).adjusted(own), nan_to_null=True)
        return findings.with_columns(p_adjusted=adjusted, significant=adjusted <= ALPHA)

    def answer(
        self,
        result: Result[Settings, Mined],
        findings: FindingTable[Claimed],
        context: ReportContext,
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
            findings=findings,
            candidates=result.mined.candidates,
        )
        assert isinstance(answer, ClaimAnswer)
        return replace(answer, quantifier=criteria_text(settings.quantifier or ()) or None)

    def count(
        self, site: Site, asked: ClaimAnswer, others: FindingTable[Claimed], context: ReportContext
    ) -> FindingTable[Claimed]:
        patterns = others.values("pattern")
        formulas = [self._countable(x, site) for x in map(Recounter(site).item, patterns)]
        blank = FindingTable[Any].of(self.finding_type, [{}] * len(patterns))
        findings = context.about(blank, patterns)
        try:
            criteria = parse_criteria(asked.quantifier) if asked.quantifier else ()
            tested = iter(self._tester(site).checks([x for x in formulas if x], criteria))
            checks = [next(tested) if x else None for x in formulas]
            return self._with_evidence(findings, formulas, checks, bool(criteria), site, context)
        except FourfoldError:  # A term names a category that this site lacks.
            return findings.with_columns(outcome=pl.lit(Outcome.NOT_TESTED.value))

    def _tester(self, site: Site) -> Tester:
        return self.tester_type(site.table, list(site.known) * self.tester_type.reads_knowledge)

    def _countable(self, formula: object, site: Site) -> Stated | None:
        if not isinstance(formula, Stated) or not is_countable(
            self.tester_type.claim(formula), site.table
        ):
            return None
        names = attributes_of(*sides(formula))
        return None if any(site.table.is_missing(x).all() for x in names) else formula

    def _with_evidence(
        self,
        findings: FindingTable[Claimed],
        formulas: Sequence[Stated | None],
        checks: Sequence[Check | None],
        exact: bool,
        site: Site,
        context: ReportContext,
    ) -> FindingTable[Claimed]:
        rows: list[dict[str, Any]] = []
        for iri, formula, check in zip(findings.frame["iri"], formulas, checks, strict=True):
            if not check or not check.rows:
                rows.append({"outcome": Outcome.TOO_FEW_ROWS if check else Outcome.NOT_TESTED})
                continue
            rows.append(
                {
                    "outcome": Outcome.HOLDS if check.verdict in testing.HOLDS else Outcome.FAILS,
                    "p_value": check.p_value,
                    "design_effect": check.design_effect if check.design_effect > 1 else None,
                    **self.evidence(formula, check, site, exact, iri, context),
                }
            )
        names = {"outcome", "p_value", *(name for row in rows for name in row)}
        return findings.with_values(**{x: [row.get(x) for row in rows] for x in sorted(names)})


def counted_formulas(findings: Findings, site: Site, column: str) -> Iterator[Formula | None]:
    """The formula of each described finding that has a value in a column."""
    recounter = Recounter(site)
    for pattern, value in zip(findings.values("pattern"), findings.values(column), strict=True):
        yield None if value in (None, ()) else recounter.item(pattern)


def _confirmed(tester: Tester, literals: Literals, frame: pl.DataFrame) -> list[Confirmed]:
    return tester.confirmed(_formulas(frame, literals, tester.table), frame)


def _formulas(frame: pl.DataFrame, literals: Literals, table: Table) -> list[Stated]:
    texts = frame["_claim"].unique().to_list()
    claims: dict[str, Any] = {x: table.schema.bind(parse_item(x).formula) for x in texts}
    rows = zip(frame["_claim"].to_list(), frame["_literals"].to_list(), strict=True)
    return [replace(claims[x], condition=literals.cedent(own)) for x, own in rows]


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
