import numpy as np
import pytest
import shapely
from skimage import measure

from rtm_core.objects import connected, outlines


def found_in(mask):
    return list(connected.find_objects(lambda window: mask[window.slices], mask.shape, outlined=True))


@pytest.mark.parametrize("band_rows", [1, 4, 100])
@pytest.mark.parametrize("seed", range(4))
def test_objects_cut_into_bands_match_those_of_the_whole_mask(monkeypatch, seed, band_rows):
    mask = np.random.default_rng(seed).choice(3, (23, 19), p=[0.2, 0.6, 0.2]).astype(np.uint8)
    mask[8:13] *= seed % 2  # Some bands are empty.
    monkeypatch.setattr(connected, "BAND_PIXELS", band_rows * mask.shape[1])
    numbers = measure.label(mask, connectivity=1)
    expected = {region.label: region for region in measure.regionprops(numbers)}
    rows, columns = np.indices(mask.shape)
    for item in found_in(mask):
        polygon = outlines.join(item.pieces)
        assert polygon.is_valid and polygon.geom_type == "Polygon"
        inside = shapely.contains_xy(polygon, columns + 0.5, rows + 0.5)
        region = expected.pop(numbers[inside][0])
        assert np.array_equal(inside, numbers == region.label)
        assert item.value == mask[inside][0]
        assert item.pixels == polygon.area == region.area
        assert item.centroid == pytest.approx(region.centroid)
        assert (item.box.top, item.box.left, item.box.bottom, item.box.right) == region.bbox
    assert not expected


def test_a_blank_mask_has_no_objects():
    assert found_in(np.zeros((5, 5), np.uint8)) == []


def test_joining_leaves_no_vertices_on_the_seams(monkeypatch):
    monkeypatch.setattr(connected, "BAND_PIXELS", 10)
    [item] = found_in(np.ones((6, 5), np.uint8))
    assert len(outlines.join(item.pieces).exterior.coords) == 5
