"""Knowledge on its way between a knowledge file and BKEF."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from xml.etree.ElementTree import Element

from fourfold.api.inputs import site_name
from fourfold.grammar.errors import FourfoldError, at, pluralize
from fourfold.grammar.formulas import Item
from fourfold.kb.knowledge.items import Knowledge
from fourfold.ontology.exchange.bkef import kept_document, knowledge_text, read_lines
from fourfold.ontology.exchange.bkef_writer import write_bkef


@dataclass(frozen=True)
class KnowledgeFile:
    """Items, and the BKEF that they came from."""

    name: str
    items: list[Item]
    document: Element | None
    is_bkef: bool = False

    @classmethod
    def of_text(cls, path: Path, text: str) -> Self:
        items = list(Knowledge.parse(text.split("\n"), f"{path}, line").places)
        with at(path):
            return cls(site_name(path), items, kept_document(text))

    @classmethod
    def of_bkef(cls, path: Path, root: Element) -> Self:
        items = [x.item for x in read_lines(root).values() if x.item]
        return cls(site_name(path), items, root, is_bkef=True)

    def file(self, kind: str) -> bytes:
        if kind == "bkef":
            if not self.items and self.document is None:
                raise FourfoldError("this file has no items.")
            return write_bkef(self.items, self.name, self.document)
        if kind != "knowledge" or not self.is_bkef or self.document is None:
            raise FourfoldError(
                "BKEF and knowledge files convert into each other. Give the output a name in "
                f"{'.txt' if self.is_bkef else '.xml'}."
            )
        return knowledge_text(self.document, [*read_lines(self.document).values()]).encode()

    def summary(self, kind: str) -> str:
        items = pluralize(len(self.items), "item")
        if kind == "bkef" or self.document is None:
            return f"{items} converted."
        tags = Counter(x.tag for x in self.document.iter())
        influences, rules = tags["Influence"], tags["AssociationRule"]
        return (
            f"{pluralize(influences, 'influence')} and {pluralize(rules, 'rule')} converted: "
            f"{items}, and {influences + rules - len(self.items):,} kept as comments."
        )
