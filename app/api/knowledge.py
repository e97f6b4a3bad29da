"""Knowledge held against one table: verdicts, consequences, exceptions and suggestions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, cast

import numpy as np
import polars as pl

from fourfold.api.ask import read_keywords
from fourfold.api.findings import Findings
from fourfold.api.inputs import (
    HasFormulas,
    KnowledgeSource,
    QuestionSource,
    formula_texts,
    read_knowledge,
    read_site,
)
from fourfold.api.options import TableOptions, Threads, UseCache, takes
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import (
    Claim,
    Decision,
    Frequency,
    Influence,
    Item,
    Rule,
    attributes_of,
    sides,
)
from fourfold.grammar.parser import parse_item, parse_quantifier
from fourfold.grammar.printing import show
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.settings import Option
from fourfold.kb.knowledge import cons as consequences
from fourfold.kb.knowledge.class_verdicts import rows_of
from fourfold.kb.knowledge.filtering.declarations import declared_step
from fourfold.kb.knowledge.instances import ClassItem, Instance
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.procedures.exceptions import ExceptionProcedure
from fourfold.kb.procedures.knowledge import KnowledgeProcedure, instance_listing
from fourfold.kb.procedures.rules import RuleProcedure
from fourfold.kb.procedures.site import Site
from fourfold.kb.procedures.suggestions import SuggestionProcedure
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.rules.settings import RuleSettings
from fourfold.runtime.arrays import Codes
from fourfold.runtime.progress import log
from fourfold.runtime.runner import Runner, open_runner


class InstanceVerdicts(Findings):
    """Verdicts with a row for each instance. A report has one line for each of their items."""

    @cached_property
    def _instances(self) -> tuple[pl.DataFrame, Codes]:
        return instance_listing(self._result)

    @property
    def _listing(self) -> pl.DataFrame:
        return self._instances[0]

    @property
    def _size(self) -> int:
        return len(self._listing)

    def _chosen(self) -> Codes:
        return np.unique(self._instances[1][self._positions()])


@takes(TableOptions)
def check(
    table: Source,
    *formulas: str | Iterable[str] | HasFormulas,
    knowledge: KnowledgeSource = None,
    missing: Annotated[
        str, Option("HOW", "Missing values: delete, secured or optimistic.")
    ] = "delete",
    **options: Any,
) -> Findings:
    """The verdict on each rule or item of knowledge, with its counts.

    Formulas come one by one, in lists, or as findings such as those of ``rules`` and ``suggest``.
    A rule without a quantifier is true if Fisher's one-sided test gives at most 0.05. Influences
    allow for the other causes in the ``knowledge``. An item on classes has a row for each instance.
    """
    site = _site_with(table, formula_texts(formulas), options, knowledge)
    site = replace(site, missing=RuleSettings.check({"missing": missing}).missing)
    found = KnowledgeProcedure().question({}).ask(site, Runner())
    return InstanceVerdicts(found) if site.written else Findings(found)


@takes(TableOptions)
def exceptions(
    table: Source,
    formula: str,
    *,
    within: Annotated[
        str | Sequence[str],
        Option("COLUMN...", "The columns that mark groups. By default, all.", list[str]),
    ] = (),
    quantifier: Annotated[
        str | None, Option("TERMS", "Use the paper's uncorrected procedure with this quantifier.")
    ] = None,
    knowledge: KnowledgeSource = None,
    **options: Any,
) -> Findings:
    """The groups of rows in which an item is reversed, among the columns ``within``, or all.

    With a quantifier, this is the paper's procedure, which makes no correction for chance.
    Otherwise a group is left out if other causes in the ``knowledge`` account for it.
    """
    question = ExceptionProcedure().question(
        {"items": [formula], "within": within, "quantifier": quantifier}
    )
    own, known = Knowledge.parse([formula], "formula"), read_knowledge(knowledge)
    site = read_site(
        table, known, [*own.columns, *question.settings.named_columns], bool(within), **options
    )
    known_items = site.items
    site = site.knowing(own.bind(site.table.schema, site.assets))
    site = replace(site, background=known_items, statements=())
    return Findings(question.ask(site, Runner()))


@takes(TableOptions)
def suggest(
    table: Source,
    knowledge: KnowledgeSource = None,
    *,
    question: QuestionSource = None,
    target: Annotated[str | None, Option("COLUMN", "Only from rules about this column.")] = None,
    threads: Threads = None,
    cache: UseCache = True,
    **options: Any,
) -> Findings:
    """4ft-Synt: items that the data confirms and that would account for the new rules.

    The rules are mined only once, whatever the knowledge, unless ``cache`` is false.
    """
    asked, options = read_keywords("rules", options | {"target": target}, question)
    site = read_site(table, read_knowledge(knowledge), asked.settings.named_columns, **options)
    if not isinstance(asked.procedure, RuleProcedure):
        raise FourfoldError(
            "a contrast is not held against the knowledge, so no item can account for it. "
            "Leave 'contrast' out of the question."
        )
    with open_runner(threads, None, cache) as runner:
        mined = asked.ask(site, runner)
        found = SuggestionProcedure().question({"rules": [mined], "alone": True}).ask(site, runner)
    return Findings(found, {"rules": mined})


@takes(TableOptions)
def cons(
    item: str,
    table: Source,
    quantifier: str = "confidence >= 0.9 and support >= 0.05",
    **options: Any,
) -> Iterator[str]:
    """The atomic consequences of an item, one by one, as rules that ``check`` reads."""
    site = _site_with(table, [item], options)
    if not all(isinstance(x.item.formula, Influence | Rule) for x in _instances(site)[0]):
        raise FourfoldError(
            f"the consequences of {item!r} cannot be listed. Ask is_4ft_consequence about a rule."
        )
    schema, terms = site.table.schema, parse_quantifier(quantifier)
    return (
        show(x.restated(rule, site.assets))
        for x in _instances(site)[0]
        for rule in consequences.cons(cast(Influence | Rule, x.item.formula), schema, terms)
    )


@takes(TableOptions)
def is_4ft_consequence(item: str, rule: str, table: Source, **options: Any) -> bool:
    """Whether a rule is an atomic consequence of an item, or follows from one by logic."""
    site = _site_with(table, [item, rule], options)
    premises, conclusions = _instances(site)
    if not all(isinstance(x.item.formula, Rule) for x in conclusions):
        raise FourfoldError(
            f"{rule!r} is not a rule, such as A(1) => B(2) where confidence >= 0.9."
        )
    return bool(conclusions) and all(
        any(_follows(x, y, site) for x in premises if x.machine in (None, y.machine))
        for y in conclusions
    )


def _instances(site: Site) -> list[Sequence[Instance]]:
    """Those of each item. One on plain columns is its own."""
    return [
        x.instances if isinstance(x, ClassItem) else [Instance(x, (), None, x.formula)]
        for x in site.written or site.items
    ]


def _follows(item: Instance, rule: Instance, site: Site) -> bool:
    premise, conclusion = item.item.formula, cast(Rule, rule.item.formula)
    if isinstance(premise, Frequency):
        table = rows_of(rule.machine, site.table, site.assets) if rule.tags else site.table
        return consequences.is_4ft_consequence_m(premise, conclusion, table.derived(RuleCounter))
    if isinstance(premise, Influence | Rule):
        return consequences.is_4ft_consequence(premise, conclusion, site.table.schema)
    causes = set(attributes_of(*filter(None, [conclusion.antecedent, conclusion.condition])))
    step = declared_step(item.item, causes, set(attributes_of(conclusion.succedent)))
    return bool(step and step.status.known)


def _site_with(
    table: Source,
    formulas: Sequence[str],
    options: dict[str, Any],
    knowledge: KnowledgeSource = None,
) -> Site:
    """A site whose items are these formulas, even if they repeat or contradict each other."""
    parsed: list[Item] = []
    for text in formulas:
        with at(f"formula {len(parsed) + 1}"):
            parsed.append(_as_claim(parse_item(text)))
    columns = attributes_of(*(side for x in parsed for side in sides(x.formula)))
    site, items = (
        read_site(table, read_knowledge(knowledge), columns, True, **options),
        list[Item | ClassItem](),
    )
    for item in parsed:
        with at(f"formula {len(items) + 1}"):
            items.append(own := site.bound(item))
        if isinstance(own, ClassItem) and own.unpaired:
            log.warning("Formula %d %s", len(items), own.unpaired_words)
    return replace(site.holding(items), background=site.items, statements=())


def _as_claim(item: Item) -> Item:
    """What the data can test of an item: of a decision, its formula."""
    if not isinstance(item.formula, Decision):
        return item
    if not isinstance(item.formula.subject, Rule | Influence | Claim):
        raise FourfoldError("this is a decision on a finding, and claims nothing to be tested.")
    return replace(item, formula=item.formula.subject)
