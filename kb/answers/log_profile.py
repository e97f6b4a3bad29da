"""What is in a log: its most frequent classes, chattering and floods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fourfold.kb.answers.base import Answer, Scribe, Site
from fourfold.ontology import logs
from fourfold.ontology.privacy import SMALLEST_GROUP, is_tiny
from fourfold.runtime.arrays import Codes, Counts, Flags

CHATTER = (3, 60)
"""So many events of one class within so many seconds are chatter."""
FLOOD = (11, 600)
"""So many events of one sequence within so many seconds are a flood."""
_LISTED = 50


def log_profile(site: Site) -> dict[str, Answer]:
    """For ``Answer.companions``."""
    return {"log": LogProfileAnswer(site)} if len(site.log) else {}


def crowded(ticks: Counts, groups: Counts, least: int, span: int) -> tuple[Flags, int]:
    """Which events are among ``least`` of one group within a span, and in how many spells."""
    last = least - 1
    starts = np.flatnonzero(
        (ticks[last:] - ticks[:-last] <= span) & (groups[last:] == groups[:-last])
    )
    change = np.zeros(len(ticks) + 1, np.int64)
    change[starts] += 1
    change[starts + least] -= 1
    return np.cumsum(change)[:-1] > 0, int(np.count_nonzero(np.diff(starts, prepend=-least) > last))


@dataclass(frozen=True, eq=False)
class LogProfileAnswer(Answer):
    site: Site
    records = logs.LogQuestion

    def __len__(self) -> int:
        return len(self.site.log.classes)

    def frame(self) -> pl.DataFrame:
        return self._classes

    @cached_property
    def _classes(self) -> pl.DataFrame:
        log, chattering = self.site.log, None
        if log.in_seconds:
            order = np.argsort(log.codes.astype(np.int16), kind="stable")
            codes = log.codes[order]
            groups = codes * len(log.sequences) + log.sequence[order]
            among, _ = crowded(log.ticks[order], groups, CHATTER[0], log.to_ticks(CHATTER[1]))
            chattering = np.bincount(codes[among], minlength=len(self))
        frame = pl.DataFrame({"class": log.classes, "events": log.counts, "chattering": chattering})
        return frame.sort("events", descending=True, maintain_order=True)

    def shareable(self) -> Codes:
        return np.flatnonzero(self._classes["events"].to_numpy() >= SMALLEST_GROUP)

    def published(self) -> Codes:
        """The most frequent classes, and those that chatter most."""
        rows = self.shareable()
        chatter = self._classes["chattering"].cast(pl.Int64).fill_null(0).to_numpy()[rows]
        worst = np.argsort(-chatter, kind="stable")[: min(_LISTED, np.count_nonzero(chatter))]
        return np.union1d(rows[:_LISTED], rows[worst])

    def record(self, scribe: Scribe, rows: Codes) -> logs.LogQuestion:
        log = self.site.log
        tallies = tuple(
            logs.ClassTally(
                iri=f"{scribe.iri}/{rank}",
                event_class=logs.event_class(name),
                rank=rank,
                events=events,
                chattering=_unless_tiny(chattering),
            )
            for rank, (name, events, chattering) in enumerate(self._classes[rows].iter_rows(), 1)
        )
        flooded, floods = crowded(log.ticks, log.sequence, FLOOD[0], log.to_ticks(FLOOD[1]))
        timed = {
            "chattering": _unless_tiny(int(self._classes["chattering"].cast(pl.Int64).sum())),
            "floods": floods,
            "flooded": int(flooded.sum()),
        }
        return logs.LogQuestion(
            **scribe.question("What is in the log?"),
            **self.counted(),
            **(timed if log.in_seconds else dict.fromkeys(timed)),
            tallies=tallies,
            log_duration=float(f"{log.duration:.2g}") if len(log) >= SMALLEST_GROUP else None,
        )


def _unless_tiny(count: int | None) -> int | None:
    return None if count is None or is_tiny(count) else count
