"""Which classes of events lead to which, and is that the experts' graph?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import polars as pl

from fourfold.grammar.formulas import LeadsTo
from fourfold.grammar.judgements import Verdict
from fourfold.grammar.printing import show
from fourfold.inputs.logs.log import Log
from fourfold.kb.answers.base import Answer, Asking, Scribe, Site
from fourfold.kb.answers.chains import ChainAnswer, targets_at
from fourfold.kb.answers.log_profile import log_profile
from fourfold.kb.knowledge import event_links
from fourfold.kb.tasks import perform
from fourfold.miners.signatures.mining import Mined, finder
from fourfold.miners.signatures.model import Relation, Signature
from fourfold.miners.signatures.rates import Rater
from fourfold.miners.signatures.settings import TESTED, RelationSettings
from fourfold.miners.signatures.tracks import Tracks
from fourfold.ontology import guha, signatures
from fourfold.ontology.logs import event_class
from fourfold.ontology.privacy import SMALLEST_GROUP
from fourfold.runtime.arrays import Codes

_MEASURES = {"bjt": ("bjm", "b"), "tom4l": ("bjl", "m")}


class RelationAsking(RelationSettings, Asking):
    kind: Literal["relations"] = "relations"
    needs: ClassVar[str] = "log"

    def answer(self, site: Site, threads: int | None = None) -> "RelationAnswer":
        return RelationAnswer(site, self, targets_at(site, self.target), threads)


def _into(
    log: Log, targets: list[str], asked: RelationSettings, threads: int | None
) -> list[Relation]:
    find = finder(Tracks(log), asked.method, asked.noise, asked.seed, threads=threads)
    return sorted(find(targets), key=lambda x: (not x.direct, -x.weight))


@dataclass(frozen=True, eq=False)
class RelationAnswer(ChainAnswer):
    """Mined on first use, since a companion may never be shown."""

    site: Site
    question: RelationAsking
    targets: list[str]
    threads: int | None = None
    records = signatures.RelationQuestion

    @cached_property
    def _tracks(self) -> Tracks:
        return Tracks(self.site.log)

    @cached_property
    def relations(self) -> list[Relation]:
        """With the indirect ones."""
        return perform(_into, self.site.log, self.targets, self.question, threads=self.threads)

    @cached_property
    def mined(self) -> Mined:
        rater, classes = Rater(self._tracks), len(self.site.log.classes)
        shown = (x for x in self.relations if x.direct or self.question.indirect)
        scored = [Signature((x,), rater.score([x])) for x in shown]
        return Mined(
            scored, rater, len(self.targets) * (classes - (self.question.method == TESTED))
        )

    @cached_property
    def redundant(self) -> list[bool]:
        return [not x.path[0].direct for x in self.mined.signatures]

    def log_p(self, row: int) -> float | None:
        return self.mined.signatures[row].path[0].log_p

    def frame(self) -> pl.DataFrame:
        own = [x.path[0] for x in self.mined.signatures]
        rows = [(x.source, x.target, x.min_delay, x.max_delay) for x in own]
        columns = dict.fromkeys(["source", "target"], pl.String)
        frame = pl.DataFrame(
            rows, columns | dict.fromkeys(["min_delay", "max_delay"], pl.Float64), orient="row"
        ).hstack(self.shared_columns())
        if names := _MEASURES.get(self.question.method):
            measures = [(x.probability, x.information, x.weight) for x in own]
            schema = dict.fromkeys(["p", *names], pl.Float64)
            return frame.drop("p_value").hstack(pl.DataFrame(measures, schema, orient="row"))
        return frame.with_columns(direct=pl.Series([x.direct for x in own], dtype=pl.Boolean))

    def companions(self) -> dict[str, Answer]:
        return log_profile(self.site)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """On each of the experts' links: found, found reversed, or expected and missing."""
        formulas = (x.formula for x in self.site.links)
        return [self._verdict(x) for x in formulas if isinstance(x, LeadsTo)]

    def _verdict(self, link: LeadsTo) -> Verdict:
        log = self.site.log
        causes, effects = (event_links.members(log, x) for x in (link.cause, link.effect))
        if not causes or effects.isdisjoint(self.targets):
            return Verdict.NOT_TESTED
        counts = dict(zip(log.classes, log.counts.tolist(), strict=True))
        if min(sum(counts[x] for x in own) for own in (causes, effects)) < SMALLEST_GROUP:
            return Verdict.TOO_FEW_ROWS
        # A direct relation outranks one that others explain, whichever way it runs.
        for direct in (True, False):
            own = [x for x in self.relations if x.direct == direct]
            along = [x.min_delay for x in own if x.source in causes and x.target in effects]
            if along:
                in_time = link.within is None or min(along) <= link.within
                return Verdict.CONFIRMED if in_time else Verdict.NO_EVIDENCE
            if any(x.source in effects and x.target in causes for x in own):
                expected_too = self.experts.explain(link.effect, link.cause).step.status.known
                if not expected_too:
                    return Verdict.CONTRADICTED
        return Verdict.NO_EVIDENCE

    def record(self, scribe: Scribe, rows: Codes) -> signatures.RelationQuestion:
        found = tuple(self.findings(scribe, rows))
        items = tuple(
            guha.ItemFinding(
                **scribe.finding(scribe.patterns.of(item.formula), rank),
                rank=rank,
                verdict=verdict,
                line=show(item),
                source=item.source,
            )
            for rank, (item, verdict) in enumerate(
                zip(self.site.links, self.verdicts, strict=True), len(rows) + 1
            )
        )
        tested = self.question.method == TESTED
        return signatures.RelationQuestion(
            **scribe.question(self.question.title or "What leads to what?"),
            **self.counted(),
            candidates=self.mined.candidates,
            chain_method=self.question.method,
            formulas=tuple(dict.fromkeys(x.pattern for x in items)),
            findings=(*found, *items),
            edges=tuple(self._edges(scribe, found)),
            indirect_relations=sum(not x.direct for x in self.relations) if tested else None,
        )

    def _edges(
        self, scribe: Scribe, found: tuple[signatures.ChainFinding, ...]
    ) -> Iterator[signatures.VariableEdge]:
        """Each pair of variables stands as its strongest relation does."""
        variable = dict(zip(self.site.log.classes, self.site.log.variables, strict=True))
        seen = set()
        for finding in (x for x in found if not x.redundant):
            pair = variable[finding.links[0].earlier.name], variable[finding.links[0].later.name]
            if pair[0] != pair[1] and pair not in seen and finding.status:
                seen.add(pair)
                yield signatures.VariableEdge(
                    iri=f"{scribe.iri}/edge/{len(seen)}",
                    rank=len(seen),
                    earlier=event_class(pair[0]),
                    later=event_class(pair[1]),
                    status=finding.status,
                )
