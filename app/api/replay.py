"""A report's signatures replayed on a new log, or followed on one that is still being written."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from heapq import heappop, heappush
from typing import Any

import numpy as np
import polars as pl

from fourfold.api.listing import Listing
from fourfold.api.logs import log_settings, read_log_site
from fourfold.api.signatures import readable
from fourfold.api.warners import WarningChoice, require_signatures, warners
from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, pluralize, quoted_list
from fourfold.grammar.moments import DAY
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.streams import ORIGIN, read_stream
from fourfold.inputs.sources import read_lookups
from fourfold.kb.procedures.shared.chains import score_columns
from fourfold.miners.chance.streams import ClassStreams, EventStream
from fourfold.miners.signatures.model import TimedLink
from fourfold.miners.signatures.online_matcher import HIT, MISS, OPEN, TICKS, Alert, OnlineMatcher
from fourfold.miners.signatures.rates import PathScorer
from fourfold.miners.signatures.warning_gate import WarningGate
from fourfold.ontology.records import Report
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Counts

COLUMNS = ("time", "sequence", "chain", "target", "window_start", "window_end", "outcome", "delay")
_TIMES = ("time", "window_start", "window_end")
MAX_WARNINGS = 10_000_000
"""All warnings are held in memory, and pass the gate one by one in Python."""


class Warnings(Listing):
    """Each warning in order of time, with its window and outcome: hit, miss, or still open."""

    def __init__(self, report: Report, log: Log, choice: WarningChoice) -> None:
        self._all, self._log, self._choice = warners(report, choice.target), log, choice
        self._used, self._scorer = choice.among(self._all), PathScorer(log.derived(ClassStreams))
        if absent := dict.fromkeys(name for x in self._all for name in self._scorer.lacks(x.path)):
            progress.log.warning("The log has no events of %s.", quoted_list(absent))
        if len(log) and log.in_seconds != bool(report.data_set.in_seconds):
            progress.log.warning("One log's unit of time is unknown, and was taken for seconds.")
        self._gate = WarningGate(choice.budget, DAY * log.per_unit)

    def to_polars(self) -> pl.DataFrame:
        return self._raised.select(COLUMNS)

    def scores(self) -> "Scores":
        """For each signature, its rates here beside chance and beside those of the report.

        A warning that is still open when the log ends does not count.
        """
        found = self._all
        columns = [
            pl.Series("chain", [x.text for x in found], pl.String),
            *score_columns([self._scorer.score(x.path, settled=True) for x in found]),
            pl.Series("reported", [x.anticipation for x in found], pl.Float64),
            pl.Series("reported_low", [x.low for x in found], pl.Float64),
            pl.Series("reported_high", [x.high for x in found], pl.Float64),
        ]
        frame = pl.DataFrame(columns).with_columns(
            pl.when(pl.col("predictions") > 0).then(pl.col("anticipation", "chance")),
            pl.when(pl.col("target_events") > 0).then(pl.col("cover")),
        )
        return Scores(frame, self._log.in_seconds)

    def summary(self) -> str:
        settled = self._raised.filter(pl.col("outcome") != OPEN)
        chances = {x.text: self._scorer.score(x.path, settled=True).chance for x in self._used}
        by_chance = sum(chances[x] * n for x, n in settled["chain"].value_counts().rows())
        told = _told(len(self), len(settled.filter(outcome=HIT)), len(settled), by_chance)
        return told + _left_out(self._gate, len(self._all) - len(self._used))

    @cached_property
    def _raised(self) -> pl.DataFrame:
        if sum(len(self._scorer.predictions(x.path)) for x in self._used) > MAX_WARNINGS:
            raise FourfoldError(
                f"there are more than {MAX_WARNINGS:,} warnings. Choose one --target."
            )
        parts = [self._predictions(x.text, x.path) for x in self._used]
        parts = parts or [self._predictions("", [TimedLink("", "", 0, 0)]).clear()]
        frame = pl.concat(parts).sort("ticks", "_sequence", "code", maintain_order=True)
        return frame if self._choice.every else frame.filter(self._admitted(frame))

    def _admitted(self, predictions: pl.DataFrame) -> pl.Series:
        gate, admitted, waiting = self._gate, [], list[tuple[int, tuple[int, str], bool]]()
        gate.start = self._scorer.streams.first
        rows = predictions.select("ticks", "_sequence", "target", "settled", "outcome")
        for time, sequence, target, settled, outcome in rows.iter_rows():
            while waiting and waiting[0][0] < time:
                when, subject, is_hit = heappop(waiting)
                gate.settle(subject, when, is_hit)
            admitted.append(gate.admits((sequence, target), time))
            if admitted[-1]:
                heappush(waiting, (settled, (sequence, target), outcome == HIT))
        return pl.Series(admitted, dtype=pl.Boolean)

    def _predictions(self, chain: str, path: Sequence[TimedLink]) -> pl.DataFrame:
        log, last = self._log, path[-1]
        made, delays = self._scorer.predictions(path), self._scorer.delays(path)
        high, time = last.window(log)[1], made.ticks / log.per_unit
        outcomes = np.where(delays <= high, 0, 1 + (made.ticks + high > self._scorer.streams.last))
        frame = pl.DataFrame(
            {
                "time": time,
                "sequence": pl.Series(log.sequences, dtype=pl.String).gather(made.sequence),
                "window_start": time + last.min_delay,
                "window_end": time + last.max_delay,
                "outcome": pl.Series([HIT, MISS, OPEN]).gather(outcomes),
                "delay": np.where(delays <= high, delays / log.per_unit, np.nan),
                "ticks": made.ticks,
                "settled": made.ticks + delays.clip(max=high),
                "_sequence": made.sequence,
                "code": self._last_classes(last, made),
            },
            nan_to_null=True,
        ).with_columns(
            pl.col("sequence").replace("", None), chain=pl.lit(chain), target=pl.lit(last.target)
        )
        if log.dated:
            moments = (pl.col(_TIMES) * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
            frame = frame.with_columns(moments)
        return frame

    def _last_classes(self, link: TimedLink, made: EventStream) -> Counts:
        """The class that completes each prediction. Of those at one time, the first one warns."""
        streams, codes = self._scorer.streams, np.zeros(len(made), np.int64)
        for name in link.sources:
            now = streams.named(name).within(made, 0, 0) > 0
            codes = np.maximum(codes, now * (streams.log.code(name) or 0))
        return codes

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.drop("target", *["sequence"] * (len(self._log.sequences) < 2))
        plain = pl.col(_TIMES).cast(pl.String).str.replace(r"\.0+$", "")
        return readable(frame.with_columns(plain), self._log.in_seconds)


class Scores(Listing):
    def __init__(self, frame: pl.DataFrame, in_seconds: bool) -> None:
        self._frame, self._in_seconds = frame, in_seconds

    def to_polars(self) -> pl.DataFrame:
        return self._frame

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        shown = ["chain", "predictions", "anticipation", "chance", "reported", "cover", "lead_time"]
        return readable(frame.select(shown), self._in_seconds)


def replay(report: Report, log: "Source | Log", choice: WarningChoice, **options: Any) -> Warnings:
    require_signatures(report)
    return Warnings(report, read_log_site(log, **options).log, choice)


class Following:
    """Rows as ``Warnings`` has them: one when a warning is raised, and one when it is settled."""

    def __init__(
        self, report: Report, text: Iterable[str], choice: WarningChoice, options: dict[str, Any]
    ) -> None:
        self._all, self._choice = warners(report, choice.target), choice
        self._used = choice.among(self._all)
        self._watcher = OnlineMatcher([x.path for x in self._used])
        self._gate = WarningGate(choice.budget, DAY * TICKS)
        self._raised: set[tuple[int, str, int]] = set()
        divided = (report.data_set.sequences or 1) > 1
        own = log_settings(options)
        self._logs = read_stream(text, own, divided, read_lookups(own.join, own.encoding), own.key)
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
            for k, ticks, code, meets in zip(*events, self._met(log, order), strict=True):
                sequence, time, seen = log.sequences[k], ticks * scale, seen + 1
                if time < watcher.clocks.get(sequence, time):
                    _too_late(late := late + 1, seen)
                    continue
                self._gate.start = time if seen == 1 else self._gate.start
                alerts = watcher.see(sequence, time, names[code], meets)
                yield from (self._row(x, dated) for x in alerts if self._passes(x))
        yield from (self._row(x, dated) for x in watcher.finish() if self._passes(x))

    def summary(self) -> str:
        """So far. Surrogates is by the rates that the report gives."""
        counts = self._counts
        told = _told(counts[OPEN], counts[HIT], counts[HIT] + counts[MISS], self._by_chance)
        return told + _left_out(self._gate, len(self._all) - len(self._used))

    def _met(self, log: Log, order: Codes) -> list[list[Hashable]]:
        """For each event, the signatures' conditions that it meets and the groups that it is in."""
        found: list[list[Hashable]] = [[] for _ in order]
        conditions = {y: log.details.meets(y) for x in self._used if (y := x.path[0].condition)}
        groups = {x.path[-1].target: log.details.group(x.path[-1].target) for x in self._used}
        for key, flags in (*conditions.items(), *groups.items()):
            for i in () if flags is None else np.flatnonzero(flags[order]).tolist():
                found[i].append(key)
        return found

    def _passes(self, alert: Alert) -> bool:
        if self._choice.every:
            return True
        last, key = (
            self._used[alert.signature].path[-1],
            (alert.signature, alert.sequence, alert.time),
        )
        subject = alert.sequence, last.target
        if alert.outcome == OPEN:
            if is_admitted := self._gate.admits(subject, alert.time):
                self._raised.add(key)
            return is_admitted
        if key not in self._raised:
            return False
        self._raised.remove(key)
        settled = alert.time + (alert.delay or last.ticks(TICKS)[1])
        self._gate.settle(subject, settled, alert.outcome == HIT)
        return True

    def _row(self, alert: Alert, dated: bool) -> dict[str, Any]:
        warner = self._used[alert.signature]
        last, time = warner.path[-1], alert.time / TICKS
        self._counts[alert.outcome] += 1
        self._by_chance += warner.chance * (alert.outcome != OPEN)
        time, start, end = (time + x for x in (0, last.min_delay, last.max_delay))
        values = [time, alert.sequence or None, warner.text, last.target, start, end]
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


def _left_out(gate: WarningGate, signatures: int) -> str:
    reasons = {
        f"{pluralize(gate.merged, 'prediction')} that came while a warning was open": gate.merged,
        f"{pluralize(gate.held_back, 'prediction')} beyond the budget": gate.held_back,
        f"{pluralize(signatures, 'signature')} of little use or too costly": signatures,
    }
    told = ", and ".join(x for x, count in reasons.items() if count)
    return told and f" Left out: {told}. --every has them all."


def _told(warnings: int, hits: int, judged: int, by_chance: float) -> str:
    told = f"{pluralize(warnings, 'warning')}."
    if judged:
        told += f" The target followed {hits:,} of {judged:,} ({hits / judged:.0%});"
        told += f" chance would give {by_chance / judged:.0%}."
    return told + f" {warnings - judged:,} still open." * (warnings > judged)
