"""What ``init`` finds out about data files: which are tables or logs, and how to read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fourfold.grammar.errors import FourfoldError, NoRowsError, pluralize
from fourfold.grammar.schema import find_column
from fourfold.inputs.files.sheets import Sheet, read_sheet
from fourfold.inputs.logs.guess import guess_log_settings, is_log
from fourfold.inputs.logs.reader import LogReader
from fourfold.inputs.logs.settings import LogSettings
from fourfold.inputs.survey import Survey, date_order, example
from fourfold.runtime.progress import log


@dataclass
class FileSurvey:
    """The settings guessed for some files. ``read`` fills it in."""

    given: LogSettings
    """The user's own settings, which no guess overrides."""
    target: str | None
    tables: dict[Path, Sheet] = field(default_factory=dict)
    logs: dict[Path, dict[str, Any]] = field(default_factory=dict)
    """The settings of each log. An empty log has none."""
    sizes: dict[Path, str] = field(default_factory=dict)
    """Each file's description, such as "a table of 344 rows and 8 columns"."""
    time_remark: str = ""
    """An example of the logs' times, to stand beside their column's name."""
    table_survey: Survey | None = None
    problems: list[str] = field(default_factory=list)
    """The errors that the user must settle before the study runs."""

    def read(self, paths: Sequence[Path], kind: str | None) -> None:
        """Sort the files into tables and logs, unless ``kind`` decides, and guess settings."""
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
            columns: guess_log_settings(x, self.given)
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
                size = (
                    f"{pluralize(len(sheet), 'row')} and {pluralize(len(sheet.columns), 'column')}"
                )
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
            found = LogReader(path, settings).log()
        except FourfoldError as error:
            self.problems.append(str(error))
        else:
            classes = pluralize(len(found.classes), "class", "classes")
            self.sizes[path] = f"a log of {pluralize(len(found), 'event')} in {classes}"
            unit = "" if found.in_seconds else " Delays are in this unit, or set time_unit."
        spelt = " ".join(example(sheet.columns[x]) for x in settings.time)
        self.time_remark = self.time_remark or f"Such as {spelt}.{unit}"

    def _read_tables(self) -> None:
        self.table_survey = survey = Survey(list(self.tables.values()))
        if self.target:
            self.target = find_column(self.target, survey.columns)
        try:
            survey.read()
        except FourfoldError as error:
            self.problems.append(str(error))
        if survey.table and self.target and self.target not in survey.table.schema:
            raise FourfoldError(f"the column {self.target!r} is no attribute, so it is no target.")
        self.target = self.target or survey.target
        if survey.weight:
            log.warning("Took the column %r for the number of like rows.", survey.weight)
