"""Formulas in words, with the labels and units that the study gives."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import inf

from fourfold.grammar.attributes import Attribute, Scale, members, runs
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import (
    And,
    Boolean,
    Bounds,
    Claim,
    Decision,
    Dismissal,
    Events,
    Formula,
    Frequency,
    Influence,
    Item,
    Law,
    LeadsTo,
    Literal,
    Not,
    Or,
    OutOfStep,
    Relatedness,
    Rule,
    Ruling,
    Subject,
    attributes_of,
)
from fourfold.grammar.frequencies import RuleWords
from fourfold.grammar.judgements import Explanation, Step
from fourfold.grammar.moments import moment_text
from fourfold.grammar.printing import MISSING, show
from fourfold.grammar.quantifiers import decimal_text
from fourfold.grammar.schema import Schema
from fourfold.grammar.tokens import duration_text, number_text


def sentence(formula: Formula, schema: Schema) -> str:
    """A bound formula as a sentence."""
    match formula:
        case Rule(antecedent, succedent, condition, quantifier):
            where, name = (
                clause(condition, schema) if condition else None,
                attributes_of(succedent)[0],
            )
            subject = label(schema[name]) if isinstance(succedent, Literal) else None
            parts = RuleWords(clause(antecedent, schema), clause(succedent, schema), where, subject)
            return str(parts.claim(quantifier))
        case Law(left, right, tolerance, tolerance_unit, unit, condition):
            own, where = schema[left], f"Where {clause(condition, schema)}: " if condition else ""
            stated = label(schema[right]) if isinstance(right, str) else number_text(right)
            stated += f" {unit or own.unit}".rstrip() if unit or isinstance(right, float) else ""
            after = "%" if formula.is_relative else f" {tolerance_unit or unit or own.unit}"
            margin = number_text(tolerance) + after.rstrip()
            said = f"{where}{label(own)} is within {margin} of {stated}."
            return said[0].upper() + said[1:]
        case Influence(condition=condition) if condition:
            general = sentence(replace(formula, condition=None), schema)
            return f"Where {clause(condition, schema)}: {general[0].lower()}{general[1:]}"
        case Relatedness(names, related):
            claim = "go together" if related else "have nothing to do with each other"
            return f"{listed([label(schema[x]) for x in names])} {claim}."
        case Decision(ruling, subject):
            return f"{_RULINGS[ruling]}: {subject_words(subject, schema)}"
        case Claim():
            return _claim_sentence(formula, schema)
        case Dismissal(names):
            names = tuple(label(schema[x]) for x in names)
            what = "the link between" if len(names) > 1 else "all about"
            return f"Of no interest: {what} {listed(names)}."
        case Influence(cause, effect, sign):
            if isinstance(cause, str):
                start = f"As {label(schema[cause])} rises"
            else:
                start = f"Where {clause(cause, schema)}"
            if isinstance(effect, str):
                return f"{start}, {label(schema[effect])} {'rises' if sign > 0 else 'falls'}."
            likely = "more likely" if sign > 0 else "less likely"
            return f"{start}, it is {likely} that {clause(effect, schema)}."
        case Frequency(subject, at_least, share):
            bound = f"{'least' if at_least else 'most'} {decimal_text(share * 100)}%"
            return f"In at {bound} of the rows, {clause(subject, schema)}."
        case LeadsTo(cause, effect, seconds):
            limit = "" if seconds is None else f" within {duration_text(seconds)}"
            return f"{_event(cause)} leads to {_event(effect)}{limit}."


def _claim_sentence(claim: Claim, schema: Schema) -> str:
    words = {
        name: label(schema[x]) if isinstance(x, str) else clause(x, schema)
        for name, x in claim.parts.items()
    }
    contrast = claim.wording_of_contrast + " between where {first} and where {second}"
    form = "Where {condition}: " * bool(claim.condition) + (
        contrast if claim.first else claim.wording
    )
    return f"{form[0].upper()}{form[1:]}.".format(**words)


def undirected_sentence(item: Influence, schema: Schema) -> str:
    """An influence in words that take neither side for the cause."""
    cause, effect = item.cause, item.effect
    if isinstance(cause, str):
        level = "higher" if item.sign > 0 else "lower"
        if isinstance(effect, str):
            return f"Higher {label(schema[cause])} goes with {level} {label(schema[effect])}."
        return f"Where {clause(effect, schema)}, {label(schema[cause])} tends to be {level}."
    return sentence(item, schema)


def rule_sentence(antecedent: str, succedent: str, condition: str | None) -> str:
    """The label of a rule's pattern, which is the same under any quantifier and any counts."""
    start = f"Where {condition}: if" if condition else "If"
    return f"{start} {antecedent}, then {succedent}."


_REASONS = {
    Step.MEMBERSHIP: "This is what {items} leads one to expect.",
    Step.DEDUCTION: "It follows by logic from {premise}, which {items} leads one to expect.",
    Step.BELOW_BOUNDS: "It says what {items} says, but falls short of the expert's bounds.",
    Step.CUTS: "It says what {items} says, with other cut points.",
    Step.CONVERSE: "It says what {items} says, read backwards.",
    Step.INTERVALS: "Its intervals lie where {items} puts them.",
    Step.PADDING: "It adds to what is known from {items}, and is no stronger for it.",
    Step.DISMISSAL: "It was dismissed: {items}.",
    Step.DEFINITION: "It follows from how one of its attributes is calculated.",
    Step.RELATEDNESS: "Its attributes are known to go together: {items}.",
    Step.MODEL: "Its rows are about as {items} lead one to expect, taken together.",
    Step.OPPOSITION: "It goes against {items}.",
    Step.UNEXPLAINED: "No item of knowledge accounts for it.",
}


@lru_cache(2**16)
def explained_by(explanation: Explanation) -> str | None:
    """The text of the column ``explained_by``: an explanation's items, or None."""
    return "; ".join(map(_without_note, explanation.items)) or None


@lru_cache(2**12)
def _without_note(item: Item) -> str:
    return show(replace(item, note=None, date=None))


@lru_cache(2**12)
def item_with_source(item: Item) -> str:
    """An item as text for a sentence, with its source and note in brackets."""
    remarks = ": ".join(filter(None, [item.source, item.note]))
    return show(item.formula) + (f" ({remarks})" if remarks else "")


@lru_cache(2**16)
def reason(explanation: Explanation) -> str:
    """A sentence on why a rule has its status, with the items and their sources."""
    items = listed(list(map(item_with_source, explanation.items)))
    premise = show(explanation.premise) if explanation.premise else "a shorter rule"
    return _REASONS[explanation.step].format(items=items, premise=premise)


_RULINGS = {
    Ruling.KNOWN: "Known already",
    Ruling.DISMISS: "Of no interest",
    Ruling.FOLLOW_UP: "Worth following up",
    Ruling.CONCLUDE: "Followed up and concluded",
}


def ruling_words(item: Item) -> str:
    """Who decided, and why. The finding that they saw is not named, since it may be private."""
    ruling = item.formula.ruling if isinstance(item.formula, Decision) else Ruling.DISMISS
    source, note = f" ({item.source})" * bool(item.source), f" “{item.note}”" * bool(item.note)
    return f"{_RULINGS[ruling]}{source}.{note}"


def subject_words(subject: Subject, schema: Schema) -> str:
    if isinstance(subject, Events):
        first, then = (listed(list(map(_event, x))) for x in (subject.first, subject.then))
        if then:
            return f"{first}, then {then}."
        return f"{first} together." if subject.first[1:] else f"all about {first}."
    if isinstance(subject, OutOfStep):
        name = (
            label(schema[subject.attribute]) if subject.attribute in schema else subject.attribute
        )
        when = "throughout" if subject.is_standing else "at times"
        where = f" at {subject.machine}" * bool(subject.machine)
        return f"{when}, {name} reads {subject.behaviour}{where}."
    try:
        if isinstance(subject, Boolean):
            return f"{clause(schema.bind_boolean(subject), schema)}."
        words = sentence(schema.bind(subject), schema)
    except FourfoldError:  # The table no longer has what it names.
        return show(subject)
    return words[0].lower() + words[1:]


def _event(name: str) -> str:
    return f"alarm {name}" if name.isdigit() else name


def clause(formula: Boolean, schema: Schema) -> str:
    """A Boolean attribute as the clause of a sentence."""
    match formula:
        case Literal(name, coefficient):
            return f"{label(schema[name])} is {value_words(schema[name], coefficient)}"
        case Not(Literal(name, coefficient)):
            values = value_words(schema[name], coefficient)
            return f"{label(schema[name])} is not {values}"
        case Not(operand):
            return f"not ({clause(operand, schema)})"
        case And(operands) | Or(operands):
            parts = (
                f"({clause(x, schema)})" if isinstance(x, And | Or) else clause(x, schema)
                for x in operands
            )
            return (" and " if isinstance(formula, And) else " or ").join(parts)


def label(attribute: Attribute) -> str:
    return attribute.label or attribute.name


def value_words(attribute: Attribute, coefficient: tuple[str, ...] | Bounds) -> str:
    """A coefficient in words, such as ``above 50 years`` or ``flat or downsloping``."""
    mask = attribute.mask(coefficient)
    if not coefficient:
        return MISSING
    if mask and attribute.words:
        return listed([attribute.words[i] for i in members(mask)], "or")
    unit = f" {attribute.unit}" if attribute.unit else ""
    if isinstance(coefficient, Bounds):
        return _bounds_words(coefficient) + (f" {coefficient.unit}" if coefficient.unit else unit)
    if mask and attribute.scale is Scale.DISCRETE and len(coefficient) > 1:
        (start, stop), *others = runs(mask)
        first, last = attribute.categories[start], attribute.categories[stop - 1]
        if not others and (direction := attribute.direction(mask)):
            return (f"at least {first}" if direction > 0 else f"at most {last}") + unit
        if not others and stop - start > 2:
            return f"{first} to {last}{unit}"
    return listed(coefficient, "or") + unit


def listed(words: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def _period_words(bounds: Bounds) -> str:
    if bounds.lower == bounds.upper:
        return moment_text(bounds.lower)
    ends = [
        ("from" if bounds.lower_closed else "after", bounds.lower),
        ("up to" if bounds.upper_closed else "before", bounds.upper),
    ]
    return " but ".join(f"{word} {moment_text(x)}" for word, x in ends if abs(x) < inf)


def _bounds_words(bounds: Bounds) -> str:
    if bounds.is_time:
        return _period_words(bounds)
    lower, upper = number_text(bounds.lower), number_text(bounds.upper)
    if bounds.lower == bounds.upper:
        return lower
    start = f"{'at least' if bounds.lower_closed else 'above'} {lower}"
    end = f"{'at most' if bounds.upper_closed else 'below'} {upper}"
    if bounds.lower == -inf:
        return end
    return start if bounds.upper == inf else f"{start} but {end}"
