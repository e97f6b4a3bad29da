"""The layers of a knowledge base, such as a company's, a kind of machine's and a site's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fourfold.grammar.errors import at
from fourfold.grammar.formulas import Inclusion, Item, Retraction
from fourfold.grammar.parser import parse_statement


@dataclass(frozen=True)
class Layer:
    """A knowledge file, the lines that a study holds itself, or the items of a published report."""

    name: str
    """What reports call it. It gives no path away."""
    text: str = field(repr=False)
    origin: str
    """What stands before the number of a line in a message."""
    file: Path | None = None
    site: str | None = None
    """The one site that it is for. Without one, it is for all."""
    is_included: bool = False
    """If so, it serves other data too, and an item that this data cannot test is no mistake."""
    is_published: bool = False
    """Whether it comes from an address or a report, and so cannot be changed here."""
    report: str | None = None
    """The IRI of the report that it was taken from."""

    def lines(self) -> Iterator[tuple[str, Item | Retraction | Inclusion]]:
        """The place of each line, and what it says."""
        for number, line in enumerate(self.text.split("\n"), 1):
            if line.strip() and not line.lstrip().startswith("#"):
                with at(place := f"{self.origin} {number}"):
                    said = parse_statement(line)
                yield place, said


@dataclass(frozen=True)
class Statement:
    """An item as it was written, with its place, and what has become of it. Its text is the
    place."""

    item: Item
    place: str
    layer: Layer
    breadth: int = 0
    """How many layers are narrower than its own."""
    bound: tuple[Item, ...] = ()
    """The item in the terms of a table, as far as that is known."""
    retraction: Item | None = None
    overruled_by: "Statement | None" = None
    obstacle: str | None = None
    """Why the data cannot test it."""

    def __str__(self) -> str:
        return self.place

    @property
    def is_in_force(self) -> bool:
        return not (self.retraction or self.overruled_by)
