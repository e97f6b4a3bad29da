"""Does the knowledge hold here, and what should be added to it?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Formula, Frequency, Item, Rule
from fourfold.grammar.judgements import Check, Suggestion, Verdict
from fourfold.grammar.parser import parse_item
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import DEPENDENCE
from fourfold.grammar.sentences import sentence
from fourfold.kb.answers.base import Answer, Scribe, Site, rounded
from fourfold.kb.answers.curves import curve
from fourfold.kb.answers.recounting import Recounter
from fourfold.kb.answers.rules import RuleAnswer
from fourfold.kb.knowledge import verdicts
from fourfold.kb.knowledge.items import disagreements
from fourfold.ontology import guha
from fourfold.ontology.privacy import is_tiny, publishable, singles_out
from fourfold.ontology.records import Finding
from fourfold.ontology.records import Question as Asked
from fourfold.runtime.arrays import Codes

_EVIDENCE = {
    **dict.fromkeys("abcd", pl.Int64),
    "rows": pl.Int64,
    "tau": pl.Float64,
    "p_value": pl.Float64,
    "table_of": pl.String,
    "sentence": pl.String,
}


def _evidence_row(check: Check, site: Site) -> tuple[Any, ...]:
    rule, words = check.rule and show(check.rule), sentence(check.item.formula, site.table.schema)
    return (*(check.counts or [None] * 4), check.rows, check.tau, check.p_value, rule, words)


def _with_quantifier(formula: Formula, line: str) -> Formula:
    """A rule's quantifier is no part of its pattern, but is in the line that it came from."""
    written = parse_item(line).formula if isinstance(formula, Rule) else None
    if isinstance(formula, Rule) and isinstance(written, Rule):
        return replace(formula, quantifier=written.quantifier)
    return formula


def _too_few(check: Check) -> bool:
    """Whether even the verdict would speak of a few rows. A trend's rests on all of them."""
    rests_on_table = not isinstance(getattr(check.item.formula, "cause", None), str)
    return bool(
        is_tiny(check.rows) or (rests_on_table and check.counts and singles_out(check.counts))
    )


def _evidence(check: Check, scribe: Scribe, site: Site, rank: int) -> dict[str, Any]:
    """The fields of a finding on an item, less whatever would single out a few rows."""
    formula = check.item.formula
    fields: dict[str, Any] = scribe.finding(scribe.patterns.of(formula), rank) | {
        "rank": rank,
        "line": show(check.item),
    }
    if check.verdict is Verdict.NOT_TESTED or _too_few(check):
        return fields
    rare = isinstance(formula, Frequency) and check.counts and any(map(is_tiny, check.counts))
    if not rare and (counts := publishable(check.counts)):
        fields |= {**counts, "shown_by": check.rule and scribe.patterns.rule(check.rule)}
    points = curve(fields["iri"], formula, site.table)
    numbers = {"tau": rounded(check.tau), "p_value": rounded(check.p_value)}
    return {**fields, **numbers, "rows": check.rows, "points": points}


@dataclass(frozen=True, eq=False)
class KnowledgeAnswer(Answer):
    site: Site
    mined: Sequence[RuleAnswer] = ()
    """The rules that the items were held against."""
    records = guha.KnowledgeQuestion

    def __len__(self) -> int:
        return len(self.site.items)

    def frame(self) -> pl.DataFrame:
        rows = [
            (show(x.item), x.verdict.value, *_evidence_row(x, self.site)) for x in self.site.checks
        ]
        return pl.DataFrame(
            rows, {"formula": pl.String, "verdict": pl.String, **_EVIDENCE}, orient="row"
        )

    def record(self, scribe: Scribe, rows: Codes) -> guha.KnowledgeQuestion:
        explained, pairs = (
            self._explained(),
            list(disagreements(self.site.items, self.site.table.schema)),
        )
        findings = []
        for rank, check in enumerate((self.site.checks[i] for i in rows), 1):
            rivals = (y.formula for pair in pairs for x, y in (pair, pair[::-1]) if x == check.item)
            findings.append(
                guha.ItemFinding(
                    **_evidence(check, scribe, self.site, rank),
                    verdict=Verdict.TOO_FEW_ROWS if _too_few(check) else check.verdict,
                    source=check.item.source,
                    explains=explained[check.item] if self.mined else None,
                    disagrees_with=tuple(dict.fromkeys(map(scribe.patterns.of, rivals))),
                )
            )
        return guha.KnowledgeQuestion(
            **scribe.question("Does the knowledge hold here?"),
            formulas=tuple(dict.fromkeys(x.pattern for x in findings)),
            findings=tuple(findings),
        )

    @classmethod
    def recount(
        cls, asked: Asked, found: Sequence[Finding], site: Site, scribe: Scribe
    ) -> Iterator[guha.ItemFinding]:
        recounter = Recounter(site, DEPENDENCE)
        for other in (x for x in found if isinstance(x, guha.ItemFinding)):
            fields, verdict = scribe.finding(other.pattern), Verdict.NOT_TESTED
            if formula := recounter.item(other.pattern):
                check = verdicts.check(Item(_with_quantifier(formula, other.line)), site.counter)
                fields = _evidence(check, scribe, site, 0) | fields | {"rank": None, "points": ()}
                verdict = Verdict.TOO_FEW_ROWS if _too_few(check) else check.verdict
            fields["line"] = other.line
            yield guha.ItemFinding(**fields, verdict=verdict, source=other.source)

    def _explained(self) -> Counter[Item]:
        counts: Counter[Item] = Counter()
        for labels in (answer.ranking.labels for answer in self.mined):
            uses = np.bincount(labels.which[labels.known], minlength=len(labels.explanations))
            for explanation, count in zip(labels.explanations, uses.tolist(), strict=True):
                counts.update(dict.fromkeys(explanation.items, count))
        return counts


@dataclass(frozen=True, eq=False)
class SuggestionAnswer(Answer):
    site: Site
    suggestions: Sequence[Suggestion]
    records = guha.SuggestionQuestion

    def __len__(self) -> int:
        return len(self.suggestions)

    def frame(self) -> pl.DataFrame:
        rows = [
            (show(x.check.item), x.explains, x.groups, *_evidence_row(x.check, self.site))
            for x in self.suggestions
        ]
        columns = {"formula": pl.String, "explains": pl.Int64, "groups": pl.Int64, **_EVIDENCE}
        return pl.DataFrame(rows, columns, orient="row")

    def shareable(self) -> Codes:
        return np.flatnonzero([not _too_few(x.check) for x in self.suggestions])

    def record(self, scribe: Scribe, rows: Codes) -> guha.SuggestionQuestion:
        findings = tuple(
            guha.Suggestion(
                **_evidence(x.check, scribe, self.site, rank), explains=x.explains, groups=x.groups
            )
            for rank, x in enumerate((self.suggestions[i] for i in rows), 1)
        )
        return guha.SuggestionQuestion(
            **scribe.question("What should we add?"),
            **self.counted(),
            formulas=tuple(x.pattern for x in findings),
            findings=findings,
        )
