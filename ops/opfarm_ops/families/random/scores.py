"""The arithmetic of the statistics. A script holds this source, so it needs only numpy."""

import numpy as np

from opfarm_ops.authoring import Array


def counts_up_to(samples: Array, groups: Array, cuts: Array) -> Array:
    """For each group and cut, how many samples are no larger. The last cut is infinity."""
    bins = np.searchsorted(cuts, samples) + groups * len(cuts)
    counts = np.bincount(bins.ravel(), minlength=(groups.max() + 1) * len(cuts))
    return counts.reshape(-1, len(cuts)).cumsum(1)


def interval_scores(counts: Array, least: Array, most: Array) -> Array:
    """For each two cuts, how far the share between them is from its chance, by Chernoff's bound.

    The chance that a sample is no larger than a cut lies between `least` and `most`.
    """
    start, end = np.triu_indices(counts.shape[1], 1)
    total = counts[:, -1:]
    share = (counts[:, end] - counts[:, start]) / total
    chance = np.clip(share, least[:, end] - most[:, start], most[:, end] - least[:, start])
    sides = (share, chance), (1 - share, 1 - chance)
    divergence = sum(np.where(got > 0, got * np.log(got / right), 0) for got, right in sides)
    return np.asarray(np.sqrt(2 * total * np.maximum(divergence, 0)))


def lag_scores(early: Array, late: Array, reach: float, drift: float) -> Array:
    """For each lag from 1 - n up, how far `early[i] * late[i + lag]` adds up, by Azuma's bound.

    The numbers are bits less their chances. None is beyond `reach`, and no mean beyond `drift`.
    """
    if (n := len(early)) < 2:
        return np.zeros(0)
    step = 2 ** max(n.bit_length() - 2, 1)  # A length with only small factors is much faster.
    padded = -(-2 * n // step) * step
    one, other = (np.fft.rfft(each.astype("float32"), padded) for each in (early, late))
    sums = np.fft.irfft(one.conj() * other, padded)
    sums = np.concatenate([sums[len(sums) - n + 1 :], sums[:n]])
    pairs = n - np.abs(np.arange(1 - n, n))
    return np.asarray(2 * (np.abs(sums) / reach - pairs * drift) / np.sqrt(pairs))
