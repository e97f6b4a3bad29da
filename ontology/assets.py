"""The records of an asset model. ``terms/assets.ttl`` defines each term.

They may have the user's own IRIs. So they link by IRI, and say nothing with the properties that
pages and queries read from other records.
"""

from typing import Annotated

from fourfold.grammar.schema import name_key
from fourfold.ontology.iris import segment
from fourfold.ontology.resources import Iri, Resource, record
from fourfold.ontology.vocabulary import SHARED

Name = Annotated[str, "skos:prefLabel"]


@record("ff:TagClass")
class TagClassRecord(Resource):
    name: Name
    wider: Annotated[tuple[Iri, ...], "ff:widerClass"] = ()


@record("ff:Asset")
class AssetRecord(Resource):
    name: Name
    part_of: Annotated[tuple[Iri, ...], "ff:partOf"] = ()
    fed_by: Annotated[tuple[Iri, ...], "ff:fedBy"] = ()


@record("ff:Tag")
class TagRecord(Resource):
    name: Name
    read_as: Annotated[tuple[Iri, ...], "ff:readAs"] = ()
    classes: Annotated[tuple[Iri, ...], "ff:tagClass"] = ()
    assets: Annotated[tuple[Iri, ...], "ff:onAsset"] = ()
    unit: Annotated[str | None, "ff:tagUnit"] = None


ASSET_RECORDS = TagClassRecord, AssetRecord, TagRecord


def tag_class_iri(name: str) -> str:
    """That of a class which the user gave no IRI. It is the same at every site."""
    return f"{SHARED}tag-class/{segment(name_key(name))}"
