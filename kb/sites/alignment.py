"""A site's own names, categories, units and alarm codes, mapped to shared ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import polars as pl
from pydantic import BeforeValidator, Field

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import at, quoted_list
from fourfold.grammar.schema import find_column, name_key
from fourfold.grammar.units import Conversion
from fourfold.inputs.files.columns import MAX_CATEGORIES, Column, TextColumn, as_texts
from fourfold.inputs.files.layout import column_names
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.settings import Settings
from fourfold.inputs.tables.conversions import converted
from fourfold.inputs.tables.discretize import Words
from fourfold.kb.sites.vocabularies import VocabularyTerm, read_terms
from fourfold.runtime.progress import log


class ColumnAlignment(Settings):
    """A shared value is the site's own times ``factor`` plus ``offset``."""

    to: str | None = None
    categories: dict[str, Annotated[str, BeforeValidator(str)]] = {}  # noqa: RUF012
    unit: str = ""
    """That of the site's own values. They are converted to the shared unit if it is known how."""

    to_unit: str | None = None
    """The unit that ``factor`` and ``offset`` lead to."""

    factor: float = Field(default=1, gt=0)
    offset: float = 0
    missing: Words = ()
    """Codes that must be known for missing before they are converted."""

    @property
    def conversion(self) -> Conversion:
        return Conversion(self.factor, self.offset)

    @property
    def converts(self) -> bool:
        return self.conversion.changes


def _column(value: object) -> object:
    return {"to": value} if isinstance(value, str) else value


class AlignSettings(Settings):
    file: str | None = None
    columns: dict[str, Annotated[ColumnAlignment, BeforeValidator(_column)]] = {}  # noqa: RUF012
    events: dict[str, str] = {}  # noqa: RUF012


def label_key(label: str) -> str:
    return folded(label).removesuffix(".0")


@dataclass(frozen=True)
class Alignment:
    settings: AlignSettings = field(default_factory=AlignSettings)
    terms: tuple[VocabularyTerm, ...] = ()
    """From a vocabulary. One without a column may be a column, a category or an alarm code."""

    turned: tuple[VocabularyTerm, ...] = ()
    """The same if the site's terms are on the other side, which skos:exactMatch does not tell."""

    @classmethod
    def read(cls, settings: AlignSettings, folder: Path) -> Self:
        return cls(settings, *(read_terms(folder / settings.file) if settings.file else ()))

    def __bool__(self) -> bool:
        return bool(self.settings.columns or self.settings.events or self.terms)

    @cached_property
    def _by_key(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The terms that may be columns, and the columns of the settings."""
        terms = {name_key(x.own): x for x in reversed(self.terms) if not x.column}
        return terms, {name_key(x): y for x, y in self.settings.columns.items()}

    def facing(self, names: Iterable[str]) -> Self:
        """This, or the vocabulary read from its other side if only that fits some data's names."""
        keys = set(map(name_key, names)) if self.turned else set()
        fits, turned = (any(name_key(y.own) in keys for y in x) for x in (self.terms, self.turned))
        if fits or not turned:
            return self
        log.info("%s: the data fits its matches only from right to left.", self.settings.file)
        return replace(self, terms=self.turned, turned=())

    def warn_if_idle(self, names: Iterable[str], place: object) -> None:
        """Say which mappings have none of some data's names and labels, on either side."""
        own = self.settings
        mappings = {own.file or "": [(x.own, x.shared) for x in self.terms]}
        mappings["events"] = list(own.events.items())
        for name, x in own.columns.items():
            mappings[f"columns.{name}"] = [(name, x.to or name)]
            mappings[f"columns.{name}.categories"] = list(x.categories.items())
        keys = {name_key(label_key(x)) for x in names} if self else set()
        for key, pairs in mappings.items():
            if pairs and keys.isdisjoint(name_key(label_key(y)) for x in pairs for y in x):
                sought = quoted_list(dict.fromkeys(x for x, _ in pairs))
                log.warning("%s: align: %s matches nothing. It looks for %s.", place, key, sought)

    def column(self, name: str) -> ColumnAlignment:
        """What becomes of a column. The study's own table overrules the vocabulary."""
        key = name_key(name)
        term, own = (x.get(key) for x in self._by_key)
        usable = sorted(
            (x for x in self.terms if name_key(x.column or name) == key),
            key=lambda x: bool(x.column),
        )
        labels = {x.own: x.shared for x in usable} | (own.categories if own else {})
        found = (
            ColumnAlignment(
                to=term.shared,
                unit=term.unit,
                to_unit=term.to_unit,
                factor=term.factor,
                offset=term.offset,
            )
            if term
            else ColumnAlignment()
        )
        given = own.model_dump(exclude_unset=True) if own else {}
        given = {"to_unit": None} | given if own and own.converts else given
        return found.model_copy(
            update=given | {"categories": {label_key(x): y for x, y in labels.items()}}
        )

    @property
    def events(self) -> dict[str, str]:
        return {x.own: x.shared for x in self.terms if not x.column} | self.settings.events

    def reversible(self, mapping: Mapping[str, str]) -> dict[str, str]:
        """Those entries that give a thing another name, and do not merge it with others.

        Counts that a site has published for a narrower class say nothing of the wider one.
        """
        narrower = {(label_key(x.own), x.shared) for x in self.terms if x.narrower}
        synonyms = {(label_key(x.own), x.shared) for x in self.terms if x.is_synonym}
        uses = Counter(y for x, y in mapping.items() if (label_key(x), y) not in synonyms)
        return {
            label_key(x): y
            for x, y in mapping.items()
            if uses[y] <= 1 and (label_key(x), y) not in narrower
        }

    def sheet(self, sheet: Sheet, strict: bool = True) -> Sheet:
        """The sheet in shared terms. With ``strict``, it must have every column that is named."""
        if not self:
            return sheet
        with at(f"{sheet.origin}: align"):
            for name in self.settings.columns if strict else ():
                find_column(name, sheet.columns)
            aligned = {name: self.column(name) for name in sheet.columns}
            names = column_names([x.to or name for name, x in aligned.items()])
        columns = (_aligned(sheet, name, x) for name, x in aligned.items())
        declared = sheet.declared.get("units", {})
        own = (
            x.to_unit if x.converts else x.unit or declared.get(name) for name, x in aligned.items()
        )
        units = {name: x for name, x in zip(names, own, strict=True) if x}
        return replace(
            sheet,
            columns=dict(zip(names, columns, strict=True)),
            declared={**sheet.declared, "units": units},
        )


def _aligned(sheet: Sheet, name: str, how: ColumnAlignment) -> Column:
    column = sheet.columns[name]
    if how.converts:
        return converted(sheet, name, how.conversion, how.missing)
    labels = {**how.categories, **dict.fromkeys(map(label_key, how.missing), "")}
    if not labels:
        return column
    texts = as_texts(column)
    shared = [labels.get(label_key(text), text) for text in texts.texts.to_list()]
    return (
        column
        if shared == texts.texts.to_list()
        else TextColumn(pl.Series(shared), texts.codes, texts.ordered)
    )


def texts_of(sheet: Sheet) -> Iterator[str]:
    """The names of a sheet's columns, and the labels of those that have few enough."""
    yield from sheet.columns
    for column in sheet.columns.values():
        if len(texts := as_texts(column).texts) <= MAX_CATEGORIES:
            yield from texts.to_list()
