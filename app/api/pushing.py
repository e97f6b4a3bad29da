"""Uploading reports to a triple store."""

from fourfold.grammar.errors import at
from fourfold.kb.harvesting import web
from fourfold.kb.harvesting.harvest import Location, harvest
from fourfold.kb.querying.graph_store import GraphStore


def push(
    *sources: Location,
    to: str,
    update: str | None = None,
    replace: bool = False,
    fetch_timeout: float = web.Limits.seconds,
    max_size: float = web.Limits.megabytes,
) -> dict[str, str]:
    """Upload reports through the Graph Store Protocol. Returns what became of each, by its IRI.

    Each report becomes a named graph, and is added to the default graph. An earlier version is
    taken out of that through SPARQL Update, at ``update`` or else at ``update`` beside ``to``.
    With ``replace``, a report also takes the place of a newer one or of another host's.
    """
    limits = web.Limits(fetch_timeout, max_size)
    with at(web.public(update or "")):
        updates = web.address(update) if update else None
    with at(web.public(to)):
        store = GraphStore(web.address(to), updates, limits)
    found = harvest(sources, limits, comparisons=True).whole()
    with at(web.public(to)):
        return store.push([*found.reports, *found.comparisons], replace)
