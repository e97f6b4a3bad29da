"""The records of an analyst's summary. ``terms/summaries.ttl`` defines each term."""

from typing import Annotated

from fourfold.grammar.judgements import Change
from fourfold.ontology.resources import Figure, Iri, Resource, record
from fourfold.ontology.vocabulary import PREFIXES


@record("oa:TextualBody")
class Passage(Resource):
    text: Annotated[str, "rdf:value"]
    media_type: Annotated[str, "dc:format"] = "text/markdown"


@record("ff:Citation", "oa:Annotation")
class Citation(Resource):
    """What a summary says of one finding, as a Web Annotation on it."""

    rank: Annotated[int, "ff:rank", Figure.EXACT]
    body: Annotated[Passage, "oa:hasBody"]
    target: Annotated[Iri, "oa:hasTarget"]
    """The finding, or the report itself if it has none."""
    motivation: Annotated[Iri, "oa:motivatedBy"] = Iri(f"{PREFIXES['oa']}commenting")
    formula: Annotated[str | None, "ff:citedFormula"] = None
    """None if no edition has published a finding on it."""
    cited_in: Annotated[int | None, "ff:citedIn", Figure.EXACT] = None
    change: Annotated[Change | None, "ff:sinceCited"] = None
    wording_then: Annotated[str | None, "ff:wordingWhenCited"] = None
    evidence_then: Annotated[str | None, "ff:evidenceWhenCited"] = None

    @property
    def has_lapsed(self) -> bool:
        return self.change in (Change.GONE, Change.REVERSED)


@record("ff:Summary")
class SummaryRecord(Resource):
    text: Annotated[str, "ff:markdown"]
    is_for_all: Annotated[bool, "ff:isForAllSites"]
    citations: Annotated[tuple[Citation, ...], "ff:citation"] = ()
