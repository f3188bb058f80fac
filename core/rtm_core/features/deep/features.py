"""The backbone's features, averaged in each region."""

from pathlib import Path

import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.features.channels import Views, views_of
from rtm_core.features.deep import backbone
from rtm_core.features.deep.weights import ensure_weights, is_installed
from rtm_core.features.kind import FeatureKind, Sample
from rtm_core.images.reduced import read_reduced
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.progress import Progress
from rtm_core.regions.pooling import grid_means
from rtm_core.regions.table import RegionTable

_SMALLEST_VIEW = 200
"""An image with a shorter geometric-mean side is enlarged for the backbone, by up to four."""
_FULL_VIEW = 300
"""An image with a longer one is shrunk towards this, by the extractor's "least_scale" at most."""
LEAST_SCALE = 0.75
"""It halves the work. Outlines come from the regions and the pixels, so they lose nothing."""
MIDDLE_LAYER = 0.4
"""More helps where classes differ in texture, and costs where they are kinds of object."""
_GLANCE = 196
"""The side at which a picture is asked which way is up."""
_GAIN = 320
"""Unit features are stored as int8; their components stay under 127 / 320."""


class DeepFeatures(FeatureKind):
    def learn(self, sample: Sample, mixer: Array | None, progress: Progress) -> Arrays:
        ensure_weights(progress)
        return {"least_scale": np.array(LEAST_SCALE), "middle_layer": np.array(MIDDLE_LAYER)}

    def describe(self, views: Views, regions: Array, table: RegionTable, learned: Arrays) -> Arrays:
        side, least = regions.size**0.5, float(learned.get("least_scale", 1))
        scale = (
            min(_SMALLEST_VIEW / side, 4) if side < _SMALLEST_VIEW else min(max(_FULL_VIEW / side, least), 1)
        )
        grid, summary = backbone.describe(views.rgb, scale, float(learned.get("middle_layer", 0)))
        pooled = np.rint(grid_means(regions, len(table), grid * _GAIN)).clip(-127, 127).astype(np.int8)
        return {"deep": pooled, "image": summary}

    def position_axes(self) -> Arrays:
        """The network writes each patch's place in its window there; see benchmarks/position_axes.py."""
        return {"deep": np.load(Path(__file__).with_name("position_axes.npy"))}

    def uprightness(self, source: ImageSource) -> float:
        side = min(source.shape)
        top, left = ((length - side) // 2 for length in source.shape)
        square = Window(top, left, top + side, left + side)
        picture = views_of(read_reduced(source, 0, square, (_GLANCE, _GLANCE))).rgb
        upright, turned = (backbone.describe(np.rot90(picture, turns).copy(), 1)[1] for turns in (0, 1))
        return 1 - float(upright @ turned)

    def is_ready(self) -> bool:
        return is_installed()

    def device(self) -> str:
        return backbone.device()
