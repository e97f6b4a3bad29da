"""From answers to a site on disk."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from fourfold.grammar.formulas import Influence
from fourfold.kb.answers.base import Answer, Site
from fourfold.kb.answers.exceptions import ExceptionAnswer, ExceptionAsking
from fourfold.kb.answers.items import KnowledgeAnswer, SuggestionAnswer
from fourfold.kb.answers.rules import RuleAnswer
from fourfold.kb.knowledge.synthesis import suggest
from fourfold.kb.publishing import Results, file_names, whole_lists
from fourfold.ontology.mapping import to_turtle
from fourfold.ontology.records import Report
from fourfold.reports.folder import replace_folder
from fourfold.reports.tables import to_csv
from fourfold.runtime.progress import log

KNOWLEDGE, EXCEPTIONS, SUGGESTIONS = "knowledge", "exceptions", "suggestions"


def round_off(
    site: Site, answers: Mapping[str, Answer], everything: bool = True, threads: int | None = None
) -> Results:
    """The answers, with those to the questions that a report on rules asks unless the user did:
    does the knowledge hold; and with ``everything``, its exceptions and what to add to it."""
    mined = [x for x in answers.values() if isinstance(x, RuleAnswer)]
    kinds = set(map(type, answers.values()))
    before = {KNOWLEDGE: KnowledgeAnswer(site, mined)} if site.items else {}
    after: dict[str, Answer] = {}
    if everything and mined:
        influences = any(isinstance(item.formula, Influence) for item in site.items)
        if influences and ExceptionAnswer not in kinds:
            after[EXCEPTIONS] = ExceptionAsking().answer(site, threads)
        broadest = min(mined, key=lambda x: (bool(x.question.quantifier), bool(x.question.target)))
        after[SUGGESTIONS] = answers.get(SUGGESTIONS) or SuggestionAnswer(
            site, suggest(broadest.ranking, site.checks)
        )
    asked = {name: answer for name, answer in answers.items() if name not in after}
    for answer in answers.values() if everything else ():
        after = answer.companions() | after
    return Results(site, {**before, **asked, **{x: y for x, y in after.items() if x not in asked}})


def publish(results: Sequence[Results], written: Iterable[Report], out: Path) -> None:
    """Write each site's report with its lists, and the global report of them all."""
    from fourfold.reports.site import site_files  # Slow to import.

    folders, turtles, lists = file_names([x.site.name for x in results]), {}, {}
    for own, report in zip(results, written, strict=True):
        name = own.site.name
        log.info("Writing the report of %s.", name)
        turtles[name] = to_turtle(report)
        for file, frame in whole_lists(own).items():
            lists[f"{folders[name]}/{file}"] = to_csv(frame).encode()
    replace_folder(out, site_files(turtles) | lists)
