"""Episodes and episode rules in a log."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import polars as pl

from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource, site_name
from fourfold.api.logs import LogOptions, log_settings, read_log_site
from fourfold.grammar.errors import FourfoldError, at, how_many, unknown
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.logs.durations import in_words
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.spmf import read_spmf
from fourfold.kb.answers.base import Site
from fourfold.kb.answers.episodes import RULES, EpisodeAnswer, EpisodeAsking, EpisodeRuleAnswer

_FORMATS = ("spmf", "table")


class Episodes(Findings[EpisodeAnswer | EpisodeRuleAnswer]):
    """Episodes, or episode rules."""

    def to_spmf(self) -> str:
        """The lines that SPMF writes. A count that is only a bound is followed by ``#MAXSUP``."""
        answer, frame, rows = self._answer, self.to_polars(), self._positions()
        if isinstance(answer, EpisodeAnswer):
            between = " -1 " if answer.question.serial else " "
            frame = frame.with_columns(
                x=answer.texts(answer.search.episodes.members[rows], between)
            )
            line = pl.format("{} -1 #SUP: {}", "x", "support")
        else:
            rules = answer.search.rules.take(rows)
            sides = "{" + answer.texts(rules.sides.members, ",") + "}"
            frame = frame.with_columns(
                x=sides.gather(rules.antecedents), y=sides.gather(rules.consequents)
            )
            line = pl.format("{} ==> {} #SUP: {} #CONF: {}", "x", "y", "support", "confidence")
        bound = pl.when(~pl.col("exact")).then(pl.format(" #MAXSUP: {}", "support_at_most"))
        lines = frame.select(pl.concat_str(line, bound, pl.lit("\n"), ignore_nulls=True))
        return "".join(lines.to_series())

    def summary(self) -> str:
        answer, count = self._answer, len(self)
        log, least = answer.site.log, answer.question.min_support
        noun = "episode rule" if isinstance(answer, EpisodeRuleAnswer) else "episode"
        text = how_many(count, noun)
        text += "." if least else f" stand{'s' * (count == 1)} out from chance."
        if not len(log):
            return f"{text} The log has no events."
        if not count and least and answer.question.method != "winepi" and least > log.counts.max():
            return f"{text} The most frequent class has a support of {log.counts.max():,}."
        if not len(answer) and least:
            return f"{text} Nothing reaches the thresholds."
        if bounds := count - int(self.to_polars()["exact"].sum()):
            text += (
                f" For {bounds:,} of them the exact count is out of reach, and bounds are given."
                " A shorter span or gap helps."
            )
        return text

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
            in_seconds, window = self._answer.site.log.in_seconds, frame.get_column("span")
            words = [in_words(x, in_seconds) for x in frame.get_column("gap", default=window)]
            frame = frame.with_columns(
                pl.col("expected").round().cast(pl.Int64), within=pl.Series(words, dtype=pl.String)
            )
        return frame.select(x for x in self._brief_columns if x in frame.columns)


def episodes(
    log: "Source | Log",
    min_support: int | None = None,
    min_confidence: float | str | None = None,
    *,
    rules: bool = False,
    span: float | str | None = None,
    gap: float | str | None = None,
    max_size: int | None = None,
    closed: bool = False,
    maximal: bool = False,
    method: str = "emdo",
    width: float | str | None = None,
    step: float | str | None = None,
    parallel: bool = False,
    knowledge: KnowledgeSource = None,
    input: str | None = None,
    threads: int | None = None,
    **options: Unpack[LogOptions],
) -> Episodes:
    """The frequent episodes of a log, or without a support those that stand out from chance.

    With a confidence, a gap or ``rules``, episode rules. ``input`` is "spmf" or "table", for a file
    that could be either.
    """
    asked = {"min_support": min_support, "min_confidence": min_confidence, "method": method}
    asked |= {"span": span, "gap": gap, "max_size": max_size, "width": width, "step": step}
    asked |= {"closed": closed, "maximal": maximal, "parallel": parallel}
    question = EpisodeAsking.check({**asked, "rules": rules or gap is not None})
    answer = question.answer(_read(log, knowledge, input, options), threads)
    brief: Sequence[str] = ("episode", "support", "within", "trials", "hits", "expected")
    if question.asks_for_rules:
        brief = ("antecedent", "consequent", "support", "confidence", *brief[2:], "status")
    return Episodes(answer, RULES if question.asks_for_rules else "episodes", brief)


def _read(
    source: "Source | Log", knowledge: KnowledgeSource, form: str | None, options: LogOptions
) -> Site:
    form, settings = form and form.lower(), log_settings(**options)
    if form and form not in _FORMATS:
        raise unknown("input format", form, _FORMATS)
    of_a_table = settings.time or settings.event or settings.by or settings.header
    if form == "spmf" and (of_a_table or not isinstance(source, str | os.PathLike)):
        raise FourfoldError("SPMF's format is that of a text file, and has no columns to name.")
    if isinstance(source, str | os.PathLike) and form != "table" and not of_a_table:
        path = Path(source)
        if (events := read_spmf(path, surely=form == "spmf")) is not None:
            columns: LogOptions = {"time": "time", "event": "event", "by": "none", "state": "none"}
            with at(path):
                site = read_log_site(events, knowledge, **(options | columns))
            return replace(site, name=site_name(path, site.name))
    return read_log_site(source, knowledge, **options)
