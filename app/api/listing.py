"""Rows of results, with their display and conversions. Every public collection is one."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from fourfold.grammar.errors import FourfoldError, pluralize
from fourfold.grammar.printing import encodable
from fourfold.reports import frame_text

if TYPE_CHECKING:
    import pandas
    import rdflib

SHOWN = 20
"""The rows of a preview: about what fits on a terminal's screen."""


class Listing(ABC):
    @abstractmethod
    def to_polars(self) -> pl.DataFrame:
        """A row for each result, with every column."""

    def to_turtle(self) -> str:
        """The results as RDF, if the ontology has terms for them."""
        raise FourfoldError("these results have no RDF. Ask for CSV or JSON.")

    def __len__(self) -> int:
        return self.to_polars().height

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self.to_polars().iter_rows(named=True)

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame({series.name: series.to_numpy() for series in self.to_polars()})

    def to_csv(self) -> str:
        return "".join(self.csv_pieces())

    def to_json(self) -> str:
        return "".join(self.json_pieces())

    def csv_pieces(self) -> Iterator[str]:
        """``to_csv`` a little at a time, so that a long list is never all in memory as text."""
        frame = self.to_polars()
        yield frame_text.to_csv(frame.clear())
        yield from (frame_text.to_csv(x, header=False) for x in frame.iter_slices())

    def json_pieces(self) -> Iterator[str]:
        yield "["
        for i, piece in enumerate(self.to_polars().iter_slices()):
            yield "," * (i > 0) + piece.write_json()[1:-1]
        yield "]"

    def to_rdflib(self) -> "rdflib.Graph":
        from rdflib import Graph

        return Graph(store="Oxigraph").parse(data=self.to_turtle(), format="ox-turtle")

    def to_text(self) -> str:
        """Every result in aligned columns, with the columns that matter most."""
        return frame_text.to_text(self._brief(self.to_polars()))

    def summary(self) -> str:
        """One line on what was found."""
        return f"{pluralize(len(self), 'result')}."

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame

    def _preview(self) -> tuple[pl.DataFrame, str]:
        cut = f" The first {SHOWN}:" if len(self) > SHOWN else ""
        return self._brief(self.to_polars().head(SHOWN)), self.summary() + cut

    def __repr__(self) -> str:
        frame, caption = self._preview()
        return f"{caption}\n{frame_text.to_text(frame)}" if len(frame) else caption

    def __str__(self) -> str:
        """What ``print`` shows, which standard output must be able to encode."""
        return encodable(repr(self), getattr(sys.stdout, "encoding", None) or "utf-8")

    def _repr_html_(self) -> str:
        return frame_text.to_html(*self._preview())
