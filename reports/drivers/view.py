"""The drivers of an outcome as a page shows them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from fourfold.grammar.judgements import Status
from fourfold.ontology.formulas import Cedent
from fourfold.ontology.kinds.drivers import DriverAnswer, DriverFinding, ModelRecord
from fourfold.ontology.records import Report
from fourfold.reports.drivers.charts import Chart, chart, chart_of_sites

__all__ = ["chart", "name_of", "overview", "side_by_side"]

MOST_CARDS = 6
_MOST_COMPARED = 12


class Segment(NamedTuple):
    """A part of the outcome's variance."""

    words: str
    start: float
    share: float
    tone: str


class Overview(NamedTuple):
    firm: list[DriverFinding]
    """What is confirmed, what an expert asked about, and the passing of time."""
    doubtful: list[DriverFinding]
    cards: list[DriverFinding]
    segments: list[Segment]
    is_rate: bool

    @property
    def doubtful_share(self) -> float:
        return sum(x.share or 0 for x in self.doubtful if x.is_used)


def overview(question: DriverAnswer, model: ModelRecord, report: Report) -> Overview:
    """All models of a report share the first screen's cards."""
    models = sum(len(x.models) for x in report.answers if isinstance(x, DriverAnswer))
    drivers = question.drivers_of(model)
    firm = [x for x in drivers if x.is_confirmed or (x.is_used and (x.is_time or _is_asked(x)))]
    doubtful = [x for x in drivers if x not in firm]
    cards = [x for x in firm if x.status is not Status.DISMISSED]
    cards = cards[: max(1, MOST_CARDS // models)]
    left, drift = 1 - (model.explained or 0), model.drift or 0
    parts = [
        *((name_of(x), x.share or 0, f"series s{i}") for i, x in enumerate(cards) if x.is_used),
        ("further drivers", _total(x for x in firm if x not in cards), "further"),
        ("terms that could be drift", _total(doubtful), "doubtful"),
        ("unexplained drift", drift, "drift"),
        ("other unexplained" if drift else "unexplained", left - drift, "left"),
    ]
    segments, start = [], 0.0
    for words, share, tone in (x for x in parts if x[1] > 0):
        segments.append(Segment(words, start, share, tone))
        start += share
    return Overview(firm, doubtful, cards, segments, isinstance(model.driven, Cedent))


def name_of(driver: DriverFinding) -> str:
    return " × ".join(x.label for x in driver.pattern.factors)


def _is_asked(driver: DriverFinding) -> bool:
    return bool(driver.explanation and driver.explanation.items)


def _total(drivers: Iterable[DriverFinding]) -> float:
    return sum(x.share or 0 for x in drivers if x.is_used)


def side_by_side(section: Any) -> list[tuple[Any, list[Chart]]]:
    """A global report's strongest single drivers, with a chart for the sites of each vocabulary."""
    rows = [x for x in section.rows if x.row_type is DriverFinding and not x.pattern.second]
    found = []
    for row in sorted(rows, key=lambda x: -sum(y.finding.share or 0 for y in x.cells.values())):
        alike: dict[object, dict[int, DriverFinding]] = {}
        for site, own in ((i, x.finding) for i, x in row.cells.items() if x.finding.points):
            units = (getattr(x, "unit", None) for x in (own.pattern.first, own.pattern.driven))
            alike.setdefault((own.pattern.iri, *units), {})[site] = own
        if row.sites_holding and (
            charts := list(filter(None, map(chart_of_sites, alike.values())))
        ):
            found.append((row, charts))
    return found[:_MOST_COMPARED]
