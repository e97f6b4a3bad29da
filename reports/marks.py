"""Numbers, bars and badges, as all pages write them.

These are functions rather than macros because a page has tens of thousands of each.
"""

from functools import cache, lru_cache
from typing import Any

from markupsafe import Markup, escape

from fourfold.grammar.judgements import Stability, Status
from fourfold.reports.layout import standing


def percent(share: float | None) -> str:
    """A share in percent: never 0% or 100% for one that is neither."""
    if share is None:
        return "–"
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def p_value(p: float) -> str:
    return ("p < 0.001" if p < 0.001 else f"p = {p:.2g}").replace(" ", "\N{NO-BREAK SPACE}")


@cache
def badge(words: str, tone: str) -> Markup:
    return Markup('<span class="badge {}">{}</span>').format(tone.replace(" ", "-"), words)


@cache
def status(value: Status) -> Markup:
    return badge(value.value, standing(value))


def bar(part: float, whole: float, tone: str = "") -> Markup:
    """A share of some rows, as a bar."""
    return _bar(f"{100 * part / whole:.1f}" if whole else "0", tone)


def share(name: str, part: int, whole: int, tone: str = "") -> Markup:
    """A share of some rows as a line of a grid: its name, bar, percentage and counts."""
    return Markup(_share(escape(name), part, whole, tone))


def four_fold(x: Any, names: tuple[str, str] | None = None) -> Markup:
    """A four-fold table: a of a + b above c of c + d."""
    a, b, c, d = x.a, x.b, x.c, x.d
    these, others = map(escape, names) if names else ("these", "others")
    return Markup(
        f'<div class="fourfold" title="a = {a:d}, b = {b:d}, c = {c:d}, d = {d:d}">'
        f"{_share(these, a, a + b, '')}{_share(others, c, c + d, 'rest')}</div>"
    )


def history(x: Any, drawn: bool = True) -> Markup:
    """A finding's stability, with its two shares by spell as lines if it is ``drawn``."""
    if not x.stability or not (drawn or x.stability is not Stability.STEADY):
        return Markup()
    return _history(x.stability, x.spells if drawn else None)


@lru_cache(1024)
def _history(stability: Stability, spells: str | None) -> Markup:
    shares = (spells or "").split()
    these, others = shares[: len(shares) // 2], shares[len(shares) // 2 :]
    words = badge(stability.value, "neutral" if stability is Stability.STEADY else "unsteady")
    if set(these) <= {"-"}:
        return Markup('<span class="history">{}</span>').format(words)
    return Markup(
        '<span class="history"><svg viewBox="0 0 76 24" role="img" aria-label="{0}">'
        '<title>{0}</title><path class="rest" d="{1}"/><path d="{2}"/></svg>{3}</span>'
    ).format(
        "From the first spell to the last: "
        + ", ".join("too few rows" if x == "-" else f"{x}%" for x in these),
        _line(others),
        _line(these),
        words,
    )


def _line(percents: list[str]) -> str:
    """A path through some shares. It breaks where one is missing, and a lone share is a dot."""
    steps = zip(["-", *percents], percents, strict=False)
    return "".join(
        f"{'M' if before == '-' else 'L'}{3 + 10 * i} {22 - int(x) / 5:g}h0"
        for i, (before, x) in enumerate(steps)
        if x.isdecimal()
    )


@cache
def _bar(width: str, tone: str) -> Markup:
    return Markup(
        '<svg class="bar {}" viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true">'
        '<rect width="{}" height="1"/></svg>'
    ).format(tone, width)


def _share(escaped_name: str, part: int, whole: int, tone: str) -> str:
    words = _escaped(percent(part / whole if whole else None))
    return (
        f'<span class="who">{escaped_name}</span>{bar(part, whole, tone)}<b>{words}</b>'
        f'<span class="of">{part:,} of {whole:,}</span>'
    )


_escaped = cache(escape)
