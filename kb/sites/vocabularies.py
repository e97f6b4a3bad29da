"""Alignments that a site keeps as RDF: SKOS matches, or an OWL ontology."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf, isfinite, nan
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from pyoxigraph import NamedNode, RdfFormat, Triple, serialize

from fourfold.grammar.errors import FourfoldError, at, quoted_list
from fourfold.grammar.schema import name_key
from fourfold.grammar.units import Conversion, conversion, symbol, to_si
from fourfold.ontology.rdf_files import read_rdf
from fourfold.ontology.vocabulary import term
from fourfold.runtime.progress import log

_OWL = "http://www.w3.org/2002/07/owl#"
_QUDT = "http://qudt.org/schema/qudt/"
_LABELS = "skos:prefLabel", "rdfs:label"
_HAS_UNIT = f"{_QUDT}hasUnit", f"{_QUDT}unit", "https://brickschema.org/schema/Brick#hasUnit"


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
    to_unit: str | None = None
    is_synonym: bool = False
    """Whether it is only a further name of the same thing, as in another language."""


class _Match(NamedTuple):
    own: str
    shared: str
    narrower: bool = False

    @property
    def turned(self) -> "_Match":
        return _Match(self.shared, self.own)


class _Graph:
    def __init__(self, triples: Iterable[Triple]) -> None:
        self.triples = list(triples)
        self._values = defaultdict[tuple[str, NamedNode], list[Any]](list)
        for x in (x for x in self.triples if not isinstance(x.object, Triple)):
            self._values[getattr(x.subject, "value", ""), x.predicate].append(x.object)

    def first(self, iri: str, *predicates: str) -> str:
        found = (y.value for x in predicates for y in self._values[iri, NamedNode(x)])
        return min(found, default="")

    def names(self, iri: str) -> list[str]:
        """All that a thing is called. The first is the same wherever the file is read.

        That is its notation, a label in no language or in English, its only label, or else the end
        of its IRI.
        """
        notations, labels, others = (
            [y for x in own for y in sorted(self._values[iri, term(x)], key=str)]
            for own in (["skos:notation"], _LABELS, ["skos:altLabel", "skos:hiddenLabel"])
        )
        tags = ((x, getattr(x, "language", None) or "") for x in labels)
        usual = [
            x for x, tag in sorted(tags, key=lambda x: x[1]) if tag.split("-")[0] in ("", "en")
        ]
        first = [x.value for x in (*notations, *(usual or labels * (len(labels) == 1)))]
        end = [unquote(re.split(r"[/#:]", iri)[-1])] * (not notations)
        return list(
            filter(None, dict.fromkeys([*first, *end, *(x.value for x in labels + others)]))
        )

    def name(self, iri: str) -> str:
        return next(iter(self.names(iri)), iri)

    def terms(self, matches: Sequence[_Match]) -> tuple[VocabularyTerm, ...]:
        """A term for each name of each of the site's things, and of the shared ones."""
        matched, found = {x.own for x in matches}, list[VocabularyTerm]()
        for own, shared, narrower in matches:
            scheme = self.first(own, term("skos:inScheme").value)
            columns = self.names(scheme) if scheme in matched else [None]
            name, (how, unit, to_unit) = self.name(shared), self._conversion(own, shared)
            for column, (i, text) in product(columns, enumerate(self.names(own))):
                found.append(
                    VocabularyTerm(text, name, column, narrower, *how, unit, to_unit, i > 0)
                )
            for column, text in product(columns, self.names(shared)[1:]):
                found.append(VocabularyTerm(text, name, column, is_synonym=True))
        found.sort(key=lambda x: (x.is_synonym, not (x.unit or x.to_unit), x.narrower, x.shared))
        distinct = {(x.column or "", name_key(x.own)): x for x in reversed(found)}
        return tuple(distinct[x] for x in sorted(distinct))

    def _conversion(self, own: str, shared: str) -> tuple[Conversion, str, str | None]:
        """From one thing's values to the other's, and the units that they state.

        QUDT's multiplier and offset lead to the SI unit, so those of the target are undone.
        """
        units = [self.first(x, *_HAS_UNIT) for x in (own, shared)]
        source, target = (
            self._to_si(x) or self._to_si(y) for x, y in zip((own, shared), units, strict=True)
        )
        unit, to_unit = map(symbol, units)
        if unit and to_unit and (how := conversion(unit, to_unit)):
            return how, unit, to_unit
        if not source and (unit or not target):  # Unless it has a unit, its values are in SI.
            source = to_si(unit) if target else None
            if not source:
                return Conversion(), unit, None
        target = target or (to_si(to_unit) if to_unit else None) or Conversion()
        return (source or Conversion()).then(target.inverse), unit, to_unit or None

    def _to_si(self, iri: str) -> Conversion | None:
        texts = [self.first(iri, f"{_QUDT}conversion{x}") for x in ("Multiplier", "Offset")]
        try:
            factor, offset = float(texts[0] or 1), float(texts[1] or 0)
        except ValueError:
            factor = offset = nan
        if not (0 < factor < inf and isfinite(offset)):
            raise FourfoldError(f"the conversion of <{iri}> needs a multiplier above 0.")
        return Conversion(factor, offset * factor) if any(texts) else None  # QUDT adds first.


def read_terms(path: Path) -> tuple[tuple[VocabularyTerm, ...], tuple[VocabularyTerm, ...]]:
    """The terms of a file, and those that it has if the site's are on the other side."""
    graph = _Graph(x for x in read_rdf(path) if x.predicate.value != f"{_OWL}imports")
    with at(path):
        matches, classes = _matches(graph, path), list(_classes(graph))
        if not matches and not classes:
            raise FourfoldError(
                "it maps nothing. Use skos:exactMatch, owl:equivalentClass or rdfs:subClassOf."
            )
        may_turn = not classes and not any(x.narrower for x in matches)
        return graph.terms(matches + classes), graph.terms([x.turned for x in matches] * may_turn)


def _matches(graph: _Graph, path: Path) -> list[_Match]:
    """The site's namespace is the one that is mostly the subject, or the narrower side."""
    found, votes = list[_Match](), Counter[str]()
    for one, link, other in graph.triples:
        if isinstance(one, NamedNode) and isinstance(other, NamedNode):
            if link in (term("skos:exactMatch"), term("skos:broadMatch")):
                found.append(_Match(one.value, other.value, link == term("skos:broadMatch")))
            elif link == term("skos:narrowMatch"):
                found.append(_Match(other.value, one.value, True))
    for i, x in enumerate(found):
        weight = 3 if i == 0 else 2  # The first settles a tie.
        votes.update({_namespace(x.own): weight})
        votes.subtract({_namespace(x.shared): weight})
    kept = []
    for x in found:
        if votes[_namespace(x.own)] >= votes[_namespace(x.shared)]:
            kept.append(x)
        elif not x.narrower:
            kept.append(x.turned)
        else:
            told = "%s: %r is wider than the shared %r, and so cannot be mapped to it."
            log.warning(told, path, graph.name(x.shared), graph.name(x.own))
    return list(dict.fromkeys(kept))


def _namespace(iri: str) -> str:
    return re.sub(r"[^/#:]*$", "", iri)


def _classes(graph: _Graph) -> Iterator[_Match]:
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
    for own in reasoned(graph.triples, homes[0]):
        wider = {
            x for x in own.ancestors() if hasattr(x, "iri") and not x.iri.startswith((*home, _OWL))
        }
        if not own.iri.startswith(home) or not wider:
            continue
        nearest = sorted((x for x in wider if wider <= x.ancestors()), key=lambda x: x.iri)
        if not nearest:
            names = quoted_list(sorted(graph.name(x.iri) for x in wider))
            raise FourfoldError(f"{graph.name(own.iri)!r} falls under {names}. Say which is meant.")
        yield _Match(own.iri, nearest[0].iri, own not in nearest[0].ancestors())


def reasoned(triples: Sequence[Triple], iri: str = "https://site.invalid/terms") -> list[Any]:
    """The ontology's classes, once HermiT has inferred what they are equivalent to or under."""
    try:
        import owlready2
    except ImportError:
        raise FourfoldError(
            "reading an OWL ontology needs fourfold's extra 'owl', and Java."
        ) from None
    relations = {term("rdfs:subClassOf"), NamedNode(f"{_OWL}equivalentClass")}
    named = {y for x in triples if x.predicate in relations for y in (x.subject, x.object)}
    declared = (
        Triple(x, term("rdf:type"), NamedNode(f"{_OWL}Class"))
        for x in named
        if isinstance(x, NamedNode)
    )
    stated = (x for x in triples if x.predicate.value != f"{_OWL}imports")
    text = serialize([*stated, *declared], format=RdfFormat.N_TRIPLES)
    world = owlready2.World()
    world.get_ontology(iri).load(fileobj=io.BytesIO(text or b""), format="ntriples")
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
