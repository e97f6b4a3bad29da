"""Which rules differ between two groups of rows? SD4ft-Miner."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fourfold.grammar.formulas import And, Subject, join
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.parser import parse_quantifier
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import ALPHA, DEPENDENCE, FourFold
from fourfold.grammar.sentences import clause, label
from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.abilities import Comparable
from fourfold.kb.procedures.base import HOLDS, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import A, B, C, D, effects, log_odds_ratio
from fourfold.kb.procedures.exposure import Exposure, Split
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.shared.four_fold import antecedent_sides, cells, measured
from fourfold.kb.procedures.shared.over_time import design_effect_column
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.rule_patterns import rule_patterns
from fourfold.kb.procedures.shared.splits import rule_split
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import rank
from fourfold.miners.rules import redundancy
from fourfold.miners.rules.contrast import ContrastSet, mine_contrasts
from fourfold.miners.rules.drift import DriftTest
from fourfold.miners.rules.measures import measure
from fourfold.miners.rules.settings import RuleSettings, describe
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent
from fourfold.ontology.iris import digest
from fourfold.ontology.kinds.rules import ContrastAnswer, ContrastFinding, GroupCounts
from fourfold.runtime.arrays import Counts, Floats
from fourfold.runtime.runner import Runner

ContrastResult = Result[RuleSettings, ContrastSet]


def _splits(findings: FindingTable[ContrastFinding], site: Site) -> Iterator[list[Split]]:
    recounter = Recounter(site)
    for x in findings:
        tables = ((y.table, y.condition) for y in (x.first, x.second) if y.table)
        yield [y for own, group in tables for y in rule_split(x.pattern, own, recounter, group)]


class ContrastProcedure(
    Procedure[RuleSettings, ContrastSet, ContrastFinding, int],
    Comparable[ContrastAnswer, ContrastFinding],
):
    settings_type, answer_type, finding_type = RuleSettings, ContrastAnswer, ContrastFinding
    exposes = (Exposure((*antecedent_sides(), *antecedent_sides("2")), splits=_splits),)
    brief_columns = (
        "first",
        "confidence",
        *"ab",
        "second",
        "confidence2",
        "a2",
        "b2",
        "p_value",
        "rule",
    )

    def mine(self, site: Site, settings: RuleSettings, runner: Runner) -> ContrastSet:
        return runner.search(
            mine_contrasts, site.table_for(settings.quantifier), settings, sliced=True
        )

    def judge(
        self, site: Site, settings: RuleSettings, mined: ContrastSet
    ) -> Judgement[ContrastFinding, int]:
        """Contrasts on the same attributes and the same two groups of rows share a group."""
        rules, names = mined.rules, pl.Series(list(map(show, mined.groups)))
        themes = redundancy.group_keys(rules, np.full(len(rules), -1)).view(np.int64)
        pairs = np.sort(np.column_stack([mined.first, mined.second]))
        group, leads = rank(np.column_stack([themes, pairs])).columns
        frame = rules.texts().with_columns(
            *cells(rules.counts),
            pl.lit(None, pl.String).alias("status"),
            pl.lit(None, pl.String).alias("explained_by"),
            names.gather(mined.first).alias("first"),
            names.gather(mined.second).alias("second"),
            *cells(mined.second_counts, "2"),
            design_effect_column(mined.design_effect),
            confidence=measure("confidence", rules.counts),
            confidence2=measure("confidence", mined.second_counts),
            p_value=np.exp(mined.log_p),
            group=group,
            leads=leads,
            p_adjusted=mined.family.adjusted(np.exp(mined.log_p)),
        )
        return Judgement(FindingTable(ContrastFinding, frame), range(len(frame)))

    def subjects(
        self, result: ContrastResult, judged: Judgement[ContrastFinding, int]
    ) -> Iterator[Subject]:
        for i in judged.details:
            rule, group = result.mined.rules.rule(i), result.mined.groups[result.mined.first[i]]
            yield replace(rule, condition=join(And, filter(None, [rule.condition, group])))

    def describe(
        self,
        result: ContrastResult,
        judged: Judgement[ContrastFinding, int],
        context: ReportContext,
    ) -> FindingTable[ContrastFinding]:
        mined, rows = result.mined, np.array(judged.details, np.int64)
        ends = [mined.first[rows].tolist(), mined.second[rows].tolist()]
        patterns = rule_patterns(mined.rules.take(rows), context.formulas)
        findings = context.about(judged.findings, patterns, map("{}-{}".format, *ends))
        conditions = list(map(context.formulas.cedent, mined.groups))
        findings = _with_groups(findings, [[(i, conditions[i]) for i in own] for own in ends])
        return findings.with_columns(HOLDS)

    def answer(
        self,
        result: ContrastResult,
        findings: FindingTable[ContrastFinding],
        context: ReportContext,
    ) -> ContrastAnswer:
        settings, schema = result.settings, result.site.table.schema
        if len(settings.contrast) == 1:
            title = f"Which rules differ by {label(schema[settings.contrast[0]])}?"
        else:
            first, second = (clause(group, schema) for group in result.mined.groups)
            title = f"Which rules differ between where {first} and where {second}?"
        return ContrastAnswer(
            **context.header(title),
            description=f"{describe(settings)} The least difference is {settings.difference:g}.",
            findings=findings,
            candidates=result.mined.rules.candidates,
            drifting=result.mined.rules.drifting or None,
            quantifier=str(settings.quantifier) if settings.quantifier else None,
        )

    def count(
        self,
        site: Site,
        asked: ContrastAnswer,
        others: FindingTable[ContrastFinding],
        context: ReportContext,
    ) -> FindingTable[ContrastFinding]:
        """A contrast holds where the confidences differ the same way, by Fisher's test at 0.05."""
        patterns, recounter = others.values("pattern"), Recounter(site)
        groups = [[x.condition for x in others.values(name)] for name in ("first", "second")]
        quantifier = parse_quantifier(asked.quantifier) if asked.quantifier else DEPENDENCE
        first, second = (
            recounter.rules(patterns, quantifier, within=x).select("outcome", *"abcd")
            for x in groups
        )
        frame = first.hstack(second.select(pl.all().name.suffix("2")))
        counted = pl.col("a").is_not_null() & pl.col("a2").is_not_null()
        table = [pl.col(x) for x in ("a", "b", "a2", "b2")]
        counts = frame.select(pl.when(counted).then(x).otherwise(0) for x in table).to_numpy()
        log_p, factors = _tested(others, counts, recounter, site.table_for(asked.quantifier))
        p_value = pl.Series(np.exp(log_p))
        same_way = log_odds_ratio(*table)[0] * self.effect(others)["effect"].fill_null(1) > 0
        untested = pl.any_horizontal(pl.col("outcome", "outcome2") == Outcome.NOT_TESTED.value)
        frame = frame.select(
            pl.when(counted).then(pl.exclude("outcome", "outcome2")),
            design_effect_column(factors),
            p_value=pl.when(counted).then(p_value),
            outcome=pl.when(untested)
            .then(pl.lit(Outcome.NOT_TESTED.value))
            .when(~counted)
            .then(pl.lit(Outcome.TOO_FEW_ROWS.value))
            .when(same_way & (p_value <= ALPHA))
            .then(pl.lit(Outcome.HOLDS.value))
            .otherwise(pl.lit(Outcome.FAILS.value)),
        )
        suffixes = (digest(f"{x.iri} {y.iri}")[:6] for x, y in zip(*groups, strict=True))
        findings = context.about(FindingTable(ContrastFinding, frame), patterns, suffixes)
        return _with_groups(findings, [[(i, x) for x in own] for i, own in enumerate(groups)])

    def effect(self, findings: FindingTable[ContrastFinding]) -> pl.DataFrame:
        frame = pl.DataFrame([*cells(x.table for x in findings), findings.column("design_effect")])
        return effects(frame, *log_odds_ratio(A, B, C, D), A.is_not_null())


def _tested(
    others: FindingTable[ContrastFinding], counts: Counts, recounter: Recounter, table: Table
) -> Floats:
    """The log p-value and the design effect of each of others' contrasts that has counts here."""
    found, alike = np.array([np.zeros(len(others)), np.ones(len(others))]), defaultdict(list)
    for i in np.flatnonzero(counts.any(axis=1)).tolist():
        alike[others.rows[i].first.condition, others.rows[i].second.condition].append(i)
    for groups, rows in alike.items():
        patterns = (others.rows[i].pattern for i in rows)
        sides = (
            [recounter.formula(x) if x else None for x in (y.antecedent, y.succedent, y.condition)]
            for y in patterns
        )
        test, links = DriftTest.of_sides(table, sides)
        first, second = filter(None, map(recounter.formula, groups))
        found[:, rows] = test.between_groups(links, first, second, counts[rows])
    return found


def _with_groups(
    findings: FindingTable[ContrastFinding], groups: Sequence[Iterable[tuple[int, Cedent]]]
) -> FindingTable[ContrastFinding]:
    """The findings with their tables as records, from each one's numbered two conditions."""
    for name, suffix, own in zip(("first", "second"), ("", "2"), groups, strict=True):
        rows = findings.frame.select("iri", *(x + suffix for x in "abcd")).iter_rows()
        records = [
            GroupCounts(
                iri=f"{iri}/{number}",
                condition=condition,
                **({} if None in counts else measured(FourFold(*counts))),
            )
            for (iri, *counts), (number, condition) in zip(rows, own, strict=True)
        ]
        findings = findings.with_values(**{name: records})
    return findings
