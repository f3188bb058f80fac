"""Generated images of objects that are hard to count, each with an id for every object."""

import numpy as np
from scipy import ndimage

SIDE = 320
KINDS = {
    "touching": {"count": 60, "radii": (11, 15)},
    "crowded": {"count": 260, "radii": (8, 11), "overlap": 0.25},
    "elongated": {"count": 45, "radii": (5, 7), "stretch": (3, 5)},
    "rings": {"count": 22, "radii": (18, 26), "hollow": 0.55},
    "mixed sizes": {"count": 50, "radii": (5, 26)},
    "dark": {"count": 120, "radii": (9, 13), "dark": True},
    "flat": {"count": 90, "radii": (10, 14), "flat": True, "stretch": (1, 1.1)},
    "grainy": {"count": 30, "radii": (16, 22), "grain": 0.25},
}


def draw(seed, count, radii, stretch=(1, 1.5), overlap=0.12, hollow=0, dark=False, flat=False, grain=0.07):
    """A grey image, its ids, and the mask of what is stained. Objects dim at their edge unless `flat`."""
    random = np.random.default_rng(seed)
    y, x = np.indices((SIDE, SIDE))
    ids, nearest, levels = np.zeros((SIDE, SIDE), np.int32), np.ones((SIDE, SIDE)), [0.0]
    for _ in range(count * 20):
        (row, column), angle = random.uniform(0, SIDE, 2), random.uniform(0, np.pi)
        radius = np.exp(random.uniform(*np.log(radii)))
        along = (y - row) * np.cos(angle) + (x - column) * np.sin(angle)
        across = (x - column) * np.cos(angle) - (y - row) * np.sin(angle)
        reach = np.hypot(along / random.uniform(*stretch), across) / radius
        covered = np.bincount(ids[reach < 1], minlength=len(levels))
        if covered[1:].sum() > overlap * covered.sum() or (nearest[reach < 1] < 0.6).any():
            continue
        ids[reach < nearest], nearest = len(levels), np.minimum(reach, nearest)
        levels.append(0.6 if flat else random.uniform(0.45, 0.8))
        if len(levels) > count:
            break
    stained = (ids > 0) & (nearest >= hollow)
    texture = ndimage.gaussian_filter(random.normal(size=ids.shape), 2)
    light = np.take(levels, ids) * stained * (1 if flat else 1 - 0.4 * nearest**4)
    light = ndimage.gaussian_filter(light * (1 + grain * texture / texture.std()), 1)
    light += 0.08 + random.normal(0, 0.02, ids.shape)
    return ((1 - light if dark else light).clip(0, 1) * 255).astype(np.uint8), ids, stained
