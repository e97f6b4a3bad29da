"""Chains of events arranged for the templates."""

from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import pluralize
from fourfold.grammar.frequencies import percent
from fourfold.inputs.logs.details import group_words
from fourfold.kb import ranking
from fourfold.ontology.kinds.chains import (
    ChainAnswer,
    ChainFinding,
    SignatureAnswer,
    condition_words,
    read_condition,
)
from fourfold.ontology.kinds.episodes import EpisodeFinding
from fourfold.ontology.records import DataSet
from fourfold.reports import layout
from fourfold.reports.signatures.misses import no_warning


def own(question: ChainAnswer) -> list[ChainFinding]:
    """The chains that the site found itself."""
    return [x for x in question.findings.ranked if x.status and x.predictions]


def groups(question: ChainAnswer) -> list[list[ChainFinding]]:
    return ranking.groups(own(question))


def headlines(question: ChainAnswer) -> list[ChainFinding]:
    """The best few that are of use."""
    return ranking.cards(x for x, *_ in groups(question) if x.is_useful)


def target(finding: ChainFinding, data: DataSet) -> str:
    name = finding.links[-1].later.name
    return group_words(name) if finding.pattern.announces_group else layout.event(name, data)


def lacking(question: SignatureAnswer, data: DataSet) -> tuple[str, str]:
    notes = {x.name: x.label for x in data.class_notes}
    return no_warning(question.near_miss, question.min_lead, bool(data.in_seconds), notes)


def narrow(finding: ChainFinding | EpisodeFinding) -> str:
    """A sentence that says so, if the evidence rests on one device or case."""
    if (share := finding.top_share or 0) < MOSTLY:
        return ""
    part = "all" if finding.cases == 1 else percent(min(share, 0.99))
    return f"It rests on one device or case, which has {part} of its hits."


def condition(finding: ChainFinding) -> str:
    return condition_words(read_condition(finding.pattern.condition or ""))


def cost(finding: ChainFinding) -> str:
    """Its false warnings, in a sentence."""
    if not (rate := finding.false_per_day):
        return "It gave no false warning."
    if rate >= 0.67:
        return f"It costs {pluralize(round(rate), 'false warning')} a day."
    return (
        f"It costs a false warning every {1 / rate:,.0f} days."
        if rate < 0.5
        else "It costs a false warning every other day."
    )


def bars(finding: ChainFinding) -> list[tuple[float, float, float]]:
    """Left, width and height, as shares. A bar's area is its number of delays."""
    low, high = finding.links[-1].min_delay, finding.links[-1].max_delay
    bins = [x for x in finding.delays if x.max_delay > x.min_delay and high > low]
    heights = [x.events / (x.max_delay - x.min_delay) for x in bins]
    span, tallest = high - low, max(heights, default=1)
    return [
        ((x.min_delay - low) / span, (x.max_delay - x.min_delay) / span, height / tallest)
        for x, height in zip(bins, heights, strict=True)
    ]
