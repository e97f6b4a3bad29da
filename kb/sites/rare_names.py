"""Labels and classes of events that so few rows or cases have that they may name someone."""

from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from fourfold.inputs.baskets.table import BasketTable
from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.translation import parts
from fourfold.ontology.formulas import LiteralCedent
from fourfold.ontology.kinds.logs import EventClass
from fourfold.ontology.resources import Resource, properties
from fourfold.runtime.arrays import Flags

Record = TypeVar("Record", bound=Resource)


class RareNames:
    def __init__(self, site: Site, least: int) -> None:
        table, log = site.table, site.log
        self._labels = {
            (x.name, label)
            for x in table.schema
            if not x.graded or isinstance(table, BasketTable)
            for label, rows in zip(x.categories, table.frequencies(x.name).tolist(), strict=True)
            if 0 < rows < least
        }
        self._classes = {x for x, n in zip(log.classes, log.cases, strict=True) if 0 < n < least}
        self._is_in = cache(self._is_named_by)

    def in_each(self, findings: Findings) -> Flags:
        """Whether each finding is about one."""
        declared = properties(findings.row_type)
        name = next((x for x in ("pattern", "event_class") if x in declared), None)
        if not name or not (self._labels or self._classes):
            return np.zeros(len(findings), np.bool_)
        return np.array(list(map(self._is_in, findings.values(name))), np.bool_)

    def taken_from(self, record: Record) -> Record:
        """A record without the parts that name a rare class, apart from its findings."""
        changes: dict[str, Any] = {}
        for name, own in properties(type(record)).items():
            if self._classes and own.is_reference and (value := getattr(record, name)):
                if own.many:
                    kept = map(self.taken_from, value)
                    changes[name] = tuple(x for x in kept if not self._is_in(x))
                elif not own.required and self._is_in(value):
                    changes[name] = None
        return replace(record, **changes) if changes else record

    def _is_named_by(self, record: Resource) -> bool:
        if isinstance(record, EventClass):
            return record.name in self._classes
        if isinstance(record, LiteralCedent):
            return any((record.attribute.name, x) in self._labels for x in record.categories)
        return any(map(self._is_in, parts(record)))
