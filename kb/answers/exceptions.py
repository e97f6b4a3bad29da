"""What are the exceptions?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Influence, Item, attributes_of, sides
from fourfold.grammar.judgements import Outcome, Subgroup, Verdict
from fourfold.grammar.parser import parse_item, parse_quantifier
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import DEPENDENCE
from fourfold.inputs.tables.discretize import Words
from fourfold.inputs.tables.table import TRUE
from fourfold.kb.answers.base import Answer, Asking, Scribe, Site, rounded
from fourfold.kb.answers.curves import curve
from fourfold.kb.answers.recounting import Recounter
from fourfold.kb.knowledge.exceptions import Exceptions, corrected_exceptions, paper_exceptions
from fourfold.kb.knowledge.verdicts import check
from fourfold.kb.tasks import perform
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.settings import QuantifierText
from fourfold.ontology import guha
from fourfold.ontology.patterns import digest
from fourfold.ontology.privacy import publishable, singles_out
from fourfold.ontology.records import Finding
from fourfold.ontology.records import Question as Asked
from fourfold.runtime.arrays import Codes


class ExceptionAsking(Asking):
    """Without items, it is about every influence in the knowledge."""

    kind: Literal["exceptions"] = "exceptions"
    items: Words = ()
    within: Words = ()
    quantifier: QuantifierText | None = None

    @property
    def named_columns(self) -> list[str]:
        with at("items"):
            parts = [side for text in self.items for side in sides(parse_item(text).formula)]
        return [*attributes_of(*parts), *self.within]

    def influences(self, site: Site) -> list[Influence]:
        if not self.items:
            return [x.formula for x in site.items if isinstance(x.formula, Influence)]
        found = []
        for text in self.items:
            formula = site.table.schema.bind(parse_item(text).formula)
            if not isinstance(formula, Influence):
                raise FourfoldError(
                    f"{text!r} has no opposite, and so no exceptions. Give an item with ↑↑ (++), "
                    "↑↓ (+-), →+ (->+) or →− (->-)."
                )
            found.append(formula)
        return found

    def answer(self, site: Site, threads: int | None = None) -> "ExceptionAnswer":
        results = {
            item: perform(paper_exceptions, item, site.table, self.quantifier, self.within)
            if self.quantifier
            else perform(corrected_exceptions, item, site.table, self.within, threads=threads)
            for item in dict.fromkeys(self.influences(site))
        }
        return ExceptionAnswer(site, self, results)


@dataclass(frozen=True, eq=False)
class ExceptionAnswer(Answer):
    site: Site
    question: ExceptionAsking
    results: Mapping[Influence, Exceptions]
    has_whole_list = True
    records = guha.ExceptionQuestion

    @cached_property
    def _found(self) -> list[tuple[Influence, Subgroup]]:
        return [(item, x) for item, result in self.results.items() for x in result.found]

    def __len__(self) -> int:
        return len(self._found)

    def frame(self) -> pl.DataFrame:
        rows = [
            (
                show(x.condition),
                show(x.rule),
                *x.counts,
                x.rows,
                x.tau,
                x.p_value,
                x.within and show(x.within),
                show(item),
            )
            for item, x in self._found
        ]
        columns = {
            **dict.fromkeys(["condition", "rule"], pl.String),
            **dict.fromkeys([*"abcd", "rows"], pl.Int64),
            **dict.fromkeys(["tau", "p_value"], pl.Float64),
            **dict.fromkeys(["within", "item"], pl.String),
        }
        return pl.DataFrame(rows, columns, orient="row")

    def shareable(self) -> Codes:
        return np.flatnonzero([not singles_out(x.counts) for _, x in self._found])

    def record(self, scribe: Scribe, rows: Codes) -> guha.ExceptionQuestion:
        patterns, table, findings = scribe.patterns, self.site.table, []
        for rank, (item, x) in enumerate((self._found[i] for i in rows), 1):
            common = scribe.finding(patterns.rule(x.rule), digest(show(item))[:6])
            drawn = not self.question.quantifier and not x.within
            part = table.subset(table.truth(x.condition) == TRUE) if drawn else None
            findings.append(
                guha.ExceptionFinding(
                    **common,
                    **publishable(x.counts),
                    outcome=Outcome.TOO_FEW_ROWS if singles_out(x.counts) else Outcome.HOLDS,
                    rank=rank,
                    p_value=rounded(x.p_value),
                    rows=x.rows,
                    tau=rounded(x.tau),
                    points=curve(common["iri"], item, part) if part else (),
                    exception_to=patterns.influence(item),
                    within=patterns.cedent(x.within) if x.within else None,
                )
            )
        columns = ", ".join(self.question.within) or "the other attributes"
        return guha.ExceptionQuestion(
            **scribe.question(self.question.title or "What are the exceptions?"),
            **self.counted(),
            description=f"Where: a category of one or two of {columns}.",
            formulas=tuple(dict.fromkeys(map(patterns.influence, self.results))),
            findings=tuple(findings),
            candidates=sum(result.tried for result in self.results.values()),
            quantifier=str(self.question.quantifier) if self.question.quantifier else None,
        )

    @classmethod
    def recount(
        cls, asked: Asked, found: Sequence[Finding], site: Site, scribe: Scribe
    ) -> Iterator[guha.ExceptionFinding]:
        """By default an exception holds where its item is contradicted within its condition."""
        assert isinstance(asked, guha.ExceptionQuestion)
        recounter = Recounter(
            site, parse_quantifier(asked.quantifier) if asked.quantifier else DEPENDENCE
        )
        for other in (x for x in found if isinstance(x, guha.ExceptionFinding)):
            assert isinstance(other.pattern, guha.Rule)
            fields = recounter.fields(other.pattern)
            rule, item = recounter.rule(other.pattern), recounter.item(other.exception_to)
            if "a" in fields and not asked.quantifier and item and rule and rule.condition:
                part = site.table.subset(site.table.truth(rule.condition) == TRUE)
                test = check(Item(item), RuleCounter(part))
                outcome = Outcome.HOLDS if test.verdict is Verdict.CONTRADICTED else Outcome.FAILS
                fields |= {
                    "outcome": outcome,
                    "rows": test.rows,
                    "tau": rounded(test.tau),
                    "p_value": rounded(test.p_value),
                }
            common = scribe.finding(other.pattern, digest(other.exception_to.text)[:6])
            yield guha.ExceptionFinding(**common, **fields, exception_to=other.exception_to)
