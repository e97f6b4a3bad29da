"""What changed in a table, and which machine is off."""

from typing import Any

import polars as pl

from fourfold.api.ask import ask, keywords_of
from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource
from fourfold.api.listing import Listing
from fourfold.api.options import Threads, takes
from fourfold.grammar.errors import pluralize
from fourfold.inputs.files.sheets import Source
from fourfold.kb.procedures.deviations import DeviationResult, not_watched, watch_of
from fourfold.kb.procedures.shared.deviation_words import Dates
from fourfold.miners.deviations.onsets import find_onsets


class Deviations(Findings):
    """A row for each attribute and spell. Those that began together are one group."""

    _result: DeviationResult

    def summary(self) -> str:
        if self._rows is not None:
            return f"{len(self):,} of {pluralize(self._size, 'spell')}."
        mined, note = self._result.mined, not_watched(self._result.mined)
        if not mined.span:
            return f"Nothing was watched. {note}"
        count = pluralize(len(mined.groups), "deviation") if mined.groups else "No deviation"
        machines = f" at {mined.machines:,} machines" * (mined.machines > 1)
        return f"{count} in {pluralize(mined.watched, 'attribute')}{machines}. {note or ''}".strip()

    def events(self) -> "Onsets":
        """A log of the start of every abrupt shift, also of those too common to be findings."""
        site, settings = self._result.site, self._result.settings
        found = self._result.runner.search(
            find_onsets, site.table.running, watch_of(site, settings)
        )
        dates = Dates(site.table, None, is_exact=True)
        rows = [(dates.of_time(x.time), x.event, x.machine) for x in found]
        frame = pl.DataFrame(
            rows, dict.fromkeys(["time", "event", "machine"], pl.String), orient="row"
        )
        return Onsets(frame if site.table.machines else frame.drop("machine"))


class Onsets(Listing):
    """A row for each event, as the functions on logs read them."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def to_polars(self) -> pl.DataFrame:
        return self._frame

    def summary(self) -> str:
        classes = pluralize(self._frame["event"].n_unique(), "class", "classes")
        return f"{pluralize(len(self), 'event')} of {classes}."


@takes(*keywords_of("deviations"))
def deviations(
    table: Source, *, knowledge: KnowledgeSource = None, threads: Threads = None, **keywords: Any
) -> Deviations:
    """Find what changed, and which machine is off.

    Each measurement is held against the others, against its earlier rows, and with ``machine``
    against like machines at the same times.
    """
    return Deviations(ask("deviations", table, knowledge, threads, keywords))
