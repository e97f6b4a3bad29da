"""Knowledge held against one table: verdicts, consequences, exceptions and suggestions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Unpack

from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource, TableOptions, read_site
from fourfold.api.reporting import EXCEPTIONS, KNOWLEDGE, SUGGESTIONS
from fourfold.api.rules import QuestionSource, prepare
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Frequency, Influence, Item, Rule
from fourfold.grammar.parser import parse_item, parse_quantifier
from fourfold.grammar.printing import show
from fourfold.inputs.files.sheets import Source
from fourfold.kb.answers.base import Site
from fourfold.kb.answers.exceptions import ExceptionAnswer, ExceptionAsking
from fourfold.kb.answers.items import KnowledgeAnswer, SuggestionAnswer
from fourfold.kb.answers.rules import RuleAnswer
from fourfold.kb.knowledge import cons as consequences
from fourfold.kb.knowledge import synthesis
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.publishing import Results
from fourfold.miners.rules.mining import mine
from fourfold.miners.rules.settings import RuleSettings


def check(
    table: Source, *formulas: str, missing: str = "delete", **options: Unpack[TableOptions]
) -> Findings[KnowledgeAnswer]:
    """The verdict on each rule or item of knowledge, with its counts.

    A rule without a quantifier is true if Fisher's one-sided test gives at most 0.05.
    """
    site = _site_with(table, formulas, options)
    site = replace(site, missing=RuleSettings.check({"missing": missing}).missing)
    columns = ["verdict", "a", "b", "c", "d", "tau", "p_value", "formula"]
    return Findings(KnowledgeAnswer(site), KNOWLEDGE, columns)


def exceptions(
    table: Source,
    formula: str,
    *,
    within: str | Sequence[str] = (),
    quantifier: str | None = None,
    **options: Unpack[TableOptions],
) -> Findings[ExceptionAnswer]:
    """The groups of rows in which an item turns round, among the columns ``within``, or all.

    With a quantifier, this is the paper's procedure, which makes no correction for chance.
    """
    question = ExceptionAsking.check(
        {"items": [formula], "within": within, "quantifier": quantifier}
    )
    known = Knowledge.parse([formula], "formula")
    site = read_site(table, known, question.within, bool(within), **options)
    columns = ["condition", "rows", "tau", "p_value", "a", "b", "c", "d", "rule"]
    return Findings(question.answer(site), EXCEPTIONS, columns)


def suggest(
    table: Source,
    knowledge: KnowledgeSource = None,
    *,
    question: QuestionSource = None,
    target: str | None = None,
    threads: int | None = None,
    **options: Unpack[TableOptions],
) -> Findings[SuggestionAnswer]:
    """4ft-Synt: items that the data confirms and that would account for the new rules."""
    site, asked = prepare(table, question, knowledge, {"target": target}, options)
    mined = RuleAnswer(site, asked, mine(site.table, asked, threads))
    found = SuggestionAnswer(site, synthesis.suggest(mined.ranking, site.checks))
    columns = ["explains", "tau", "p_value", "formula"]
    return Findings(found, SUGGESTIONS, columns, Results(site, {"rules": mined}))


def cons(
    item: str,
    table: Source,
    quantifier: str = "confidence >= 0.9 and support >= 0.05",
    **options: Unpack[TableOptions],
) -> Iterator[str]:
    """The atomic consequences of an item, one by one, as rules that ``check`` reads."""
    site = _site_with(table, [item], options)
    formula = site.items[0].formula
    if not isinstance(formula, Influence | Rule):
        raise FourfoldError(
            f"the consequences of {item!r} cannot be listed. Ask is_4ft_consequence about a rule."
        )
    return map(show, consequences.cons(formula, site.table.schema, parse_quantifier(quantifier)))


def is_4ft_consequence(
    item: str, rule: str, table: Source, **options: Unpack[TableOptions]
) -> bool:
    """Whether a rule is an atomic consequence of an item, or follows from one by logic."""
    site = _site_with(table, [item, rule], options)
    premise, conclusion = (x.formula for x in site.items)
    if not isinstance(conclusion, Rule):
        raise FourfoldError(
            f"{rule!r} is not a rule, such as A(1) => B(2) where confidence >= 0.9."
        )
    if isinstance(premise, Frequency):
        return consequences.is_4ft_consequence_m(premise, conclusion, site.counter)
    if isinstance(premise, Influence | Rule):
        return consequences.is_4ft_consequence(premise, conclusion, site.table.schema)
    return False


def _site_with(table: Source, formulas: Sequence[str], options: TableOptions) -> Site:
    """A site whose items are these formulas, even if they repeat or contradict each other."""
    parsed: list[Item] = []
    for text in formulas:
        with at(f"formula {len(parsed) + 1}"):
            parsed.append(parse_item(text))
    columns = Knowledge(dict.fromkeys(parsed, "")).columns
    site, items = read_site(table, Knowledge(), columns, True, **options), list[Item]()
    for item in parsed:
        with at(f"formula {len(items) + 1}"):
            items.append(Item(site.table.schema.bind(item.formula), item.source))
    return replace(site, items=items)
