"""The status of each compared pattern under the knowledge of all sites together."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Item
from fourfold.grammar.judgements import Status
from fourfold.grammar.parser import parse_item
from fourfold.grammar.quantifiers import DEPENDENCE, FourFold
from fourfold.kb.knowledge.filtering.imported_rules import Margins, label_imported_rules
from fourfold.kb.sites.matching import SiteFindings, Topic
from fourfold.ontology.exchange.report_rules import rules_of
from fourfold.ontology.kinds.items import KnowledgeAnswer
from fourfold.ontology.kinds.rules import RuleAnswer
from fourfold.ontology.records import Pattern, Report

_PRECEDENCE = pl.Enum(
    [x.value for x in sorted(Status, key=lambda x: (x is not Status.CONFLICT, not x.known))]
)
"""A conflict anywhere is a conflict. Otherwise, what one site explains is explained."""
_COLUMNS = pl.Schema({"line": pl.Int64(), "status": _PRECEDENCE, "against": pl.List(pl.String)})


class PooledKnowledge:
    """The items of knowledge about tables that any of some sites has."""

    def __init__(self, reports: Sequence[Report], topics: Sequence[Topic]) -> None:
        self._reports, self._items = reports, dict[int, Pattern]()
        self._has: set[tuple[int, int]] = set()
        for topic in (x for x in topics if isinstance(x.question, KnowledgeAnswer)):
            self._items = dict(enumerate(topic.patterns))
            self._has = set(topic.cells.drop_nulls("rank")["site", "line"].rows())

    def statuses(self, topic: Topic) -> pl.DataFrame:
        """For each line that has one, its status and the items that it goes against."""
        judged = topic.findings.drop_nulls("status")
        frames = [judged.select("line", pl.col("status").cast(pl.String).cast(_PRECEDENCE))]
        conflicts = judged.filter(status=Status.CONFLICT.value).unique(
            "line", keep="first", maintain_order=True
        )
        rows: list[tuple[int | None, str, list[str]]] = [
            (line, Status.CONFLICT.value, [x.label for x in why.items] if why else [])
            for line, source, row in conflicts["line", "source", "row"].rows()
            for why in [topic.sources[source].own[row].explanation]
        ]
        if isinstance(topic.question, RuleAnswer):
            rows += (
                x for source in topic.sources for x in self._judged_anew(topic.question, source)
            )
        frames.append(pl.DataFrame(rows, _COLUMNS, orient="row"))
        lines = (
            pl.concat(frames, how="diagonal").sort("status", maintain_order=True).group_by("line")
        )
        return lines.agg(
            pl.col("status").first().cast(pl.String), pl.col("against").drop_nulls().first()
        )

    def _judged_anew(
        self, question: RuleAnswer, source: SiteFindings
    ) -> Iterator[tuple[int | None, str, list[str]]]:
        """A site's new rules that others' items explain or conflict with, judged without rows."""
        foreign = [x for i, x in self._items.items() if (source.site, i) not in self._has]
        if not foreign:
            return
        rows = (source.shared.column("status") == Status.NEW.value).arg_true().to_list()
        if not rows:
            return
        new = replace(question, findings=source.shared.take(rows), found=None, withheld=None)
        with suppress(FourfoldError):  # Its terms may not fit the other sites'.
            file = rules_of(replace(self._reports[source.site], answers=(new,)))
            items, (task,) = {}, file.tasks
            for pattern in foreign:
                with suppress(FourfoldError):
                    items[Item(file.schema.bind(parse_item(pattern.text).formula))] = pattern.label
            listed = {
                x.rule: FourFold(*(n or 0 for n in x.counts or (0, 0, 0, 0))) for x in task.rules
            }
            claim = task.quantifier or DEPENDENCE
            labels = label_imported_rules(listed, list(items), Margins.of(file), claim)
            for row, i in zip(rows, labels.which.tolist(), strict=True):
                why = labels.explanations[i]
                against = why.items if why.step.status is Status.CONFLICT else ()
                yield source.lines[row], why.step.status.value, [items[x] for x in against]
