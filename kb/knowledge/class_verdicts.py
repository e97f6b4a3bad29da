"""The verdict on an item on classes: that on each instance, and which of them are exceptions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import atanh, tanh
from statistics import fmean, median

import numpy as np

from fourfold.grammar.conventions import SMALL_EFFECT
from fourfold.grammar.formulas import Frequency, Influence, Item, Rule
from fourfold.grammar.judgements import Check, Verdict
from fourfold.inputs.assets.model import SiteAssets
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.instances import ClassItem, Instance
from fourfold.miners.statistics.family import Family
from fourfold.runtime import progress

_DEMOTED = {Verdict.CONFIRMED: Verdict.CONSISTENT, Verdict.CONTRADICTED: Verdict.INCONSISTENT}


@dataclass(frozen=True)
class InstanceCheck:
    instance: Instance
    check: Check
    is_exception: bool = False


@dataclass(frozen=True)
class ClassCheck:
    on: ClassItem
    instances: tuple[InstanceCheck, ...]

    @property
    def tested(self) -> list[InstanceCheck]:
        return [x for x in self.instances if x.check.rows]

    @property
    def typical(self) -> InstanceCheck | None:
        """The instance of median strength."""
        ordered = sorted(self.tested, key=lambda x: strength(x.check))
        return ordered[len(ordered) // 2] if ordered else None

    @property
    def sibling(self) -> InstanceCheck | None:
        """The typical one among those that hold on the attributes of the worst exception."""
        worst = [x.instance.item for x in self.exceptions[:1]]
        alike = tuple(x for x in self.tested if x.instance.item in worst and not x.is_exception)
        return replace(self, instances=alike).typical or self.typical

    @property
    def exceptions(self) -> list[InstanceCheck]:
        """The worst first."""
        found = (x for x in self.instances if x.is_exception)
        return sorted(found, key=lambda x: strength(x.check))

    @property
    def check(self) -> Check:
        """The item's own: the figures of its typical instance, without that one's table.

        An item speaks of all its instances, so one that goes against it decides its verdict.
        """
        if not (typical := self.typical):
            return Check(self.on.item, Verdict.NOT_TESTED)
        counts = Counter(x.check.verdict for x in self.tested)
        against = (x for x in (Verdict.CONTRADICTED, Verdict.FALSE) if x in counts)
        verdict = next(against, counts.most_common(1)[0][0])
        own = replace(typical.check, rule=None, counts=None, histogram=())
        return replace(own, item=self.on.item, verdict=verdict)


def strength(check: Check) -> float:
    """How well the data bears an item out, in the measure of its kind."""
    formula = check.item.formula
    if check.fit:
        return check.fit.share_within
    if isinstance(formula, Influence) and check.interval:
        return formula.sign * tested_tau(check)
    if (share := share_of(check)) is not None:
        return -share if isinstance(formula, Frequency) and not formula.at_least else share
    return float(check.verdict.is_for)


def tested_tau(check: Check) -> float:
    """The tau that a verdict rests on, plain or adjusted: the middle of its interval."""
    return tanh(fmean(map(atanh, check.interval))) if check.interval else check.tau or 0.0


def share_of(check: Check) -> float | None:
    """A frequency, or a rule's confidence."""
    if not check.counts or not isinstance(check.item.formula, Frequency | Rule):
        return None
    return check.counts.a / (check.counts.a + check.counts.b or 1)


def rows_of(machine: str | None, table: Table, assets: SiteAssets) -> Table:
    """A machine's rows. Tags that stacked machines share are counted once, in the longest's."""
    if not assets.machine_column or not (machines := table.machines) or not table.length:
        return table
    longest = np.bincount(machines.codes + 1)[1:].argmax()
    return table.of_machine(machine or machines.names[longest])


def check_on_classes(
    items: Sequence[ClassItem],
    table: Table,
    assets: SiteAssets,
    test: Callable[[Item, Table], Check],
) -> list[ClassCheck]:
    """Each instance's verdict in the rows of its machine, which are set apart once for all
    items."""
    wanted = defaultdict[str | None, dict[Item, None]](dict)
    for instance in (y for x in items for y in x.instances):
        wanted[instance.machine][instance.item] = None
    checks = {}
    with progress.task("Testing each instance", sum(map(len, wanted.values()))) as advance:
        for machine, own in wanted.items():
            rows = rows_of(machine, table, assets)
            for item in own if rows.length else ():  # The machine may be another site's.
                checks[machine, item] = test(item, rows)
                advance(1)
    found = []
    for whole in items:
        here = {x: y for x in whole.instances if (y := checks.get((x.machine, x.item)))}
        judged = _corrected(list(here.values()))
        each = map(InstanceCheck, here, judged, _are_exceptions(judged))
        found.append(ClassCheck(whole, tuple(each)))
    return found


def _corrected(checks: Sequence[Check]) -> list[Check]:
    """The checks, with the false discovery rate controlled among the verdicts of each direction.

    Otherwise chance alone would contradict a belief at two of eighty bearings.
    """
    found, family = list(checks), Family(sum(x.rows > 0 for x in checks))
    for verdict, lesser in _DEMOTED.items():
        places = [i for i, x in enumerate(checks) if x.verdict is verdict]
        p_values = np.array([checks[i].p_adjusted or 0 for i in places]).clip(1e-300)
        for i, adjusted in zip(places, np.exp(family.step_up(np.log(p_values))), strict=True):
            left = lesser if checks[i].design_effect > 1 else Verdict.NO_EVIDENCE
            own = verdict if Family().passes(adjusted) else left
            found[i] = replace(checks[i], verdict=own, p_adjusted=float(adjusted))
    return found


def _are_exceptions(checks: Sequence[Check]) -> list[bool]:
    """Whether each is contradicted or false, or lacks an influence that most of the others show.

    It lacks that if it is not confirmed, has under half of the median tau, and differs from the
    median beyond chance, with Bonferroni's correction.
    """
    tested = [x for x in checks if x.rows]
    is_usual = 2 * sum(x.verdict.is_for for x in tested) > len(tested)
    usual = median(map(strength, tested)) if is_usual else 0.0

    def falls_short(check: Check) -> bool:
        if not check.interval or check.verdict is Verdict.CONFIRMED or usual < SMALL_EFFECT:
            return False
        error = (atanh(check.interval[1]) - atanh(check.interval[0])) / (2 * Family().critical_z)
        is_apart = atanh(usual) - atanh(strength(check)) >= Family(len(tested)).one_sided_z * error
        return is_apart and strength(check) < usual / 2

    return [x.verdict in (Verdict.CONTRADICTED, Verdict.FALSE) or falls_short(x) for x in checks]
