"""The filter's result: each rule's explanation, and how far it departs from what is known."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fourfold.grammar.judgements import Explanation, Status, Step
from fourfold.runtime.arrays import Codes, Flags, Floats

_STEPS = list(Step)
_STATUS_OF_STEP = np.array([list(Status).index(step.status) for step in Step])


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
        return self.steps < _STEPS.index(Step.OPPOSITION)

    def offer(self, rules: Codes, explanations: list[Explanation | None], which: Codes) -> None:
        """Give each rule the explanation at its position in a list, unless it has a better one."""
        worst = len(_STEPS)
        steps = np.array([*(_STEPS.index(x.step) if x else worst for x in explanations), worst])[
            which
        ]
        better = steps < self.steps[rules]
        used, position = np.unique(which[better], return_inverse=True)
        self.steps[rules[better]] = steps[better]
        self.which[rules[better]] = len(self.explanations) + position
        self.explanations.extend(filter(None, (explanations[i] for i in used.tolist())))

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
