"""The one count of a question's findings. The terminal, the pages and the triples all show it."""

from typing import NamedTuple

import polars as pl

from fourfold.grammar.judgements import Status
from fourfold.kb.ranking import IS_KNOWN
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import Finding
from fourfold.ontology.resources import Resource


class Funnel(NamedTuple):
    """What became of the findings that an expert could decide on."""

    claims: int = 0
    known: int = 0
    dismissed: int = 0
    """These count among the known."""
    redundant: int = 0
    left: int = 0
    groups: int = 0
    """Those in which the findings that are left fall."""


def funnel(findings: FindingTable[Resource]) -> Funnel:
    if not issubclass(findings.row_type, Finding):  # These are tallies of a log's classes.
        return Funnel()
    frame = pl.DataFrame([findings.column(x) for x in ("status", "redundant", "group")])
    known, group = IS_KNOWN.fill_null(False), pl.col("group")
    left = ~known & ~pl.col("redundant").fill_null(False)
    counts = frame.filter(findings.row_type.are_claims(findings)).select(
        claims=pl.len(),
        known=known.sum(),
        dismissed=(pl.col("status") == Status.DISMISSED.value).sum(),
        redundant=(~known & ~left).sum(),
        left=left.sum(),
        groups=group.filter(left).drop_nulls().n_unique() + group.filter(left).null_count(),
    )
    return Funnel(*counts.row(0))
