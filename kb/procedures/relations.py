"""Which classes of events lead to which, and is that the experts' graph?"""

from collections.abc import Iterator, Sequence

import polars as pl

from fourfold.grammar.formulas import Item, LeadsTo
from fourfold.grammar.judgements import Verdict
from fourfold.grammar.printing import show
from fourfold.inputs.logs.log import Log
from fourfold.kb.knowledge import event_links
from fourfold.kb.procedures.base import Question, Result
from fourfold.kb.procedures.context import ReportContext
from fourfold.kb.procedures.judgement import Judgement
from fourfold.kb.procedures.log import log_question
from fourfold.kb.procedures.shared.chains import (
    ChainProcedure,
    explanations,
    group_columns,
    outlook_columns,
    p_values,
    score_columns,
    support_columns,
    targets_at,
    targets_in,
)
from fourfold.kb.procedures.site import Site
from fourfold.kb.ranking import HANDFUL, ROW
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.signatures.mining import ChainSet, mine_relations
from fourfold.miners.signatures.rates import PathScorer
from fourfold.miners.signatures.settings import BJT, TESTED, TOM4L, RelationSettings
from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.chains import (
    ChainFinding,
    ObservedLink,
    RelationAnswer,
    RootCauseRecord,
    VariableEdge,
)
from fourfold.ontology.kinds.items import ItemFinding
from fourfold.ontology.kinds.logs import event_class
from fourfold.runtime.runner import Runner

_MEASURES = {BJT: ("bjm", "b"), TOM4L: ("bjl", "m")}

RelationResult = Result[RelationSettings, ChainSet]


class RelationProcedure(ChainProcedure[RelationSettings]):
    settings_type, answer_type = RelationSettings, RelationAnswer

    def mine(self, site: Site, settings: RelationSettings, runner: Runner) -> ChainSet:
        targets = targets_at(site, settings.target)
        return runner.search(mine_relations, site.log, targets, settings, site.neighbours)

    def judge(
        self, site: Site, settings: RelationSettings, mined: ChainSet
    ) -> Judgement[ChainFinding, int]:
        own, why = [x.path[0] for x in mined.signatures], explanations(site, mined)
        columns = [
            pl.Series("source", [x.source for x in own], pl.String),
            pl.Series("target", [x.target for x in own], pl.String),
            pl.Series("min_delay", [x.min_delay for x in own], pl.Float64),
            pl.Series("max_delay", [x.max_delay for x in own], pl.Float64),
            *score_columns([x.score for x in mined.signatures]),
            *([p_values(x.log_p for x in own)] if settings.method == TESTED else []),
            *why.columns,
        ]
        if settings.method == TESTED:
            columns.append(p_values((x.adjusted_log_p for x in own), "p_adjusted"))
        if names := _MEASURES.get(settings.method):
            columns += [
                pl.Series("p", [x.probability for x in own], pl.Float64),
                pl.Series(names[0], [x.information for x in own], pl.Float64),
                pl.Series(names[1], [x.weight for x in own], pl.Float64),
            ]
        else:
            columns.append(pl.Series("direct", [x.direct for x in own], pl.Boolean))
        columns += [*outlook_columns(mined.signatures), *group_columns(mined, why, by_status=True)]
        columns.append(pl.Series("redundant", mined.redundant, pl.Boolean))
        columns += support_columns([x.score for x in mined.signatures], site.log)
        shares = [float(f"{x.explains:.2g}") or None for x in own]
        columns.append(pl.Series("accounts_for", shares, pl.Float64))
        return Judgement(
            FindingTable(ChainFinding, pl.DataFrame(columns)), range(len(mined.signatures)), why
        )

    def answer(
        self, result: RelationResult, findings: FindingTable[ChainFinding], context: ReportContext
    ) -> RelationAnswer:
        site, method = result.site, result.settings.method
        first = max(findings.values("rank"), default=0) + 1
        links, last = [*site.links, *site.others_links], first + len(site.links)
        ranks, patterns = range(first, first + len(links)), context.formulas.patterns(links)
        rows = (
            {
                "rank": rank if rank < last else None,
                "verdict": verdict,
                "line": show(item),
                "source": item.source,
                "note": item.note,
            }
            for rank, item, verdict in zip(ranks, links, link_verdicts(result, links), strict=True)
        )
        indirect = sum(not x.direct for x in result.mined.relations)
        return RelationAnswer(
            **context.header("What leads to what?"),
            candidates=result.mined.candidates,
            chain_method=method,
            formulas=patterns[: len(site.links)],
            findings=findings,
            verdicts=context.about(FindingTable.of(ItemFinding, rows), patterns, ranks).published(),
            edges=tuple(_edges(findings, site.log, context.iri)),
            observed=tuple(_observed(result, range(first, last), context.iri)),
            indirect_relations=indirect if method == TESTED else None,
            roots=tuple(_roots(result.mined, findings, context.iri)),
            neighbours=len(site.neighbours or ()) or None,
            likely_neighbours=result.mined.likely_neighbours or None,
        )

    def further_questions(self, site: Site, settings: RelationSettings) -> dict[str, Question]:
        return log_question(site)

    def scorer(self, site: Site, method: str) -> PathScorer:
        return PathScorer(site.log.derived(ClassStreams), site.neighbours or ())

    def thresholds(self, asked: RelationAnswer) -> tuple[str, float, float]:
        return TESTED, 0.0, 0.0


def link_verdicts(result: RelationResult, items: Sequence[Item]) -> list[Verdict]:
    """The verdict on each of some links that experts expect."""
    site = result.site
    experts = event_links.ExpertGraph(site.links, site.log)
    targets = targets_in(site.log, result.settings.target)
    links = (x.formula for x in items if isinstance(x.formula, LeadsTo))
    return [experts.verdict(link, result.mined.relations, targets) for link in links]


def _observed(result: RelationResult, ranks: range, iri: str) -> Iterator[ObservedLink]:
    """Only a tested relation is sure to rest on enough events for its window to be findings."""
    site, experts = result.site, event_links.ExpertGraph(result.site.links, result.site.log)
    for rank, item in zip(ranks, site.links, strict=True):
        if result.settings.method != TESTED or not isinstance(item.formula, LeadsTo):
            continue
        if found := experts.observed(item.formula, result.mined.relations):
            yield ObservedLink(
                iri=f"{iri}/observed/{rank}",
                rank=rank,
                earlier=event_class(found.source),
                later=event_class(found.target),
                min_delay=found.min_delay,
                max_delay=found.max_delay,
                direct=found.direct,
            )


def _roots(
    mined: ChainSet, findings: FindingTable[ChainFinding], iri: str
) -> Iterator[RootCauseRecord]:
    """The greatest root causes, among the classes whose links the report has."""
    links = [x.links[0] for x in findings if x.hits]
    sources, targets = {x.earlier.name for x in links}, {x.later.name for x in links}
    for rank, root in enumerate([x for x in mined.roots if x.name in sources][:HANDFUL], 1):
        yield RootCauseRecord(
            iri=f"{iri}/root/{rank}",
            rank=rank,
            event_class=event_class(root.name),
            share=float(f"{root.share:.2g}"),
            effects=tuple([event_class(x) for x in root.effects if x in targets][:ROW]),
            of_floods=root.of_floods,
        )


def _edges(findings: FindingTable[ChainFinding], log: Log, iri: str) -> Iterator[VariableEdge]:
    """An edge for each pair of variables, with the status of its strongest relation."""
    variable, seen = dict(zip(log.classes, log.variables, strict=True)), set()
    for finding in (x for x in findings if not x.redundant):
        pair = variable[finding.links[0].earlier.name], variable[finding.links[0].later.name]
        if pair[0] != pair[1] and pair not in seen and finding.status:
            seen.add(pair)
            yield VariableEdge(
                iri=f"{iri}/edge/{len(seen)}",
                rank=len(seen),
                earlier=event_class(pair[0]),
                later=event_class(pair[1]),
                status=finding.status,
            )
