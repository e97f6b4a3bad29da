"""What is in the log? Its most frequent classes, chattering and floods."""

import numpy as np
import polars as pl

from fourfold.inputs.logs.log import Log
from fourfold.inputs.settings import QuestionSettings
from fourfold.kb.procedures.base import Procedure, Question, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.exposure import Exposure
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.site import Site
from fourfold.miners.alarms.profile import LogProfile, profile
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.logs import CaseStep, ClassTally, LogAnswer, Pathway, event_class
from fourfold.runtime.runner import Runner

LogResult = Result[QuestionSettings, LogProfile]


class LogProcedure(Procedure[QuestionSettings, LogProfile, ClassTally, int]):
    settings_type, answer_type, finding_type = QuestionSettings, LogAnswer, ClassTally
    reads = "log"
    exposes = (Exposure([pl.col("events").clip(1)]),)
    names_withheld = has_whole_list = False

    def mine(self, site: Site, settings: QuestionSettings, runner: Runner) -> LogProfile:
        return runner.search(profile, site.log)

    def judge(
        self, site: Site, settings: QuestionSettings, mined: LogProfile
    ) -> Judgement[ClassTally, int]:
        log = site.log
        frame = pl.DataFrame(
            {"class": log.classes, "events": log.counts, "chattering": mined.chattering}
        )
        if mined.periods:
            periods = pl.Series(list(map(mined.periods.get, log.classes)), dtype=pl.Float64)
            frame = frame.with_columns(period=periods)
        judged = Judgement(FindingTable(ClassTally, frame), range(len(frame)))
        return judged.take(np.argsort(-log.counts, kind="stable"))

    def describe(
        self, result: LogResult, judged: Judgement[ClassTally, int], context: ReportContext
    ) -> FindingTable[ClassTally]:
        findings = judged.findings
        return findings.with_values(
            iri=(f"{context.iri}/{rank}" for rank in findings.frame["rank"]),
            event_class=map(event_class, findings.frame["class"]),
        )

    def answer(
        self, result: LogResult, findings: FindingTable[ClassTally], context: ReportContext
    ) -> LogAnswer:
        log, found, smallest = result.site.log, result.mined, context.smallest_group
        chattering = None if found.chattering is None else int(np.sum(found.chattering))
        steps = {} if found.course is None else _steps(found.course, log, context)
        return LogAnswer(
            **context.header("What is in the log?"),
            tallies=findings,
            log_duration=float(f"{log.duration:.2g}") if len(log) >= smallest else None,
            chattering=chattering,
            floods=found.floods,
            flooded=found.flooded,
            steps=steps.pop(0, ()),
            pathways=tuple(
                Pathway(iri=f"{context.iri}/pathway/{rank}", rank=rank, cases=x[0].cases, steps=x)
                for rank, x in steps.items()
            ),
        )


def _steps(
    course: pl.DataFrame, log: Log, context: ReportContext
) -> dict[int, tuple[CaseStep, ...]]:
    """By pathway, its steps."""
    course = course.with_columns(pl.col("ages").list.eval(pl.element().round_sig_figs(2)))
    return {
        pathway: tuple(
            CaseStep(
                iri=f"{context.iri}/pathway/{pathway}/{rank}",
                event_class=event_class(log.classes[code]),
                rank=rank,
                cases=cases,
                median_age=ages[1],
                ages=tuple(ages),
            )
            for rank, (_, code, cases, ages) in enumerate(own.iter_rows(), 1)
        )
        for (pathway,), own in course.group_by("pathway", maintain_order=True)
    }


def log_question(site: Site) -> dict[str, Question]:
    """What a report also asks about any log that has events."""
    return {"log": LogProcedure().question({})} if len(site.log) else {}
