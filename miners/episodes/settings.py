"""The settings of a question on episodes or episode rules."""

from fractions import Fraction
from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.logs.durations import read_duration
from fourfold.inputs.settings import Option, QuestionSettings, one_of, read_share

USUAL_SIZE = 5
"""The default ``max_size`` where no support limits it. Each further event multiplies the subsets
of one flood that must be tested."""


def _duration(given: object) -> object:
    return None if given is None else read_duration(str(given))


Duration = Annotated[float | None, PlainValidator(_duration)]
Positive = Annotated[int | None, Field(ge=1, le=10**15)]


class EpisodeSettings(QuestionSettings):
    """``docs/reference/episodes.md`` describes each key."""

    min_support: Annotated[
        Positive, Option("N", "List all that occur so often. Without it, all that beat chance.")
    ] = None
    min_confidence: Annotated[
        Fraction | None,
        PlainValidator(read_share),
        Option("P", "List episode rules of this confidence, such as 0.8."),
    ] = None
    rules: Annotated[bool, Option("", "List episode rules of any confidence.")] = False
    span: Annotated[
        Duration, Option("TIME", "An occurrence fits within this, such as 30 or 15min.")
    ] = None
    gap: Annotated[
        Duration, Option("TIME", "A rule's consequent begins within this after its antecedent.")
    ] = None
    max_size: Annotated[Positive, Option("N", "The most events in an episode.")] = None
    closed: Annotated[bool, Option("", "Drop an episode if a larger one has its support.")] = False
    maximal: Annotated[bool, Option("", "Drop an episode if a larger one is frequent.")] = False
    method: Annotated[
        str,
        one_of("method", ["emdo", "winepi", "minepi"]),
        Option("NAME", "emdo (the default), winepi or minepi."),
    ] = "emdo"
    width: Annotated[Duration, Option("TIME", "The width of WINEPI's and MINEPI's windows.")] = None
    step: Annotated[Duration, Option("TIME", "The step of WINEPI's windows. By default 1.")] = None
    parallel: Annotated[
        bool, Option("", "Events in any order for WINEPI and MINEPI, as for EMDO.")
    ] = False

    @property
    def asks_for_rules(self) -> bool:
        return self.rules or self.min_confidence is not None

    @property
    def serial(self) -> bool:
        return self.method != "emdo" and not self.parallel

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        emdo, name = self.method == "emdo", self.method.upper()
        faults = {
            "a width is for WINEPI and MINEPI. Give EMDO a span, or choose another method.": (
                emdo and self.width is not None
            ),
            "only WINEPI takes a step.": self.step is not None and self.method != "winepi",
            f"{name} takes a width, not a span.": not emdo and self.span is not None,
            f"{name} needs a width above 0 (--width).": not emdo and not self.width,
            f"{name} needs a least support (--min-support).": not emdo and not self.min_support,
            f"rules come from EMDO, not from {name}.": not emdo and self.asks_for_rules,
            "the step must be above 0.": self.step == 0,
            "the gap must be above 0, as Y begins strictly after X.": self.gap == 0,
            "a gap is for rules. Give min_confidence, or rules = true.": (
                self.gap is not None and not self.asks_for_rules and bool(self.min_support)
            ),
            "closed and maximal episodes are among the frequent ones. Give --min-support.": (
                (self.closed or self.maximal) and not self.min_support
            ),
        }
        for fault in (fault for fault, found in faults.items() if found):
            raise FourfoldError(fault)
        return self


def describe(question: EpisodeSettings, in_seconds: bool, stopped_at: int | None) -> str:
    """The question in words, with how far the tests against chance went."""
    unit = " s" if in_seconds else ""
    thinned = "Maximal" if question.maximal else "Closed" if question.closed else "All"
    size = question.max_size or (None if question.min_support else USUAL_SIZE)
    limits = [f"at most {size} events"] if size else []
    limits += [f"a support of at least {question.min_support:,}"] if question.min_support else []
    if question.min_confidence:
        limits.append(f"rules of a confidence of at least {float(question.min_confidence):g}")
    for name in ("span", "gap", "width", "step"):
        if (value := getattr(question, name)) is not None:
            limits.append(f"a {name} of {value:,.12g}{unit}")
    order = "serial" if question.serial else "parallel"
    text = f"{thinned} {order} episodes, counted by {question.method.upper()}, with "
    text += ", ".join(limits) + "."
    if not question.min_support:
        text += " Each support is counted within the time shown."
    if stopped_at:
        text += f" Patterns of more than {stopped_at} events were too many to be tested."
    return text
