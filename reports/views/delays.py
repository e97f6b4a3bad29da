"""Delays in words, for any page about a log."""

from fourfold.inputs.logs.durations import in_words
from fourfold.ontology.records import DataSet


def words(delay: float, data: DataSet) -> str:
    return in_words(delay, bool(data.in_seconds)).replace(" ", "\N{NO-BREAK SPACE}")
