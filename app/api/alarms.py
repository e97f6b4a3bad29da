"""The assessment of an alarm system."""

from functools import cached_property
from typing import Any

import polars as pl

from fourfold.api.ask import ask, keywords_of
from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource
from fourfold.api.listing import SHOWN, Listing
from fourfold.api.options import Threads, takes
from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.inputs.logs.details import class_words
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.reader import Sources
from fourfold.kb.procedures.shared.alarm_records import AlarmRecords
from fourfold.miners.alarms.assessment import NUISANCES
from fourfold.reports.alarms import standard
from fourfold.reports.frame_text import to_text

_FLOOD_COLUMNS = ("start", "end", "alarms", "first_out", "group", "console")


class Floods(Listing):
    """Each flood, in order of console and time. Those of one ``group`` share their alarms."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def to_polars(self) -> pl.DataFrame:
        return self._frame

    def summary(self) -> str:
        raises = pluralize(int(self._frame["alarms"].sum()), "raise")
        return f"{pluralize(len(self), 'flood')}, with {raises}."

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.drop(x for x in ("group", "console") if not frame[x].count())
        return frame.with_columns(
            pl.col("start", "end").cast(pl.String).str.replace(r"\.0+$", ""),
            first_out=pl.Series(map(class_words, frame["first_out"]), dtype=pl.String),
        )


class Alarms(Findings):
    """Each alarm with its nuisances, the most frequent first."""

    def figures(self) -> pl.DataFrame:
        """The figures of each console, with null for what the log cannot give."""
        names = ["count", "mean_rate", "peak", "floods", "flood_share", "bad_actor_share"]
        names += [*NUISANCES, "stale_peak", "duplicates", "busy_share"]
        return pl.DataFrame(
            {"console": x.label or None}
            | {name: getattr(x, name) for name in names}
            | {f"priority {y.label}": y.raises for y in x.priorities}
            for x in self._records.consoles()
        )

    def changes(self) -> pl.DataFrame:
        """What to change, best first, with what each saves alone and with those above it."""
        numbers = {"delay": float, "saved": int, "flood_share": float}
        numbers |= {"saved_together": int, "flood_share_together": float}
        numbers |= {"heard_share": float, "masked_share": float}
        rows = [
            (
                x.event_class.name,
                x.change,
                x.cause and x.cause.name,
                *(getattr(x, y) for y in numbers),
            )
            for x in self._records.remedies()
        ]
        return pl.DataFrame(
            rows, {"alarm": str, "change": str, "cause": str, **numbers}, orient="row"
        )

    def floods(self) -> Floods:
        log, found = self._result.site.log, self._result.mined
        if not len(log):
            return Floods(pl.DataFrame(schema=dict.fromkeys(_FLOOD_COLUMNS, pl.Int64)))
        if not found.load:
            raise FourfoldError("floods need the log's unit of time. Give --time-unit.")
        times = pl.col("start", "end") * self._result.settings.period
        frame = found.floods.with_columns(
            (times * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms")) if log.dated else times,
            first_out=pl.Series(log.classes).gather(found.floods["first_out"]),
            console=found.consoles["name"].replace("", None).gather(found.floods["console"]),
        )
        return Floods(frame.select(_FLOOD_COLUMNS))

    def overview(self) -> str:
        """The figures beside their targets, the changes, and the most frequent alarms."""
        parts, asked, words = [], self._result.settings, self._words
        for console in () if self._result.mined.of_cases else self._records.consoles():
            figures = standard.figures(console, asked, self._has_clears)
            verdicts = {True: "met", False: "missed", None: ""}
            rows = [(x.name, x.value, x.target, verdicts[x.met]) for x in figures]
            columns = [
                "figure",
                f"at {console.label}" if console.label else "here",
                "target",
                "verdict",
            ]
            parts.append(to_text(pl.DataFrame(rows, columns, orient="row")))
        changes = [
            {
                "change": standard.action(
                    x,
                    words(x.event_class.name),
                    words(x.cause.name) if x.cause else "",
                    self._has_clears,
                ),
                "saves": x.saved,
                "together": x.saved_together,
                "price": standard.price(x),
            }
            for x in self._records.remedies()
        ]
        parts += [to_text(pl.DataFrame(changes))] if changes else []
        return "\n\n".join(x.rstrip() for x in (*parts, self[:SHOWN].to_text()))

    def summary(self) -> str:
        log = self._result.site.log
        told = f"{pluralize(len(log), 'raise')} of {pluralize(len(log.classes), 'alarm')}."
        if self._result.mined.of_cases:
            return (
                f"{told} This is a log of cases, to which ISA-18.2 does not apply. If these are "
                "alarms, give --by none."
            )
        lacks = {
            "a unit of time (--time-unit), there are no rates, floods, nuisances or changes": (
                not log.in_seconds
            ),
            "clear rows or a column of ends (--end), fleeting and stale raises are unknown": (
                not self._has_clears
            ),
            "a column of priorities (--priority), their shares are unknown": (
                not log.details.priority
            ),
        }
        return told + "".join(f" Without {x}." for x, y in lacks.items() if y and len(log))

    @property
    def _has_clears(self) -> bool:
        return self._result.site.log.details.durations is not None

    @cached_property
    def _records(self) -> AlarmRecords:
        return AlarmRecords(self._result.site.log, self._result.mined, "")

    def _words(self, name: str) -> str:
        return class_words(name, self._result.site.log.details.descriptions.get(name))

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.with_columns(
            pl.Series(x, [y and self._words(y) for y in frame[x]], pl.String)
            for x in ("alarm", "duplicate_of")
        )
        return frame.select(x for x in frame.columns if x != "description" and frame[x].count())


@takes(*keywords_of("alarms"))
def alarms(
    log: "Sources | Log",
    *,
    knowledge: KnowledgeSource = None,
    threads: Threads = None,
    **keywords: Any,
) -> Alarms:
    """How an alarm system stands against ISA-18.2, and which changes would cut its load.

    ``docs/reference/alarms.md`` lists the thresholds that are keywords.
    """
    return Alarms(ask("alarms", log, knowledge, threads, keywords))
