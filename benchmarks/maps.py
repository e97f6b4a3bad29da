"""The map of direct links: on simulated plants, on unrelated columns, and on real tables."""

import logging
import sys
from time import process_time

import numpy as np

import fourfold
from benchmarks.timing import SHARED, header, row
from fourfold.api.inputs import read_knowledge, read_site
from fourfold.miners.links.search import LinkBrief, find_links
from tests.nulls import NULLS, null
from tests.plants import linked_pairs, plant, scores

SEEDS = 3
PLANTS = {
    "Independent rows": {"memory": 0},
    "AR(0.9)": {},
    "AR(0.5), 1,000 rows": {"memory": 0.5, "rows": 1000},
    "AR(0.9), noise of 0.3": {"noise": 0.3},
    "AR(0.9), delays of up to 3 rows": {"longest_lag": 3},
    "AR(0.99)": {"memory": 0.99},
}
TABLES = ["adult.csv", "penguins.csv", *(f"gas-turbine/gt_{x}.csv" for x in range(2011, 2016))]


def without_rules(frame):
    """The pairs that the search finds by itself, at its stricter level, and its CPU seconds."""
    table = read_site(frame, read_knowledge(None), ()).table.running
    names, _ = tuple(x.name for x in table.schema if not x.is_time), table.orders
    start = process_time()
    found = find_links(table, LinkBrief(names)).links
    return {frozenset(x.names) for x in found}, process_time() - start


def plants(seeds):
    """The first two are also mapped with their rules, which take far longer than the map."""
    header("Plant of 50 tags", "Precision", "Recall", "F1", "Lowest F1", "F1 with the rules")
    for place, (name, keys) in enumerate(PLANTS.items()):
        each = [plant(100 + seed, **keys) for seed in range(seeds)]
        found = np.array([scores(without_rules(x)[0], links) for x, links in each])
        whole = f"{scores(linked_pairs(each[0][0]), each[0][1])[2]:.2f}" if place < 2 else ""
        row(name, *(f"{x:.2f}" for x in (*found.mean(axis=0), found[:, 2].min())), whole)
    frame, links = plant(100, tags=200)
    found, seconds = without_rules(frame)
    print(f"\n200 tags: F1 {scores(found, links)[2]:.2f} in {seconds:.1f} CPU seconds.")


def nulls(seeds):
    linked = [x for x in NULLS for seed in range(seeds) if linked_pairs(null(x, seed))]
    print(
        f"\nOf {seeds * len(NULLS)} maps of unrelated columns, {len(linked)} have a link.", *linked
    )


def tables(_):
    header("Table", "Groups of rules", "Links", "CPU seconds for the map")
    for name in TABLES:
        groups = len((rules := fourfold.rules(SHARED / "data/tables" / name)).leaders())
        start = process_time()
        links = rules.links().filter(status="new")
        row(name, groups, len(links), f"{process_time() - start:.2f}")


def main(seeds=SEEDS):
    logging.disable()
    for part in (plants, nulls, tables):
        part(seeds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
