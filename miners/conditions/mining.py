"""The entry point of the search for conditions: it takes subjects, and gives formulas."""

from collections.abc import Callable, Sequence
from itertools import combinations, product
from threading import Event
from typing import NamedTuple

import numpy as np
import polars as pl

from fourfold.grammar.attributes import Attribute
from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Boolean
from fourfold.inputs.tables.table import Table
from fourfold.miners.conditions.default import DefaultSearch
from fourfold.miners.conditions.exact import ExactSearch, refuse_if_too_many
from fourfold.miners.conditions.found import Found, is_apart
from fourfold.miners.conditions.settings import ConditionSettings
from fourfold.miners.conditions.subjects import ClassCounts, Contrast, Subject
from fourfold.miners.rules.contrast import contrast_groups
from fourfold.miners.rules.default import default_cedent, usable_attributes
from fourfold.miners.rules.literals import Literals
from fourfold.miners.rules.settings import contrast_columns
from fourfold.runtime.arrays import group_numbers
from fourfold.runtime.threads import in_threads

MAX_SUBJECTS = 5000
"""Enough for all pairs of 100 columns. Each subject is a search of its own."""

SubjectMaker = Callable[[], Subject]
"""A subject holds an array as long as the table, so each is made only when it is searched."""


class Mined(NamedTuple):
    frame: pl.DataFrame
    """Strongest first: the subject's columns; ``condition`` and its ``_literals``; ``_claim``, the
    rest of the formula; a number for the ``_subject``; and ``_theme``, one for the subject and the
    condition's attributes. The default question adds the levels at which each, and its literals,
    have yet to be tested."""
    literals: Literals
    candidates: int


def offered_attributes(table: Table, settings: ConditionSettings) -> list[Attribute]:
    """Those that a question may use where it lists none."""
    groups = contrast_columns(settings.contrast)
    usable = usable_attributes(table, settings.columns)
    return [x for x in usable if is_apart([x.name], groups, table.schema)]


def search(
    table: Table,
    settings: ConditionSettings,
    subjects: Sequence[SubjectMaker],
    offered: Sequence[Attribute],
    shortest: int = 0,
) -> Mined:
    """Each subject under each condition. By default those are on the ``offered`` attributes."""
    with at("contrast"):
        groups = contrast_groups(table, settings.contrast) if settings.contrast else []
    jobs = list(product(subjects, combinations(groups, 2) if groups else [None]))
    if len(jobs) > MAX_SUBJECTS:
        raise FourfoldError(
            f"that would be {len(jobs):,} searches for conditions, and the limit is "
            f"{MAX_SUBJECTS:,}. Name a target, or fewer columns."
        )
    one: ExactSearch | DefaultSearch
    if settings.quantifier:
        length = 0 if groups else shortest, 2
        cedent = settings.condition or default_cedent(offered, "intervals", length)
        one = ExactSearch(table, cedent, settings.quantifier)
    else:
        one = DefaultSearch(table, offered, len(jobs))

    def work(job: tuple[SubjectMaker, tuple[Boolean, Boolean] | None], stop: Event) -> Found:
        subject, pair = job[0](), job[1]
        if pair and not is_apart(subject.names, contrast_columns(settings.contrast), table.schema):
            raise FourfoldError("the column of a contrast cannot also be what is contrasted.")
        subject = Contrast(subject, pair, table) if pair else subject
        none = np.zeros((1, subject.size), np.int64)
        with at("quantifier"):  # A wrong term is refused even if no condition has a row.
            subject.holds(settings.quantifier or (), ClassCounts(none, lambda: none, none[0]))
        return one(subject, stop)

    parts, count = [], 0
    for part in in_threads("Trying conditions", work, jobs):
        parts.append(part)
        refuse_if_too_many(count := count + len(part.frame))
    found = Found.joined(parts)
    subject = np.repeat(np.arange(len(parts), dtype=np.int32), [len(x.frame) for x in parts])
    themes = np.column_stack([subject, np.sort(one.literals.attribute[found.conditions])])
    frame = found.frame.with_columns(
        condition=one.literals.texts(found.conditions),
        _literals=pl.Series(found.conditions),
        _subject=subject,
        _theme=group_numbers(themes),
    )
    if len(set(settings.offered)) < len(settings.offered):  # Two partial cedents can swap literals.
        frame = frame.unique(["_claim", "condition"], keep="first", maintain_order=True)
    frame = frame.sort("_strength", descending=True, maintain_order=True)
    return Mined(frame, one.literals, found.candidates)
