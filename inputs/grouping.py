"""Which of some files are sites, and which are parts of one: kinds of event, periods or runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import name_key
from fourfold.inputs.files.headings import word_set, words_of
from fourfold.inputs.files.profiles import rough_times, time_choices
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.logs.plan import LogPlan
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
    """A file's name without its extension. For a glob, what stands before the first wildcard."""
    start, *rest = re.split(r"[*?]", str(path), maxsplit=1)
    own = Path(start.rstrip("-_ ")) if rest else path
    return Path(re.sub(r"(?i)\.gz$", "", own.name or own.resolve().name)).stem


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
    known = sorted(filter(None, (_span(x, given.time_format) for x in sheets.values())))
    if len(known) == len(sheets) and all(x[1] <= y[0] for x, y in pairwise(known)):
        return "part"
    return "run" if len(known) > 2 and all(0 <= x[0] < x[1] / 4 for x in known) else None


def _span(sheet: Sheet, form: str | None) -> tuple[float, float] | None:
    """From when to when a log goes."""
    names = next(iter(time_choices(sheet.profiles, bool(form))), ())
    times = rough_times([sheet.columns[x] for x in names], len(sheet), form) if names else None
    seconds = times.seconds[times.known] if times else np.zeros(0)
    return (seconds.min(), seconds.max()) if len(seconds) else None


def _share_devices(first: Sheet, second: Sheet, given: LogSettings) -> bool:
    """Whether logs with different columns tell different things of the same devices."""
    if list(first.columns) == list(second.columns):
        return False
    try:
        bare = LogSettings(time_format=given.time_format)
        x, y = LogPlan(first, bare).settings, LogPlan(second, bare).settings
    except FourfoldError:
        return False

    def overlap(*names: str) -> float:
        own = (z.profiles[name].cells.texts for z, name in zip((first, second), names, strict=True))
        ours, theirs = (set(map(folded, z)) for z in own)
        return len(ours & theirs) / max(1, min(len(ours), len(theirs)))

    ours, theirs = (next(iter(z or ()), "") for z in (x.by or y.by, y.by or x.by))
    named = ours in first.columns and theirs in second.columns
    return named and overlap(ours, theirs) > 0.5 and overlap(x.event[0], y.event[0]) < 0.2
