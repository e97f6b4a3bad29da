"""Commands that query, serve and upload published reports."""

from typing import Annotated

from typer import Argument, Option

import fourfold
from fourfold.cli.options import Output, option
from fourfold.cli.output import Format, write
from fourfold.cli.terminal import say
from fourfold.grammar.errors import printable

Sources = Annotated[
    list[str],
    Argument(metavar="SOURCE...", help="Folders, files or URLs of reports, or SPARQL endpoints."),
]
FetchTimeout = Annotated[float, Option(metavar="SECONDS", help="The limit for each transfer.")]
MaxSize = Annotated[float, Option(metavar="MB", help="The limit for each report.")]
Timeout = Annotated[float, Option(metavar="SECONDS", help="Stop a query after so long.")]
Memory = Annotated[float, Option(metavar="MB", help="Stop a query that takes more.")]
Services = Annotated[list[str] | None, option("URL", "An address that SERVICE may call.")]


def query(
    sparql: Annotated[str, Argument(metavar="SPARQL", help="A query, or a file that holds one.")],
    sources: Sources,
    timeout: Timeout = 60,
    memory: Memory = 2000,
    allow_service: Services = None,
    fetch_timeout: FetchTimeout = 60,
    max_size: MaxSize = 200,
    output: Output = Format.TABLE,
) -> None:
    """Ask published reports a question in SPARQL."""
    found = fourfold.query(
        sparql,
        *sources,
        timeout=timeout,
        memory=memory,
        allow_service=allow_service or (),
        fetch_timeout=fetch_timeout,
        max_size=max_size,
    )
    write(found, Format.TURTLE if found.is_graph and output is Format.TABLE else output)
    if not len(found):
        say(found.summary())


def serve(
    sources: Sources,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 lets others in.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 picks a free one.")] = 8000,
    timeout: Timeout = 30,
    memory: Memory = 1000,
    allow_service: Services = None,
    allow_origin: Annotated[
        list[str] | None, option("URL", "A web site whose scripts may read the answers.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, option("NAME", "A name under which a proxy passes requests on.")
    ] = None,
    fetch_timeout: FetchTimeout = 60,
    max_size: MaxSize = 200,
) -> None:
    """Serve reports' pages, and a read-only SPARQL endpoint."""
    fourfold.serve(
        *sources,
        host=host,
        port=port,
        timeout=timeout,
        memory=memory,
        allow_service=allow_service or (),
        allow_origin=allow_origin or (),
        allow_host=allow_host or (),
        fetch_timeout=fetch_timeout,
        max_size=max_size,
    )


def push(
    sources: Sources,
    to: Annotated[str, option("URL", "A graph store, such as http://localhost:7878/store.")],
    update: Annotated[
        str | None, option("URL", "The store's SPARQL Update, if not at 'update' beside it.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Also replace newer versions, and those of other hosts.")
    ] = False,
    fetch_timeout: FetchTimeout = 60,
    max_size: MaxSize = 200,
) -> None:
    """Upload reports to a triple store."""
    changes = fourfold.push(
        *sources,
        to=to,
        update=update,
        replace=replace,
        fetch_timeout=fetch_timeout,
        max_size=max_size,
    )
    for iri, change in changes.items():
        print(printable(f"<{iri}> {change}"))
