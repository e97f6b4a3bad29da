"""Which attributes are near-copies, and which of them deviate from the others for a while?"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl
from pydantic import Field

from fourfold.grammar.attributes import Scale
from fourfold.grammar.formulas import OutOfStep, Relatedness
from fourfold.grammar.printing import show
from fourfold.grammar.schema import Schema
from fourfold.grammar.sentences import label
from fourfold.inputs.settings import QuestionSettings
from fourfold.inputs.tables.discretize import Words
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.stand_ins import named_by, representative
from fourfold.kb.procedures.base import HOLDS, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.shared.deviation_words import Dates
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import grouped
from fourfold.miners.copies.groups import CopyGroup, copy_groups
from fourfold.miners.deviations.measures import Deviation
from fourfold.miners.deviations.mining import MinedDeviations, Watch, find_deviations
from fourfold.miners.deviations.spells import Behaviour
from fourfold.miners.statistics.sample_size import place_of_rows
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.kinds.copies import CopyAnswer, CopyFinding
from fourfold.runtime.runner import Runner

_WORDS = {
    Behaviour.STUCK: "is stuck, while {others}",
    Behaviour.HIGH: "reads higher than {group}",
    Behaviour.LOW: "reads lower than {group}",
    Behaviour.ERRATIC: "does not follow {group}",
}
_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["formula", "representative", "parts", "behaviour", "when"], pl.String()),
        **dict.fromkeys(["members", "rows"], pl.Int64()),
        **dict.fromkeys(["correlation", "gap"], pl.Float64()),
        "sentence": pl.String(),
    }
)


class MinedCopies(NamedTuple):
    groups: list[CopyGroup]
    deviations: MinedDeviations


class CopyDetail(NamedTuple):
    group: CopyGroup
    first: str
    """The member that stands for the group."""
    spells: Sequence[Deviation] = ()
    """Those in which one member parts from the group, the longest first."""

    @property
    def parting(self) -> Deviation | None:
        return next(iter(self.spells), None)


class CopySettings(QuestionSettings):
    targets: Words = ()
    """Each of these stands for its group."""
    partings: bool = Field(default=True, exclude=True)
    """Whether to list the members that part. A report with deviations has those already."""

    @property
    def named_columns(self) -> list[str]:
        return list(self.targets)


CopyResult = Result[CopySettings, MinedCopies]


class CopyProcedure(Procedure[CopySettings, MinedCopies, CopyFinding, CopyDetail]):
    settings_type, answer_type, finding_type = CopySettings, CopyAnswer, CopyFinding
    exposes = (Exposure([pl.col("rows")]),)
    names_withheld = has_whole_list = False
    brief_columns = ("correlation", "representative", "parts", "behaviour", "when", "formula")

    def mine(self, site: Site, settings: CopySettings, runner: Runner) -> MinedCopies:
        table, groups = site.table.running, copy_groups(site.table)
        names = tuple(y for x in groups for y in x.names if table.schema[y].scale is Scale.BINNED)
        if not (names and settings.partings):
            return MinedCopies(groups, MinedDeviations())
        return MinedCopies(groups, runner.search(find_deviations, table, Watch(names)))

    def judge(
        self, site: Site, settings: CopySettings, mined: MinedCopies
    ) -> Judgement[CopyFinding, CopyDetail]:
        """Partings come first, the widest ahead."""
        table, details = site.table.running, []
        targets, named = [table.schema[x].name for x in settings.targets], named_by(site.known)
        found = (x for own in mined.deviations.groups for x in own if not x.is_standing)
        spells = grouped(sorted(found, key=lambda x: -x.rows), lambda x: x.name)
        for group in mined.groups:
            first = representative(group, targets, named)
            apart = ([x for x in own if _parts(x, group)] for own in spells)
            details += [
                CopyDetail(group, first),
                *(CopyDetail(group, first, x) for x in apart if x),
            ]
        details.sort(key=lambda x: -x.parting.distance if x.parting else 0)
        frame = pl.DataFrame([_row(*x, table) for x in details], _COLUMNS)
        return Judgement(FindingTable(CopyFinding, frame), details)

    def subjects(
        self, result: CopyResult, judged: Judgement[CopyFinding, CopyDetail]
    ) -> Iterator[OutOfStep | None]:
        partings = (x.parting for x in judged.details)
        return (x and OutOfStep(x.name, x.behaviour.value) for x in partings)

    def describe(
        self, result: CopyResult, judged: Judgement[CopyFinding, CopyDetail], context: ReportContext
    ) -> FindingTable[CopyFinding]:
        frame, attribute, details = (
            judged.findings.frame,
            context.formulas.attribute,
            judged.details,
        )
        patterns = (context.formulas.pattern(_formula(x.group)) for x in details)
        reading = pl.col("sentence")
        dates = Dates(result.site.table, result.mined.deviations.span, is_exact=False)
        if context.disclosure is Disclosure.OPEN:
            reading += (" The longest spell: " + pl.col("when") + ".").fill_null("")
        findings = context.about(judged.findings, patterns, frame["rank"]).with_values(
            representative=(x and attribute(x) for x in frame["representative"]),
            parts=(x and attribute(x) for x in frame["parts"]),
            mirrored=(tuple(map(attribute, _mirrored(x.group, x.first))) for x in details),
            start=(x.parting and dates.shares(x.parting)[0] for x in details),
            end=(x.parting and dates.shares(x.parting)[1] for x in details),
        )
        return findings.with_columns(HOLDS, reading=reading)

    def answer(
        self, result: CopyResult, findings: FindingTable[CopyFinding], context: ReportContext
    ) -> CopyAnswer:
        return CopyAnswer(**context.header("What moves as one?"), findings=findings)


def _parts(own: Deviation, group: CopyGroup) -> bool:
    """Whether a member has left its group, as opposed to moving with it."""
    is_apart = own.behaviour is Behaviour.STUCK or not set(group.names).isdisjoint(own.drivers)
    return own.name in group.names and is_apart


def _formula(group: CopyGroup) -> Relatedness:
    return Relatedness(tuple(sorted(group.names, key=str.casefold)), True)


def _mirrored(group: CopyGroup, first: str) -> list[str]:
    sign = group.signs[group.names.index(first)]
    return [x for x, own in zip(group.names, group.signs, strict=True) if own != sign]


def _row(group: CopyGroup, first: str, spells: Sequence[Deviation], table: Table) -> dict[str, Any]:
    rows, count = int(table.frequencies(first).sum()), len(group.names)
    common = {"formula": show(_formula(group)), "members": count, "correlation": group.correlation}
    if not spells:
        stands = f" {label(table.schema[first])} stands for them." * group.is_folded
        return common | {
            "representative": first if group.is_folded else None,
            "rows": rows,
            "sentence": f"These {count:,} columns move as one.{stands}",
        }
    parting, apart = spells[0], sum(x.rows for x in spells)
    return common | {
        "parts": parting.name,
        "behaviour": parting.behaviour.value,
        "when": place_of_rows(parting.first, parting.last, table),
        "rows": apart,
        "gap": float(f"{parting.distance:.2g}"),
        "sentence": _parting_sentence(spells, apart / rows, group, table.schema),
    }


def _parting_sentence(
    spells: Sequence[Deviation], part: float, group: CopyGroup, schema: Schema
) -> str:
    parting = spells[0]
    others = [x for x in group.names if x != parting.name]
    first, is_pair = label(schema[others[0]]), len(others) == 1
    group_words = f"its twin {first}" if is_pair else f"the {len(others):,} others of its group"
    does = _WORDS[parting.behaviour].format(
        group=group_words, others=f"{group_words} {'moves' if is_pair else 'move'} on"
    )
    share = f"{part:.0%}" if part >= 0.01 else "under 1%"
    doubt = " Either may be at fault." * (is_pair and parting.behaviour is not Behaviour.STUCK)
    count = f", in {len(spells):,} spells" * (len(spells) > 1)
    return f"For {share} of the time{count}, {label(schema[parting.name])} {does}.{doubt}"
