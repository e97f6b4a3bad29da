"""Every log miner's default on logs with no link, and on the same logs with planted links.

It uses only the public functions, so it also runs with an earlier release.
"""

import logging
import re
from functools import partial

import numpy as np

import fourfold
from benchmarks.timing import SHARED, header, row
from tests import null_logs

READING = {"time": "time", "event": "event", "by": "device", "time_unit": "s", "threads": 1}
MINERS = {
    "Relations": (fourfold.relations, ["source", "target"]),
    "Signatures": (fourfold.signatures, ["chain"]),
    "Episodes": (fourfold.episodes, ["episode"]),
    "Episode rules": (partial(fourfold.episodes, rules=True), ["antecedent", "consequent"]),
}


def findings(miner, log):
    """The classes of each finding."""
    mine, columns = MINERS[miner]
    rows = mine(log, **READING).to_polars().select(columns).rows()
    return {tuple(re.findall(r"\w+", " ".join(x))) for x in rows}


def invents(miner, null, seed):
    return bool(findings(miner, null(np.random.default_rng(seed))))


def invents_an_ending(miner, cases, seed):
    log = null_logs.with_an_ending(np.random.default_rng(seed), cases)
    return any("added" in x for x in findings(miner, log))


def links_found(miner, null, seed):
    random = np.random.default_rng(seed)
    return len(null_logs.LINKS & findings(miner, null_logs.with_links(random, null(random))))


def main(seeds=10, nulls=null_logs.NULLS):
    logging.disable(logging.WARNING)
    header(f"Runs with any finding, of {seeds}", *MINERS)
    for null in nulls:
        row(null.__name__, *(sum(invents(x, null, k) for k in range(seeds)) for x in MINERS))
    if SHARED.is_dir():
        cases = null_logs.sepsis(SHARED)
        runs = (sum(invents_an_ending(x, cases, k) for k in range(seeds)) for x in MINERS)
        row("sepsis with an ending", *runs)
    print()
    header("Planted links found", *MINERS)
    for null in nulls:
        found = (np.mean([links_found(x, null, k) for k in range(seeds // 4)]) for x in MINERS)
        row(null.__name__, *(f"{x / len(null_logs.LINKS):.0%}" for x in found))
