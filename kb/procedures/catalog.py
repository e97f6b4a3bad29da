"""The list of procedures.

A line names a module in this folder, and the folder of the same name in ``reports/``. A module is
imported when it is first needed, so that ``fourfold --help`` starts at once.
"""

from collections.abc import Iterator
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from fourfold.kb.procedures.base import AnyProcedure


class Entry(NamedTuple):
    name: str
    class_name: str
    summary: str = ""
    """With one, the name is a ``kind`` of question in studies, a function and a command."""
    records: str = ""
    """The module in ``ontology/kinds`` that has its records, if that has another name."""


PROCEDURES = (
    Entry("rules", "RuleProcedure", "Mine GUHA rules, and hold them against the knowledge."),
    Entry("links", "LinkProcedure"),
    Entry("deviations", "DeviationProcedure", "Find what changed, and which machine is off."),
    Entry("drivers", "DriverProcedure", "Find what drives an outcome, and by how much."),
    Entry(
        "explain",
        "ExplainProcedure",
        "Find the few rules that account for an outcome.",
        records="causes",
    ),
    Entry("contrasts", "ContrastProcedure", records="rules"),
    Entry(
        "histograms",
        "HistogramProcedure",
        "Find where a histogram changes its shape.",
        records="claims",
    ),
    Entry(
        "trends",
        "TrendProcedure",
        "Find where a trend appears, vanishes or turns round.",
        records="claims",
    ),
    Entry(
        "actions",
        "ActionProcedure",
        "Find changes of settings that go with a better outcome.",
        records="claims",
    ),
    Entry("knowledge", "KnowledgeProcedure", records="items"),
    Entry("follow_ups", "FollowUpProcedure"),
    Entry(
        "exceptions",
        "ExceptionProcedure",
        "Find groups of rows that go against an item.",
        records="items",
    ),
    Entry("suggestions", "SuggestionProcedure", records="items"),
    Entry("copies", "CopyProcedure", "Find columns that move as one, and sensors that fail."),
    Entry("alarms", "AlarmProcedure", "Assess an alarm system, and find what to change."),
    Entry("log", "LogProcedure", records="logs"),
    Entry(
        "relations",
        "RelationProcedure",
        "Find which events follow which, and how soon.",
        records="chains",
    ),
    Entry(
        "signatures",
        "SignatureProcedure",
        "Find the chains of events that announce a class.",
        records="chains",
    ),
    Entry("episodes", "EpisodeProcedure", "Find events that occur together, or in a row."),
    Entry("episode_rules", "EpisodeRuleProcedure", records="episodes"),
    Entry(
        "patterns",
        "PatternProcedure",
        "Find combinations too common, or too rare, for chance.",
        records="hypercells",
    ),
)

KINDS = {x.name: x.summary for x in PROCEDURES if x.summary}
"""What a user can ask for by name."""


@cache
def procedure(name: str) -> "AnyProcedure":
    """The procedure of this name in the list."""
    (entry,) = (x for x in PROCEDURES if x.name == name)
    found: AnyProcedure = resolve_name(f"{__package__}.{name}:{entry.class_name}")()
    return found


def procedures() -> Iterator["AnyProcedure"]:
    return (procedure(x.name) for x in PROCEDURES)


def procedure_of(kind: type) -> "AnyProcedure | None":
    """The first procedure whose answers, or findings, are of this class."""
    module = kind.__module__.rpartition(".")[2]
    found = (procedure(x.name) for x in PROCEDURES if (x.records or x.name) == module)
    return next((x for x in found if kind in (x.answer_type, x.finding_type)), None)
