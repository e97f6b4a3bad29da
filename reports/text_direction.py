"""Names that are written from right to left must not turn round the formula that they are in."""

import re

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_ANY_LETTER = re.compile(_LETTER)
_MARKUP_OR_WORDS = re.compile(
    r"<(script|style|title|svg|textarea|option)\b.*?</\1>|<[^>]*>"
    rf"|(?P<words>{_LETTER}(?:[\d\s_.,:!?-]*{_LETTER})*)",
    re.DOTALL,
)


def isolated(html: str) -> str:
    """Some HTML in which each run of Hebrew or Arabic stands by itself."""
    if not _ANY_LETTER.search(html):
        return html
    return _MARKUP_OR_WORDS.sub(lambda x: f"<bdi>{x[0]}</bdi>" if x["words"] else x[0], html)
