"""Checks that a pattern from elsewhere matches its IRI, so that no source can alter another's.

The IRI is a hash of the text, and the parts must be those that the text has.
"""

import re
from dataclasses import replace
from functools import lru_cache

from fourfold.grammar import formulas as f
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.parser import parse_boolean, parse_item
from fourfold.grammar.printing import MISSING, rule_text, show
from fourfold.grammar.schema import canonical
from fourfold.kb.sites.translation import parts
from fourfold.ontology.assets import TagClassRecord, tag_class_iri
from fourfold.ontology.formulas import (
    CLAIM_PATTERNS,
    Cedent,
    DismissalPattern,
    FrequencyPattern,
    InfluencePattern,
    LawPattern,
    LeadsToPattern,
    RelatednessPattern,
    RulePattern,
    attributes_in,
    formula_of,
)
from fourfold.ontology.iris import attribute_iri, cedent_iri, pattern_iri
from fourfold.ontology.kinds.chains import ARROW, EventChain, event_chain, read_condition
from fourfold.ontology.kinds.deviations import DeviationPattern, deviation_pattern
from fourfold.ontology.kinds.drivers import DriverPattern, driver_pattern
from fourfold.ontology.kinds.episodes import (
    Episode,
    EpisodeMember,
    EpisodeRule,
    episode,
    episode_rule,
)
from fourfold.ontology.kinds.follow_ups import MarkedPattern
from fourfold.ontology.kinds.hypercells import Hypercell
from fourfold.ontology.kinds.logs import EventClass, event_class
from fourfold.ontology.records import AttributeRecord, Pattern
from fourfold.ontology.resources import Resource, properties


def is_genuine(record: Resource) -> bool:
    """Whether a shared record's IRI, text and parts all say the same. Its wording is its site's."""
    try:
        match record:
            case EventClass():
                return record.iri == event_class(record.name).iri
            case TagClassRecord():
                return record.iri == tag_class_iri(record.name)
            case AttributeRecord():
                return record.iri == attribute_iri(record.name)
            case Cedent():
                is_named = record.iri == cedent_iri(record.text)
                return (
                    is_named
                    and _has_only_its_own(record)
                    and _parsed(record.text) == _sorted(formula_of(record))
                )
            case Episode():
                return _same(record, episode(record.names, record.serial))
            case EpisodeRule():
                return _same(record, episode_rule(record.antecedent, record.consequent))
            case EventChain():
                return _is_genuine_chain(record)
            case DriverPattern():
                return _same(record, driver_pattern(record.factors, record.driven))
            case DeviationPattern():
                own = record.attribute, record.behaviour, record.is_standing, record.machine
                return _same(record, deviation_pattern(*own))
            case MarkedPattern():
                return record.iri == pattern_iri(record.text) and record.text.startswith(
                    "follow up "
                )
            case Pattern():
                return record.iri == pattern_iri(record.text) and _fits_its_text(record)
    except (FourfoldError, LookupError, ValueError):
        return False
    return isinstance(record, EpisodeMember)  # Its episode vouches for it.


def _same(pattern: Pattern, rebuilt: Pattern) -> bool:
    def said(x: Pattern) -> tuple[object, ...]:
        return x.iri, x.text, [(y.iri, getattr(y, "rank", None)) for y in parts(x)]

    return said(pattern) == said(rebuilt)


def _is_genuine_chain(chain: EventChain) -> bool:
    """A name may hold an arrow, so the text is divided by the names that the chain is about."""
    names = sorted((x.name for x in chain.about), key=len, reverse=True)
    where = chain.condition
    text = chain.text.removesuffix(f" / {where}") if where else chain.text
    steps: list[list[str]] = [[]]
    for name, after in re.findall(rf"({'|'.join(map(re.escape, names))})({ARROW}| & |\Z)", text):
        steps[-1].append(name)
        steps += [[]] if after == ARROW else []
    return _same(chain, event_chain(steps, read_condition(where) if where else None))


def _has_only_its_own(cedent: Cedent) -> bool:
    """Whether it has nothing that ``formula_of`` would overlook."""
    formula = formula_of(cedent)
    if not isinstance(formula, f.Literal):
        return not isinstance(formula, f.Not) or len(cedent.operands) == 1
    ends = [
        [getattr(cedent, x) is not None for x in own]
        for own in (("above", "at_least"), ("below", "at_most"))
    ]
    return not cedent.operands and max(map(sum, ends)) <= isinstance(formula.coefficient, f.Bounds)


def _fits_its_text(pattern: Pattern) -> bool:
    about = {x.name for x in pattern.about}
    if isinstance(pattern, RulePattern | Hypercell):
        cedents = [x for x in parts(pattern) if isinstance(x, Cedent)]
        text = cedents[0].text
        if isinstance(pattern, RulePattern):
            condition = pattern.condition.text if pattern.condition else None
            text = rule_text(pattern.antecedent.text, pattern.succedent.text, condition)
        return pattern.text == text and about == {y.name for x in cedents for y in attributes_in(x)}
    item = parse_item(pattern.text).formula
    sides = [x if isinstance(x, str) else show(x) for x in f.sides(item)]
    fits = about == set(f.attributes_of(*f.sides(item)))
    if isinstance(pattern, InfluencePattern) and isinstance(item, f.Influence):
        ends = filter(None, (pattern.cause, pattern.effect, pattern.condition))
        own = [x.text if isinstance(x, Cedent) else x.name for x in ends]
        return fits and own == sides and pattern.sign == item.sign
    if isinstance(item, f.Claim) and type(pattern) is CLAIM_PATTERNS[type(item)]:
        names = (
            x.field for x in properties(type(pattern)).values() if x.is_reference and not x.many
        )
        named = ((name, x) for name in names if (x := getattr(pattern, name)))
        texts = {name: x.text if isinstance(x, Cedent) else x.name for name, x in named}
        return fits and not item.criteria and texts == dict(zip(item.parts, sides, strict=True))
    if isinstance(pattern, FrequencyPattern) and isinstance(item, f.Frequency):
        bounds = (float(item.share), None)[:: 1 if item.at_least else -1]
        return (
            fits
            and [pattern.subject.text] == sides
            and (pattern.at_least, pattern.at_most) == bounds
        )
    if isinstance(pattern, LawPattern) and isinstance(item, f.Law):
        own = [x.name for x in (pattern.cause, pattern.effect) if x]
        own += [pattern.condition.text] if pattern.condition else []
        return fits and own == sides and pattern.is_relative == item.is_relative
    if isinstance(pattern, RelatednessPattern) and isinstance(item, f.Relatedness):
        return fits and pattern.related == item.related
    if isinstance(pattern, DismissalPattern) and isinstance(item, f.Dismissal):
        return fits
    return fits and isinstance(pattern, LeadsToPattern) and isinstance(item, f.LeadsTo)


@lru_cache(2**14)
def _parsed(text: str) -> f.Boolean:
    return _sorted(parse_boolean(text))


def _sorted(formula: f.Boolean) -> f.Boolean:
    """A formula with its categories and operands in the order that ``formula_of`` gives them."""
    if isinstance(formula, f.Literal):
        values = formula.coefficient
        return (
            replace(formula, coefficient=tuple(sorted(values or [MISSING])))
            if isinstance(values, tuple)
            else formula
        )
    if isinstance(formula, f.Not):
        return f.Not(_sorted(formula.operand))
    return canonical(type(formula), map(_sorted, formula.operands))
