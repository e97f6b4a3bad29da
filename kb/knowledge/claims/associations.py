"""The test of an association, and of the difference that a group makes to one."""

from collections.abc import Sequence
from dataclasses import replace

from fourfold.grammar.claims import Association
from fourfold.grammar.formulas import Influence, Item, Side, attributes_of
from fourfold.grammar.judgements import Check, Verdict
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.claims.differences import Difference, cells_of, groups_of
from fourfold.kb.knowledge.grades import graded
from fourfold.kb.knowledge.links import Choice, offered_literals, strongest_links
from fourfold.kb.knowledge.trends import concordance
from fourfold.miners.rules.counting import RuleCounter
from fourfold.miners.trends.mining import TrendSubject, has_direction, influence


def subject_of(claim: Association, table: Table) -> TrendSubject:
    across, upwards = table.schema[claim.across], table.schema[claim.upwards]
    return TrendSubject(across, upwards, lambda x: table.codes[x.name])


def trend_of(claim: Association, table: Table) -> Influence | None:
    """The influence that the two attributes rise together, if each has a direction."""
    own = table.schema[claim.across], table.schema[claim.upwards]
    return influence(own[0], own[1], 1) if all(map(has_direction, own)) else None


def difference(claim: Association, sides: tuple[Side, Side], table: Table) -> Difference:
    """The link in each group, stratified by the groups' categories against range restriction."""
    names = attributes_of(*filter(None, groups_of(claim)))
    return Difference(sides, claim, table, cells_of(names, table))


def check_all(
    claims: Sequence[Association], counter: RuleCounter, known: Sequence[Item]
) -> list[Check]:
    return [_check(x, counter) for x in claims]


def _check(claim: Association, counter: RuleCounter) -> Check:
    """A contrast is of the two trends, or else of the strongest rule of the first group."""
    table, item, rows = counter.table, Item(claim), groups_of(claim)[0]
    if claim.first and (trend := trend_of(claim, table)):
        taus = concordance(replace(trend, condition=rows), table).overall()
        found = Check(item, Verdict.FALSE, int(taus.rows[0]), tau=float(taus.tau[0]))
        return graded(found, difference(claim, (trend.cause, trend.effect), table).test())
    xs, ys = (offered_literals(table.schema[x], counter) for x in (claim.across, claim.upwards))
    (link,) = strongest_links([Choice(xs, ys, rows)], counter)
    if not link:
        return Check(item, Verdict.FALSE)
    found = link.check(item, sum(link.counts))
    if not claim.first:
        return found
    test = difference(claim, (link.rule.antecedent, link.rule.succedent), table).test()
    return graded(found, test._replace(family=link.test.family))
