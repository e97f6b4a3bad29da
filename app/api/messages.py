"""Messages in the terms of whoever asked: a function, its command, or a study.

The source names every option as the command line spells it, with any values in quotes:
``--date-order 'dmy'``. A study gets its own key in that place. Advice stands in a sentence of its
own, which is left out where the option does not exist.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import get_ident

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.settings import Settings
from fourfold.runtime.progress import log

Spellings = Mapping[str, str]
"""For each option that a caller has, what its messages call it."""

_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
_SENTENCE = re.compile(rf"(?>{_QUOTED}|.)+?(?:[.?](?= )|$)")
_MENTION = re.compile(
    rf"{_QUOTED}|(?<![^ (])(?P<flag>--[a-z][a-z-]*+)(?![\w/]|\.\w)"
    rf"(?P<values>(?: (?:(?P=flag) )?{_QUOTED}| [A-Z]{{3,}}\b)*)(?P<in_list>(?= --))?"
)
"""An option with its values or placeholders. Quoted text is matched only to be skipped."""


def flag(key: str) -> str:
    """The option for a keyword or a key: ``--date-order`` for ``date_order``."""
    return f"--{key.replace('_', '-')}"


def as_options(keywords: Iterable[str]) -> dict[str, str]:
    """The spellings of a function and its command, whose keywords and options are the same
    words."""
    return {flag(y): flag(y) for x in keywords for y in (x, f"no_{x}")}


def as_keys(settings: type[Settings], table: str = "") -> dict[str, str]:
    """The spellings of some settings in a study, at its top or in one of its tables."""
    found = {}
    for name, field in settings.model_fields.items():
        key = found[flag(name)] = f"{table}.{name}" if table else name
        if field.annotation in (bool, bool | None):
            found |= {flag(name): f"{key} = true", flag(f"no_{name}"): f"{key} = false"}
    return found


def reworded(message: str, spellings: Spellings) -> str:
    """A message in a caller's terms. Its first sentence always stays, as do further lines."""

    def respelt(found: re.Match[str]) -> str:
        if not found["flag"] or spellings.get(found["flag"]) == found["flag"]:
            return found[0]
        key = spellings.get(found["flag"], found["flag"][2:].replace("-", "_"))
        if values := re.findall(_QUOTED, found["values"]):
            key += f" = [{', '.join(values)}]" if values[1:] else f" = {values[0]}"
        return (key if " = " in key else repr(key)) + "," * (found["in_list"] is not None)

    def applies(sentence: str) -> bool:
        return all(x["flag"] in spellings for x in _MENTION.finditer(sentence) if x["flag"])

    line, newline, rest = message.partition("\n")
    cause, *advice = _SENTENCE.findall(line) or [""]
    return _MENTION.sub(respelt, cause + "".join(filter(applies, advice))) + newline + rest


@contextmanager
def in_terms_of(spellings: Spellings) -> Iterator[None]:
    """Reword the errors that are raised inside, and the notes of this thread."""
    thread = get_ident()

    def reword(record: logging.LogRecord) -> bool:
        if get_ident() == thread:
            record.msg, record.args = reworded(record.getMessage(), spellings), None
        return True

    log.filters.insert(0, reword)  # A study's keys come before the options of its command.
    try:
        yield
    except FourfoldError as error:
        error.args = (reworded(str(error), spellings),)
        raise
    finally:
        log.removeFilter(reword)
