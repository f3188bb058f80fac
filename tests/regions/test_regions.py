import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure, segmentation

from rtm_core.features.extractor import oversegment
from rtm_core.regions.felzenszwalb import EIGHT_NEIGHBOURS, felzenszwalb
from rtm_core.regions.graph import tabulate
from rtm_core.regions.pooling import grid_means, region_means
from rtm_core.regions.refine import Refinement, pixel_labels, pixel_probabilities
from rtm_core.settings import FeatureSettings

seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)
shapes = st.tuples(st.integers(1, 40), st.integers(1, 40))


@pytest.mark.parametrize("min_size", [1, 6])
@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_scikit_image(seed, min_size):
    """With eight neighbours, no size cap and edges too far apart in strength for rounding to reorder."""
    image = np.random.default_rng(seed).random((12, 14, 3)).astype(np.float32)
    theirs = segmentation.felzenszwalb(image.astype(float), 0.4 * 255, sigma=0, min_size=min_size)
    ours = felzenszwalb(image, 0.4, min_size, steps=EIGHT_NEIGHBOURS, resolution=1 / 37_000)
    assert ours.max() > 3
    assert len(set(zip(ours.flat, theirs.flat, strict=True))) == ours.max() + 1 == theirs.max() + 1


@seeded
@given(shapes, st.integers(1, 12), st.booleans())
def test_regions_are_connected_and_within_their_sizes(shape, min_size, flat):
    image = np.random.default_rng(0).random((*shape, 2)) * (not flat)
    regions = felzenszwalb(image, 1.0, min_size, 8 * min_size, resolution=1e-3)
    sizes = np.bincount(regions.ravel())
    assert sizes.min() >= min(min_size, regions.size)
    assert sizes.max() < 11 * min_size
    assert measure.label(regions + 1, connectivity=1).max() == len(sizes)


def test_no_data_belongs_to_no_region():
    pixels = np.random.default_rng(0).random((30, 30, 3), np.float32)
    pixels[:, 10:15] = np.nan
    np.testing.assert_array_equal(oversegment(pixels, FeatureSettings()) < 0, np.isnan(pixels[..., 0]))


@pytest.mark.parametrize("count", [30, 300])
def test_a_number_of_regions_is_roughly_met(count):
    pixels = ndimage.gaussian_filter(np.random.default_rng(0).random((150, 200, 3), np.float32), (2, 2, 0))
    assert 0.75 * count <= oversegment(pixels, FeatureSettings(regions=count)).max() + 1 <= 1.25 * count


def test_the_table_counts_pixels_and_borders():
    table = tabulate(np.array([[0, 0, 1], [0, 2, 1], [-1, 2, 2]], np.int32), {})
    assert table.sizes.tolist() == [3, 2, 3]
    assert dict(zip(map(tuple, table.pairs.tolist()), table.borders, strict=True)) == {
        (0, 1): 1,
        (0, 2): 2,
        (1, 2): 2,
    }
    np.testing.assert_allclose(table.centres[1], [1 / 3, 5 / 6], rtol=1e-6)


@seeded
@given(shapes, st.tuples(st.integers(1, 9), st.integers(1, 9)))
def test_pooling_a_grid_equals_pooling_its_enlargement(shape, cells):
    rng = np.random.default_rng(0)
    regions = felzenszwalb(rng.random((*shape, 1)), 0.1, 5)
    grid, count = rng.random((*cells, 3), np.float32), regions.max() + 1
    large = ndimage.zoom(grid, (*np.divide(shape, cells), 1), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(
        grid_means(regions, count, grid), region_means(regions, count, large), atol=1e-4
    )


def test_refinement_moves_an_outline_onto_the_edge():
    guide = np.zeros((20, 40, 3), np.uint8)
    guide[:, 22:] = 200
    regions = np.repeat(np.arange(40, dtype=np.int32)[None] // 10, 20, 0)
    probabilities, groups = np.eye(2)[[0, 0, 1, 1]], np.arange(2)
    assert (pixel_labels(regions, guide, probabilities, groups, None) == (np.arange(40) >= 20)).all()
    refined = pixel_labels(regions, guide, probabilities, groups, Refinement())
    assert (refined == (np.arange(40) >= 22)).all()
    np.testing.assert_array_equal(
        pixel_probabilities(regions, guide, probabilities, Refinement()).argmax(2), refined
    )


def test_topics_of_one_class_pool_their_probability():
    regions, guide = np.array([[0, -1]], np.int32), np.zeros((1, 2, 3), np.uint8)
    labels = pixel_labels(regions, guide, np.array([[0.4, 0.25, 0.35]]), np.array([0, 1, 1]), Refinement())
    assert labels.tolist() == [[2, -1]]
