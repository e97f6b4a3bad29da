"""4ft-Miner and 4ft-Filter for one table."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from fourfold.api.findings import Findings
from fourfold.api.inputs import (
    File,
    KnowledgeSource,
    TableOptions,
    given,
    read_attributes,
    read_knowledge,
    read_site,
)
from fourfold.grammar.errors import at, how_many, require_known
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.settings import read_toml
from fourfold.inputs.tables.table import FALSE, TRUE
from fourfold.kb.answers.base import Site
from fourfold.kb.answers.contrasts import ContrastAnswer
from fourfold.kb.answers.rules import RuleAnswer, RuleAsking
from fourfold.miners.rules.measures import MEASURES, measure
from fourfold.miners.rules.mining import space_of
from fourfold.runtime.arrays import Codes
from fourfold.runtime.cluster import connected

QuestionSource = File | Mapping[str, Any] | None

_RULE_COLUMNS = ["status", "confidence", "lift", "a", "b", "c", "d", "rule", "explained_by"]
_CONTRAST_COLUMNS = [
    "first",
    "confidence",
    "a",
    "b",
    "second",
    "confidence2",
    "a2",
    "b2",
    "p_value",
    "rule",
]


class Rules(Findings[RuleAnswer]):
    """Rules with their statuses: conflicts first, then the new, then the known.

    ``filter``, ``sort`` and ``top`` take any column, and any measure of ``measures``.
    """

    def __init__(self, answer: RuleAnswer) -> None:
        super().__init__(answer, "rules", _RULE_COLUMNS)

    def leaders(self) -> Self:
        """The best rule of each group of near-duplicates."""
        return self.filter(pl.col("group").is_first_distinct())

    def about(self, *columns: str) -> Self:
        """The rules in which all of these columns occur."""
        rules = self._answer.rules.take(self._answer.order[self._positions()])
        used, schema = rules.literals.attribute[np.hstack(rules.cedents)], rules.table.schema
        having = [(used == schema.positions[schema[name].name]).any(axis=1) for name in columns]
        return self._take(np.flatnonzero(np.all([np.ones(len(self), np.bool_), *having], axis=0)))

    def measures(self, *names: str) -> pl.DataFrame:
        """The rules with some measures of their four-fold tables, or with all."""
        names = names or tuple(MEASURES)
        return self._with(names).select("antecedent", "succedent", "condition", *names)

    def rows(self, index: int, cells: str = "ab") -> Codes:
        """The positions in the table of the rows that a rule covers, counted from 0.

        ``cells`` names parts of the four-fold table: ``"b"`` gives the counterexamples.
        """
        table = self._answer.site.table
        rule = self._answer.rules.rule(self._answer.order[self._positions()[index]])
        corners = {"a": (TRUE, TRUE), "b": (TRUE, FALSE), "c": (FALSE, TRUE), "d": (FALSE, FALSE)}
        require_known("cell", cells, corners)
        x, y = table.truth(rule.antecedent), table.truth(rule.succedent)
        chosen = np.isin(3 * x + y, [3 * corners[cell][0] + corners[cell][1] for cell in cells])
        return np.flatnonzero(
            chosen & (table.truth(rule.condition) == TRUE if rule.condition else True)
        )

    def summary(self) -> str:
        answer = self._answer
        if self._rows is not None:
            return f"{len(self):,} of {len(answer):,} rules."
        tried = f"{answer.rules.candidates:,} candidates on {answer.site.table.rows:,} rows"
        if not len(answer) and answer.question.quantifier:
            return f"No rule has {answer.question.quantifier} among {tried}."
        if not len(answer):
            return (
                f"No rule stands out from chance among {tried}: "
                "there is none, or too little data to show it."
            )
        funnel = answer.ranking.funnel()
        return (
            f"{how_many(funnel.mined, 'rule')} of {tried}: {funnel.known:,} known, "
            f"{funnel.redundant:,} redundant, {funnel.left:,} left in "
            f"{how_many(funnel.groups, 'group')}."
        )

    def _with(self, names: Sequence[str]) -> pl.DataFrame:
        frame = self.to_polars()
        require_known("column or measure", names, [*frame.columns, *MEASURES])
        counts = frame.select("a", "b", "c", "d").to_numpy()
        extra = (
            pl.Series(x, measure(x, counts)).fill_nan(None) for x in set(names) - set(frame.columns)
        )
        return frame.with_columns(extra)


def rules(
    table: Source,
    question: QuestionSource = None,
    *,
    contrast: str | Sequence[str] | None = None,
    target: str | None = None,
    quantifier: str | None = None,
    knowledge: KnowledgeSource = None,
    missing: str | None = None,
    best: int | None = None,
    by: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[TableOptions],
) -> Rules | Findings[ContrastAnswer]:
    """Mine a table for GUHA rules, and hold them against the knowledge.

    ``question`` is a TOML file or a dict of the same form. Without one, this is the default
    question, which needs no thresholds. ``contrast``, ``target``, ``quantifier``, ``missing``,
    ``best`` and ``by`` replace the question's keys of those names. With ``scheduler``, the address
    of a Dask scheduler, its workers do the search.
    """
    keys = {
        "contrast": contrast,
        "target": target,
        "quantifier": quantifier,
        "missing": missing,
        "best": best,
        "by": by,
    }
    site, asked = prepare(table, question, knowledge, keys, options)
    with connected(scheduler), at(question if isinstance(question, str | os.PathLike) else None):
        found = asked.answer(site, threads)
    return (
        Rules(found)
        if isinstance(found, RuleAnswer)
        else Findings(found, "contrasts", _CONTRAST_COLUMNS)
    )


def size(
    table: Source,
    question: QuestionSource = None,
    *,
    target: str | None = None,
    quantifier: str | None = None,
    **options: Unpack[TableOptions],
) -> int:
    """How many candidate rules a question has. Nothing is mined."""
    site, asked = prepare(
        table, question, None, {"target": target, "quantifier": quantifier}, options
    )
    return space_of(site.table, asked).size


def prepare(
    table: Source,
    question: QuestionSource,
    knowledge: KnowledgeSource,
    keys: Mapping[str, object],
    options: TableOptions,
) -> tuple[Site, RuleAsking]:
    """The site and the question. A question may carry an ``[attributes]`` table of its own."""
    in_file = isinstance(question, str | os.PathLike)
    settings = (
        read_toml(Path(question))
        if isinstance(question, str | os.PathLike)
        else dict(question or {})
    )
    with at(question if in_file else None):
        attributes = read_attributes(settings.pop("attributes", None))
        asked = RuleAsking.check(settings | given(**keys))
    known = read_knowledge(knowledge)
    return read_site(
        table, known, asked.named_columns, asked.names_all_columns, attributes, **options
    ), asked
