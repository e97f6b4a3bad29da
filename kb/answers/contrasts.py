"""Which rules differ between two groups of rows?"""

from dataclasses import dataclass
from functools import cached_property
from math import exp

import numpy as np
import polars as pl

from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import FourFold
from fourfold.grammar.sentences import clause, label
from fourfold.kb.answers.base import Answer, Scribe, Site, rounded
from fourfold.miners.arrays import Codes, distinct_rows
from fourfold.miners.rules import marks
from fourfold.miners.rules.contrast import ContrastSet
from fourfold.miners.rules.measures import measure
from fourfold.miners.rules.question import Question, describe
from fourfold.ontology import guha
from fourfold.ontology.privacy import publishable, singles_out


@dataclass(frozen=True, eq=False)
class ContrastAnswer(Answer):
    site: Site
    question: Question
    contrasts: ContrastSet
    has_whole_list = True
    records = guha.ContrastQuestion

    def __len__(self) -> int:
        return len(self.contrasts.rules)

    @cached_property
    def groups(self) -> Codes:
        """Near-duplicates share a number: the same attributes and the same two groups of rows."""
        found = self.contrasts
        themes = marks.themes(found.rules, np.full(len(self), -1)).view(np.int64)
        pairs = np.sort(np.column_stack([found.first, found.second]))
        _, which = distinct_rows(np.column_stack([themes, pairs]))
        return np.argsort(np.argsort(np.unique(which, return_index=True)[1]))[which] + 1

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
                    **common, rank=rank, p_value=p_value, first=first, second=second, group=group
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

    def _title(self) -> str:
        schema = self.site.table.schema
        if len(self.question.contrast) == 1:
            return f"Which rules differ by {label(schema[self.question.contrast[0]])}?"
        first, second = (clause(group, schema) for group in self.contrasts.groups)
        return f"Which rules differ between where {first} and where {second}?"
