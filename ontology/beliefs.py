"""Who holds an item of knowledge, and how it has fared. ``terms/beliefs.ttl`` defines each term."""

from datetime import datetime
from typing import Annotated

from fourfold.grammar.judgements import Verdict
from fourfold.ontology.editions import Period
from fourfold.ontology.resources import Figure, Iri, Resource, record


@record("prov:Agent")
class Agent(Resource):
    label: Annotated[str, "rdfs:label"]


@record("ff:Retraction", "prov:Activity")
class RetractionRecord(Resource):
    reason: Annotated[str, "skos:note"]
    source: Annotated[Agent | None, "prov:wasAssociatedWith"] = None
    date: Annotated[datetime | None, "prov:endedAtTime"] = None


@record("ff:Trial")
class ItemTrial(Resource):
    """The verdict of one edition on an item. Its rank is that edition's number."""

    rank: Annotated[int, "ff:rank", Figure.EXACT]
    year: Annotated[int, "ff:year", Figure.EXACT]
    verdict: Annotated[Verdict, "ff:trialVerdict"]
    contradicts: Annotated[bool, "ff:contradicts"]
    brief: Annotated[str | None, "rdfs:comment"] = None
    period: Annotated[Period | None, "dcterms:temporal"] = None
    tau: Annotated[float | None, "ff:trialTau"] = None
    error: Annotated[float | None, "ff:trialError"] = None
    z: Annotated[float | None, "ff:zScore"] = None
    plain_z: Annotated[float | None, "ff:plainZScore"] = None


@record("ff:PooledEvidence")
class PooledEvidence(Resource):
    """Several trials of an item that share no rows, taken together."""

    pattern: Annotated[Iri, "ff:evidenceOn"]
    trials: Annotated[tuple[Iri, ...], "ff:pools"]
    verdict: Annotated[Verdict, "ff:pooledVerdict"]
    tau: Annotated[float, "ff:pooledTau"]
    tau_low: Annotated[float, "ff:pooledTauLow"]
    tau_high: Annotated[float, "ff:pooledTauHigh"]
    p_value: Annotated[float, "ff:pooledP"]
    varies: Annotated[bool, "ff:strengthVaries"]
