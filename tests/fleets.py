"""Simulated fleets, and Brick's hall with simulated readings."""

from runpy import run_path

import numpy as np
import polars as pl
from pyoxigraph import Store

from tests.conftest import ROOT

_EXAMPLE = run_path(str(ROOT / "examples/fleet/simulate.py"))
north, south, drifting, weather = map(_EXAMPLE.get, ["north", "south", "drifting", "weather"])

BEARINGS = ['power ++ "bearing temperature"', '"ambient temperature" ++ "bearing temperature"']

_PAIRS = """PREFIX b: <https://brickschema.org/schema/Brick#>
SELECT ?supply ?room WHERE {
    ?room a b:Zone_Air_Temperature_Sensor .
    OPTIONAL { ?handler b:feeds/b:hasPoint ?room ; b:isLocationOf/b:hasPoint ?supply .
               ?supply a b:Discharge_Air_Temperature_Sensor } }"""


def hall(shared, rows=60, seed=0, step=1):
    """Readings in which each room follows its air handler, and those pairs by a SPARQL query."""
    store, random = Store(), np.random.default_rng(seed)
    store.load(path=shared / "known/assets/soda-hall.ttl")
    found = sorted(
        (tuple(x and x.value.partition("#")[2] for x in row) for row in store.query(_PAIRS)),
        key=str,
    )
    rooms = set(sorted({y for _, y in found})[::step])
    pairs = [(x, y) for x, y in found if x and y in rooms]
    columns = {x: 16 + random.normal(size=rows) for x, _ in pairs}
    for room in sorted(rooms):
        supplied = sum(columns[x] - 16 for x, y in pairs if y == room)
        columns[room] = 22 + supplied + random.normal(0, 0.7, rows)
    return pl.DataFrame(columns).select(pl.all().round(2)), pairs
