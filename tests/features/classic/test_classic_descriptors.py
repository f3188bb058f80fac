"""The dense descriptors, chain codes and encodings, against slow or independent references."""

import cv2
import numpy as np
import pytest

from rtm_core.features.classic.codebooks import fit_projection, fit_vocabulary, project, quantise
from rtm_core.features.classic.descriptors import dense_hue, dense_sift
from rtm_core.features.classic.encoding import residual_field
from rtm_core.features.classic.shape import chain_codes
from rtm_core.features.classic.words import grid_words, salient_words


def texture(shape=(48, 56)):
    return 100 * cv2.GaussianBlur(np.random.default_rng(0).random(shape, np.float32), (0, 0), 1)


def slow_sift(plane, y, x, side):
    """Trilinear histograms in 4 × 4 bins about the point (y, x)."""
    dy, dx = np.gradient(plane.astype(float))
    rows, columns = np.indices(plane.shape) + 0.5
    turns = np.arctan2(dy, dx) * 8 / (2 * np.pi)
    bins = [
        np.hypot(dy, dx)
        * np.maximum(1 - abs((rows - y) / side - down), 0)
        * np.maximum(1 - abs((columns - x) / side - across), 0)
        * np.maximum(1 - abs((turns - angle + 4) % 8 - 4), 0)
        for down in np.arange(-1.5, 2)
        for across in np.arange(-1.5, 2)
        for angle in range(8)
    ]
    return np.sqrt(np.sum(bins, (1, 2)) / np.sum(bins))


@pytest.mark.parametrize("side", [2, 4])
def test_dense_sift_equals_one_computed_point_by_point(side):
    grid = dense_sift(texture(), side)
    assert grid.shape == (12, 14, 128)
    for row, column in [(4, 5), (7, 9)]:
        own, slow = grid[row, column], slow_sift(texture(), 4 * row + side / 2, 4 * column + side / 2, side)
        assert np.allclose(own / np.linalg.norm(own), slow, atol=2e-3)


def test_sift_ignores_brightness_and_contrast_but_not_flatness():
    grid = dense_sift(texture())
    assert np.allclose(dense_sift(2 * texture() - 30), grid, atol=0.01)
    assert np.linalg.norm(dense_sift(texture() / 1000), axis=2).max() < 0.3


def test_hue_survives_shading_and_highlights_and_grey_has_none():
    def hue(*colour):
        return dense_hue(np.full((16, 16, 3), colour, np.float32))[2, 2]

    orange = hue(0.8, 0.4, 0.1)
    assert orange.shape == (36,)
    assert orange @ hue(0.4, 0.2, 0.05) > 0.9
    assert orange @ hue(1.0, 0.6, 0.3) > 0.9
    assert orange @ hue(0.1, 0.4, 0.8) < 0.01
    assert hue(0.5, 0.5, 0.5).max() < 0.01


def test_chain_codes_equal_the_steps_of_opencv_contours():
    count, regions = cv2.connectedComponents((texture() > 50).astype(np.uint8), connectivity=4)
    steps = [(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)]
    for region, codes in enumerate(chain_codes(regions - 1, count - 1), 1):
        (outline,), _ = cv2.findContours(
            np.uint8(regions == region), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        moves = list(map(tuple, np.roll(outline[:, 0], -1, 0) - outline[:, 0]))
        assert codes.tolist() == [moves.count(step) for step in steps]


def test_words_are_counted_in_the_region_under_them():
    regions = np.repeat([[0, 1, -1]], 8, 1).repeat(8, 0)
    fine, coarse = np.array([[5, 5, 6, 7, 9, 9]] * 2), np.array([[5, 2, 9]])
    assert grid_words(regions, [fine, coarse]).tolist() == [[0, 5, 5], [1, 2, 1], [1, 6, 2], [1, 7, 2]]


def test_salient_words_lie_at_corners():
    plane, regions = np.zeros((32, 64), np.float32), np.repeat([[0, 1]], 32, 1).repeat(32, 0)
    plane[10:22, 42:54] = 100
    rows = salient_words(regions, [plane], [np.arange(8 * 16).reshape(8, 16)])
    assert rows.tolist() == [[1, 16 * row + column, 1] for row in (2, 5) for column in (10, 13)]


def test_a_vocabulary_keeps_planted_clusters_apart_after_projection():
    rng = np.random.default_rng(0)
    truth = np.arange(600) % 3
    points = (rng.normal(size=(3, 40))[truth] + 0.1 * rng.normal(size=(600, 40))).astype(np.float32)
    reduced = project(points, fit_projection(points, 2, 1.0, rng))
    assert np.allclose(np.cov(reduced.T), np.eye(2), atol=0.01)
    words = quantise(reduced, fit_vocabulary(reduced, 20, rng))
    assert len(set(zip(words, truth, strict=True))) == len(set(words))


def test_a_field_holds_each_cells_mean_residuals():
    grid = np.random.default_rng(0).normal(size=(4, 4, 2)).astype(np.float32)
    centres = np.array([[-1, 0], [1, 0]], np.float32)
    cell, patch = residual_field([grid], centres, (16, 16))[1, 0].reshape(2, 3), grid[2:, :2].reshape(4, 2)
    for centre, own in enumerate([patch[:, 0] < 0, patch[:, 0] > 0]):
        assert np.allclose(cell[centre, :2], (patch[own] - centres[centre]).sum(0) / 4, atol=1e-6)
