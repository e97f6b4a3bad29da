"""Several reports side by side: for each question and pattern, every site's finding or none."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Outcome
from fourfold.grammar.schema import name_key
from fourfold.kb.procedures.abilities import comparable
from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.procedures.shared.recount import IS_COUNTED
from fourfold.kb.sites.alignment import Alignment, label_key
from fourfold.kb.sites.panel import panel
from fourfold.kb.sites.translation import Identities, Translator
from fourfold.ontology.comparisons import RequestedAnswer
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.records import Answer, Pattern, Report

_JUDGED = ("rank", "status", "significant", "redundant")
_PLACE = ("line", "site")


class SiteFindings(NamedTuple):
    """One site's table of findings, as it was published and in shared terms."""

    site: int
    own: Findings
    shared: Findings
    lines: list[int | None]
    """The number of each finding's pattern, if a site that asks the question has found that."""


@dataclass(eq=False)
class Topic:
    """One question across sites, with the findings of those that ask it or have answered it."""

    question: Answer
    targets: frozenset[str] | None
    """In shared terms, or None if the report is too old to say."""
    sites: int
    askers: set[int] = field(default_factory=set)
    sources: list[SiteFindings] = field(default_factory=list)
    _numbers: dict[tuple[int, ...], int] = field(default_factory=dict)

    def add(
        self,
        site: int,
        answer: Answer,
        translator: Translator,
        identities: Identities,
        *,
        asks: bool,
    ) -> None:
        """Line up a site's findings. Unless it ``asks`` this question, they add no pattern."""
        numbers = self._numbers
        for own in filter(None, answer.tables):
            keys = identities.of_findings(shared := translator.table(own))
            if asks:
                for key in keys:
                    numbers.setdefault(key, len(numbers))
            self.sources.append(SiteFindings(site, own, shared, list(map(numbers.get, keys))))

    def __len__(self) -> int:
        return len(self._numbers)

    @cached_property
    def findings(self) -> pl.DataFrame:
        """A row for each finding, with its effect, and whether it was counted as the others were.

        ``line`` numbers the patterns, and ``source`` and ``row`` say where the whole finding is.
        """
        by_class = defaultdict(list)
        for i, source in enumerate(self.sources):
            by_class[source.own.row_type].append(i)
        frames = [_findings([self.sources[i] for i in x], x) for x in by_class.values()]
        found = pl.concat(frames, how="diagonal_relaxed").drop_nulls("line").sort("source", "row")
        if found["terms"].null_count() == len(found):
            return found.with_columns(alike=True)
        sharing = pl.col("site").n_unique().over("line", "terms")
        order = [-sharing.cast(pl.Int64), pl.col("p_value").fill_null(1), "rank", "iri"]
        usual = pl.col("terms").sort_by(order, nulls_last=True).drop_nulls().first().over("line")
        return found.with_columns(alike=(pl.col("terms") == usual).fill_null(True))

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The finding that stands for each site on each pattern.

        One that was counted in other terms than the pattern's has no effect to compare.
        """
        found = self.findings
        if found["alike"].all():
            return found.unique(_PLACE, keep="first", maintain_order=True)
        found = found.with_columns(
            pl.col(*_JUDGED).drop_nulls().first().over(_PLACE),
            pl.when("alike").then(pl.col("effect", "error", "rate", "pooled_as")),
        )
        found = found.sort(~IS_COUNTED, ~pl.col("alike"), maintain_order=True)
        return found.unique(_PLACE, keep="first", maintain_order=True)

    @cached_property
    def counted(self) -> pl.DataFrame:
        """The cells in which a pattern holds or fails, by line and site."""
        return self.cells.filter(IS_COUNTED).sort("line", "site")

    @cached_property
    def lines(self) -> pl.DataFrame:
        """A row for each pattern: its best finding, and the sites that have it in its terms."""
        found = self.findings.filter("alike")
        best = found.sort("line", "rank", nulls_last=True, maintain_order=True)
        lines = best.group_by("line", maintain_order=True).agg(
            pl.col("source", "row", "iri", "rank").first(), having=pl.col("site").unique().sort()
        )
        tallies = self.cells.group_by("line").agg(
            sites_counted=IS_COUNTED.sum(),
            sites_holding=(pl.col("outcome") == Outcome.HOLDS.value).sum(),
        )
        lines = lines.with_columns(sites=pl.col("having").list.len())
        return lines.join(tallies, "line", maintain_order="left")

    @cached_property
    def panel(self) -> list[int]:
        """The lines that every site should count, the most wanted first."""
        own = [x for x in self.sources if x.site in self.askers]
        places = panel([x.shared for x in own], [x.lines for x in own], self.sites)
        return [line for i, row in places if (line := own[i].lines[row]) is not None]

    @cached_property
    def patterns(self) -> list[Pattern]:
        """By line, the pattern in shared terms."""
        rows = self.lines["source", "row"].rows()
        patterns = {i: self.sources[i].shared.values("pattern") for i in {i for i, _ in rows}}
        return [patterns[i][row] for i, row in rows]


def _findings(sources: Sequence[SiteFindings], numbers: Sequence[int]) -> pl.DataFrame:
    """The rows of some sources of one class of findings."""
    findings = FindingTable.concat([x.own for x in sources])
    procedure, lengths = comparable(findings.row_type), [len(x.own) for x in sources]
    assert procedure
    known = dict[Hashable, int]()
    terms = (y for x in sources for y in findings.row_type.terms(x.shared))
    return procedure.effect(findings).with_columns(
        *map(findings.column, ("iri", "pattern", "p_value", *_JUDGED)),
        findings.column("verdict").cast(pl.String),
        outcome=findings.row_type.outcomes(findings),
        terms=pl.Series(
            [known.setdefault(x, len(known)) if x else None for x in terms], dtype=pl.Int64
        ),
        line=pl.Series([y for x in sources for y in x.lines], dtype=pl.Int64),
        site=np.repeat([x.site for x in sources], lengths),
        source=np.repeat(numbers, lengths),
        row=np.concatenate(list(map(np.arange, lengths))),
    )


def line_up(
    reports: Sequence[Report], alignments: Mapping[str, Alignment] | None = None
) -> list[Topic]:
    """The questions of some reports, each with all sites' findings.

    ``alignments`` are by the IRI of the report that they apply to. Questions are the same if they
    are of one kind and have the same criteria and targets, and then by name. One whose name no
    other site uses joins the first such question that its site does not ask.
    """
    identities, topics = Identities(), list[Topic]()
    aligned = [(alignments or {}).get(x.iri, Alignment()) for x in reports]
    translators = list(map(Translator, aligned))
    asked = [(i, x) for i, report in enumerate(reports) for x in report.answers if x.is_compared]
    own = [(site, x) for site, x in asked if not isinstance(x, RequestedAnswer)]
    uses = Counter((x.asked_as, x.name) for _, x in own)
    for site, answer in sorted(own, key=lambda x: uses[x[1].asked_as, x[1].name] == 1):
        targets = _targets(answer, aligned[site]) if reports[site].disclosure else None
        free = [x for x in topics if site not in x.askers and _asks_the_same(x, answer, targets)]
        named = [x for x in free if x.question.name == answer.name]
        alone = uses[answer.asked_as, answer.name] == 1
        topic = next(iter(named or (free if alone else ())), None)
        if topic is None:
            topics.append(topic := Topic(answer, targets, len(reports)))
        topic.askers.add(site)
        topic.add(site, answer, translators[site], identities, asks=True)
    # Any count by the same criteria fills a cell, since no site repeats one in answer to a request.
    for topic, (site, answer) in product(topics, asked):
        is_like = answer.asked_as == topic.question.asked_as
        if is_like and (isinstance(answer, RequestedAnswer) or site not in topic.askers):
            topic.add(site, answer, translators[site], identities, asks=False)
    return sorted(filter(None, topics), key=lambda x: x.question.rank)


def _targets(answer: Answer, alignment: Alignment) -> frozenset[str]:
    return frozenset(
        name_key(alignment.events.get(label_key(x)) or alignment.column(x).to or x)
        for x in answer.targets
    )


def _asks_the_same(topic: Topic, answer: Answer, targets: frozenset[str] | None) -> bool:
    """Where a report does not state its targets, the questions' own words must agree."""
    question = topic.question
    if question.asked_as != answer.asked_as:
        return False
    if targets is None or topic.targets is None:
        words = [x.description or x.label for x in (question, answer)]
        return words[0] == words[1] or (question.name, question.label) == (
            answer.name,
            answer.label,
        )
    return targets == topic.targets
