"""The second round: a site counts what other sites found, and gives away no more than that."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import polars as pl

from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.schema import Schema
from fourfold.kb.procedures.catalog import procedure_of
from fourfold.kb.procedures.exposure import Findings
from fourfold.kb.sites import disclosure
from fourfold.kb.sites.common_units import Quantity, in_units_of
from fourfold.kb.sites.genuine import is_genuine
from fourfold.kb.sites.publishing import Publication, count
from fourfold.kb.sites.translation import Identities, Translator, parts
from fourfold.kb.sites.validate import known_classes, read_graph
from fourfold.ontology.comparisons import CountRequest, RequestedAnswer, RequestPart, SharedUnit
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent, FormulaRecords, RulePattern
from fourfold.ontology.iris import digest
from fourfold.ontology.reader import MALFORMED, read_records
from fourfold.ontology.records import Answer, AttributeRecord, Finding
from fourfold.ontology.resources import Resource
from fourfold.ontology.vocabulary import is_shared


def read_request(turtle: bytes) -> CountRequest:
    """The request in some Turtle, whose patterns must be what they claim to be."""
    try:
        (request,) = read_records(CountRequest, read_graph(turtle), known_classes())
        if all(map(_is_genuine, _records(request))):
            return request
    except (FourfoldError, AttributeError, *MALFORMED):
        pass
    raise FourfoldError("this is not a request as 'fourfold compare' writes it.")


def _records(request: CountRequest) -> list[Resource]:
    """The records of a request that an answer repeats, with all their parts."""
    tables = (table for part in request.parts for table in part.examples)
    records = list(dict.fromkeys(x for table in tables for x in _repeated(table)))
    seen = set(records)
    for record in records:
        records += (new := [x for x in parts(record) if x not in seen])
        seen.update(new)
    return records


def _in_own_units(request: CountRequest, schema: Schema) -> list[RequestPart]:
    """What a request asks, with its bounds in a site's units. An early one lists no units."""
    named = (x for x in _records(request) if type(x) is AttributeRecord and not x.formula)
    asked = {Quantity(x.name, x.unit or ""): list[SharedUnit]() for x in named}
    for x in request.units:
        asked.setdefault(Quantity(x.name, x.unit), []).append(x)
    own = (Quantity(x.name, x.unit) for x in schema if not x.formula)
    with at("the request"):
        translator = Translator(in_units_of(own, asked))
    return [replace(x, examples=tuple(map(translator.table, x.examples))) for x in request.parts]


def _repeated(examples: Findings) -> list[Resource]:
    subjects = (x for subject in examples.row_type.subjects(examples) for x in subject)
    return [*subjects, *filter(None, examples.values("shown_by"))]


def _is_genuine(record: Resource) -> bool:
    """Patterns of events that the analyst has translated keep no hash, and are counted by name."""
    return is_shared(record.iri) and (
        not isinstance(record, Cedent | RulePattern) or is_genuine(record)
    )


def with_answers(
    one: Publication, requests: Sequence[CountRequest], earlier: Sequence[RequestedAnswer] = ()
) -> Publication:
    """The report with a section for each kind of question that it has been asked.

    Every request is counted anew. Of the ``earlier`` answers, those stay that no request asks for.
    """
    report, site = one.draft, one.own.site
    published = [(x.asked_as, table) for x in report.answers for table in x.tables]
    asked = [x for request in requests for x in _in_own_units(request, site.table.schema)]
    questions, wanted = _wanted(asked, published)
    formulas, contexts, counted = FormulaRecords(site.table.schema), {}, {}
    kinds = sorted({*wanted, *(x.asked_as for x in earlier)})
    for rank, kind in enumerate(kinds, len(report.answers) + 1):
        name = f"asked-{digest(kind)[:8]}"
        contexts[kind] = context = disclosure.question_context(report, name, rank, formulas)
        procedure = procedure_of(type(questions[kind])) if kind in wanted else None
        others = [
            x for x in wanted.get(kind, ()) if procedure and x.row_type is procedure.finding_type
        ]
        if others and (found := count(site, questions[kind], FindingTable.concat(others), context)):
            counted[kind] = found
    for_others = (x for _, table in published for x in disclosure.splits_told(table.unranked, site))
    screened = disclosure.screened(
        site, list(counted.values()), one.told.including(list(for_others))
    )
    answered = dict(zip(counted, screened, strict=True))
    kept = _lacking([(x.asked_as, x.findings) for x in earlier], [*published, *answered.items()])
    sections = []
    for kind, context in contexts.items():
        tables = [*filter(None, [answered.get(kind)]), *kept.get(kind, ())]
        findings = FindingTable.concat(tables) if tables else FindingTable(Finding)
        findings = findings.filter(pl.col("iri").is_first_distinct()).published()
        header = context.header("What did other sites ask?")
        sections.append(RequestedAnswer(**header, requested_as=kind, findings=findings))
    return replace(one, draft=replace(report, answers=(*report.answers, *sections)))


def _wanted(
    parts: Sequence[RequestPart], published: Sequence[tuple[str, Findings]]
) -> tuple[dict[str, Answer], dict[str, list[Findings]]]:
    """By kind of question: the question, and the requested findings that the site still lacks."""
    asked = [(x.asks.asked_as, table) for x in parts for table in x.examples]
    return {x.asks.asked_as: x.asks for x in reversed(parts)}, _lacking(asked, published)


def _lacking(
    tables: Iterable[tuple[str, Findings]], published: Iterable[tuple[str, Findings]]
) -> dict[str, list[Findings]]:
    """By kind of question, the findings on patterns that are not published, each once."""
    identities, lacking = Identities(), defaultdict(list)
    has = defaultdict[str, set[Hashable]](set)
    for kind, table in published:
        has[kind].update(identities.keys(table))
    for kind, table in tables:
        if rows := identities.lacking(table, has[kind]):
            lacking[kind].append(table.take(rows))
    return dict(lacking)
