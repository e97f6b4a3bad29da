"""4ft-Miner beside CleverMiner and pyfim, and on a million rows.

``python -m benchmarks.rules`` runs only the first.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import tomllib
from collections import deque
from os import environ

import numpy as np
import pandas as pd

import fourfold
from benchmarks.timing import SHARED, alone, header, row, timed

QUESTIONS = SHARED / "reference/rules"
ADULT = SHARED / "data/tables/adult.csv"
KINDS = {"subsets": "subset", "intervals": "seq", "left cuts": "lcut", "right cuts": "rcut"}
TERMS = {"confidence": "conf", "base": "Base", "above_average": "aad"}


def tables(rules):
    return sorted(rules.to_polars().select("a", "b", "c", "d").rows())


def cleverminer_tables(frame, question):
    """The same job for CleverMiner, from the same frame: only the columns that it needs."""
    from cleverminer import cleverminer

    def cedent(part):
        offers = []
        for name, text in part["attributes"].items():
            kind, sizes = text.rsplit(" ", 1)
            offers.append(
                {
                    "name": name,
                    "type": KINDS[kind],
                    "minlen": int(sizes[0]),
                    "maxlen": int(sizes[-1]),
                }
            )
        join = {"and": "con", "or": "dis"}[part["join"]]
        return {
            "attributes": offers,
            "minlen": part["length"][0],
            "maxlen": part["length"][1],
            "type": join,
        }

    sides = {x[:4]: question[x] for x in ("antecedent", "succedent", "condition") if x in question}
    terms = (term.split(" >= ") for term in question["quantifier"].split(" and "))
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        miner = cleverminer(
            df=frame[[name for part in sides.values() for name in part["attributes"]]].astype(
                object
            ),
            proc="4ftMiner",
            quantifiers={TERMS[name]: float(value) for name, value in terms},
            **{side: cedent(part) for side, part in sides.items()},
        )
    return sorted(tuple(rule["params"]["fourfold"]) for rule in miner.result["rules"])


def pyfim_job(frame):
    """Eclat on ``deep``. Making its transactions is left out of the time, to its advantage."""
    import fim

    baskets = [
        [f"{x}={y}" for x, y in zip(frame.columns, cells, strict=True)]
        for cells in frame.to_numpy()
    ]
    appear = {None: "a"} | {f"Income={label}": "c" for label in frame["Income"].unique()}
    return lambda: fim.eclat(
        baskets, "r", -200, zmin=2, zmax=6, conf=95, report="ab", appear=appear, mode="o"
    )


def beside_peers():
    with contextlib.redirect_stdout(io.StringIO()):
        import cleverminer  # noqa: F401 - It prints, and its import is no part of its time.
    frame = pd.read_csv(ADULT)
    header("Question", "Rules", "fourfold", "CleverMiner", "Ratio", "With text, marks and groups")
    for name in ("plain", "cuts", "disjunction", "condition", "deep", "large"):
        path = QUESTIONS / f"{name}.toml"
        ours, rules = timed(lambda path=path: fourfold.rules(frame, question=path), 25)
        whole, _ = timed(lambda path=path: fourfold.rules(frame, question=path).to_polars())
        theirs, expected = timed(
            lambda path=path: cleverminer_tables(frame, tomllib.loads(path.read_text())), 1
        )
        assert tables(rules) == expected
        row(
            name,
            f"{len(rules):,}",
            f"{1000 * ours:.0f} ms",
            f"{theirs:.1f} s",
            f"{theirs / ours:.0f}",
            f"{1000 * whole:.0f} ms",
        )
    ours, rules = timed(lambda: fourfold.rules(frame, question=QUESTIONS / "deep.toml"), 25)
    theirs, expected = timed(pyfim_job(frame), 7)
    assert sorted(x[:2] for x in tables(rules)) == sorted((a, r - a) for *_, a, r in expected)
    print(f"\ndeep: fourfold {ours:.3f} s, pyfim {theirs:.3f} s, ratio {theirs / ours:.1f}\n")


def distinct_rows(count):
    """Adult, resampled, with a fifth of the cells drawn anew, until so many rows are distinct."""
    adult, rng = pd.read_csv(ADULT, dtype="category"), np.random.default_rng(0)
    codes = np.column_stack([adult[name].cat.codes for name in adult])
    sizes, keys = codes.max(axis=0) + 1, np.empty(0, np.int64)
    while len(keys) < count:
        drawn = codes[rng.integers(len(codes), size=200_000)]
        anew = rng.integers(sizes, size=drawn.shape, dtype=np.int8)
        drawn = np.where(rng.random(drawn.shape) < 0.2, anew, drawn)
        keys = np.union1d(keys, np.ravel_multi_index(drawn.T, sizes))
    columns = np.unravel_index(rng.permutation(keys)[:count], sizes)
    return pd.DataFrame(
        {
            x: pd.Categorical.from_codes(y, adult[x].cat.categories)
            for x, y in zip(adult, columns, strict=True)
        }
    )


def large(count):
    frame = distinct_rows(count)
    seconds, rules = timed(lambda: fourfold.rules(frame, question=QUESTIONS / "large.toml"))
    return seconds, len(rules)


def many_rules():
    question = tomllib.loads((QUESTIONS / "large.toml").read_text()) | {"quantifier": "base >= 1"}

    def job():
        rules = fourfold.rules(ADULT, question)
        deque(rules.csv_pieces(), maxlen=0)
        return len(rules)

    return timed(job, 1)


def start_up():
    def run(*arguments, **variables):
        line = [sys.executable, *arguments]
        subprocess.run(line, check=True, capture_output=True, env=environ | variables)

    with tempfile.TemporaryDirectory() as cache:
        compiling, _ = timed(
            lambda: run(
                "-c",
                "from fourfold.api.precompile import warm_tables; warm_tables()",
                NUMBA_CACHE_DIR=cache,
            ),
            1,
        )
    print(f"\n--help: {timed(lambda: run('-m', 'fourfold', '--help'))[0]:.2f} s")
    print(f"Compiling the kernels for rules and knowledge: {compiling:.0f} s")


def main():
    beside_peers()
    header("Job", "Rules", "Time", "Peak memory")
    results = [alone(large, 100_000), alone(large, 1_000_000), alone(many_rules)]
    names = [
        "large, 100,000 distinct rows",
        "large, a million distinct rows",
        "large with base >= 1, written as CSV",
    ]
    for name, ((seconds, count), megabytes) in zip(names, results, strict=True):
        row(name, f"{count:,}", f"{seconds:.2f} s", f"{megabytes:.0f} MB")
    print(f"\nTen times the rows: {results[1][0][0] / results[0][0][0]:.1f} times the time")
    start_up()


if __name__ == "__main__":
    beside_peers()
