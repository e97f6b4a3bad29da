"""An asset model from RDF: Brick, SOSA, or plain RDFS, OWL and SKOS.

Properties are known by their local names, which Brick's versions and its neighbours share.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from math import inf
from pathlib import Path

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from fourfold.grammar.errors import at
from fourfold.inputs.assets.model import Asset, AssetModel, Tag, TagClass, closure
from fourfold.inputs.assets.tag_lists import local_name
from fourfold.inputs.logs.details import class_words
from fourfold.kb.sites.vocabularies import reasoned
from fourfold.ontology.rdf_files import read_rdf
from fourfold.ontology.vocabulary import term

_PROPERTIES = {
    "on": ("isPointOf isHostedBy isPropertyOf", "hasPoint hosts hasProperty"),
    "part": ("isPartOf partOf", "hasPart hasSubSystem"),
    "place": ("hasLocation locatedIn", "isLocationOf"),
    "fed": ("isFedBy", "feeds"),
    "type": ("type", ""),
    "measures": ("observes hasQuantityKind", "isObservedBy"),
    "wider": ("subClassOf broader broadMatch broaderTransitive", "narrower narrowMatch"),
    "same": ("equivalentClass exactMatch", "equivalentClass exactMatch"),
    "unit": ("hasUnit unit", ""),
    "name": ("prefLabel label", ""),
    "code": ("notation altLabel hiddenLabel identifier", ""),
    "description": ("comment description definition", ""),
}
"""For each relation, the properties that state it, and those that state its inverse."""

_DECLARING = {"Class", "Concept"}
_STANDARD = ("http://www.w3.org/", "http://qudt.org/schema/")
"""The classes there, such as owl:Class and sosa:Sensor, do not say what a tag measures."""


class _Graph:
    def __init__(self, triples: Iterable[Triple]) -> None:
        forwards, backwards = (
            {y: x for x, own in _PROPERTIES.items() for y in own[i].split()} for i in (0, 1)
        )
        self._values = defaultdict[tuple[str, str], list[str]](list)
        self.order: dict[str, int] = {}
        """The position at which each resource is first described."""
        names = cache(local_name)
        for subject, predicate, value in sorted(triples, key=_language_order):
            if not isinstance(subject, NamedNode) or not isinstance(value, NamedNode | Literal):
                continue
            self.order.setdefault(subject.value, len(self.order))
            own, is_text = names(predicate.value), isinstance(value, Literal)
            role = forwards.get(own)
            if role and (role == "unit" or is_text == (role in ("name", "code", "description"))):
                self._values[subject.value, role].append(value.value)
            if not is_text and (role := backwards.get(own)):
                self._values[value.value, role].append(subject.value)

    def get(self, iri: str, *roles: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(y for x in roles for y in self._values.get((iri, x), ())))

    def having(self, *roles: str) -> list[str]:
        return list(dict.fromkeys(iri for iri, role in self._values if role in roles))

    def kinds(self, iri: str, *roles: str) -> tuple[str, ...]:
        return tuple(x for x in self.get(iri, *roles) if not x.startswith(_STANDARD))

    def names(self, iri: str) -> tuple[str, ...]:
        """A resource's labels, then the end of its IRI, and then its notations."""
        return tuple(
            dict.fromkeys([*self.get(iri, "name"), local_name(iri), *self.get(iri, "code")])
        )


def _language_order(triple: Triple) -> bool:
    """Labels without a language, and English ones, come first."""
    return not (getattr(triple.object, "language", None) or "en").startswith("en")


def read_asset_graphs(paths: Sequence[Path]) -> AssetModel:
    """The model in some files, in which any resource may turn out to be a tag.

    Of equivalent classes, that which is described first gives its name to all.
    """
    triples = [x for path in paths for x in read_rdf(path)]
    if any(map(_defines_a_class, triples)):
        with at(paths[0]):
            triples += _inferred(triples)
    graph = _Graph(triples)
    placed = graph.having("on", "part", "place", "fed")
    holders = [y for x in placed for y in graph.get(x, "on", "part", "place", "fed")]
    assets = {x: _asset(x, graph) for x in (*placed, *holders)}
    things = [x for x in graph.having("type", "measures") if _measured(x, graph)]
    things = list(dict.fromkeys([*things, *graph.having("on", "part", "place")]))
    related = graph.having("wider", "same")
    related += [
        x for x in graph.having("type") if _DECLARING & set(map(local_name, graph.get(x, "type")))
    ]
    keys = [*(y for x in things for y in _measured(x, graph)), *related]
    keys = list(chain(*closure(keys, lambda x: graph.kinds(x, "wider", "same"))))

    @cache
    def first(iri: str) -> str:
        alike = chain(*closure([iri], lambda x: graph.get(x, "same")))
        return min(alike, key=lambda x: (graph.order.get(x, inf), x))

    classes = {x: _class(x, graph) for x in sorted(keys, key=lambda x: first(x) != x)}
    tags = [_tag(x, _measured(x, graph) or graph.kinds(x, "wider"), graph) for x in things]
    tags += [replace(_tag(x, (x,), graph), iri="") for x in keys]
    model = AssetModel((), assets, classes)

    def narrowest_first(tag: Tag) -> Tag:
        def depth(key: str) -> int:
            return -len(model.classes_of(Tag("", classes=(key,))))

        own = dict.fromkeys(first(x) for x in tag.classes if x in classes)
        return replace(tag, classes=tuple(sorted(own, key=depth) if len(own) > 1 else own))

    return replace(model, tags=tuple(map(narrowest_first, tags)))


def _measured(iri: str, graph: _Graph) -> tuple[str, ...]:
    """The classes of a tag: its types, and those of the property that it observes, or that."""
    observed = (graph.kinds(x, "type") or (x,) for x in graph.get(iri, "measures"))
    return (*chain(*observed), *graph.kinds(iri, "type"))


def _tag(iri: str, classes: tuple[str, ...], graph: _Graph) -> Tag:
    (name, *others), about = graph.names(iri), (iri, *graph.get(iri, "measures"))
    features = tuple(y for x in about[1:] for y in graph.get(x, "on"))
    assets = features or graph.get(iri, "on", "part") or graph.get(iri, "place")
    unit = next((y for x in about for y in graph.get(x, "unit")), "")
    description = next(iter(graph.get(iri, "description")), "")
    return Tag(name, assets, classes, unit, description, tuple(others), iri)


def _asset(iri: str, graph: _Graph) -> Asset:
    kind = next((class_words(graph.names(x)[0]) for x in graph.kinds(iri, "type")), "")
    wholes = graph.get(iri, "part", "on", "place")
    return Asset(graph.names(iri)[0], wholes, graph.get(iri, "fed"), kind, iri)


def _class(iri: str, graph: _Graph) -> TagClass:
    name, *others = graph.names(iri)
    wider = tuple(x for x in graph.kinds(iri, "wider", "same") if x != iri)
    return TagClass(class_words(name), wider, tuple(others), iri)


def _defines_a_class(triple: Triple) -> bool:
    """Whether it equates a class with a description, which only a reasoner can apply."""
    is_equation = local_name(triple.predicate.value) == "equivalentClass"
    return is_equation and BlankNode in (type(triple.subject), type(triple.object))


def _inferred(triples: Sequence[Triple]) -> Iterator[Triple]:
    """The subclasses and the members of each class, as HermiT finds them."""
    for own in reasoned(triples):
        node = NamedNode(own.iri)
        for wider in (x for x in own.ancestors() if hasattr(x, "iri")):
            yield Triple(node, term("rdfs:subClassOf"), NamedNode(wider.iri))
        for member in own.instances():
            yield Triple(NamedNode(member.iri), term("rdf:type"), node)
