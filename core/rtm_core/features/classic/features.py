"""The features that need no download: the papers' visual words, and encodings of the same descriptors."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.features.channels import Views, views_of
from rtm_core.features.classic.codebooks import fit_projection, fit_vocabulary, project, quantise, some_rows
from rtm_core.features.classic.descriptors import dense_hue, dense_moments, dense_sift, grid_shape
from rtm_core.features.classic.encoding import blurred, resampled, residual_field, signed_roots
from rtm_core.features.classic.shape import chain_codes
from rtm_core.features.classic.subject import are_framed, central_detail, subject_share
from rtm_core.features.classic.words import grid_words, histogram_rows, salient_words, word_rows
from rtm_core.features.filters import filter_bank
from rtm_core.features.kind import FeatureKind, Sample
from rtm_core.numerics import unit
from rtm_core.progress import Progress
from rtm_core.regions.pooling import grid_means
from rtm_core.regions.table import RegionTable

STAGE = "Learning visual words"
_AXES = {"sift": 32, "hue": 16, "moments": 9, "appearance": 12, "patches": 96, "surround": 96}
_WHITENING = {"sift": 0.8, "hue": 0.5, "moments": 0.8, "appearance": 0.5, "patches": 0.4, "surround": 0.4}
_CENTRES = {"sift": 40, "moments": 24}
"""The descriptors that are encoded as residuals, and from how many centres."""
_COLOUR_WEIGHT = np.float32(0.7)
_SURROUND_CELL, _SURROUND_BLUR = 4, 2.0
"""The surround's cell, in cells of the patches, and its blur, in its own."""
_PYRAMID = ((3, 1), (2, 2), (4, 4))
_PYRAMID_WEIGHT = 0.4
_APPEARANCE_WORDS = 200
_DESCRIPTORS, _NEIGHBOURHOODS = 64_000, 4000
"""How many of each are learned from."""


_CROP = 320
"""Vocabularies are learned from a square of this side in each sampled image."""


class ClassicFeatures(FeatureKind):
    default_words = 600

    def learn(self, sample: Sample, mixer: Array | None, photos: bool, progress: Progress) -> Arrays:
        crops, details = [], []
        for done, read in enumerate(sample):
            progress(STAGE, done, len(sample))
            pixels = read()
            crops.append(views_of(_crop(pixels, done).copy(), mixer))
            details.append(central_detail(pixels))
        blank = np.zeros((8, 8, 1 if mixer is None else len(mixer) - 1), np.float32)
        crops = [views for views in crops if views.valid.any()] or [views_of(blank, mixer)]
        banks = [filter_bank(views, self.regions(views)) for views in crops]
        learned = _fit(crops, banks, self.settings.words or self.default_words, progress)
        return learned | {"framed": np.array(are_framed(details))}

    def describe(self, views: Views, regions: Array, table: RegionTable, learned: Arrays) -> Arrays:
        features = _describe(views, regions, table.features, learned)
        if learned["framed"]:
            features["subject"] = subject_share(own_colour(table.features), table)
        return features


class PaperFeatures(ClassicFeatures):
    default_regions, default_words = 30, 4000


@dataclass(frozen=True, eq=False)
class _Descriptors:
    lightness: list[Array]
    """The image at full and at half size."""
    grids: dict[str, list[Array]]
    """Each kind of descriptor at each of its scales; first those of `lightness`."""

    @classmethod
    def of(cls, views: Views) -> Self:
        grey = 100 * cv2.cvtColor(views.rgb, cv2.COLOR_RGB2GRAY)
        lightness = [grey, cv2.pyrDown(grey)]
        grids = {
            "sift": [*map(dense_sift, lightness), dense_sift(grey, side=2)],
            "hue": [dense_hue(views.rgb), dense_hue(cv2.pyrDown(views.rgb))],
            "moments": [dense_moments(views.planes, views.is_picture)],
        }
        return cls(lightness, grids)

    def reduced(self, learned: Arrays) -> Self:
        grids = {name: [project(g, learned[f"{name}.axes"]) for g in own] for name, own in self.grids.items()}
        return replace(self, grids=grids)

    def fields(self, learned: Arrays) -> list[Array]:
        shape = self.lightness[0].shape
        return [residual_field(self.grids[name], learned[f"{name}.centres"], shape) for name in _CENTRES]


def _fit(sample: Sequence[Views], banks: Sequence[Arrays], words: int, progress: Progress) -> Arrays:
    """Learn axes and vocabularies from a few images and their regions' filter responses."""
    rng = np.random.default_rng(0)
    learned: Arrays = {}
    sizes = {"sift": words, "hue": max(words // 4, 1), "appearance": _APPEARANCE_WORDS}

    def learn(name: str, images: Sequence[Array]) -> None:
        progress(STAGE, sum(key.endswith(".axes") for key in learned), len(_AXES))
        examples = np.concatenate(images)
        axes = learned[f"{name}.axes"] = fit_projection(examples, _AXES[name], _WHITENING[name], rng)
        for part, counts in (("centres", _CENTRES), ("words", sizes)):
            if name in counts:
                learned[f"{name}.{part}"] = fit_vocabulary(project(examples, axes), counts[name], rng)

    described = [_Descriptors.of(views) for views in sample]
    for name in described[0].grids:
        learn(name, [_examples(own.grids[name], _DESCRIPTORS // len(sample), rng) for own in described])
    learn("appearance", [_appearance(bank) for bank in banks])
    pooled: dict[str, list[Array]] = {}
    for own in described:
        for name, field in _neighbourhoods(own.reduced(learned).fields(learned)).items():
            pooled.setdefault(name, []).append(_examples([field], _NEIGHBOURHOODS // len(sample), rng))
    for name, images in pooled.items():
        learn(name, images)
    return learned


def _describe(views: Views, regions: Array, bank: Arrays, learned: Arrays) -> Arrays:
    """Describe each region, given its filter responses.

    words.sift, words.hue, words.shape   RTM's three histograms (section 5.1)
    words.salient, words.appearance      Spatial-LTM's patches and its one word for the region (section 2)
    patches, surround                    SIFT and colour within about 20 and 120 pixels, encoded
    image                                the same encoding over a spatial pyramid
    """
    own, count = _Descriptors.of(views).reduced(learned), len(bank["colour"])
    sift, hue = ([quantise(grid, learned[f"{n}.words"]) for grid in own.grids[n]] for n in ("sift", "hue"))
    looks = quantise(project(_appearance(bank), learned["appearance.axes"]), learned["appearance.words"])
    features = {
        "words.sift": grid_words(regions, sift),
        "words.hue": grid_words(regions, hue),
        "words.shape": histogram_rows(chain_codes(regions, count)),
        "words.salient": salient_words(regions, own.lightness, sift[: len(own.lightness)]),
        "words.appearance": word_rows(np.arange(count), looks),
    }
    fields = own.fields(learned)
    for name, field in _neighbourhoods(fields).items():
        grid = 127 * unit(project(field, learned[f"{name}.axes"]))
        features[name] = np.rint(grid_means(regions, count, grid)).astype(np.int8)
    return features | {"image": _spatial_pyramid(fields, learned["surround.axes"])}


def own_colour(bank: Arrays) -> Array:
    """(R, C) each region's mean colour: the finest of the filter bank's three scales."""
    return bank["colour"][:, : bank["colour"].shape[1] // 3]


def _appearance(bank: Arrays) -> Array:
    return np.hstack([own_colour(bank), 4 * bank["texture"]])


def _neighbourhoods(fields: Sequence[Array]) -> Arrays:
    coarse = grid_shape(fields[0].shape, _SURROUND_CELL)
    return {
        "patches": _joined(*map(blurred, fields)),
        "surround": _joined(*(resampled(field, coarse, _SURROUND_BLUR) for field in fields)),
    }


def _joined(sift: Array, colour: Array) -> Array:
    return np.dstack([signed_roots(sift), _COLOUR_WEIGHT * signed_roots(colour)])


def _spatial_pyramid(fields: Sequence[Array], axes: Array) -> Array:
    """The encoding of the whole image, then those of ever smaller parts of it on their main axes."""
    finest = [resampled(field, (12, 4)) for field in fields]
    whole, *parts = (_joined(*(resampled(field, shape) for field in finest)) for shape in ((1, 1), *_PYRAMID))
    levels = [whole.ravel(), *(_PYRAMID_WEIGHT * unit(project(part, axes).ravel()) for part in parts)]
    return np.concatenate(levels).astype(np.float16)


def _examples(grids: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
    return some_rows(np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in grids]), count, rng)


def _crop(pixels: Array, turn: int) -> Array:
    """The part, of a few, that has the most data. Equal parts take turns, so that all places are sampled."""
    tops, lefts = (np.linspace(0, max(side - _CROP, 0), 3, dtype=int) for side in pixels.shape[:2])
    parts = deque(pixels[top : top + _CROP, left : left + _CROP] for top in tops for left in lefts)
    parts.rotate(4 + 2 * turn)
    return min(parts, key=lambda part: np.isnan(part[::4, ::4, 0]).sum())
