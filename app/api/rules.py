"""4ft-Miner and 4ft-Filter for one table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from fourfold.api.ask import keywords_of, read_keywords, site_for
from fourfold.api.findings import Findings
from fourfold.api.inputs import (
    KnowledgeSource,
    QuestionSource,
    file_of,
)
from fourfold.api.options import Scheduler, Threads, takes
from fourfold.grammar.errors import FourfoldError, at, pluralize, require_known
from fourfold.grammar.printing import rule_text
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.tables.table import FALSE, TRUE
from fourfold.kb.procedures.links import LinkProcedure
from fourfold.kb.procedures.rules import RuleProcedure, RuleResult
from fourfold.kb.procedures.shared.rule_pairs import is_mapped
from fourfold.kb.tally import funnel
from fourfold.miners.baskets import mining as baskets
from fourfold.miners.rules.measures import MEASURES, measure
from fourfold.miners.rules.mining import rule_space, table_to_search
from fourfold.miners.rules.ruleset import RuleSet
from fourfold.miners.rules.settings import RuleSettings
from fourfold.runtime.arrays import Codes
from fourfold.runtime.runner import Runner, open_runner


class Rules(Findings):
    """Rules with their statuses: conflicts first, then the new, then the known.

    ``filter``, ``sort`` and ``top`` take any column, and any measure of ``measures``.
    """

    _result: RuleResult

    @property
    def _size(self) -> int:
        return len(self._result.mined)

    def leaders(self) -> Self:
        """The best rule of each group of near-duplicates."""
        return self.filter(pl.col("group").is_first_distinct())

    def about(self, *columns: str) -> Self:
        """The rules in which all of these columns occur."""
        rules = self._mined()
        used, schema = np.hstack(rules.cedents), rules.table.schema
        having = [rules.literals.about([schema[x].name])[used].any(axis=1) for x in columns]
        return self._take(np.flatnonzero(np.all([np.ones(len(self), np.bool_), *having], axis=0)))

    def links(self) -> Findings:
        """The map: the direct links between these rules' attributes, and the definitions."""
        if not is_mapped(result := self._result):
            raise FourfoldError("a map is of a table's default question, without a target.")
        found = LinkProcedure().question({"rules": [result]}).ask(result.site, result.runner)
        return Findings(found, {"rules": result})

    def measures(self, *names: str) -> pl.DataFrame:
        """The rules with some measures of their four-fold tables, or with all."""
        names = names or tuple(MEASURES)
        return self._with(names).select("antecedent", "succedent", "condition", *names)

    def rows(self, index: int, cells: str = "ab") -> Codes:
        """The positions in the table of the rows that a rule covers, counted from 0.

        ``cells`` names parts of the four-fold table: ``"b"`` gives the counterexamples.
        """
        table = self._result.mined.table
        rule = self._mined().rule(index)
        corners = {"a": (TRUE, TRUE), "b": (TRUE, FALSE), "c": (FALSE, TRUE), "d": (FALSE, FALSE)}
        require_known("cell", cells, corners)
        x, y = table.truth(rule.antecedent), table.truth(rule.succedent)
        chosen = np.isin(3 * x + y, [3 * corners[cell][0] + corners[cell][1] for cell in cells])
        return np.flatnonzero(
            chosen & (table.truth(rule.condition) == TRUE if rule.condition else True)
        )

    def formulas(self) -> list[str]:
        """Each rule with its question's quantifier."""
        quantifier, cedents = self._result.settings.quantifier, self._mined().texts()
        return [rule_text(*x) + f" where {quantifier}" * bool(quantifier) for x in cedents.rows()]

    def summary(self) -> str:
        if self._rows is not None:
            return f"{len(self):,} of {self._size:,} rules."
        return f"{self._outcome()} {self._result.mined.not_tried}".rstrip()

    def _outcome(self) -> str:
        result = self._result
        tried = f"{result.mined.candidates:,} candidates on {result.site.table.rows:,} rows"
        if not self._size and result.settings.quantifier:
            return f"No rule has {result.settings.quantifier} among {tried}."
        drifting = result.mined.drifting
        if not self._size and drifting:
            return f"No rule stands out from chance among {tried}. {drifting:,} could be drift."
        drift = f" {drifting:,} more could be drift." * bool(drifting)
        if not self._size:
            return (
                f"No rule stands out from chance among {tried}. Each literal had to raise the "
                "confidence by 0.1, or double that of a rare outcome. There is no such rule, or "
                "too little data to show it."
            )
        counts = funnel(result.findings)
        return (
            f"{pluralize(self._size, 'rule')} of {tried}: "
            f"{counts.known - counts.dismissed:,} known, "
            + f"{counts.dismissed:,} dismissed, "
            * bool(counts.dismissed)
            + f"{counts.redundant:,} redundant, {counts.left:,} left in "
            f"{pluralize(counts.groups, 'group')}.{drift}"
        )

    def _mined(self) -> RuleSet:
        """These rules in arrays, in their order here."""
        order = np.array(self._result.judgement.details, np.int64)
        return self._result.mined.take(order[self._positions()])

    def _with(self, names: Sequence[str]) -> pl.DataFrame:
        frame = self.to_polars()
        require_known("column or measure", names, [*frame.columns, *MEASURES])
        counts = frame.select("a", "b", "c", "d").to_numpy()
        extra = (
            pl.Series(x, measure(x, counts)).fill_nan(None) for x in set(names) - set(frame.columns)
        )
        return frame.with_columns(extra)


@takes(*keywords_of("rules"))
def rules(
    table: Source,
    question: QuestionSource = None,
    *,
    knowledge: KnowledgeSource = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    **keywords: Any,
) -> Rules | Findings:
    """Mine a table for GUHA rules, and hold them against the knowledge.

    ``question`` is a TOML file or a dict of the same form. Without one, this is the default
    question, which needs no thresholds. Keywords such as ``target`` replace the question's keys.
    With ``scheduler``, the address of a Dask scheduler, its workers do the search.
    """
    asked, options = read_keywords("rules", keywords, question)
    site = site_for(asked, table, knowledge, options)
    with open_runner(threads, scheduler, cache=False) as runner, at(file_of(question)):
        result = asked.ask(site, runner)
    result = replace(result, runner=Runner(threads))  # Later work must do without the cluster.
    return Rules(result) if isinstance(result.procedure, RuleProcedure) else Findings(result)


@takes(*keywords_of("rules"))
def size(table: Source, question: QuestionSource = None, **keywords: Any) -> int:
    """How many candidate rules a question has. Nothing is mined."""
    asked, options = read_keywords("rules", keywords, question)
    site = site_for(asked, table, None, options)
    assert isinstance(asked.settings, RuleSettings)
    if baskets.is_about_baskets(site.table, asked.settings):
        return baskets.candidates(site.table, asked.settings)
    return rule_space(table_to_search(site.table, asked.settings), asked.settings).size
