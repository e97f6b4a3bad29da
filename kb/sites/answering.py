"""The second round: a site counts what other sites found, and gives away no more than that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import MISSING, fields, replace
from typing import Any

import numpy as np
from pyoxigraph import RdfFormat, parse

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import And, Boolean, join
from fourfold.grammar.judgements import Outcome, Verdict
from fourfold.grammar.quantifiers import DEPENDENCE
from fourfold.kb.answers.base import Scribe, Site
from fourfold.kb.answers.kinds import answers
from fourfold.kb.answers.recounting import Recounter
from fourfold.kb.sites.matching import outcome_of
from fourfold.kb.sites.translation import Identities, parts
from fourfold.miners.rules.counting import RuleCounter
from fourfold.ontology import guha
from fourfold.ontology.comparisons import Request, RequestedQuestion, kind_of
from fourfold.ontology.mapping import MALFORMED, Record, Resource, from_triples
from fourfold.ontology.patterns import Patterns, digest
from fourfold.ontology.privacy import SMALLEST_GROUP, is_tiny
from fourfold.ontology.records import Finding, Question, Report
from fourfold.ontology.vocabulary import is_shared


def read_request(turtle: bytes) -> Request:
    try:
        (request,) = from_triples(Request, parse(turtle, RdfFormat.TURTLE))
        genuine = all(_genuine(x.pattern) for part in request.parts for x in part.examples)
    except (SyntaxError, *MALFORMED):
        genuine = False
    if not genuine:
        raise FourfoldError("this is not a request as 'fourfold compare' writes it.")
    return request


def _genuine(record: Resource) -> bool:
    """What a request has us repeat must be shared terms, and each cedent what its IRI says."""
    if isinstance(record, guha.Cedent | guha.Rule) and not record.iri.endswith(digest(record.text)):
        return False
    return is_shared(record.iri) and all(map(_genuine, parts(record)))


def answered(report: Report, site: Site, request: Request, earlier: Report | None = None) -> Report:
    """The report with a section for each kind of question that it has been asked.

    Answers in an ``earlier`` report on the same data stay.
    """
    identities, asked = Identities(), dict[str, Question]()
    found: dict[str, list[Finding]] = defaultdict(list)
    for question in earlier.questions if earlier else ():
        if isinstance(question, RequestedQuestion):
            found[question.asked_as] += question.findings
    has = {(kind_of(x), identities.of_finding(y)) for x in report.questions for y in x.findings}
    has |= {(kind, identities.of_finding(x)) for kind, findings in found.items() for x in findings}
    wanted: dict[str, list[Finding]] = defaultdict(list)
    for part in request.parts:
        kind = kind_of(asked.setdefault(kind_of(part.asks), part.asks))
        for example in part.examples:
            if (key := (kind, identities.of_finding(example))) not in has:
                has.add(key)
                wanted[kind].append(example)
    published = [
        *(y for x in report.questions for y in x.findings),
        *(y for x in found.values() for y in x),
    ]
    guard = _Guard(site, published, [x for examples in wanted.values() for x in examples])
    sections = []
    for rank, kind in enumerate(sorted({*found, *wanted}), len(report.questions) + 1):
        scribe = Scribe(
            report.iri,
            f"asked-{digest(kind)[:8]}",
            rank,
            report.data_set,
            Patterns(site.table.schema),
        )
        if kind in wanted and type(asked[kind]) in answers():
            counted = answers()[type(asked[kind])].recount(asked[kind], wanted[kind], site, scribe)
            found[kind] += (_refused(x) if guard.refuses(x) else x for x in counted)
        common = scribe.question("What did other sites ask?")
        sections.append(RequestedQuestion(**common, asked_as=kind, findings=tuple(found[kind])))
    return replace(report, questions=(*report.questions, *sections))


def _refused(finding: Finding) -> Finding:
    """No more than which pattern it was."""
    if outcome_of(finding) is Outcome.NOT_TESTED:
        return finding
    if isinstance(finding, guha.ItemFinding):
        return replace(_blank(finding), verdict=Verdict.TOO_FEW_ROWS)
    return replace(_blank(finding), outcome=Outcome.TOO_FEW_ROWS)


def _blank(record: Record) -> Record:
    """A record without anything that it can do without."""
    values: dict[str, Any] = {
        x.name: getattr(record, x.name) if x.default is MISSING else x.default
        for x in fields(record)
    }
    groups: dict[str, Any] = {
        name: _blank(x) for name, x in values.items() if isinstance(x, guha.GroupCounts)
    }
    return type(record)(**values | groups)


class _Guard:
    """Refuses sets of rows that differ from another by a few, whom a subtraction would reveal."""

    def __init__(
        self, site: Site, published: Iterable[Finding], requested: Sequence[Finding]
    ) -> None:
        self._counter, self._recounter = site.counter, Recounter(site, DEPENDENCE)
        told = {
            x
            for finding in published
            if outcome_of(finding) in (Outcome.HOLDS, Outcome.FAILS)
            for x in self._sets(finding)
        }
        new = {x for finding in requested for x in self._sets(finding)} - told
        self._narrow = set(_near_another(self._counter, list(new), list(told)))

    def refuses(self, finding: Finding) -> bool:
        return not self._narrow.isdisjoint(self._sets(finding))

    def _sets(self, record: Resource) -> Iterator[Boolean]:
        """The formulas whose rows a finding counts."""
        if isinstance(record, guha.Cedent):
            yield from filter(None, [self._recounter.formula(record.text)])
            return
        if (
            isinstance(record, guha.Rule)
            and (rule := self._recounter.rule(record))
            and rule.condition
        ):
            yield from (
                join(And, [side, rule.condition]) for side in (rule.antecedent, rule.succedent)
            )
        for part in parts(record):
            if not isinstance(part, guha.Explanation):
                yield from self._sets(part)


def _near_another(
    counter: RuleCounter, new: list[Boolean], told: list[Boolean]
) -> Iterator[Boolean]:
    """The new formulas whose rows, or other rows, are within a few of another's, or of none."""
    if not new:
        return
    strings = [x for formula in (*new, *told) for x in counter.rows(formula)]
    sizes = np.array([counter.weigh(x) for x in strings])
    order = np.argsort(sizes)
    ranked, sizes_ranked = np.array(strings)[order], sizes[order]
    for i in range(2 * len(new)):
        start, stop = np.searchsorted(
            sizes_ranked, [sizes[i] - SMALLEST_GROUP, sizes[i] + SMALLEST_GROUP]
        )
        if is_tiny(sizes[i]) or is_tiny(counter.weigh(ranked[start:stop] ^ strings[i])).any():
            yield new[i // 2]
