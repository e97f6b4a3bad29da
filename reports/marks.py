"""Numbers, bars and badges, as all pages write them.

These are functions rather than macros because a page has tens of thousands of each.
"""

from functools import cache, lru_cache
from math import copysign
from typing import Any

from markupsafe import Markup, escape

from fourfold.grammar.frequencies import Sentence, percent
from fourfold.grammar.judgements import Stability, Status
from fourfold.ontology.editions import HistoryPoint
from fourfold.reports.layout import standing


def stressed(words: Sentence) -> Markup:
    """A sentence with its phrases in bold."""
    return Markup(
        f"{_escaped(words.form)}.".format(*(f"<b>{escape(x)}</b>" for x in words.phrases))
    )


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
    """A finding's stability, with its two shares by spell if it is ``drawn``, and its editions."""
    is_told = x.stability and (drawn or x.stability is not Stability.STEADY)
    own = _history(x.stability, x.spells if drawn else None) if is_told else Markup()
    return _line_of(own + _editions(x, drawn))


def editions(x: Any) -> Markup:
    """What has become of a finding since the edition before, with its trail."""
    return _line_of(_editions(x, True))


def _line_of(marks: Markup) -> Markup:
    return marks and Markup('<span class="history">{}</span>').format(marks)


def _editions(x: Any, drawn: bool) -> Markup:
    if not (x.since_last or x.counted_in):
        return Markup()
    words = [
        x.since_last and x.since_last.is_news and f"{x.since_last.value} in this edition",
        x.weaker_since and f"weaker since edition {x.weaker_since}",
        x.counted_in and f"as counted in edition {x.counted_in}",
    ]
    own = Markup().join(badge(y, "unsteady") for y in words if y)
    return (trail(x) if drawn else Markup()) + own


def trail(x: Any) -> Markup:
    """A finding's strength in each edition, as bars. Those below the line are the other way."""
    return _trail(x.history) if x.history else Markup()


@lru_cache(1024)
def _trail(history: str) -> Markup:
    if len(readings := HistoryPoint.all_in(history)) < 2:
        return Markup()
    first, sign = readings[0].edition, copysign(1, readings[0].strength)
    values = [sign * x.strength for x in readings]
    top, span = max(0.01, *values), max(0.01, *values) - min(0, *values)
    zero, width = 1 + 16 * top / span, 5 * (readings[-1].edition - first + 1)
    bars = "".join(
        f"M{2.5 + 5 * (x.edition - first):g} {zero:.0f}v{-16 * y / span - 0.5:.1f}"
        for x, y in zip(readings, values, strict=True)
    )
    words = f"Strength in editions {first} to {readings[-1].edition}: "
    return Markup(
        '<svg class="trail" width="{0}" height="18" role="img" aria-label="{1}">'
        '<title>{1}</title><path d="{2}"/></svg>'
    ).format(width, words + ", ".join(f"{x:z.2f}" for x in values), bars)


@lru_cache(1024)
def _history(stability: Stability, spells: str | None) -> Markup:
    shares = (spells or "").split()
    these, others = shares[: len(shares) // 2], shares[len(shares) // 2 :]
    words = badge(stability.value, "neutral" if stability is Stability.STEADY else "unsteady")
    if set(these) <= {"-"}:
        return words
    return Markup(
        '<svg viewBox="0 0 76 24" role="img" aria-label="{0}">'
        '<title>{0}</title><path class="rest" d="{1}"/><path d="{2}"/></svg>{3}'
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
