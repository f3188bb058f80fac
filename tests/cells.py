"""A project of bright discs on a dark ground, some of which touch."""

import numpy as np
import tifffile
from scipy import ndimage

from rtm_core import Project

SHAPE = (96, 128)
CENTRES = [(24, 24), (24, 45), (28, 96), (70, 30), (68, 90)]
GROUND, CELL = 1, 2


def picture(heights=(0,), seed=0):
    """(Z, H, W) uint16 sections through balls of radius 12, at these heights from their centres."""
    rows, columns = np.indices(SHAPE)
    nearest = np.min([np.hypot(rows - row, columns - column) for row, column in CENTRES], axis=0)
    planes = [ndimage.gaussian_filter(1.0 * (np.hypot(nearest, height) < 12), 0.7) for height in heights]
    noise = np.random.default_rng(seed).normal(0, 30, (len(heights), *SHAPE))
    return (400 + 2000 * np.array(planes) + noise).astype(np.uint16)


def save(path, pixels, axes):
    metadata = {"axes": axes, "unit": "um", "spacing": 2}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def save_film(path):
    """Two time points of nine planes, 2 µm apart, with pixels of 0.5 µm."""
    return save(path, np.stack([picture(range(-16, 17, 4), seed) for seed in (1, 2)]), "TZYX")


def trained(folder):
    """The image "flat", with one stroke of "ground" and two of "cell"."""
    project = Project.create(
        folder / "project", [save(folder / "flat.tif", picture()[0], "YX")], features="classic"
    )
    project.add_class("ground")
    project.add_class("cell")
    labels = np.zeros(SHAPE, np.uint8)
    labels[47:50, 5:120], labels[27:30, 88:104], labels[69:72, 22:38] = GROUND, CELL, CELL
    project.set_labels("flat", labels)
    project.train()
    return project
