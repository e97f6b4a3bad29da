"""Commands on studies, and between their publishers."""

from logging import WARNING
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import fourfold
from fourfold.cli.options import NoCache, Output, Scheduler, Threads, option
from fourfold.cli.output import Format, write
from fourfold.cli.terminal import say
from fourfold.grammar.errors import printable
from fourfold.runtime.progress import log

Study = Annotated[Path, Argument(metavar="STUDY", help="A TOML file, or a folder with study.toml.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the site.")]


def review(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="A study, or tables and logs.")],
    study: Annotated[
        Path, Option(metavar="FILE", help="Where the study for data files is written, or was.")
    ] = Path("study.toml"),
    out: Annotated[
        Path | None, option("DIR", "Where to publish. By default, site beside the study.")
    ] = None,
    port: Annotated[int, Option(metavar="NUMBER", help="By default, any that is free.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    threads: Threads = None,
) -> None:
    """Open the workbench, where an expert decides on findings in the browser."""
    log.setLevel(WARNING)  # Each decision would repeat how the work goes.
    fourfold.review(
        *files, study=study, out=out, port=port, browser=not no_browser, threads=threads
    )


def run(
    study: Study,
    out: Out = Path("site"),
    threads: Threads = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
    validate: Annotated[
        bool, Option("--validate", help="Hold each report against the SHACL shapes.")
    ] = False,
) -> None:
    """Ask every question at every site, and write the reports."""
    from fourfold.api.run import page_to_read

    page = fourfold.run(
        study, out, threads=threads, scheduler=scheduler, cache=not no_cache, validate=validate
    )
    print(printable(f"The site is at {page_to_read(page).absolute()}"))


def compare(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Folders, files, addresses or SPARQL endpoints."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the global report.")],
    title: Annotated[str | None, option("TEXT", "The title of the global report.")] = None,
    align: Annotated[
        Path | None, option("FILE", "TOML that maps sites' own terms to shared ones.")
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="The time that one file may take.")
    ] = 60,
    output: Output = Format.TABLE,
) -> None:
    """Write a global report from published reports alone. Exits with 1 if a source is missing."""
    from fourfold.web.fetch import FetchLimits

    found = fourfold.compare(
        *sources, out=out, title=title, align=align, limits=FetchLimits(seconds=timeout)
    )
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
    study: Study,
    out: Out = Path("site"),
    threads: Threads = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
    output: Output = Format.TABLE,
) -> None:
    """Count what other sites found, and publish the counts in the study's site."""
    found = fourfold.answer(
        request, study, out, threads=threads, scheduler=scheduler, cache=not no_cache
    )
    write(found, output)
    say(f"{len(found):,} answers are in the site at {found.page.absolute()}")
