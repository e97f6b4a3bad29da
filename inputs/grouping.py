"""Which of some files are sites, and which are parts of one: kinds of event, periods or runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from pathlib import Path

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import name_key
from fourfold.inputs.files.columns import as_texts
from fourfold.inputs.files.headings import word_set, words_of
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.files.time_columns import rough_times
from fourfold.inputs.logs.guess import guess_log_settings
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.tables.joins import keys_between

ROLES = ("site", "part", "run")
"""What each file may be."""

_CONTENTS = re.compile(
    r"(?i)(error|failure|fault|alarm|event|warning|trip|stop|stoppage|action|operation|operator|log"
    r"|maint|maintenance|repair|downtime|breakdown|status|message|incident|outage|telemetry|signal"
    r"|sensor|reading|trend|measurement|process|scada)s?"
)
"""Words in a file's name that say what it holds, and not where it is from."""
_RUNS = word_set("run runs batch cycle trial test sim simulation episode case experiment trace seq")
_PLACES = word_set("site plant line unit machine turbine station factory hospital building")
_MONTH = re.compile(
    r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|q|w|week|part|day"
)
_MOST_KINDS = 12
"""Logs are compared in pairs to see if they share devices. More files than this are sites."""
_WORD = re.compile(r"[._ -]*[^._ -]+")


@dataclass
class SiteFiles:
    tables: list[Path] = field(default_factory=list)
    logs: list[Path] = field(default_factory=list)
    are_runs: bool = False
    """Whether each log is a sequence of its own."""


def find_lookups(
    tables: Mapping[Path, Sheet], sheets: Mapping[Path, Sheet]
) -> dict[Path, list[Path]]:
    """For each table of devices or cases, the files that name its rows by their one shared key."""

    def describes(lookup: Sheet, sheet: Sheet) -> bool:
        shared = set(map(name_key, lookup.columns)) & set(map(name_key, sheet.columns))
        small = len(lookup) < len(sheet) and len(lookup.columns) > 1
        return small and len(shared) <= 1 and bool(keys_between(sheet, lookup))

    found = {x: [y for y in sheets if describes(own, sheets[y])] for x, own in tables.items()}
    return {x: users for x, users in found.items() if users}


def group_files(
    tables: Sequence[Path], logs: Mapping[Path, Sheet | None], given: LogSettings, each: str | None
) -> dict[str, SiteFiles]:
    """The sites that some files make, by name. ``each`` overrules the guess of what a file is."""
    paths = [*tables, *logs]
    sheets = {path: x for path, x in logs.items() if x}
    names = site_names(paths)
    each = each or (_role_of_alike_logs(sheets, names, given) if len(sheets) > 1 else None)
    if each in ("part", "run"):
        return {shared_name(paths): SiteFiles(list(tables), list(logs), each == "run")}
    keys = {x: name if each else _without_contents(name) for x, name in names.items()}
    alone = not each and len(set(keys.values())) == len(keys) <= _MOST_KINDS
    for x, y in combinations(sheets, 2) if alone else ():
        if keys[x] != keys[y] and _share_devices(sheets[x], sheets[y], given):
            keys = {path: "" if key in (keys[x], keys[y]) else key for path, key in keys.items()}
    sites: dict[str, SiteFiles] = {}
    for key in dict.fromkeys(keys.values()):
        own = [x for x in paths if keys[x] == key]
        several_tables = sum(x in tables for x in own) > 1
        for group in [[x] for x in own] if several_tables else [own]:
            name = names[group[0]] if len(group) == 1 else key or shared_name(group)
            kinds = ([x for x in group if x in kind] for kind in (tables, logs))
            sites[name + "+" * (name in sites)] = SiteFiles(next(kinds), next(kinds))
    return sites


def stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def common_start(paths: Sequence[Path]) -> str:
    """The words with which the names of all files begin."""
    found = ""
    for words in zip(*(_WORD.findall(stem(x)) for x in paths), strict=False):
        if len(set(words)) > 1:
            break
        found += words[0]
    return found


def shared_name(paths: Sequence[Path]) -> str:
    return common_start(paths) or paths[0].resolve().parent.name or "data"


def site_names(paths: Sequence[Path]) -> dict[Path, str]:
    """A site name for each file: the part of its name, or else of its path, that is unique."""
    for level in range(max(len(x.resolve().parts) for x in paths)):
        whole = [" ".join([*x.resolve().parts[-1 - level : -1], stem(x)]) for x in paths]
        words = [_WORD.findall(x) for x in whole]
        for end in (0, -1):
            while len(words) > 1 and all(len(x) > 1 and x[end] == words[0][end] for x in words):
                words = [x[1:] if end == 0 else x[:-1] for x in words]
        names = ["".join(x).strip("._ -") for x in words]
        if all(names) and len({x.casefold() for x in names}) == len(paths):
            return dict(zip(paths, names, strict=True))
    return {x: f"{x.name} ({i})" for i, x in enumerate(paths, 1)}


def _without_contents(name: str) -> str:
    words = (x for x in _WORD.findall(name) if not _CONTENTS.fullmatch(x.strip("._ -")))
    return "".join(words).strip("._ -")


def _role_of_alike_logs(
    sheets: Mapping[Path, Sheet], names: Mapping[Path, str], given: LogSettings
) -> str | None:
    """For logs with the same columns whose names just count: "run", "part" for periods, or None."""
    words = {x for path in sheets for x in words_of(stem(path))}
    apart = {frozenset(x for x in words_of(names[y]) if not _MONTH.fullmatch(x)) for y in sheets}
    if len({tuple(x.columns) for x in sheets.values()}) > 1 or len(apart) > 1 or words & _PLACES:
        return None
    if words & _RUNS:
        return "run"
    spans = [_span(x, given) for x in sheets.values()]
    known = sorted(x for x in spans if x)
    if len(known) == len(spans) and all(x[1] <= y[0] for x, y in pairwise(known)):
        return "part"
    return "run" if len(known) > 2 and all(0 <= x[0] < x[1] / 4 for x in known) else None


def _guessed(sheet: Sheet, given: LogSettings) -> LogSettings | None:
    keys = {"time_format": given.time_format}
    try:
        return guess_log_settings(sheet, LogSettings.check(keys))
    except FourfoldError:
        return None


def _span(sheet: Sheet, given: LogSettings) -> tuple[float, float] | None:
    """From when to when a log goes."""
    found = _guessed(sheet, given)
    times = found and rough_times([sheet.columns[x] for x in found.time], len(sheet))
    if not times or not times.known.any():
        return None
    ticks = times.ticks[times.known]
    return ticks.min() / times.per_unit, ticks.max() / times.per_unit


def _share_devices(first: Sheet, second: Sheet, given: LogSettings) -> bool:
    """Whether logs with different columns tell different things of the same devices."""

    def overlap(names: Sequence[str]) -> float:
        x, y = (
            set(map(folded, as_texts(sheet.columns[name]).texts))
            for sheet, name in zip((first, second), names, strict=True)
        )
        return len(x & y) / max(1, min(len(x), len(y)))

    if list(first.columns) == list(second.columns):
        return False
    x, y = _guessed(first, given), _guessed(second, given)
    if not (x and y) or not (devices := x.by or y.by):
        return False
    by = [(own.by or devices)[0] for own in (x, y)]
    if by[0] not in first.columns or by[1] not in second.columns:
        return False
    return overlap(by) > 0.5 and overlap([x.event[0], y.event[0]]) < 0.2
