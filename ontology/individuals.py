"""The RDF term of each status, step, verdict, outcome, change, spread and level of disclosure."""

from enum import Enum

from fourfold.grammar.judgements import Change, Outcome, Stability, Status, Step, Verdict


class Spread(Enum):
    """How a pattern fares across the sites that counted it."""

    COMMON = "common"
    LOCAL = "local"
    DISPUTED = "disputed"


class Disclosure(Enum):
    """How much a site lets its report tell."""

    PROTECTED = "protected"
    ROUNDED = "rounded"
    OPEN = "open"


INDIVIDUALS: dict[Enum, str] = {
    Status.ATOMIC: "ff:Atomic",
    Status.LOGICAL: "ff:Logical",
    Status.DISMISSED: "ff:Dismissed",
    Status.AGREED: "ff:Agreed",
    Status.FOLLOWED: "ff:Followed",
    Status.CONFLICT: "ff:Conflict",
    Status.NEW: "ff:New",
    Step.MEMBERSHIP: "ff:MembershipStep",
    Step.DEDUCTION: "ff:DeductionStep",
    Step.BELOW_BOUNDS: "ff:BelowBoundsStep",
    Step.CUTS: "ff:CutsStep",
    Step.CONVERSE: "ff:ConverseStep",
    Step.INTERVALS: "ff:IntervalsStep",
    Step.PADDING: "ff:PaddingStep",
    Step.CHAIN: "ff:ChainStep",
    Step.THREE_ATTRIBUTES: "ff:ThreeAttributesStep",
    Step.DISMISSAL: "ff:DismissalStep",
    Step.DEFINITION: "ff:DefinitionStep",
    Step.RELATEDNESS: "ff:RelatednessStep",
    Step.MODEL: "ff:ModelStep",
    Step.EXPERT: "ff:ExpertStep",
    Step.FOLLOW_UP: "ff:FollowUpStep",
    Step.OPPOSITION: "ff:OppositionStep",
    Step.UNEXPLAINED: "ff:UnexplainedStep",
    Verdict.TRUE: "ff:True",
    Verdict.FALSE: "ff:False",
    Verdict.CONFIRMED: "ff:Confirmed",
    Verdict.CONTRADICTED: "ff:Contradicted",
    Verdict.CONSISTENT: "ff:Consistent",
    Verdict.INCONSISTENT: "ff:Inconsistent",
    Verdict.NO_EVIDENCE: "ff:NoEvidence",
    Verdict.NOT_TESTED: "ff:NotTested",
    Verdict.TOO_FEW_ROWS: "ff:TooFewRows",
    Outcome.HOLDS: "ff:Holds",
    Outcome.FAILS: "ff:Fails",
    Outcome.TOO_FEW_ROWS: "ff:TooFewRows",
    Outcome.NOT_TESTED: "ff:NotTested",
    Outcome.WITHHELD: "ff:Withheld",
    Disclosure.PROTECTED: "ff:Protected",
    Disclosure.ROUNDED: "ff:Rounded",
    Disclosure.OPEN: "ff:Open",
    Stability.STEADY: "ff:Steady",
    Stability.GROWING: "ff:Growing",
    Stability.FADING: "ff:Fading",
    Stability.ONE_SPELL: "ff:OneSpell",
    Change.REVERSED: "ff:Reversed",
    Change.GONE: "ff:Gone",
    Change.NEW: "ff:Appeared",
    Change.WEAKER: "ff:Weaker",
    Change.STRONGER: "ff:Stronger",
    Change.HOLDS: "ff:Unchanged",
    Change.TOO_FEW_ROWS: "ff:TooFewRows",
    Change.NOT_TESTED: "ff:NotTested",
    Spread.COMMON: "ff:Common",
    Spread.LOCAL: "ff:Local",
    Spread.DISPUTED: "ff:Disputed",
}
