"""Written masks keep their image's shape, pixel size and georeferencing."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from PIL import Image

from rtm_core.atomic import atomic_write
from rtm_core.errors import Cancelled, RtmError
from rtm_core.images.source import open_image
from rtm_core.images.writing import mask_suffix, save_array, write_mask


def ids(*shape):
    return np.random.default_rng(0).integers(0, 6, shape, np.uint8)


def image(folder, shape=(20, 30), **options):
    tifffile.imwrite(folder / "image.tif", np.zeros(shape, np.uint8), photometric="minisblack", **options)
    return open_image(folder / "image.tif")


def exported(source, values, suffix=".tif"):
    planes = values.reshape(source.planes, *values.shape[len(source.plane_shape) :])
    path = source.path.parent / "out" / f"mask{suffix}"
    write_mask(path, source, lambda plane, window: planes[plane][window.slices])
    return path


@pytest.mark.parametrize("shape", [(1, 1), (20, 30), (1030, 1600), (3, 20, 30), (2, 4, 20, 3), (2, 9, 1600)])
def test_masks_come_out_in_their_own_shape(tmp_path, shape):
    source = image(tmp_path, shape, metadata={"axes": "TZYX"[-len(shape) :]})
    assert mask_suffix(source) == (".png" if len(shape) == 2 else ".tif")
    np.testing.assert_array_equal(tifffile.imread(exported(source, ids(*shape))), ids(*shape))
    path = exported(source, ids(*shape), mask_suffix(source))
    np.testing.assert_array_equal(
        tifffile.imread(path) if source.plane_shape else Image.open(path), ids(*shape)
    )


@pytest.mark.parametrize("width", [30, 1600])
@pytest.mark.parametrize(("channels", "dtype"), [(3, "u1"), (1, "f4"), (3, "f4"), (4, "f4")])
def test_overlays_and_probabilities(tmp_path, width, channels, dtype):
    values = ids(20, width, channels).astype(dtype)
    np.testing.assert_array_equal(tifffile.imread(exported(image(tmp_path, (20, width)), values)), values)


@pytest.mark.parametrize(
    ("options", "size", "unit"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.325, "PhysicalSizeY": 0.65}}, (0.65, 0.325), "µm"),
        ({"imagej": True, "resolution": (400, 400), "metadata": {"unit": "nm"}}, (0.0025, 0.0025), "nm"),
        ({"imagej": True, "resolution": (0.5, 0.5), "metadata": {"unit": "cm"}}, (2, 2), "cm"),
        ({"resolution": (5000, 5000), "resolutionunit": "centimeter"}, (2, 2), "µm"),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None, None),
        ({}, None, None),
    ],
)
def test_pixel_size_is_kept(tmp_path, options, size, unit):
    source = image(tmp_path, **options)
    for each in (source, open_image(exported(source, ids(20, 30)))):
        assert (each.pixel_size, each.unit) == (size, unit)


def test_pixel_size_is_in_the_standard_tags(tmp_path):
    source = image(tmp_path, ome=True, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25})
    with tifffile.TiffFile(exported(source, ids(20, 30))) as tiff:
        assert tiff.pages[0].get_resolution("micrometer") == pytest.approx((2, 4))


@pytest.mark.parametrize(
    ("placement", "transform"),
    [
        (
            [(33550, 12, 3, (10, 20, 0)), (33922, 12, 6, (1, 1, 0, 500010, 4199980, 0))],
            (10, 0, 500000, 0, -20, 4200000),
        ),
        ([(34264, 12, 16, (6, 16, 0, 5, 8, -12, 0, 7, *[0] * 7, 1))], (6, 16, 5, 8, -12, 7)),
    ],
)
def test_georeferencing_is_kept(tmp_path, placement, transform):
    keys = (1, 1, 0, 3, 1024, 0, 1, 1, 1026, 34737, 4, 0, 3072, 0, 1, 32633)
    tags = [*placement, (34735, 3, len(keys), keys), (34737, 2, 0, "UTM|")]
    source = image(tmp_path, extratags=tags)
    assert (source.calibration.transform, source.calibration.epsg) == (transform, 32633)
    assert (source.pixel_size, source.unit) == (pytest.approx((20, 10), rel=0.003), "m")
    written = open_image(exported(source, ids(20, 30))).calibration
    assert (written.transform, written.epsg) == (transform, 32633)


@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("YX", (9, 1600)),
        ("YXS", (9, 8, 3)),
        ("ZYXS", (2, 9, 1600, 3)),
        ("YXC", (9, 8, 4)),
        ("CZYX", (2, 3, 9, 8)),
        ("ZYX", (3, 9, 4)),
        ("XYZ", (5, 9, 3)),
        ("QTZYX", (2, 2, 2, 9, 8)),
    ],
)
def test_saved_layers_read_back(tmp_path, axes, shape):
    save_array(tmp_path / "a.tif", da.from_array(ids(*shape), chunks=500), axes, pixel_size=(2, 3), unit="um")
    source = open_image(tmp_path / "a.tif")
    order = sorted(range(len(axes)), key=lambda i: "YXSC".find(axes[i]))
    np.testing.assert_array_equal(source.display()[0], ids(*shape).transpose(order))
    assert (source.pixel_size, source.unit) == ((2, 3), "µm")


def test_saved_layers_keep_names_and_transparency(tmp_path):
    save_array(tmp_path / "a.tif", ids(2, 9, 8) > 2, "CYX", channels=["細胞", "<b>"])
    assert open_image(tmp_path / "a.tif").channels == ("細胞", "<b>")
    np.testing.assert_array_equal(open_image(tmp_path / "a.tif").read()[..., 1], ids(2, 9, 8)[1] > 2)
    rgba = np.dstack([ids(9, 8, 3), (ids(9, 8) > 0) * np.uint8(255)])
    save_array(tmp_path / "b.tif", rgba, "YXS")
    np.testing.assert_array_equal(np.isnan(open_image(tmp_path / "b.tif").read()[..., 0]), rgba[..., 3] == 0)


@pytest.mark.parametrize(
    ("failure", "raised"), [(Cancelled(), Cancelled), (OSError(28, "No space"), RtmError)]
)
def test_failed_write_keeps_the_old_file(tmp_path, failure, raised):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(raised), atomic_write(tmp_path / "a.txt") as temporary:
        temporary.write_text("half")
        raise failure
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]
