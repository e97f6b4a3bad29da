"""Time zones: their short names, and clocks that are put back."""

import re
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.moments import MICROSECONDS
from fourfold.inputs.files.doubts import CellError, choices
from fourfold.runtime.arrays import Codes, Counts, grouped

HOUR = 3600 * MICROSECONDS
DAY = 24 * HOUR

_NAMES = {
    0: "Z UT UTC GMT WET WEZ",
    1: "CET MEZ MET HNEC WEST WESZ BST WAT",
    2: "CEST CEDT MESZ MEST HAEC EET OEZ SAST CAT",
    3: "EEST OESZ MSK EAT TRT",
    5.5: "IST",
    7: "WIB ICT",
    8: "HKT SGT AWST MYT PHT",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
    -3: "ADT BRT ART",
    -4: "EDT AST",
    -5: "EST CDT",
    -6: "CST MDT",
    -7: "MST PDT",
    -8: "PST AKDT",
    -9: "AKST",
    -10: "HST",
}
OFFSETS = {name: int(hours * HOUR) for hours, names in _NAMES.items() for name in names.split()}
"""What each short name most often means."""
_AMBIGUOUS = {"CST", "CDT", "IST", "BST", "AST", "PST", "EST", "MST"}


def named_offsets(names: set[str], zone: str | None, moment: int) -> dict[str, int | None]:
    """The offset for each short name, or None where it just means the clock of ``zone``.

    CST is Chicago's, Havana's or Shanghai's, so the names that the zone has near ``moment`` lead.
    """
    if not zone:
        return {x: OFFSETS.get(x) for x in names}
    year = pl.Series(moment + DAY * np.arange(-360, 361, 30)).cast(pl.Datetime("us", "UTC")).dt
    try:
        local = year.convert_time_zone(zone).dt
    except pl.exceptions.PolarsError:
        raise _unknown(zone) from None
    offsets = (local.base_utc_offset() + local.dst_offset()).dt.total_microseconds()
    own = dict(zip(local.to_string("%Z"), offsets, strict=True))
    return {x: own.get(x, None if x in _AMBIGUOUS else OFFSETS.get(x)) for x in names}


def utc_offset(text: str) -> int:
    """The microseconds of an offset such as +02:00, GMT-5 or Z."""
    found = re.search(r"([+-])(\d\d?):?(\d\d)?$", text)
    if not found:
        return 0
    return int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0)) * 60 * MICROSECONDS


def local_to_utc(ticks: Counts, zone: str, rows: Codes) -> tuple[Counts, int]:
    """Clock times in UTC, and how many of them were put into the first of two possible hours.

    In the hour that autumn repeats, the order of the rows decides if it can.
    """
    local = pl.Series(ticks).cast(pl.Datetime("us")).dt
    try:
        early, late = (
            local.replace_time_zone(zone, ambiguous=x, non_existent="null").to_physical()
            for x in ("earliest", "latest")
        )
    except pl.exceptions.PolarsError:
        raise _unknown(zone) from None
    if early.null_count():
        row = int(rows[early.is_null().arg_max()])
        raise CellError(row, f"the clocks of {zone} skipped this time. Is that the log's zone?")
    moments, twice = early.to_numpy().copy(), np.flatnonzero((early != late).to_numpy())
    direction, doubtful = -1 if np.sign(np.diff(ticks)).sum() < 0 else 1, 0
    for night in grouped((ticks[twice] + DAY // 2) // DAY):
        # An export may hold one device or tag after another, each with both passes.
        spans = np.split(twice[night], np.flatnonzero(np.diff(twice[night]) > 1) + 1)
        whole = np.count_nonzero(direction * np.diff(ticks[twice[night]]) < 0) == 1
        for span in [twice[night]] if whole else spans:
            own = span[::direction]
            back = np.flatnonzero(np.diff(ticks[own]) < 0)
            if len(back) == 1:
                moments[own[back[0] + 1 :]] = late.to_numpy()[own[back[0] + 1 :]]
            else:
                doubtful += len(own)
    return moments, doubtful


def refuse_clock_change(ticks: Counts, rows: Codes) -> None:
    """Ask for the zone if times that are in order step back when clocks are put back."""
    steps = np.diff(ticks)
    direction = -1 if np.sign(steps).sum() < 0 else 1
    back = np.flatnonzero(direction * steps < -60 * MICROSECONDS)
    if not 0 < len(back) <= max(1, len(ticks) // 20):
        return
    back = back[np.abs(steps[back]) <= HOUR]
    # That is on a Sunday before four, or in the hour before it, in either hemisphere's autumn.
    at = pl.Series(np.minimum(ticks[back], ticks[back + 1]) + HOUR).cast(pl.Datetime("us")).dt
    fits = ((at.weekday() == 7) & (at.hour() < 5) & at.month().is_in([3, 4, 9, 10, 11])).to_numpy()
    if fits.any() and np.count_nonzero(~fits) <= len(ticks) // 200:
        raise CellError(
            int(rows[back[np.argmax(fits)] + 1]),
            "the times step back here, as clocks do in autumn. Name their zone, such as "
            "--timezone 'Europe/Paris', or UTC if the clock never changes.",
            choices("timezone", sorted(available_timezones())),
        )


def _unknown(zone: str) -> FourfoldError:
    return FourfoldError(f"unknown time zone {zone!r}. Write it like Europe/Paris.")
