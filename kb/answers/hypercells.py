"""Which combinations of values are far more, or far less, common than chance would make them?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Literal, attributes_of
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.sentences import label
from fourfold.kb import hypercell_records as writing
from fourfold.kb.answers.base import Answer, Asking, Scribe, Site, rounded
from fourfold.kb.knowledge.filtering.hypercell_rules import HypercellRules
from fourfold.kb.tasks import perform
from fourfold.miners.hypercells import classifier, concentration, dependency
from fourfold.miners.hypercells.cells import Cells
from fourfold.miners.hypercells.settings import DEFAULT_ORDER, HypercellSettings
from fourfold.ontology.hypercells import HypercellFinding, HypercellQuestion
from fourfold.ontology.privacy import publishable
from fourfold.ontology.records import Finding
from fourfold.ontology.records import Question as Asked
from fourfold.runtime.arrays import Codes, Flags, group_numbers


@dataclass(frozen=True, eq=False)
class HypercellAnswer(Answer):
    """A question's classifier is part of its record, and so is published whole."""

    site: Site
    question: "HypercellAsking"
    cells: Cells
    threads: int | None = None
    has_whole_list = True
    records = HypercellQuestion

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def target(self) -> str | None:
        return self.question.target and self.site.table.schema[self.question.target].name

    @cached_property
    def all_rules(self) -> HypercellRules | None:
        """None for concentrations, which claim no dependence between their conditions."""
        return HypercellRules.of(self.cells, self.site.checks) if self.cells.as_literals else None

    @cached_property
    def rules(self) -> HypercellRules | None:
        return self.all_rules and self.all_rules.principal(self.target)

    @cached_property
    def groups(self) -> Codes:
        """Patterns on the same attributes share a number."""
        positions = self.site.table.schema.positions
        about = np.array([*(positions[attributes_of(x)[0]] for x in self.cells.conditions), -1])
        return group_numbers(np.sort(about[self.cells.cells])) + 1

    def frame(self) -> pl.DataFrame:
        cells = self.cells
        frame = pl.DataFrame(
            {
                "pattern": cells.texts(cells.cells),
                "order": np.count_nonzero(cells.cells >= 0, axis=1),
                "observed": cells.observed,
                "expected": cells.expected,
                "residual": cells.residual,
                "rows": cells.rows,
                "p_value": np.exp(cells.log_p),
                "tested": cells.texts(cells.tested),
                "group": self.groups,
            }
        )
        return frame.hstack(self.rules.frame()) if self.rules else frame

    def shareable(self) -> Codes:
        return np.flatnonzero(~self._withheld)

    @cached_property
    def _withheld(self) -> Flags:
        cells, table = self.cells, self.site.table
        rare = np.array([*(writing.names_rare_label(x, table) for x in cells.conditions), False])
        tiny = writing.singles_out_cell(cells.observed, cells.rows)
        return np.asarray(tiny | rare[cells.cells].any(axis=1))

    def record(self, scribe: Scribe, rows: Codes) -> HypercellQuestion:
        question, table, target = self.question, self.site.table, self.target
        findings = tuple(self._finding(scribe, i, rank) for rank, i in enumerate(rows.tolist(), 1))
        drawn = [
            (finding, {x.attribute: x for x in self.cells.parts(i) if isinstance(x, Literal)})
            for finding, i in zip(findings, rows.tolist(), strict=True)
            if finding.rank
        ]
        classes = perform(classifier.learn, table, question, threads=self.threads) if target else {}
        return HypercellQuestion(
            **scribe.question(question.title or self._title()),
            **self.counted(),
            description=self._description(),
            formulas=scribe.patterns.distinct(self.site.items),
            findings=findings,
            candidates=self.cells.candidates,
            null_model="independence" if self.rules else "uniformity",
            corrected_test=question.corrected,
            predicted_attribute=scribe.patterns.attribute(target) if target else None,
            classes=tuple(writing.target_classes(classes, table, target, scribe)) if target else (),
            pictures=tuple(writing.pictures(drawn, table, scribe, concentration=not self.rules)),
        )

    def _title(self) -> str:
        if not self.rules:
            return "Where do the rows crowd together?"
        about = f" for {label(self.site.table.schema[self.target])}" if self.target else ""
        return f"Which patterns stand out{about}?"

    def _description(self) -> str:
        question = self.question
        order = question.order or (DEFAULT_ORDER if self.rules else None)
        size = f"up to {order} conditions" if order else "any number of conditions"
        columns = ", ".join(question.columns) or "all attributes"
        test = "The corrected test" if question.corrected else "Wong and Wang's uncorrected test"
        return f"Cells of {size}, on {columns}. {test}, at the level {question.alpha:g}."

    def _finding(self, scribe: Scribe, i: int, rank: int) -> HypercellFinding:
        cells, patterns = self.cells, scribe.patterns
        common = scribe.finding(writing.hypercell(cells.formula(cells.cells[i]), patterns))
        common["excess"] = bool(cells.residual[i] > 0)
        if self._withheld[i]:
            return HypercellFinding(**common, outcome=Outcome.TOO_FEW_ROWS)
        refined = (cells.tested[i] != cells.cells[i]).any()
        return HypercellFinding(
            **common,
            **self._as_rule(scribe, i),
            outcome=Outcome.HOLDS,
            rank=rank,
            p_value=rounded(exp(cells.log_p[i])),
            rows=int(cells.rows[i]),
            observed_rows=int(cells.observed[i]),
            expected_rows=rounded(cells.expected[i]),
            residual=rounded(cells.residual[i]),
            tested_cell=patterns.cedent(cells.formula(cells.tested[i])) if refined else None,
            group=int(self.groups[i]),
        )

    def _as_rule(self, scribe: Scribe, i: int) -> dict[str, Any]:
        if not self.rules:
            return {}
        rules, why = self.rules.rules, self.rules.explanations[i]
        counts = publishable(rules.four_fold(i))
        return {
            **counts,
            "shown_by": scribe.patterns.rule(rules.rule(i)),
            "weight_of_evidence": rounded(self.rules.weights[i]) if counts else None,
            "status": why.step.status,
            "explanation": scribe.explanation(why),
        }

    @classmethod
    def recount(
        cls, asked: Asked, found: Sequence[Finding], site: Site, scribe: Scribe
    ) -> Iterator[HypercellFinding]:
        assert isinstance(asked, HypercellQuestion)
        recounter = writing.CellRecounter(site, concentration=asked.null_model == "uniformity")
        for x in (x for x in found if isinstance(x, HypercellFinding)):
            yield HypercellFinding(
                **scribe.finding(x.pattern), excess=x.excess, **recounter.fields(x)
            )


class HypercellAsking(HypercellSettings, Asking):
    """A question for Wong and Wang's pattern discovery."""

    @property
    def named_columns(self) -> list[str]:
        return [*self.columns, *filter(None, [self.target])]

    def answer(self, site: Site, threads: int | None = None) -> HypercellAnswer:
        if self.model == "concentration":
            return HypercellAnswer(site, self, perform(concentration.discover, site.table, self))
        cells = perform(dependency.discover, site.table, self, threads=threads)
        return HypercellAnswer(site, self, cells, threads)
