"""The experts' decisions in a table of findings, of whatever kind."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from fourfold.grammar.formulas import Dismissal, Item, Subject
from fourfold.grammar.judgements import Explanation
from fourfold.kb.knowledge.decisions import covering, step_of
from fourfold.kb.procedures.judgement import Detail, Explanations, Judgement, Row
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import IS_KNOWN
from fourfold.ontology.records import Finding


def rulings(site: Site) -> list[Item]:
    """What may set a finding aside by its attributes alone."""
    return [*(x for x in site.items if isinstance(x.formula, Dismissal)), *site.decisions]


def with_decisions(
    judged: Judgement[Row, Detail],
    site: Site,
    subjects: Callable[[Judgement[Row, Detail]], Iterable[Subject | None]],
) -> Judgement[Row, Detail]:
    """The findings, of which each group that is left to read goes as its leader is decided."""
    findings, kind = judged.findings, judged.findings.row_type
    # The filter has already applied the dismissals of attributes to what it has judged.
    items = site.decisions if "status" in findings.frame else rulings(site)
    if not items or not len(findings) or not issubclass(kind, Finding):
        return judged
    frame = pl.DataFrame([findings.column(x) for x in ("status", "group", "leads")])
    groups = frame["group"].fill_null(-pl.int_range(1, len(findings) + 1, eager=True))
    is_open = ~frame.select(IS_KNOWN.fill_null(False)).to_series() & kind.are_claims(findings)
    rows = (is_open & frame["leads"].cast(pl.Boolean).fill_null(True)).arg_true().to_numpy()
    covers = covering(items, subjects(judged.take(rows)), site.table)
    by_group = {x: i for x, i in zip(groups[rows], covers, strict=True) if i is not None}
    if not by_group:
        return judged
    which = groups.replace_strict(by_group, default=-1, return_dtype=pl.Int64).to_numpy()
    old = judged.explanations or Explanations((), np.full(len(findings), -1))
    why = replace(
        old,
        distinct=[*old.distinct, *(Explanation(step_of(x), (x,)) for x in items)],
        which=np.where(is_open.to_numpy() & (which >= 0), len(old.distinct) + which, old.which),
    )
    judged = replace(judged, findings=findings.with_columns(*why.columns), explanations=why)
    if not judged.is_in_reading_order:
        return judged
    is_known = judged.findings.frame.select(IS_KNOWN.fill_null(False)).to_series().to_numpy()
    return judged.take(np.argsort(is_known, kind="stable"))
