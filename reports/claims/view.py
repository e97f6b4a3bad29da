"""Which histograms, trends and actions the first screen shows."""

from fourfold.kb import ranking
from fourfold.ontology.kinds.claims import ClaimAnswer, ClaimFinding


def cards(question: ClaimAnswer, status: str) -> list[ClaimFinding]:
    """The first few leaders with a status that are not chance."""
    own = (x for x in question.findings.ranked if isinstance(x, ClaimFinding))
    leaders = [
        x for x in own if x.leads and x.significant and x.status and x.status.value == status
    ]
    return ranking.cards(leaders, most=ranking.ROW)
