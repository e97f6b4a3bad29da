"""One question put to one table or log: what the function of every procedure does."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from fourfold.api.findings import Findings
from fourfold.api.inputs import (
    KnowledgeSource,
    QuestionSource,
    file_of,
    read_attributes,
    read_knowledge,
    read_site,
    require_target,
)
from fourfold.api.logs import read_log_site
from fourfold.api.options import LogOptions, TableOptions, Threads, given, takes
from fourfold.grammar.errors import at
from fourfold.inputs.files.sheets import Source
from fourfold.inputs.settings import Settings, read_toml
from fourfold.kb.procedures.base import AnyResult, Question
from fourfold.kb.procedures.catalog import KINDS, procedure
from fourfold.kb.procedures.site import Site
from fourfold.runtime import progress
from fourfold.runtime.runner import open_runner

_READING: dict[str, type[Settings]] = {"table": TableOptions, "log": LogOptions}


def keywords_of(kind: str) -> tuple[type[Settings], type[Settings]]:
    """The settings of a kind of question, and those for reading its data."""
    return procedure(kind).settings_type, _READING[procedure(kind).reads]


def read_keywords(
    kind: str, keywords: Mapping[str, Any], question: QuestionSource = None
) -> tuple[Question, dict[str, Any]]:
    """The question that some keywords ask, and those of them that say how to read its data.

    They overrule the keys of a written ``question``, which may have ``[attributes]`` of its own.
    """
    reading, file = keywords_of(kind)[1].model_fields, file_of(question)
    options = {x: y for x, y in keywords.items() if x in reading}
    keys = read_toml(file) if file else dict(question if isinstance(question, Mapping) else {})
    keys |= {x: y for x, y in given(**keywords).items() if x not in reading}
    with at(file):
        attributes = read_attributes(
            keys.pop("attributes", None) if "attributes" in reading else {}
        )
        asked = procedure(kind).question(keys)
    if attributes:
        options["attributes"] = attributes | read_attributes(options.get("attributes"))
    return asked, options


def site_for(
    question: Question, data: Any, knowledge: KnowledgeSource, options: Mapping[str, Any]
) -> Site:
    """The table or the log that a question is about, with the knowledge."""
    if question.procedure.reads == "log":
        return read_log_site(data, knowledge, **options)
    own, known = question.settings, read_knowledge(knowledge)
    site = read_site(data, known, own.named_columns, own.names_all_columns, **options)
    require_target(site.table, own)
    return site


def ask(
    kind: str,
    data: Any,
    knowledge: KnowledgeSource,
    threads: int | None,
    keywords: Mapping[str, Any],
    question: QuestionSource = None,
) -> AnyResult:
    asked, options = read_keywords(kind, keywords, question)
    site = site_for(asked, data, knowledge, options)
    with progress.task("Asking the question", 1), open_runner(threads, None, False) as runner:
        return asked.ask(site, runner)


@cache
def function_for(kind: str) -> Callable[..., Findings]:
    """The public function of a procedure that has none of its own."""

    def function(
        data: Source,
        question: QuestionSource = None,
        *,
        knowledge: KnowledgeSource = None,
        threads: Threads = None,
        **keywords: Any,
    ) -> Findings:
        return Findings(ask(kind, data, knowledge, threads, keywords, question))

    function.__name__, function.__qualname__, function.__doc__ = kind, kind, KINDS[kind]
    return takes(*keywords_of(kind))(function)
