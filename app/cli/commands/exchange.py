"""Commands that query, serve, upload and convert published reports."""

from typing import Annotated, Any

from typer import Argument

import fourfold
from fourfold.cli.options import Output, Sources
from fourfold.cli.output import Format, write
from fourfold.cli.terminal import say
from fourfold.grammar.errors import printable


def query(
    sparql: Annotated[str, Argument(metavar="SPARQL", help="A query, or a file that holds one.")],
    sources: Sources,
    output: Output = Format.TABLE,
    **options: Any,
) -> None:
    """Ask published reports a question in SPARQL."""
    found = fourfold.query(sparql, *sources, **options)
    write(found, Format.TURTLE if found.is_graph and output is Format.TABLE else output)
    if not len(found):
        say(found.summary())


def serve(sources: Sources, **options: Any) -> None:
    """Serve reports' pages, and a read-only SPARQL endpoint."""
    fourfold.serve(*sources, **options)


def push(sources: Sources, **options: Any) -> None:
    """Upload reports to a triple store."""
    for iri, change in fourfold.push(*sources, **options).items():
        print(printable(f"<{iri}> {change}"))


def convert(
    source: Annotated[
        str,
        Argument(metavar="IN", help="PMML, BKEF, knowledge, a report, or a site's folder or URL."),
    ],
    out: Annotated[
        str,
        Argument(
            metavar="OUT",
            help="A .pmml, .xml, .csv, .ttl, .nt, .nq, .trig, .jsonld or .txt file, or a folder.",
        ),
    ],
    **options: Any,
) -> None:
    """Convert rules, knowledge or reports to another format."""
    print(printable(f"The result is at {fourfold.convert(source, out, **options).absolute()}"))
