"""What ``init`` finds out about data files: what each holds, and how to read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fourfold.api.assets import SharedNames, by_class, read_assets
from fourfold.api.logs import log_summary
from fourfold.api.messages import reworded
from fourfold.api.study_settings import LOG_KEYS, TABLE_KEYS
from fourfold.grammar.errors import FourfoldError, NoRowsError, pluralize
from fourfold.grammar.schema import find_column, name_key
from fourfold.inputs.assets.shared_terms import with_common_keys
from fourfold.inputs.assets.tag_lists import headings_of, likely_pattern, lists_tags_of
from fourfold.inputs.baskets.reader import read_baskets
from fourfold.inputs.files.columns import FEW_LABELS, as_texts
from fourfold.inputs.files.doubts import CellError, DoubtError
from fourfold.inputs.files.folders import files_of
from fourfold.inputs.files.layout import MAX_COLUMNS, BasketsError
from fourfold.inputs.files.profiles import long_columns
from fourfold.inputs.files.sheets import Sheet, Source, origin_of
from fourfold.inputs.files.stacking import FILE, read_sheets
from fourfold.inputs.grouping import SiteFiles, find_lookups, group_files
from fourfold.inputs.logs.checks import NoLogError
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.reader import LogReader
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.logs.states import MEANINGS
from fourfold.inputs.long.pivot import time_columns
from fourfold.inputs.sources import kind_of, record_of, table_sheets
from fourfold.inputs.survey import Survey
from fourfold.inputs.tables.conversions import in_common_units
from fourfold.inputs.tables.row_clues import RowSettings
from fourfold.inputs.tables.settings import TableSettings
from fourfold.miners.chance.sequences import is_log_of_cases
from fourfold.runtime.progress import log


@dataclass
class SiteSurvey:
    """One site's files, with the settings and a description of each kind."""

    files: SiteFiles
    lookups: list[Path]
    reading: dict[str, Any] = field(default_factory=dict)
    """The keys for its table."""
    logs: dict[str, Any] = field(default_factory=dict)
    """The keys for its log. An empty log has none."""
    sizes: dict[str, str] = field(default_factory=dict)
    """Such as "a table of 344 rows and 8 columns", by "table" and "log"."""
    has_events: bool = False
    has_cases: bool = False
    """Whether its log is one of cases, and not of alarms."""
    has_own_unit: bool = False
    """Whether its log's times are numbers in an unknown unit."""


@dataclass
class FileSurvey:
    """The settings guessed for some files. ``read`` fills it in."""

    given: LogSettings
    """The user's own settings, which no guess overrides."""
    reading: TableSettings
    target: str | None
    sites: dict[str, SiteSurvey] = field(default_factory=dict)
    tables: list[Sheet] = field(default_factory=list)
    log_target: str | None = None
    """What the logs' signatures are to announce."""
    failures: list[str] = field(default_factory=list)
    """The classes in a file of failures, each of which is a target beside their group."""
    time_remark: str = ""
    """An example of the logs' times, to stand beside their column's name."""
    table_survey: Survey | None = None
    problems: list[str] = field(default_factory=list)
    """The errors that the user must settle before the study runs."""
    doubts: dict[str, Any] = field(default_factory=dict)
    """Keys for logs that wait for those, with their likeliest values."""
    queries: dict[Path, Mapping[str, str]] = field(default_factory=dict)
    """By the name that stands for each among the files."""
    _sheets: dict[Path, list[Sheet]] = field(default_factory=dict)
    """A folder or a glob has several."""
    _tag_lists: dict[Path, Sheet] = field(default_factory=dict)
    _by_site: dict[str, list[Sheet]] = field(default_factory=dict)
    """The tables that are in the terms of an asset model."""
    _lacking: list[FourfoldError | None] = field(default_factory=list)
    """For each log that was read, why it does not have the target."""
    _alike: dict[object, LogSettings] = field(default_factory=dict)
    """The settings already found for logs with the same columns."""

    def read(self, paths: Sequence[Path], kind: str | None, each: str | None) -> None:
        """Sort the files by kind and site, unless ``kind`` and ``each`` say, and guess settings."""
        kinds = self._kinds(files_of(paths) if each else paths, kind)
        self._set_tag_lists_apart(kinds)
        sheets = {x: max(y, key=len) for x, y in self._sheets.items()}
        plain = {x: y for x, y in sheets.items() if len(sheets) > 1 and kind_of(y) == "table"}
        lookups = {} if each == "site" else find_lookups(plain, sheets)
        tables = [x for x in kinds if kinds[x] != "log" and x not in lookups]
        logs = {x: sheets.get(x) for x in kinds if kinds[x] == "log" and x not in lookups}
        shared = self.given.model_fields_set & TableSettings.model_fields.keys()
        shared -= set() if "long" in kinds.values() else {"timezone"}
        if not logs and (unused := self.given.model_fields_set - shared - {"by"}):
            raise FourfoldError(
                f"{min(unused)!r} is for logs. If these are logs, give --kind 'log'."
            )
        if not tables:
            self.log_target, self.target = self.target, None
        for name, files in group_files(tables, logs, self.given, each).items():
            own = {*files.tables, *files.logs}
            self.sites[name] = SiteSurvey(files, [x for x, y in lookups.items() if own <= set(y)])
        for path in lookups.keys() - {x for site in self.sites.values() for x in site.lookups}:
            log.warning("%s: left out, as only some of a site's files name its rows.", path)
        # Files with the same columns are read alike, as the longest of them shows.
        for site in sorted(self.sites.values(), key=self._log_rows, reverse=True):
            if site.files.logs:
                self._read_log(site)
        if self._lacking and all(self._lacking):
            raise next(filter(None, self._lacking))
        for site in self.sites.values():
            if site.files.tables:
                self._read_table(site, kinds[site.files.tables[0]])
            for key, size in site.sizes.items():
                log.info("%s: %s.", ", ".join(map(str, getattr(site.files, f"{key}s")[:5])), size)
        if self.tables:
            self._survey_tables()

    def has(self, kind: str) -> bool:
        """Whether any site has a "table", or a "log"."""
        return any(getattr(x.files, f"{kind}s") for x in self.sites.values())

    def _kinds(self, paths: Sequence[Path], kind: str | None) -> dict[Path, str]:
        """What each file holds. An empty one is a log among logs, and otherwise left out."""
        kinds, empty, own, guesses = {}, {}, self.reading, dict[tuple[str, ...], str]()
        for path in paths:
            try:
                if kind == "baskets":
                    kinds[path] = kind
                else:
                    how = own.sheet, own.header, own.encoding
                    self._sheets[path] = read_sheets([self._source(path)], *how)
            except NoRowsError as error:
                empty[path] = error
            except BasketsError:
                kinds[path] = "baskets"
        for sheet in sorted((y for x in self._sheets.values() for y in x), key=len, reverse=True):
            if tuple(sheet.columns) not in guesses:
                guesses[tuple(sheet.columns)] = kind or kind_of(sheet)
        for path, sheets in list(self._sheets.items()):
            if (
                len({guesses[tuple(x.columns)] for x in sheets}) > 1
            ):  # Its files stand for a folder.
                self._sheets |= {Path(x.origin): [x] for x in self._sheets.pop(path)}
                paths = [*paths, *(Path(x.origin) for x in sheets)]
        kinds |= {path: guesses[tuple(x[0].columns)] for path, x in self._sheets.items()}
        if not kinds:
            raise next(iter(empty.values()), FourfoldError("name at least one file of data."))
        for path, reason in empty.items():
            if "log" in kinds.values():
                kinds[path] = "log"
            else:
                log.warning("%s It is left out.", reason)
        return {x: kinds[x] for x in paths if x in kinds}

    def _set_tag_lists_apart(self, kinds: dict[Path, str]) -> None:
        """Take out each file that describes the columns, or the tags, of another."""
        for path, (sheet, *more) in list(self._sheets.items()) if len(kinds) > 1 else ():
            if more or len(sheet) > MAX_COLUMNS or "tag" not in headings_of(sheet):
                continue
            others = {x: y[0] for x, y in self._sheets.items() if x != path and x in kinds}
            names = [y for x, own in others.items() for y in _tag_names(own, kinds[x])]
            if lists_tags_of(sheet, names):
                self._tag_lists[path] = sheet
                del self._sheets[path], kinds[path]

    def _by_class(self, site: SiteSurvey, sheets: list[Sheet], own: TableSettings) -> list[Sheet]:
        """A site's sheets by its tag lists, or else by the pattern that its tags follow."""
        names = [x for x in sheets[0].columns if x not in time_columns(sheets[0], own)]
        lists = tuple(str(x) for x, y in self._tag_lists.items() if lists_tags_of(y, names))
        keys: dict[str, Any] = {"assets": own.assets + lists}
        is_asked = name_key(self.target or "") in map(name_key, names)
        if not (keys["assets"] or own.tags or own.wide or is_asked):
            keys["tags"] = likely_pattern(names)
        own = own.model_copy(update=keys)
        if not (own.assets or own.tags):
            return sheets
        site.reading |= {x: y for x, y in keys.items() if y}
        model = read_assets(own.assets, own.encoding)
        found = by_class(sheets, model, own, RowSettings(by=self.given.by or ()))
        self._by_site[next(x for x, y in self.sites.items() if y is site)] = found
        return found

    def _source(self, path: Path) -> Source:
        return self.queries.get(path, path)

    def _sheets_of(self, paths: Sequence[Path]) -> list[Sheet]:
        return [y for x in paths for y in self._sheets.get(x, ())]

    def _log_rows(self, site: SiteSurvey) -> int:
        return sum(map(len, self._sheets_of(site.files.logs)))

    def _read_log(self, site: SiteSurvey) -> None:
        sheets = self._sheets_of(site.files.logs)
        site.has_events, site.sizes["log"] = bool(sheets), "a log" if sheets else "an empty log"
        if not sheets:
            return
        shape = frozenset(tuple(x.columns) for x in sheets)
        given = self._alike.get(shape, self.given)
        if site.files.are_runs and not given.by:
            given = given.model_copy(update={"by": (FILE,)})
        settings = self._settled(sheets, given, site)
        self._alike.setdefault(
            shape, settings.model_copy(update={"date_order": self.given.date_order})
        )
        site.logs = settings.model_dump(exclude_defaults=True)
        if settings.state == () and not self.given.state:
            del site.logs["state"]  # Returns to normal are then still looked for among the classes.
        if not self.time_remark and all(x in sheets[0].columns for x in settings.time):
            cells = (sheets[0].profiles[x].sample.texts.head(1) for x in settings.time)
            self.time_remark = f"Such as {' '.join(y for x in cells for y in x)}." * bool(
                settings.time
            )
            self.time_remark += " Delays are in this unit, or set time_unit." * site.has_own_unit

    def _settled(
        self, sheets: Sequence[Sheet], given: LogSettings, site: SiteSurvey
    ) -> LogSettings:
        """The plan for a log, if the log bears it out. A guess that is written down is not checked
        again, so after a doubt only the user's own settings are."""
        reader = None
        try:
            reader = LogReader(sheets, given, lookups=self._sheets_of(site.lookups))
            found = reader.log()
            site.has_cases = is_log_of_cases(found)
        except FourfoldError as error:
            answers = error.answers if isinstance(error, DoubtError) else []
            likely = next((dict(x.keys) for x in answers if x.likely and not x.about), {})
            if isinstance(error, NoLogError) and reader:  # The user has said that it is a log.
                return self._settled(
                    sheets, given.model_copy(update={"event": reader.settings.event}), site
                )
            if reader is None and all("time" in x.keys for x in answers):
                raise
            if (
                given.ignored is not None
                and self.given.ignored is None
                and any(x.about for x in answers)
            ):
                lists = {x: getattr(self.given, x) for x in MEANINGS}  # Those of another site.
                return self._settled(sheets, given.model_copy(update=lists), site)
            self.problems.append(reworded(str(error), LOG_KEYS))
            if isinstance(error, CellError) and likely:
                self.doubts |= likely
                settings = self._settled(sheets, given.model_copy(update=likely), site)
                return settings.model_copy(update=dict.fromkeys(likely))
            plan = reader.settings.model_dump(exclude_defaults=True) if reader else {}
            self.doubts |= {x: y for x, y in plan.items() if y != getattr(given, x)}
            return given
        self._look_for_target(found)
        site.sizes["log"], site.has_own_unit = (
            f"a log of {log_summary(found)}",
            not found.in_seconds,
        )
        return reader.settled

    def _look_for_target(self, found: Log) -> None:
        """Without a target from the user, one is proposed where a column suggests it."""
        if not self.log_target and (group := found.details.failures()):
            self.log_target, members = group, found.details.group(group)
            own = [found.classes[x] for x in np.unique(found.codes[members])]
            self.failures = own if group.startswith(f"{FILE}=") and len(own) <= FEW_LABELS else []
        if self.log_target:
            try:
                found.targets(self.log_target)
                self._lacking.append(None)
            except FourfoldError as error:
                self._lacking.append(error)

    def _read_table(self, site: SiteSurvey, kind: str) -> None:
        paths, by, own = site.files.tables, self.given.by or (), self.reading
        found: Mapping[str, object] = {"baskets": True} if kind == "baskets" else {}
        first = next(iter(self._sheets_of(paths)), None)
        if first and kind == "long" and not own.long:
            found = {"long": long_columns(first.own_profiles)}
        elif first and kind == "table" and kind_of(first) in ("long", "baskets"):
            found = {"long": own.long or (), "baskets": False}
        elif first and kind == "table" and not (own.record or own.wide):
            found = {"record": record_of(first)}
        own = own.model_copy(update={**found, "timezone": own.timezone if kind == "long" else None})
        site.reading, site.sizes["table"] = own.model_dump(exclude_defaults=True), "a table"
        try:
            if kind == "baskets":
                count = sum(
                    read_baskets(x, own, by).length for x in files_of(map(self._source, paths))
                )
                site.sizes["table"] = pluralize(count, "basket")
                return
            sheets = table_sheets(
                self._sheets_of(paths), own, self._sheets_of(site.lookups), keep=by
            )
            sheets = self._by_class(site, sheets, own)
        except FourfoldError as error:
            self.problems.append(reworded(str(error), TABLE_KEYS))
            return
        self.tables += sheets
        rows, columns = sum(map(len, sheets)), len(sheets[0].columns)
        site.sizes["table"] += f" of {pluralize(rows, 'row')} and {pluralize(columns, 'column')}"

    def _survey_tables(self) -> None:
        if len(self._by_site) == len(self.sites):
            self.tables = [y for x in with_common_keys(self._by_site).values() for y in x]
        self.table_survey = survey = Survey(in_common_units(self.tables, {}))
        if self.target:
            self.target = SharedNames(self.tables).name(self.target)
            self.target = find_column(self.target, survey.columns)
        try:
            survey.read(self.target)
        except FourfoldError as error:
            self.problems.append(reworded(str(error), TABLE_KEYS))
        if survey.table and self.target and self.target not in survey.table.schema:
            raise FourfoldError(f"the column {self.target!r} is no attribute, so it is no target.")
        self.target = self.target or survey.target
        if survey.weight:
            told = "%s: took the column %r for the number of like rows."
            log.warning(told, origin_of(self.tables), survey.weight)


def _tag_names(sheet: Sheet, kind: str) -> list[str]:
    """A table's columns, or the tags of a long one."""
    if kind == "long" and (own := long_columns(sheet.own_profiles)):
        return as_texts(sheet.columns[own[0]]).texts.to_list()
    return list(sheet.columns) if kind == "table" else []
