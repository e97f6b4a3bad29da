"""The drivers of an outcome as a page shows them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from fourfold.kb.ranking import MOST_CARDS
from fourfold.ontology.formulas import Cedent
from fourfold.ontology.kinds.drivers import DriverAnswer, DriverFinding, ModelRecord
from fourfold.ontology.records import Report
from fourfold.reports.drivers.charts import COLOURS, Chart, chart, chart_of_sites

__all__ = ["chart", "name_of", "overview", "side_by_side"]


class Segment(NamedTuple):
    """A part of the outcome's variance."""

    words: str
    start: float
    share: float
    tone: str


class DriverOverview(NamedTuple):
    firm: list[DriverFinding]
    """What is confirmed, what an expert asked about, and the passing of time."""
    doubtful: list[DriverFinding]
    segments: list[Segment]
    is_rate: bool

    @property
    def doubtful_share(self) -> float:
        return sum(x.share or 0 for x in self.doubtful if x.is_used)


def overview(question: DriverAnswer, model: ModelRecord) -> DriverOverview:
    drivers = question.drivers_of(model)
    firm, doubtful = [x for x in drivers if x.is_firm], [x for x in drivers if not x.is_firm]
    named = [x for x in firm if x.is_used][:COLOURS]
    left, drift = 1 - (model.explained or 0), model.drift or 0
    parts = [
        *((name_of(x), x.share or 0, f"series s{i}") for i, x in enumerate(named)),
        ("further drivers", _total(x for x in firm if x not in named), "further"),
        ("terms that could be drift", _total(doubtful), "doubtful"),
        ("unexplained drift", drift, "drift"),
        ("other unexplained" if drift else "unexplained", left - drift, "left"),
    ]
    segments, start = [], 0.0
    for words, share, tone in (x for x in parts if x[1] > 0):
        segments.append(Segment(words, start, share, tone))
        start += share
    return DriverOverview(firm, doubtful, segments, isinstance(model.driven, Cedent))


def name_of(driver: DriverFinding) -> str:
    return " × ".join(x.label for x in driver.pattern.factors)


def _total(drivers: Iterable[DriverFinding]) -> float:
    return sum(x.share or 0 for x in drivers if x.is_used)


def side_by_side(section: Any, reports: Sequence[Report]) -> list[tuple[Any, list[Chart]]]:
    """A global report's strongest single drivers, with a chart for the sites of each vocabulary.

    Each site models the rarer of two labels. Where sites differ in that, one label is drawn.
    """
    rows = [x for x in section.rows if x.row_type is DriverFinding and not x.pattern.second]
    profiles = (x for report in reports for x in report.data_set.profiles)
    many = {x.attribute for x in profiles if len(x.bins) > 2}
    usage = Counter(x.pattern.driven for x in rows)
    drawn: dict[object, Any] = {}
    for row in sorted((x for x in rows if x.sites_holding), key=lambda x: -usage[x.pattern.driven]):
        effects = row.pattern.effects
        outcome = effects if many.isdisjoint(effects) else row.pattern.driven
        drawn.setdefault((row.pattern.factors[0], outcome), row)
    ranked = sorted(
        drawn.values(), key=lambda x: -sum(y.finding.share or 0 for y in x.cells.values())
    )
    return [(x, charts) for x in ranked[: 2 * MOST_CARDS] if (charts := _charts(x))]


def chart_across(drivers: Mapping[int, DriverFinding]) -> Chart | None:
    """One driver at the sites of one study, given by their positions."""
    drawn = {i: x for i, x in drivers.items() if x.points and not x.pattern.second}
    return chart_of_sites(drawn) if drawn else None


def _charts(row: Any) -> list[Chart]:
    alike: dict[object, dict[int, DriverFinding]] = {}
    for site, own in ((i, x.finding) for i, x in row.cells.items() if x.finding.points):
        units = (getattr(x, "unit", None) for x in (own.pattern.first, own.pattern.driven))
        alike.setdefault((own.pattern.iri, *units), {})[site] = own
    return list(filter(None, map(chart_of_sites, alike.values())))
