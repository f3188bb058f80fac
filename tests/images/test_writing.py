"""Written masks keep their image's shape, pixel size and georeferencing."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from PIL import Image

from rtm_core.atomic import atomic_write
from rtm_core.errors import Cancelled, RtmError
from rtm_core.images.source import open_image
from rtm_core.images.window import Window
from rtm_core.images.writing import MaskStyle, mask_suffix, save_array, write_mask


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
    expected = values if dtype == "u1" else np.moveaxis(values, -1, 0).squeeze()
    np.testing.assert_array_equal(tifffile.imread(exported(image(tmp_path, (20, width)), values)), expected)


@pytest.mark.parametrize("height", [20, 100, 1100])
@pytest.mark.parametrize(("channels", "dtype"), [((), "u1"), ((), "u4"), ((2,), "f4")])
def test_stacks_are_laid_out_as_plain_imagej_reads_them(tmp_path, height, channels, dtype):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    shape = (2, 3, height, 1600 if height > 100 else 30)
    source = image(tmp_path, shape, ome=True, metadata={"axes": "TZYX", **sizes})
    values = (ids(*shape, *channels) * (np.arange(2) + 1 if channels else 1)).astype(dtype)
    with tifffile.TiffFile(exported(source, values)) as tiff:
        stated, page = tiff.imagej_metadata, tiff.pages[0]
        assert [stated[key] for key in ("frames", "slices", "spacing", "unit")] == [2, 3, 2, "um"]
        assert page.resolution == (4, 2) and page.samplesperpixel == 1
        assert not (tiff.is_bigtiff or page.is_tiled or len(page.dataoffsets) == 2)
        np.testing.assert_array_equal(tiff.asarray(), np.moveaxis(values, -1, 2) if channels else values)


@pytest.mark.parametrize("format", ["ome-tiff", "ome-zarr"])
def test_pyramids_pick_ids_and_keep_the_calibration(tmp_path, format):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    values = ids(2, 41, 2101)
    source = image(tmp_path, values.shape, ome=True, metadata={"axes": "ZYX", **sizes})
    path, style = tmp_path / f"mask{mask_suffix(source, format)}", MaskStyle(format, {1: "a"}, {1: "#ff0000"})
    write_mask(path, source, lambda plane, window: values[plane][window.slices], style=style)
    mask = open_image(path)
    assert (mask.pixel_size, mask.unit, mask.calibration.plane_spacing) == ((0.5, 0.25), "µm", 2)
    assert mask.stored.shapes == [(41, 2101), (21, 1051), (11, 526)]
    for level, shape in enumerate(mask.stored.shapes):
        read = mask.stored.read(1, Window.whole(shape), level)[..., 0]
        np.testing.assert_array_equal(read, values[1, :: 2**level, :: 2**level])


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
