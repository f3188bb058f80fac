"""Channels, stacks, pyramids and OME-Zarr."""

import numpy as np
import pytest
import tifffile
import zarr

from rtm_core.errors import RtmError
from rtm_core.images.axes import AmbiguousAxes
from rtm_core.images.source import ReadOptions, open_image
from rtm_core.images.window import Window

DATA = np.random.default_rng(0).integers(0, 256, (2, 3, 5, 40, 52), np.uint8)  # TZCYX
CYX = DATA[0, 0]
YXC = np.moveaxis(CYX, 0, -1)
NAMES = ("DAPI", "GFP", "細胞", "Cy5", "BF")


def stored(source, plane=0, window=None):
    return np.rint(source.read(plane, window) * 255)


def assert_is_data(source):
    assert (source.plane_shape, source.plane_axes, source.planes) == ((2, 3), "TZ", 6)
    assert (source.shape, source.channels, source.is_picture) == ((40, 52), NAMES, False)
    expected = np.moveaxis(DATA, 2, -1)
    np.testing.assert_array_equal(stored(source, 4, Window(3, 20, 35, 50)), expected[1, 1, 3:35, 20:50])
    (shown,) = source.display()
    for key in (np.s_[...], np.s_[1], np.s_[:, 2, 5:30:3, -4], np.s_[..., 1], np.s_[0, 1:2, 9:9]):
        np.testing.assert_array_equal(shown[key], expected[key], strict=True)


@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"tile": (16, 16), "compression": "zlib"}])
def test_ome_tiff(tmp_path, options):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}
    metadata = {"axes": "TZCYX", "Channel": {"Name": list(NAMES)}, **sizes}
    tifffile.imwrite(tmp_path / "a.ome.tif", DATA, metadata=metadata, **options)
    source = open_image(tmp_path / "a.ome.tif")
    assert_is_data(source)
    assert (source.pixel_size, source.unit) == ((0.25, 0.5), "µm")


@pytest.mark.parametrize("truncate", [False, True])
def test_imagej_hyperstack(tmp_path, truncate):
    metadata = {"axes": "TZCYX", "unit": "micron", "Labels": list(NAMES) * 6}
    tifffile.imwrite(
        tmp_path / "a.tif", DATA, imagej=True, truncate=truncate, resolution=(4, 2), metadata=metadata
    )
    source = open_image(tmp_path / "a.tif")
    assert_is_data(source)
    assert (source.pixel_size, source.unit) == ((0.5, 0.25), "µm")


@pytest.mark.parametrize(("version", "inner"), [(2, ""), (3, ""), (2, "0")])
def test_ome_zarr(tmp_path, version, inner):
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="w", zarr_format=version)
    group = group.create_group(inner) if inner else group
    group.create_array("s0", data=DATA, chunks=(1, 1, 5, 16, 16))
    axes = [{"name": name, "unit": "nanometer"} for name in "tzcyx"]
    datasets = [{"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 9, 1, 2, 3]}]}]
    attributes = {
        "multiscales": [{"axes": axes, "datasets": datasets}],
        "omero": {"channels": [{"label": name} for name in NAMES]},
    }
    group.attrs.update({"ome": attributes} if version == 3 else attributes)
    source = open_image(tmp_path / "a.ome.zarr")
    assert_is_data(source)
    assert (source.pixel_size, source.unit, source.calibration.plane_spacing) == ((2, 3), "nm", 9)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("data", "options"),
    [
        (YXC, {}),
        (YXC, {"planarconfig": "contig"}),
        (CYX, {"planarconfig": "separate"}),
        (CYX, {"metadata": {"axes": "CYX"}}),
        (YXC, {"metadata": {"axes": "YXC"}}),
        (CYX[None, :, None], {"metadata": {"axes": "TCZYX"}}),
    ],
)
def test_channels_first_or_last(tmp_path, data, options, compression):
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="minisblack", compression=compression, **options)
    source = open_image(tmp_path / "a.tif")
    assert (source.plane_shape, source.channels[-1]) == ((), "channel 5")
    np.testing.assert_array_equal(stored(source, 0, Window(2, 9, 30, 40)), YXC[2:30, 9:40])


@pytest.mark.parametrize("metadata", [{}, None])
def test_ambiguous_axes_ask(tmp_path, metadata):
    tifffile.imwrite(tmp_path / "a.tif", CYX, metadata=metadata)
    with pytest.raises(AmbiguousAxes, match=r"a\.tif.*--axes CYX or --axes ZYX") as caught:
        open_image(tmp_path / "a.tif")
    channels, planes = (open_image(tmp_path / "a.tif", ReadOptions(axes=a)) for a in caught.value.candidates)
    np.testing.assert_array_equal(stored(channels), YXC)
    np.testing.assert_array_equal(stored(planes, 3)[..., 0], CYX[3])


def test_stack_written_page_by_page(tmp_path):
    for plane in CYX:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    np.testing.assert_array_equal(open_image(tmp_path / "a.tif", ReadOptions(axes="ZYX")).display()[0], CYX)


def test_long_unnamed_axis_is_planes(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((70, 80, 90), np.uint8))
    assert open_image(tmp_path / "a.tif").plane_shape == (70,)


def test_axes_pass_over_files_that_they_cannot_describe(tmp_path):
    tifffile.imwrite(tmp_path / "rgb.tif", YXC[..., :3], photometric="rgb")
    tifffile.imwrite(tmp_path / "flat.tif", CYX[0])
    for name, count in (("rgb", 3), ("flat", 1)):
        assert open_image(tmp_path / f"{name}.tif", ReadOptions(axes="zyx")).read().shape == (40, 52, count)
    with pytest.raises(RtmError, match="not valid"):
        open_image(tmp_path / "flat.tif", ReadOptions(axes="YY"))


def test_rgba_is_told_from_four_channels(tmp_path):
    rgba = np.dstack([YXC[..., :3], (CYX[3] > 50) * np.uint8(255)])
    tifffile.imwrite(tmp_path / "rgba.tif", rgba, photometric="rgb")
    tifffile.imwrite(tmp_path / "four.tif", rgba, photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(tmp_path / "bare.tif", YXC[..., :4].astype(np.uint16), photometric="rgb")
    np.testing.assert_array_equal(np.isnan(open_image(tmp_path / "rgba.tif").read()[..., 2]), CYX[3] <= 50)
    np.testing.assert_array_equal(stored(open_image(tmp_path / "four.tif")), rgba)
    np.testing.assert_array_equal(stored(open_image(tmp_path / "bare.tif")), YXC[..., :4])


FOURTH_CHANNELS = {
    "graded": CYX[3],
    "empty": np.zeros_like(CYX[3]),
    "a few saturated spots": (CYX[3] > 240) * np.uint8(255),
}
WRITERS = {
    "bare": {},
    "with axes": {"metadata": {"axes": "YXS"}},
    "plain": {"metadata": None},
    "ome": {"ome": True},
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("fourth", FOURTH_CHANNELS)
def test_a_data_channel_is_not_taken_for_opacity(tmp_path, fourth, writer):
    data = np.dstack([YXC[..., :3], FOURTH_CHANNELS[fourth]])
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", **WRITERS[writer])
    np.testing.assert_array_equal(stored(open_image(tmp_path / "a.tif")), data)
    forced = open_image(tmp_path / "a.tif", ReadOptions(axes="YXS")).read()
    np.testing.assert_array_equal(np.isnan(forced[..., 0]), data[..., 3] == 0)


@pytest.mark.parametrize(("fourth", "channels"), [("graded", 4), ("empty", 4), ("a few saturated spots", 3)])
def test_other_programs_opacity_may_hide_most_of_a_picture(tmp_path, fourth, channels):
    data = np.dstack([YXC[..., :3], FOURTH_CHANNELS[fourth]])
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", metadata=None, software="GDAL")
    assert len(open_image(tmp_path / "a.tif").channels) == channels


def test_three_channels_are_a_picture_unless_named(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", CYX[:3], photometric="minisblack", metadata={"axes": "CYX"})
    named = {"axes": "CYX", "Channel": {"Name": list(NAMES[:3])}}
    tifffile.imwrite(tmp_path / "b.ome.tif", CYX[:3], photometric="minisblack", metadata=named)
    assert open_image(tmp_path / "a.ome.tif").is_picture
    assert not open_image(tmp_path / "b.ome.tif").is_picture


def test_channels_are_chosen_by_name(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", CYX, metadata={"axes": "CYX", "Channel": {"Name": list(NAMES)}})
    source = open_image(tmp_path / "a.ome.tif", ReadOptions(channels=("Cy5", "DAPI")))
    assert open_image(source.path, ReadOptions(channels=("Cy5", "1"))).channels == source.channels
    np.testing.assert_array_equal(stored(source), YXC[..., [3, 0]])
    assert source.thumbnail(0, 26).shape == (20, 26, 3)
    with pytest.raises(RtmError, match=r"a\.ome\.tif has no channel 'RFP': it has DAPI, GFP"):
        open_image(tmp_path / "a.ome.tif", ReadOptions(channels=("RFP",)))


def test_grey_serves_any_chosen_colour(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", CYX[0])
    source = open_image(tmp_path / "a.tif", ReadOptions(channels=("red", "blue")))
    np.testing.assert_array_equal(stored(source), YXC[..., [0, 0]])


def test_slide_pyramid(tmp_path):
    slide = np.zeros((64, 4400, 3), np.uint8)
    slide[:, 2048:] = (200, 90, 160)
    options = {"photometric": "rgb", "compression": "zlib", "metadata": None}
    description = "Aperio Image FileWatcher v12\n4400x64 |AppMag = 20|MPP = 0.499"
    with tifffile.TiffWriter(tmp_path / "a.svs") as file:
        file.write(slide, tile=(64, 256), description=description, **options)
        file.write(slide[::16, ::16], description=description, **options)
        file.write(slide[::4, ::4], tile=(16, 256), description=description, **options)
    source = open_image(tmp_path / "a.svs")
    assert (source.shape, source.pixel_size, source.unit) == ((64, 4400), (0.499, 0.499), "µm")
    for level, step in zip(source.display(), (1, 4, 8), strict=True):
        np.testing.assert_array_equal(level, slide[::step, ::step])
    assert source.thumbnail(0, 200)[0, -1].tolist() == [200, 90, 160]
