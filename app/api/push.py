"""Uploading reports to a triple store."""

from collections.abc import Iterable
from typing import Annotated

from fourfold.api.inputs import flattened
from fourfold.api.options import Editions, FetchTimeout, MaxSize, takes
from fourfold.grammar.errors import at
from fourfold.inputs.settings import Option
from fourfold.web import fetch
from fourfold.web.graph_store import GraphStore
from fourfold.web.harvest.reports import Location, harvest


@takes()
def push(
    *sources: Location | Iterable[Location],
    to: Annotated[str, Option("URL", "A graph store, such as http://localhost:7878/store.")],
    update: Annotated[
        str | None, Option("URL", "The store's SPARQL Update, if not at 'update' beside it.")
    ] = None,
    replace: Annotated[bool, Option("", "Also replace newer versions, and other hosts'.")] = False,
    editions: Editions = False,
    fetch_timeout: FetchTimeout = fetch.FetchLimits.seconds,
    max_size: MaxSize = fetch.FetchLimits.megabytes,
) -> dict[str, str]:
    """Upload reports through the Graph Store Protocol. Returns what became of each, by its IRI.

    Each report becomes a named graph, and is added to the default graph. An earlier version, or
    global report, is taken out through SPARQL Update, at ``update`` or else beside ``to``.
    With ``replace``, a report also takes the place of a newer one or of another host's.
    With ``editions``, the sites' earlier editions are uploaded too.
    """
    limits = fetch.FetchLimits(fetch_timeout, max_size)
    with at(fetch.public(update or "")):
        updates = fetch.address(update) if update else None
    with at(fetch.public(to)):
        store = GraphStore(fetch.address(to), updates, limits)
    found = harvest(flattened(sources), limits, comparisons=True, editions=editions).whole()
    with at(fetch.public(to)):
        return store.push([*found.reports, *found.editions, *found.comparisons], replace)
