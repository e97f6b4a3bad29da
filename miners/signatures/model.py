"""Relations, signatures and their scores. Delays are in seconds, or in the log's own unit."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import lru_cache
from math import ceil, floor

from fourfold.grammar.conventions import FEWEST
from fourfold.grammar.formulas import Literal
from fourfold.inputs.logs.log import Log

USEFUL = 0.05
"""The least anticipation of a headline or a default warning: right at least once in twenty."""
TIME_TO_ACT = 300
"""The seconds that an operator is assumed to need, unless ``min_lead`` says."""


@dataclass(frozen=True)
class TimedLink:
    """A timed link: the target follows the source, with a delay in this window that is never 0."""

    source: str
    target: str
    min_delay: float
    max_delay: float
    _: KW_ONLY
    partners: tuple[str, ...] = ()
    """Classes that must come together with the source, within ``span``. The last of them warns."""
    span: float = 0.0
    condition: Literal | None = None
    """What the source's events must meet. Only a chain of one link has this, or partners."""
    quiet: float = 0.0
    """The last link's target counts only where it starts anew: after so long without it."""

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source, *self.partners)

    def window(self, log: Log) -> tuple[int, int]:
        """The least and greatest delay in a log's ticks."""
        low, high = self.ticks(log.per_unit)
        return min(low, 2**56), min(high, 2**56)

    def ticks(self, per_unit: int) -> tuple[int, int]:
        return _ticks(self.min_delay, self.max_delay, per_unit)


@lru_cache(2**12)
def _ticks(min_delay: float, max_delay: float, per_unit: int) -> tuple[int, int]:
    low, high = (Fraction(str(x)) * per_unit for x in (min_delay, max_delay))
    return max(1, ceil(low)), floor(high)


@dataclass(frozen=True)
class Relation(TimedLink):
    """A link that a method found."""

    probability: float
    """p(j|i), or for a tested relation the share of the source's bursts that the target follows."""
    information: float
    """The papers' BJ-measure or BJ-length, in bits."""
    weight: float
    """What ranks the relations into one class: b, M, or the evidence."""
    log_p: float | None = None
    adjusted_log_p: float | None = None
    direct: bool = True
    """False if the target's other relations explain this one."""
    explains: float = 0.0
    """The share of the target's events, repeats aside, that the joint fit puts down to it."""


Path = tuple[Relation, ...]


def classes_of(path: Sequence[TimedLink]) -> tuple[str, ...]:
    return (path[0].source, *(link.target for link in path))


def steps_of(path: Sequence[TimedLink]) -> tuple[tuple[str, ...], ...]:
    """The classes of each step of a chain."""
    return (path[0].sources, *((link.target,) for link in path))


@dataclass(frozen=True)
class Score:
    """The counts and rates of a path's predictions on a log."""

    predictions: int
    hits: int
    """Predictions that the target followed within the window."""
    targets: int
    covered: int
    chance: float
    """How often the target follows random moments of the same sequences."""
    matched_chance: float | None
    """The same of surrogates that preserve a confounder, where that is five points higher."""
    log_p: float
    """The test of the hits against both."""
    lead_time: float | None
    """The median delay from a true prediction to the target."""
    instances: float
    partial_instances: float
    """The instances of the path without its last relation."""
    cases: int
    """The distinct sequences among the hits."""
    top_share: float
    """The share of the hits in the sequence that has most."""

    @property
    def to_beat(self) -> float:
        return self.matched_chance or self.chance

    @property
    def anticipation(self) -> float:
        """The share of the predictions that came true: precision."""
        return self.hits / self.predictions if self.predictions else 0.0

    @property
    def cover(self) -> float:
        """The share of the target's events that were predicted: recall."""
        return self.covered / self.targets if self.targets else 0.0

    @property
    def merit(self) -> float:
        """An F1 score: the harmonic mean of the recall and of the precision beyond chance.

        Each is shrunk by a few added misses, so that two out of two does not come first.
        """
        gain = max(0.0, self.hits / (self.predictions + FEWEST) - self.to_beat)
        cover = self.covered / (self.targets + FEWEST)
        return 2 * gain * cover / (gain + cover) if gain else 0.0


@dataclass(frozen=True)
class Outlook:
    """What to expect of a signature on later data. The intervals are at 95%."""

    anticipation_low: float
    anticipation_high: float
    cover_low: float
    cover_high: float
    first_lead_time: float | None
    """The median time from the first event of a chain that came true to its target."""
    false_per_day: float | None
    """Its false warnings, with one open at a time in each sequence."""


@dataclass(frozen=True)
class Signature:
    """A chain of relations that announces a target, with its score."""

    path: Path
    score: Score
    outlook: Outlook | None = None
