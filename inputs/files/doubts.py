"""Questions on how data is to be read. Each stops a run, and carries the answers to choose from."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fourfold.grammar.errors import FourfoldError

ENOUGH_ROWS = 20
"""A reading of fewer rows is not questioned, since a few odd ones are a large share by chance."""


class Answer(NamedTuple):
    words: str
    keys: Mapping[str, object]
    """The settings that give this answer."""
    about: str = ""
    """What it is for, where one is chosen for each of several things."""
    likely: bool = False


class DoubtError(FourfoldError):
    """Something that the data does not settle. The message asks for it."""

    column: str | None = None
    """The column that it arose in."""
    scope: tuple[str, ...] = ()
    """The table of a study that takes the answer, such as a site's ``logs``."""

    def __init__(self, cause: str, answers: Iterable[Answer] = ()) -> None:
        super().__init__(cause)
        self.answers = list(answers)


class CellError(DoubtError):
    """A fault in one row of a column. The caller knows where that row is."""

    def __init__(self, row: int, cause: str, answers: Iterable[Answer] = ()) -> None:
        super().__init__(cause, answers)
        self.row = row


def choices(key: str, values: Iterable[str], likely: str | None = None) -> list[Answer]:
    """An answer for each value that a setting may have."""
    return [Answer(x, {key: x}, likely=x == likely) for x in values]
