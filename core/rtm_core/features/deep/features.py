"""The backbone's features, averaged in each region."""

from pathlib import Path

import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.features.channels import Views
from rtm_core.features.deep import backbone
from rtm_core.features.deep.weights import ensure_weights
from rtm_core.features.kind import FeatureKind, Sample
from rtm_core.progress import Progress
from rtm_core.regions.pooling import grid_means
from rtm_core.regions.table import RegionTable

_SMALLEST_VIEW = 200
"""An image with a shorter geometric-mean side is enlarged for the backbone, by up to four."""
_GAIN = 320
"""Unit features are stored as int8; their components stay under 127 / 320."""


class DeepFeatures(FeatureKind):
    def learn(self, sample: Sample, mixer: Array | None, progress: Progress) -> Arrays:
        ensure_weights(progress)
        return {}

    def describe(self, views: Views, regions: Array, table: RegionTable, learned: Arrays) -> Arrays:
        scale = float(np.clip(_SMALLEST_VIEW / regions.size**0.5, 1, 4))
        grid, summary = backbone.describe(views.rgb, scale)
        pooled = np.rint(grid_means(regions, len(table), grid * _GAIN)).clip(-127, 127).astype(np.int8)
        return {"deep": pooled, "image": summary}

    def position_axes(self) -> Arrays:
        """The network writes each patch's place in its window there; see benchmarks/position_axes.py."""
        return {"deep": np.load(Path(__file__).with_name("position_axes.npy"))}

    def device(self) -> str:
        return backbone.device()
