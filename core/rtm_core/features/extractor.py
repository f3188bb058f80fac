"""From pixels to a table of regions."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.features.channels import filled, fit_mixer, is_picture, rgb_of, views_of
from rtm_core.features.classic.features import ClassicFeatures, PaperFeatures
from rtm_core.features.deep.features import DeepFeatures
from rtm_core.features.filters import filter_bank
from rtm_core.features.kind import FeatureKind, Sample
from rtm_core.progress import Progress, silent
from rtm_core.regions.graph import tabulate
from rtm_core.regions.pooling import region_means
from rtm_core.regions.table import RegionTable
from rtm_core.settings import FeatureSettings

KINDS: dict[str, type[FeatureKind]] = {
    "deep": DeepFeatures,
    "classic": ClassicFeatures,
    "paper": PaperFeatures,
}
_VERSION = "3"
"""Part of every cache key."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that is kept of one image, or one tile."""

    regions: Array
    """(H, W) int32 region of each pixel; −1 where there is no data."""
    table: RegionTable
    guide: Array
    """(H, W, 3) uint8 colours, whose edges the masks follow."""

    def to_arrays(self) -> Arrays:
        regions = self.regions.astype(np.int16 if len(self.table) < 2**15 else np.int32)
        return {"regions": regions, "guide": self.guide} | nest("table", self.table.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        table = RegionTable.from_arrays(unnest("table", arrays))
        return cls(arrays["regions"].astype(np.int32), table, arrays["guide"])


@dataclass(frozen=True, eq=False)
class Extractor:
    """The feature settings, with what was learned from the collection to apply them."""

    settings: FeatureSettings
    learned: Arrays

    @classmethod
    def fit(
        cls, settings: FeatureSettings, sample: Sample, progress: Progress = silent, photos: bool = False
    ) -> Self:
        kind, learned = feature_kind(settings), {}
        if sample and not is_picture(sample[0]()):
            learned["mixer"] = fit_mixer(read() for read in sample)
        return cls(settings, learned | kind.learn(sample, learned.get("mixer"), photos, progress))

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(_VERSION.encode())
        for name, array in sorted(self.to_arrays().items()):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def position_axes(self) -> Arrays:
        return feature_kind(self.settings).position_axes()

    def prepare(self, pixels: Array, scores: Array | None = None) -> Prepared:
        """`pixels` is (H, W, C) in 0..1 with NaN for no data; `scores` (H, W, M) are further evidence."""
        kind, views = feature_kind(self.settings), views_of(pixels, self.learned.get("mixer"))
        regions = kind.regions(views)
        table = tabulate(regions, filter_bank(views, regions))
        features = table.features | kind.describe(views, regions, table, self.learned)
        if scores is not None:
            features["scores"] = region_means(regions, len(table), np.nan_to_num(scores).astype(np.float32))
        guide = cv2.convertScaleAbs(cv2.GaussianBlur(views.rgb, (3, 3), 0.6), alpha=255)
        return Prepared(regions, replace(table, features=features), guide)

    def guide(self, pixels: Array) -> tuple[Array, Array | None]:
        """As `Prepared.guide`, at any resolution, with where there is no data, if anywhere."""
        pixels, missing = filled(pixels)
        colours = cv2.convertScaleAbs(rgb_of(pixels, self.learned.get("mixer")), alpha=255)
        return cv2.GaussianBlur(colours, (3, 3), 0.6), missing

    def to_arrays(self) -> Arrays:
        settings = self.settings.model_dump_json(exclude={"scale", "match_scale"})  # Those cut the tiles.
        return {"settings": np.array(settings)} | nest("learned", self.learned)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(FeatureSettings.model_validate_json(str(arrays["settings"])), unnest("learned", arrays))


def feature_kind(settings: FeatureSettings) -> FeatureKind:
    return KINDS[settings.features](settings)


def oversegment(pixels: Array, settings: FeatureSettings) -> Array:
    """The region map that `Extractor.prepare` would give, without the features."""
    return feature_kind(settings).regions(views_of(pixels))
