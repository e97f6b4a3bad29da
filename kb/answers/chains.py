"""What answers on relations and on signatures share: scored chains, with their statuses."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import exp
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.judgements import Explanation, Outcome
from fourfold.grammar.sentences import explained_by
from fourfold.kb.answers.base import Answer, Scribe, Site, rounded
from fourfold.kb.knowledge import event_links
from fourfold.miners.signatures.mining import Mined, passes
from fourfold.miners.signatures.model import Score, TimedLink, classes_of
from fourfold.miners.signatures.rates import Rater
from fourfold.miners.signatures.settings import TESTED
from fourfold.miners.signatures.tracks import Tracks
from fourfold.ontology import signatures as records
from fourfold.ontology.logs import event_class
from fourfold.ontology.privacy import SMALLEST_GROUP, merge_small
from fourfold.ontology.records import Finding, Question
from fourfold.runtime import progress
from fourfold.runtime.arrays import Codes, Floats

_HISTOGRAMS = 200
"""How many of a question's best findings have one."""
_BARS = 10
SCORES = {
    **dict.fromkeys(["anticipation", "cover", "chance", "lead_time"], pl.Float64),
    **dict.fromkeys(["predictions", "hits", "target_events", "covered"], pl.Int64),
}


def score_row(x: Score) -> tuple[Any, ...]:
    return (
        x.anticipation,
        x.cover,
        x.chance,
        x.lead_time,
        x.predictions,
        x.hits,
        x.targets,
        x.covered,
    )


def links_of(finding: records.ChainFinding) -> list[TimedLink]:
    return [
        TimedLink(x.earlier.name, x.later.name, x.min_delay, x.max_delay) for x in finding.links
    ]


def targets_at(site: Site, names: Sequence[str]) -> list[str]:
    """The classes that some names mean here, or all. A site of a study may lack some."""
    log, codes = site.log, []
    for name in names if len(log) else ():
        try:
            codes += log.named(name)
        except FourfoldError:
            if not any(event_links.members(other, name) for other in site.other_logs):
                raise
            progress.log.warning("%s has no events of %r.", site.name, name)
    return [log.classes[i] for i in dict.fromkeys(codes)] if names else list(log.classes)


class ChainAnswer(Answer):
    has_whole_list = True

    @property
    @abstractmethod
    def mined(self) -> Mined: ...

    @property
    @abstractmethod
    def redundant(self) -> list[bool]: ...

    @abstractmethod
    def log_p(self, row: int) -> float | None: ...

    def __len__(self) -> int:
        return len(self.mined.signatures)

    @cached_property
    def experts(self) -> event_links.Experts:
        return event_links.Experts(self.site.links, self.site.log)

    @cached_property
    def explanations(self) -> list[Explanation]:
        return [
            self.experts.explain_chain(classes_of(x.path), [y.min_delay for y in x.path])
            for x in self.mined.signatures
        ]

    def shareable(self) -> Codes:
        scores = (x.score for x in self.mined.signatures)
        return np.flatnonzero([min(x.hits, x.targets) >= SMALLEST_GROUP for x in scores])

    def shared_columns(self) -> pl.DataFrame:
        rows = [
            (
                *score_row(x.score),
                self._p_value(i),
                why.step.status.value,
                explained_by(why),
            )
            for i, (x, why) in enumerate(zip(self.mined.signatures, self.explanations, strict=True))
        ]
        own = {"p_value": pl.Float64, "status": pl.String, "explained_by": pl.String}
        return pl.DataFrame(rows, SCORES | own, orient="row")

    def findings(self, scribe: Scribe, rows: Codes) -> Iterator[records.ChainFinding]:
        for rank, i in enumerate(rows.tolist(), 1):
            path, score = self.mined.signatures[i].path, self.mined.signatures[i].score
            common = _chain(path, scribe)
            if min(score.hits, score.targets) < SMALLEST_GROUP:
                continue
            leads = self.mined.rater.leads(path) if rank <= _HISTOGRAMS else None
            why = self.explanations[i]
            yield records.ChainFinding(
                **common,
                **_counts(score),
                rank=rank,
                outcome=Outcome.HOLDS,
                p_value=rounded(self._p_value(i)),
                delays=() if leads is None else _histogram(common["iri"], leads, path[-1]),
                status=why.step.status,
                explanation=event_links.record(why, scribe.iri, scribe.patterns),
                redundant=self.redundant[i],
            )

    def _p_value(self, row: int) -> float | None:
        return None if (log_p := self.log_p(row)) is None else exp(log_p)

    @classmethod
    def recount(
        cls, asked: Question, found: Sequence[Finding], site: Site, scribe: Scribe
    ) -> Iterator[records.ChainFinding]:
        """Others' chains, with their windows, on the whole of this log."""
        rule = (TESTED, 0.0, 0.0)
        if isinstance(asked, records.SignatureQuestion):
            rule = (asked.chain_method, asked.min_anticipation, asked.min_cover)
        paths = [links_of(x) for x in found if isinstance(x, records.ChainFinding)]
        rater = Rater(Tracks(site.log)) if paths else None
        for path in paths:
            assert rater
            common = _chain(path, scribe)
            if any(site.log.code(name) is None for name in classes_of(path)):
                yield records.ChainFinding(**common, outcome=Outcome.NOT_TESTED)
                continue
            score = rater.score(path)
            if min(score.predictions, score.targets) < SMALLEST_GROUP:
                yield records.ChainFinding(**common, outcome=Outcome.TOO_FEW_ROWS)
                continue
            yield records.ChainFinding(
                **common,
                **_counts(score),
                outcome=Outcome.HOLDS if passes(score, *rule) else Outcome.FAILS,
                p_value=rounded(exp(score.log_p)),
            )


def _chain(path: Sequence[TimedLink], scribe: Scribe) -> dict[str, Any]:
    common = scribe.finding(records.event_chain(classes_of(path)))
    timed = (
        records.TimedLink(
            iri=f"{common['iri']}/link/{rank}",
            rank=rank,
            earlier=event_class(x.source),
            later=event_class(x.target),
            min_delay=float(x.min_delay),
            max_delay=float(x.max_delay),
        )
        for rank, x in enumerate(path, 1)
    )
    return common | {"links": tuple(timed)}


def _counts(score: Score) -> dict[str, Any]:
    fields = dict(zip(SCORES, score_row(score), strict=True))
    lead = score.lead_time if score.hits >= SMALLEST_GROUP else None
    return fields | {"chance": rounded(score.chance), "lead_time": lead and float(f"{lead:.3g}")}


def _histogram(iri: str, leads: Floats, link: TimedLink) -> tuple[records.DelayBin, ...]:
    """Bars of equal width, of which those with too few delays join their neighbours."""
    if link.min_delay == link.max_delay:
        return ()
    bars = min(_BARS, max(1, len(leads) // SMALLEST_GROUP), len(np.unique(leads)))
    counts, edges = np.histogram(leads, bars, (link.min_delay, link.max_delay))
    return tuple(
        records.DelayBin(
            iri=f"{iri}/delay/{rank}",
            rank=rank,
            min_delay=rounded(float(edges[own[0]])),
            max_delay=rounded(float(edges[own[-1] + 1])),
            events=int(counts[own].sum()),
        )
        for rank, own in enumerate(merge_small(counts.tolist(), ordered=True), 1)
    )
