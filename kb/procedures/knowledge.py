"""Does the knowledge hold here? A verdict on each item."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    And,
    Claim,
    Formula,
    Frequency,
    Item,
    Law,
    Not,
    Or,
    Rule,
    join,
    negate,
)
from fourfold.grammar.judgements import Check, Verdict
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from fourfold.kb.knowledge.class_verdicts import ClassCheck
from fourfold.kb.knowledge.instances import ClassItem
from fourfold.kb.knowledge.items import disagreements
from fourfold.kb.procedures.abilities import Comparable
from fourfold.kb.procedures.base import AnyResult, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import four_fold_effect, tau_effect
from fourfold.kb.procedures.exposure import Exposure, Findings, Split
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.shared.asset_records import (
    instance_labels,
    instance_noun,
    instance_records,
    instance_splits,
    public_check,
)
from fourfold.kb.procedures.shared.four_fold import TABLE_COLUMNS
from fourfold.kb.procedures.shared.items import (
    EVIDENCE_EXPOSES,
    VERDICT_RESTS_ON,
    AboutRules,
    describe_items,
    evidence_columns,
    with_evidence,
)
from fourfold.kb.procedures.shared.recount import Recounter
from fourfold.kb.procedures.shared.splits import counted, table_splits
from fourfold.kb.procedures.site import Site
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import FrequencyPattern, RulePattern
from fourfold.ontology.kinds.items import ItemFinding, KnowledgeAnswer, LawTest
from fourfold.ontology.records import Pattern
from fourfold.ontology.resources import properties
from fourfold.runtime.arrays import Codes
from fourfold.runtime.runner import Runner

Tested = Check | ClassCheck
KnowledgeResult = Result[AboutRules, None]
_EVIDENCE = (
    *TABLE_COLUMNS,
    "shown_by",
    "rows",
    "tau",
    "adjusted_tau",
    "adjusted_for",
    "p_value",
    "points",
    "design_effect",
    "stability",
    "spells",
    "explains",
    *properties(LawTest),
    "instances",
)


def _frequency_splits(findings: Findings, site: Site) -> Iterator[Sequence[Split]]:
    """The frequency of φ ∧ ψ tells how the rows of φ split on ψ, and those of ψ on φ."""
    recounter = Recounter(site)
    for pattern, count in zip(findings.values("pattern"), findings.values("a"), strict=True):
        is_told = isinstance(pattern, FrequencyPattern) and count is not None
        subject = recounter.formula(pattern.subject) if is_told else None
        subject = subject.operand if isinstance(subject, Not) else subject
        parts = subject.operands if isinstance(subject, And | Or) else ()
        parts = tuple(map(negate, parts)) if isinstance(subject, Or) else parts
        groups = (join(And, parts[:i] + parts[i + 1 :]) for i in range(len(parts)))
        splits = [Split(x, y, both_sides=False) for x, y in zip(groups, parts, strict=True)]
        yield counted(splits, site.table)


def _law_splits(pattern: Pattern, recounter: Recounter) -> list[Split]:
    """A law tells how its left side lies in the rows of its condition."""
    law = recounter.item(pattern)
    if not isinstance(law, Law) or not law.condition:
        return []
    return [Split(law.condition, law.left, both_sides=False)]


def _threshold_splits(findings: Findings, site: Site) -> Iterator[Sequence[Split]]:
    """What the items tell that are true or false by a threshold, which can be set to any count."""
    tables, frequencies = (
        table_splits("shown_by")(findings, site),
        _frequency_splits(findings, site),
    )
    recounter = Recounter(site)
    for x, table, frequency in zip(findings, tables, frequencies, strict=True):
        is_rule = isinstance(x.pattern, RulePattern) and x.verdict in (Verdict.TRUE, Verdict.FALSE)
        if x.instances:
            yield instance_splits(x, site, recounter)
        elif x.share_within is not None:
            yield _law_splits(x.pattern, recounter)
        else:
            yield table if is_rule else frequency


class KnowledgeProcedure(
    Procedure[AboutRules, None, ItemFinding, Tested], Comparable[KnowledgeAnswer, ItemFinding]
):
    settings_type, answer_type, finding_type = AboutRules, KnowledgeAnswer, ItemFinding
    exposes = (
        Exposure(
            (*VERDICT_RESTS_ON, *(pl.when("_frequency").then(x) for x in "ab")),
            _EVIDENCE,
            {"verdict": Verdict.TOO_FEW_ROWS},
            _threshold_splits,
        ),
        *EVIDENCE_EXPOSES,
    )
    room, has_whole_list = None, False
    brief_columns = (
        "verdict",
        *"abcd",
        "tau",
        "adjusted_tau",
        "tau_low",
        "tau_high",
        "p_value",
        "counts",
        *properties(LawTest),
        "asset",
        "exception",
        "formula",
        "allowing_for",
    )

    def mine(self, site: Site, settings: AboutRules, runner: Runner) -> None:
        """The items are given, so there is nothing to search for."""

    def judge(
        self, site: Site, settings: AboutRules, mined: None
    ) -> Judgement[ItemFinding, Tested]:
        tested = site.verdicts_on(site.written) if site.written else site.checks
        return Judgement(_verdicts(_checks(tested), site), tested)

    def describe(
        self,
        result: KnowledgeResult,
        judged: Judgement[ItemFinding, Tested],
        context: ReportContext,
    ) -> FindingTable[ItemFinding]:
        site, rules = result.site, result.settings.rules
        checks = _checks(judged.details, context.smallest_group)
        items = [x.item for x in checks]
        classes = {x.on.item: x.on.items for x in judged.details if isinstance(x, ClassCheck)}
        pairs = [
            x for pair in disagreements(site.items, site.table.schema) for x in (pair, pair[::-1])
        ]
        explained = _rules_explained(rules)
        findings = judged.findings
        if classes:  # Their verdicts and figures may have rested on an instance of a few rows.
            findings = findings.with_columns(*_verdicts(checks, site).frame)
        findings = describe_items(findings, checks, site, context, classes)
        return _with_instances(findings, judged.details, site, context).with_values(
            source=(x.source for x in items),
            note=(x.note for x in items),
            explains=(
                sum(explained[y] for y in classes.get(x, [x])) if rules else None for x in items
            ),
            disagrees_with=(
                context.formulas.patterns(y for x, y in pairs if x in classes.get(item, [item]))
                for item in items
            ),
        )

    def answer(
        self, result: KnowledgeResult, findings: FindingTable[ItemFinding], context: ReportContext
    ) -> KnowledgeAnswer:
        header = replace(context, found=None, withheld=None).header("Does the knowledge hold here?")
        formulas = tuple(findings.values("pattern"))
        return KnowledgeAnswer(**header, formulas=formulas, findings=findings)

    def count(
        self,
        site: Site,
        asked: KnowledgeAnswer,
        others: FindingTable[ItemFinding],
        context: ReportContext,
    ) -> FindingTable[ItemFinding]:
        items = [_item_here(x, site) for x in others]
        verdicts = site.verdicts_on(list(filter(None, items)))
        checks = _checks(verdicts, context.smallest_group)
        tested = pl.Series([x is not None for x in items], dtype=pl.Boolean)
        untested = FindingTable.of(
            ItemFinding, [{"verdict": Verdict.NOT_TESTED}] * (~tested).arg_true().len()
        )
        found = FindingTable.concat(
            [with_evidence(_verdicts(checks, site), checks, context), untested]
        )
        others = FindingTable.concat([others.filter(tested), others.filter(~tested)])
        found = found.with_columns(*map(others.column, ("line", "source", "note")))
        found = context.about(found, others.values("pattern"))
        return _with_instances(found, [*verdicts, *[None] * len(untested)], site, context)

    def effect(self, findings: FindingTable[ItemFinding]) -> pl.DataFrame:
        """Trends are not pooled, since their tables rest on each site's own bins."""
        trend = pl.lit(pl.Series([x.is_trend for x in findings], dtype=pl.Boolean))
        tau, rows = pl.lit(findings.column("tau")), pl.lit(findings.column("rows"))
        effect, error = tau_effect(tau, rows)
        return four_fold_effect(findings).with_columns(
            effect=pl.when(~trend).then("effect").otherwise(effect),
            error=pl.when(~trend).then("error").otherwise(error * pl.col("design_effect").sqrt()),
            pooled_as=pl.when(~trend).then("pooled_as"),
        )


def instance_listing(result: KnowledgeResult) -> tuple[pl.DataFrame, Codes]:
    """The verdicts with a row for each instance, and the position of each row's item."""
    site, rows = result.site, list[tuple[int, Check, str, str | None, bool | None]]()
    for i, own in enumerate(result.judgement.details):
        if not isinstance(own, ClassCheck) or not own.instances:
            rows += [(i, x, show(x.item), None, None) for x in _checks([own])]
            continue
        for x, label in zip(own.instances, instance_labels(own, site.assets), strict=True):
            text = show(replace(own.on.item, formula=x.instance.in_tags))
            rows.append((i, x.check, text, label, x.is_exception))
    places, checks, texts, labels, flags = zip(*rows, strict=True)
    frame = _verdicts(checks, site, over_time=False).frame.with_columns(
        pl.Series("formula", texts),
        pl.Series("asset", labels, pl.String),
        pl.Series("exception", flags, pl.Boolean),
        result.listing["formula"].gather(list(places)).alias("item"),
        cs.enum().cast(pl.String),
    )
    return frame.select(*result.listing.columns, "asset", "exception", "item"), np.array(places)


def _checks(tested: Iterable[Tested], least: int = 1) -> list[Check]:
    """Of an item on classes, that which follows from its instances on groups of so many rows."""
    return [public_check(x, least) if isinstance(x, ClassCheck) else x for x in tested]


def _item_here(finding: ItemFinding, site: Site) -> Item | ClassItem | None:
    """Another report's item in this site's terms, or None if the site cannot test it."""
    try:
        formula = parse_item(finding.pattern.text).formula
        return site.bound(Item(_with_quantifier(formula, finding.line)))
    except FourfoldError:
        return None


def _with_instances(
    findings: FindingTable[ItemFinding],
    tested: Sequence[Tested | None],
    site: Site,
    context: ReportContext,
) -> FindingTable[ItemFinding]:
    found = [x if isinstance(x, ClassCheck) else None for x in tested]
    if not any(found):
        return findings
    iris = findings.frame["iri"]
    return findings.with_values(
        instances=(
            instance_records(iri, x, site, context) if x else ()
            for iri, x in zip(iris, found, strict=True)
        ),
        instance_noun=(x and instance_noun(x, site.assets) for x in found),
        unpaired=(x and (len(x.on.unpaired) or None) for x in found),
    )


def _verdicts(
    checks: Sequence[Check], site: Site, over_time: bool = True
) -> FindingTable[ItemFinding]:
    columns = [
        pl.Series("formula", [show(x.item) for x in checks], pl.String),
        pl.Series("verdict", [x.verdict.value for x in checks], pl.String),
        pl.Series(
            "_frequency", [isinstance(x.item.formula, Frequency) for x in checks], pl.Boolean
        ),
    ]
    return FindingTable(
        ItemFinding, pl.DataFrame([*columns, *evidence_columns(checks, site, over_time)])
    )


def _rules_explained(results: Sequence[AnyResult]) -> Counter[Item]:
    """How many of the rules that were mined each item helps to explain."""
    counts: Counter[Item] = Counter()
    for why in filter(None, (x.judgement.explanations for x in results)):
        uses = np.bincount(why.which, minlength=len(why.distinct)).tolist()
        for own, count in zip(why.distinct, uses, strict=True):
            counts.update(dict.fromkeys(own.items if own.step.status.known else (), count))
    return counts


def _with_quantifier(formula: Formula, line: str) -> Formula:
    """A rule or claim with the terms of the line that it came from, which its pattern lacks."""
    written = parse_item(line).formula if isinstance(formula, Rule | Claim | Law) else None
    if isinstance(formula, Law) and isinstance(written, Law):
        return replace(formula, share=written.share)
    if isinstance(formula, Rule) and isinstance(written, Rule):
        return replace(formula, quantifier=written.quantifier)
    if isinstance(formula, Claim) and isinstance(written, Claim):
        return replace(formula, criteria=written.criteria)
    return formula
