"""Does a class come after another more often than before it? All windows in one pass.

Window l is 2**l ticks. A burst is a run of one class with gaps within the window. It is *followed*
if the target comes within the window after its first event, and *preceded* if the target comes
within the window before its last. Running the log backwards swaps the two. So chatter, floods and
cycles, which look the same backwards, favour neither.
"""

from typing import NamedTuple

import numpy as np

from fourfold.miners.chance.tracks import NEVER, Track, Tracks
from fourfold.miners.signatures import sweeps
from fourfold.runtime.arrays import Counts, Flags, Floats

_SPELLS = 1000
"""Into how many spells a log is cut. Each has one vote, however many events it holds."""


class ScreenResult(NamedTuple):
    """What screening finds for one target, by source class and window."""

    near: Flags
    """Whether the target is on either side of bursts more often than the wider window suggests.
    This is blind to order, so choosing by it does not bias a test of order."""
    lead: Floats
    """By how many standard errors more bursts are followed than preceded."""
    late_lead: Floats
    """The same for single events, and the nearest target in the later half of the window."""


class SourceScreen:
    """Screens all classes as sources of a target, in all windows at once."""

    def __init__(self, tracks: Tracks) -> None:
        self._tracks, log = tracks, tracks.log
        gaps = Track(log.sequence, log.ticks).gaps()
        gaps = gaps[(gaps > 0) & (gaps < NEVER)]
        self.levels = range(0)
        """From a window that nearly every gap exceeds, to the length of the longest sequence."""
        if len(gaps):
            longest = int((log.ticks[log.starts[1:] - 1] - log.ticks[log.starts[:-1]]).max())
            shortest = int(np.partition(gaps, k := min(10, len(gaps) - 1))[k])
            self.levels = range((shortest - 1).bit_length(), (longest - 1).bit_length() + 1)
        own, self._apart = np.empty(len(log) + 1, np.int8), np.empty(2 * len(log), np.int8)
        top, events = self.levels.stop + sweeps.WIDER, tracks.by_class
        sweeps.levels_apart(
            tracks.starts, events.sequence, events.ticks, tracks.order, top, own, self._apart
        )
        self._shape = 2, sweeps.KINDS, top + 1, max(1, len(log.classes))
        self._places = sweeps.tally_places(self._shape)
        spell = max(1, (tracks.last - tracks.first) // _SPELLS)
        self._sources = sweeps.Sources(
            tracks.starts, events.sequence, events.ticks, own, tracks.first, spell
        )

    def sweep(self, target: Track) -> ScreenResult:
        """The figures of every class and window as a source of this target."""
        log, levels = self._tracks.log, self.levels
        shape = len(levels), len(log.classes)
        tallies, events = np.zeros(self._shape, np.int32), (log.starts, log.ticks, log.codes)
        sweeps.tally(
            *events, self._apart, target.sequence, target.ticks, self._places, tallies.ravel()
        )
        found = ScreenResult(np.empty(shape, np.bool_), np.empty(shape), np.empty(shape))
        sweeps.summarize(tallies, levels.start, *found)
        return ScreenResult(found.near.T, found.lead.T, found.late_lead.T)

    def votes(self, sources: Counts, target: Track) -> tuple[Counts, Counts]:
        """The counts of a sign test over spells, by source and window: for the order, and against.

        A spell is for it if bursts are more often followed than preceded, in this and all narrower
        windows, and against if less often. Without spells, two alarms that once chatter in step
        would be many coincidences.
        """
        found = np.zeros((2, len(sources), self.levels.stop), np.int64)
        changes = np.zeros(self.levels.stop + sweeps.WIDER + 1, np.int64)
        sweeps.vote(self._sources, sources, target.sequence, target.ticks, changes, found)
        return found[0, :, self.levels.start :], found[1, :, self.levels.start :]

    def late_votes(self, sources: Counts, windows: Counts, target: Track) -> tuple[Counts, Counts]:
        """By source, how many spells have more targets in the later half of its window, and fewer.

        That is, than in the same half of the window before it.
        """
        found = np.zeros((2, len(sources)), np.int64)
        sweeps.vote_late(self._sources, sources, windows, target.sequence, target.ticks, found)
        return found[0], found[1]
