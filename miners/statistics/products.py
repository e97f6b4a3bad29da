"""The cross-products of many columns, by band of frequency. They are made once.

Any regression of one attribute on some others is then a small matrix. So is the same regression
after whitening, since a filter only weights the bands, as in Whittle's likelihood. That
serves as a screen for the test of evidence, where thousands of regressions are tried.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from fourfold.miners.statistics.family import Family
from fourfold.miners.statistics.whitening import octaves, transformed
from fourfold.runtime.arrays import Codes, Floats

Columns = NDArray[np.float32]

_SLOW, _FEWEST_SLOW = 1 / 32, 256
"""The slow changes are this share of the frequencies, but enough to show a correlation of 0.15.
Sensors' noise, and delays of a few rows, hardly touch them. In the fast changes, either lets an
indirect link through the attribute that it runs by."""

_COMPARABLE = 1 / 4
"""The slow changes can refute a link if its slope would give them this part of its share. They
cannot for a cause that only changes fast, as the hour does."""

_RIDGE = 1e-5
"""As a share of a column's sum of squares: a little above the error of single precision."""


class Gain(NamedTuple):
    """What one attribute tells of another, given some more."""

    share: float
    """The partial R², less what so many columns would gain by chance."""
    slow_share: float
    """The same by the last filter, unless the tested columns hardly vary in its bands."""
    whole_share: float
    """The first as a share of the outcome's whole variance."""
    log_p: float
    sign: int
    """That of the first tested column's slope, or 0 if the others add more than it gives."""
    outcome: int
    """The position of the outcome that gains most."""
    fits: Floats
    """The combinations of the held columns that fit that outcome and the tested ones. By Frisch and
    Waugh's theorem, holding these few fixed is as good as holding all."""


class CrossProducts(NamedTuple):
    grams: NDArray[np.floating]
    """A matrix for each band. Rows that are independent have one band."""
    freedom: Floats
    """The degrees of freedom of each band."""

    @classmethod
    def of(cls, columns: Columns, weights: Floats, is_series: bool) -> Self:
        columns = columns - columns @ (weights / weights.sum()).astype(np.float32)[:, None]
        if is_series:
            waves = transformed(columns)[:, 1:]
            edges = octaves(waves.shape[1])
            bands = [waves[:, i:j] for i, j in pairwise(edges)]
            return cls(np.array([x @ x.T for x in bands]), np.diff(edges).astype(np.float64))
        columns *= np.sqrt(weights).astype(np.float32)
        return cls((columns @ columns.T)[None], np.array([weights.sum() - 1]))

    def take(self, columns: Codes) -> Self:
        grams = self.grams[:, columns[:, None], columns].astype(np.float64)
        return self._replace(grams=grams)

    def whitening(self, columns: Codes | slice) -> Floats:
        """For each band, one over the mean power that some columns have there."""
        powers = np.einsum("bii->bi", self.grams)[:, columns].sum(axis=1) / self.freedom
        return np.asarray(1 / (powers / powers.max().clip(1e-30)).clip(1e-6), np.float64)

    def filters(self, tested: int, outcome: int) -> Floats:
        """None, those that whiten either column, and last one that also keeps only slow changes."""
        if len(self.freedom) == 1:
            return np.ones((1, 1))
        own = [self.whitening(slice(x, x + 1)) for x in (tested, outcome)]
        before = np.cumsum(self.freedom) - self.freedom
        is_slow = before < max(_FEWEST_SLOW, _SLOW * self.freedom.sum())
        return np.array([np.ones(len(before)), *own, own[1] * is_slow])

    def gain(self, held: int, tested: slice, outcomes: Floats, filters: Floats) -> Gain:
        """The regression of some outcomes on the ``tested`` columns, given the first ``held`` ones.

        Each of the ``filters`` weights the bands, and the one that shows most counts. The variance
        is by the residuals' power in each band, so it is right whatever the filter.
        """
        count, width = self.grams.shape[1], tested.stop - tested.start
        weighted = (filters @ self.grams.reshape(-1, count**2)).reshape(-1, count, count)
        weighted *= 1 + _RIDGE * np.eye(count)
        weighted += 1e-9 * np.eye(count)
        inverse = np.linalg.inv(weighted[:, :held, :held])
        wanted = np.hstack([np.eye(count)[:, tested], outcomes])
        left = np.repeat(wanted[None], len(filters), axis=0)
        left[:, :held] -= inverse @ weighted[:, :held] @ wanted
        products = left.mT[:, None] @ self.grams @ left[:, None]
        xx, xy = products[..., :width, :width], products[..., :width, width:]
        yy = np.einsum("fbii->fbi", products)[..., width:]
        weights = filters[..., None]
        slopes = np.linalg.solve(
            left[..., :width].mT @ weighted @ left[..., :width],
            (weights[..., None] * xy).sum(axis=1),
        )
        fitted = ((xx @ slopes[:, None]) * slopes[:, None]).sum(axis=2)
        shared = (xy * slopes[:, None]).sum(axis=2)
        leverages = filters * np.einsum("bij,fij->fb", self.grams[:, :held, :held], inverse)
        freedom = (self.freedom - leverages - width * self.freedom / self.freedom.sum()).clip(1)[
            ..., None
        ]
        errors = (yy - 2 * shared + fitted).clip(0)
        parts = weights**2 * fitted * errors / freedom + 1e-100
        chi = (weights * shared).sum(axis=1) ** 2 / parts.sum(axis=1)
        satterthwaite = parts.sum(axis=1) ** 2 / (parts**2 / freedom).sum(axis=1)
        log_p = np.log(scipy.special.fdtrc(width, satterthwaite, chi / width).clip(1e-300))
        gains = fitted.sum(axis=1) * (1 - width / chi.clip(width))
        f, i = np.unravel_index(np.lexsort((-chi.ravel(), log_p.ravel()))[0], chi.shape)
        shares = gains[:, i] / (fitted + errors)[..., i].sum(axis=1).clip(1e-30)
        slow = filters[-1] @ (xx[-1] @ slopes[f, :, i] @ slopes[f, :, i])
        foreseen = slow / max(1e-30, filters[-1] @ yy[-1, :, i])
        line = slopes[f, 0, i] ** 2 * xx[f, :, 0, 0].sum()
        whole = outcomes[:, i] @ self.grams.sum(axis=0) @ outcomes[:, i]
        return Gain(
            float(shares[f]),
            float(shares[-1] if foreseen >= _COMPARABLE * shares[f] else shares[f]),
            float(gains[f, i] / max(1e-30, whole)),
            float(Family(chi.size).adjusted_log(log_p[f, i])),
            int(np.sign(slopes[f, 0, i]) * (2 * line >= fitted[f, :, i].sum())),
            int(i),
            np.hstack([(wanted - left[x])[:held, [width + i, *range(width)]] for x in {0, int(f)}]),
        )
