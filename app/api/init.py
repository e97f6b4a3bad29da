"""From the files on a user's desk to a study that runs."""

import json
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, Unpack
from uuid import uuid4

from fourfold.api.inputs import File
from fourfold.api.logs import LogOptions, log_settings
from fourfold.grammar.errors import FourfoldError, NoRowsError, how_many, printable, unknown
from fourfold.grammar.schema import find_column
from fourfold.inputs.files.sheets import Sheet, read_sheet
from fourfold.inputs.logs.reader import Reader
from fourfold.inputs.logs.settings import LogSettings, guess
from fourfold.inputs.survey import Survey, date_order, example, is_log
from fourfold.ontology.vocabulary import UNNAMED
from fourfold.runtime.progress import log

_WORD = re.compile(r"[._ -]*[^._ -]+")
_KINDS = ("table", "log")
_LOG_REMARKS = {
    "event": "The class of each event.",
    "by": "The column of devices or cases, if each is a sequence of its own.",
    "state": "The column that tells raise rows from clear rows, if there is one.",
}
_ON_ATTRIBUTES = """\
# Each column as it was found. You may add label = "…" and unit = "…" for the report's sentences,
# cuts = [10, 20] for bins of your own, and order = ["low", "high"] for labels."""


def init(
    *files: File,
    out: File = "study.toml",
    kind: str | None = None,
    target: str | None = None,
    **options: Unpack[LogOptions],
) -> Path:
    """Write a commented study that fits some files, a site for each, and return its path.

    ``kind`` is "table" or "log", where the files are not to be told apart by their columns. An
    existing study is never replaced. What only the user can settle is noted at the study's top.
    """
    path = Path(out)
    path = path / "study.toml" if path.is_dir() or not path.suffix else path
    if os.path.lexists(path):
        raise FourfoldError(f"{path} exists, and stays as it is. Name another file with --out.")
    if kind is not None and kind not in _KINDS:
        raise unknown("kind of file", kind, _KINDS)
    given = log_settings(**options)
    if kind is None and given.model_fields_set & {"time", "event", "thresholds"}:
        kind = "log"
    draft = _Draft(path.parent, given, target)
    draft.read(list({Path(x).resolve(): Path(x) for x in files}.values()), kind)
    _create(path, draft.text())
    for doubt in draft.doubts:
        log.warning("Before it runs, %s needs one thing from you. %s", path, doubt)
    return path


@dataclass
class _Draft:
    folder: Path
    given: LogSettings
    target: str | None
    tables: dict[Path, Sheet] = field(default_factory=dict)
    logs: dict[Path, dict[str, Any]] = field(default_factory=dict)
    """The settings of each log. An empty log has none."""
    sizes: dict[Path, str] = field(default_factory=dict)
    times: str = ""
    survey: Survey | None = None
    doubts: list[str] = field(default_factory=list)

    def read(self, paths: Sequence[Path], kind: str | None) -> None:
        sheets, empty = {}, {}
        for path in paths:
            try:
                sheets[path] = read_sheet(path, self.given.sheet, self.given.header)
            except NoRowsError as error:
                empty[path] = error
        if not sheets:
            raise next(iter(empty.values()), FourfoldError("name at least one file of data."))
        # Files with the same columns are read alike, as the longest of them shows.
        longest = {tuple(x.columns): x for x in sorted(sheets.values(), key=len)}
        guesses = {
            columns: guess(x, self.given)
            for columns, x in longest.items()
            if kind == "log" or (kind is None and is_log(x))
        }
        for path in paths:
            if path in empty and guesses:
                self.logs[path], self.sizes[path] = {}, "an empty log"
            elif path in empty:
                log.warning("%s It is left out.", empty[path])
            elif settings := guesses.get(tuple(sheets[path].columns)):
                self._read_log(path, sheets[path], settings)
            else:
                self.tables[path] = sheet = sheets[path]
                size = f"{how_many(len(sheet), 'row')} and {how_many(len(sheet.columns), 'column')}"
                self.sizes[path] = f"a table of {size}"
            if path in self.sizes:
                log.info("%s: %s.", path, self.sizes[path])
        if not self.logs and (unused := self.given.model_fields_set - {"sheet", "header"}):
            raise FourfoldError(f"{min(unused)!r} is for logs. If these are logs, give --kind log.")
        if self.tables:
            self._read_tables()
        elif self.target:
            raise FourfoldError("a target is a column of a table, and these files are logs.")

    def _read_log(self, path: Path, sheet: Sheet, settings: LogSettings) -> None:
        order = settings.date_order or date_order(sheet, settings)
        settings = settings.model_copy(update={"date_order": order})
        self.logs[path] = settings.model_dump(exclude_defaults=True)
        self.sizes[path], unit = "a log", ""
        try:
            found = Reader(path, settings).log()
        except FourfoldError as error:
            self.doubts.append(str(error))
        else:
            classes = how_many(len(found.classes), "class", "classes")
            self.sizes[path] = f"a log of {how_many(len(found), 'event')} in {classes}"
            unit = "" if found.in_seconds else " Delays are in this unit, or set time_unit."
        spelt = " ".join(example(sheet.columns[x]) for x in settings.time)
        self.times = self.times or f"Such as {spelt}.{unit}"

    def _read_tables(self) -> None:
        self.survey = survey = Survey(list(self.tables.values()))
        if self.target:
            self.target = find_column(self.target, survey.columns)
        try:
            survey.read()
        except FourfoldError as error:
            self.doubts.append(str(error))
        if survey.table and self.target and self.target not in survey.table.schema:
            raise FourfoldError(f"the column {self.target!r} is no attribute, so it is no target.")
        self.target = self.target or survey.target
        if survey.weight:
            log.warning("Took the column %r for the number of like rows.", survey.weight)

    def text(self) -> str:
        parts = [self._top(), self._sites(), self._logs(), self._attributes(), self._questions()]
        return "\n\n".join(filter(None, ("\n".join(x).strip() for x in parts))) + "\n"

    def _top(self) -> Iterator[str]:
        yield "# A study for fourfold. Check what was found, then give this file to 'fourfold run'."
        for doubt in self.doubts:
            yield from (_comment(x) for x in textwrap.wrap(f"TO SETTLE FIRST: {doubt}", 96))
        names = [_stem(x) for x in self.sizes]
        columns = zip(*map(_WORD.findall, names), strict=False)
        shared = "".join(x[0] for x in takewhile(lambda x: len(set(x)) == 1, columns))
        yield ""
        yield _line("title", names[0] if len(names) == 1 else shared or f"{len(names)} sites")
        yield "# Made up, to keep your reports' IRIs apart from others'. Or use your own."
        yield _line("publisher", f"{UNNAMED}{uuid4().hex}/")
        yield '# knowledge = "knowledge.txt"  # What the experts know, one item a line.'
        if self.tables:
            yield from self._about_tables()

    def _about_tables(self) -> Iterator[str]:
        yield '# noun = "batches"  # What the report calls the rows.'
        if self.survey and self.survey.weight:
            yield _line("weight", self.survey.weight, "Each row stands for so many.")
        if self.given.sheet:
            yield _line("sheet", self.given.sheet)
        columns = list(next(iter(self.tables.values())).columns)
        if self.given.header:
            yield _line("header", self.given.header)
        elif all(re.fullmatch(r"column_\d+", x) for x in columns):
            yield "# There is no header. To name the columns, do so here and under [attributes]:"
            yield f"# {_line('header', columns)}"

    def _sites(self) -> Iterator[str]:
        common = self._common()
        for path, name in _site_names(list(self.sizes)).items():
            yield f"\n[sites.{_key(name)}]"
            kind = "table" if path in self.tables else "log"
            yield _line(kind, _relative(path, self.folder), f"{self.sizes[path].capitalize()}.")
            for key, value in self.logs.get(path, {}).items():
                if key not in common:
                    yield _line(f"logs.{key}", value)

    def _common(self) -> dict[str, Any]:
        first, *others = [x for x in self.logs.values() if x] or [{}]
        return {x: y for x, y in first.items() if all(other.get(x) == y for other in others)}

    def _logs(self) -> Iterator[str]:
        if not self.logs:
            return
        yield "[logs]"
        common = self._common()
        for key, value in common.items():
            remark = self.times if key == "time" else _LOG_REMARKS.get(key, "")
            yield _line(
                key, value[0] if isinstance(value, tuple) and len(value) == 1 else value, remark
            )
        if any("date_order" in x for x in self.doubts):
            yield '# date_order = "dmy"  # Day first; or "mdy", month first.'
        if "timezone" not in common:
            yield '# timezone = "Europe/Paris"  # For local times that span a clock change.'

    def _attributes(self) -> Iterator[str]:
        if self.survey:
            yield f"[attributes]\n{_ON_ATTRIBUTES}"
            for name, found in self.survey.columns.items():
                yield _line(_key(name), found.settings, "; ".join(found.remarks))

    def _questions(self) -> Iterator[str]:
        if self.survey:
            table = self.survey.table
            names = [x.name for x in table.schema] if table else list(self.survey.columns)
            about = self.target or (names or ["column"])[-1]
            yield from _question(
                "target",
                "What goes with one column? This needs no thresholds.",
                {"target": about},
                asked=bool(self.target),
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
        if self.logs:
            yield from _question(
                "signatures", "Which chains of events announce others?", {"kind": "signatures"}
            )
            yield from _question(
                "episodes",
                "Which events keep coming together?",
                {"kind": "episodes"},
                asked=False,
            )


def _question(name: str, words: str, keys: Mapping[str, Any], asked: bool = True) -> Iterator[str]:
    lines = [f"[questions.{name}]  # {words}", *(_line(x, y) for x, y in keys.items())]
    yield from (x if asked else f"# {x}" for x in lines)
    yield ""


def _stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _site_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Of each file's name what sets it apart, or failing that, of its path."""
    for level in range(max(len(x.resolve().parts) for x in paths)):
        whole = [" ".join([*x.resolve().parts[-1 - level : -1], _stem(x)]) for x in paths]
        words = [_WORD.findall(x) for x in whole]
        for end in (0, -1):
            while len(words) > 1 and all(len(x) > 1 and x[end] == words[0][end] for x in words):
                words = [x[1:] if end == 0 else x[:-1] for x in words]
        names = ["".join(x).strip("._ -") for x in words]
        if all(names) and len({x.casefold() for x in names}) == len(paths):
            return dict(zip(paths, names, strict=True))
    return {x: f"{x.name} ({i})" for i, x in enumerate(paths, 1)}


def _relative(path: Path, folder: Path) -> str:
    """Relative to the study, so that both can move together, unless they are far apart."""
    file, folder = path.parent.resolve() / path.name, folder.resolve()
    near = file.anchor == folder.anchor and file.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(file, folder) if near else file).as_posix()


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_key(x)} = {_value(y)}" for x, y in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _comment(text: str) -> str:
    return f"# {printable(' '.join(text.split()))}"


def _line(key: str, value: object, remark: str = "") -> str:
    return f"{key} = {_value(value)}" + f"  {_comment(remark)}" * bool(remark)


def _create(path: Path, text: str) -> None:
    try:
        content = text.encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            try:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            except OSError:
                path.unlink()
                raise
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FourfoldError(f"{path}: cannot write the study: {cause}.") from None
