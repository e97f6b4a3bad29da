"""Baskets that are written as lists: a line for each, ragged or padded with empty cells."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from fourfold.grammar.errors import NoRowsError
from fourfold.inputs.baskets.table import Baskets
from fourfold.inputs.files.columns import TextColumn, concatenate_distinct, from_strings, take
from fourfold.inputs.files.layout import PADDING
from fourfold.inputs.files.text import PIECE
from fourfold.inputs.files.times import guess_cell_type
from fourfold.runtime.progress import log

HEADING = re.compile(
    r"(?i)(items?|products?|articles?|parts?|column|unnamed:|v|x)[ _.(]*\d*(s\))?|id|tid|date"
    r"|(basket|order|transaction|ticket)s?[ _]?(id|no)?"
)


def read_lists(text: str, separator: str, origin: str) -> Baskets:
    """The baskets of a text, without a header, or a first cell that names or dates each."""
    parts, sizes, text = [], [], _without_title(text, separator, origin)
    if '"' in text:  # A line may break within a quoted item.
        broken = rf'(?<![^{re.escape(separator)}\n])"[^"\n]{{1,200}}\n[^"]{{0,200}}"'
        text = re.sub(broken, lambda x: x[0].replace("\n", " "), text)
    for lines in _blocks(text):
        cells, counts = split_cells(
            lines.filter(~lines.str.contains(r"^(# |sep=.$|```)")), separator
        )
        parts.append(from_strings(cells))
        sizes.append(counts.filter(counts > 0).to_numpy())
    items, size = concatenate_distinct(parts), np.concatenate([np.zeros(0, np.int64), *sizes])
    if not len(size):
        raise NoRowsError(f"{origin}: the file is empty.")
    uses = np.bincount(items.codes, minlength=len(items.texts))
    top = items.texts.gather(items.codes[: size[0]]).to_list()
    numbered = len(top) > 2 and top == [str(i) for i in range(len(top))]
    is_alone = len(size) > 1 and (uses[items.codes[: size[0]]] == 1).all()
    if is_alone and (numbered or all(map(HEADING.fullmatch, top))):
        log.warning("%s: skipped the header.", origin)
        items, size = take(items, np.arange(len(items)) >= size[0]), size[1:]
    baskets = np.repeat(np.arange(len(size), dtype=np.int32), size)
    leads = np.diff(baskets, prepend=-1) != 0
    if len(size) >= 10 and not leads.all() and _are_no_items(take(items, leads)):
        log.warning("%s: took the first cell of each line for the basket's name or date.", origin)
        items, baskets = take(items, ~leads), baskets[~leads]
    return Baskets(items, baskets, len(size))


def split_cells(lines: pl.Series, separator: str) -> tuple[pl.Series, pl.Series]:
    """The filled cells of some lines, one after another, and how many each line has."""
    own = re.escape(separator).replace("\\ ", " ").replace("\\\t", "\t")
    if lines.str.contains('"', literal=True).any():
        lists = lines.str.extract_all(rf' *"(?:[^"]|"")*"|[^{own}]+')
        cell = pl.element().str.replace(r'^ *"(.*)"$', "$1").str.replace_all('""', '"')
        lists = lists.list.eval(cell)
    else:
        lists = lines.str.split(separator)
    lists = lists.list.filter(~pl.element().str.strip_chars().is_in(PADDING))
    return lists.explode().drop_nulls(), lists.list.len().cast(pl.Int64)


def _without_title(text: str, separator: str, origin: str) -> str:
    """The text below an early empty row, if nothing that stands above it is found again."""
    gap = re.search(rf"\n[ {re.escape(separator)}]*\n", text[:2000])
    above = re.split(rf"[\n{re.escape(separator)}]", text[: gap.start()]) if gap else []
    above = [x.strip() for x in above if x.strip()]
    if not (gap and 0 < len(above) <= 6) or any(text.find(x, gap.end()) >= 0 for x in above):
        return text
    log.warning("%s: skipped the title above the baskets.", origin)
    return text[gap.end() :]


def _blocks(text: str) -> Iterator[pl.Series]:
    start = 0
    while start < len(text):
        stop = text.find("\n", start + PIECE) + 1 or len(text)
        yield pl.Series([text[start:stop]]).str.split("\n").explode()
        start = stop


def _are_no_items(firsts: TextColumn) -> bool:
    return len(firsts.texts) == len(firsts) or guess_cell_type(firsts) in ("date", "moment")
