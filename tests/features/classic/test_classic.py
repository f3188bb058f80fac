"""The classic features of whole images."""

import cv2
import numpy as np
import pytest

from rtm_core.features.extractor import Extractor
from rtm_core.settings import FeatureSettings


def fitted(*images, **settings):
    sample = [image.copy for image in images]
    return Extractor.fit(FeatureSettings(**{"features": "classic"} | settings), sample)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 90, 3), (33, 21, 1), (30, 30, 2), (24, 40, 12)])
@pytest.mark.parametrize("fill", [None, 0, np.nan])
def test_any_image_gives_finite_features_for_each_region(shape, fill):
    odd, holed = noise(*shape) if fill is None else np.full(shape, fill, np.float32), noise(40, 40, shape[2])
    holed[:15] = np.nan
    extractor = fitted(odd)
    tables = [extractor.prepare(image).table for image in (odd, holed)]
    assert tables[0].features["image"].shape == tables[1].features["image"].shape
    for table in tables:
        assert table.features["words.appearance"][:, 0].tolist() == list(range(len(table)))
        for name, values in table.features.items():
            assert np.isfinite(values).all()
            if name.startswith("words."):
                assert values.dtype == np.int32
                assert set(values[:, 0]) <= set(range(len(table)))
            elif name != "image":
                assert len(values) == len(table)


def test_fitting_is_repeatable_and_survives_saving():
    extractor, image = fitted(noise(50, 60, 3)), noise(40, 40, 1, seed=1)
    restored = Extractor.from_arrays(extractor.to_arrays())
    assert extractor.key == restored.key == fitted(noise(50, 60, 3)).key != fitted(image).key
    ours, theirs = (own.prepare(image).to_arrays() for own in (extractor, restored))
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_vocabularies_are_learned_where_a_large_image_has_data():
    image = np.full((700, 64, 3), np.nan, np.float32)
    image[:150] = noise(150, 64, 3)
    features = fitted(image, words=40).prepare(image).table.features
    assert 10 < len(set(features["words.sift"][:, 1])) <= 40
    assert 3 < len(set(features["words.hue"][:, 1])) <= 10


def test_the_papers_features_have_about_thirty_regions():
    image = cv2.GaussianBlur(noise(96, 96, 3), (0, 0), 2)
    assert 20 <= len(fitted(image, features="paper").prepare(image).table) <= 40
    assert len(fitted(image, features="paper", regions=100).prepare(image).table) > 70


def test_stripes_that_differ_only_in_direction_are_told_apart():
    rows, columns = np.indices((64, 160))
    image = (0.5 + 0.3 * np.sin(np.where(columns < 80, rows, columns)))[..., None].astype(np.float32)
    table = fitted(image).prepare(image).table
    side, clear = table.centres[:, 1] > 0.5, abs(table.centres[:, 1] - 0.5) > 0.1
    patches = table.features["patches"].astype(float)
    assert np.array_equal(
        (patches @ (patches[side].mean(0) - patches[~side].mean(0)) > 0)[clear], side[clear]
    )
    regions, words, _ = table.features["words.sift"].T
    assert not set(words[(side & clear)[regions]]) & set(words[(~side & clear)[regions]])


def discs(centres):
    for seed, centre in enumerate(centres):
        image = 0.02 * noise(64, 64, 3, seed=seed) + noise(3, seed=seed) / 3
        yield cv2.circle(image, centre, 13, (noise(3, seed=seed + 50) / 3 + 0.6).tolist(), -1)


def test_a_subject_is_marked_only_in_collections_framed_around_one():
    framed = list(discs((28 + step, 32) for step in range(9)))
    prepared = fitted(*framed).prepare(framed[0])
    subject = prepared.table.features["subject"][prepared.regions, 0] > 0.5
    assert np.mean(subject == (framed[0][..., 0] > 0.5)) > 0.95
    scattered = list(discs((x, y) for x in (6, 32, 58) for y in (6, 32, 58)))
    assert "subject" not in fitted(*scattered).prepare(framed[0]).table.features
