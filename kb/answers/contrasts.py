"""Which rules differ between two groups of rows?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import exp

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Outcome
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import ALPHA, DEPENDENCE, FourFold
from fourfold.grammar.sentences import clause, label
from fourfold.kb.answers.base import Answer, Scribe, Site, rounded
from fourfold.kb.answers.recounting import Recounter
from fourfold.miners.rules import redundancy
from fourfold.miners.rules.contrast import ContrastSet
from fourfold.miners.rules.measures import measure
from fourfold.miners.rules.settings import RuleSettings, describe
from fourfold.miners.statistics.exact import fisher_two_sided
from fourfold.ontology import guha
from fourfold.ontology.patterns import digest
from fourfold.ontology.privacy import publishable, singles_out
from fourfold.ontology.records import Finding
from fourfold.ontology.records import Question as Asked
from fourfold.runtime.arrays import Codes, group_numbers


@dataclass(frozen=True, eq=False)
class ContrastAnswer(Answer):
    site: Site
    question: RuleSettings
    contrasts: ContrastSet
    has_whole_list = True
    records = guha.ContrastQuestion

    def __len__(self) -> int:
        return len(self.contrasts.rules)

    @cached_property
    def groups(self) -> Codes:
        """Near-duplicates share a number: the same attributes and the same two groups of rows."""
        found = self.contrasts
        themes = redundancy.themes(found.rules, np.full(len(self), -1)).view(np.int64)
        pairs = np.sort(np.column_stack([found.first, found.second]))
        return group_numbers(np.column_stack([themes, pairs])) + 1

    def frame(self) -> pl.DataFrame:
        found = self.contrasts
        names = pl.Series(list(map(show, found.groups)))
        return found.rules.texts().with_columns(
            **dict(zip("abcd", found.rules.counts.T, strict=True)),
            status=pl.lit(None, pl.String),
            explained_by=pl.lit(None, pl.String),
            first=names.gather(found.first),
            second=names.gather(found.second),
            **dict(zip(("a2", "b2", "c2", "d2"), found.second_counts.T, strict=True)),
            confidence=measure("confidence", found.rules.counts),
            confidence2=measure("confidence", found.second_counts),
            p_value=np.exp(found.log_p),
            group=self.groups,
            leads=pl.Series(self.groups).is_first_distinct(),
        )

    def shareable(self) -> Codes:
        found = self.contrasts
        return np.flatnonzero(
            ~singles_out(found.rules.counts.T) & ~singles_out(found.second_counts.T)
        )

    def record(self, scribe: Scribe, rows: Codes) -> guha.ContrastQuestion:
        found, findings = self.contrasts, []
        for rank, i in enumerate(rows.tolist(), 1):
            pattern = scribe.patterns.rule(found.rules.rule(i))
            common = scribe.finding(pattern, f"{found.first[i]}-{found.second[i]}")
            first, second = (
                guha.GroupCounts(
                    iri=f"{common['iri']}/{group}",
                    condition=scribe.patterns.cedent(found.groups[group]),
                    **publishable(FourFold(*counts.tolist())),
                )
                for group, counts in (
                    (found.first[i], found.rules.counts[i]),
                    (found.second[i], found.second_counts[i]),
                )
            )
            p_value, group = rounded(exp(found.log_p[i])), int(self.groups[i])
            findings.append(
                guha.ContrastFinding(
                    **common,
                    outcome=Outcome.HOLDS,
                    rank=rank,
                    p_value=p_value,
                    first=first,
                    second=second,
                    group=group,
                )
            )
        question = self.question
        return guha.ContrastQuestion(
            **scribe.question(question.title or self._title()),
            **self.counted(),
            description=f"{describe(question)} The least difference is {question.difference:g}.",
            findings=tuple(findings),
            candidates=found.rules.candidates,
            quantifier=str(question.quantifier) if question.quantifier else None,
        )

    @classmethod
    def recount(
        cls, asked: Asked, found: Sequence[Finding], site: Site, scribe: Scribe
    ) -> Iterator[guha.ContrastFinding]:
        """A contrast holds where the confidences differ the same way, by Fisher's test at 0.05."""
        recounter = Recounter(site, DEPENDENCE)
        for other in (x for x in found if isinstance(x, guha.ContrastFinding)):
            assert isinstance(other.pattern, guha.Rule)
            conditions = [other.first.condition, other.second.condition]
            common = scribe.finding(other.pattern, digest(" ".join(x.iri for x in conditions))[:6])
            outcomes, tables = zip(
                *(recounter.count(other.pattern, x) for x in conditions), strict=True
            )
            lacking = [x for x in (Outcome.NOT_TESTED, Outcome.TOO_FEW_ROWS) if x in outcomes]
            first, second = (
                guha.GroupCounts(
                    iri=f"{common['iri']}/{i}",
                    condition=conditions[i],
                    **publishable(None if lacking else tables[i]),
                )
                for i in range(2)
            )
            finding = guha.ContrastFinding(**common, first=first, second=second)
            if not finding.table or not finding.effect:
                yield replace(finding, outcome=lacking[0])
                continue
            p_value = exp(fisher_two_sided(*finding.table)[0])
            same_way = finding.effect[0] * (other.effect or (1,))[0] > 0
            outcome = Outcome.HOLDS if same_way and p_value <= ALPHA else Outcome.FAILS
            yield replace(finding, outcome=outcome, p_value=rounded(p_value))

    def _title(self) -> str:
        schema = self.site.table.schema
        if len(self.question.contrast) == 1:
            return f"Which rules differ by {label(schema[self.question.contrast[0]])}?"
        first, second = (clause(group, schema) for group in self.contrasts.groups)
        return f"Which rules differ between where {first} and where {second}?"
