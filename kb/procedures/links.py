"""What is linked with what? The map of a table that is asked about everything."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import exp
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.claims import Association
from fourfold.grammar.formulas import (
    Boolean,
    Dismissal,
    Influence,
    Item,
    Relatedness,
    attributes_of,
    sides,
)
from fourfold.grammar.judgements import Check, Explanation, Step, Verdict
from fourfold.grammar.printing import show
from fourfold.grammar.schema import Schema
from fourfold.grammar.sentences import explained_by, label, listed, reason
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.filtering.declarations import declared_step
from fourfold.kb.knowledge.stand_ins import restated, restated_checks, stand_ins_of
from fourfold.kb.knowledge.synthesis import rules_by_pair
from fourfold.kb.procedures.base import HOLDS, AnyResult, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure, Findings, Split
from fourfold.kb.procedures.judgement import Explanations, Judgement, is_decision
from fourfold.kb.procedures.shared.curves import curve, curve_splits
from fourfold.kb.procedures.shared.driver_records import part_record
from fourfold.kb.procedures.shared.items import AboutRules
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.rule_pairs import direct_links, joint_rules
from fourfold.kb.procedures.shared.splits import counted
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import are_known, firsts, rank
from fourfold.miners.conditions.found import is_apart
from fourfold.miners.copies.groups import copy_groups
from fourfold.miners.links.definitions import Definition
from fourfold.miners.links.search import DirectLink, LinkMap
from fourfold.miners.statistics.additive import PLOTTED_POINTS
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent
from fourfold.ontology.kinds.items import Point
from fourfold.ontology.kinds.links import LinkFinding, MapAnswer, MapCover
from fourfold.runtime.memo import remember
from fourfold.runtime.runner import Runner
from fourfold.runtime.threads import on_long_rows

MapResult = Result[AboutRules, LinkMap]
Judged = Judgement[LinkFinding, DirectLink | Definition]

_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["formula", "first", "second", "slope"], pl.String()),
        "strength": pl.Float64(),
        **dict.fromkeys(["evidence", "allowing_for", "reading"], pl.String()),
        **dict.fromkeys(["p_value", "p_adjusted", "_rows"], pl.Float64()),
    }
)


def _curve_splits(findings: Findings, site: Site) -> Iterator[list[Split]]:
    recounter, table = Recounter(site), site.table.running
    for x in findings:
        own = x.measured if x.points else None
        side = recounter.formula(own) if isinstance(own, Cedent) else own and own.name
        yield (
            counted(curve_splits(Influence(x.along.name, side, 1), table, None), table)
            if side
            else []
        )


class LinkProcedure(Procedure[AboutRules, LinkMap, LinkFinding, DirectLink | Definition]):
    """Its settings have one question for rules, whose attributes it maps."""

    settings_type, answer_type, finding_type = AboutRules, MapAnswer, LinkFinding
    exposes = (Exposure([pl.col("_rows")]), Exposure((), ["points"], splits=_curve_splits))
    names_withheld = False
    brief_columns = ("status", "strength", "slope", "evidence", "formula", "explained_by")

    def mine(self, site: Site, settings: AboutRules, runner: Runner) -> LinkMap:
        return direct_links(settings.rules[0], runner)

    def judge(self, site: Site, settings: AboutRules, mined: LinkMap) -> Judged:
        """Conflicts come first, then what is new, and the definitions last."""
        table, knowledge = site.table.running, _Knowledge(site, settings.rules[0], mined)
        links = _outcome_first(mined.links, table.schema)
        reasons = [knowledge.on(x.names) for x in links]
        reasons += [Explanation(Step.DEFINITION)] * len(mined.definitions)
        found: list[DirectLink | Definition] = [*links, *mined.definitions]
        why, frame = (
            Explanations.of(reasons, _reason),
            pl.DataFrame(
                [remember(table, ("row", x), partial(_row, x, table)) for x in found], _COLUMNS
            ),
        )
        judged = Judgement(FindingTable(LinkFinding, frame.with_columns(why.columns)), found, why)
        return judged.in_order_of(rank(range(len(found)), why.statuses))

    def describe(
        self, result: MapResult, judged: Judged, context: ReportContext
    ) -> FindingTable[LinkFinding]:
        formulas, table = context.formulas, result.site.table.running
        findings = context.about(
            judged.findings, (formulas.pattern(_formula(x)) for x in judged.details)
        )
        links = [x if isinstance(x, DirectLink) else None for x in judged.details]
        drawn = [
            x and _drawn(x, why, table)
            for x, why in zip(links, judged.explanations or (), strict=True)
        ]
        iris = findings.frame["iri"].to_list()

        def points(i: int) -> tuple[Point, ...]:
            return curve(iris[i], x, table, context.smallest_group) if (x := drawn[i]) else ()

        return findings.with_columns(HOLDS).with_values(
            representative=(
                formulas.attribute(x.name) if isinstance(x, Definition) and x.copies else None
                for x in judged.details
            ),
            adjusted_for=(tuple(map(formulas.attribute, x.given if x else ())) for x in links),
            along=(x and part_record(x.cause, formulas) for x in drawn),
            measured=(x and part_record(x.effect, formulas) for x in drawn),
            points=on_long_rows("Drawing links", points, range(len(drawn)), table.length),
        )

    def answer(
        self, result: MapResult, findings: FindingTable[LinkFinding], context: ReportContext
    ) -> MapAnswer:
        rules, judged = result.settings.rules[0], result.judgement
        coverage = MapCover(
            (frozenset(x.names), why.step if why.items and not is_decision(why) else None)
            for x, why in zip(judged.details, judged.explanations or (), strict=True)
        )
        is_open = ~are_known(rules.findings)
        leaders = rules.judgement.take(np.flatnonzero(firsts(rules.findings) & is_open))
        each = zip(leaders.details, leaders.findings.values("status"), strict=True)
        joint = set(joint_rules(rules).tolist())
        return MapAnswer(
            **context.header("What is linked with what?"),
            findings=findings,
            groups_covered=sum(
                coverage.covers(rules.mined.rule(i), x) for i, x in each if i not in joint
            ),
        )


def _outcome_first(links: Sequence[DirectLink], schema: Schema) -> list[DirectLink]:
    """The links, led by the best of the last column, where tables commonly have their outcome.

    The strongest of all are mostly between inputs, such as the parts of a recipe.
    """
    last = [x.name for x in schema if not (x.formula or x.gap_of or x.is_time)][-1:]
    own = (x for x in links if x.verdict is Verdict.CONFIRMED and {*last} <= {*x.names})
    leader = next(own, None)
    return sorted(links, key=lambda x: x is not leader)


class _Knowledge:
    """What the items, and their verdicts here, make of a link."""

    def __init__(self, site: Site, rules: AnyResult, links: LinkMap) -> None:
        self._schema, checks = site.table.schema, restated_checks(site.checks, rules.mined)
        folded = {x.name for x in links.definitions if x.copies}
        for group in (x for x in copy_groups(site.table) if folded & set(x.names)):
            others = stand_ins_of(group, min(folded & set(group.names)))
            checks = [replace(x, item=restated(x.item, site.table, others)) for x in checks]
        self._checks = list(zip(site.checks, checks, strict=True))
        self._about = [set(attributes_of(*sides(x.item.formula))) for _, x in self._checks]
        self._places = defaultdict[str, set[int]](set)
        for i, names in enumerate(self._about):
            for name in names:
                self._places[name].add(i)
        details = np.array(rules.judgement.details, np.int64)
        self._pairs = rules_by_pair(rules.mined) if site.items else {}
        self._is_new = np.zeros(len(details), np.bool_)
        self._is_new[details] = rules.findings.frame["step"] == Step.UNEXPLAINED.value

    def on(self, pair: tuple[str, str]) -> Explanation:
        if not is_apart(pair[:1], pair[1:], self._schema):
            return Explanation(Step.DEFINITION)
        names, found = set(pair), defaultdict[Step | None, list[Item]](list)
        for i in sorted(self._places[pair[0]] | self._places[pair[1]]):
            (written, check), about = self._checks[i], self._about[i]
            if about >= names or about <= names:
                found[_step(check, about, pair)].append(written.item)
        # An item on one label of many leaves most of a link unexplained.
        if (own := self._pairs.get((min(pair), max(pair)))) is not None and self._is_new[
            own
        ].mean() > 1 / 2:
            found.pop(Step.MODEL, None)
        step = next((x for x in _PRECEDENCE if x in found), Step.UNEXPLAINED)
        return Explanation(step, tuple(found[step]))


_PRECEDENCE = Step.DISMISSAL, Step.OPPOSITION, Step.RELATEDNESS, Step.MODEL


def _step(check: Check, about: set[str], pair: tuple[str, str]) -> Step | None:
    formula = check.item.formula
    if isinstance(formula, Relatedness | Dismissal):
        return declared_step(check.item, {pair[0]}, {pair[1]})
    ends = set(attributes_of(*sides(formula)[:2])) if isinstance(formula, Influence) else about
    if not ends >= set(pair):
        return None
    if check.verdict is Verdict.CONTRADICTED and about == set(pair):
        return Step.OPPOSITION
    return Step.MODEL if check.verdict.is_for else None


def _reason(why: Explanation) -> str:
    is_known = why.step in (Step.MODEL, Step.RELATEDNESS)
    return f"It is known from {explained_by(why)}." if is_known else reason(why)


def _formula(own: DirectLink | Definition) -> Association | Relatedness:
    if isinstance(own, Definition):
        return Relatedness(tuple(sorted(own.names, key=str.casefold)), True)
    return Association(*sorted(own.names, key=str.casefold))


def _row(own: DirectLink | Definition, table: Table) -> dict[str, Any]:
    names = attributes_of(*sides(formula := _formula(own)))
    known = ~np.any([table.is_missing(x) for x in names], axis=0)
    common = {"formula": show(formula), "_rows": table.row_weights @ known}
    if isinstance(own, Definition):
        return common | {"reading": _definition_words(own, table.schema)}
    return common | {
        "first": names[0],
        "second": names[1],
        "slope": {1: "rises", -1: "falls"}.get(
            own.sign * all(table.schema[x].graded for x in names)
        ),
        "strength": round(own.strength, 2),
        "evidence": own.verdict.value,
        "allowing_for": ", ".join(own.given) or None,
        "p_value": exp(own.log_p),
        "p_adjusted": float(own.family.adjusted(exp(own.log_p))),
    }


def _definition_words(own: Definition, schema: Schema) -> str:
    name, *by = (label(schema[x]) for x in own.names)
    if own.copies:
        return f"{listed([name, *by])} are near-copies, and {name} stands for them."
    if own.is_mutual and len(by) == 1:
        return f"Each of {by[0]} and {name} fixes the other."
    return f"The value of {name} follows from {listed(by)}."


def _drawn(link: DirectLink, why: Explanation, table: Table) -> Influence:
    """What a link's curve shows: a number's mean, or a label's share, along the other attribute.

    An item's effect is drawn against its cause, and a measurement against a setting with a few
    levels. Otherwise the later column is taken for the effect.
    """
    schema = table.schema
    x, y = (schema[z] for z in sorted(link.names, key=schema.positions.__getitem__))
    items = (z.formula for z in why.items if isinstance(z.formula, Influence))
    is_curve = _is_number(x) and _is_number(y) and not link.sign
    effects = [*(z for own in items for z in attributes_of(own.effect)), *link.names[1:] * is_curve]
    if x.name in effects[:1] or (not effects and _is_set(y, table) and not _is_set(x, table)):
        x, y = y, x
    if not _is_number(y) and y.size > 2 and (_is_number(x) or x.size < y.size):
        x, y = y, x
    return Influence(x.name, y.name if _is_number(y) else _telling_label(x, y, table), 1)


def _is_number(attribute: Attribute) -> bool:
    return attribute.numeric and attribute.size > 2


def _is_set(attribute: Attribute, table: Table) -> bool:
    """Whether a number takes so few values that a curve can have a point for each."""
    return attribute.numeric and table.derived(_distinct, attribute.name) <= PLOTTED_POINTS


def _distinct(table: Table, name: str) -> int:
    return len(table.distribution(name).values)


def _telling_label(along: Attribute, own: Attribute, table: Table) -> Boolean:
    """The last of two labels, the high end of an order, or the label whose count varies most."""
    if own.size == 2 or own.graded:
        return own.literal(own.level("high") if own.graded else 0b10)
    x, y = table.codes[along.name], table.codes[own.name]
    cells = np.where((x < 0) | (y < 0), -1, x.astype(np.int64) * own.size + y)
    counts = table.count(cells, along.size * own.size).reshape(along.size, own.size)
    rows = counts.sum(axis=1, keepdims=True)
    between = ((counts - rows * counts.sum(axis=0) / max(1, rows.sum())) ** 2 / rows.clip(1)).sum(
        axis=0
    )
    return own.literal(1 << int(between.argmax()))
