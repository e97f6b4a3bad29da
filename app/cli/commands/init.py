"""The command that starts a study."""

from pathlib import Path
from shlex import quote
from typing import Annotated, Any

from typer import Argument, Option

import fourfold
from fourfold.cli.options import Baskets, Item, Long, option, reads_log
from fourfold.grammar.errors import printable


@reads_log
def init(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Tables, logs or baskets.")],
    out: Annotated[
        Path, Option(metavar="FILE", help="Where to write the study. Nothing is replaced.")
    ] = Path("study.toml"),
    kind: Annotated[str | None, option("KIND", "table or log, if the guess is wrong.")] = None,
    each: Annotated[
        str | None, option("ROLE", "What each file is: a site, a part of one, or a run.")
    ] = None,
    long: Long = None,
    baskets: Baskets = None,
    item_column: Item = None,
    target: Annotated[
        str | None, option("NAME", "The column, or the event, that matters most.")
    ] = None,
    **reading: Any,
) -> None:
    """Write a commented study that fits some data files."""
    shape: dict[str, Any] = {
        "each": each,
        "long": long,
        "baskets": baskets,
        "item_column": item_column,
    }
    study = fourfold.init(*files, out=out, kind=kind, target=target, **shape, **reading)
    print(printable(f"Wrote {study}. Read it, then: fourfold run {quote(str(study))} --out site"))
