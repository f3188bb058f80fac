"""From pixels to a table of regions."""

import hashlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.features.channels import Views, fit_mixer, is_picture, views_of
from rtm_core.features.classic.features import STAGE, classic_features, fit_classic, own_colour
from rtm_core.features.classic.subject import are_framed, central_detail, subject_share
from rtm_core.features.deep.features import deep_features
from rtm_core.features.deep.weights import ensure_weights
from rtm_core.features.filters import filter_bank
from rtm_core.progress import Progress, silent
from rtm_core.regions.graph import tabulate
from rtm_core.regions.oversegment import regions_by_count, regions_by_size
from rtm_core.regions.pooling import region_means
from rtm_core.regions.table import RegionTable
from rtm_core.settings import FeatureSettings

_VERSION = "3"
"""Part of every cache key."""
_TEXTURE_PLANES = 8
_PAPER_REGIONS = 30
_WORDS = {"classic": 600, "paper": 4000}
_CROP = 320
"""Vocabularies are learned from a square of this side in each sampled image."""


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
        cls, settings: FeatureSettings, sample: Sequence[Callable[[], Array]], progress: Progress = silent
    ) -> Self:
        """`sample` reads images or tiles spread over the collection."""
        if settings.features == "deep":
            ensure_weights(progress)
        learned = {}
        if sample and not is_picture(sample[0]()):
            learned["mixer"] = fit_mixer(read() for read in sample)
        if settings.features != "deep":
            learned |= _learn_classic(settings, sample, learned.get("mixer"), progress)
        return cls(settings, learned)

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(_VERSION.encode())
        for name, array in sorted(self.to_arrays().items()):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()[:16]

    def prepare(self, pixels: Array, scores: Array | None = None) -> Prepared:
        """`pixels` is (H, W, C) in 0..1 with NaN for no data; `scores` (H, W, M) are further evidence."""
        views = views_of(pixels, self.learned.get("mixer"))
        regions = _regions(views, self.settings)
        count = int(regions.max()) + 1
        features = _filter_bank(views, regions)
        if scores is not None:
            features["scores"] = region_means(regions, count, np.nan_to_num(scores).astype(np.float32))
        if self.settings.features == "deep":
            features |= deep_features(views, regions, count)
        else:
            features |= classic_features(views, regions, features, self.learned)
        guide = cv2.convertScaleAbs(cv2.GaussianBlur(views.rgb, (3, 3), 0.6), alpha=255)
        table = tabulate(regions, features)
        if self.learned.get("framed"):
            table = replace(
                table, features=features | {"subject": subject_share(own_colour(features), table)}
            )
        return Prepared(regions, table, guide)

    def to_arrays(self) -> Arrays:
        return {"settings": np.array(self.settings.model_dump_json())} | nest("learned", self.learned)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(FeatureSettings.model_validate_json(str(arrays["settings"])), unnest("learned", arrays))


def oversegment(pixels: Array, settings: FeatureSettings) -> Array:
    """The region map that `Extractor.prepare` would give, without the features."""
    return _regions(views_of(pixels), settings)


def _regions(views: Views, settings: FeatureSettings) -> Array:
    if count := settings.regions or _PAPER_REGIONS * (settings.features == "paper"):
        return regions_by_count(views.planes, views.valid, count)
    return regions_by_size(views.planes, views.valid, settings.region_size)


def _filter_bank(views: Views, regions: Array) -> Arrays:
    textured = 1 if views.is_picture else min(views.planes.shape[2], _TEXTURE_PLANES)
    return filter_bank(views.planes, regions, int(regions.max()) + 1, textured)


def _learn_classic(
    settings: FeatureSettings, sample: Sequence[Callable[[], Array]], mixer: Array | None, progress: Progress
) -> Arrays:
    crops, details = [], []
    for done, read in enumerate(sample):
        progress(STAGE, done, len(sample))
        pixels = read()
        crops.append(views_of(_crop(pixels, done).copy(), mixer))
        details.append(central_detail(pixels))
    blank = np.zeros((8, 8, 1 if mixer is None else len(mixer) - 1), np.float32)
    crops = [views for views in crops if views.valid.any()] or [views_of(blank, mixer)]
    banks = [_filter_bank(views, _regions(views, settings)) for views in crops]
    learned = fit_classic(crops, banks, settings.words or _WORDS[settings.features], progress)
    return learned | {"framed": np.array(are_framed(details))}


def _crop(pixels: Array, turn: int) -> Array:
    """The part, of a few, that has the most data. Equal parts take turns, so that all places are sampled."""
    tops, lefts = (np.linspace(0, max(side - _CROP, 0), 3, dtype=int) for side in pixels.shape[:2])
    parts = deque(pixels[top : top + _CROP, left : left + _CROP] for top in tops for left in lefts)
    parts.rotate(4 + 2 * turn)
    return min(parts, key=lambda part: np.isnan(part[::4, ::4, 0]).sum())
