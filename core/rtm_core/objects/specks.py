"""How small an object can be, judged by the others of its class in the same image."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.objects.settings import ClassSettings
from rtm_core.objects.sums import misfit, weighted_median

FEWEST_PIXELS = 10
"""Anything smaller is a speck, however small the others are."""
ROUND_SHARE, RAGGED_SHARE = 0.02, 0.35
"""Of the typical size. A clean ellipse is an object even if it is small, but a ragged scrap is not."""
RAGGED = 0.22
"""The misfit, as a share of its size, from which a shape is wholly ragged."""
LARGEST_UNCOUNTED_SPECK = 500
"""In a plane. The typical part of a class such as sky says little about its smallest."""


def typical_size(sizes: Array, ndim: int) -> float:
    """By count the median is a speck, and by area it is the one large blot, so here each weighs its width."""
    plausible = sizes[sizes >= FEWEST_PIXELS]
    return weighted_median(plausible, plausible ** (1 / ndim))


def are_specks(sums: Array, predicted: Array, settings: ClassSettings, ndim: int) -> Array:
    """Which of a class's objects are specks, from their `moments` and their sizes before the holes closed.

    By its filled size, a closed ring would make a speck of its like that is open or runs off the image.
    """
    sizes = sums[:, 0, 0]
    if settings.smallest:
        return np.asarray(sizes < settings.smallest)
    raggedness = misfit(sums, ndim) / sizes
    typical, plausible = typical_size(predicted, ndim), predicted >= FEWEST_PIXELS
    if plausible.any():
        # Where all is ragged, scraps can outnumber the objects, so the typical one is found by area.
        usual = weighted_median(raggedness[plausible], predicted[plausible])
        by_area = weighted_median(predicted[plausible], predicted[plausible])
        typical *= (by_area / typical) ** min(usual / RAGGED, 1) ** 2
        raggedness = np.maximum(raggedness, usual / 2)
    least = typical * np.interp(raggedness, (0, RAGGED), (ROUND_SHARE, RAGGED_SHARE))
    most = None if settings.count else LARGEST_UNCOUNTED_SPECK ** (ndim / 2)
    return np.asarray(sizes < np.clip(least, FEWEST_PIXELS, most))
