"""Three-way tables, many of one shape at a time, and what their two-way margins imply.

``x``, ``y`` and ``z`` have a row for each table, with 1 for the categories of a literal.
"""

import numpy as np

from fourfold.runtime.arrays import Codes, Floats
from fourfold.runtime.jit import kernel


@kernel
def add_rows(
    x: Codes,
    y: Codes,
    z: Codes,
    weights: Codes,
    numbers: Floats,
    mean: float,
    cube: Floats,
    moments: Floats,
) -> None:
    """Count each complete row, and by x and y sum the deviations of some numbers and their squares.

    The weights and the numbers may be empty.
    """
    for row in range(len(x)):
        if x[row] | y[row] | z[row] >= 0:
            i, j = np.uint64(x[row]), np.uint64(y[row])
            weight = weights[row] if len(weights) else 1
            cube[i, j, np.uint64(z[row])] += weight
            if len(numbers) and numbers[row] == numbers[row]:
                deviation = numbers[row] - mean
                moments[i, j, 0] += weight * deviation
                moments[i, j, 1] += weight * deviation * deviation


def count_in(cubes: Floats, x: Floats, y: Floats, z: Floats) -> Floats:
    planes = x[:, None] @ cubes.reshape(*x.shape, -1)
    return np.asarray((y[:, None] @ planes.reshape(*y.shape, -1) @ z[:, :, None]).ravel())


def two_way_fit(cubes: Floats) -> Floats:
    """Cubes with these two-way margins and no more structure: iterative proportional fitting."""
    cubes = np.ascontiguousarray(np.moveaxis(cubes, 0, -1))  # Sums along short rows are slow.
    found, left = np.empty_like(cubes), np.arange(cubes.shape[-1])
    fit, margins = np.ones_like(cubes), [cubes.sum(axis, keepdims=True) for axis in range(3)]
    for _ in range(50):
        for axis, margin in enumerate(margins):
            fit *= margin / np.maximum(1e-12, fit.sum(axis, keepdims=True))
        found[..., left] = fit
        astray = np.abs(fit.sum(0) - margins[0]).sum((0, 1, 2)) > 1e-3 * margins[0].sum((0, 1, 2))
        if not astray.any():
            break
        left, fit, margins = left[astray], fit[..., astray], [x[..., astray] for x in margins]
    return np.moveaxis(found, -1, 0)


def joint_shift(
    rows: Floats, sums: Floats, which: Codes, x: Floats, y: Floats
) -> tuple[Floats, Floats]:
    """By how much x ∧ y shifts a mean beyond what both attributes' categories add up to.

    Then comes the information on that, in rows. ``rows`` and ``sums`` are two-way tables, and
    ``which`` has the table of each x and y.
    """
    height, width = rows.shape[1:]
    design = np.hstack([np.repeat(np.eye(height), width, 0), np.tile(np.eye(width), (height, 1))])
    rows, sums = rows.reshape(len(rows), -1), sums.reshape(len(rows), -1)
    inverses = np.linalg.pinv(design.T * rows[:, None] @ design, 1e-12, hermitian=True)
    region = (x[:, :, None] * y[:, None, :]).reshape(len(x), -1)
    effects = ((region * rows[which] @ design)[:, None] @ inverses[which])[:, 0]
    unexplained = region - effects @ design.T
    information = np.maximum(1e-9, (unexplained**2 * rows[which]).sum(axis=1))
    return (unexplained * sums[which]).sum(axis=1) / information, information
