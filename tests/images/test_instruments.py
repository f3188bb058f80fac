"""The formats of microscopes and scanners: their pixels, axes, channel names and pixel size."""

import json
import pickle
import subprocess
import sys

import h5py
import imagecodecs
import mrcfile
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import uid

from instruments import stored, write_czi, write_dicom, write_lif, write_nd2
from rtm_core.images import UnreadableImage, Window, list_images, open_image

DATA = np.random.default_rng(0).integers(0, 4096, (2, 3, 20, 26, 2), np.uint16)
"""Positions, planes, rows, columns and channels."""
STACK = DATA[0, ..., 0]
RGB = np.random.default_rng(1).integers(0, 256, (20, 26, 3), np.uint8)
assert_equal = np.testing.assert_array_equal


def opened(path):
    return {name: open_image(location) for name, location in list_images(path).images.items()}


@pytest.mark.parametrize("compression", [0, 4, 5, 6])
def test_czi_scenes(tmp_path, compression):
    blocks = [
        (DATA[s, z, ..., c], {"X": 900 * s - 50, "C": c, "Z": z, "S": s}) for s, z, c in np.ndindex(2, 3, 2)
    ]
    metres = {"X": 5e-7, "Y": 5e-7, "Z": 2e-6}
    write_czi(tmp_path / "a.czi", blocks, ["DAPI", "GFP"], metres, compression, scenes=["P1", "P2"])
    sources = opened(tmp_path)
    assert list(sources) == ["a/P1", "a/P2"]
    for source, expected in zip(sources.values(), DATA, strict=True):
        assert (source.plane_axes, source.channels) == ("Z", ("DAPI", "GFP"))
        assert str(source.size) == "0.5 × 0.5 × 2 µm"
        assert_equal(stored(pickle.loads(pickle.dumps(source))), expected)


@pytest.mark.parametrize("compression", [0, 4, 5])
def test_czi_mosaic_with_a_gap_and_a_pyramid(tmp_path, compression):
    whole = np.zeros((40, 48, 3), np.uint8)
    whole[:20, :26], whole[:20, 22:], whole[20:, :26] = RGB, RGB[::-1], RGB
    corners = [(0, 22), (0, 0), (20, 0)]
    tiles = [RGB[::-1], RGB, RGB]
    blocks = [(t, {"Y": y, "X": x, "M": m}) for t, (y, x), m in zip(tiles, corners, (1, 0, 2), strict=True)]
    source = open_image(
        write_czi(tmp_path / "a.czi", [*blocks, (whole[::2, ::2], {}, 2)], [], None, compression)
    )
    assert source.is_picture and source.size is None and source.stored.shapes == [(40, 48), (20, 24)]
    expected = whole / 255
    expected[20:, 26:] = np.nan
    np.testing.assert_allclose(source.read(), expected, atol=1e-6)
    assert_equal(source.stored.read(0, Window(0, 0, 20, 24), 1)[..., :3], whole[::2, ::2])


@pytest.mark.parametrize("compressed", [False, True])
def test_nd2_positions(tmp_path, compressed):
    write_nd2(tmp_path / "a.nd2", DATA, ["DAPI", "GFP"], 0.25, 3.0, ["left", "right"], compressed)
    sources = opened(tmp_path)
    assert list(sources) == ["a/left", "a/right"]
    for source, expected in zip(sources.values(), DATA, strict=True):
        assert (source.channels, str(source.size)) == (("DAPI", "GFP"), "0.25 × 0.25 × 3 µm")
        assert_equal(stored(source), expected)


def test_nd2_colour_that_was_not_calibrated(tmp_path):
    source = open_image(write_nd2(tmp_path / "a.nd2", RGB[None, None, ..., ::-1].copy(), ["camera"]))
    assert source.is_picture and source.size is None
    assert_equal(stored(source)[0], RGB)


def test_lif_series_tiles_and_colour(tmp_path):
    series = {
        "stack": (DATA[0].transpose(0, 3, 1, 2), "ZCYX"),
        "side": (STACK[0], "ZX"),
        "scan": (STACK[:2], "MYX"),
        "photo": (RGB[..., ::-1], "YXS"),
    }
    sources = opened(write_lif(tmp_path / "a.lif", series))
    assert list(sources) == ["a/stack", "a/side", "a/scan tile 1", "a/scan tile 2", "a/photo"]
    stack, side, _, tile, photo = sources.values()
    assert (stack.channels, str(stack.size)) == (("Green", "Gray"), "0.1 × 0.1 × 0.1 µm")
    assert_equal(stored(stack), DATA[0])
    assert_equal(stored(side)[0, ..., 0], STACK[0])
    assert_equal(stored(tile)[0, ..., 0], STACK[1])
    assert_equal(stored(photo)[0], RGB)


@pytest.mark.parametrize("name", ["a.mrc", "a.rec", "a.map.gz"])
@pytest.mark.parametrize("dtype", ["<i2", ">f4"])
def test_mrc(tmp_path, name, dtype):
    with mrcfile.new(tmp_path / name, STACK.astype(dtype), "gzip" if name.endswith("gz") else None) as file:
        file.voxel_size = (2.5, 3, 4)
    (tmp_path / "notes.map").write_text("a map of another kind")
    [(name, source)] = opened(tmp_path).items()
    assert (name, source.plane_axes, str(source.size)) == ("a", "Z", "2.5 × 3 × 4 Å")
    assert_equal(stored(source)[..., 0], STACK)


def test_mrc_of_imod_bytes_and_no_size(tmp_path):
    with mrcfile.new(tmp_path / "a.mrc", RGB[..., 0].view(np.int8)) as file:
        file.voxel_size = 1
    with (tmp_path / "a.mrc").open("r+b") as file:
        file.seek(152)
        file.write(b"IMOD")
    source = open_image(tmp_path / "a.mrc")
    assert source.size is None
    assert_equal(stored(source)[0, ..., 0], RGB[..., 0])


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize(("unit", "size"), [("mm", "0.5 × 0.8 × 3 mm"), ("unknown", "None")])
def test_nifti(tmp_path, name, unit, size):
    image = nibabel.Nifti1Image(DATA[..., 0].T, np.diag([0.5, 0.8, 3, 1]))
    image.header.set_xyzt_units(unit)
    image.header.set_slope_inter(2, -10)
    nibabel.save(image, tmp_path / name)
    source = opened(tmp_path)["a"]
    assert (source.plane_axes, source.plane_shape, str(source.size)) == ("TZ", (2, 3), size)
    assert_equal(stored(source).reshape(DATA.shape[:4]), DATA[..., 0] * 2.0 - 10)


def test_hdf5_datasets(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        tags = json.dumps({"axes": [{"key": key} for key in "czyx"]})
        file.create_dataset("ilastik", data=DATA[0].transpose(3, 0, 1, 2), chunks=True).attrs["axistags"] = (
            tags
        )
        file.create_dataset("t0/fiji", data=STACK, compression="gzip").attrs["element_size_um"] = (
            2,
            0.5,
            0.25,
        )
        file["labels"], file["table"], file["note"] = STACK, np.zeros((30, 3)), "text"
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/data")
    sources = opened(tmp_path)
    assert list(sources) == ["a/ilastik", "a/t0_fiji"]
    assert "a.h5 (labels), a.h5 (table)" in list_images(tmp_path).notes[0]
    assert_equal(stored(sources["a/ilastik"]), DATA[0])
    assert_equal(stored(sources["a/t0_fiji"])[..., 0], STACK)
    assert str(sources["a/t0_fiji"].size) == "0.25 × 0.5 × 2 µm"


@pytest.mark.parametrize(("other", "message"), [("gone.h5", "missing"), ("//host/a.h5", "not followed")])
def test_hdf5_with_its_pixels_elsewhere(tmp_path, other, message):
    layout = h5py.VirtualLayout((20, 26), "u2")
    layout[:] = h5py.VirtualSource(other, "data", (20, 26))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    with pytest.raises(UnreadableImage, match=message):
        open_image(tmp_path / "a.h5")


@pytest.mark.parametrize(
    "pixels", [RGB, STACK[0], RGB * np.uint16(257), np.tile(RGB, (60, 50, 1))], ids=range(4)
)
@pytest.mark.parametrize("suffix", ["jp2", "j2k"])
def test_jpeg_2000(tmp_path, pixels, suffix):
    (tmp_path / f"a.{suffix}").write_bytes(imagecodecs.jpeg2k_encode(pixels, codecformat=suffix))
    source = opened(tmp_path)["a"]
    assert source.is_picture and source.size is None
    assert_equal(stored(source)[0], np.atleast_3d(pixels))
    assert max(source.thumbnail(0, 16).shape) == 16


def slices(folder, series="1.2.3", **attributes):
    """Their names and numbers run against their places, and they have no suffix."""
    for plane, name in enumerate(["IM2", "IM10", "IM1"]):
        write_dicom(
            folder / f"{name}{series[-1]}",
            STACK[plane],
            SeriesInstanceUID=series,
            InstanceNumber=9 - plane,
            ImagePositionPatient=[0, 0, 2.5 * plane],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=[0.5, 0.75],
            SliceThickness=5,
            RescaleSlope=plane + 1,
            RescaleIntercept=-1024,
            **attributes,
        )


def test_a_dicom_series_is_one_stack(tmp_path):
    slices(tmp_path / "chest")
    slices(tmp_path / "head", SeriesNumber=1, SeriesDescription="plain")
    slices(tmp_path / "head", "1.2.4", SeriesNumber=2, SeriesDescription="w/ contrast")
    (tmp_path / "DICOMDIR").touch()
    sources = opened(tmp_path)
    assert list(sources) == ["chest", "head/1 plain", "head/2 w_ contrast"]
    assert list(opened(tmp_path / "chest")) == ["chest"]
    for source in sources.values():
        assert (source.plane_axes, str(source.size)) == ("Z", "0.75 × 0.5 × 2.5 mm")
        assert_equal(stored(source)[..., 0], STACK * np.reshape([1, 2, 3], (3, 1, 1)) - 1024.0)


def test_dicom_forms(tmp_path):
    film = open_image(write_dicom(tmp_path / "a.dcm", np.stack([RGB, RGB[::-1]]), "RGB", FrameTime=40))
    assert film.plane_axes == "T"
    assert_equal(stored(film), [RGB, RGB[::-1]])
    negative = open_image(write_dicom(tmp_path / "b.dcm", RGB[..., 0], "MONOCHROME1"))
    assert_equal(stored(negative)[0, ..., 0], 255 - RGB[..., 0])
    padded = STACK[0].astype(np.int16)
    padded[:4] = -2000
    source = open_image(
        write_dicom(tmp_path / "c.dcm", padded, PixelPaddingValue=-2000, RescaleIntercept=-24)
    )
    assert_equal(np.isnan(source.read()[..., 0]), padded == -2000)


def test_x_rays_of_one_series_stay_apart(tmp_path):
    for name in "ab":
        write_dicom(tmp_path / f"{name}.dcm", STACK[0], SeriesInstanceUID="1.2", Modality="DX")
    assert list(opened(tmp_path)) == ["a", "b"]


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLosslessSV1, imagecodecs.ljpeg_encode),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (
            uid.JPEG2000Lossless,
            lambda pixels: imagecodecs.jpeg2k_encode(pixels.view("i2"), codecformat="j2k"),
        ),
    ],
    ids=range(3),
)
def test_compressed_dicom(tmp_path, syntax, encode):
    signed = STACK[0].astype(np.int16) - 1000
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", signed))
    dataset.PixelData = pydicom.encaps.encapsulate([bytes(encode(signed.view(np.uint16)))])
    dataset["PixelData"].VR, dataset.file_meta.TransferSyntaxUID = "OB", syntax
    dataset.save_as(tmp_path / "a.dcm")
    assert_equal(stored(open_image(tmp_path / "a.dcm"))[0, ..., 0], signed)


def write_hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", **options)


WRITERS = {
    "a.czi": lambda path: write_czi(path, [(STACK[0], {})]),
    "a.nd2": lambda path: write_nd2(path, DATA, ["a", "b"]),
    "a.lif": lambda path: write_lif(path, {"a": (DATA[0].transpose(0, 3, 1, 2), "ZCYX")}),
    "a.mrc": lambda path: mrcfile.write(path, STACK),
    "a.nii": lambda path: nibabel.save(nibabel.Nifti1Image(STACK, np.eye(4)), path),
    "a.dcm": lambda path: write_dicom(path, STACK),
    "a.h5": lambda path: write_hdf5(path, data=STACK[0]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_damaged(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(UnreadableImage, match=f"{name} is damaged"):
        stored(open_image(path))


def test_limits_are_checked_in_the_header(tmp_path):
    write_hdf5(tmp_path / "a.h5", shape=(200_000, 99, 99), dtype="u1", chunks=(1, 99, 99))
    write_hdf5(tmp_path / "b.h5", shape=(20_000, 20_000), dtype="u1", chunks=(20_000, 20_000))
    write_dicom(tmp_path / "c.dcm", STACK, NumberOfFrames=2**30)
    write_dicom(tmp_path / "d.dcm", STACK[0], Rows=60_000, Columns=60_000)
    write_czi(tmp_path / "e.czi", [(STACK[0], {}), (STACK[0], {"X": 2**30, "Y": 2**30})])
    for path in tmp_path.iterdir():
        with pytest.raises(UnreadableImage, match="the limit is"):
            open_image(path)


def test_without_its_reader_a_file_names_the_extra(tmp_path):
    for name, write in WRITERS.items():
        write(tmp_path / name)
    code = (
        "import sys; from rtm_core.images import list_images, open_image, raster\n"
        "sys.modules.update(dict.fromkeys(raster.OPTIONAL_READERS))\n"
        "print(*list_images(sys.argv[1]).problems.values(), sep='\\n')"
    )
    lines = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).splitlines()
    assert len(lines) == len(WRITERS) and all("rtm-napari[formats]" in line for line in lines)
