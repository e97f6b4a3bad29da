"""A hash of a site's data, which neither its bins nor the order of its rows change."""

from hashlib import sha256
from zlib import crc32

import numpy as np

from fourfold.inputs.tables.table import Table
from fourfold.kb.procedures.site import Site

_ODD = np.uint64(0x9E3779B97F4A7C15)
"""The multiplier of Fibonacci hashing."""


def checksum(site: Site) -> str:
    summary = sha256(site.table.derived(_of_rows))
    if site.has_log:
        summary.update(repr((site.log.classes, site.log.per_unit)).encode())
        for numbers in (site.log.ticks, site.log.codes, site.log.starts):
            summary.update(numbers.astype("<i8").tobytes())
    return summary.hexdigest()[:24]


def _of_rows(table: Table) -> bytes:
    rows = table.row_weights.astype(np.uint64)
    columns = sorted((x for x in table.described(0) if not x.formula), key=lambda x: x.name)
    for x in columns:
        if x.name in table.numbers:
            cells = np.where(np.isnan(own := table.numbers[x.name]), np.nan, own + 0.0)
            rows ^= cells.astype(np.float64, copy=False).view(np.uint64)
        else:
            labels = np.array([*(crc32(y.encode()) for y in x.categories), 1], np.uint64)
            rows ^= labels[table.codes[x.name]]
        rows ^= rows >> np.uint64(32)
        rows *= _ODD
    names = repr([x.name for x in columns]).encode()
    return sha256(names + np.sort(rows).astype("<u8").tobytes()).digest()
