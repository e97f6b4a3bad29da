"""What a classifier says of new rows, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fourfold.api.listing import Listing
from fourfold.grammar.errors import pluralize
from fourfold.grammar.formulas import Bounds, Literal, literals
from fourfold.grammar.printing import show
from fourfold.grammar.tokens import number_text
from fourfold.miners.hypercells.classifier import ClassModel, Decisions, decide
from fourfold.miners.hypercells.new_rows import NewRows
from fourfold.runtime.arrays import Codes, Flags, Floats


@dataclass(frozen=True)
class ClassifierModel:
    """A classifier, whether it was just learnt or read from a report."""

    classes: list[ClassModel]
    meanings: list[Literal]
    """Each class as a condition on the target."""
    labels: Mapping[str, Sequence[str] | None]
    """The known labels of each column, or None for one of numbers."""

    def decide(self, rows: NewRows, explain: bool = False) -> Decisions:
        clues = (clue for own in self.classes for clue in own.clues)
        for name, x in {
            x.attribute: x for clue in clues for x in literals(clue.conditions)
        }.items():
            known = self.labels[name]
            _ = _numbers(rows, x) if known is None else rows.labels(name, known)
        return decide(self.classes, len(rows), rows.meets, explain)

    def actual(self, rows: NewRows) -> pl.Series | None:
        """The class that each row already has, if the rows have the target's column."""
        name = self.meanings[0].attribute
        if not rows.has(name):
            return None
        if (known := self.labels[name]) is None:
            values, codes = np.unique(_numbers(rows, self.meanings[0]), return_inverse=True)
            texts = [None if np.isnan(x) else number_text(x) for x in values.tolist()]
        else:
            found = rows.labels(name, known)
            texts, codes = [*found.labels, None], found.codes
        names = np.array(texts, dtype=object)[codes]
        for own, meaning in zip(self.classes, self.meanings, strict=True):
            if isinstance(meaning.coefficient, Bounds):
                names[rows.meets(meaning)] = own.name
        return pl.Series(names.tolist(), dtype=pl.String)


def _numbers(rows: NewRows, literal: Literal) -> Floats:
    is_time = isinstance(literal.coefficient, Bounds) and literal.coefficient.is_time
    return (rows.seconds if is_time else rows.numbers)(literal.attribute)


class Predictions(Listing):
    """A row for each row of the data. ``score`` is a sum of log odds, and no probability."""

    def __init__(self, model: ClassifierModel, rows: NewRows) -> None:
        self._classes, self._decisions = model.classes, model.decide(rows, explain=True)
        self._actual = model.actual(rows)

    def to_polars(self) -> pl.DataFrame:
        return self._frame

    def summary(self) -> str:
        frame = self._frame
        line = f"Predicted {pluralize(len(frame), 'row')}"
        if bare := np.count_nonzero(~self._has_evidence()):
            line += f", {bare:,} of them without evidence"
        if self._actual is not None and (known := self._actual.count()):
            right = (frame["prediction"] == self._actual).sum()
            line += f". Of the {known:,} whose class is known, {right / known:.1%} are right"
        return line + "."

    def _has_evidence(self) -> Flags:
        """The rows in which a pattern counted for any class."""
        found = np.zeros(len(self), np.bool_)
        for rows in (y for x in self._decisions.chosen for y in x):
            found[rows] = True
        return found

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select("row", "prediction", "^actual$", "score", "patterns")

    @cached_property
    def _frame(self) -> pl.DataFrame:
        scores, winners = self._decisions.scores, self._decisions.winners
        rows, names = np.arange(len(scores)), pl.Series([x.name for x in self._classes])
        rivals = np.where(np.arange(len(names)) == winners[:, None], -np.inf, scores).argmax(axis=1)
        frame = pl.DataFrame(
            {
                "row": rows + 1,
                "prediction": names.gather(winners),
                "score": scores[rows, winners].round(6),
                "patterns": self._evidence(winners),
                "rival": names.gather(rivals),
                "rival_score": scores[rows, rivals].round(6),
                "rival_patterns": self._evidence(rivals),
            }
        )
        if self._actual is None:
            return frame
        return frame.with_columns(actual=self._actual).with_columns(
            filled=pl.coalesce("actual", "prediction")
        )

    def _evidence(self, classes: Codes) -> list[str]:
        """For each row, the patterns that were added up for one class, with their weights."""
        found: list[list[str]] = [[] for _ in classes]
        for i, (own, chosen) in enumerate(zip(self._classes, self._decisions.chosen, strict=True)):
            for clue, rows in zip(own.clues, chosen, strict=True):
                text = f"{show(clue.conditions)} [{clue.weight:+.2f}]"
                for row in rows[classes[rows] == i].tolist():
                    found[row].append(text)
        return ["; ".join(texts) or "no evidence" for texts in found]
