"""Sheets to one table, so that all sites share their attributes and bins."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from threading import Event
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.arithmetic import arithmetic_in, columns_in
from fourfold.grammar.attributes import Scale, folded
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import FourfoldError, at, quoted_list
from fourfold.grammar.schema import Schema, find_column, name_key
from fourfold.grammar.tokens import number_text
from fourfold.inputs.files.cells import decimal_mark, read_labels, read_numbers
from fourfold.inputs.files.columns import (
    FEW_VALUES,
    MAX_CATEGORIES,
    Column,
    TextColumn,
    as_texts,
    concatenate,
    filled_rows,
)
from fourfold.inputs.files.doubts import ENOUGH_ROWS, Answer, CellError, DoubtError
from fourfold.inputs.files.profiles import Profile
from fourfold.inputs.files.sheets import Sheet, origin_of
from fourfold.inputs.files.stacking import locate_errors
from fourfold.inputs.tables.derived_attributes import derived_settings, with_derived
from fourfold.inputs.tables.discretize import (
    AttributeSettings,
    DiscretizedColumn,
    UnusableColumnError,
    discretize,
)
from fourfold.inputs.tables.measurements import lone_extreme, note_unread, read_measurements
from fourfold.inputs.tables.row_clues import ClueFinder, RowSettings
from fourfold.inputs.tables.table import MAX_ROWS, Table
from fourfold.runtime.arrays import Codes
from fourfold.runtime.progress import log, task
from fourfold.runtime.sizes import MANY_ROWS
from fourfold.runtime.threads import in_threads, thread_count

_DEFAULT_SETTINGS = AttributeSettings()
_MOST_THREADS = 4
"""For binning columns in parallel. Each thread needs memory for a few copies of its column."""


class Pool:
    """Sheets laid end to end. A column that one sheet lacks is missing in its rows."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self._sheets = sheets
        self._ends = np.cumsum([len(sheet) for sheet in sheets])
        self._parts: dict[str, dict[int, Column]] = {}
        self.profiles: dict[str, Profile] = {}
        """Of each column, that in the first sheet that has it."""
        for i, sheet in enumerate(sheets):
            earlier = {name_key(x): x for x in self._parts if x not in sheet.columns}
            for name, column in sheet.columns.items():
                self._parts.setdefault(own := earlier.pop(name_key(name), name), {})[i] = column
                self.profiles.setdefault(own, sheet.profiles[name])
        self._decimal = decimal_mark(x for sheet in sheets for x in sheet.columns.values())

    @property
    def origin(self) -> str:
        """The files, as a note names them."""
        return origin_of(self._sheets)

    def rows_of(self, start: int, stop: int) -> slice:
        """The rows of some of the sheets."""
        return slice(self._ends[start - 1] if start else 0, self._ends[stop - 1])

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self._parts)

    def row_numbers(self) -> pl.Series:
        """Each row's position in its own sheet, from 1."""
        return pl.Series("row", np.concatenate([np.arange(1, len(x) + 1) for x in self._sheets]))

    def cells(self) -> pl.DataFrame:
        """Every column, with the texts or numbers that were read."""

        def series(column: Column) -> pl.Series:
            if isinstance(column, TextColumn):
                return column.texts.gather(pl.Series(column.codes).replace(-1, None))
            numbers = pl.Series(column).fill_nan(None)
            whole = numbers.cast(pl.Int64, strict=False)
            return whole if whole.equals(numbers) else numbers

        return pl.DataFrame({name: series(self.column(name)) for name in self._parts})

    def sites(self, name: str) -> dict[str, Codes]:
        """The positions of the rows of each site that a column names."""
        name = find_column(name, self._parts)
        with locate_errors(self._sheets, [name]):
            found = read_labels(as_texts(self.column(name)), names=True)
            if (found.codes < 0).any():
                raise CellError(int(np.argmax(found.codes < 0)), "this row names no site.")
            if len(found.labels) > MAX_CATEGORIES:
                raise FourfoldError(f"it names more than {MAX_CATEGORIES:,} sites.")
        order = sorted(found.labels, key=lambda x: (len(x) * x.isdigit(), folded(x)))
        return {x: np.flatnonzero(found.codes == found.labels.index(x)) for x in order}

    def table(
        self,
        settings: Mapping[str, AttributeSettings],
        weight: str | None = None,
        *,
        wanted: Collection[str] = (),
        only_wanted: bool = False,
        skip: Collection[str] = (),
        rows: RowSettings | None = None,
        sites: Collection[Codes | slice] = (),
    ) -> Table:
        """One table of all rows. A ``wanted`` column stays even if it looks like an identifier.

        ``sites`` has the rows of each, beyond which no lag may reach.
        """
        derived = derived_settings(settings, wanted, self._parts)
        parts = [y for x in derived.values() for y in columns_in(x.formula or "")]
        named = set(map(name_key, derived))

        def is_derived(name: str) -> bool:
            return name not in self._parts and (
                name_key(name) in named or bool(arithmetic_in(name))
            )

        own = {name: x for name, x in settings.items() if not is_derived(name)}
        parts += (y for x in wanted if is_derived(x) for y in columns_in(x))
        columns = [x for x in (*wanted, *parts) if not is_derived(x)]
        table = self._measured(own, weight, columns, only_wanted, skip, rows)
        return with_derived(table, derived, sites)

    def _measured(
        self,
        settings: Mapping[str, AttributeSettings],
        weight: str | None,
        wanted: Collection[str],
        only_wanted: bool,
        skip: Collection[str],
        rows: RowSettings | None,
    ) -> Table:
        with at("attributes"):
            chosen = {find_column(name, self._parts): x for name, x in settings.items()}
        weight = weight or self._sheets[0].declared.get("weight")
        weights = None if weight is None else self._weights(find_column(weight, self._parts))
        skipped = {find_column(name, self._parts) for name in [*skip, *filter(None, [weight])]}
        keys = set(map(name_key, wanted))
        names = [name for name in self._parts if name not in skipped]
        build = partial(self._table, names, chosen, keys, weights, rows or RowSettings())
        if not (only_wanted and keys <= set(map(name_key, names))):
            return build(lenient=False)
        found, _ = self._attributes(
            [x for x in names if name_key(x) in keys], chosen, keys, weights
        )
        if rows and (rows.time or rows.by or rows.machine):  # A mistake there must not wait.
            whole = build(lenient=True)
            return self._assembled(found, weights, {}, whole=lambda: whole)
        return self._assembled(found, weights, {}, whole=partial(build, lenient=True))

    def _table(
        self,
        names: list[str],
        chosen: Mapping[str, AttributeSettings],
        keys: set[str],
        weights: Codes | None,
        rows: RowSettings,
        lenient: bool,
    ) -> Table:
        """The table of some columns, without those that only give the time or the cluster of a
        row."""
        found, left_out = self._attributes(names, chosen, keys, weights, lenient)
        if not lenient:
            self._refuse_losses([x for x in left_out if x not in chosen], len(found))
        finder = ClueFinder({x: self.profiles[x] for x in names}, self.column, found, self._sheets)
        with task("Looking for times and batches", 1):
            clues = finder.clues(rows, weighted=weights is not None)
        for name, own in found.items():
            if name_key(name) in keys or (name in chosen and chosen[name].type):
                continue
            many = own.attribute.scale is Scale.BINNED or own.attribute.size > FEW_VALUES
            if name in clues.units and (rows.by or finder.is_identifier(name)):
                left_out[name] = "it tells which rows belong together"
            elif name in clues.time_columns and name not in chosen and many:
                left_out[name] = "it holds times"
        for name, reason in left_out.items():
            found.pop(name, None)
            if not lenient and (name not in chosen or chosen[name].type != "ignore"):
                log.warning("%s: left out the column %r: %s.", self.origin, name, reason)
        return self._assembled(found, weights, left_out, clues=clues)

    def _refuse_losses(self, left_out: Sequence[str], kept: int) -> None:
        """Ask if most columns would be lost, other than times and identifiers."""
        own = (self.profiles[x] for x in left_out)
        lost = [x.name for x in own if x.kind is None and not x.named("id", "identity")]
        if len(lost) > kept and self._ends[-1] >= ENOUGH_ROWS:
            types = {"Leave it out": {"type": "ignore"}, "Labels": {"type": "label"}}
            raise DoubtError(
                f"{self.origin}: most columns would be lost: {quoted_list(lost)}. They hold "
                f"labels that hardly recur, such as {self.profiles[lost[0]].cells.texts[0]!r}. "
                'Is the file as it was exported? If so, set type = "ignore" or "label" for each.',
                (Answer(y, {"attributes": {x: types[y]}}, repr(x)) for x in lost for y in types),
            )

    def _refuse_lost_target(self, name: str, found: DiscretizedColumn) -> None:
        filled, words = filled_rows(self.column(name)), list(found.unread)
        if (share := float(np.mean(found.codes[filled] < 0))) > 0.5:
            answers = [Answer("Missing", {"missing": words}), Answer("Labels", {"type": "label"})]
            with locate_errors(self._sheets, [name]):
                raise DoubtError(
                    f"{share:.0%} of its values would be lost, as {quoted_list(words)} would be "
                    'missing. If they are, list them under missing. Otherwise set type = "label".',
                    answers,
                )

    @cached_property
    def _spikes(self) -> list[float | None]:
        """Of each column. One that several share is no reading, but a code for missing.

        If all columns stand at theirs together and for a while, that is a standstill instead.
        """
        spikes, rows = [], []
        for own in (x for x in self._sheets[0].profiles.values() if x.kind == "number"):
            with suppress(FourfoldError):
                if read := read_measurements(own.sample, (), self._decimal):
                    spikes.append(lone_extreme(read.numbers))
                    rows.append(read.numbers == spikes[-1])
        together = np.flatnonzero(np.all(rows, axis=0))
        return [] if np.sum(np.diff(together) == 1) > MOSTLY * len(together) else spikes

    def _attributes(
        self,
        names: list[str],
        chosen: Mapping[str, AttributeSettings],
        keys: set[str],
        weights: Codes | None,
        lenient: bool = False,
    ) -> tuple[dict[str, DiscretizedColumn], dict[str, str]]:
        """Each column that makes an attribute, and why each other does not."""

        def attempt(name: str, stop: Event) -> DiscretizedColumn | str:
            try:
                return self._discretize(name, chosen, weights, name_key(name) in keys)
            except UnusableColumnError as error:
                if name_key(name) in keys:
                    cause = f"column {name!r} cannot be used: {error.reason}."
                    raise FourfoldError(cause) from None
                return error.reason
            except FourfoldError as error:
                if not lenient or name_key(name) in keys:
                    raise
                return str(error)

        threads = min(_MOST_THREADS, thread_count()) if self._ends[-1] >= MANY_ROWS else 1
        made = dict(zip(names, in_threads("Binning columns", attempt, names, threads), strict=True))
        found = {name: x for name, x in made.items() if not isinstance(x, str)}
        left_out = {name: x for name, x in made.items() if isinstance(x, str)}
        for name in (x for x in found if name_key(x) in keys and found[x].unread):
            self._refuse_lost_target(name, found[name])
        if not lenient:
            note_unread(self.origin, {name: x.unread for name, x in found.items()})
        return found, left_out

    def _assembled(
        self,
        found: Mapping[str, DiscretizedColumn],
        weights: Codes | None,
        left_out: Mapping[str, str],
        **further: Any,
    ) -> Table:
        table = Table(
            Schema(x.attribute for x in found.values()),
            {name: x.codes for name, x in found.items()},
            {name: x.numbers for name, x in found.items() if x.numbers is not None},
            int(self._ends[-1]),
            weights,
            left_out,
            censored={name: x.censored for name, x in found.items() if x.censored is not None},
            **further,
        )
        table.distributions.update({x: y.distribution for x, y in found.items() if y.distribution})
        return table

    def _discretize(
        self,
        name: str,
        chosen: Mapping[str, AttributeSettings],
        weights: Codes | None,
        wanted: bool,
    ) -> DiscretizedColumn:
        own = chosen.get(name, _DEFAULT_SETTINGS)
        if own.type == "ignore":
            raise UnusableColumnError("its settings say to ignore it")
        classes = None
        if own.against:
            with locate_errors(self._sheets, [name]):
                target = find_column(own.against, self._parts)
                if target in chosen and chosen[target].against:
                    raise FourfoldError(f"{target!r} is itself binned against a column.")
            classes = self._discretize(target, chosen, weights, wanted=True).codes
        wanted = wanted or any((own.type, own.listed, own.binning, own.asks_for_bins))
        label = own.label or self._sheets[0].declared.get("labels", {}).get(name, "")
        units = (x.declared.get("units", {}).get(name) for x in self._sheets)
        unit = own.unit or next(filter(None, units), "")
        own = own.model_copy(update={"label": label, "unit": unit})
        how = partial(discretize, name, decimal=self._decimal, weights=weights, classes=classes)
        with locate_errors(self._sheets, [name]):
            found = how(column := self.column(name), own, wanted=wanted)
            spike = own.seeks_codes and found.numbers is not None and lone_extreme(found.numbers)
            if not spike or self._spikes.count(spike) < 2:
                return found
            own = own.model_copy(update={"missing": (*own.missing, code := number_text(spike))})
            return replace(how(column, own, wanted=wanted), unread=(*found.unread, code))

    def column(self, name: str) -> Column:
        parts, sheets = self._parts[name], enumerate(self._sheets)
        return concatenate([parts[i] if i in parts else np.full(len(x), np.nan) for i, x in sheets])

    def _weights(self, name: str) -> Codes:
        with locate_errors(self._sheets, [name]):
            numbers = read_numbers(self.column(name), (), self._decimal or ".")
            if numbers is None:
                raise FourfoldError("weights are numbers, but it holds labels.")
            wrong = ~((numbers >= 0) & (numbers == np.floor(numbers)))
            if wrong.any():
                raise CellError(int(np.argmax(wrong)), "a weight counts rows: 0, 1, 2 and so on.")
            if numbers.sum() > MAX_ROWS:
                raise FourfoldError(f"the weights add up to more than {MAX_ROWS:,} rows.")
        return numbers.astype(np.int64)
