"""What could be changed for a better outcome? Ac4ft-Miner."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.attributes import members
from fourfold.grammar.claims import Action
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Boolean, Side, attributes_of
from fourfold.grammar.judgements import Check, Explanation, Step
from fourfold.grammar.printing import show
from fourfold.grammar.sentences import clause, label
from fourfold.inputs.tables.table import TRUE, Table
from fourfold.kb.knowledge.claims.actions import other_causes, strata_of, subject_of
from fourfold.kb.knowledge.claims.differences import groups_of
from fourfold.kb.knowledge.claims.statuses import NEW, Judge
from fourfold.kb.knowledge.model import terms_of
from fourfold.kb.procedures.base import Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.effects import A, B, effects, log_odds_ratio
from fourfold.kb.procedures.exposure import Exposure, Split
from fourfold.kb.procedures.shared.claims import ClaimProcedure, counted_formulas
from fourfold.kb.procedures.shared.targets import read_target
from fourfold.kb.procedures.site import Site
from fourfold.miners.actions.changes import Changes, changes_in, changes_of
from fourfold.miners.actions.mining import Aim, mine
from fourfold.miners.actions.settings import ActionSettings
from fourfold.miners.conditions.found import is_apart
from fourfold.miners.conditions.mining import Mined
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.claims import ActionAnswer, ActionFinding
from fourfold.runtime.runner import Runner

_COUNTS = ("hits_before", "rows_before", "hits_after", "rows_after")
_OTHERS = tuple(f"other_{x}" for x in _COUNTS)
_ROWS = pl.coalesce("rows_before", A + B), pl.coalesce("rows_after", pl.col("a2") + pl.col("b2"))
"""The rows before and after a change, by a report's columns or else by the list's."""


def _splits(
    place: int, columns: Sequence[str]
) -> Callable[[FindingTable[ActionFinding], Site], Iterator[list[Split]]]:
    def splits(findings: FindingTable[ActionFinding], site: Site) -> Iterator[list[Split]]:
        actions = counted_formulas(findings, site, columns[1])
        for x, *own in zip(actions, *map(findings.values, columns), strict=True):
            if not isinstance(x, Action):
                yield []
                continue
            yield [
                Split(state, x.succedent, groups_of(x)[place], False, (hits, rows - hits))
                for state, hits, rows in zip((x.before, x.after), own[::2], own[1::2], strict=True)
            ]

    return splits


class ActionProcedure(ClaimProcedure[ActionSettings, ActionFinding]):
    settings_type, answer_type, finding_type = ActionSettings, ActionAnswer, ActionFinding
    exposes = (
        Exposure(_ROWS, splits=_splits(0, _COUNTS)),
        Exposure([pl.col(x) for x in _OTHERS[1::2]], _OTHERS, splits=_splits(1, _OTHERS)),
    )
    condition_column = "stable"
    first_columns = ("stable", "before", "after", "succedent", "a", "b", "a2", "b2")
    brief_columns = (
        "status",
        "stability",
        *first_columns[4:],
        "gain",
        "other_gain",
        "adjusted_gain",
        "formula",
    )

    def search(self, site: Site, settings: ActionSettings, runner: Runner) -> Mined:
        """The search holds the known causes fixed, so what they predict is a part of its key."""
        table, succedent, aims = site.table_for(settings.quantifier), _wanted(site, settings), []
        for changes in _changes(succedent, site, table, settings):
            causes = other_causes(changes.states[0], succedent, site.known, table)
            aims.append(Aim(succedent, changes, strata_of(succedent, causes, table)))
        return runner.search(mine, table, settings, aims)

    def status(
        self, formula: Action, row: dict[str, Any], judge: Judge, exact: bool
    ) -> Explanation:
        declared, table, gain = judge.declared(formula, formula.succedent), judge.table, row["gain"]
        if declared or formula.first:
            return declared or NEW
        if exact and (left := row.get("adjusted_gain")) is not None and left * gain < gain**2 / 2:
            causes = other_causes(formula.after, formula.succedent, judge.items, table)
            return Explanation(Step.MODEL, tuple(dict.fromkeys(x.item for x in causes)))

        def lean(side: Side) -> float:
            before, after = (
                np.nanmean(table.values(side)[table.truth(x) == TRUE])
                for x in (formula.before, formula.after)
            )
            return float(after - before) * (gain if exact else 1)

        is_exception = bool(formula.condition) and not exact
        return judge.by_direction(
            (formula.after, formula.succedent), formula.condition, lean, is_exception
        )

    def title(self, result: Result[ActionSettings, Mined]) -> str:
        schema, wanted = result.site.table.schema, _wanted(result.site, result.settings)
        if result.settings.contrast:
            names = ", ".join(label(schema[x]) for x in attributes_of(wanted))
            return f"Which changes affect {names} differently"
        return f"After which changes is it more likely that {clause(wanted, schema)}"

    def evidence(
        self,
        formula: Action,
        check: Check,
        site: Site,
        exact: bool,
        iri: str,
        context: ReportContext,
    ) -> dict[str, Any]:
        table, (first, second) = site.table_for(exact), groups_of(formula)
        found: dict[str, Any] = {"adjusted_gain": None}
        causes = other_causes(formula.after, formula.succedent, site.known, table)
        subject = subject_of(formula, table, strata_of(formula.succedent, causes, table))
        for names, group in ((_COUNTS, first), (_OTHERS, second))[: 1 + bool(second)]:
            own = subject.columns(subject.tally(table, group).inside, np.zeros(1, np.int64))
            a, b, a2, b2 = (int(own[x][0]) for x in ("a", "b", "a2", "b2"))
            found |= dict(zip(names, (a, a + b, a2, a2 + b2), strict=True))
            if names is _COUNTS and causes and not np.isnan(gain := own["adjusted_gain"][0]):
                held = map(context.formulas.attribute, attributes_of(*(x.side for x in causes)))
                found |= {"adjusted_gain": round(float(gain), 2), "adjusted_for": tuple(held)}
        return found

    def effect(self, findings: FindingTable[ActionFinding]) -> pl.DataFrame:
        """The log odds ratio of after against before. For a contrast, the groups' difference."""

        def table(names: tuple[str, ...]) -> list[pl.Expr]:
            hits, rows, hits_after, rows_after = map(pl.col, names)
            return [hits_after, rows_after - hits_after, hits, rows - hits]

        is_contrast = pl.lit(pl.Series([bool(x.pattern.first) for x in findings], dtype=pl.Boolean))
        frame = pl.DataFrame([findings.column(x) for x in (*_COUNTS, *_OTHERS, "design_effect")])
        cells = zip("abcd", table(_COUNTS), strict=True)
        frame = frame.with_columns(pl.when(~is_contrast).then(y).alias(x) for x, y in cells)
        (x, x_error), (y, y_error) = (log_odds_ratio(*table(z)) for z in (_COUNTS, _OTHERS))
        effect = pl.when(is_contrast).then(x - y).otherwise(x)
        error = pl.when(is_contrast).then((x_error**2 + y_error**2).sqrt()).otherwise(x_error)
        has_rows = pl.min_horizontal(*_COUNTS[1::2]) > 0
        return effects(frame, effect, error, has_rows & effect.is_not_null())


def _wanted(site: Site, settings: ActionSettings) -> Boolean:
    """The question's target. Neither a column's name nor the knowledge says what is better."""
    schema = site.table.schema
    with at("target"):
        if not settings.target:
            raise FourfoldError("say what is wanted, as in --target 'scrap(no)'.")
        if not isinstance(target := read_target(settings.target, schema), str):
            return target
        attribute, present = schema[target], list(members(site.table.present(target)))
        masks = [1 << i for i in present[:2]]
        if attribute.graded and attribute.size > 2:
            masks = [attribute.level(x) for x in ("high", "low")]
        examples = " or ".join(f"--target '{show(attribute.literal(x))}'" for x in masks)
        raise FourfoldError(
            f"say which values of {target!r} are wanted{examples and ', as in '}{examples}."
        )


def _changes(
    succedent: Boolean, site: Site, table: Table, settings: ActionSettings
) -> list[Changes]:
    """The possible changes of the flexible attributes: by default, the known causes."""
    schema, exact = table.schema, bool(settings.quantifier)
    if settings.change:
        with at("change"):
            found = changes_in(settings.change, table)
    else:
        causes = (x.side for x in terms_of(succedent, site.known, table) if x.is_cause)
        with at("flexible"):
            names = settings.flexible or [x for x in attributes_of(*causes) if x in schema]
            if not names:
                raise FourfoldError("say which columns can be changed, with --flexible COLUMN.")
            attributes = dict.fromkeys(schema[x] for x in names)
            found = [changes_of(x, exact) for x in attributes]
    if not is_apart(attributes_of(*(x.states[0] for x in found)), attributes_of(succedent), schema):
        raise FourfoldError("the target cannot also be what is changed.")
    return found
