"""What a run makes of each site's earlier editions: which it replaces, follows or leaves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from fourfold.api.stored_site import StoredSite
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.kb.editions.bins import cuts_of, with_kept_bins
from fourfold.kb.editions.changes import with_changes
from fourfold.kb.editions.news import news
from fourfold.kb.editions.succession import SinceEdition, Succession, period
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.beliefs import item_findings
from fourfold.kb.sites.checksum import checksum
from fourfold.kb.sites.earlier import Earlier
from fourfold.kb.sites.publishing import Publication, report_iri
from fourfold.kb.sites.track_records import track_records
from fourfold.kb.summaries.citations import with_summaries
from fourfold.kb.summaries.text import WrittenSummary
from fourfold.ontology.editions import EarlierEdition, archived_iri
from fourfold.ontology.file_names import file_names
from fourfold.ontology.individuals import Disclosure
from fourfold.ontology.iris import part_iri
from fourfold.ontology.records import Report
from fourfold.ontology.vocabulary import UNNAMED
from fourfold.reports.folder import Files


@dataclass(frozen=True)
class Edition:
    """The edition that a site's present data makes."""

    iri: str
    checksum: str
    stored: StoredSite | None = None
    step: Succession = Succession.REPLACES

    @property
    def number(self) -> int:
        return self.stored.number + (self.step is not Succession.REPLACES) if self.stored else 1

    @cached_property
    def before(self) -> Report | None:
        """The edition that it revises."""
        editions = self.stored.editions(self.number - 1) if self.stored else ()
        return next((x for _, x in editions), None)

    def summarised(self, one: Publication, written: Iterable[WrittenSummary | None]) -> Publication:
        """This edition's report with its summaries, which are held against the earlier ones."""

        def edition_of(number: int) -> Report | None:
            found = self.stored.editions(number) if self.stored and number < self.number else ()
            return next((x for _, x in found), None)

        return with_summaries(one, list(filter(None, written)), edition_of)

    def earlier(self, site: Site) -> Earlier:
        """The editions whose figures its own must not differ from by a few rows."""
        if not (stored := self.stored) or site.disclosure is Disclosure.OPEN:
            return Earlier()
        editions = stored.editions(self.number - 1)
        shared = list(takewhile(lambda x: SinceEdition(x[1], site).shares_rows, editions))
        if not shared:
            return Earlier()
        key = b"".join(stored.checksum(x) for x, _ in shared)
        return Earlier(key, shared[0][1], [stored.told(*x, site) for x in shared])

    def compared(self, one: Publication) -> Publication:
        """A site's report as this edition, with all that has changed."""
        site, before = one.own.site, self.before
        draft = replace(
            one.draft,
            edition=self.number,
            checksum=self.checksum,
            period=period(site, one.draft.iri),
        )
        if not (before and self.stored):
            return replace(one, draft=draft)
        latest, earlier = self.stored.latest, self.stored.latest.earlier
        if self.step is not Succession.REPLACES:
            earlier += (_as_earlier(latest),)
        earlier = tuple(replace(x, iri=part_iri(draft.iri, f"earlier/{x.rank}")) for x in earlier)
        one = replace(one, draft=replace(draft, earlier=earlier, revises=earlier[-1].report))
        one = with_changes(one, before, self.stored.checksum(before.edition or 1))
        return replace(one, draft=replace(one.draft, news=news(one.report)))

    def tracked(self, one: Publication) -> Publication:
        """A report that has all its verdicts, with those of the earlier editions beside them."""
        if not (item_findings(one.draft) or self.before):
            return one
        found = track_records(one.report, self.before, one.own.site.table.is_dated)
        return replace(one, draft=replace(one.draft, track_records=found))

    @property
    def archive(self) -> Files:
        """The files of all editions before it."""
        if not self.stored:
            return {}
        return {
            **self.stored.archive,
            **(self.stored.archived() if self.step is Succession.FOLLOWS else {}),
        }


def _as_earlier(report: Report) -> EarlierEdition:
    number = report.edition or 1
    return EarlierEdition(
        iri="",
        rank=number,
        label=report.edition_label,
        issued=report.issued,
        report=archived_iri(report.iri, number),
        news=report.news,
    )


@dataclass(frozen=True)
class EditionPlan:
    """What becomes of the sites in a study, and of those in its website."""

    editions: Mapping[str, Edition]
    """By the name of a site."""
    absent: Sequence[StoredSite] = ()
    """Sites that the study no longer has, and whose editions are kept."""

    def with_kept_bins(self, sites: Sequence[Site], study: Study) -> list[Site]:
        """The sites in the bins of their most recent editions."""
        reports = filter(None, (x.before for x in self.editions.values()))
        ordered = sorted(reports, key=lambda x: (x.issued, x.edition or 1))
        cuts = {name: own for x in ordered for name, own in cuts_of(x).items()}
        return with_kept_bins(sites, cuts, study.attributes) if cuts else list(sites)


def plan(study: Study, sites: Sequence[Site], by_folder: Mapping[str, StoredSite]) -> EditionPlan:
    """A lone site that is named after its file goes on under the next file's name."""
    stored, folders = dict(by_folder), file_names([x.name for x in sites])
    if len(stored) == 1 and not (study.settings.sites or study.settings.split):
        stored = dict.fromkeys(folders.values(), *stored.values())
    publisher = study.settings.publisher
    editions = {x.name: _edition(x, publisher, stored.pop(folders[x.name], None)) for x in sites}
    return EditionPlan(editions, [x for x in stored.values() if x.has_history])


def _edition(site: Site, publisher: str | None, stored: StoredSite | None) -> Edition:
    first = Edition(report_iri(publisher, site), checksum(site))
    if not stored:
        return first
    marks = f"<{first.iri}> a ff:Report", f'ff:dataChecksum "{first.checksum}"'
    if not (stored.has_history or stored.has_answers) and all(
        x.encode() in stored.turtle for x in marks
    ):
        return first  # This saves reading its triples.
    since, iri = SinceEdition(stored.latest, site), stored.latest.iri
    if since.obstacle and stored.has_history:
        raise FourfoldError(
            f"{stored.folder} holds {stored.number} editions, but {since.obstacle}. "
            "Name another folder, or move that one away."
        )
    if since.obstacle:
        return first
    iri = iri if iri.startswith(publisher or UNNAMED) else first.iri
    return Edition(iri, first.checksum, stored, since.step(first.checksum))
