"""Every kind of question. A miner adds its own with one module in this folder."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from inspect import isabstract
from pkgutil import iter_modules
from typing import Any

from fourfold.kb import answers as package
from fourfold.kb.answers.base import Answer, Asking
from fourfold.ontology.records import Question


@cache
def askings() -> dict[str, type[Asking]]:
    """By the ``kind`` that a study gives."""
    return {x.model_fields["kind"].default: x for x in _concrete(Asking)}


@cache
def answers() -> dict[type[Question], type[Answer]]:
    """By the kind of question that they are in a report."""
    return {x.records: x for x in _concrete(Answer)}


def _concrete(base: type) -> Iterator[Any]:
    for module in iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    waiting = [base]
    for kind in waiting:
        waiting += kind.__subclasses__()
        if not isabstract(kind):
            yield kind
