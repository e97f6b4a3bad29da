"""``python -m fourfold.api.precompile`` compiles kernels now, so that the first study is quick."""

import logging

import numpy as np
import polars as pl

from fourfold.api.ask import function_for
from fourfold.api.episodes import episodes
from fourfold.api.explain import explain
from fourfold.api.knowledge import exceptions, suggest
from fourfold.api.rules import rules
from fourfold.api.signatures import signatures
from fourfold.runtime.interpreting import Interpreter
from fourfold.runtime.sizes import MANY_ROWS


def warm_tables() -> None:
    x = np.arange(200) % 4
    table = pl.DataFrame({"x": x, "y": x // 2, "z": np.arange(200) % 3})
    for quantifier in (None, "base >= 1"):
        rules(table, quantifier=quantifier, knowledge=["x ++ y", "x(0) => z(0)"]).to_polars()
    exceptions(table, "x(0) ->+ y(0)")
    walks = np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=0).cumsum(axis=1)
    rules(frame := pl.DataFrame(walks, ["x", "y", "z"]), knowledge=["x ++ y"]).to_polars()
    explain(frame, "y")
    function_for("trends")(frame).to_polars()
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(50, 41)), orient="row")
    rules(wide)
    exceptions(wide, "column_0 ++ column_1")
    long = pl.DataFrame({"x": np.arange(MANY_ROWS) % 7 / 2, "y": np.arange(MANY_ROWS) % 3})
    rules(long.with_columns(z=pl.format("level {}", "y"))).to_polars()
    suggest(frame)


def warm_logs() -> None:
    times = (1000 * np.arange(60)[:, None] + [0, 5]).ravel()
    log = pl.DataFrame({"time": times, "event": ["a", "b"] * 60})
    signatures(log, time="time", event="event").to_polars()
    episodes(log, time="time", event="event").to_polars()
    episodes(log, 5, 0.5, time="time", event="event", span=10, gap=10).to_polars()


if __name__ == "__main__":
    logging.disable()
    Interpreter.is_allowed = False
    warm_tables()
    warm_logs()
