"""Several reports side by side: for each question and pattern, every site's finding or none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from fourfold.grammar.judgements import Outcome
from fourfold.kb.procedures.base import Findings
from fourfold.kb.procedures.catalog import procedure_of
from fourfold.kb.procedures.shared.recount import IS_COUNTED
from fourfold.kb.sites.alignment import Alignment
from fourfold.kb.sites.translation import Identities, Translator
from fourfold.ontology.comparisons import RequestedAnswer
from fourfold.ontology.records import Answer, Pattern, Report

_COPIED = ("iri", "pattern", "rank", "status", "significant", "redundant")


class Source(NamedTuple):
    """One site's table of findings, as it was published and in shared terms."""

    own: Findings
    shared: Findings


@dataclass(eq=False)
class Topic:
    """One question, with the findings of the sites that ask it or have answered it."""

    question: Answer
    askers: set[int] = field(default_factory=set)
    sources: list[Source] = field(default_factory=list)
    _frames: list[pl.DataFrame] = field(default_factory=list)
    _numbers: dict[tuple[int, ...], int] = field(default_factory=dict)

    def add(
        self, site: int, answer: Answer, translator: Translator, identities: Identities
    ) -> None:
        """Line up a site's findings. Those that it was asked to count add no further pattern."""
        frames, keys = [], []
        for own in filter(None, answer.tables):
            shared = translator.table(own)
            frames.append(_cells(own, site, len(self.sources)))
            keys += identities.of_findings(shared)
            self.sources.append(Source(own, shared))
        if not frames:
            return
        cells = pl.concat(frames).with_row_index("key").sort("rank", "iri", nulls_last=True)
        numbers, in_order = self._numbers, (keys[i] for i in cells["key"].to_list())
        if isinstance(answer, RequestedAnswer):
            lines = list(map(numbers.get, in_order))
        else:
            lines = [numbers.setdefault(key, len(numbers)) for key in in_order]
        cells = cells.drop("key").with_columns(line=pl.Series(lines, dtype=pl.Int64))
        self._frames.append(cells.drop_nulls("line"))

    def __len__(self) -> int:
        return len(self._numbers)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """A row for each site's finding on each pattern.

        ``line`` numbers the patterns, and ``source`` and ``row`` say where the whole finding is.
        """
        return pl.concat(self._frames).unique(["line", "site"], keep="first", maintain_order=True)

    @cached_property
    def counted(self) -> pl.DataFrame:
        """The cells in which a pattern holds or fails, by line and site."""
        return self.cells.filter(IS_COUNTED).sort("line", "site")

    @cached_property
    def lines(self) -> pl.DataFrame:
        """A row for each pattern: how many sites have it, and its finding of the best rank."""
        best = self.cells.sort("line", "rank", nulls_last=True, maintain_order=True)
        return best.group_by("line", maintain_order=True).agg(
            pl.col("source", "row", "iri", "rank").first(),
            sites=pl.len(),
            sites_counted=IS_COUNTED.sum(),
            sites_holding=(pl.col("outcome") == Outcome.HOLDS.value).sum(),
        )

    @cached_property
    def patterns(self) -> list[Pattern]:
        """By line, the pattern in shared terms."""
        patterns = [x.shared.values("pattern") for x in self.sources]
        return [patterns[i][row] for i, row in self.lines["source", "row"].iter_rows()]


def _cells(findings: Findings, site: int, source: int) -> pl.DataFrame:
    procedure = procedure_of(findings.row_type)
    assert procedure
    columns = [*map(findings.column, _COPIED), findings.column("verdict").cast(pl.String)]
    return procedure.effect(findings).with_columns(
        *columns,
        outcome=findings.row_type.outcomes(findings),
        site=pl.lit(site, pl.Int64),
        source=pl.lit(source, pl.Int64),
        row=pl.int_range(pl.len()),
    )


def line_up(
    reports: Sequence[Report], alignments: Mapping[str, Alignment] | None = None
) -> list[Topic]:
    """The questions of some reports, each with all sites' findings.

    ``alignments`` are by the IRI of the report that they apply to. Questions are the same if they
    are of one kind and have the same criteria, and then by name. One whose name no other site uses
    joins the first such question that its site does not ask.
    """
    identities, topics = Identities(), list[Topic]()
    translators = [Translator((alignments or {}).get(x.iri, Alignment())) for x in reports]
    asked = [(i, x) for i, report in enumerate(reports) for x in report.answers if x.is_compared]
    own = [(site, x) for site, x in asked if not isinstance(x, RequestedAnswer)]
    uses = Counter((x.asked_as, x.name) for _, x in own)
    for site, answer in sorted(own, key=lambda x: uses[x[1].asked_as, x[1].name] == 1):
        free = (
            x for x in topics if x.question.asked_as == answer.asked_as and site not in x.askers
        )
        alone = uses[answer.asked_as, answer.name] == 1
        topic = next((x for x in free if alone or x.question.name == answer.name), None)
        if topic is None:
            topics.append(topic := Topic(answer))
        topic.askers.add(site)
        topic.add(site, answer, translators[site], identities)
    for site, answer in ((i, x) for i, x in asked if isinstance(x, RequestedAnswer)):
        for topic in (x for x in topics if x.question.asked_as == answer.asked_as):
            topic.add(site, answer, translators[site], identities)
    return sorted(filter(None, topics), key=lambda x: x.question.rank)
