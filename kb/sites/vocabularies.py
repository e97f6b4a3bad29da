"""Alignments that a site keeps as RDF: SKOS matches, or an OWL ontology."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pyoxigraph import NamedNode, RdfFormat, Triple, parse, serialize

from fourfold.grammar.errors import FourfoldError, at, quoted_list
from fourfold.inputs.files.text import read_bytes
from fourfold.ontology.vocabulary import term

_OWL = "http://www.w3.org/2002/07/owl#"
_QUDT = "http://qudt.org/schema/qudt/"
_FORMATS = {".owl": RdfFormat.RDF_XML, ".rdf": RdfFormat.RDF_XML, ".xml": RdfFormat.RDF_XML}


@dataclass(frozen=True)
class VocabularyTerm:
    own: str
    shared: str
    column: str | None = None
    """The site's column of which this is a category, if the vocabulary says."""
    narrower: bool = False
    factor: float = 1
    offset: float = 0
    unit: str = ""
    """That of the values after the factor and offset."""


class _Graph:
    def __init__(self, triples: Iterable[Triple]) -> None:
        self.triples = list(triples)
        self._values = defaultdict(list)
        for x in self.triples:
            self._values[x.subject, x.predicate].append(getattr(x.object, "value", ""))

    def first(self, iri: str, *predicates: NamedNode) -> str | None:
        found = (min(self._values.get((NamedNode(iri), x), [""])) for x in predicates)
        return next(filter(None, found), None)

    def name(self, iri: str) -> str:
        """What the data calls a thing: its notation, its label, or the end of its IRI."""
        named = self.first(iri, *map(term, ("skos:notation", "skos:prefLabel", "rdfs:label")))
        return named or unquote(re.split(r"[/#:]", iri)[-1])

    def term(self, own: str, shared: str, narrower: bool = False) -> VocabularyTerm:
        scheme = self.first(own, term("skos:inScheme"))
        scoped = scheme and self.first(scheme, term("skos:exactMatch"))
        numbers = (
            self.first(own, NamedNode(f"{_QUDT}conversion{x}")) for x in ("Multiplier", "Offset")
        )
        try:
            factor, offset = (float(x or y) for x, y in zip(numbers, (1, 0), strict=True))
        except ValueError:
            raise FourfoldError(f"the conversion of <{own}> is not a number.") from None
        column = self.name(scheme) if scheme and scoped else None
        # QUDT adds its offset before it multiplies.
        return VocabularyTerm(
            self.name(own), self.name(shared), column, narrower, factor, offset * factor
        )


def read_terms(path: Path) -> list[VocabularyTerm]:
    data = read_bytes(path)
    with at(path):
        try:
            form = _FORMATS.get(path.suffix.lower(), RdfFormat.TURTLE)
            quads = parse(data, form, base_iri="https://site.invalid/terms")
            graph = _Graph(x.triple for x in quads if x.predicate.value != f"{_OWL}imports")
        except SyntaxError as error:
            raise FourfoldError(f"this is not valid {form.name}: {error.msg}") from None
        terms = [*_matches(graph), *_classes(graph)]
        if not terms:
            raise FourfoldError(
                "it maps nothing. Use skos:exactMatch, owl:equivalentClass or rdfs:subClassOf."
            )
    return sorted(terms, key=lambda x: (x.column or "", x.own, x.shared))


def _matches(graph: _Graph) -> Iterator[VocabularyTerm]:
    """The site's concept is the subject."""
    narrower = {term("skos:exactMatch"): False, term("skos:broadMatch"): True}
    for x in graph.triples:
        if (
            x.predicate in narrower
            and isinstance(x.subject, NamedNode)
            and isinstance(x.object, NamedNode)
        ):
            yield graph.term(x.subject.value, x.object.value, narrower[x.predicate])


def _classes(graph: _Graph) -> Iterator[VocabularyTerm]:
    """Each of the ontology's own classes, with the equivalent or nearest class from elsewhere."""
    kinds = [(x.subject, x.object) for x in graph.triples if x.predicate == term("rdf:type")]
    if not any(kind == NamedNode(f"{_OWL}Class") for _, kind in kinds):
        return
    homes = [
        x.value
        for x, kind in kinds
        if kind == NamedNode(f"{_OWL}Ontology") and isinstance(x, NamedNode)
    ]
    if len(homes) != 1:
        raise FourfoldError(
            "it needs one owl:Ontology, whose IRI tells its own classes from shared ones."
        )
    home = tuple(homes[0].rstrip("/#") + joint for joint in "/#")
    for own in _reasoned(graph, homes[0]):
        wider = {
            x for x in own.ancestors() if hasattr(x, "iri") and not x.iri.startswith((*home, _OWL))
        }
        if not own.iri.startswith(home) or not wider:
            continue
        nearest = sorted((x for x in wider if wider <= x.ancestors()), key=lambda x: x.iri)
        if not nearest:
            names = quoted_list(sorted(graph.name(x.iri) for x in wider))
            raise FourfoldError(f"{graph.name(own.iri)!r} falls under {names}. Say which is meant.")
        yield graph.term(own.iri, nearest[0].iri, own not in nearest[0].ancestors())


def _reasoned(graph: _Graph, iri: str) -> list[Any]:
    """The ontology's classes, once HermiT has inferred what they are equivalent to or under."""
    try:
        import owlready2
    except ImportError:
        raise FourfoldError(
            "reading an OWL ontology needs fourfold's extra 'owl', and Java."
        ) from None
    relations = {term("rdfs:subClassOf"), NamedNode(f"{_OWL}equivalentClass")}
    named = {y for x in graph.triples if x.predicate in relations for y in (x.subject, x.object)}
    declared = (
        Triple(x, term("rdf:type"), NamedNode(f"{_OWL}Class"))
        for x in named
        if isinstance(x, NamedNode)
    )
    triples = serialize([*graph.triples, *declared], format=RdfFormat.N_TRIPLES)
    world = owlready2.World()
    world.get_ontology(iri).load(fileobj=io.BytesIO(triples or b""), format="ntriples")
    try:
        owlready2.sync_reasoner_hermit(world, debug=0)
    except owlready2.OwlReadyInconsistentOntologyError:
        raise FourfoldError("the ontology is inconsistent.") from None
    except (OSError, owlready2.OwlReadyJavaError) as error:
        cause = str(error).strip().splitlines()[-1 if isinstance(error, OSError) else 0]
        raise FourfoldError(f"the reasoner, which needs Java, failed: {cause}") from None
    if empty := [x.name for x in world.inconsistent_classes() if x is not owlready2.Nothing]:
        raise FourfoldError(f"nothing can be of the class {quoted_list(empty)}.")
    return list(world.classes())
