"""The root error, and the phrases that its messages share."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_LISTED = 12
"""The most names that a message lists: a line or two of a terminal."""

MAX_NESTING = 60
"""Formulas and documents are walked recursively, and this depth fits within Python's stack."""


class FourfoldError(ValueError):
    """Input that fourfold cannot use. The message names the place, the cause and what to try."""


class NoRowsError(FourfoldError):
    """A file that is empty, or holds only a header."""


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put a place, such as a file and line, in front of any error raised inside."""
    try:
        yield
    except FourfoldError as error:
        if place:
            error.args = (f"{place}: {error}",)
        raise


def printable(text: str) -> str:
    """The text with control characters replaced, so that it is safe to print to a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "�", text)


def quoted_list(names: Iterable[object]) -> str:
    """The first few names in quotes, and how many more there are."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - _LISTED} more" if len(quoted) > _LISTED else ""
    return ", ".join(quoted[:_LISTED]) + more


def pluralize(number: int, singular: str = "", plural: str = "") -> str:
    """A number as text, followed by the singular or plural of a noun if one is given."""
    noun = singular if number == 1 or not singular else plural or f"{singular}s"
    return f"{number:,} {noun}".rstrip()


def unknown(what: str, name: str, valid: Iterable[str]) -> FourfoldError:
    """An error for a name that does not exist, offering the nearest that does."""
    choices = {choice.casefold(): choice for choice in valid}
    nearest = get_close_matches(name.casefold()[:200], choices, n=1, cutoff=0.5)
    if nearest:
        return FourfoldError(f"unknown {what} {name!r}. Did you mean {choices[nearest[0]]!r}?")
    hint = f" Choose from {quoted_list(choices.values())}." if choices else ""
    return FourfoldError(f"unknown {what} {name!r}.{hint}")


def require_known(what: str, names: Iterable[str], valid: Collection[str]) -> None:
    """Refuse the first name that does not exist."""
    for name in names:
        if name not in valid:
            raise unknown(what, name, valid)
