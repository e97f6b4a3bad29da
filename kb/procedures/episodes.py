"""Which events occur together, or in a row? Episodes by EMDO, WINEPI or MINEPI."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import polars as pl

from fourfold.kb.knowledge.episode_rules import episode_keys
from fourfold.kb.procedures.base import Question, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.episode_rules import EPISODE_RULES, EpisodeRuleProcedure
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.log import log_question
from fourfold.kb.procedures.shared.episodic import (
    EpisodicProcedure,
    Judged,
    event_names,
    event_texts,
)
from fourfold.kb.procedures.site import Site
from fourfold.miners.episodes.chance import excess
from fourfold.miners.episodes.mining import EpisodeSearch
from fourfold.miners.episodes.settings import EpisodeSettings
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.episodes import Episode, EpisodeAnswer, EpisodeFinding, episode
from fourfold.runtime.arrays import Codes
from fourfold.runtime.runner import Runner

EpisodeResult = Result[EpisodeSettings, EpisodeSearch]


class EpisodeProcedure(EpisodicProcedure[EpisodeSearch]):
    answer_type = EpisodeAnswer
    title = "Which events occur together?"
    brief_columns = ("episode", "support", "within", "trials", "hits", "expected")

    def question(self, keys: Mapping[str, object]) -> Question:
        asked = super().question(keys)
        is_rules = cast(EpisodeSettings, asked.settings).asks_for_rules
        return asked._replace(procedure=EpisodeRuleProcedure()) if is_rules else asked

    def mine(self, site: Site, settings: EpisodeSettings, runner: Runner) -> EpisodeSearch:
        return runner.search(EpisodeSearch, site.log, settings)

    def judge(self, site: Site, settings: EpisodeSettings, mined: EpisodeSearch) -> Judged:
        found = mined.episodes
        frame = pl.DataFrame(
            {
                "episode": event_texts(site.log, found.members),
                "support": found.lower,
                "exact": found.lower == found.upper,
                "support_at_most": found.upper,
                "size": found.sizes,
            }
        )
        if not settings.min_support:
            frame = frame.hstack(self.test_columns(site, mined, span=mined.evidence["window"]))
        return Judgement(FindingTable(EpisodeFinding, frame), range(len(frame)))

    def completed(self, result: EpisodeResult, judged: Judged) -> Judged:
        """WINEPI counts windows, of which a single occurrence is in many."""
        each, support = result.mined.most_per_occurrence, pl.col("support")
        at_least = pl.when(pl.col("group") == 0).then(-(-support // each)).otherwise(support)
        judged = super().completed(result, judged)
        return replace(judged, findings=judged.findings.with_columns(_occurrences=at_least))

    def answer(
        self, result: EpisodeResult, findings: FindingTable[EpisodeFinding], context: ReportContext
    ) -> EpisodeAnswer:
        answer = super().answer(result, findings, context)
        return (
            replace(answer, label="Which events occur in a row?")
            if result.settings.serial
            else answer
        )

    def further_questions(self, site: Site, settings: EpisodeSettings) -> dict[str, Question]:
        rules = Question(
            EpisodeRuleProcedure(), settings.model_copy(update={"rules": True, "title": ""})
        )
        return ({} if settings.min_support else {EPISODE_RULES: rules}) | log_question(site)

    def keys(self, site: Site, search: EpisodeSearch, rows: Codes) -> tuple[Codes, None]:
        return episode_keys(search.episodes.members[rows], excess(search.evidence[rows])), None

    def patterns(self, result: EpisodeResult, rows: Codes) -> list[Episode]:
        names = (event_names(result.site.log, x) for x in result.mined.episodes.members[rows])
        return [episode(x, result.settings.serial) for x in names]
