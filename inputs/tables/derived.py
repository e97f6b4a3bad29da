"""The numbers of derived attributes. Nothing is evaluated as Python."""

from collections.abc import Callable

import numpy as np

from fourfold.grammar.arithmetic import Call, Expression, Operation, Reading
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.units import DIGITS
from fourfold.runtime.arrays import Codes, Floats

_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_FUNCTIONS = {"abs": np.abs, "sqrt": np.sqrt, "log": np.log}


def evaluate(expression: Expression, read: Callable[[Reading], Floats]) -> Floats:
    """Each row's value, which is missing where a part is, or where it is undefined.

    Values are rounded to 12 digits, so that 310.1 − 301.5 is not above 8.6.
    """

    def value(part: Expression) -> Floats | float:
        if isinstance(part, Operation):
            left, right = value(part.left), value(part.right)
            found = _OPERATIONS[part.sign](left, right)
            if part.sign == "^":  # To numpy, anything to the power of 0 is 1.
                found = np.where(np.isnan(left + right), np.nan, found)
        elif isinstance(part, Call):
            found = _FUNCTIONS[part.function](value(part.argument))
        else:
            return read(part) if isinstance(part, Reading) else part
        return np.where(np.isfinite(found), found, np.nan)

    with np.errstate(all="ignore"):
        numbers = np.asarray(value(expression))
        if isinstance(expression, Reading):
            return numbers
        scale = 10.0 ** (DIGITS - 1 - np.floor(np.log10(np.abs(numbers)))).clip(0, 22)
        return np.asarray(np.where(scale > 1, np.rint(numbers * scale) / scale, numbers))


def earlier_rows(reading: Reading, times: Floats | None, is_dated: bool, units: Floats) -> Codes:
    """For each row, the position of the one that a lag refers to within its unit, or -1.

    A lag in time takes the last reading up to that moment, unless it is a usual step older.
    """
    if reading.seconds and not is_dated:
        raise FourfoldError(
            f"no column of dates and times says what came before {reading.column!r}. Name one "
            f"with --time. Or count in rows: [{reading.column} 2 rows before]."
        )
    moments = np.arange(len(units), dtype=np.float64) if times is None else times
    known = np.flatnonzero(~np.isnan(moments + units))
    order = known[np.lexsort((moments[known], units[known]))]
    places, found = np.arange(len(order)) - min(reading.rows, len(order)), np.full(len(units), -1)
    usable = np.ones(len(order), np.bool_)
    if reading.seconds:
        own, wanted = moments[order], moments[order] - float(reading.seconds)
        keys = units[order] + 1j * own  # Complex numbers sort by their real part first.
        places = np.searchsorted(keys, units[order] + 1j * (wanted + 1e-6), "right") - 1
        steps = np.diff(own)[(np.diff(units[order]) == 0) & (np.diff(own) > 0)]
        usable = wanted - own[places] < (np.median(steps) if len(steps) else 0)
    usable &= (places >= 0) & (units[order[places]] == units[order])
    found[order[usable]] = order[places[usable]]
    return found
