import cv2
import numpy as np
from scipy import ndimage

from rtm_core.regions.outlines import fit_outlines

OWNERS = np.arange(4, dtype=np.int32)


def guide_of(brightness, noise=1.0):
    grey = cv2.GaussianBlur(brightness.astype(np.float32), (0, 0), 0.8)
    grey += np.random.default_rng(0).normal(0, noise, grey.shape)
    return np.repeat(grey.clip(0, 255).round().astype(np.uint8)[..., None], 3, 2)


def disc(row, column, radius, shape=(60, 90)):
    return np.hypot(*(np.indices(shape) - np.array([row, column])[:, None, None])) < radius


def test_a_dim_and_a_bright_disc_are_both_cut_at_their_own_edge():
    dim, bright = disc(30, 22, 12), disc(30, 65, 12)
    rough = 1 + (disc(31, 23, 9) | disc(30, 64, 15)).astype(np.uint8)
    fitted = fit_outlines(rough, guide_of(10 + 15 * dim + 220 * bright), OWNERS, 8)
    assert ((fitted == 2) != (dim | bright)).sum() < 0.06 * (dim | bright).sum()


def test_a_line_of_two_pixels_stays_and_is_thinned_to_its_width():
    line, rough = np.zeros((40, 60), bool), np.ones((40, 60), np.uint8)
    line[20:22], rough[18:24] = True, 2
    fitted = fit_outlines(rough, guide_of(200 - 150 * line), OWNERS, 8)
    assert (fitted[line] == 2).all() and (fitted == 2).sum(0).max() <= 3


def test_a_blob_with_no_colour_of_its_own_keeps_its_size():
    blob = disc(30, 45, 7)
    fitted = fit_outlines(1 + blob.astype(np.uint8), guide_of(np.full(blob.shape, 100), 0), OWNERS, 8)
    assert (fitted == 2).sum() > 0.9 * blob.sum()


def test_no_pixel_is_left_alone_and_no_data_stays():
    rng = np.random.default_rng(0)
    labels = rng.integers(1, 4, (37, 53)).astype(np.uint8)
    labels[:5] = 0
    fitted = fit_outlines(labels, rng.integers(0, 256, (37, 53, 3), np.uint8), OWNERS, 2)
    assert ((fitted == 0) == (labels == 0)).all()
    assert all(np.bincount(ndimage.label(fitted == value)[0].ravel()).min() > 1 for value in (1, 2, 3))


def test_labels_of_one_owner_keep_their_border():
    rough = 1 + disc(30, 45, 9).astype(np.uint8)
    fitted = fit_outlines(rough, guide_of(200 * disc(30, 45, 12)), np.array([-1, 0, 0], np.int32), 8)
    np.testing.assert_array_equal(fitted, rough)


def test_shadows_in_a_texture_do_not_go_to_a_darker_neighbour_of_another_hue():
    labels = np.ones((60, 60), np.uint8)
    labels[:, 30:] = 2
    shade = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 200, labels.shape), (0, 0), 1.5)
    colours = np.array([[0, 0, 0], [70, 120, 50], [160, 150, 140]])[labels] + shade[..., None]
    np.testing.assert_array_equal(
        fit_outlines(labels, colours.clip(0, 255).astype(np.uint8), OWNERS, 8), labels
    )


def test_a_speck_of_a_third_label_does_not_keep_the_blended_pixels_of_an_edge():
    labels = np.ones((40, 40), np.uint8)
    labels[:, 20:] = 2
    guide = guide_of(100 * labels)
    labels[10:14, 20] = 3
    assert 3 not in fit_outlines(labels, guide, OWNERS, 2)
