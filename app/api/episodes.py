"""Episodes and episode rules in a log."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import polars as pl

from fourfold.api.ask import keywords_of, read_keywords
from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource, site_name
from fourfold.api.logs import log_settings, periodic_note, read_log_site
from fourfold.api.options import Threads, takes
from fourfold.grammar.errors import FourfoldError, at, pluralize, unknown
from fourfold.inputs.logs.durations import format_duration
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.reader import Sources
from fourfold.inputs.logs.spmf import read_spmf
from fourfold.inputs.settings import Option
from fourfold.kb.procedures.shared.episodic import event_texts
from fourfold.kb.procedures.site import Site
from fourfold.miners.episodes.mining import EpisodeSearch
from fourfold.runtime.runner import Runner

_FORMATS = ("spmf", "table")


class Episodes(Findings):
    """Episodes, or episode rules."""

    @property
    def _size(self) -> int:
        mined = self._result.mined
        return len(mined.episodes if isinstance(mined, EpisodeSearch) else mined.rules)

    def to_spmf(self) -> str:
        """The lines that SPMF writes. A count that is only a bound is followed by ``#MAXSUP``."""
        result, frame, rows = self._result, self.to_polars(), self._positions()
        if isinstance(result.mined, EpisodeSearch):
            between = " -1 " if result.settings.serial else " "
            frame = frame.with_columns(
                x=event_texts(result.site.log, result.mined.episodes.members[rows], between)
            )
            line = pl.format("{} -1 #SUP: {}", "x", "support")
        else:
            rules = result.mined.rules.take(rows)
            sides = "{" + event_texts(result.site.log, rules.sides.members, ",") + "}"
            frame = frame.with_columns(
                x=sides.gather(rules.antecedents), y=sides.gather(rules.consequents)
            )
            line = pl.format("{} ==> {} #SUP: {} #CONF: {}", "x", "y", "support", "confidence")
        bound = pl.when(~pl.col("exact")).then(pl.format(" #MAXSUP: {}", "support_at_most"))
        lines = frame.select(pl.concat_str(line, bound, pl.lit("\n"), ignore_nulls=True))
        return "".join(lines.to_series())

    def summary(self) -> str:
        result, count = self._result, len(self)
        log, least = result.site.log, result.settings.min_support
        noun = "episode rule" if result.settings.asks_for_rules else "episode"
        text = pluralize(count, noun)
        text += "." if least else f" stand{'s' * (count == 1)} out from chance."
        if not len(log):
            return f"{text} The log has no events."
        if not count and least and result.settings.method != "winepi" and least > log.counts.max():
            return f"{text} The most frequent class has a support of {log.counts.max():,}."
        if not self._size and least:
            return f"{text} Nothing reaches the thresholds."
        if bounds := count - int(self.to_polars()["exact"].sum()):
            text += (
                f" For {bounds:,} of them the exact count is out of reach, and bounds are given."
                " A shorter span or gap helps."
            )
        return text if least else text + periodic_note(log)

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not frame["exact"].all():
            support, most = pl.col("support").cast(pl.String), pl.col("support_at_most")
            between = pl.format("{} to {}", support, most)
            frame = frame.with_columns(
                support=pl.when(pl.col("support") == most).then(support).otherwise(between)
            )
            if "confidence" in frame.columns:
                share = pl.Series([f"{x:.3f}" for x in frame["confidence"]])
                sign = pl.when("exact").then(pl.lit("")).otherwise(pl.lit("≥ "))
                frame = frame.with_columns(confidence=sign + share)
        if "expected" in frame.columns:
            in_seconds, window = self._result.site.log.in_seconds, frame.get_column("span")
            words = [
                format_duration(x, in_seconds) for x in frame.get_column("gap", default=window)
            ]
            frame = frame.with_columns(
                pl.col("expected").round().cast(pl.Int64), within=pl.Series(words, dtype=pl.String)
            )
        return frame.select(x for x in self._brief_columns if x in frame.columns)


@takes(*keywords_of("episodes"))
def episodes(
    log: "Sources | Log",
    min_support: int | None = None,
    min_confidence: float | str | None = None,
    *,
    knowledge: KnowledgeSource = None,
    input: Annotated[
        str | None, Option("FORMAT", "spmf or table, where a file is ambiguous.")
    ] = None,
    threads: Threads = None,
    **keywords: Any,
) -> Episodes:
    """The frequent episodes of a log, or without a support those that stand out from chance.

    With a confidence, a gap or ``rules``, episode rules. ``input`` is "spmf" or "table", for a file
    that could be either.
    """
    keywords |= {"min_support": min_support, "min_confidence": min_confidence}
    if keywords.get("gap") is not None:
        keywords["rules"] = True
    question, options = read_keywords("episodes", keywords)
    return Episodes(question.ask(_read(log, knowledge, input, options), Runner(threads)))


def _read(
    source: "Sources | Log", knowledge: KnowledgeSource, form: str | None, options: dict[str, Any]
) -> Site:
    source = source[0] if isinstance(source, list) and len(source) == 1 else source
    form, settings = form and form.lower(), log_settings(options)
    if form and form not in _FORMATS:
        raise unknown("input format", form, _FORMATS)
    of_a_table = settings.time or settings.event or settings.by or settings.header
    if form == "spmf" and (of_a_table or not isinstance(source, str | os.PathLike)):
        raise FourfoldError("SPMF's format is that of a text file, and has no columns to name.")
    if isinstance(source, str | os.PathLike) and form != "table" and not of_a_table:
        path = Path(source)
        if (events := read_spmf(path, form == "spmf", settings.encoding)) is not None:
            columns = {"time": "time", "event": "event", "by": "none", "state": "none"}
            with at(path):
                site = read_log_site(events, knowledge, **(options | columns))
            return replace(site, name=site_name(path, site.name))
    return read_log_site(source, knowledge, **options)
