"""The findings of a report that can raise warnings, and the choice among them."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from fourfold.grammar.attributes import folded
from fourfold.grammar.errors import FourfoldError, unknown
from fourfold.inputs.settings import Option, Settings
from fourfold.kb.procedures.shared.chains import links_of
from fourfold.miners.signatures.model import USEFUL, TimedLink, steps_of
from fourfold.ontology.kinds.chains import (
    ChainAnswer,
    ChainFinding,
    RelationAnswer,
    SignatureAnswer,
    chain_text,
)
from fourfold.ontology.kinds.episodes import EpisodeFinding, EpisodeRule, EpisodeRuleAnswer
from fourfold.ontology.records import Report
from fourfold.runtime import progress


class Warner(NamedTuple):
    """A signature, relation or episode rule, with what its report says of it."""

    text: str
    path: list[TimedLink]
    anticipation: float | None
    chance: float
    is_useful: bool
    low: float | None = None
    high: float | None = None
    false_per_day: float | None = None


class WarningChoice(Settings):
    """Which predictions are to be warnings."""

    target: Annotated[str | None, Option("NAME", "Predict only this.")] = None
    budget: Annotated[float | None, Field(gt=0), Option("N", "The most false warnings a day.")] = (
        None
    )
    every: Annotated[bool, Option("", "Every prediction, even while a warning is open.")] = False

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.every and self.budget:
            raise FourfoldError(
                "every prediction cannot be kept within a budget. Give one of them."
            )
        return self

    def among(self, found: list[Warner]) -> list[Warner]:
        """The useful ones, best first, as long as their false warnings fit the budget.

        If none fits, the one with the fewest is used, and is suppressed whenever the budget is
        spent.
        """
        useful = [x for x in found if x.is_useful or self.every]
        if self.budget is None:
            return useful
        chosen, left = [], self.budget
        for warner in useful:
            if (cost := warner.false_per_day or 0) <= left:
                chosen.append(warner)
                left -= cost
        return chosen or sorted(useful, key=lambda x: x.false_per_day or 0)[:1]


def has_signatures(report: Report) -> bool:
    """Whether it asked for signatures, relations or episode rules, even if it found none."""
    return any(isinstance(x, ChainAnswer | EpisodeRuleAnswer) for x in report.answers)


def require_signatures(report: Report) -> None:
    if not has_signatures(report):
        raise FourfoldError(
            "the report has nothing to predict this with. A log needs one from 'fourfold "
            "signatures', and a table one from 'fourfold explain' or 'fourfold patterns --target'."
        )


def warners(report: Report, target: str | None) -> list[Warner]:
    """The site's own signatures, or else its relations, and its episode rules."""
    require_signatures(report)
    kinds = SignatureAnswer, RelationAnswer
    chains = next(filter(None, ([x for x in report.answers if type(x) is y] for y in kinds)), [])
    rules = [x for x in report.answers if isinstance(x, EpisodeRuleAnswer)]
    found: dict[str, Warner] = {}
    for finding in (x for question in (*chains, *rules) for x in question.findings.ranked):
        if warner := _warner(finding):
            found.setdefault(warner.text, warner)
    if not found:
        progress.log.warning("The report found no signatures, so nothing can warn.")
    if target is None or not found:
        return list(found.values())
    targets = dict.fromkeys(x.path[-1].target for x in found.values())
    meant = [x for x in targets if folded(target) in (folded(x), folded(x.partition("=")[2]))]
    if not meant:
        raise unknown("target", target, targets)
    return [x for x in found.values() if x.path[-1].target in meant]


def _warner(x: object) -> Warner | None:
    """An episode rule can warn if it stands out from chance, and has one event as its Y."""
    if isinstance(x, ChainFinding):
        rates = x.anticipation, x.chance or 0, x.is_useful, x.anticipation_low, x.anticipation_high
        return Warner(x.pattern.text, links_of(x), *rates, x.false_per_day)
    if not (isinstance(x, EpisodeFinding) and isinstance(x.pattern, EpisodeRule)):
        return None
    (source, *partners), (target, *others) = x.pattern.antecedent.names, x.pattern.consequent.names
    if others or not (x.trials and x.gap):
        return None
    path = [TimedLink(source, target, 0, x.gap, partners=tuple(partners), span=x.span or 0)]
    rate = (x.hits or 0) / x.trials
    return Warner(
        chain_text(steps_of(path)), path, rate, (x.expected or 0) / x.trials, rate >= USEFUL
    )
