"""The filter's result: each rule's explanation, and how far it departs from what is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from fourfold.grammar.judgements import Explanation, Status, Step
from fourfold.runtime.arrays import Codes, Flags, Floats

_STEPS = list(Step)
_FIRST_OPEN = _STEPS.index(Step.OPPOSITION)
_STATUS_OF_STEP = np.array([list(Status).index(step.status) for step in Step])


class Reasons(NamedTuple):
    """An explanation for each of some rules."""

    rules: Codes
    explanations: list[Explanation]
    which: Codes
    steps: Codes

    @classmethod
    def of(cls, rules: Codes, explanations: Sequence[Explanation | None], which: Codes) -> Self:
        """``which`` has each rule's position in the list. A rule that has None is left out."""
        steps = np.array([*(_STEPS.index(x.step) if x else -1 for x in explanations), -1])
        given, own = steps >= 0, steps[which] >= 0
        positions = (given.cumsum() - 1)[which[own]]
        return cls(rules[own], list(filter(None, explanations)), positions, steps[which[own]])

    @classmethod
    def by(cls, step: Step, rules: Codes, explanations: list[Explanation], which: Codes) -> Self:
        """From explanations that all have one step."""
        return cls(rules, explanations, which, np.full(len(rules), _STEPS.index(step)))


@dataclass(frozen=True)
class RuleLabels:
    """The best explanation so far of each rule of a set, and its expected confidence."""

    explanations: list[Explanation]
    which: Codes
    """By rule, its position in ``explanations``."""
    steps: Codes
    """By rule, the position of its step among all steps: the smaller, the better explained."""
    expected: Floats
    """By rule, the confidence that the knowledge leads one to expect."""

    @classmethod
    def unexplained(cls, base_rates: Floats) -> Self:
        count, step = len(base_rates), _STEPS.index(Step.UNEXPLAINED)
        return cls(
            [Explanation(Step.UNEXPLAINED)],
            np.zeros(count, np.int64),
            np.full(count, step),
            base_rates,
        )

    def __getitem__(self, rule: int) -> Explanation:
        return self.explanations[int(self.which[rule])]

    @property
    def statuses(self) -> Codes:
        """By rule, the position of its status among all statuses."""
        return np.asarray(_STATUS_OF_STEP[self.steps])

    @property
    def known(self) -> Flags:
        return self.steps < _FIRST_OPEN

    def are_open(self, rules: Codes) -> Flags:
        """Whether each of some rules is not known so far."""
        return self.steps[rules] >= _FIRST_OPEN

    def offer(self, reasons: Reasons) -> None:
        """Give each rule its explanation, unless it has a better one."""
        better = reasons.steps < self.steps[reasons.rules]
        if len(rules := reasons.rules[better]):
            self.steps[rules] = reasons.steps[better]
            self.which[rules] = len(self.explanations) + reasons.which[better]
            self.explanations.extend(reasons.explanations)

    def compact(self) -> Self:
        """The same labels, without the explanations that no rule has."""
        is_used = np.bincount(self.which, minlength=len(self.explanations)) > 0
        explanations = list(compress(self.explanations, is_used.tolist()))
        return replace(self, explanations=explanations, which=is_used.cumsum()[self.which] - 1)

    def doubt(self, rules: Codes) -> None:
        """Take back those explanations of some rules that rest on the model."""
        doubted = rules[self.steps[rules] == _STEPS.index(Step.MODEL)]
        self.steps[doubted], self.which[doubted] = _STEPS.index(Step.UNEXPLAINED), 0

    def expect(self, rules: Codes, confidences: Floats) -> None:
        """Raise the expected confidence of some rules to at least these."""
        self.expected[rules] = np.maximum(self.expected[rules], confidences)


def below_bounds(why: Explanation | None) -> Explanation | None:
    """The explanation for a rule that misses the item's thresholds: agreed, but no consequence."""
    if why and why.step in (Step.MEMBERSHIP, Step.DEDUCTION):
        return replace(why, step=Step.BELOW_BOUNDS)
    return why
