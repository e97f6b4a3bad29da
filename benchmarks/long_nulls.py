"""Every default on tables in which nothing is linked, and that are too long to look at whole.

``python -m benchmarks.long_nulls [KIND...]`` runs only some kinds.
"""

import logging
import sys

from benchmarks.nulls import findings
from benchmarks.timing import header, row
from tests.nulls import LONG_NULLS, null

ROWS = 500_000


def main(names=()):
    logging.disable()
    header("No link", "Defaults that find anything", "False verdicts")
    for name in names or LONG_NULLS:
        found = findings(null(name, 0, ROWS), None)
        false, items = found.pop("false"), found.pop("items")
        row(name, ", ".join(x for x in found if found[x]), f"{false} of {items}")


if __name__ == "__main__":
    main(sys.argv[1:])
