"""What is taken out of a record by what it says of itself: small groups, and rare names.

A field's mark says what it counts, so a new kind of record needs no code here.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fourfold.inputs.baskets.table import BasketTable
from fourfold.kb.procedures.exposure import Exposure, Findings
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.cases import cases_of_classes, may_have_cases
from fourfold.kb.sites.translation import parts
from fourfold.ontology.formulas import LiteralCedent
from fourfold.ontology.kinds.logs import EventClass
from fourfold.ontology.resources import Figure, Resource, properties
from fourfold.ontology.vocabulary import is_shared
from fourfold.runtime.arrays import Flags

Record = TypeVar("Record", bound=Resource)


class Mask:
    """That of one site, where no group under ``least`` rows, events or cases may be spoken of."""

    def __init__(self, site: Site, least: int) -> None:
        table, log, self.least = site.table, site.log, least
        self.counts_cases = least > 1 and may_have_cases(log)
        self._labels = {
            (x.name, label)
            for x in (table.schema if table.length else ())
            if not x.graded or isinstance(table, BasketTable)
            for label, rows in zip(x.categories, table.frequencies(x.name).tolist(), strict=True)
            if 0 < rows < least
        }
        cases = zip(log.classes, cases_of_classes(log).tolist(), strict=True)
        self._classes = {x for x, count in cases if 0 < count < least}
        self._names_one = cache(self._names_a_rare_one)

    def exposures(self, kind: type) -> Iterator[Exposure]:
        """Those that the columns of a class of findings declare."""
        for name, own in properties(kind).items():
            if self._is_group(own.figure):
                yield Exposure([pl.col(name)])
            elif own.figure is Figure.PART:
                yield Exposure([pl.col(name)], [name])

    def are_rare(self, findings: Findings) -> Flags:
        """Whether each finding is about a label or a class so rare that it may name someone."""
        declared = properties(findings.row_type)
        name = next((x for x in ("pattern", "event_class") if x in declared), None)
        if not name or not (self._labels or self._classes):
            return np.zeros(len(findings), np.bool_)
        return np.array(list(map(self._names_one, findings.values(name))), np.bool_)

    def applied(self, record: Record) -> Record:
        """A record without its parts on small groups or rare classes, and without small counts."""
        changes: dict[str, Any] = {}
        for name, own in properties(type(record)).items() if self.least > 1 else ():
            value = getattr(record, name)
            if own.figure is Figure.PART and self._is_small(value):
                changes[name] = None
            elif own.is_reference and value and name != "formulas":  # Those are the experts' own.
                if own.many:
                    changes[name] = tuple(filter(None, map(self._part, value)))
                elif not own.required:
                    changes[name] = self._part(value)
        return replace(record, **changes) if changes else record

    def _part(self, record: Resource) -> Resource | None:
        if not is_shared(record.iri):
            own = properties(type(record)).items()
            if any(self._is_group(x.figure) and self._is_small(getattr(record, y)) for y, x in own):
                return None
            record = self.applied(record)
        return None if self._classes and self._names_one(record) else record

    def _is_group(self, figure: Figure | None) -> bool:
        return figure is Figure.GROUP or (figure is Figure.CASES and self.counts_cases)

    def _is_small(self, count: int | None) -> bool:
        return 0 < (count or 0) < self.least

    def _names_a_rare_one(self, record: Resource) -> bool:
        if isinstance(record, EventClass):
            return record.name in self._classes
        if isinstance(record, LiteralCedent):
            return any((record.attribute.name, x) in self._labels for x in record.categories)
        return any(map(self._names_one, parts(record)))
