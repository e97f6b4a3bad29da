"""A report's signatures replayed on a new log, or followed on one that is still being written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, Unpack

import numpy as np
import polars as pl

from fourfold.api.listing import Listing
from fourfold.api.logs import LogOptions, log_settings, read_log_site
from fourfold.api.signatures import readable
from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, pluralize, quoted_list, unknown
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.streams import ORIGIN, read_stream
from fourfold.kb.procedures.shared.chains import links_of, score_columns
from fourfold.miners.chance.tracks import Tracks
from fourfold.miners.signatures.model import TimedLink, classes_of
from fourfold.miners.signatures.online_matcher import HIT, MISS, OPEN, TICKS, Alert, OnlineMatcher
from fourfold.miners.signatures.rates import PathScorer
from fourfold.ontology.kinds.chains import (
    ChainAnswer,
    ChainFinding,
    RelationAnswer,
    SignatureAnswer,
)
from fourfold.ontology.records import Report
from fourfold.runtime import progress

COLUMNS = ("time", "sequence", "chain", "target", "window_start", "window_end", "outcome", "delay")
_TIMES = ("time", "window_start", "window_end")
MAX_WARNINGS = 10_000_000


def has_signatures(report: Report) -> bool:
    """Whether it asked for signatures or relations, even if it found none."""
    return any(isinstance(x, ChainAnswer) for x in report.answers)


def published(report: Report, target: str | None) -> list[ChainFinding]:
    """The site's own signatures, or its relations if it asked for no signatures."""
    if not has_signatures(report):
        raise FourfoldError(
            "the report has nothing to predict this with. A log needs one from 'fourfold "
            "signatures', and a table one from 'fourfold patterns --target'."
        )
    kinds = SignatureAnswer, RelationAnswer
    asked = next(filter(None, ([x for x in report.answers if isinstance(x, y)] for y in kinds)))
    found: dict[str, ChainFinding] = {}
    for finding in (x for question in asked for x in question.findings.ranked):
        if isinstance(finding, ChainFinding):
            found.setdefault(finding.pattern.iri, finding)
    if not found:
        progress.log.warning("The report found no signatures, so nothing can warn.")
    if target is None or not found:
        return list(found.values())
    if own := [x for x in found.values() if folded(x.links[-1].later.name) == folded(target)]:
        return own
    raise unknown("target", target, dict.fromkeys(x.links[-1].later.name for x in found.values()))


class Warnings(Listing):
    """Each warning in order of time, with its window and outcome: hit, miss, or still open."""

    def __init__(self, report: Report, log: Log, target: str | None) -> None:
        self._found, self._log = published(report, target), log
        self._paths, self._scorer = list(map(links_of, self._found)), PathScorer(Tracks(log))
        names = dict.fromkeys(name for path in self._paths for name in classes_of(path))
        if absent := [name for name in names if log.code(name) is None]:
            progress.log.warning("The log has no events of %s.", quoted_list(absent))
        if len(log) and log.in_seconds != bool(report.data_set.in_seconds):
            progress.log.warning("One log's unit of time is unknown, and was taken for seconds.")
        self._frames: list[pl.DataFrame] = []

    def __len__(self) -> int:
        return sum(len(self._scorer.predictions(path)) for path in self._paths)

    def to_polars(self) -> pl.DataFrame:
        if not self._frames:
            if len(self) > MAX_WARNINGS:
                raise FourfoldError(
                    f"there are more than {MAX_WARNINGS:,} warnings. Give --target, or --scores."
                )
            pairs = zip(self._found, self._paths, strict=True)
            parts = [self._warnings(x.pattern.text, path) for x, path in pairs]
            parts = parts or [self._warnings("", [TimedLink("", "", 0, 0)]).clear()]
            self._frames.append(pl.concat(parts).sort("time", maintain_order=True))
        return self._frames[0]

    def scores(self) -> "Scores":
        """For each signature, its rates here beside chance and beside those of the report.

        A warning that is still open when the log ends does not count.
        """
        columns = [
            pl.Series("chain", [x.pattern.text for x in self._found], pl.String),
            *score_columns([self._scorer.score(path, settled=True) for path in self._paths]),
            pl.Series("reported", [x.anticipation for x in self._found], pl.Float64),
        ]
        frame = pl.DataFrame(columns).with_columns(
            pl.when(pl.col("predictions") > 0).then(pl.col("anticipation", "chance")),
            pl.when(pl.col("target_events") > 0).then(pl.col("cover")),
        )
        return Scores(frame, self._log.in_seconds)

    def to_turtle(self) -> str:
        raise FourfoldError("warnings have the times of events, so they are not RDF. Ask for CSV.")

    def summary(self) -> str:
        scores = self.scores().to_polars()
        hits, judged = int(scores["hits"].sum()), int(scores["predictions"].sum())
        return _told(
            len(self), hits, judged, float((scores["chance"] * scores["predictions"]).sum())
        )

    def _warnings(self, chain: str, path: Sequence[TimedLink]) -> pl.DataFrame:
        log, tracks, last = self._log, self._scorer.tracks, path[-1]
        made, (low, high) = self._scorer.predictions(path), last.window(log)
        delays = tracks.named(last.target).delay_after(made, low)
        outcomes = np.where(delays <= high, 0, np.where(made.ticks + high <= tracks.last, 1, 2))
        time = made.ticks / log.per_unit
        frame = pl.DataFrame(
            {
                "time": time,
                "sequence": pl.Series(log.sequences, dtype=pl.String).gather(made.sequence),
                "window_start": time + last.min_delay,
                "window_end": time + last.max_delay,
                "outcome": pl.Series([HIT, MISS, OPEN]).gather(outcomes),
                "delay": np.where(delays <= high, delays / log.per_unit, np.nan),
            },
            nan_to_null=True,
        ).with_columns(
            pl.col("sequence").replace("", None), chain=pl.lit(chain), target=pl.lit(last.target)
        )
        if log.dated:
            moments = (pl.col(_TIMES) * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
            frame = frame.with_columns(moments)
        return frame.select(COLUMNS)

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.drop("target", *["sequence"] * (len(self._log.sequences) < 2))
        plain = pl.col(_TIMES).cast(pl.String).str.replace(r"\.0+$", "")
        return readable(frame.with_columns(plain), self._log.in_seconds)


class Scores(Listing):
    def __init__(self, frame: pl.DataFrame, in_seconds: bool) -> None:
        self._frame, self._in_seconds = frame, in_seconds

    def to_polars(self) -> pl.DataFrame:
        return self._frame

    def to_turtle(self) -> str:
        raise FourfoldError("scores are not RDF. Ask for CSV or JSON.")

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        shown = ["chain", "predictions", "anticipation", "chance", "reported", "cover", "lead_time"]
        return readable(frame.select(shown), self._in_seconds)


def replay(
    report: Report, log: "Source | Log", *, target: str | None = None, **options: Unpack[LogOptions]
) -> Warnings:
    return Warnings(report, read_log_site(log, **options).log, target)


class Following:
    """Rows as ``Warnings`` has them: one when a warning is raised, and one when it is settled."""

    def __init__(
        self, report: Report, text: Iterable[str], target: str | None, options: LogOptions
    ) -> None:
        self._found = published(report, target)
        self._watcher = OnlineMatcher(list(map(links_of, self._found)))
        divided = (report.data_set.sequences or 1) > 1
        self._logs = read_stream(text, log_settings(**options), divided)
        self._counts: Counter[str] = Counter()
        self._by_chance = 0.0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        watcher, dated, seen, late = self._watcher, False, 0, 0
        spelt = {folded(x): x for x in watcher.classes} | {x: x for x in watcher.classes}
        for log in self._logs:
            dated, scale = dated or log.dated, TICKS // log.per_unit
            names = [spelt.get(x) or spelt.get(folded(x), x) for x in log.classes]
            order = np.argsort(log.ticks, kind="stable")
            events = (x[order].tolist() for x in (log.sequence, log.ticks, log.codes))
            for k, ticks, code in zip(*events, strict=True):
                sequence, time, seen = log.sequences[k], ticks * scale, seen + 1
                if time < watcher.clocks.get(sequence, time):
                    _too_late(late := late + 1, seen)
                    continue
                yield from (self._row(x, dated) for x in watcher.see(sequence, time, names[code]))
        yield from (self._row(x, dated) for x in watcher.finish())

    def summary(self) -> str:
        """So far. Chance is by the rates that the report gives."""
        counts = self._counts
        return _told(counts[OPEN], counts[HIT], counts[HIT] + counts[MISS], self._by_chance)

    def _row(self, alert: Alert, dated: bool) -> dict[str, Any]:
        finding = self._found[alert.signature]
        last, time = finding.links[-1], alert.time / TICKS
        self._counts[alert.outcome] += 1
        self._by_chance += (finding.chance or 0) * (alert.outcome != OPEN)
        time, start, end = (time + x for x in (0, last.min_delay, last.max_delay))
        values = [time, alert.sequence or None, finding.pattern.text, last.later.name, start, end]
        delay = alert.delay and alert.delay / TICKS
        row = dict(zip(COLUMNS, [*values, alert.outcome, delay], strict=True))
        return row | {x: _moment(row[x]) for x in _TIMES if dated}


def _moment(seconds: Any) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=seconds)


def _too_late(late: int, seen: int) -> None:
    if late > max(10, seen / 10):
        raise FourfoldError(
            f"{ORIGIN}: the events are not in order of time. Give the log as a file."
        )
    progress.log.warning("Left out an event that came after later ones (%d so far).", late)


def _told(warnings: int, hits: int, judged: int, by_chance: float) -> str:
    told = f"{pluralize(warnings, 'warning')}."
    if judged:
        told += f" The target followed {hits:,} of {judged:,} ({hits / judged:.0%});"
        told += f" chance would give {by_chance / judged:.0%}."
    return told + f" {warnings - judged:,} still open." * (warnings > judged)
