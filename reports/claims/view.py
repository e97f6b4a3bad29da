"""Which histograms, trends and actions the first screen shows."""

from fourfold.ontology.kinds.claims import ClaimAnswer, ClaimFinding
from fourfold.reports.summary import distinct

_CARDS = 3


def cards(question: ClaimAnswer, status: str) -> list[ClaimFinding]:
    """The first few leaders with a status that are not chance."""
    own = (x for x in question.findings.ranked if isinstance(x, ClaimFinding))
    leaders = [
        x for x in own if x.leads and x.significant and x.status and x.status.value == status
    ]
    # The default question has grouped what is alike, and a quantifier has not.
    return distinct(leaders, most=_CARDS) if question.quantifier else leaders[:_CARDS]
