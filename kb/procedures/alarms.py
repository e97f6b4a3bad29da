"""How does the alarm system stand against ISA-18.2, and what should change?"""

import numpy as np
import polars as pl

from fourfold.kb.procedures.abilities import AsksMore
from fourfold.kb.procedures.base import Procedure, Question, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.log import log_question
from fourfold.kb.procedures.shared.alarm_records import AlarmRecords
from fourfold.kb.procedures.site import Site
from fourfold.miners.alarms.assessment import NUISANCES, Assessment, assess
from fourfold.miners.alarms.settings import AlarmSettings
from fourfold.miners.chance.sequences import is_log_of_cases
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.alarms import AlarmAnswer, AlarmTally
from fourfold.ontology.kinds.logs import event_class
from fourfold.runtime.runner import Runner

AlarmResult = Result[AlarmSettings, Assessment]


class AlarmProcedure(
    Procedure[AlarmSettings, Assessment, AlarmTally, int], AsksMore[AlarmSettings]
):
    settings_type, answer_type, finding_type = AlarmSettings, AlarmAnswer, AlarmTally
    reads = "log"
    names_withheld = has_whole_list = False

    def mine(self, site: Site, settings: AlarmSettings, runner: Runner) -> Assessment:
        return runner.search(assess, site.log, settings)

    def judge(
        self, site: Site, settings: AlarmSettings, mined: Assessment
    ) -> Judgement[AlarmTally, int]:
        names, alarms = pl.Series(site.log.classes, dtype=pl.String), mined.alarms
        frame = alarms.select(
            names.alias("alarm"),
            "count",
            *NUISANCES,
            duplicate_of=names.gather(alarms["duplicate_of"]),
            description=pl.Series(map(site.log.details.descriptions.get, names), dtype=pl.String),
        )
        judged = Judgement(FindingTable(AlarmTally, frame), range(len(frame)))
        return judged.take(np.argsort(-frame["count"].to_numpy(), kind="stable"))

    def describe(
        self, result: AlarmResult, judged: Judgement[AlarmTally, int], context: ReportContext
    ) -> FindingTable[AlarmTally]:
        findings = judged.findings
        return findings.with_values(
            iri=(f"{context.iri}/{rank}" for rank in findings.frame["rank"]),
            event_class=map(event_class, findings.frame["alarm"]),
            original=(x and event_class(x) for x in findings.frame["duplicate_of"]),
        )

    def answer(
        self, result: AlarmResult, findings: FindingTable[AlarmTally], context: ReportContext
    ) -> AlarmAnswer:
        log, settings = result.site.log, result.settings
        records = AlarmRecords(
            log, result.mined, context.iri, context.smallest_group, context.disclosure
        )
        return AlarmAnswer(
            **context.header("How does the alarm system stand?"),
            **settings.model_dump(exclude={"duplicate_within", "duplicate_share", "changes"}),
            tallies=findings,
            consoles=tuple(records.consoles()),
            remedies=tuple(records.remedies()),
            flood_groups=tuple(records.flood_groups()),
            floods=tuple(records.floods()),
            of_cases=result.mined.of_cases or None,
            has_clears=log.details.durations is not None,
        )

    def further_questions(self, site: Site, settings: AlarmSettings) -> dict[str, Question]:
        return log_question(site) if is_log_of_cases(site.log) else {}
