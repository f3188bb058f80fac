"""The features that need no download: the papers' visual words, and encodings of the same descriptors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.features.channels import Views
from rtm_core.features.codebooks import fit_projection, fit_vocabulary, project, quantise, some_rows
from rtm_core.features.descriptors import dense_hue, dense_moments, dense_sift, grid_shape
from rtm_core.features.encoding import blurred, resampled, residual_field, signed_roots
from rtm_core.features.shape import chain_codes
from rtm_core.features.words import grid_words, histogram_rows, salient_words, word_rows
from rtm_core.model.numerics import unit
from rtm_core.progress import Progress
from rtm_core.regions.pooling import grid_means

T = dict(sift=(40, 32), moments=(24, 9), wl=0.8, wp=0.4, wide=2.0, colour=0.7)
_WIDTH = 96
_WIDE_CELL = 32
_DESCRIPTORS = 64_000
_NEIGHBOURHOODS = 4000
_APPEARANCE_WORDS = 200
_BANDS = ((1, 1), (3, 1), (2, 2), (4, 4))


@dataclass(frozen=True, eq=False)
class _Descriptors:
    """Grids of descriptors, at each level of an image's pyramid."""

    lightness: list[Array]
    grids: dict[str, list[Array]]

    @classmethod
    def of(cls, views: Views) -> Self:
        lightness = _pyramid(100 * cv2.cvtColor(views.rgb, cv2.COLOR_RGB2GRAY))
        grids = {
            "sift": [*map(dense_sift, lightness), dense_sift(lightness[0], 2)],
            "hue": [dense_hue(level) for level in _pyramid(views.rgb)],
            "moments": [dense_moments(views.planes, views.is_picture)],
        }
        return cls(lightness, grids)

    def reduced(self, learned: Arrays) -> "_Descriptors":
        grids = {
            name: [project(grid, learned[f"{name}.axes"]) for grid in own] for name, own in self.grids.items()
        }
        return _Descriptors(self.lightness, grids)

    def fields(self, learned: Arrays) -> list[Array]:
        shape = self.lightness[0].shape
        return [
            residual_field(self.grids[name], learned[f"{name}.centres"], shape)
            for name in ("sift", "moments")
        ]


def fit_classic(sample: Sequence[Views], banks: Array, words: int, progress: Progress) -> Arrays:
    """Learn vocabularies and axes from a few images, and from the `appearance` of some regions."""
    rng, learned = np.random.default_rng(0), {}
    described = [_Descriptors.of(views) for views in sample]
    shapes = {"sift": T["sift"], "hue": (0, 16), "moments": T["moments"]}
    sizes = {"sift": words, "hue": words // 4 + (words < 4)}
    for done, (name, (centres, width)) in enumerate(shapes.items()):
        progress("Learning visual words", done, 4)
        examples = _examples([[*own.grids[name]] for own in described], _DESCRIPTORS, rng)
        learned[f"{name}.axes"] = fit_projection(some_rows(examples, 8000, rng), width, T["wl"], rng)
        examples = project(examples, learned[f"{name}.axes"])
        if centres:
            learned[f"{name}.centres"] = fit_vocabulary(examples, centres, rng)
        if name in sizes:
            learned[f"{name}.words"] = fit_vocabulary(examples, sizes[name], rng)
    progress("Learning visual words", 3, 4)
    pooled = {"patches": [], "surround": []}
    for own in described:
        for name, parts in _neighbourhoods(own.reduced(learned).fields(learned)):
            pooled[name].append(_examples([[_joined(parts)]], _NEIGHBOURHOODS // len(sample), rng))
    for name, examples in pooled.items():
        learned[f"{name}.axes"] = fit_projection(np.concatenate(examples), _WIDTH, T["wp"], rng)
    learned["appearance.axes"] = fit_projection(banks, 12, 0.5, rng)
    learned["appearance.words"] = fit_vocabulary(
        project(banks, learned["appearance.axes"]), _APPEARANCE_WORDS, rng
    )
    return learned


def appearance(bank: Arrays) -> Array:
    """(R, d) each region's mean colour and texture, from its filter responses."""
    return np.hstack([bank["colour"][:, : bank["colour"].shape[1] // 3], 4 * bank["texture"]])


def classic_features(views: Views, regions: Array, bank: Arrays, learned: Arrays) -> Arrays:
    own, count = _Descriptors.of(views).reduced(learned), len(bank["colour"])
    sift, hue = ([quantise(grid, learned[f"{n}.words"]) for grid in own.grids[n]] for n in ("sift", "hue"))
    looks = quantise(project(appearance(bank), learned["appearance.axes"]), learned["appearance.words"])
    features = {
        "words.sift": grid_words(regions, sift),
        "words.hue": grid_words(regions, hue),
        "words.shape": histogram_rows(chain_codes(regions, count)),
        "words.salient": salient_words(regions, own.lightness, sift[:2]),
        "words.appearance": word_rows(np.arange(count), looks),
    }
    fields = own.fields(learned)
    for name, parts in _neighbourhoods(fields):
        grid = 127 * unit(project(_joined(parts), learned[f"{name}.axes"]))
        features[name] = np.rint(grid_means(regions, count, grid)).astype(np.int8)
    return features | {"image": _spatial_pyramid(fields, learned["surround.axes"])}


def _neighbourhoods(fields: Sequence[Array]) -> Iterator[tuple[str, list[Array]]]:
    coarse = grid_shape(fields[0].shape, _WIDE_CELL // 8)
    yield "patches", [blurred(field) for field in fields]
    yield "surround", [resampled(field, coarse, T["wide"]) for field in fields]


def _joined(parts: Sequence[Array]) -> Array:
    return np.dstack([signed_roots(parts[0]), np.float32(T["colour"]) * signed_roots(parts[1])])


def _spatial_pyramid(fields: Sequence[Array], axes: Array) -> Array:
    """The encoding of the whole image, then those of ever smaller parts of it on their main axes."""
    finest = [resampled(field, (12, 4)) for field in fields]
    whole, *parts = (_joined([resampled(field, shape) for field in finest]) for shape in _BANDS)
    levels = [whole.ravel(), *(0.4 * unit(project(part, axes).ravel()) for part in parts)]
    return np.concatenate(levels).astype(np.float16)


def _pyramid(image: Array) -> list[Array]:
    return [image, cv2.pyrDown(image)]


def _examples(images: Sequence[Sequence[Array]], count: int, rng: np.random.Generator) -> Array:
    """About `count` rows, as many from each image's grids."""
    flat = (np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in grids]) for grids in images)
    return np.concatenate([some_rows(rows, count // len(images), rng) for rows in flat])
