"""Sorting whole images into groups without labels."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.numerics import unit


def group_images(images: Array, count: int) -> list[str]:
    """The name of each image's group, from descriptors (D, G), by Ward's clustering. Group 1 is the largest.

    Spatial-LTM's eq. 3 takes an image's largest topic, which is often the backdrop that several kinds share.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(images) < 2:
        return ["group 1"] * len(images)
    directions = unit(images - images.mean(0))
    cosines = (directions @ directions.T)[np.triu_indices(len(images), 1)]
    groups = fcluster(linkage(np.sqrt(np.maximum(1 - cosines, 0)), "ward"), count, "maxclust")
    ranks = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))
    return [f"group {rank + 1}" for rank in ranks[groups]]
