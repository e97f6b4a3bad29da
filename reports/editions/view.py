"""What the templates of editions need."""

from collections.abc import Sequence

from fourfold.grammar.judgements import Change
from fourfold.kb.editions.news import (
    NewsLine,
    changed_findings,
    changed_verdicts,
    follow_up_lines,
    tally,
)
from fourfold.ontology.file_names import REPORT_FILE, archived_file
from fourfold.ontology.records import Report

__all__ = ["changed_findings", "changed_verdicts", "follow_up_lines", "tally"]

TONES = {
    Change.REVERSED: "conflict",
    Change.GONE: "conflict",
    Change.NEW: "new",
    Change.WEAKER: "new",
    Change.STRONGER: "new",
    Change.HOLDS: "known",
}


def tone(words: str) -> str:
    return next((x for change, x in TONES.items() if change.value == words), "neutral")


def archived_report(edition: int) -> str:
    return archived_file(edition, REPORT_FILE)


def changed_sites(
    reports: Sequence[Report], folders: Sequence[str]
) -> list[tuple[Report, str, list[NewsLine]]]:
    """The sites that have an earlier edition, with their changes. Those with most come first."""
    found = (
        (x, folder, changed_findings(x) + changed_verdicts(x))
        for x, folder in zip(reports, folders, strict=True)
        if x.revises
    )
    return sorted(found, key=lambda x: -len(x[2]))
