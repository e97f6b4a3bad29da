"""Reports that were published in different units, brought to the same ones.

A unit becomes part of a site's alignment, so findings and levels are converted as they are renamed.
An attribute whose unit cannot be converted gets a name of its own, such as "glucose in mmol/l",
and so matches nothing of the other sites.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fourfold.grammar.schema import name_key
from fourfold.grammar.units import Conversion, conversion, name_with_unit
from fourfold.kb.ranking import HANDFUL
from fourfold.kb.sites.alignment import Alignment, ColumnAlignment
from fourfold.kb.sites.beliefs import item_findings
from fourfold.ontology.comparisons import SharedUnit
from fourfold.ontology.records import Report


class Quantity(NamedTuple):
    """A measured attribute. Its unit is empty if none is stated."""

    name: str
    unit: str

    @property
    def plain_name(self) -> str:
        return self.name.removesuffix(name_with_unit("", self.unit)) if self.unit else self.name


class _Measured(NamedTuple):
    """An attribute of a report, and what the analyst has said of it."""

    name: str
    unit: str
    given: ColumnAlignment
    has_rows: bool

    @property
    def aligned(self) -> Quantity:
        unit = self.given.to_unit if self.given.converts else self.unit
        return Quantity(self.given.to or self.name, unit or "")


class _Namesakes:
    """Quantities by their plain name. Those that share one cannot be converted to each other."""

    def __init__(self, quantities: Iterable[Quantity] = ()) -> None:
        self._by_name = defaultdict[str, list[Quantity]](list)
        for x in quantities:
            self.of(x).append(x)

    def of(self, own: Quantity) -> list[Quantity]:
        return self._by_name[name_key(own.plain_name)]

    def match(self, own: Quantity) -> tuple[Quantity, Conversion] | None:
        """The first that a quantity can be converted to.

        Where no unit is stated, it is taken to be that of the namesake with the plain name.
        """
        for x in (x for x in self.of(own) if x.unit or own.name == own.plain_name):
            if how := conversion(own.unit, x.unit) if own.unit and x.unit else Conversion():
                return x, how
        return None


class CommonUnits:
    """The unit of each attribute, which is that of the first site that states one."""

    def __init__(
        self, reports: Sequence[Report], names: Sequence[str], given: Mapping[str, Alignment]
    ) -> None:
        """``given`` has the analyst's alignments, by the IRI of a report."""
        self._shared, self._factors = _Namesakes(), dict[tuple[Quantity, str], Conversion]()
        self._sites = defaultdict[tuple[Quantity, str], list[str]](list)
        own = [_measured(x, given.get(x.iri, Alignment())) for x in reports]
        stated = (x.aligned for site in own for x in site if x.aligned.unit)
        for x in sorted(dict.fromkeys(stated), key=lambda x: x.name != x.plain_name):
            if not self._shared.match(x):
                name = name_with_unit(x.plain_name, x.unit) if self._shared.of(x) else x.name
                self._shared.of(x).append(Quantity(name, x.unit))
        self.alignments = {
            report.iri: _with_columns(given.get(report.iri, Alignment()), self._columns(name, x))
            for report, name, x in zip(reports, names, own, strict=True)
        }

    def _columns(self, site: str, own: Sequence[_Measured]) -> dict[str, ColumnAlignment]:
        found, names = {}, {x.name for x in own}
        for x in own:
            if not (match := self._shared.match(x.aligned)):
                continue
            shared, how = match[0], x.given.conversion.then(match[1])
            if x.has_rows:
                self._sites[shared, x.unit].append(site)
            if x.given.converts and x.unit != shared.unit:
                self._factors[shared, x.unit] = how
            if shared != (x.name, x.unit) or how.changes or x.given.unit:
                found[x.name] = _column(x.given, shared, how)
            # Under these names the site has answered that it cannot count what others found.
            for other in (y for y in self._shared.of(shared) if y != shared):
                apart = name_with_unit(other.plain_name, other.unit)
                if apart != other.name and apart not in names:
                    found[apart] = ColumnAlignment(to=other.name, unit=other.unit)
        return found

    def records(self, request: str) -> tuple[SharedUnit, ...]:
        """What a request says of its units, with the factors that only the analyst knows."""
        plain = dict.fromkeys((x, None, None, None) for x, _ in self._sites)
        given = ((x, unit, *how) for (x, unit), how in self._factors.items() if unit)
        return tuple(
            SharedUnit(
                iri=f"{request}/unit/{i}",
                rank=i,
                name=x.name,
                unit=x.unit,
                other_unit=other,
                factor=factor,
                offset=offset,
            )
            for i, (x, other, factor, offset) in enumerate([*plain, *given], 1)
        )

    @property
    def obstacles(self) -> tuple[str, ...]:
        """A sentence for each attribute on which some sites cannot be compared."""
        return tuple(
            f"{self._who(x)} cannot be compared with {self._who(first)} on {x.plain_name}: "
            f"{x.unit} cannot be converted to {first.unit} without a factor."
            for x in dict.fromkeys(x for x, _ in self._sites)
            if (first := self._shared.of(x)[0]) != x and self._who(first)
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What was converted, and which units were assumed, in a sentence for each set of sites."""
        told = defaultdict[str, list[str]](list)
        for (x, unit), sites in self._sites.items():
            is_given, where = (x, unit) in self._factors, _listed(sites)
            if unit and (is_given or conversion(unit, x.unit) != Conversion()):
                told[f"Converted at {where}"].append(f"{x.plain_name} ({unit} to {x.unit})")
            elif not unit and not is_given:
                opening = f"No unit is stated at {where}, so that of the others is assumed"
                told[opening].append(f"{x.name} ({x.unit})")
        return tuple(f"{opening}: {_listed(own)}." for opening, own in told.items())

    def _who(self, shared: Quantity) -> str:
        return _listed([y for (x, _), sites in self._sites.items() if x == shared for y in sites])


def in_units_of(
    site: Iterable[Quantity], asked: Mapping[Quantity, Sequence[SharedUnit]]
) -> Alignment:
    """From a request's quantities, each with the factors that it gives, to a site's own."""
    own, columns = _Namesakes(site), {}
    for x, factors in asked.items():
        given = (
            (y, Conversion(z.factor, z.offset or 0).inverse)
            for y in own.of(x)
            for z in factors
            if z.factor and z.other_unit == y.unit
        )
        apart = Quantity(name_with_unit(x.plain_name, x.unit), x.unit) if own.of(x) else x
        quantity, how = next(given, None) or own.match(x) or (apart, Conversion())
        if quantity != x or how.changes:
            columns[x.name] = _column(ColumnAlignment(), quantity, how)
    return _with_columns(Alignment(), columns)


def _measured(report: Report, given: Alignment) -> list[_Measured]:
    profiles = report.data_set.profiles
    lacking = {x.attribute for x in profiles if not x.bins}
    tested = (x for x in item_findings(report) if x.rank is not None)
    found = [*(x.attribute for x in profiles), *(y for x in tested for y in x.pattern.about)]
    aligned = {x: given.column(x.name) for x in found if not x.formula}
    return [
        _Measured(x.name, y.unit or x.unit or "", y, x not in lacking) for x, y in aligned.items()
    ]


def _column(given: ColumnAlignment, shared: Quantity, how: Conversion) -> ColumnAlignment:
    return ColumnAlignment.check(
        {"to": shared.name, "to_unit": shared.unit, "categories": given.categories, **how._asdict()}
    )


def _with_columns(given: Alignment, columns: Mapping[str, ColumnAlignment]) -> Alignment:
    replaced = set(map(name_key, columns))
    kept = {x: y for x, y in given.settings.columns.items() if name_key(x) not in replaced}
    return replace(
        given, settings=given.settings.model_copy(update={"columns": {**kept, **columns}})
    )


def _listed(names: Sequence[str]) -> str:
    *first, last = dict.fromkeys(names) or [""]
    if len(first) > HANDFUL:
        first, last = first[:HANDFUL], f"{len(first) + 1 - HANDFUL} more"
    return f"{', '.join(first)} and {last}" if first else last
