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
_PHOTOS = {"full_view": 340, "least_scale": 0.75, "middle_layer": 0.0}
_FIELDS = {"full_view": _SMALLEST_VIEW, "least_scale": 0.75, "middle_layer": 0.7}
"""How the backbone looks at a collection, which is saved with its model.

An image with a longer side than "full_view" is shrunk towards that. Three quarters halves the work, and
outlines lose nothing, since they come from the pixels. The last layer tells everyday objects apart, as photos
need. Tissue, land and materials differ in texture and shape, of which the middle layer says more.
"""
_GLANCE = 196
"""The side at which a picture is asked which way is up."""
_GAIN = 320
"""Unit features are stored as int8; their components stay under 127 / 320."""


class DeepFeatures(FeatureKind):
    def learn(self, sample: Sample, mixer: Array | None, photos: bool, progress: Progress) -> Arrays:
        return {name: np.array(value) for name, value in (_PHOTOS if photos else _FIELDS).items()}

    def describe(self, views: Views, regions: Array, table: RegionTable, learned: Arrays) -> Arrays:
        side = regions.size**0.5
        shrunk = np.clip(learned.get("full_view", side) / side, learned.get("least_scale", 1), 1)
        scale = min(_SMALLEST_VIEW / side, 4) if side < _SMALLEST_VIEW else float(shrunk)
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

    def get_ready(self, progress: Progress) -> None:
        ensure_weights(progress)

    def is_ready(self) -> bool:
        return is_installed()

    def device(self) -> str:
        return backbone.device()
