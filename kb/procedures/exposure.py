"""How a procedure states which groups of rows its findings tell about."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from fourfold.grammar.formulas import And, Boolean, join, negate
from fourfold.grammar.judgements import Outcome
from fourfold.kb.procedures.site import Site
from fourfold.ontology.finding_table import FindingTable
from fourfold.runtime.arrays import Flags, Floats

Findings: TypeAlias = FindingTable[Any]


class Split(NamedTuple):
    """What a table tells: how a group of rows, and the other rows, divide on a succedent."""

    group: Boolean
    succedent: Boolean | str
    """A name stands for the attribute's mean."""
    condition: Boolean | None = None
    both_sides: bool = True
    """Whether it tells of the rows outside the group too."""
    counts: tuple[int, ...] = ()
    """Each side's rows with the succedent, and without. Later editions are held against them."""

    @property
    def sides(self) -> tuple[Boolean, ...]:
        """The groups that it tells of, within its condition."""
        own = (self.group, negate(self.group))[: 1 + self.both_sides]
        return tuple(join(And, [x, self.condition]) for x in own) if self.condition else own


Admit: TypeAlias = Callable[[Sequence[Sequence[Split]]], Flags]
"""Says which parts of a report, each given as the splits that it tells, may be published."""


@dataclass(frozen=True, eq=False)
class Exposure:
    """Groups of rows that some columns of a finding speak of.

    A procedure only states these. Which groups are too small is decided in ``sites.disclosure``.
    """

    sizes: Sequence[pl.Expr]
    """The size of each group. One of no rows exposes no one."""
    columns: Sequence[str] | None = None
    """None stands for all that a finding says."""
    instead: Mapping[str, Enum] | None = None
    """What a report then says in their place. Of a whole finding, by default: too few rows."""
    splits: Callable[[Findings, Site], Iterable[Sequence[Split]]] | None = None
    """For each described finding, what the columns tell that other counts could be taken from."""

    @property
    def replacement(self) -> Mapping[str, Enum]:
        return self.instead or ({} if self.columns else {"outcome": Outcome.TOO_FEW_ROWS})

    @property
    def is_whole(self) -> bool:
        return self.columns is None

    def sizes_in(self, findings: Findings) -> Floats:
        """A row of sizes for each finding, with NaN for those that it does not state."""
        names = {name for size in self.sizes for name in size.meta.root_names()}
        columns = (findings.column(x) for x in names)
        frame = pl.DataFrame([x.cast(pl.Boolean) if x.dtype == pl.Null else x for x in columns])
        sizes = (x.cast(pl.Float64).alias(str(i)) for i, x in enumerate(self.sizes))
        return frame.select(sizes).to_numpy()
