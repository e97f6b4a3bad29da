"""Which events occur together, and which follow which? Episodes and episode rules."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from math import exp
from typing import Any

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Explanation, Outcome
from fourfold.grammar.quantifiers import ALPHA
from fourfold.grammar.sentences import explained_by
from fourfold.inputs.logs.log import Log
from fourfold.kb.answers.base import MAX_PUBLISHED, Answer, Asking, Scribe, Site, rounded
from fourfold.kb.answers.log_profile import log_profile
from fourfold.kb.knowledge import episode_rules as judged
from fourfold.kb.knowledge import event_links
from fourfold.kb.tasks import perform
from fourfold.miners.episodes.chance import excess
from fourfold.miners.episodes.mining import EpisodeSearch, RuleSearch
from fourfold.miners.episodes.settings import EpisodeSettings, describe
from fourfold.ontology import episodes as records
from fourfold.ontology.logs import event_class
from fourfold.ontology.privacy import SMALLEST_GROUP, is_tiny
from fourfold.ontology.records import Finding, Pattern, Question
from fourfold.runtime.arrays import Codes, Counts, Flags

RULES = "episode rules"
"""The name of the question that comes with one on episodes that sets no support."""
_OF_A_GROUP = 20
"""How many findings of one group a report keeps."""


class _Episodic(Answer):
    """What the answers on episodes and on rules share. Only what stands out is a finding."""

    question: "EpisodeAsking"
    search: EpisodeSearch | RuleSearch
    has_whole_list = True

    @cached_property
    def standing_out(self) -> Flags:
        passed: Flags = self.search.evidence["trials"] > 0
        return passed

    @cached_property
    def groups(self) -> list[list[int]]:
        """The rows that stand out, in groups that say much the same, by falling excess."""
        rows = np.flatnonzero(self.standing_out)
        return self._groups(rows[np.argsort(-excess(self.search.evidence[rows]), kind="stable")])

    def published(self) -> Codes:
        """Each group's leader comes before any group's second."""
        places = zip_longest(*(group[:_OF_A_GROUP] for group in self.groups))
        rows = np.array([row for place in places for row in place if row is not None], np.int64)
        return rows[np.isin(rows, self.shareable())][:MAX_PUBLISHED]

    @classmethod
    def recount(
        cls, asked: Question, found: Sequence[Finding], site: Site, scribe: Scribe
    ) -> Iterator[records.EpisodeFinding]:
        own = [x for x in found if isinstance(x, records.EpisodeFinding)]
        for finding, evidence in zip(own, judged.retested(own, site.log), strict=True):
            fields: dict[str, Any] = {"outcome": Outcome.NOT_TESTED}
            if evidence is not None and evidence["trials"] < SMALLEST_GROUP:
                fields = {"outcome": Outcome.TOO_FEW_ROWS}
            elif evidence is not None and is_tiny(evidence["hits"]):
                fields = {"outcome": Outcome.FAILS}
            elif evidence is not None:
                fields = _test(evidence, site.log, finding.gap is not None)
                fields |= {"span": finding.span, "gap": finding.gap}
                fields["outcome"] = Outcome.HOLDS if fields["p_value"] <= ALPHA else Outcome.FAILS
            yield records.EpisodeFinding(**scribe.finding(finding.pattern), **fields)

    @abstractmethod
    def _pattern(self, row: int) -> Pattern: ...

    @abstractmethod
    def _fields(self, row: int, scribe: Scribe) -> dict[str, Any]: ...

    @abstractmethod
    def _groups(self, rows: Codes) -> list[list[int]]: ...

    def _asked(self, scribe: Scribe, rows: Codes, title: str) -> dict[str, Any]:
        tested = self.search.tested
        return {
            **scribe.question(self.question.title or title),
            "description": describe(self.question, self.site.log.in_seconds, tested.stopped_at),
            "candidates": tested.candidates,
            "min_support": self.question.min_support,
            "standing_out": int(self.standing_out.sum()),
            "findings": tuple(self._findings(scribe, rows)),
        }

    def _findings(self, scribe: Scribe, rows: Codes) -> Iterator[records.EpisodeFinding]:
        """Those that stand out come first, in their groups."""
        evidence, shareable = self.search.evidence, np.isin(rows, self.shareable())
        shown = set(rows[shareable].tolist())
        grouped = [
            (row, i) for i, rows in enumerate(self.groups, 1) for row in rows if row in shown
        ]
        others = [(row, None) for row in rows[shareable & ~self.standing_out[rows]].tolist()]
        for rank, (row, group) in enumerate([*grouped, *others], 1):
            pattern = self._pattern(row)
            is_rule = isinstance(pattern, records.EpisodeRule)
            yield records.EpisodeFinding(
                **scribe.finding(pattern),
                **self._fields(row, scribe),
                **(_test(evidence[row], self.site.log, is_rule, self.search.span) if group else {}),
                outcome=Outcome.HOLDS if group else Outcome.FAILS,
                significant=bool(group),
                rank=rank,
                group=group,
            )
        for row in rows[~shareable].tolist():
            common = scribe.finding(self._pattern(row))
            yield records.EpisodeFinding(**common, outcome=Outcome.TOO_FEW_ROWS)

    def _names(self, members: Counts) -> list[str]:
        return [self.site.log.classes[x] for x in members.tolist() if x >= 0]

    def texts(self, members: Counts, between: str = " ") -> pl.Series:
        """Each episode as its events, which are quoted where they hold a space."""
        names = pl.Series([*map(records.event_text, self.site.log.classes), None], dtype=pl.String)
        columns = pl.DataFrame({str(i): names.gather(x) for i, x in enumerate(members.T)})
        return columns.select(pl.concat_str(pl.all(), separator=between, ignore_nulls=True))["0"]

    def _tests(self, **windows: Counts) -> dict[str, Any]:
        """The columns of a question without a support, in which the test decides."""
        evidence, per_unit = self.search.evidence, self.site.log.per_unit
        group, leads = np.zeros(len(self), np.int64), np.zeros(len(self), np.bool_)
        for number, rows in enumerate(self.groups, 1):
            group[rows], leads[rows[0]] = number, True
        return {
            **{name: ticks / per_unit for name, ticks in windows.items()},
            "trials": evidence["trials"],
            "hits": evidence["hits"],
            "expected": evidence["expected"].round(2),
            "excess": excess(evidence).round(2),
            "p_value": pl.Series([rounded(exp(x)) for x in evidence["log_p"]], dtype=pl.Float64),
            "group": group,
            "leads": leads,
        }


@dataclass(frozen=True, eq=False)
class EpisodeAnswer(_Episodic):
    site: Site
    question: "EpisodeAsking"
    search: EpisodeSearch
    records = records.EpisodeQuestion

    def __len__(self) -> int:
        return len(self.search.episodes)

    def frame(self) -> pl.DataFrame:
        found = self.search.episodes
        columns = {"episode": self.texts(found.members), "support": found.lower}
        columns |= {"exact": found.lower == found.upper, "support_at_most": found.upper}
        columns["size"] = found.sizes
        if not self.question.min_support:
            columns |= self._tests(span=self.search.evidence["window"])
        return pl.DataFrame(columns)

    def shareable(self) -> Codes:
        """Those of at least five occurrences, which for WINEPI takes many more windows."""
        support, each = self.search.episodes.lower, self.search.most_per_occurrence
        shown = self.standing_out & (support >= SMALLEST_GROUP)
        return np.flatnonzero(shown | (support > (SMALLEST_GROUP - 1) * each))

    def companions(self) -> dict[str, Answer]:
        if self.question.min_support:
            return log_profile(self.site)
        rules = self.question.model_copy(update={"rules": True, "title": ""})
        return {RULES: rules.answer(self.site, self.search.threads), **log_profile(self.site)}

    def record(self, scribe: Scribe, rows: Codes) -> Question:
        title = "Which events occur " + ("in a row?" if self.question.serial else "together?")
        return records.EpisodeQuestion(**self._asked(scribe, rows, title), **self.counted())

    def _pattern(self, row: int) -> Pattern:
        return records.episode(self._names(self.search.episodes.members[row]), self.question.serial)

    def _fields(self, row: int, scribe: Scribe) -> dict[str, Any]:
        return _support(self.search.episodes.lower[row], self.search.episodes.upper[row])

    def _groups(self, rows: Codes) -> list[list[int]]:
        search = self.search
        found = judged.episode_groups(search.episodes.members[rows], excess(search.evidence[rows]))
        return [rows[group].tolist() for group in found]


@dataclass(frozen=True, eq=False)
class EpisodeRuleAnswer(_Episodic):
    site: Site
    question: "EpisodeAsking"
    search: RuleSearch
    records = records.EpisodeRuleQuestion

    def __len__(self) -> int:
        return len(self.search.rules)

    def frame(self) -> pl.DataFrame:
        rules = self.search.rules
        texts = self.texts(rules.sides.members)
        columns = {
            "antecedent": texts.gather(rules.antecedents),
            "consequent": texts.gather(rules.consequents),
            "support": rules.lower,
            "confidence": rules.confidence,
            "exact": rules.exact,
            "support_at_most": rules.upper,
            "antecedent_support": rules.sides.lower[rules.antecedents],
        }
        if not self.question.min_support:
            gaps = self.search.evidence["window"]
            columns |= self._tests(span=gaps.clip(max=self.search.span), gap=gaps)
        if self.site.links:
            found, which = self._explanations
            items = [explained_by(x) for x in found]
            statuses = pl.Series([x.step.status.value for x in found], dtype=pl.String)
            columns["status"] = statuses.gather(which)
            columns["explained_by"] = pl.Series(items, dtype=pl.String).gather(which)
        return pl.DataFrame(columns)

    def shareable(self) -> Codes:
        return np.flatnonzero(self.search.rules.lower >= SMALLEST_GROUP)

    def companions(self) -> dict[str, Answer]:
        return log_profile(self.site)

    def record(self, scribe: Scribe, rows: Codes) -> Question:
        return records.EpisodeRuleQuestion(
            **self._asked(scribe, rows, "Which events follow which?"),
            **self.counted(),
            formulas=scribe.patterns.distinct(self.site.links),
        )

    @cached_property
    def _explanations(self) -> tuple[list[Explanation], Codes]:
        timed = any(getattr(x.formula, "within", None) is not None for x in self.site.links)
        delays = self.search.evidence["delay"] / self.site.log.per_unit if timed else None
        return judged.explained(self.search.rules, delays, self.site.links, self.site.log)

    def _sides(self, rows: Codes | int) -> tuple[Counts, Counts]:
        rules = self.search.rules
        members = rules.sides.members
        return members[rules.antecedents[rows]], members[rules.consequents[rows]]

    def _pattern(self, row: int) -> Pattern:
        return records.episode_rule(*(records.episode(self._names(x)) for x in self._sides(row)))

    def _fields(self, row: int, scribe: Scribe) -> dict[str, Any]:
        rules, (found, which) = self.search.rules.take(np.array([row])), self._explanations
        return {
            **_support(rules.lower[0], rules.upper[0]),
            "confidence": float(rules.confidence[0]) if rules.exact[0] else None,
            "status": found[which[row]].step.status,
            "explanation": event_links.record(found[which[row]], scribe.iri, scribe.patterns),
        }

    def _groups(self, rows: Codes) -> list[list[int]]:
        found, which = self._explanations
        statuses = [found[x].step.status for x in which[rows].tolist()]
        return [rows[group].tolist() for group in judged.rule_groups(*self._sides(rows), statuses)]


class EpisodeAsking(EpisodeSettings, Asking):
    kind: str = "episodes"
    needs = "log"

    def answer(self, site: Site, threads: int | None = None) -> EpisodeAnswer | EpisodeRuleAnswer:
        if self.asks_for_rules:
            rules = perform(RuleSearch, site.log, self, threads=threads)
            return EpisodeRuleAnswer(site, self, rules)
        return EpisodeAnswer(site, self, perform(EpisodeSearch, site.log, self, threads=threads))


def _support(lower: Any, upper: Any) -> dict[str, int]:
    if lower == upper:
        return {"support": int(lower)}
    return {"support_at_least": int(lower), "support_at_most": int(upper)}


def _test(evidence: np.void, log: Log, is_rule: bool, span: int = 0) -> dict[str, Any]:
    window = int(evidence["window"])
    fields = {
        "trials": int(evidence["trials"]),
        "hits": int(evidence["hits"]),
        "shifted_hits": rounded(float(evidence["expected"])),
        "p_value": rounded(exp(evidence["log_p"])),
        "span": (min(span, window) if is_rule else window) / log.per_unit,
    }
    if not is_rule:
        return {**fields, "weakest": event_class(log.classes[evidence["weakest"]])}
    mean = float(f"{evidence['delay'] / log.per_unit:.3g}") if evidence["hits"] else None
    return {**fields, "gap": window / log.per_unit, "mean_gap": mean}
