"""Which attributes move as one, and which of them part from the others for a while?"""

from collections.abc import Iterator
from math import ceil, floor
from typing import Any

import polars as pl

from fourfold.grammar.formulas import OutOfStep, Relatedness
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.printing import show
from fourfold.grammar.schema import Schema
from fourfold.grammar.sentences import label
from fourfold.inputs.settings import QuestionSettings
from fourfold.inputs.tables.discretize import Words
from fourfold.kb.knowledge.stand_ins import named_by, representative
from fourfold.kb.procedures.base import Exposure, Findings, Judgement, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.site import Site
from fourfold.miners.copies.groups import CopyGroup, copy_groups
from fourfold.miners.copies.partings import Behaviour, Parting
from fourfold.miners.statistics.row_worth import place_of_rows
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.kinds.copies import CopyAnswer, CopyFinding
from fourfold.runtime.runner import Runner

_STEPS = 20
"""A report places a spell to within one part in so many."""
_WORDS = {
    Behaviour.STUCK: "is stuck, while {others}",
    Behaviour.HIGH: "reads higher than {group}",
    Behaviour.LOW: "reads lower than {group}",
    Behaviour.ERRATIC: "does not follow {group}",
}
_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["formula", "representative", "parts", "behaviour", "when"], pl.String()),
        **dict.fromkeys(["members", "rows", "_group", "_first_row", "_last_row"], pl.Int64()),
        **dict.fromkeys(["correlation", "gap", "_start", "_end"], pl.Float64()),
        **dict.fromkeys(["sentence", "_first"], pl.String()),
    }
)


class CopySettings(QuestionSettings):
    targets: Words = ()
    """Each of these stands for its group."""

    @property
    def named_columns(self) -> list[str]:
        return list(self.targets)


CopyResult = Result[CopySettings, list[CopyGroup]]


class CopyProcedure(Procedure[CopySettings, list[CopyGroup]]):
    settings_type, answer_type, finding_type = CopySettings, CopyAnswer, CopyFinding
    exposes = (Exposure([pl.col("rows")]),)
    names_withheld = has_whole_list = False
    brief_columns = ("correlation", "representative", "parts", "behaviour", "when", "formula")

    def mine(self, site: Site, settings: CopySettings, runner: Runner) -> list[CopyGroup]:
        return copy_groups(site.table)

    def judge(self, site: Site, settings: CopySettings, mined: list[CopyGroup]) -> Judgement:
        """Partings come first, the widest ahead."""
        targets, named = [site.table.schema[x].name for x in settings.targets], named_by(site.known)
        rows = (
            {**row, "_group": i}
            for i, group in enumerate(mined)
            for row in _rows(group, representative(group, targets, named), site)
        )
        frame = pl.DataFrame(list(rows), _COLUMNS)
        frame = frame.sort("gap", descending=True, nulls_last=True, maintain_order=True)
        return Judgement(FindingTable(CopyFinding, frame))

    def subjects(self, result: CopyResult, findings: Findings) -> Iterator[OutOfStep | None]:
        return (x and OutOfStep(x, y) for x, y in findings.frame["parts", "behaviour"].rows())

    def describe(self, result: CopyResult, findings: Findings, context: ReportContext) -> Findings:
        frame, attribute = findings.frame, context.formulas.attribute
        groups = [result.mined[i] for i in frame["_group"]]
        patterns = (context.formulas.pattern(_formula(x)) for x in groups)
        reading = pl.col("sentence")
        if context.disclosure is Disclosure.OPEN:
            reading += (" The longest spell: " + pl.col("when") + ".").fill_null("")
        findings = context.about(findings, patterns, frame["rank"]).with_values(
            representative=(x and attribute(x) for x in frame["representative"]),
            parts=(x and attribute(x) for x in frame["parts"]),
            mirrored=(
                tuple(map(attribute, _mirrored(x, first)))
                for x, first in zip(groups, frame["_first"], strict=True)
            ),
        )
        return findings.with_columns(
            reading=reading, start="_start", end="_end", outcome=pl.lit(Outcome.HOLDS.value)
        )

    def answer(self, result: CopyResult, findings: Findings, context: ReportContext) -> CopyAnswer:
        return CopyAnswer(**context.header("What moves as one?"), findings=findings.published())


def _formula(group: CopyGroup) -> Relatedness:
    return Relatedness(tuple(sorted(group.names, key=str.casefold)), True)


def _mirrored(group: CopyGroup, first: str) -> list[str]:
    sign = group.signs[group.names.index(first)]
    return [x for x, own in zip(group.names, group.signs, strict=True) if own != sign]


def _rows(group: CopyGroup, first: str, site: Site) -> Iterator[dict[str, Any]]:
    table, count = site.table.running, len(group.names)
    rows = int(table.frequencies(first).sum())
    common = {"formula": show(_formula(group)), "members": count, "_first": first}
    common["correlation"] = group.correlation
    stands = f" {label(table.schema[first])} stands for them." * group.is_folded
    yield common | {
        "representative": first if group.is_folded else None,
        "rows": rows,
        "sentence": f"These {count:,} columns move as one.{stands}",
    }
    for x in group.partings:
        yield common | {
            "parts": x.name,
            "behaviour": x.behaviour.value,
            "when": place_of_rows(x.first, x.last, table),
            "rows": max(1, round(x.share * rows)),
            "gap": float(f"{x.gap:.2g}"),
            "_first_row": x.first,
            "_last_row": x.last,
            "_start": floor(x.start * _STEPS) / _STEPS,
            "_end": ceil(x.end * _STEPS) / _STEPS,
            "sentence": _parting_sentence(x, group, table.schema),
        }


def _parting_sentence(parting: Parting, group: CopyGroup, schema: Schema) -> str:
    others = [x for x in group.names if x != parting.name]
    first, is_pair = label(schema[others[0]]), len(others) == 1
    group_words = f"its twin {first}" if is_pair else f"the {len(others):,} others of its group"
    does = _WORDS[parting.behaviour].format(
        group=group_words, others=f"{group_words} {'moves' if is_pair else 'move'} on"
    )
    share = f"{parting.share:.0%}" if parting.share >= 0.01 else "under 1%"
    doubt = " Either may be at fault." * (is_pair and parting.behaviour is not Behaviour.STUCK)
    spells = f", in {parting.spells:,} spells" * (parting.spells > 1)
    return f"For {share} of the time{spells}, {label(schema[parting.name])} {does}.{doubt}"
