"""Fixed-width and space-separated columns, rewritten with tabs."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.layout import PREAMBLE, is_figure
from fourfold.inputs.files.text import PIECE, SAMPLE

_RULE = r"^[ \t]*[-=_+|][-=_+| \t]{4,}$"
_WORD = r'"[^"]*"|\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4} \d\d?:[\d:.,]+(?: [AP]M)?|\S+'
"""A date and its time of day are one."""


def with_tabs(text: str) -> str | None:
    """The text with tabs between cells and each line in its place. None if it has no columns."""
    top = [x.expandtabs() for x in text[:PIECE].split("\n", SAMPLE)[:SAMPLE] if x.strip()]
    top = [x for x in top if not re.match(_RULE, x)]
    if len(top) < 2:
        return None
    words = [re.findall(_WORD, x) for x in top]
    width = Counter(map(len, words[len(words) // 4 :])).most_common(1)[0][0]
    first = next(i for i, x in enumerate(words) if len(x) == width)
    gutters = _gutters(top)
    regular = all(len(x) == width for x in words[max(first, min(PREAMBLE, len(words) // 2)) :])
    # Spaces within names or labels give more words than the gutters give columns.
    if gutters and not (regular and _is_table(words, width, len(gutters) + 1)):
        return _cut(_lines(text), gutters)
    if not regular or not _is_table(words, width, 0):
        return None
    cells = _lines(text).str.replace(r"^\s*#", "").str.extract_all(_WORD)
    return str(cells.list.join("\t").str.join("\n").item())


def _lines(text: str) -> pl.Series:
    lines = pl.Series([text]).str.split("\n").explode()
    return lines.str.replace(_RULE, "")


def _is_table(words: Sequence[list[str]], width: int, lined_up: int) -> bool:
    """Whether rows of so many words are cells, and not one column of phrases such as "stage 2"."""
    rows = [x for x in words if len(x) == width]
    columns = list(zip(*rows[1:], strict=True))
    figures = sum(2 * sum(map(is_figure, x)) > len(x) for x in columns)
    has_header = not any(map(is_figure, rows[0]))
    if lined_up:
        return figures == width or (has_header and (width == lined_up or figures > 1))
    if len(words[0]) == 1 and len(rows) == len(words) - 1 and not has_header:
        return False  # One name above them all.
    varied = all(len(set(x)) > 1 for x in columns)
    return width > 1 and (figures > 1 or (has_header and (width > 2 or (figures > 0 and varied))))


def _gutters(lines: Sequence[str]) -> list[range]:
    """The runs of spaces that all lines have between cells. Some titles may stand above them."""
    best: list[range] = []
    for start in range(min(PREAMBLE, len(lines) // 3 + 1)):
        ink = {i for line in lines[start:] for i, x in enumerate(line[:5000]) if x != " "}
        gaps = [range(x + 1, y) for x, y in pairwise(sorted(ink)) if y - x > 1]
        # One space is a gutter if it is part of a wider gap in some lines, and not inside a cell.
        gaps = [
            gap
            for gap in gaps
            if any("  " in x[gap.start - 1 : gap.stop + 1] for x in lines[start + 1 :])
            and lines[start][gap.stop :].strip()
        ]
        if len(gaps) > len(best) and (not best or not _fits(lines[start - 1], best)):
            best = gaps
    return best


def _fits(line: str, gutters: Sequence[range]) -> bool:
    """Whether a line has a cell in most columns, as a header or a row has and a title has not."""
    cuts = [0, *(x.start for x in gutters), len(line)]
    return all(line[x:y].strip() for x, y in pairwise(cuts))


def _cut(lines: pl.Series, gutters: Sequence[range]) -> str:
    cuts, below = [0], lines.slice(min(PREAMBLE, len(lines) // 3))
    for gutter in gutters:
        # Cells further down may be wider than those that were looked at.
        inked = {x: below.str.slice(x, 1).str.contains(r"\S") for x in gutter[-20:]}
        if (cut := next((x for x, y in inked.items() if not y.any()), None)) is None:
            line = len(lines) - len(below) + int(inked[gutter[-1]].arg_max() or 0) + 1
            raise FourfoldError(f"line {line} is not in line with the columns above it.")
        cuts.append(cut)
    sizes = [*(y - x for x, y in pairwise(cuts)), None]
    cells = [lines.str.slice(x, y).str.strip_chars() for x, y in zip(cuts, sizes, strict=True)]
    rows = pl.select(pl.concat_str(cells, separator="\t")).to_series()
    return str(rows.str.join("\n").item())
