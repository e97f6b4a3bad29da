"""A trend beside that of the other rows, in words and as curves."""

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.ontology.formulas import InfluencePattern
from fourfold.ontology.kinds.claims import TrendFinding
from fourfold.ontology.records import Report
from fourfold.reports.knowledge import view as knowledge


def elsewhere(x: TrendFinding) -> str:
    """What the other rows show, if that is clearly something else."""
    if not isinstance(x.pattern, InfluencePattern) or x.tau is None or x.other_tau is None:
        return ""
    own, other = x.pattern.sign * x.tau, x.pattern.sign * x.other_tau
    if own < max(SMALL_EFFECT, other + SMALL_EFFECT):
        return ""
    if other <= -SMALL_EFFECT:
        return "Elsewhere it is the other way round."
    return "Elsewhere it does not, or hardly." if other < SMALL_EFFECT else "Elsewhere less so."


def signed(tau: float) -> str:
    return f"{tau:z.2f}".replace("-", "−")


def plot(report: Report, x: TrendFinding) -> knowledge.TrendPlot:
    item = x.pattern
    if not isinstance(item, InfluencePattern):
        item = InfluencePattern(
            iri=item.iri, text="", label="", cause=item.across, effect=item.upwards, sign=1
        )
    return knowledge.plot(report.data_set, item, [x.other_points, x.points])
