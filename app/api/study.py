"""A study, with its knowledge bound to its sites and its questions put to them."""

from collections.abc import Collection, Sequence
from pathlib import Path

from fourfold.api.inputs import warn_of_unused
from fourfold.api.layers import LayerReader, Layers, is_address
from fourfold.api.messages import as_keys, in_terms_of
from fourfold.api.study_data import StudyData
from fourfold.api.study_settings import LOG_KEYS, TABLE_KEYS
from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.formulas import Decision, Item, attributes_of, sides
from fourfold.grammar.schema import Schema
from fourfold.inputs.assets.model import SiteAssets
from fourfold.kb.knowledge.decisions import overruled
from fourfold.kb.knowledge.event_links import warn_of_unknown_names
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.knowledge.layers import Layer
from fourfold.kb.procedures.exceptions import ExceptionSettings
from fourfold.kb.procedures.site import Site
from fourfold.kb.sites.publishing import ReportMetadata, SiteResults
from fourfold.kb.study import ask_all
from fourfold.miners.chance.sequences import is_log_of_cases
from fourfold.runtime.progress import log
from fourfold.runtime.runner import Runner


class Study(StudyData):
    """All of a study: its settings, its data and its knowledge."""

    def ask(self, sites: Sequence[Site], runner: Runner) -> list[SiteResults]:
        """The results of every question at each of some sites."""
        spellings = LOG_KEYS | TABLE_KEYS
        for question in self.questions.values():
            spellings |= as_keys(type(question.settings))
        asked, logs = self.questions, [x.log for x in sites if len(x.log)]
        if not self.settings.questions and logs and all(map(is_log_of_cases, logs)):
            asked = {name: x for name, x in asked.items() if name != "alarms"}
        with in_terms_of(spellings):
            return ask_all(sites, asked, runner, self.origin)

    def metadata(self, results: Sequence[SiteResults]) -> ReportMetadata:
        """What the reports of some sites say about themselves."""
        own, names = self.settings, [x.site.name for x in results]
        title = own.title or (f"{len(names)} sites" if len(names) > 3 else ", ".join(names))
        return ReportMetadata(
            title, own.publisher, own.description, own.credit, own.noun, own.licence
        )

    def sites(self) -> list[Site]:
        """Each site with its data and its knowledge."""
        knowledge = self.read_knowledge()
        return self.with_knowledge(self.read(knowledge.columns), knowledge)

    def read_knowledge(self, fetched: dict[Path | str, list[Layer]] | None = None) -> Layers:
        """The layers of all sites. What has been ``fetched`` from others is not asked for again."""
        reader = LayerReader(self._folder, {} if fetched is None else fetched)
        for site, own in (None, self.settings), *self.settings.sites.items():
            if isinstance(known := own.knowledge or (), str):
                reader.add([known if is_address(known) else Path(known)], site)
            else:
                reader.add(known, site)
        return reader.layers

    def with_knowledge(self, sites: Sequence[Site], layers: Layers) -> list[Site]:
        """Sites that have been read, each with its layers of knowledge bound to its table."""
        study, apart = self.settings, {x.site for x in layers}
        keys = [key if (key := self.key_of(x.name)) in apart else None for x in sites]
        written = {x: layers.at(x) for x in keys}
        bound, found = dict[tuple[str | None, int], Knowledge](), []
        for site, layered in zip(sites, keys, strict=True):
            if (own := (layered, id(site.assets))) not in bound:
                bound[own] = self._bound(written[layered], sites[0].table.schema, site.assets)
            found.append(site.knowing(bound[own], study.has("log")))
        warn_of_unknown_names([y for x in found for y in x.links], sites[0].other_logs)
        self._warn_of(written.values(), sites[0])
        warn_of_unused(*bound.values())
        return found

    def _warn_of(self, written: Collection[Knowledge], site: Site) -> None:
        """Name the items that no data can test, and the decisions that have no effect."""
        items, told = [y for x in written for y in x.items], list[str]()
        if not self.settings.has("table") and any(sides(x.formula) for x in items):
            told.append("No site has a table, so only the X ⇝ Y items of knowledge are tested.")
        for known in written:
            for item, column in self.idle(known, site.table.schema, site.assets).items():
                if isinstance(item.formula, Decision):
                    told.append(f"{known.places[item]} is not used, since {_lacks(column)}")
            for first, later in overruled(known.decisions):
                told.append(
                    f"{known.places[later]} overrules the decision of {known.places[first]}."
                )
        for words in dict.fromkeys(told):
            log.warning("%s", words)

    def idle(self, knowledge: Knowledge, schema: Schema, assets: SiteAssets) -> dict[Item, str]:
        """The decisions and items that are about a column which has gone, with that column."""
        return {
            item: column
            for item in (knowledge.places if self.settings.has("table") else ())
            for name in attributes_of(*sides(item.formula))
            for column in (x for x in columns_in(name) if name not in schema and x not in schema)
            if isinstance(item.formula, Decision)
            or (not assets.knows(column) and self.may_lack(column))
        }

    def _bound(self, knowledge: Knowledge, schema: Schema, assets: SiteAssets) -> Knowledge:
        """What the data can test of the knowledge, and the items that a question seeks exceptions
        to."""
        if not self.settings.has("table"):
            return knowledge.about_events.bind(schema)
        idle = self.idle(knowledge, schema, assets).items()
        lacking = {item: _lacks(x) for item, x in idle if not isinstance(item.formula, Decision)}
        items = knowledge.without(lacking).bind(schema, assets)
        for name, question in self.questions.items():
            if isinstance(question.settings, ExceptionSettings):
                extra = Knowledge.parse(
                    question.settings.items, f"{self.origin}: questions.{name}, item"
                )
                items = items.including(extra.bind(schema, assets)).bind(schema, assets)
        return items


def _lacks(column: str) -> str:
    return f"the data has no column {column!r}."
