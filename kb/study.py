"""The stages of a study, from its sites to their reports.

    mine ─► judge ─► disclose ─► count at other sites ─► disclose

Each stage goes through a ``Runner``, which caches it by what it reads. A change of knowledge starts
again at judging, and a change of title after the last stage here.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

from fourfold.grammar.attributes import Scale
from fourfold.grammar.errors import at
from fourfold.grammar.formulas import Influence
from fourfold.grammar.schema import name_key
from fourfold.kb.knowledge.decisions import open_follow_ups
from fourfold.kb.procedures.abilities import AsksMore
from fourfold.kb.procedures.base import AnyResult, Question
from fourfold.kb.procedures.copies import CopyProcedure
from fourfold.kb.procedures.deviations import DeviationProcedure
from fourfold.kb.procedures.exceptions import ExceptionProcedure
from fourfold.kb.procedures.follow_ups import FollowUpProcedure
from fourfold.kb.procedures.knowledge import KnowledgeProcedure
from fourfold.kb.procedures.links import LinkProcedure
from fourfold.kb.procedures.rules import RuleProcedure
from fourfold.kb.procedures.shared.items import AboutRules
from fourfold.kb.procedures.shared.rule_pairs import is_mapped
from fourfold.kb.procedures.site import Site
from fourfold.kb.procedures.suggestions import SuggestionProcedure
from fourfold.kb.sites.imputation import imputed
from fourfold.kb.sites.publishing import SiteResults
from fourfold.miners.copies.groups import copy_groups
from fourfold.miners.deviations.timeline import is_history
from fourfold.miners.statistics.sample_size import describe_rows
from fourfold.runtime.progress import log
from fourfold.runtime.runner import Runner

KNOWLEDGE, EXCEPTIONS, SUGGESTIONS, COPIES = "knowledge", "exceptions", "suggestions", "copies"
DEVIATIONS, LINKS = "deviations", "links"
FOLLOW_UPS = "follow-ups"


def ask_all(
    sites: Sequence[Site], questions: Mapping[str, Question], runner: Runner, origin: object = None
) -> list[SiteResults]:
    """Each site's results for a study's questions and the standard ones.

    ``origin`` is the file that a mistake in a question is said to be in.
    """

    def ask(job: tuple[Site, str], runner: Runner) -> AnyResult:
        site, name = job
        if name == next(iter(questions)):
            sizes = {"rows": site.table.rows, "events": len(site.log)}
            told = ", ".join(f"{size:,} {noun}" for noun, size in sizes.items() if size)
            for note in [f"{site.name}: {told or 'no data'}.", *describe_rows(site.table)]:
                log.info("%s", note)
        with at(origin), at(f"questions.{name}"):
            return questions[name].ask(site, runner)

    sites = [imputed(x) for x in _with_others_links(sites)]
    jobs = list(product(sites, questions))
    results = dict(zip(jobs, runner.each("Asking questions", ask, jobs), strict=True))
    asked = [SiteResults(site, {x: results[site, x] for x in questions}) for site in sites]

    has_knowledge = any(x.items or x.written for x in sites)

    def follow(own: SiteResults, runner: Runner) -> SiteResults:
        return add_standard_questions(_with_deviations(own, runner), runner, has_knowledge)

    return runner.each("Asking what follows", follow, asked)


def _with_others_links(sites: Sequence[Site]) -> Iterator[Site]:
    links = {x.formula: x for site in sites for x in site.links}
    for site in sites:
        own = {x.formula for x in site.links}
        others = [x for formula, x in links.items() if formula not in own]
        yield replace(site, others_links=others) if others else site


def _with_deviations(own: SiteResults, runner: Runner) -> SiteResults:
    """A study of rows in time, or of machines, asks what changed, above all in its targets."""
    site, results = own
    asked = [x.settings for x in results.values() if x.procedure.reads == "table"]
    if not asked or _has_deviations(own) or DEVIATIONS in results or not is_history(site.table):
        return own
    named = {name_key(x) for y in asked if isinstance(x := getattr(y, "target", None), str)}
    targets = [
        x.name for x in site.table.schema if x.scale is Scale.BINNED and name_key(x.name) in named
    ]
    result = DeviationProcedure().question({"target": targets}).ask(site, runner)
    return SiteResults(site, {**results, DEVIATIONS: result})


def _has_deviations(own: SiteResults) -> bool:
    return any(isinstance(x.procedure, DeviationProcedure) for x in own.results.values())


def at_site(own: SiteResults, site: Site) -> SiteResults:
    """The results at the same site under another disclosure. An imputed table is mined again."""

    @cache
    def again(result: AnyResult) -> AnyResult:
        if site.table is result.site.table or result.procedure.reads == "log":
            return replace(result, site=site)
        settings = result.settings
        if isinstance(settings, AboutRules):
            settings = settings.model_copy(update={"rules": tuple(map(again, settings.rules))})
        return Question(result.procedure, settings).ask(site, result.runner)

    if site is own.site:
        return own
    return SiteResults(site, {name: again(x) for name, x in own.results.items()})


def add_standard_questions(
    own: SiteResults, runner: Runner, for_others: bool = False
) -> SiteResults:
    """The results, with the standard questions of a report that the user has not asked.

    These are the verdicts on the knowledge, the follow-ups, each procedure's further questions, any
    near-copies, and with rules also the map, the exceptions to the knowledge and what to add to it.
    """
    site, results = own
    further: dict[str, Question] = {}
    folding = [x for x in results.values() if x.procedure.name in ("rules", "patterns")]
    if (
        folding
        and copy_groups(site.table)
        and CopyProcedure() not in [x.procedure for x in results.values()]
    ):
        targets = [x.settings.target for x in folding if x.settings.target]
        keys = {"targets": targets, "partings": not _has_deviations(own)}
        further[COPIES] = CopyProcedure().question(keys)
    if rules := _rule_results(own):
        has_influence = any(isinstance(item.formula, Influence) for item in site.items)
        if has_influence and ExceptionProcedure() not in [x.procedure for x in results.values()]:
            further[EXCEPTIONS] = ExceptionProcedure().question({})
        if mapped := next(filter(is_mapped, rules), None):
            further[_free_name(LINKS, own)] = LinkProcedure().question({"rules": [mapped]})
        further[SUGGESTIONS] = SuggestionProcedure().question({"rules": rules})
    for result in results.values():
        if isinstance(result.procedure, AsksMore):
            more = result.procedure.further_questions(site, result.settings)
            further = {x: y for x, y in more.items() if not _is_asked(y, own)} | further
    asked = {name: x for name, x in results.items() if name != SUGGESTIONS}  # These come last.
    if marked := open_follow_ups(site.decisions):  # These have the first turn at the gate.
        asked = {
            FOLLOW_UPS: FollowUpProcedure().question({"marked": marked}).ask(site, runner)
        } | asked
    added = {
        name: results[name] if name in results else question.ask(site, runner)
        for name, question in further.items()
    }
    return add_verdicts(SiteResults(site, asked | added), runner, for_others)


def _free_name(name: str, own: SiteResults) -> str:
    """The name of a standard question, lengthened if the user has given it to another."""
    taken = {x for x, y in own.results.items() if not isinstance(y.procedure, LinkProcedure)}
    while name in taken:
        name += "_"
    return name


def add_verdicts(own: SiteResults, runner: Runner, for_others: bool = False) -> SiteResults:
    """The results, led by the verdicts if the site has knowledge, or will test it
    ``for_others``."""
    if not (own.site.items or own.site.written or for_others):
        return own
    verdicts = KnowledgeProcedure().question({"rules": _rule_results(own)}).ask(own.site, runner)
    return SiteResults(own.site, {KNOWLEDGE: verdicts, **own.results})


def _rule_results(own: SiteResults) -> list[AnyResult]:
    return [x for x in own.results.values() if isinstance(x.procedure, RuleProcedure)]


def _is_asked(question: Question, own: SiteResults) -> bool:
    """Whether the user has asked this procedure about the same target."""
    target = getattr(question.settings, "target", None)
    others = (x.settings for x in own.results.values() if x.procedure == question.procedure)
    return isinstance(target, str) and any(
        name_key(x.target or "") == name_key(target) for x in others
    )
