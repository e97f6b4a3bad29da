"""What should be added to the knowledge? 4ft-Synt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Formula, Influence, Item, attributes_of, sides
from fourfold.grammar.judgements import Status, Suggestion
from fourfold.grammar.printing import show
from fourfold.grammar.schema import Schema, name_key
from fourfold.grammar.sentences import sentence, undirected_sentence
from fourfold.kb.knowledge.filtering.further_items import relabel
from fourfold.kb.knowledge.stand_ins import restated_checks
from fourfold.kb.knowledge.synthesis import MOST_LINKS, NOT_TRIED, suggest
from fourfold.kb.knowledge.verdicts import with_further_item
from fourfold.kb.procedures.base import AnyResult, Procedure, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Judgement, is_decision
from fourfold.kb.procedures.shared.generalisation import generalised
from fourfold.kb.procedures.shared.items import (
    EVIDENCE_EXPOSES,
    VERDICT_RESTS_ON,
    AboutRules,
    describe_items,
    evidence_columns,
)
from fourfold.kb.procedures.shared.rule_pairs import direct_links
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import are_known, take_turns
from fourfold.miners.links.search import LinkMap
from fourfold.miners.rules.counting import RuleCounter
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.items import SuggestionAnswer, SuggestionFinding
from fourfold.runtime.runner import Runner


class SuggestionSettings(AboutRules):
    alone: bool = False
    """Whether to find how many rules each item would set aside by itself. Each takes a fit."""


SuggestionResult = Result[SuggestionSettings, list[LinkMap]]


class _Offer(NamedTuple):
    """A suggestion, and what would change if just it were accepted."""

    suggestion: Suggestion
    alone: int | None
    hides: int
    hidden: tuple[Item, ...]
    """The items that the hidden conflicts go against."""
    is_on_classes: bool = False


class SuggestionProcedure(Procedure[SuggestionSettings, list[LinkMap], SuggestionFinding, _Offer]):
    settings_type, answer_type, finding_type = (
        SuggestionSettings,
        SuggestionAnswer,
        SuggestionFinding,
    )
    exposes = (Exposure(VERDICT_RESTS_ON), *EVIDENCE_EXPOSES)
    names_withheld = has_whole_list = False
    brief_columns = ("explains", "alone", "tau", "p_value", "formula")

    def mine(self, site: Site, settings: SuggestionSettings, runner: Runner) -> list[LinkMap]:
        return [direct_links(x, runner) for x in _broadest(settings)]

    def judge(
        self, site: Site, settings: SuggestionSettings, mined: list[LinkMap]
    ) -> Judgement[SuggestionFinding, _Offer]:
        """Where each question has a target of its own, their suggestions take turns."""
        asked = zip(_broadest(settings), mined, strict=True)
        each = ((rules, x) for rules, links in asked for x in _offers(site, rules, links, settings))
        in_turn = take_turns(each, itemgetter(0))
        offers = list({x.suggestion.check.item: x for _, x in in_turn}.values())
        offers = _on_classes(offers, site)
        found = [x.suggestion for x in offers]
        hidden = ("; ".join(show(y.formula) for y in x.hidden) or None for x in offers)
        columns = [
            pl.Series("formula", [show(x.check.item) for x in found], pl.String),
            pl.Series("explains", [x.explains for x in found], pl.Int64),
            pl.Series("groups", [x.groups for x in found], pl.Int64),
            *evidence_columns([x.check for x in found], site),
            pl.Series("alone", [x.alone for x in offers], pl.Int64),
            pl.Series("hides", [x.hides for x in offers], pl.Int64),
            pl.Series("hides_conflicts_with", list(hidden), pl.String),
            pl.Series("directed", [x.is_directed for x in found], pl.Boolean),
        ]
        words = [_sentence(x, site.table.schema) for x in found]
        frame = pl.DataFrame(columns).with_columns(pl.Series("sentence", words, pl.String))
        return Judgement(FindingTable(SuggestionFinding, frame), offers)

    def describe(
        self,
        result: SuggestionResult,
        judged: Judgement[SuggestionFinding, _Offer],
        context: ReportContext,
    ) -> FindingTable[SuggestionFinding]:
        findings, offers = judged.findings, judged.details
        hidden = (context.formulas.patterns(x.hidden) for x in offers)
        checks = [x.suggestion.check for x in offers]
        classes = {x.suggestion.check.item for x in offers if x.is_on_classes}
        return describe_items(
            findings.with_values(hidden=hidden), checks, result.site, context, classes
        ).with_columns(reading="sentence")

    def answer(
        self,
        result: SuggestionResult,
        findings: FindingTable[SuggestionFinding],
        context: ReportContext,
    ) -> SuggestionAnswer:
        return SuggestionAnswer(
            **context.header("What should we add?"),
            not_tried=NOT_TRIED if any(len(x.links) > MOST_LINKS for x in result.mined) else None,
            formulas=tuple(findings.values("pattern")),
            findings=findings,
        )


def _broadest(settings: AboutRules) -> list[AnyResult]:
    """The rules to be explained: those of the broadest question, or of one for each target."""
    ranked = sorted(
        settings.rules, key=lambda x: (bool(x.settings.quantifier), bool(x.settings.target))
    )
    if not ranked[0].settings.target:
        return ranked[:1]
    by_target: dict[str, AnyResult] = {}
    for result in (x for x in ranked if x.settings.target):
        by_target.setdefault(name_key(result.settings.target), result)
    return list(by_target.values())


def _targets(settings: AboutRules, site: Site) -> list[str]:
    return sorted(
        {site.table.schema[x.settings.target].name for x in settings.rules if x.settings.target}
    )


def _offers(
    site: Site, result: AnyResult, links: LinkMap, settings: SuggestionSettings
) -> Iterator[_Offer]:
    left = result.judgement.take(np.flatnonzero(~are_known(result.findings)))
    left = left.take(np.argsort(left.details))
    is_new = (left.findings.frame["status"] == Status.NEW.value).to_numpy()
    groups = left.findings.frame["group"].to_numpy()[is_new]
    rules = result.mined.take(np.array(left.details, np.int64))
    counter = rules.table.derived(RuleCounter)
    known = restated_checks(site.checks, rules)
    found = suggest(rules.take(is_new), groups, links, known, _targets(settings, site))
    if not settings.alone:  # Only the conflicts are then judged again.
        left, rules, is_new = (
            left.take(np.flatnonzero(~is_new)),
            rules.take(~is_new),
            is_new[~is_new],
        )
    at_stake = {x.attribute.name for x in rules.compact().literals.entries}
    for own in found:
        if not settings.alone and at_stake.isdisjoint(
            attributes_of(*sides(own.check.item.formula))
        ):
            yield _Offer(own, None, 0, ())
            continue
        items = [*site.items, own.check.item]
        checks = with_further_item(site.checks, items, site.counter, site.missing)
        rows, labels = relabel(rules, site.checks, checks, counter)
        hidden = rows[~is_new[rows] & labels.known]
        reasons = left.take(hidden).explanations or ()
        is_gone = is_new[rows] & (labels.statuses != list(Status).index(Status.NEW))
        against = tuple(
            dict.fromkeys(x for why in reasons if not is_decision(why) for x in why.items)
        )
        yield _Offer(own, int(is_gone.sum()) if settings.alone else None, len(hidden), against)


def _on_classes(offers: Sequence[_Offer], site: Site) -> list[_Offer]:
    """The offers, of which those that one item on classes covers become that one.

    It has the evidence of the first, and the sums of what each would change.
    """
    found, covered = dict[Item, _Offer](), dict[Formula, Item]()
    for offer in offers:
        own, item = offer.suggestion, offer.suggestion.check.item
        ways = [item.formula]
        if not own.is_directed and isinstance(x := item.formula, Influence):
            is_alike = isinstance(x.cause, str) == isinstance(x.effect, str)
            ways += [replace(x, cause=x.effect, effect=x.cause)] * is_alike
        if wider := next(filter(None, map(covered.get, ways)), None):
            first, sums = found[wider], found[wider].suggestion
            sums = replace(
                sums, explains=sums.explains + own.explains, groups=sums.groups + own.groups
            )
            hidden = tuple(dict.fromkeys(first.hidden + offer.hidden))
            alone = None if offer.alone is None else offer.alone + (first.alone or 0)
            found[wider] = _Offer(sums, alone, first.hides + offer.hides, hidden, True)
        elif wide := next(filter(None, (generalised(x, site) for x in ways)), None):
            covered |= {x.formula: wide.item for x in wide.items}
            own = replace(own, check=replace(own.check, item=wide.item))
            found[wide.item] = offer._replace(suggestion=own, is_on_classes=True)
        else:
            found[item] = offer
    return list(found.values())


def _sentence(suggestion: Suggestion, schema: Schema) -> str:
    item = suggestion.check.item.formula
    assert isinstance(item, Influence)
    schema = schema.describing(item)
    return sentence(item, schema) if suggestion.is_directed else undirected_sentence(item, schema)
