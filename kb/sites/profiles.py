"""Data as a report describes it: counts by category, and no more."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.errors import quoted_list
from fourfold.grammar.units import qudt_iri
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.filtering.imported_rules import Margins
from fourfold.kb.procedures.shared.asset_records import AssetRecords
from fourfold.kb.procedures.shared.merge_bins import bin_words, merge_small
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.cases import cases_of_classes
from fourfold.miners.statistics.sample_size import (
    dependence_sentence,
    effective_rows,
    standstill_sentence,
    standstill_spells,
)
from fourfold.ontology.formulas import FormulaRecords
from fourfold.ontology.iris import segment
from fourfold.ontology.records import Bin, ClassNote, DataSet, Profile, StandstillRecord
from fourfold.ontology.resources import Iri


def data_set(
    iri: str,
    site: Site,
    noun: str,
    formulas: FormulaRecords,
    least: int,
    told: Callable[[int], int],
) -> DataSet:
    """The description of a site's data, in which every bin has at least so many rows.

    ``told`` gives a count as a sentence may state it.
    """
    table, log = site.table, site.log
    described = DataSet(
        iri=iri, label=site.name, rows=len(log), noun="events", features=tuple(site.features)
    )
    described = replace(described, alignment=site.alignment)
    if site.assets:
        cases = dict(zip(log.classes, cases_of_classes(log).tolist(), strict=True))
        described = replace(described, **AssetRecords(site.assets, iri).fields(site, least, cases))
    if table.rows or not site.has_log:
        listed, items = table.described(least), len(table.schema)
        profiles = (_profile(iri, i, x, table, formulas, least) for i, x in enumerate(listed, 1))
        partly = f"Of {items:,} items, the {len(listed)} commonest are described."
        described = replace(
            described,
            rows=table.rows,
            noun=noun,
            **_dependence(iri, table, noun, formulas, told),
            # A profile without bins says that values are missing, not that a file has no counts.
            profiles=tuple(x for x in profiles if x.bins or not isinstance(table, Margins)),
            notes=tuple(f"The column {x} was left out: {why}." for x, why in table.left_out.items())
            + (partly,) * (len(listed) < items)
            + tuple(_imputation(site)),
        )
    if not site.has_log:
        return described
    return replace(
        described,
        events=len(log),
        event_classes=len(log.classes),
        sequences=len(log.sequences),
        in_seconds=log.in_seconds,
        class_notes=tuple(
            ClassNote(iri=f"{iri}/class/{segment(x)}", name=x, label=log.details.descriptions[x])
            for x, count in zip(log.classes, cases_of_classes(log), strict=True)
            if count >= least and x in log.details.descriptions
        ),
        notes=(*described.notes, *(x.text(told) for x in log.notes)),
    )


def _imputation(site: Site) -> Iterator[str]:
    if site.imputed:
        yield (
            f"One to four rows lack {quoted_list(site.imputed)}. So that they cannot be singled "
            "out, this report counts each with the value of the row before it."
        )


def _dependence(
    iri: str, table: Table, noun: str, formulas: FormulaRecords, told: Callable[[int], int]
) -> dict[str, Any]:
    """The fields that say how the rows hang together. They name no row and no time."""
    still = table.standstill
    return {
        "dependence": dependence_sentence(table.running, noun, told),
        "effective_rows": effective_rows(table.running),
        "standstill": still
        and StandstillRecord(
            iri=f"{iri}/standstill",
            label=standstill_sentence(table, noun, told),
            rows=int(still.rows.sum()),
            spells=len(standstill_spells(table)),
            about=tuple(map(formulas.attribute, still.sensors)),
        ),
    }


def _profile(
    data: str, rank: int, attribute: Attribute, table: Table, formulas: FormulaRecords, least: int
) -> Profile:
    iri, counts = f"{data}/{segment(attribute.name)}", table.frequencies(attribute.name).tolist()
    bins = tuple(
        Bin(
            iri=f"{iri}/{i}",
            label=bin_words(attribute, x, counts, least),
            rank=i,
            rows=sum(counts[j] for j in x),
        )
        for i, x in enumerate(merge_small(counts, least, attribute.graded), 1)
    )
    record, codes = formulas.attribute(attribute.name), tuple(sorted(set(attribute.missing)))
    return Profile(
        iri=iri,
        attribute=record,
        rank=rank,
        scale=attribute.scale.value,
        bins=bins,
        missing_codes=codes,
        unit=record.unit,
        unit_iri=Iri(known) if record.unit and (known := qudt_iri(record.unit)) else None,
        cuts=" ".join(map(repr, map(float, attribute.cuts)))
        if len(bins) > 1 and attribute.cuts
        else None,
    )
