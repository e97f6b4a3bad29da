"""What changed in a table, and which machine is off."""

from typing import Any

from fourfold.api.ask import ask, keywords_of
from fourfold.api.findings import Findings
from fourfold.api.inputs import KnowledgeSource
from fourfold.api.options import Threads, takes
from fourfold.grammar.errors import pluralize
from fourfold.inputs.files.sheets import Source
from fourfold.kb.procedures.deviations import DeviationResult, not_watched


class Deviations(Findings):
    """A row for each attribute and spell. Those that began together are one group."""

    _result: DeviationResult

    def summary(self) -> str:
        if self._rows is not None:
            return f"{len(self):,} of {pluralize(self._size, 'spell')}."
        mined, note = self._result.mined, not_watched(self._result.mined)
        if not mined.span:
            return f"Nothing was watched. {note}"
        count = pluralize(len(mined.groups), "deviation") if mined.groups else "No deviation"
        machines = f" at {mined.machines:,} machines" * (mined.machines > 1)
        return f"{count} in {pluralize(mined.watched, 'attribute')}{machines}. {note or ''}".strip()


@takes(*keywords_of("deviations"))
def deviations(
    table: Source, *, knowledge: KnowledgeSource = None, threads: Threads = None, **keywords: Any
) -> Deviations:
    """Find what changed, and which machine is off.

    Each measurement is held against the others, against its earlier rows, and with ``machine``
    against like machines at the same times.
    """
    return Deviations(ask("deviations", table, knowledge, threads, keywords))
