"""Published reports in a store. The store is a cache: the Turtle files are the truth."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from pyoxigraph import NamedNode, RdfFormat, Store, parse

from fourfold.grammar.errors import FourfoldError
from fourfold.miners.data.files import read_bytes
from fourfold.ontology.vocabulary import ONTOLOGY, definition, term

REPORT_FILE, GLOBAL_FILE, CATALOG_FILE = "report.ttl", "global.ttl", "catalog.ttl"


def report_files(sources: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The reports in some site folders, report folders or Turtle files, each once."""
    found: dict[Path, Path] = {}
    for source in sources:
        if re.match(r"https?://", os.fspath(source)):
            raise FourfoldError(
                f"{source}: sources are folders or files. Download the report first."
            )
        path = Path(source)
        files = [path]
        if path.name == "catalog.ttl" or path.is_dir():
            folder = path if path.is_dir() else path.parent
            files = [*folder.glob(REPORT_FILE), *sorted(folder.glob(f"*/{REPORT_FILE}"))]
        if not files:
            raise FourfoldError(
                f"{path}: there is no {REPORT_FILE} here. 'fourfold run' writes them."
            )
        found |= {file.resolve(): file for file in files}
    if not found:
        raise FourfoldError("name at least one report: a folder or a Turtle file.")
    return list(found.values())


def load(files: Iterable[Path]) -> Store:
    """Each report as a named graph, and all of them with the ontology as the default graph.

    A pattern occurs in many reports, and must still count as one in the default graph.
    """
    store, versions = Store(), dict[str, int]()
    store.load(definition(ONTOLOGY), RdfFormat.TURTLE)
    for path in files:
        turtle = read_bytes(path)
        name = _name(turtle, path)
        if versions.setdefault(name.value, hash(turtle)) != hash(turtle):
            raise FourfoldError(f"{path}: another source has another version of the report {name}.")
        store.bulk_load(turtle, RdfFormat.TURTLE)
        store.bulk_load(turtle, RdfFormat.TURTLE, to_graph=name)
    return store


def _name(turtle: bytes, path: Path) -> NamedNode:
    report = term("ff:Report")
    try:
        names = {x.subject for x in parse(turtle, RdfFormat.TURTLE) if x.object == report}
    except SyntaxError as error:
        raise FourfoldError(f"{path}: this is not valid Turtle: {error.msg}") from None
    if len(names) != 1 or not isinstance(name := names.pop(), NamedNode):
        raise FourfoldError(f"{path}: this is not a fourfold report.")
    return name
