"""The second round: a site counts what other sites found, and gives away no more than that."""

from collections import defaultdict
from dataclasses import replace

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Boolean, Literal, Not
from fourfold.grammar.parser import parse_boolean
from fourfold.grammar.schema import canonical
from fourfold.kb.procedures.base import Findings
from fourfold.kb.procedures.catalog import procedure_of
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.disclosure import SubtractionGuard, question_context
from fourfold.kb.sites.publishing import count
from fourfold.kb.sites.translation import Identities, parts
from fourfold.kb.sites.validate import known_classes, read_graph
from fourfold.ontology.comparisons import CountRequest, RequestedAnswer
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.formulas import Cedent, FormulaRecords, RulePattern, formula_of
from fourfold.ontology.iris import digest
from fourfold.ontology.reader import MALFORMED, read_records
from fourfold.ontology.records import Answer, Finding, Report
from fourfold.ontology.resources import Resource
from fourfold.ontology.vocabulary import is_shared


def read_request(turtle: bytes) -> CountRequest:
    """The request in some Turtle, whose patterns must be what they claim to be."""
    try:
        (request,) = read_records(CountRequest, read_graph(turtle), known_classes())
        tables = (table for part in request.parts for table in part.examples)
        records = list({x for table in tables for x in _repeated(table)})
        seen = set(records)
        for record in records:
            records += (new := set(parts(record)) - seen)
            seen |= new
        if all(map(_is_genuine, records)):
            return request
    except (FourfoldError, AttributeError, *MALFORMED):
        pass
    raise FourfoldError("this is not a request as 'fourfold compare' writes it.")


def _repeated(examples: Findings) -> list[Resource]:
    """The records of a request that an answer repeats."""
    subjects = (x for subject in examples.row_type.subjects(examples) for x in subject)
    return [*subjects, *filter(None, examples.values("shown_by"))]


def _is_genuine(record: Resource) -> bool:
    """Whether a record is a shared term, and its IRI, text and parts all say the same."""
    if isinstance(record, Cedent | RulePattern) and not record.iri.endswith(digest(record.text)):
        return False
    if isinstance(record, Cedent) and _sorted(parse_boolean(record.text)) != formula_of(record):
        return False
    return is_shared(record.iri)


def _sorted(formula: Boolean) -> Boolean:
    """A formula with its categories and operands in the order that ``formula_of`` gives them."""
    if isinstance(formula, Literal):
        values = formula.coefficient
        return (
            replace(formula, coefficient=tuple(sorted(values)))
            if isinstance(values, tuple)
            else formula
        )
    if isinstance(formula, Not):
        return Not(_sorted(formula.operand))
    return canonical(type(formula), map(_sorted, formula.operands))


def with_answers(
    report: Report, site: Site, request: CountRequest, earlier: Report | None = None
) -> Report:
    """The report with a section for each kind of question that it has been asked.

    The answers in an ``earlier`` report on the same data stay.
    """
    kept = [x for x in (earlier.answers if earlier else ()) if isinstance(x, RequestedAnswer)]
    published = [(x.asked_as, table) for x in (*report.answers, *kept) for table in x.tables]
    questions, wanted = _wanted(request, published)
    requested = (table for tables in wanted.values() for table in tables)
    guard = SubtractionGuard(site, (table for _, table in published), requested)
    formulas, sections = FormulaRecords(site.table.schema), []
    for rank, kind in enumerate(
        sorted({*wanted, *(x.asked_as for x in kept)}), len(report.answers) + 1
    ):
        context = question_context(report, f"asked-{digest(kind)[:8]}", rank, formulas)
        tables = [x.findings for x in kept if x.asked_as == kind and len(x.findings)]
        procedure = procedure_of(type(questions[kind])) if kind in wanted else None
        others = [
            x for x in wanted.get(kind, ()) if procedure and x.row_type is procedure.finding_type
        ]
        if procedure and others:
            counted = count(procedure, site, questions[kind], FindingTable.concat(others), context)
            tables += [guard.masked(counted)] if counted else []
        findings = FindingTable.concat(tables).published() if tables else FindingTable(Finding)
        header = context.header("What did other sites ask?")
        sections.append(RequestedAnswer(**header, requested_as=kind, findings=findings))
    return replace(report, answers=(*report.answers, *sections))


def _wanted(
    request: CountRequest, published: list[tuple[str, Findings]]
) -> tuple[dict[str, Answer], dict[str, list[Findings]]]:
    """By kind of question: the question, and the requested findings that the site still lacks."""
    identities, questions, wanted = Identities(), dict[str, Answer](), defaultdict(list)
    has = {(kind, key) for kind, table in published for key in identities.of_findings(table)}
    for part in request.parts:
        questions.setdefault(kind := part.asks.asked_as, part.asks)
        for table in part.examples:
            rows = []
            for row, key in enumerate(identities.of_findings(table)):
                if (kind, key) not in has:
                    has.add((kind, key))
                    rows.append(row)
            if rows:
                wanted[kind].append(table.take(rows))
    return questions, dict(wanted)
