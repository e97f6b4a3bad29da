"""The command that speaks other tools' formats."""

from typing import Annotated

from typer import Argument, Option

import fourfold
from fourfold.cli.options import Attributes, Knowledge, option
from fourfold.grammar.errors import printable

_KINDS = "guha, pmml, csv, turtle, ntriples, nquads, trig, jsonld, bkef, knowledge or site"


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
    to: Annotated[
        str | None, option("KIND", f"{_KINDS}. A .pmml file is GUHA PMML, unless this is pmml.")
    ] = None,
    knowledge: Knowledge = None,
    attributes: Attributes = None,
    question: Annotated[str | None, option("NAME", "Keep only this question's rules.")] = None,
    name: Annotated[str | None, option("SITE", "What to call the rules' data set.")] = None,
    publisher: Annotated[str | None, option("IRI", "Where the report's IRI starts.")] = None,
    force: Annotated[
        bool, Option("--force", help="Replace a file that is not fourfold's, or was edited.")
    ] = False,
) -> None:
    """Convert rules, knowledge or reports to another format."""
    written = fourfold.convert(
        source,
        out,
        to=to,
        knowledge=knowledge,
        attributes=attributes,
        question=question,
        name=name,
        publisher=publisher,
        force=force,
    )
    print(printable(f"The result is at {written.absolute()}"))
