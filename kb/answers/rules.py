"""What is new? Rules with their statuses, and other sites' rules counted here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Explanation, Outcome, Status
from fourfold.grammar.parser import parse_quantifier
from fourfold.grammar.quantifiers import DEPENDENCE, Missing
from fourfold.grammar.sentences import explained_by, label, reason
from fourfold.kb.answers.base import MAX_PUBLISHED, Answer, Asking, Scribe, Site, rounded
from fourfold.kb.answers.contrasts import ContrastAnswer
from fourfold.kb.answers.recounting import Recounter
from fourfold.kb.knowledge.filtering import filter
from fourfold.kb.knowledge.filtering.ranking import Ranking
from fourfold.kb.tasks import perform
from fourfold.miners.rules.contrast import mine_contrasts
from fourfold.miners.rules.measures import measure
from fourfold.miners.rules.mining import mine
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.settings import RuleSettings, describe
from fourfold.ontology import guha
from fourfold.ontology.privacy import publishable, singles_out
from fourfold.ontology.records import Finding
from fourfold.ontology.records import Question as Asked
from fourfold.runtime.arrays import Codes


@dataclass(frozen=True, eq=False)
class RuleAnswer(Answer):
    site: Site
    question: RuleSettings
    rules: RuleSet
    has_whole_list = True
    records = guha.RuleQuestion

    def __len__(self) -> int:
        return len(self.rules)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.rules, filter.label(self.rules, self.site.checks, self.site.counter))

    @cached_property
    def order(self) -> Codes:
        """By row of the frame, the rule in it. The best few stay in the order of their measure."""
        return np.arange(len(self)) if self.question.best else self.ranking.order

    def frame(self) -> pl.DataFrame:
        ranking, rules = self.ranking, self.rules.take(self.order)
        labels, which = ranking.labels, ranking.labels.which[self.order]
        items = [explained_by(x) for x in labels.explanations]
        return rules.texts().with_columns(
            **dict(zip("abcd", rules.counts.T, strict=True)),
            status=pl.Series([x.value for x in Status]).gather(labels.statuses[self.order]),
            explained_by=pl.Series(items, dtype=pl.String).gather(which).cast(pl.String),
            step=pl.Series([x.step.value for x in labels.explanations]).gather(which),
            explanation=pl.Series(list(map(reason, labels.explanations))).gather(which),
            confidence=pl.Series(measure("confidence", rules.counts)).fill_nan(None),
            lift=pl.Series(measure("lift", rules.counts)).fill_nan(None),
            p_value=np.exp(self.rules.log_p[self.order]),
            significant=self.rules.significant[self.order],
            prime=ranking.prime[self.order],
            redundant=ranking.redundant[self.order],
            departure=ranking.departure[self.order],
            group=ranking.group[self.order] + 1,
            leads=ranking.leads[self.order],
        )

    def shareable(self) -> Codes:
        return np.flatnonzero(~singles_out(self.rules.counts[self.order].T))

    def published(self) -> Codes:
        """Each group's leader comes before any group's second rule, and news before the known."""
        rows = self.shareable()
        rules, ranking = self.order[rows], self.ranking
        keys = (
            -ranking.departure[rules],
            ranking.labels.known[rules],
            ~ranking.leads[rules],
            ranking.redundant[rules],
        )
        return np.sort(rows[np.lexsort(keys)[:MAX_PUBLISHED]])

    def record(self, scribe: Scribe, rows: Codes) -> guha.RuleQuestion:
        question, funnel = self.question, self.ranking.funnel()
        return guha.RuleQuestion(
            **scribe.question(question.title or self._title()),
            **self.counted(),
            description=describe(question),
            formulas=scribe.patterns.distinct(self.site.items),
            findings=tuple(self._mined(scribe, rows)),
            candidates=self.rules.candidates,
            quantifier=str(question.quantifier) if question.quantifier else None,
            missing_values=question.missing.value,
            negative=self.rules.claim.negative,
            known_rules=funnel.known,
            redundant_rules=funnel.redundant,
            rules_left=funnel.left,
            groups=funnel.groups,
        )

    def _title(self) -> str:
        target, quantifier = self.question.target, self.question.quantifier
        about = f" about {label(self.site.table.schema[target])}" if target else ""
        return (
            f"Which rules{about} have {quantifier}?" if quantifier else f"What stands out{about}?"
        )

    def _mined(self, scribe: Scribe, rows: Codes) -> Iterator[guha.RuleFinding]:
        rules, ranking = self.rules, self.ranking
        significant, redundant, known = rules.significant, ranking.redundant, ranking.labels.known
        explanations: dict[Explanation, guha.Explanation] = {}
        for rank, i in enumerate(self.order[rows].tolist(), 1):
            common = scribe.finding(scribe.patterns.rule(rules.rule(i)))
            counts, why = publishable(rules.four_fold(i)), ranking.labels[i]
            if not counts:
                yield guha.RuleFinding(**common, outcome=Outcome.TOO_FEW_ROWS)
                continue
            if why not in explanations:
                explanations[why] = scribe.explanation(why)
            yield guha.RuleFinding(
                **common,
                **counts,
                rank=rank,
                p_value=rounded(exp(rules.log_p[i])),
                outcome=Outcome.HOLDS,
                status=why.step.status,
                explanation=explanations[why],
                group=int(ranking.group[i]) + 1,
                leads=bool(ranking.leads[i]),
                significant=bool(significant[i]),
                redundant=bool(redundant[i]),
                prime=bool(ranking.prime[i]),
                expected_confidence=None if known[i] else rounded(ranking.labels.expected[i]),
                departure=None if known[i] else rounded(ranking.departure[i]),
            )

    @classmethod
    def recount(
        cls, asked: Asked, found: Sequence[Finding], site: Site, scribe: Scribe
    ) -> Iterator[guha.RuleFinding]:
        assert isinstance(asked, guha.RuleQuestion)
        quantifier = parse_quantifier(asked.quantifier) if asked.quantifier else DEPENDENCE
        recounter = Recounter(site, quantifier, Missing(asked.missing_values))
        for pattern in (x.pattern for x in found if isinstance(x.pattern, guha.Rule)):
            yield guha.RuleFinding(**scribe.finding(pattern), **recounter.fields(pattern))


class RuleAsking(RuleSettings, Asking):
    """A question for 4ft-Miner, or with ``contrast`` for SD4ft-Miner."""

    def answer(self, site: Site, threads: int | None = None) -> RuleAnswer | ContrastAnswer:
        if self.contrast:
            found = perform(mine_contrasts, site.table, self, sliced=True, threads=threads)
            return ContrastAnswer(site, self, found)
        return RuleAnswer(site, self, perform(mine, site.table, self, sliced=True, threads=threads))
