"""A coded column's series, which a kernel sums, against the same column as plain numbers."""

import numpy as np
import pytest

from fourfold.inputs.tables.row_orders import Arrangement, RowOrder
from fourfold.miners.statistics.selection import Selection
from fourfold.miners.statistics.series import series_in


def plain_spectrum(series, values):
    filled = np.nan_to_num(values - np.nanmean(values))
    return series._transformed([lambda starts: np.add.reduceat(filled / filled.std(), starts)])[0]


@pytest.mark.parametrize("length", [50, 3001, 40_000])
@pytest.mark.parametrize("has_units", [False, True])
def test_a_coded_column_has_the_spectrum_of_its_numbers(length, has_units):
    random = np.random.default_rng(length)
    rows, units = random.permutation(length), np.empty(length, np.int64)
    units[rows] = np.arange(length) // 7
    order = RowOrder(Arrangement.FILE, None, rows, (units,) * has_units)
    inside = random.random(length) < 0.8
    inside[rows[:3]] = inside[rows[-2:]] = False
    codes, levels = random.integers(-1, 9, length).astype(np.int16), [*random.random(9), np.nan]
    tested = series_in(order, inside).tested
    assert tested[0].rows.tolist() == rows[inside[rows]].tolist()
    for series in tested:
        own = plain_spectrum(series, np.take(levels, codes[series.rows]))
        found, constant = series.spectra(codes, np.array(levels), np.full(10, 0.3))
        np.testing.assert_allclose(found, own, atol=1e-8)
        assert not constant.any()
        places = np.argsort(rows)[series.rows] / length
        parabola = plain_spectrum(series, (places - 0.3) ** 2)
        fitted = np.linalg.lstsq(series.trend.T, parabola)[0] @ series.trend
        assert len(series.trend) < 3 or np.allclose(fitted, parabola, atol=1e-6)


def test_the_middle_of_a_selection():
    random = np.random.default_rng(0)
    order = RowOrder(Arrangement.FILE, None, random.permutation(300), ())
    for share in np.linspace(0.1, 1, 200):
        rows = order.rows[inside := random.random(300) < share]
        count = random.integers(1, len(rows) + 1)
        expected = rows[(len(rows) - count) // 2 :][:count]
        assert Selection(order, inside).middle(count).rows.tolist() == expected.tolist()
