"""Uploading reports to a triple store."""

from collections.abc import Iterable

from fourfold.api.inputs import flattened
from fourfold.grammar.errors import at
from fourfold.web import fetch
from fourfold.web.graph_store import GraphStore
from fourfold.web.harvest.reports import Location, harvest


def push(
    *sources: Location | Iterable[Location],
    to: str,
    update: str | None = None,
    replace: bool = False,
    fetch_timeout: float = fetch.FetchLimits.seconds,
    max_size: float = fetch.FetchLimits.megabytes,
) -> dict[str, str]:
    """Upload reports through the Graph Store Protocol. Returns what became of each, by its IRI.

    Each report becomes a named graph, and is added to the default graph. An earlier version is
    taken out of that through SPARQL Update, at ``update`` or else at ``update`` beside ``to``.
    With ``replace``, a report also takes the place of a newer one or of another host's.
    """
    limits = fetch.FetchLimits(fetch_timeout, max_size)
    with at(fetch.public(update or "")):
        updates = fetch.address(update) if update else None
    with at(fetch.public(to)):
        store = GraphStore(fetch.address(to), updates, limits)
    found = harvest(flattened(sources), limits, comparisons=True).whole()
    with at(fetch.public(to)):
        return store.push([*found.reports, *found.comparisons], replace)
