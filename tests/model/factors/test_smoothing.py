"""Smoothing, on a grid of regions whose borders are known."""

import numpy as np
import pytest

from planted import REGIONS, SIDE
from rtm_core.model.factors.smoothing import own_look, smooth
from rtm_core.model.recipe import Smoothing
from rtm_core.model.space import Space
from rtm_core.regions.graph import tabulate

RIGHT = np.arange(SIDE * SIDE) % SIDE >= SIDE // 2
STRAY = 5 * SIDE + 2


def embedded(colours):
    table = tabulate(REGIONS, {"colour": np.asarray(colours, np.float32)[:, None]})
    space = Space.fit([table], 1, ())
    return space.embed(table), space


@pytest.fixture
def scores():
    """The left half is of topic 0 and the right of topic 1, but for one stray region on the left."""
    scores = np.eye(2, dtype=np.float32)[RIGHT.astype(int)]
    scores[STRAY] = 0, 1
    return scores


def test_a_stray_score_is_outvoted_and_a_strong_border_holds(scores):
    smoothed = smooth(*embedded(RIGHT), scores, Smoothing())
    np.testing.assert_array_equal(smoothed.argmax(1), RIGHT)
    assert smoothed[RIGHT, 1].min() > 0.99
    np.testing.assert_allclose(smoothed.sum(1), 1, atol=1e-5)


def test_a_spot_that_looks_different_keeps_its_score(scores):
    colours = RIGHT.copy()
    colours[STRAY] = True
    assert smooth(*embedded(colours), scores, Smoothing())[STRAY, 1] > 0.99


def test_the_images_own_look_corrects_a_region_of_the_same_colour(scores):
    np.testing.assert_array_equal(own_look(*embedded(RIGHT), scores, Smoothing()).argmax(1), RIGHT)
