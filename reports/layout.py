"""What the templates of all kinds of finding share: anchors, colours and delays."""

from functools import lru_cache

from fourfold.grammar.judgements import Status
from fourfold.inputs.logs.details import class_words
from fourfold.inputs.logs.durations import format_duration
from fourfold.ontology.iris import digest
from fourfold.ontology.records import DataSet
from fourfold.ontology.resources import Resource


def anchor(record: Resource) -> str:
    return _anchor(record.iri)


def _anchor(iri: str) -> str:
    """It is the same whether a report has its parts as fragments or, as 0.1.0 had, as paths."""
    return "n" + digest(iri.replace("#", "/"))[:12]


def standing(status: Status) -> str:
    """The colours of a report: new, conflict, followed, dismissed and known."""
    is_explained = status.known and status not in (Status.DISMISSED, Status.FOLLOWED)
    return "known" if is_explained else status.value


def delay(value: float, data: DataSet) -> str:
    """A delay in words that stay on one line."""
    return format_duration(value, bool(data.in_seconds)).replace(" ", "\N{NO-BREAK SPACE}")


def event(name: str, data: DataSet) -> str:
    """A class of events in words, with the site's description of it."""
    return class_words(name, _descriptions(data).get(name))


@lru_cache(1)
def _descriptions(data: DataSet) -> dict[str, str]:
    return {x.name: x.label for x in data.class_notes}
