"""The one count of a question's findings. The terminal, the pages and the triples all show it."""

from typing import NamedTuple

import numpy as np

from fourfold.grammar.judgements import Status
from fourfold.kb.ranking import are_known, flags, group_codes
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
    claims = findings.row_type.are_claims(findings).to_numpy()
    known = claims & are_known(findings)
    left = claims & ~known & ~flags(findings, "redundant")
    dismissed = findings.column("status").eq_missing(Status.DISMISSED.value).to_numpy()
    counts = claims, known, claims & dismissed, claims & ~known & ~left, left
    groups = len(np.unique(group_codes(findings)[left]))
    return Funnel(*(int(x.sum()) for x in counts))._replace(groups=groups)
