"""The weight-of-evidence classifier: as a scikit-learn estimator, and from a published report."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any, Self, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fourfold.api.arrays import as_sheet, has_names, renamed
from fourfold.api.inputs import read_attributes, read_site, table_sheet
from fourfold.api.options import File
from fourfold.api.predictions import ClassifierModel, Predictions
from fourfold.api.published_columns import published_settings
from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.errors import FourfoldError, require_known
from fourfold.grammar.formulas import And, Literal, join
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import ALPHA, FourFold
from fourfold.grammar.schema import Schema, find_column, name_key
from fourfold.inputs.files.columns import TextColumn
from fourfold.inputs.files.sheets import Sheet, Source
from fourfold.inputs.tables.table import Table
from fourfold.kb.knowledge.items import Knowledge
from fourfold.miners.hypercells.classifier import (
    ClassModel,
    EvidencePattern,
    class_names,
    fit_classifier,
)
from fourfold.miners.hypercells.new_rows import NewRows
from fourfold.miners.hypercells.settings import DEFAULT_ORDER, HypercellSettings
from fourfold.ontology.formulas import LiteralCedent, formula_of
from fourfold.ontology.kinds.hypercells import HypercellAnswer, conditions
from fourfold.ontology.records import Report
from fourfold.runtime.arrays import Floats
from fourfold.runtime.progress import log
from fourfold.runtime.threads import limited_to

_WEIGHT = "sample weight"


def classified_columns(report: Report) -> list[str]:
    return list(_classifiers(report))


def classify(
    report: Report, data: Source, *, target: str | None = None, **options: Any
) -> Predictions:
    """Apply a report's classifier to new rows. ``target`` chooses among several."""
    found = _classifiers(report)
    if not found:
        raise FourfoldError("the report has no classifier. Find its patterns with a target.")
    name = find_column(target, found) if target else next(iter(found))
    if len(found) > 1 and not target:
        log.warning("The report predicts %d columns. This is the first, %r.", len(found), name)
    columns = (x.attribute.name for x in report.data_set.profiles)
    settings = published_settings(report, columns) | read_attributes(options.get("attributes"))
    rows = NewRows(table_sheet(data, options), settings)
    return Predictions(_published(report, found[name]), rows)


def _classifiers(report: Report) -> dict[str, HypercellAnswer]:
    found: dict[str, HypercellAnswer] = {}
    for x in report.answers:
        if isinstance(x, HypercellAnswer) and x.predicted_attribute and x.classes:
            found.setdefault(x.predicted_attribute.name, x)
    return found


def _published(report: Report, question: HypercellAnswer) -> ClassifierModel:
    scales = (Scale.BINNED.value, Scale.DISCRETE.value)
    numeric = {x.attribute.name for x in report.data_set.profiles if x.scale in scales}
    labels: dict[str, dict[str, None]] = defaultdict(dict)

    def literal(record: LiteralCedent) -> Literal:
        name = record.attribute.name
        labels[name] |= dict.fromkeys(record.categories)
        if not record.categories:
            numeric.add(name)
        return cast(Literal, formula_of(record))

    classes = []
    for own in question.classes:
        clues = []
        for x in own.evidence:
            parts = sorted(conditions(x.cell), key=lambda part: part.attribute.name.casefold())
            counts = FourFold(*(n or 0 for n in (x.a, x.b, x.c, x.d)))
            clues.append(
                EvidencePattern(join(And, map(literal, parts)), counts, x.weight_of_evidence)
            )
        classes.append(ClassModel(own.name, own.rows, own.prior_log_odds, tuple(clues)))
    meanings = [literal(conditions(own.cell)[0]) for own in question.classes]
    known = {name: None if name in numeric else list(own) for name, own in labels.items()}
    return ClassifierModel(classes, meanings, known)


class PatternClassifier:
    """Predicts a column from the patterns that its categories form with the other columns.

    It follows scikit-learn's estimator interface without needing scikit-learn. Data is a file, a
    frame or an array, and may have labels and gaps.
    """

    def __init__(
        self,
        order: int = DEFAULT_ORDER,
        alpha: float = ALPHA,
        test: str = "corrected",
        attributes: File | Mapping[str, Mapping[str, Any]] | None = None,
        threads: int | None = None,
    ) -> None:
        self.order, self.alpha, self.test = order, alpha, test
        self.attributes, self.threads = attributes, threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        """Learn from rows. ``y`` has their classes, or names the column of ``X`` that does.

        ``sample_weight`` has the number of like rows that each stands for, or names a column.
        """
        if y is None:
            raise FourfoldError("fit requires y to be passed, but the target y is None.")
        sheet = as_sheet(X)
        names, weight = list(sheet.columns), sample_weight
        if weight is not None and not isinstance(weight, str):
            weights = _per_row(weight, sheet, "sample_weight").astype(np.float64)
            if not weights.any():
                raise FourfoldError("every sample_weight is zero, so there is nothing to learn.")
            sheet, weight = replace(sheet, columns=sheet.columns | {_WEIGHT: weights}), _WEIGHT
        options = {"attributes": self.attributes, "weight": weight}
        if isinstance(y, str):
            table = read_site(sheet, Knowledge(), [y], **options).table
            target = table.schema[y]
            values = _values(target)
        else:
            # These are features by the caller's choice, so numbers are never identifiers.
            ignored = {
                name_key(x)
                for x, own in read_attributes(self.attributes).items()
                if own.type == "ignore"
            }
            numbers = [
                x
                for x in names
                if not isinstance(sheet.columns[x], TextColumn) and name_key(x) not in ignored
            ]
            table = read_site(sheet, Knowledge(), numbers, **options).table
            table, target, values = _with_classes(table, sheet, y)
        settings = {"order": self.order, "alpha": self.alpha, "test": self.test}
        with limited_to(self.threads):
            learnt = fit_classifier(
                table, HypercellSettings.check({"target": target.name, **settings})
            )
        if not learnt:
            raise FourfoldError("no row has a class to learn from.")
        meanings = [target.literal(1 << code) for code in learnt] if target.size > 1 else []
        self._model = ClassifierModel(
            list(learnt.values()),
            [x for x in meanings if isinstance(x, Literal)]
            or [Literal(target.name, target.categories)],
            {x.name: None if x.numeric else x.categories for x in table.schema},
        )
        self._codes, self._names = np.array(list(learnt)), names
        self.classes_, self.n_features_in_ = values, len(names)
        if has_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        else:
            vars(self).pop("feature_names_in_", None)
        return self

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        rows = self._rows(X)
        return np.asarray(self.classes_[self._codes[self._model.decide(rows).winners]])

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """Each class's score as a chance, scaled so that they add up to 1. It is not calibrated."""
        rows = self._rows(X)
        logs = -np.logaddexp(0, -self._model.decide(rows).scores)
        chances = np.zeros((len(rows), len(self.classes_)))
        chances[:, self._codes] = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # noqa: N803
        """The share of the rows whose class is predicted right."""
        return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))

    def explain(self, X: Any) -> Predictions:  # noqa: N803
        """Each row's prediction, with the patterns that made it."""
        rows = self._rows(X)
        return Predictions(self._model, rows)

    def fill(self, X: Any) -> pl.Series:  # noqa: N803
        """The target's column of some rows, with a prediction in each gap."""
        frame = self.explain(X).to_polars()
        texts = frame["filled" if "filled" in frame.columns else "prediction"]
        texts = texts.alias(self._model.meanings[0].attribute)
        if self.classes_.dtype.kind not in "if":
            return texts
        numbers = texts.cast(pl.Float64)
        whole = self.classes_.dtype.kind == "i" and (numbers == numbers.round()).all()
        return numbers.cast(pl.Int64) if whole else numbers

    @property
    def patterns_(self) -> pl.DataFrame:
        """All evidence, for each class in the order in which it is chosen."""
        self._require_fit()
        rows = [
            (own.name, show(clue.conditions), clue.weight, *clue.counts)
            for own in self._model.classes
            for clue in own.clues
        ]
        schema = {"class": pl.String, "pattern": pl.String, "weight_of_evidence": pl.Float64}
        return pl.DataFrame(rows, [*schema.items(), *((x, pl.Int64) for x in "abcd")], orient="row")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        require_known("parameter", parameters, self.get_params())
        vars(self).update(parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(allow_nan=True, string=True),
        )

    def __repr__(self) -> str:
        defaults = signature(type(self)).parameters
        own = (f"{x}={y!r}" for x, y in self.get_params().items() if y != defaults[x].default)
        return f"{type(self).__name__}({', '.join(own)})"

    def _require_fit(self) -> None:
        if not hasattr(self, "classes_"):
            error = _of_sklearn("NotFittedError", FourfoldError)
            raise error("this classifier is not fitted yet. Call fit first.")

    def _rows(self, data: Any) -> NewRows:
        self._require_fit()
        by_name = has_names(data) and hasattr(self, "feature_names_in_")
        sheet = as_sheet(data)
        return NewRows(
            sheet if by_name else renamed(sheet, self._names, type(self).__name__),
            read_attributes(self.attributes),
        )


def _of_sklearn(name: str, otherwise: type[Exception]) -> Any:
    """Where scikit-learn is in use, its callers expect its own errors and warnings."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, otherwise)


def _per_row(values: Any, sheet: Sheet, what: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape not in ((len(sheet),), (len(sheet), 1)):
        raise FourfoldError(f"{what} has the shape {array.shape}, but there are {len(sheet)} rows.")
    return array.ravel()


def _values(target: Attribute) -> NDArray[Any]:
    """The classes of a column, as numbers if that is what it holds."""
    if target.scale is not Scale.DISCRETE:
        return np.array(class_names(target), dtype=object)
    numbers = np.array(target.categories, np.float64)
    return numbers.astype(np.int64) if (numbers == numbers.round()).all() else numbers


def _with_classes(table: Table, sheet: Sheet, y: Any) -> tuple[Table, Attribute, NDArray[Any]]:
    """A table with one more attribute, that attribute, and the value of each of its categories."""
    given = _per_row(y, sheet, "y")
    if np.asarray(y).ndim > 1:
        note = "A column-vector y was passed when a 1d array was expected. It is taken as that."
        warnings.warn(note, _of_sklearn("DataConversionWarning", UserWarning), stacklevel=3)
    known = np.array(
        [x is not None and str(x) not in ("nan", "<NA>", "NaT") for x in given.tolist()]
    )
    codes = np.full(len(given), -1, np.int16)
    values, codes[known] = np.unique(given[known], return_inverse=True)
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == values.round())).all():
        raise FourfoldError("y is continuous. A classifier needs classes.")
    name = "class"
    while name_key(name) in map(name_key, sheet.columns):
        name += "'"
    target = Attribute(name, Scale.NOMINAL, tuple(map(str, values.tolist())))
    schema = Schema([*table.schema, target])
    return replace(table, schema=schema, codes={**table.codes, name: codes}), target, values
