"""Relations and signatures in a log, and the steps of the papers' methods."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl

from fourfold.api.ask import ask, keywords_of, read_keywords
from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource
from fourfold.api.logs import periodic_note, read_log_site
from fourfold.api.options import LogOptions, Threads, takes
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import pluralize
from fourfold.grammar.printing import show
from fourfold.inputs.logs.details import class_words, group_words
from fourfold.inputs.logs.durations import format_duration
from fourfold.inputs.logs.log import Log
from fourfold.inputs.logs.neighbours import read_neighbours
from fourfold.inputs.logs.reader import Sources
from fourfold.inputs.settings import Option
from fourfold.kb.procedures.relations import link_verdicts
from fourfold.kb.procedures.shared.chains import targets_at
from fourfold.kb.procedures.signatures import near_miss
from fourfold.miners.chance.streams import ClassStreams
from fourfold.miners.signatures import trees
from fourfold.miners.signatures.mining import relation_finder
from fourfold.miners.signatures.model import Path, classes_of, steps_of
from fourfold.miners.signatures.settings import BJT, TESTED, RelationSettings, SignatureSettings
from fourfold.miners.signatures.stochastic import NOISE, Representation, with_noise
from fourfold.ontology.kinds.chains import ARROW, chain_text
from fourfold.reports.signatures.misses import no_warning
from fourfold.runtime.runner import Runner

_RATES = ["anticipation", "chance", "cover", "lead_time", "predictions"]


def readable(frame: pl.DataFrame, in_seconds: bool) -> pl.DataFrame:
    """The frame with its delays in words."""
    names = [x for x in ("min_delay", "max_delay", "lead_time", "delay") if x in frame.columns]
    words = {
        x: [y if y is None else format_duration(y, in_seconds) for y in frame[x]] for x in names
    }
    return frame.with_columns(pl.Series(x, y, pl.String) for x, y in words.items())


def _in_words(path: Path, log: Log) -> str:
    def words(name: str) -> str:
        if log.code(name) is None:
            return group_words(name)
        return class_words(name, log.details.descriptions.get(name))

    return chain_text([list(map(words, x)) for x in steps_of(path)])


def _why_none(log: Log, usual: str) -> str:
    if len(log.classes) > 1:
        return usual
    return f"The log has {pluralize(len(log), 'event')}{', of one class' * bool(len(log))}."


class _Chains(Findings):
    def summary(self) -> str:
        told, shares = self._found(), self.to_polars()["top_share"]
        if narrow := int((shares >= MOSTLY).sum()):
            told += f" {pluralize(narrow, 'rests', 'rest')} on one device or case: see top_share."
        return told + periodic_note(self._result.site.log)

    @abstractmethod
    def _found(self) -> str: ...

    @property
    def _status(self) -> list[str]:
        return ["status"] if self._result.site.links else []

    @property
    def _caveats(self) -> list[str]:
        """The columns that are shown only where they cast doubt on a rate."""
        frame = self._result.listing
        narrow = ["top_share"] * bool((frame["top_share"] >= MOSTLY).any())
        return ["matched_chance"] * bool(frame["matched_chance"].count()) + narrow

    def _brief(self, frame: pl.DataFrame) -> pl.DataFrame:
        log, frame = self._result.site.log, super()._brief(frame)
        if "chain" in frame:
            found = self._result.mined.signatures
            words = {chain_text(steps_of(x.path)): _in_words(x.path, log) for x in found}
            frame = frame.with_columns(pl.col("chain").replace(words))
        names = {x: class_words(x, log.details.descriptions.get(x)) for x in log.classes}
        named = (pl.col(x).replace(names) for x in ("source", "target") if x in frame)
        return readable(frame.with_columns(named), log.in_seconds)


class Relations(_Chains):
    def _found(self) -> str:
        result = self._result
        told = f"{pluralize(len(self), 'relation')} among {result.mined.candidates:,} pairs."
        if not result.mined.relations:
            tested = result.settings.method == TESTED
            usual = "No class follows another clearly more than chance has it." if tested else ""
            return f"{told} {_why_none(result.site.log, usual)}".strip()
        if hidden := len(result.mined.relations) - self._size:
            told += f" Others explain {hidden:,} more, which --indirect shows."
        if pairs := result.mined.likely_neighbours:
            told += (
                f" The fit took {pluralize(pairs, 'pair')} of devices whose events often meet for"
                " neighbours (--neighbours), and rates are within a device."
            )
        return told

    def root_causes(self) -> pl.DataFrame:
        """The classes that set off most events in floods, or most of all if there are no floods."""
        schema: dict[str, Any] = {"class": str, "share": float, "effects": pl.List(pl.String)}
        return pl.DataFrame(self._result.mined.roots, schema | {"of_floods": bool}, orient="row")

    def verdicts(self) -> pl.DataFrame:
        """What the log says about each of the experts' ``X ⇝ Y`` items."""
        links = self._result.site.links
        pairs = zip(links, link_verdicts(self._result, links), strict=True)
        schema = {"formula": pl.String, "verdict": pl.String}
        return pl.DataFrame([(show(x), y.value) for x, y in pairs], schema, orient="row")

    @property
    def _brief_columns(self) -> list[str]:
        settings = self._result.settings
        direct = ["direct"] * (settings.indirect and settings.method == TESTED)
        rates = [*_RATES[:3], *self._caveats]
        return ["source", "target", "min_delay", "max_delay", *rates, *direct, *self._status]


class Signatures(_Chains):
    def _found(self) -> str:
        result = self._result
        chains = pluralize(result.mined.candidates, "chain")
        told = f"{pluralize(len(self), 'signature')} among {chains}."
        if result.mined.is_in_time is False and len((log := result.site.log).classes) > 1:
            miss, lead = near_miss(result.mined, log), result.settings.min_lead
            told += f" {' '.join(no_warning(miss, lead, log.in_seconds, log.details.descriptions))}"
            if not self._size:
                return told
        if result.settings.method == TESTED and result.mined.candidates:
            return f"{told} Rates are from the last third of the log, which nothing was fitted on."
        if not result.mined.candidates:
            usual = "No class comes before the target clearly more than chance has it."
            return f"{told} {_why_none(result.site.log, usual)}"
        return told

    @property
    def _brief_columns(self) -> list[str]:
        where = ["condition"] * bool(self._result.listing["condition"].count())
        return ["chain", *where, *_RATES, *self._caveats, *self._status]


@takes(*keywords_of("relations"))
def relations(
    log: "Sources | Log",
    *,
    knowledge: KnowledgeSource = None,
    neighbours: Annotated[
        Any, Option("FILE", "Pairs of devices that act on each other, or 'none'.", str)
    ] = None,
    threads: Threads = None,
    **keywords: Any,
) -> Relations:
    """Which classes of events follow which, each with its window of delays.

    ``method`` is "tested" (the default), or "bjt" or "tom4l" as in the papers. ``neighbours`` is a
    file or frame of two columns, with a pair of devices in each row.
    """
    question, options = read_keywords("relations", keywords)
    site = read_log_site(log, knowledge, **options)
    if neighbours is not None:
        site = replace(site, neighbours=read_neighbours(neighbours, site.log))
    return Relations(question.ask(site, Runner(threads)))


@takes(*keywords_of("signatures"))
def signatures(
    log: "Sources | Log",
    *,
    knowledge: KnowledgeSource = None,
    threads: Threads = None,
    **keywords: Any,
) -> Signatures:
    """The chains of events that announce a class, variable or group; by default, any class.

    ``method`` is "tested" (the default), "bjt" for BJT4S, or "tom4l".
    """
    return Signatures(ask("signatures", log, knowledge, threads, keywords))


@takes(LogOptions)
def representation(
    log: "Sources | Log", *, noise: int = 0, seed: int = 0, **options: Any
) -> pl.DataFrame:
    """The papers' stochastic representation, with the BJ-measure and TOM4L's measures.

    There is a row for each pair of classes in which one ever directly follows the other.
    """
    RelationSettings.check({"method": "tom4l", "noise": noise, "seed": seed})
    noisy = with_noise(read_log_site(log, **options).log, noise, seed)
    chain, names = Representation.of(noisy), pl.Series(noisy.classes, dtype=pl.String)
    names = names.replace(NOISE, "(noise)")
    i, j = np.nonzero(chain.n)
    matrices = {"n": chain.n, "p": chain.p, "b": chain.b, "bjm": chain.bj_measure()}
    matrices |= {"bjl": chain.bj_length(), "bjw": chain.bj_width(), "m": chain.m_measure()}
    columns = {name: matrix[i, j] for name, matrix in matrices.items()}
    return pl.DataFrame({"source": names[i], "target": names[j], **columns}).fill_nan(None)


@takes(LogOptions)
def bjt4t(
    log: "Sources | Log",
    target: str,
    depth: int = 3,
    width: int = 20,
    **options: Any,
) -> pl.DataFrame:
    """The tree of the likeliest paths into a class: a row for each node, with its L."""
    return _tree(log, target, depth, width, None, options)


@takes(LogOptions)
def bjt4p(
    log: "Sources | Log",
    target: str,
    depth: int = 5,
    width: int = 20,
    **options: Any,
) -> pl.DataFrame:
    """BJT4T's tree, with each branch cut at the first maximum of L."""
    return _tree(log, target, depth, width, trees.until_maximum, options)


def _tree(
    log: "Sources | Log",
    target: str,
    depth: int,
    width: int,
    keeps: trees.Keeps | None,
    options: dict[str, Any],
) -> pl.DataFrame:
    asked = SignatureSettings.check({"target": target, "depth": depth, "width": width})
    site = read_log_site(log, **options)
    find = relation_finder(site.log.derived(ClassStreams), BJT, width=asked.width)
    paths = trees.grow_paths(find, targets_at(site, asked.target), asked.depth, asked.width, keeps)
    rows = [(ARROW.join(classes_of(x)), len(x), trees.heuristic(x)) for x in paths]
    return pl.DataFrame(
        rows, {"chain": pl.String, "depth": pl.Int64, "L": pl.Float64}, orient="row"
    )
