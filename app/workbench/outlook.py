"""What an expert is told of the other sites: their verdicts, conflicts and tallies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Events, Item, LeadsTo, attributes_of, sides
from fourfold.grammar.judgements import Status, Verdict
from fourfold.grammar.sentences import subject_words
from fourfold.kb.knowledge.class_verdicts import ClassCheck
from fourfold.kb.procedures.relations import RelationProcedure, link_verdicts
from fourfold.kb.ranking import firsts
from fourfold.kb.sites.publishing import SiteResults
from fourfold.kb.tally import funnel
from fourfold.ontology.kinds.items import ExceptionFinding


@dataclass(frozen=True, eq=False)
class SiteOutlook:
    """One site's results under some knowledge."""

    asked: SiteResults

    @cached_property
    def conflicts(self) -> dict[object, str]:
        return dict(_in_conflict(self.asked))

    @cached_property
    def set_aside(self) -> int:
        return sum(funnel(x.findings).known for x in self.asked.results.values())

    def verdict(self, item: Item) -> Verdict | None:
        """That on an item of this site or another, if its next report would have one."""
        site = self.asked.site
        if not isinstance(item.formula, LeadsTo):
            try:
                (found,) = site.verdicts_on([site.bound(item)])
            except FourfoldError:
                return Verdict.NOT_TESTED
            return (found.check if isinstance(found, ClassCheck) else found).verdict
        for result in self.asked.results.values():
            if isinstance(result.procedure, RelationProcedure):
                return link_verdicts(result, [item])[0]
        return None


def _in_conflict(own: SiteResults) -> Iterator[tuple[object, str]]:
    """The attributes and the sentence of each leader that goes against the knowledge."""
    for name, result in own.results.items():
        if not result.procedure.is_decided_on:
            continue
        kind = result.procedure.finding_type
        findings, unjudged = (
            result.findings,
            Status.CONFLICT if kind is ExceptionFinding else Status.NEW,
        )
        statuses = findings.column("status").cast(pl.String).fill_null(unjudged.value)
        rows = np.flatnonzero((statuses == Status.CONFLICT.value).to_numpy() & firsts(findings))
        for subject in filter(None, result.procedure.subjects(result, result.judgement.take(rows))):
            words = subject_words(subject, own.site.table.schema)
            names = (
                subject
                if isinstance(subject, Events)
                else frozenset(attributes_of(*sides(subject)))
            )
            yield (name, names), words[0].upper() + words[1:]
