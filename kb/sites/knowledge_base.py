"""Every item that some sites hold or have tested, with all that their reports say of it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from fourfold.grammar.schema import name_key
from fourfold.kb.sites.alignment import Alignment
from fourfold.kb.sites.beliefs import beliefs_of, item_findings
from fourfold.kb.sites.track_records import pooled_evidence, track_records_of, tracked_text
from fourfold.kb.sites.translation import Identities, Translator
from fourfold.ontology.beliefs import PooledEvidence
from fourfold.ontology.iris import part_iri
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.records import Belief, Pattern, Report, TrackRecord


@dataclass
class SiteEvidence:
    """What one site says of an item."""

    beliefs: list[Belief] = field(default_factory=list)
    finding: ItemFinding | None = None
    """Its verdict in the latest edition."""
    track: TrackRecord | None = None


@dataclass
class KnownItem:
    text: str
    pattern: Pattern | None
    """In shared terms, or None if it fits no site's data."""
    sites: dict[int, SiteEvidence] = field(default_factory=dict)
    """By the position of a report."""
    pooled: PooledEvidence | None = None


def known_items(
    reports: Sequence[Report], iri: str, alignments: Mapping[str, Alignment]
) -> list[KnownItem]:
    """The items of some reports, with their evidence pooled under the IRI of a global report."""
    found, identities = dict[Hashable, KnownItem](), Identities()

    def at_site(site: int, pattern: Pattern | None, line: str) -> SiteEvidence:
        if pattern is None:
            item = found.setdefault(name_key(line), KnownItem(line, None))
        else:
            shared, terms = (
                translators[site](pattern),
                tracked_text(pattern, line).removeprefix(pattern.text),
            )
            item = found.setdefault(
                (identities.of(shared), terms), KnownItem(shared.text + terms, shared)
            )
            found.setdefault(name_key(item.text), item)
        return item.sites.setdefault(site, SiteEvidence())

    translators = [Translator(alignments.get(x.iri, Alignment())) for x in reports]
    stated = [(site, x) for site, report in enumerate(reports) for x in beliefs_of(report)]
    for site, belief in (x for x in stated if x[1].pattern):
        at_site(site, belief.pattern, belief.text).beliefs.append(belief)
    for site, report in enumerate(reports):
        for x in reversed(item_findings(report)):
            at_site(site, x.pattern, x.line).finding = x
        for track in track_records_of(report):
            at_site(site, track.pattern, track.text).track = track
    for site, belief in (x for x in stated if not x[1].pattern):
        at_site(site, None, belief.text).beliefs.append(belief)

    items = list({id(x): x for x in found.values()}.values())
    for rank, item in enumerate(items, 1):
        # Sites that have published the very same data count once.
        tracks = {
            reports[i].checksum or i: x.track.trials for i, x in item.sites.items() if x.track
        }
        if item.pattern:
            item.pooled = pooled_evidence(
                part_iri(iri, f"item/{rank}"), item.pattern, tracks.values()
            )
    return items
