"""``init``: write a commented study file for some data files."""

import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

import tomlkit

from fourfold.api.file_survey import FileSurvey
from fourfold.api.inputs import flattened
from fourfold.api.logs import log_settings
from fourfold.api.options import File, LogOptions, given, takes
from fourfold.grammar.errors import FourfoldError, printable, unknown
from fourfold.inputs.files.databases import SQLITE, Query
from fourfold.inputs.grouping import ROLES, common_start
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.settings import Option
from fourfold.inputs.tables.settings import TableSettings
from fourfold.inputs.tables.table import Table
from fourfold.miners.statistics.sample_size import describe_rows
from fourfold.ontology.vocabulary import UNNAMED
from fourfold.reports.files import replace_file
from fourfold.runtime.progress import log

_KINDS = ("table", "log")
_LOG_REMARKS = {
    "event": "The class of each event.",
    "by": "The column of devices or cases, if each is a sequence of its own.",
    "state": "The column that tells raise rows from clear rows, if there is one.",
    "raised": "The states that raise an alarm. One that no list has stops a run.",
    "cleared": "Those that clear it.",
    "ignored": "Those that do neither.",
    "end": "When each alarm cleared.",
    "category": "A target may be one of these, or several.",
}
_TABLE_REMARKS = {
    "long": "The columns of tags and of values. Each tag becomes a column.",
    "tags": "How the tags are named. Like machines are stacked, and items may name a class.",
    "assets": "What each tag measures, and where. Items of knowledge may name its classes.",
    "record": "The first row of each holds for its others.",
    "baskets": "Each item becomes an attribute, such as milk(yes).",
}
_ON_ATTRIBUTES = """\
# Each column as it was found. You may add label = "..." and unit = "..." for the report's
# sentences, cuts = [10, 20] for bins of your own, and order = ["low", "high"] for labels."""


@takes(LogOptions, TableSettings)
def init(
    *files: File | Iterable[File],
    out: Annotated[File, Option("FILE", "Where to write the study.")] = "study.toml",
    kind: Annotated[str | None, Option("KIND", "table or log, if the guess is wrong.")] = None,
    each: Annotated[str | None, Option("ROLE", "What each file is: site, part or run.")] = None,
    target: Annotated[str | None, Option("NAME", "The column or event that matters most.")] = None,
    url: Annotated[str | None, Option("URL", "A database, as postgresql://USER@HOST/NAME.")] = None,
    query: Annotated[str | None, Option("SQL", "What to read from that database.")] = None,
    **options: Any,
) -> Path:
    """Write a commented study that fits some files, and return its path.

    A folder or a glob is one source, and so is a ``query`` of the database at ``url``.
    ``kind`` is "table" or "log", where the files are not to be told apart by their columns.
    ``each`` says that a file is a "site", a "part" of one or a "run". An existing study is never
    replaced. What only the user can settle is noted at the study's top.
    """
    path = Path(out)
    path = path / "study.toml" if path.is_dir() or not path.suffix else path
    if os.path.lexists(path):
        raise FourfoldError(f"{path} exists, and stays as it is. Name another file with --out.")
    if kind is not None and kind not in _KINDS:
        raise unknown("kind of file", kind, _KINDS)
    if each is not None and each not in ROLES:
        raise unknown("role of a file", each, ROLES)
    if options.get("join") or options.get("key"):
        raise FourfoldError("init finds what to join by itself. Name that table among the files.")
    shape = {x: y for x, y in given(**options).items() if x not in LogOptions.model_fields}
    logs = LogSettings.part_of(log_settings({x: options[x] for x in options.keys() - shape}))
    reading = TableSettings.part_of(logs, TableSettings.check(shape))
    if reading.baskets or reading.long or reading.wide:
        kind = "baskets" if reading.baskets else "long" if reading.long else "table"
    elif kind is None and logs.model_fields_set & {"time", "event", "thresholds"}:
        kind = "log"
    found = FileSurvey(logs, reading, target)
    paths = list({Path(x).resolve(): Path(x) for x in flattened(files)}.values())
    if url or query:
        if not (url and query):
            raise FourfoldError("a database needs both --url and --query.")
        asked = Query.of({"url": url, "query": query})
        found.queries[Path(asked.origin)] = asked._asdict()
    found.read([*paths, *found.queries], kind, each)
    try:
        content = _study_text(found, path.parent).encode()
    except UnicodeError:
        raise FourfoldError(f"{path}: cannot write the study: a file's name is not text.") from None
    replace_file(path, content, may_replace=lambda old: False)
    for problem in found.problems:
        log.warning("Before it runs, %s needs one thing from you. %s", path, problem)
    return path


def _study_text(found: FileSurvey, folder: Path) -> str:
    """The commented TOML of a study that will lie in ``folder``."""
    for reading in (x.reading for x in found.sites.values() if "assets" in x.reading):
        reading["assets"] = _one_or_list(
            tuple(_relative(Path(x), folder) for x in reading["assets"])
        )
    parts = [
        _preamble(found),
        _sites(found, folder),
        _logs(found),
        _attributes(found),
        _questions(found),
    ]
    return "\n\n".join(filter(None, ("\n".join(x).strip() for x in parts))) + "\n"


def _preamble(found: FileSurvey) -> Iterator[str]:
    yield "# A study for fourfold. Check what was found, then give this file to 'fourfold run'."
    for problem in found.problems:
        yield from (_comment(x) for x in textwrap.wrap(f"TO SETTLE FIRST: {problem}", 96))
    paths = [x for own in found.sites.values() for x in (*own.files.tables, *own.files.logs)]
    several = f"{len(found.sites)} sites" if len(found.sites) > 1 else next(iter(found.sites))
    yield ""
    yield _line("title", common_start(paths) or several)
    yield "# Made up, to keep your reports' IRIs apart from others'. Or use your own."
    yield _line("publisher", f"{UNNAMED}{uuid4().hex}/")
    yield '# knowledge = "knowledge.txt"  # What the experts know, one item a line.'
    if found.has("table"):
        yield from _table_settings(found)


def _table_settings(found: FileSurvey) -> Iterator[str]:
    noun = _line(
        "noun", "batches" if found.tables else "baskets", "What the report calls the rows."
    )
    yield f"# {noun}" if found.tables else noun
    if found.table_survey and found.table_survey.weight:
        yield _line("weight", found.table_survey.weight, "How many cases each row stands for.")
    if found.table_survey and found.table_survey.table:
        yield from _row_settings(found.table_survey.table)
    for key, value in _shared(found, "reading").items():
        yield _line(key, value, _TABLE_REMARKS.get(key, ""))
    if found.given.by and not (found.tables or found.has("log")):
        yield _line("by", found.given.by, "The basket of each row.")
    columns = list(found.tables[0].columns) if found.tables else []
    if columns and all(re.fullmatch(r"column_\d+", x) for x in columns):
        yield "# There is no header. To name the columns, do so here and under [attributes]:"
        yield f"# {_line('header', columns)}"


def _row_settings(table: Table) -> Iterator[str]:
    """The guessed time and clusters of the rows."""
    if table.clues.time and table.clues.is_dated:
        yield _line(
            "time",
            list(table.clues.time_columns) if table.clues.time_columns[1:] else table.clues.time,
            "It puts the rows in order.",
        )
    if table.clues.units and table.clues.units.keys() <= table.left_out.keys():
        yield _line("by", list(table.clues.units), "Rows that share one form a cluster.")
    found = describe_rows(table) or ["The rows look independent."]
    yield from (_comment(x) for x in textwrap.wrap(" ".join(found), 96))
    yield "# independent = true  # To treat the rows as independent, whatever the data shows."


def _sites(found: FileSurvey, folder: Path) -> Iterator[str]:
    for name, site in found.sites.items():
        yield f"\n[sites.{_toml_key(name)}]"
        files = {"table": site.files.tables, "log": site.files.logs, "join": site.lookups}
        for key, paths in files.items():
            if names := [_source(found, x, folder) for x in paths]:
                told = site.sizes.get(key, "a row for each device or case, joined by its key")
                yield _line(key, names if names[1:] else names[0], f"{told[0].upper()}{told[1:]}.")
        for prefix, keys in (("", "reading"), ("logs.", "logs")):
            common = _shared(found, keys)
            yield from (
                _line(prefix + x, y) for x, y in getattr(site, keys).items() if x not in common
            )


def _shared(found: FileSurvey, keys: str) -> dict[str, Any]:
    """The settings for "logs", or for "reading" tables, on which all sites that have such agree."""
    sites = [
        x for x in found.sites.values() if (x.has_events if keys == "logs" else x.files.tables)
    ]
    own = [getattr(x, keys) for x in sites]
    first, *others = own or [{}]
    return {x: y for x, y in first.items() if all(other.get(x) == y for other in others)}


def _logs(found: FileSurvey) -> Iterator[str]:
    if not found.has("log"):
        return
    yield "[logs]"
    common = _shared(found, "logs")
    for key, value in common.items():
        remark = found.time_remark if key == "time" else _LOG_REMARKS.get(key, "")
        yield _line(key, _one_or_list(value), remark)
    for key, value in found.doubts.items():
        yield f"# {_line(key, _one_or_list(value), 'A guess, until the above is settled.')}"
    if "state" not in {*common, *found.doubts}:
        yield f"# {_line('state', 'status', _LOG_REMARKS['state'])}"
    if "timezone" not in common:
        yield '# timezone = "Europe/Paris"  # For local times that span a clock change.'


def _one_or_list(value: object) -> object:
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value


def _attributes(found: FileSurvey) -> Iterator[str]:
    if found.table_survey:
        yield f"[attributes]\n{_ON_ATTRIBUTES}"
        for name, column in found.table_survey.columns.items():
            yield _line(_toml_key(name), column.settings, "; ".join(column.remarks))


def _questions(found: FileSurvey) -> Iterator[str]:
    if found.table_survey:
        table = found.table_survey.table
        names = [x.name for x in table.schema] if table else list(found.table_survey.columns)
        about = found.target or (names or ["column"])[-1]
        yield from _question(
            "target",
            "What goes with one column? This needs no thresholds.",
            {"target": about},
            asked=bool(found.target),
        )
        yield from _question("rules", "What stands out among all columns?", {"kind": "rules"})
        yield from _question(
            "near-certain",
            "Rules with thresholds of your own.",
            {"target": about, "quantifier": "confidence >= 0.9 and base >= 50"},
            asked=False,
        )
        yield from _question(
            "patterns",
            "Which combinations are far commoner or rarer than chance?",
            {"kind": "patterns"},
            asked=False,
        )
    elif found.has("table"):
        keys = {"kind": "rules"} | ({"target": found.target} if found.target else {})
        yield from _question("rules", "What stands out?", keys)
    if found.has("log"):
        targets = (*found.failures, found.log_target) if found.log_target else ()
        targets = targets[:1] if len(found.failures) == 1 else targets
        if {x.has_cases for x in found.sites.values() if x.has_events} != {True}:
            yield from _question("alarms", "How does the alarm system stand?", {"kind": "alarms"})
        yield from _question(
            "signatures",
            f"Which chains of events announce {'the target' if found.log_target else 'others'}?",
            {"kind": "signatures"} | ({"target": _one_or_list(targets)} if targets else {}),
        )
        yield from _question(
            "episodes",
            "Which events keep coming together?",
            {"kind": "episodes"},
            asked=False,
        )


def _question(name: str, words: str, keys: Mapping[str, Any], asked: bool = True) -> Iterator[str]:
    """The lines of a question, commented out unless it is ``asked``."""
    lines = [f"[questions.{name}]  # {words}", *(_line(x, y) for x, y in keys.items())]
    yield from (x if asked else f"# {x}" for x in lines)
    yield ""


def _source(found: FileSurvey, path: Path, folder: Path) -> object:
    if not (query := found.queries.get(path)):
        return _relative(path, folder)
    return {**query, "url": SQLITE + _relative(path, folder)} if Query.of(query).file else query


def _relative(path: Path, folder: Path) -> str:
    """The path relative to the study's folder, or absolute if their top folders differ."""
    file, folder = path.parent.resolve() / path.name, folder.resolve()
    near = file.anchor == folder.anchor and file.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(file, folder) if near else file).as_posix()


def _toml_value(value: Any) -> str:
    """A table stays on one line, so that a remark can follow it."""
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_toml_key(x)} = {_toml_value(y)}" for x, y in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list) and any(isinstance(x, Mapping) for x in value):
        return f"[{', '.join(map(_toml_value, value))}]"
    return str(tomlkit.item(value).as_string())


def _toml_key(name: str) -> str:
    return tomlkit.key(name).as_string()


def _comment(text: str) -> str:
    return f"# {printable(' '.join(text.split()))}"


def _line(key: str, value: object, remark: str = "") -> str:
    return f"{key} = {_toml_value(value)}" + f"  {_comment(remark)}" * bool(remark)
