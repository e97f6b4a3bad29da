"""One question put to one table or log: what the function of every procedure does."""

from collections.abc import Callable
from functools import cache
from typing import Any, Unpack

from fourfold.api.findings import Findings
from fourfold.api.inputs import (
    KnowledgeSource,
    QuestionSource,
    TableOptions,
    file_of,
    given,
    read_attributes,
    read_knowledge,
    read_question,
    read_site,
)
from fourfold.api.logs import LogOptions, read_log_site
from fourfold.grammar.errors import at
from fourfold.inputs.files.sheets import Sheet, Source
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.reader import Sources
from fourfold.kb.procedures.base import AnyResult, Question
from fourfold.kb.procedures.catalog import KINDS, procedure
from fourfold.kb.procedures.site import Site
from fourfold.runtime import progress
from fourfold.runtime.runner import Runner


def ask_table(
    question: Question,
    table: "Source | Sheet",
    knowledge: KnowledgeSource,
    threads: int | None,
    **options: Unpack[TableOptions],
) -> AnyResult:
    settings, known = question.settings, read_knowledge(knowledge)
    site = read_site(table, known, settings.named_columns, settings.names_all_columns, **options)
    return _ask(question, site, threads)


def ask_log(
    question: Question,
    log: "Sources | Log",
    knowledge: KnowledgeSource,
    threads: int | None,
    **options: Unpack[LogOptions],
) -> AnyResult:
    return _ask(question, read_log_site(log, knowledge, **options), threads)


def _ask(question: Question, site: Site, threads: int | None) -> AnyResult:
    with progress.task("Asking the question", 1):
        return question.ask(site, Runner(threads))


@cache
def function_for(kind: str) -> Callable[..., Findings]:
    """The public function of a procedure that has none of its own."""
    own = procedure(kind)
    ask, reading = (ask_log, LogOptions) if own.reads == "log" else (ask_table, TableOptions)

    def function(
        data: Source,
        question: QuestionSource = None,
        *,
        knowledge: KnowledgeSource = None,
        threads: int | None = None,
        **keys: Any,
    ) -> Findings:
        options = {x: keys.pop(x) for x in reading.__optional_keys__ & keys.keys()}
        written = read_question(question)
        with at(file_of(question)):
            if own.reads == "table" and (attributes := written.pop("attributes", None)):
                given_here = read_attributes(options.get("attributes"))
                options["attributes"] = read_attributes(attributes) | given_here
            asked = own.question(written | given(**keys))
        return Findings(ask(asked, data, knowledge, threads, **options))

    function.__name__, function.__qualname__, function.__doc__ = kind, kind, KINDS[kind]
    return function
