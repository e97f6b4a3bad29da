"""Which chains of events announce a class, how reliably and how early?"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import ClassVar, Literal

import polars as pl

from fourfold.grammar.quantifiers import ALPHA
from fourfold.kb.answers.base import Answer, Asking, Scribe, Site
from fourfold.kb.answers.chains import ChainAnswer, targets_at
from fourfold.kb.answers.log_profile import log_profile
from fourfold.kb.answers.relations import RelationAsking
from fourfold.kb.tasks import perform
from fourfold.miners.signatures.mining import Mined, mine
from fourfold.miners.signatures.model import Path, Score, Signature, classes_of
from fourfold.miners.signatures.settings import TESTED, SignatureSettings
from fourfold.miners.statistics.exact import log_fisher
from fourfold.ontology import signatures
from fourfold.runtime.arrays import Codes


class SignatureAsking(SignatureSettings, Asking):
    kind: Literal["signatures"] = "signatures"
    needs: ClassVar[str] = "log"

    def answer(self, site: Site, threads: int | None = None) -> "SignatureAnswer":
        found = perform(mine, site.log, targets_at(site, self.target), self, threads=threads)
        return SignatureAnswer(site, self, found, threads)


@dataclass(frozen=True, eq=False)
class SignatureAnswer(ChainAnswer):
    site: Site
    question: SignatureAsking
    found: Mined
    threads: int | None = None
    records = signatures.SignatureQuestion

    @cached_property
    def _flagged(self) -> list[tuple[bool, Signature]]:
        scores = {x.path: x.score for x in self.found.signatures}
        flags = ((_is_redundant(x, scores), x) for x in self.found.signatures)
        return sorted(flags, key=lambda x: x[0])

    @cached_property
    def mined(self) -> Mined:
        return replace(self.found, signatures=[x for _, x in self._flagged])

    @cached_property
    def redundant(self) -> list[bool]:
        return [flag for flag, _ in self._flagged]

    def log_p(self, row: int) -> float | None:
        tested = self.question.method == TESTED
        return self.mined.signatures[row].score.log_p if tested else None

    def frame(self) -> pl.DataFrame:
        rows = [
            (
                signatures.ARROW.join(classes_of(x.path)),
                x.path[-1].target,
                " ".join(f"[{y.min_delay:.10g}, {y.max_delay:.10g}]" for y in x.path),
                redundant,
                x.score.instances,
                x.score.instances / x.score.partial_instances,
                x.score.instances / x.score.targets,
            )
            for redundant, x in self._flagged
        ]
        counted = ["instances", "instance_anticipation", "instance_cover"]
        schema = {
            **dict.fromkeys(["chain", "target", "windows"], pl.String),
            "redundant": pl.Boolean,
            **dict.fromkeys(counted, pl.Float64),
        }
        own = pl.DataFrame(rows, schema, orient="row")
        return pl.concat([own[:, :1], self.shared_columns(), own[:, 1:]], how="horizontal")

    def companions(self) -> dict[str, Answer]:
        if not len(self.site.log):
            return {}
        graph = RelationAsking().answer(self.site, self.threads)
        return {"relations": graph, **log_profile(self.site)}

    def record(self, scribe: Scribe, rows: Codes) -> signatures.SignatureQuestion:
        asked = self.question
        about = " or ".join(asked.target) or "what"
        return signatures.SignatureQuestion(
            **scribe.question(asked.title or f"What announces {about}?"),
            **self.counted(),
            candidates=self.found.candidates,
            chain_method=asked.method,
            min_anticipation=asked.thresholds[0],
            min_cover=asked.thresholds[1],
            formulas=scribe.patterns.distinct(self.site.links),
            findings=tuple(self.findings(scribe, rows)),
        )


def _is_redundant(signature: Signature, scores: dict[Path, Score]) -> bool:
    """Whether a shorter end of the chain is a signature too, and not clearly less reliable."""
    own = signature.score
    for start in range(1, len(signature.path)):
        if shorter := scores.get(signature.path[start:]):
            hits, misses = shorter.hits - own.hits, shorter.predictions - shorter.hits
            missed = own.predictions - own.hits
            return log_fisher(own.hits, missed, hits, misses - missed) > log(ALPHA)
    return False
