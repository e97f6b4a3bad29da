"""The columns that say what the knowledge makes of each finding."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Explanation, Status
from fourfold.grammar.sentences import explained_by
from fourfold.runtime.arrays import Codes

IS_KNOWN = pl.col("status").is_in([x.value for x in Status if x.known])


def status_columns(reasons: Sequence[Explanation], which: Codes | None = None) -> list[pl.Series]:
    """``status``, ``explained_by`` and ``_reason``, from each finding's position in ``reasons``.

    By default each finding has a reason of its own.
    """
    which = np.arange(len(reasons)) if which is None else which
    statuses = pl.Series("status", [x.step.status.value for x in reasons], pl.String)
    items = pl.Series("explained_by", list(map(explained_by, reasons)), pl.String)
    return [statuses.gather(which), items.gather(which), pl.Series("_reason", which)]
