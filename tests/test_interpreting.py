"""Kernels that run in Python must give what the compiled ones give."""

import os
import subprocess
import sys
from math import lgamma

import numpy as np
import pytest

import fourfold
from fourfold.miners.statistics.exact import _log_factorial
from fourfold.runtime import interpreting
from fourfold.runtime.interpreting import Interpreter
from tests.studies import plant


def test_a_first_run_compiles_nothing_and_gives_the_same_bytes(tmp_path):
    table = plant(0, 150)[0]
    table.with_columns(table["dust"].scatter(range(9), None)).write_csv(tmp_path / "t.csv")
    settings = {x: y for x, y in os.environ.items() if not x.startswith("NUMBA")}
    settings["NUMBA_CACHE_DIR"] = str(tmp_path / "kernels")
    line = [sys.executable, "-m", "fourfold", "rules", "t.csv", "--format", "csv"]
    first = subprocess.run(line, cwd=tmp_path, env=settings, capture_output=True, check=True)
    assert {x.suffix for x in (tmp_path / "kernels").rglob("*.nb?")} == {".nbt"}
    expected = fourfold.rules(tmp_path / "t.csv")
    assert len(expected) > 10
    assert first.stdout.decode() == expected.to_csv()


def squares(numbers, out):
    for i in range(len(numbers)):
        out[i] = numbers[i] * numbers[i]
    return 1 / len(numbers[2:])


def test_narrow_integers_do_not_overflow_and_an_error_changes_nothing():
    numbers, out = np.array([100, -100, 3], np.int8), np.zeros(3, np.int16)
    with pytest.raises(ZeroDivisionError):
        Interpreter(squares, None)(numbers[:2], out)
    assert not out.any()
    assert Interpreter(squares, None)(numbers, out) == 1
    assert out.tolist() == [10_000, 10_000, 9]


def test_the_time_of_earlier_runs_counts_and_large_arguments_are_compiled(tmp_path):
    small, record = (np.ones(3), np.ones(3)), tmp_path / "seconds"
    assert Interpreter(squares, record).suits(small)
    assert not Interpreter(squares, record).suits((np.ones(10**5),))
    record.write_text(str(10 * interpreting.SECONDS_PER_LINE))
    assert not Interpreter(squares, record).suits(small)


def test_the_log_of_a_factorial_is_that_of_the_gamma_function():
    for n in (*range(200), 10**4, 10**7, 10**12):
        assert _log_factorial(n) == pytest.approx(lgamma(n + 1), rel=1e-15, abs=1e-14)
