"""Commands on studies, and between their publishers."""

from logging import WARNING
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

from typer import Argument, Exit, Option

import fourfold
from fourfold.cli.options import Output, Sources
from fourfold.cli.output import Format, write
from fourfold.cli.terminal import say
from fourfold.grammar.errors import printable
from fourfold.runtime.progress import log

StudyFile = Annotated[
    Path, Argument(metavar="STUDY", help="A TOML file, or a folder with study.toml.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the site.")]


def review(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="A study, or tables and logs.")],
    **options: Any,
) -> None:
    """Open the workbench, where an expert decides on findings in the browser."""
    log.setLevel(WARNING)  # Each decision would repeat the notes on progress.
    fourfold.review(*files, **options)


def init(
    files: Annotated[
        list[Path] | None, Argument(metavar="FILE...", help="Tables, logs, baskets or folders.")
    ] = None,
    **options: Any,
) -> None:
    """Write a commented study that fits some data files."""
    study = fourfold.init(*files or (), **options)
    print(printable(f"Wrote {study}. Read it, then: fourfold run {quote(str(study))} --out site"))


def run(study: StudyFile, out: Out = Path("site"), **options: Any) -> None:
    """Ask every question at every site, and write the reports."""
    from fourfold.api.run import page_to_read

    page = fourfold.run(study, out, **options)
    print(printable(f"The site is at {page_to_read(page).absolute()}"))


def compare(
    sources: Sources,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the global report.")],
    timeout: Annotated[float, Option(metavar="SECONDS", help="The limit for each transfer.")] = 60,
    output: Output = Format.TABLE,
    **options: Any,
) -> None:
    """Write a global report from published reports alone. Exits with 1 if a source is missing."""
    from fourfold.web.fetch import FetchLimits

    found = fourfold.compare(*sources, out=out, limits=FetchLimits(seconds=timeout), **options)
    if output is Format.TABLE:
        print(printable(f"The global report is at {found.page.absolute()}"))
    else:
        write(found, output)
    if found.failures:
        raise Exit(1)


def answer(
    request: Annotated[
        str, Argument(metavar="REQUEST", help="A global report's request.ttl, or its address.")
    ],
    study: StudyFile,
    out: Out = Path("site"),
    output: Output = Format.TABLE,
    **options: Any,
) -> None:
    """Count what other sites found, and publish the counts in the study's site."""
    found = fourfold.answer(request, study, out, **options)
    write(found, output)
    say(f"{len(found):,} answers are in the site at {found.page.absolute()}")
