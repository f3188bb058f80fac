import numpy as np
import pytest
import shapely
import tifffile
from scipy import ndimage
from skimage import measure

from rtm_core.images.source import open_image
from rtm_core.images.window import Window
from rtm_core.objects import basins, outlines, volume
from rtm_core.objects.finding import find
from rtm_core.objects.settings import ClassSettings, Correction

GROUND, THING = 1, 2


def balls(shape, *centres, radius=12, z_step=1):
    places = np.indices(shape).T * ([z_step, 1, 1] if len(shape) == 3 else 1)
    return np.any([radius > np.linalg.norm(places - centre, axis=-1).T for centre in centres], axis=0)


@pytest.fixture
def objects_in(tmp_path):
    def objects_in(mask, image=None, painted=None, lines=(), spacing=None, count=True, also=(), **settings):
        classes = np.array(mask + GROUND if mask.dtype == bool else mask, np.uint8, ndmin=3)
        image = np.array(40 + 100 * (classes == THING) if image is None else image, np.uint16, ndmin=3)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.tif"
        unit = {"unit": "um", "spacing": spacing[0]} if spacing else {}
        resolution = (1 / spacing[2], 1 / spacing[1]) if spacing else None
        tifffile.imwrite(path, image, imagej=True, resolution=resolution, metadata={"axes": "ZYX", **unit})
        labels = np.zeros_like(classes) if painted is None else np.array(painted, np.uint8, ndmin=3)
        whole = volume.Volume(
            source=open_image(path),
            time=0,
            planes=tuple(range(len(classes))),
            window=Window.whole(classes.shape[1:]),
            classes=lambda plane, window: classes[plane][window.slices],
            painted=lambda plane, window: labels[plane][window.slices],
            pixels=lambda plane, window: image[plane][window.slices][..., None].astype(np.float32),
        )
        drawn = [
            Correction(action=action, plane=len(classes) // 2, points=points) for action, points in lines
        ]
        wanted = dict.fromkeys((THING, *also), ClassSettings(count=count, **settings))
        return find(whole, wanted, np.zeros(classes.shape, np.uint32), drawn)

    return objects_in


@pytest.fixture
def small_blocks(monkeypatch):
    def use():
        monkeypatch.setattr(volume, "WHOLE_VOXELS", 0)
        monkeypatch.setattr(volume, "BLOCK", {2: (1, 23, 31), 3: (7, 23, 31)})
        monkeypatch.setattr(volume, "HALO", {2: 30, 3: 30})

    return use


def ids_of(objects):
    return np.squeeze([objects.ids(plane) for plane in objects.volume.planes])


def test_depth_is_the_distance_transform():
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(9, 30, 40)), 2) > -0.02
    expected = ndimage.distance_transform_edt(mask, (2.5, 1, 1))
    assert np.allclose(basins.depth(mask, 2.5), expected, atol=1e-3)


def test_each_summit_has_one_connected_basin():
    height = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(4, 20, 30)), 1).astype(np.float32)
    mask = height > -0.1
    ids, count = basins.basins(height, mask)
    summits = mask & (
        height == ndimage.maximum_filter(height, footprint=ndimage.generate_binary_structure(3, 1))
    )
    assert sorted(ids[summits]) == list(range(1, count + 1))
    assert np.array_equal(ids > 0, mask) and measure.label(ids, connectivity=1).max() == count


def test_specks_go_holes_close_and_neighbours_part(objects_in):
    mask = balls((60, 120), (30, 20), (30, 41), (30, 90))
    clean = mask.copy()
    mask[29:32, 88:91], mask[5:7, 60:62], mask[50, 60:75] = False, True, True
    objects = objects_in(mask)
    ids = ids_of(objects)
    assert len(objects) == len({ids[30, 20], ids[30, 41], ids[30, 90]} - {0}) == 3
    assert np.array_equal(objects.cleaned(0, Window.whole(mask.shape), [THING]), clean + GROUND)
    assert len(objects_in(mask, splitting=0)) == 2
    assert len(objects_in(mask, smallest=1)) == 5
    assert len(objects_in(mask, smallest=600)) == 0


@pytest.mark.parametrize("dark", [False, True])
def test_a_dip_in_brightness_parts_what_the_shape_does_not(objects_in, dark):
    mask = np.zeros((50, 70), bool)
    mask[15:35, 15:55] = True
    image = 40 + 100 * mask
    assert len(objects_in(mask, image)) == 1
    image[15:35, 34:36] = 70
    assert len(objects_in(mask, 200 - image if dark else image)) == 2


def test_long_small_and_ring_shaped_objects_are_one_each(objects_in):
    mask = balls((100, 160), (30, 30), radius=24) ^ balls((100, 160), (30, 30), radius=15)
    mask |= balls(mask.shape, *((80, column) for column in range(20, 140)), radius=8)
    mask |= balls(mask.shape, (30, 100), radius=22) | balls(mask.shape, (30, 145), radius=6)
    mask[28:32, 98:102] = False
    objects = objects_in(mask)
    assert len(objects) == 4 and ids_of(objects)[30, 30] == ids_of(objects)[30, 10]


def ring(centre, outer, inner, shape=(120, 300)):
    return balls(shape, centre, radius=outer) ^ balls(shape, centre, radius=inner)


def test_a_ring_that_is_open_or_runs_off_the_image_is_one_object(objects_in):
    opened, halved = ring((60, 60), 24, 15), ring((0, 60), 24, 15)
    opened[57:64, 60:] = False
    assert len(objects_in(opened)) == len(objects_in(halved)) == 1


def test_closed_rings_make_no_speck_of_an_open_one(objects_in):
    mask = ring((60, 60), 40, 33) | ring((60, 150), 40, 33) | ring((60, 240), 40, 33)
    mask[57:64, 60:105] = False
    objects = objects_in(mask)
    assert len(objects) == 3 and ids_of(objects)[mask].all()


def test_a_speck_of_one_counted_class_leaves_no_hole_in_another(objects_in):
    clean = balls((60, 120), (30, 30), radius=20) + 2 * balls((60, 120), (30, 90)) + np.uint8(GROUND)
    mask = clean.copy()
    mask[24:26, 24:26], mask[5, 60], mask[30, 90] = 3, 3, THING
    objects = objects_in(mask, also=[3])
    assert np.array_equal(objects.cleaned(0, Window.whole(mask.shape), [THING, 3]), clean)
    assert objects.table["pixels"].tolist() == np.bincount(clean.ravel())[THING:].tolist()


def test_a_cut_beside_a_border_that_the_model_now_draws_adds_no_object(objects_in):
    mask, line = balls((120, 160), (60, 60), (60, 97), radius=20), ("cut", [(30, 74), (90, 74)])
    assert len(objects_in(mask, lines=[line], splitting=0)) == len(objects_in(mask, lines=[line])) == 2
    assert len(objects_in(mask, lines=[("cut", [(30, 48), (90, 48)])])) == 3


def test_painted_pixels_and_other_classes_are_never_cleaned_away(objects_in):
    mask = balls((60, 120), (30, 20), (30, 90)).astype(np.uint8) + GROUND
    painted = np.zeros_like(mask)
    painted[5, 60], painted[30, 20] = THING, GROUND
    mask = np.where(painted, painted, mask)
    mask[27:33, 87:93] = 3
    objects = objects_in(mask, painted=painted)
    assert len(objects) == 3
    assert np.array_equal(objects.cleaned(0, Window.whole(mask.shape), [THING]), mask)


def test_a_painted_scrap_stays_part_of_its_object(objects_in):
    mask = balls((80, 120), (40, 40), radius=30)
    mask[40, 69:74] = mask[38:43, 74:80] = True
    [size] = objects_in(mask, painted=mask * THING, smallest=100, splitting=1).table["pixels"]
    assert size == mask.sum()


def test_the_gap_between_three_discs_stays_open(objects_in):
    mask = balls((70, 70), (22, 22), (22, 47), (44, 35), radius=13)
    ids = ids_of(objects_in(mask))
    assert ids.max() == 3 and np.array_equal(ids > 0, mask) and ndimage.label(~mask)[1] == 2


@pytest.mark.parametrize("fill", [False, True])
def test_a_blank_or_full_mask(objects_in, fill):
    objects = objects_in(np.full((20, 30), fill))
    assert objects.table["pixels"].tolist() == [600] * fill


@pytest.mark.parametrize("shape", [(70, 90), (16, 50, 60)])
@pytest.mark.parametrize("blocks", [False, True])
def test_measures_are_scikit_images(objects_in, small_blocks, shape, blocks):
    if blocks:
        small_blocks()
    random = np.random.default_rng(0)
    mask, image = (
        ndimage.gaussian_filter(random.normal(size=shape), 2) > 0.04,
        random.integers(0, 60000, shape),
    )
    objects = objects_in(mask, image, spacing=(2, 0.5, 0.5), count=False, smallest=1)
    ids, spacing = ids_of(objects), (2, 0.5, 0.5)[-len(shape) :]
    assert len(objects) == measure.label(mask, connectivity=1).max() > 5
    for row, region in zip(objects.table, measure.regionprops(ids, image, spacing=spacing), strict=True):
        assert row["area" if len(shape) == 2 else "volume"] == pytest.approx(region.area)
        assert row["mean"][0] == pytest.approx(region.intensity_mean)
        assert row["total"][0] == image[ids == region.label].sum()
        assert (row["x"] - 0.5) * 0.5 == pytest.approx(region.centroid[-1])
        assert row["major_axis"] == pytest.approx(region.axis_major_length, abs=1e-4)
        assert row["touches_border"] == (0 in region.bbox or np.equal(region.bbox[len(shape) :], shape).any())
        if len(shape) == 2:
            assert row["perimeter"] == pytest.approx(region.perimeter)
            assert row["minor_axis"] == pytest.approx(region.axis_minor_length, abs=1e-4)


@pytest.mark.parametrize("blocks", [False, True])
def test_touching_balls_are_split_in_a_stack_with_wide_spacing(objects_in, small_blocks, blocks):
    if blocks:
        small_blocks()
    mask = balls((28, 40, 90), (16, 20, 20), (38, 20, 20), (26, 20, 65), z_step=2)
    table = objects_in(mask, spacing=(1, 0.5, 0.5)).table
    assert len(table) == 3
    assert table["volume"] == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.04)
    assert table["surface"] == pytest.approx(4 * np.pi * 6**2, rel=0.05)
    assert table["minor_axis"] == pytest.approx(12, rel=0.05) and (table["sphericity"] > 0.95).all()


def test_blocks_give_the_objects_of_the_whole(objects_in, small_blocks):
    mask = balls((80, 120), (20, 20), (20, 41), (40, 31), (50, 90), (60, 62))
    whole = ids_of(objects_in(mask))
    small_blocks()
    pairs = np.unique([whole.ravel(), ids_of(objects_in(mask)).ravel()], axis=1, return_counts=True)
    assert whole.max() == 5 and np.sort(pairs[1])[:-6].sum() < 20


@pytest.mark.parametrize("shape", [(60, 120), (21, 60, 120)])
def test_cuts_and_joins_act_in_the_order_drawn(objects_in, shape):
    mask = balls(shape, *((10, 30, column)[-len(shape) :] for column in (20, 60, 100)), radius=10)
    cut, short, join = (
        ("cut", [(15, 20), (45, 20)]),
        ("cut", [(24, 60), (37, 60)]),
        ("join", [(30, 25), (30, 57)]),
    )

    def sizes(*lines):
        return sorted(np.round(objects_in(mask, lines=lines).table["pixels"] / mask.sum() * 6).tolist())

    assert sizes(cut) == sizes(short) == [1, 1, 2, 2]
    assert sizes(join) == [2, 4]
    assert sizes(cut, join) == [1, 2, 3]
    assert sizes(join, ("cut", [(5, 40), (55, 40)])) == [2, 4]
    assert sizes(cut, ("join", [(30, 15), (30, 25)])) == [2, 2, 2]
    assert sizes(("cut", [(5, 60), (23, 60)])) == [2, 2, 2]


def test_outlines_cover_the_ids_exactly(objects_in):
    mask = balls((60, 120), (30, 20), (30, 41), (30, 90))
    objects = objects_in(mask, lines=[("join", [(30, 45), (30, 90)])])
    ids, (rows, columns) = ids_of(objects), np.indices(mask.shape)
    found = dict(objects.outlines(0))
    assert list(found) == [1, 2]
    for id, item in found.items():
        assert np.array_equal(
            shapely.contains_xy(outlines.join(item.pieces), columns + 0.5, rows + 0.5), ids == id
        )
