"""The one comparison of a finding with itself in later data, for editions and for ``recheck``.

A label rests on the strengths that the counts give, so that it agrees with them. A change must be
clear by errors that allow for drift, or else be by a factor of two and clear in the counts
themselves.
"""

from math import copysign, hypot, inf, sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.judgements import Change, Outcome, Verdict
from fourfold.grammar.quantifiers import ALPHA
from fourfold.kb.procedures.abilities import comparable
from fourfold.kb.procedures.effects import plain_effect, strengths
from fourfold.kb.procedures.exposure import Findings
from fourfold.ontology.editions import HistoryPoint
from fourfold.ontology.kinds.follow_ups import FollowUp

CLEAR = -NormalDist().inv_cdf(0.01 / 2)
"""Stricter than usual, because findings were picked where they happened to be strong."""
SHOWN = -NormalDist().inv_cdf(ALPHA)
_SURE = 4.0
"""A finding that should have reached this z on the new rows, and shows little, is gone."""
FACTOR = 1.5
"""A strength that has grown or shrunk by less is the same to whoever acts on it."""
_LITTLE = 1 / 3
"""A finding that has no more than this share of its strength left does not hold as it did."""


class Measured(NamedTuple):
    """A finding, with its strength and the standard error of that if it has them."""

    finding: Any
    outcome: Outcome
    strength: float | None
    error: float | None

    @property
    def verdict(self) -> Verdict:
        return getattr(self.finding, "verdict", Verdict.NOT_TESTED)

    @property
    def says_something(self) -> bool:
        """Whether it holds, or is an item whose opposite does."""
        return self.outcome is Outcome.HOLDS or self.verdict.is_against

    @property
    def plain_error(self) -> float:
        """The error if the rows were independent."""
        return float((self.error or inf) / sqrt(self.finding.design_effect or 1))

    def as_last_seen(self) -> "Measured":
        """A carried finding is compared as it was when the rows last sufficed to tell."""
        if self.finding.rank is not None:
            return self
        decided = [x for x in HistoryPoint.all_in(self.finding.history) if not x.is_undecided]
        if self.finding.since_last is Change.TOO_FEW_ROWS and decided:
            return Measured(self.finding, Outcome.HOLDS, decided[-1].strength, decided[-1].error)
        return (
            self if self.finding.since_last is Change.GONE else self._replace(outcome=Outcome.HOLDS)
        )


def measured(findings: Findings) -> list[Measured]:
    if not len(findings):
        return []
    procedure = comparable(findings.row_type)
    frame = procedure.strength(findings) if procedure else strengths(plain_effect(findings))
    rows = zip(findings, findings.row_type.outcomes(findings), frame.rows(), strict=True)
    return [Measured(x, Outcome(outcome), *own) for x, outcome, own in rows]


def change(then: Measured, now: Measured) -> Change:
    if now.outcome is Outcome.NOT_TESTED:
        return Change.NOT_TESTED
    if now.outcome not in (Outcome.HOLDS, Outcome.FAILS) or now.finding.counted_in:
        return Change.TOO_FEW_ROWS
    if not then.says_something:
        is_gone = then.finding.rank is None or isinstance(then.finding, FollowUp)
        return Change.NEW if now.says_something else Change.GONE if is_gone else Change.HOLDS
    is_turned = then.verdict.is_against != now.verdict.is_against
    if now.says_something and (is_turned or then.finding.direction * now.finding.direction < 0):
        return Change.REVERSED
    is_by_threshold = then.strength is None or (
        then.finding.table and abs(then.strength) < SHOWN * then.plain_error
    )
    if is_by_threshold or now.verdict is Verdict.FALSE:
        return Change.HOLDS if now.says_something else Change.GONE
    if then.strength is None or now.strength is None or not now.error:
        return Change.TOO_FEW_ROWS
    before, after = abs(then.strength), now.strength * copysign(1, then.strength)
    small, large = sorted([before, after])
    is_plain = large >= 2 * small and large - small >= CLEAR * hypot(
        then.plain_error, now.plain_error
    )
    is_clear = is_plain or clarity(then, now) >= CLEAR
    if after < _LITTLE * before:
        is_firm = abs(after) >= max(CLEAR * now.error, min(SMALL_EFFECT, _LITTLE * before))
        if is_firm or after >= max(CLEAR * now.plain_error, 2 * SMALL_EFFECT):
            return Change.REVERSED if after < 0 else Change.WEAKER
        if is_clear and now.verdict.is_for:
            return Change.WEAKER
        return Change.GONE if is_clear or before >= _SURE * now.error else Change.TOO_FEW_ROWS
    if is_clear and large >= FACTOR * small:
        return Change.STRONGER if after > before else Change.WEAKER
    is_shown = now.says_something or small >= SHOWN * now.plain_error
    return Change.HOLDS if is_shown else Change.TOO_FEW_ROWS


def clarity(then: Measured | None, now: Measured) -> float:
    """The z of the change in a finding's strength. One that is new had none."""
    before, error = (then.strength or 0, then.error or 0) if then else (0, now.error or 0)
    error = hypot(error, now.error or 0)
    return abs((now.strength or 0) - before) / error if error else _SURE
