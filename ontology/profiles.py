"""Data as a report describes it: counts by category, and no more."""

from collections.abc import Sequence
from dataclasses import replace

from fourfold.grammar.attributes import Attribute, Scale, span
from fourfold.grammar.formulas import Literal
from fourfold.grammar.sentences import value_words
from fourfold.inputs.logs.log import Log
from fourfold.inputs.tables.table import Table
from fourfold.ontology.patterns import Patterns, segment
from fourfold.ontology.privacy import SMALLEST_GROUP, merge_small
from fourfold.ontology.records import Bin, DataSet, Profile


def data_set(
    iri: str, name: str, table: Table, patterns: Patterns, noun: str, features: Sequence[str]
) -> DataSet:
    profiles = []
    for rank, attribute in enumerate(table.schema, 1):
        own = f"{iri}/{segment(attribute.name)}"
        counts = table.frequencies(attribute.name).tolist()
        bins = tuple(
            Bin(
                iri=f"{own}/{i}",
                label=_words(attribute, x, counts),
                rank=i,
                rows=sum(counts[j] for j in x),
            )
            for i, x in enumerate(merge_small(counts, attribute.graded), 1)
        )
        record = patterns.attribute(attribute.name)
        profiles.append(
            Profile(iri=own, attribute=record, rank=rank, scale=attribute.scale.value, bins=bins)
        )
    return DataSet(
        iri=iri,
        label=name,
        rows=table.rows,
        noun=noun,
        features=tuple(dict.fromkeys(features)),
        profiles=tuple(profiles),
        notes=tuple(f"The column {x} was left out: {why}." for x, why in table.left_out.items()),
    )


def with_log(described: DataSet, log: Log) -> DataSet:
    if not described.rows:
        described = replace(described, rows=len(log), noun="events", profiles=(), notes=())
    return replace(
        described,
        events=len(log),
        event_classes=len(log.classes),
        sequences=len(log.sequences),
        in_seconds=log.in_seconds,
        notes=(*described.notes, *log.notes),
    )


def _words(attribute: Attribute, group: list[int], counts: list[int]) -> str:
    """What a group of categories is called. The label of a rare category is not given away."""
    if attribute.scale is Scale.BINNED:
        mask = span(group[0], group[-1] + 1)
        if mask == attribute.everything:
            return "any value"
        literal = attribute.literal(mask)
        assert isinstance(literal, Literal)
        return value_words(attribute, literal.coefficient)
    common = [attribute.categories[i] for i in group if counts[i] >= SMALLEST_GROUP]
    if not common:
        return "rarer values"
    return value_words(attribute, tuple(common)) + " and rarer values" * (len(common) < len(group))
