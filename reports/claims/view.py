"""Which histograms, trends and actions the first screen shows."""

from fourfold.ontology.kinds.claims import ClaimAnswer, ClaimFinding
from fourfold.reports.summary import distinct

_CARDS = 3


def cards(question: ClaimAnswer, status: str) -> list[ClaimFinding]:
    """The first few leaders with a status that are not chance. Distinct ones come first."""
    own = (x for x in question.findings.ranked if isinstance(x, ClaimFinding))
    leaders = [
        x for x in own if x.leads and x.significant and x.status and x.status.value == status
    ]
    return list(dict.fromkeys([*distinct(leaders, most=_CARDS), *leaders[:_CARDS]]))[:_CARDS]
