"""The same picture reads the same from every format and pixel form."""

import pickle
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from rtm_core.images.source import ReadOptions, open_image
from rtm_core.images.window import Window

RGB = np.random.default_rng(0).integers(0, 256, (48, 70, 3), np.uint8)
GREY = RGB[..., 0]
SMOOTH = np.stack(np.broadcast_arrays(*np.ogrid[40:136:2, 30:170:2], 90), -1).astype(np.uint8)
PART = Window(5, 17, 41, 66)


def assert_reads(path, expected, within=0.01):
    source = open_image(path)
    expected = np.atleast_3d(expected)
    assert source.is_picture
    assert source.shape == expected.shape[:2]
    assert source.read().dtype == np.float32
    np.testing.assert_allclose(source.read() * 255, expected, atol=within)
    np.testing.assert_array_equal(source.read(0, PART), source.read()[PART.slices])


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "webp", "ppm"])
def test_lossless_formats(tmp_path, suffix):
    Image.fromarray(RGB).save(tmp_path / f"a.{suffix}", lossless=True)
    assert_reads(tmp_path / f"a.{suffix}", RGB)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg(tmp_path, mode):
    Image.fromarray(SMOOTH).convert(mode).save(tmp_path / "a.jpg", quality=98)
    assert_reads(tmp_path / "a.jpg", SMOOTH, within=5)


def test_content_decides_the_format(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jpg", "PNG")
    assert_reads(tmp_path / "a.jpg", RGB)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [(mode, suffix) for mode in ("L", "LA", "RGBA", "P", "1") for suffix in ("png", "tif")]
    + [("CMYK", "tif"), ("P", "bmp"), ("1", "bmp"), ("P", "gif")],
)
def test_pixel_forms(tmp_path, mode, suffix):
    picture = Image.fromarray(RGB).convert(mode)
    picture.save(tmp_path / f"a.{suffix}")
    assert_reads(tmp_path / f"a.{suffix}", picture.convert("L" if mode in ("L", "LA", "1") else "RGB"))


def test_ycbcr_tiff(tmp_path):
    Image.fromarray(SMOOTH).convert("YCbCr").save(tmp_path / "a.tif")
    assert_reads(tmp_path / "a.tif", SMOOTH, within=3)


@pytest.mark.parametrize("picture", [GREY, RGB])
@pytest.mark.parametrize("factor", [16, 257])
def test_sixteen_bit_png(tmp_path, picture, factor):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(picture.astype(np.uint16) * factor))
    assert_reads(tmp_path / "a.png", picture)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"tile": (16, 32)},
        {"tile": (32, 16), "compression": "zstd"},
        {"rowsperstrip": 7, "compression": "lzw", "predictor": True},
        {"compression": "zlib", "ome": True},
        {"imagej": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("planar", [False, True])
def test_tiff_layouts(tmp_path, options, planar):
    data = RGB if "imagej" in options else RGB.astype(np.uint16) * 257
    planar = planar and "imagej" not in options
    layout = {"photometric": "rgb", "planarconfig": "separate" if planar else "contig"}
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(data, -1, 0) if planar else data, **layout, **options)
    assert_reads(tmp_path / "a.tif", RGB)


def test_jpeg_compressed_tiff(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", SMOOTH, tile=(32, 32), compression="jpeg", compressionargs={"level": 98}
    )
    assert_reads(tmp_path / "a.tif", tifffile.imread(tmp_path / "a.tif"))


def test_inverted_and_low_depth_tiffs(tmp_path):
    tifffile.imwrite(tmp_path / "white.tif", 255 - GREY, photometric="miniswhite")
    assert_reads(tmp_path / "white.tif", GREY)
    tifffile.imwrite(tmp_path / "bool.tif", GREY > 99)
    assert_reads(tmp_path / "bool.tif", (GREY > 99) * 255)
    tifffile.imwrite(tmp_path / "four.tif", GREY >> 4, bitspersample=4)
    assert_reads(tmp_path / "four.tif", (GREY >> 4) * 17)
    tifffile.imwrite(tmp_path / "twelve.tif", GREY.astype(np.uint16) * 16, bitspersample=12)
    assert_reads(tmp_path / "twelve.tif", GREY)


def test_imagej_lookup_table_is_not_colour(tmp_path):
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", GREY, imagej=True, colormap=green)
    assert_reads(tmp_path / "a.tif", GREY)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_exif_rotation(tmp_path, orientation, suffix):
    path, picture = tmp_path / f"a.{suffix}", Image.fromarray(SMOOTH[:, :68].repeat(2, 0))
    picture.getexif()[274] = orientation
    picture.save(path, exif=picture.getexif(), lossless=True, **({"quality": 98} if suffix == "jpg" else {}))
    upright = np.asarray(ImageOps.exif_transpose(picture))
    assert_reads(path, upright, within=5)
    np.testing.assert_allclose(open_image(path).display()[0], upright, atol=5)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_only_full_transparency_is_no_data(tmp_path, suffix):
    alpha = np.full(GREY.shape, 255, np.uint8)
    alpha[:10], alpha[10:20] = 0, 128
    Image.fromarray(np.dstack([RGB, alpha])).save(tmp_path / f"a.{suffix}", lossless=True)
    assert_reads(tmp_path / f"a.{suffix}", np.where(alpha[..., None] == 0, np.nan, RGB))


def test_spoiled_exif_is_passed_over(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert_reads(tmp_path / "a.png", RGB)


def test_transparent_palette_entry_is_no_data(tmp_path):
    picture = Image.fromarray(RGB).quantize(8)
    picture.save(tmp_path / "a.png", transparency=3)
    np.testing.assert_array_equal(
        np.isnan(open_image(tmp_path / "a.png").read()[..., 0]), np.array(picture) == 3
    )


def test_nan_infinity_and_gdal_marker_are_no_data(tmp_path):
    data = RGB.astype(np.float32)
    data[0, 0, 1], data[1, 1, 2], data[20:30] = np.nan, np.inf, -9999
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", extratags=[(42113, "s", 0, "-9999", True)])
    expected = RGB.astype(float)
    expected[0, 0] = expected[1, 1] = expected[20:30] = np.nan
    assert_reads(tmp_path / "a.tif", expected)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (1, 1, 3), (3, 3, 3)])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_tiny_images(tmp_path, shape, suffix):
    Image.fromarray(np.full(shape, 51, np.uint8)).save(tmp_path / f"a.{suffix}", compression="tiff_lzw")
    source = open_image(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(source.read(), np.full((*shape, 1)[:3], 0.2))
    np.testing.assert_array_equal(source.thumbnail(0, 16), np.full((*shape[:2], 3), 51))


def test_sources_can_be_sent_to_workers(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    source = open_image(tmp_path / "a.png")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(source)).read(), source.read())


def test_pictures_need_no_heavy_module(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    code = (
        "import sys; from rtm_core.images import source, writing; import rtm_core.annotations.masks;"
        "source.open_image(sys.argv[1]).read();"
        "print({'tifffile', 'zarr', 'imagecodecs', 'pandas', 'scipy', 'cv2', 'dask'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.png"], text=True).strip()
        == "set()"
    )


def test_plain_files_load_no_other_reader(tmp_path):
    for suffix in ("png", "jpg", "tif"):
        Image.fromarray(RGB).save(tmp_path / f"a.{suffix}")
    code = (
        "import sys; from rtm_core.images import list_images, open_image, raster;"
        "[open_image(each).read() for each in list_images(sys.argv[1]).images.values()];"
        "print({'rasterio', *raster.OPTIONAL_READERS} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).strip() == "set()"


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("rows", [1, 2])
def test_subsampled_ycbcr(tmp_path, rows, orientation):
    ycc = np.asarray(Image.fromarray(SMOOTH).convert("YCbCr"))
    luma = ycc[..., 0].reshape(48 // rows, rows, 35, 2).transpose(0, 2, 1, 3).reshape(48 // rows, 35, -1)
    units = np.dstack([luma, ycc[::rows, ::2, 1:]]).tobytes()
    tags = {
        256: 70,
        257: 48,
        258: 8,
        259: 1,
        262: 6,
        273: 8,
        274: orientation,
        277: 3,
        278: 48,
        279: len(units),
    }
    entries = [struct.pack("<HHII", code, 3, 1, value) for code, value in tags.items()]
    entries.append(struct.pack("<HHIHH", 530, 3, 2, 2, rows))
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    (tmp_path / "a.tif").write_bytes(b"II*\0" + struct.pack("<I", 8 + len(units)) + units + directory)
    picture = Image.fromarray(SMOOTH)
    picture.getexif()[274] = orientation
    source, upright = open_image(tmp_path / "a.tif"), ImageOps.exif_transpose(picture)
    np.testing.assert_allclose(source.read() * 255, upright, atol=5)


def test_imagej_inverting_lookup_table_is_not_data(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", GREY, photometric="miniswhite", description="ImageJ=1.53t\n", metadata=None
    )
    assert_reads(tmp_path / "a.tif", GREY)
    as_before = open_image(tmp_path / "a.tif", ReadOptions(inverted_luts=True))
    np.testing.assert_allclose(as_before.read()[..., 0] * 255, 255 - GREY, atol=0.01)


@pytest.mark.parametrize(("depth", "samples"), [(1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
def test_a_transparent_value_at_any_depth(tmp_path, depth, samples):
    levels = RGB[..., :samples].astype(np.uint32) >> max(8 - depth, 0)
    levels[:9] = 1
    values = levels * (257 if depth == 16 else 1)
    bits = (values[..., None] >> np.arange(depth)[::-1] & 1).reshape(48, -1)
    chunks = {
        b"IHDR": struct.pack(">IIBBxxx", 70, 48, depth, samples - 1),
        b"tRNS": values[0, 0].astype(">u2").tobytes(),
        b"IDAT": zlib.compress(np.pad(np.packbits(bits, 1), ((0, 0), (1, 0))).tobytes()),
        b"IEND": b"",
    }
    content = (
        struct.pack(">I", len(d)) + n + d + struct.pack(">I", zlib.crc32(n + d)) for n, d in chunks.items()
    )
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(content))
    shown = levels * (255 / (2 ** min(depth, 8) - 1))
    assert_reads(tmp_path / "a.png", np.where((levels == 1).all(-1, keepdims=True), np.nan, shown))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("kind", ["minisblack", "miniswhite", "rgb", "separated"])
def test_tiff_opacity_beside_any_colours(tmp_path, kind, dtype):
    samples = {
        "minisblack": GREY,
        "miniswhite": 255 - GREY,
        "rgb": RGB,
        "separated": np.dstack([255 - RGB, 0 * GREY]),
    }
    alpha = np.where(np.arange(48)[:, None] < 9, 0, np.full_like(GREY, 255))
    data = np.dstack([samples[kind], alpha]).astype(dtype) * np.array(1 if dtype == "u1" else 257, dtype)
    tifffile.imwrite(tmp_path / "a.tif", data, photometric=kind, extrasamples=["unassalpha"])
    expected = np.atleast_3d(GREY if kind.startswith("minis") else RGB)
    assert_reads(tmp_path / "a.tif", np.where(alpha[..., None] == 0, np.nan, expected))


def test_the_last_of_four_probabilities_is_not_opacity(tmp_path):
    maps = np.eye(4, dtype=np.float32)[np.minimum(GREY // 20, 3)]
    tifffile.imwrite(tmp_path / "a.tif", maps, photometric="rgb")
    np.testing.assert_array_equal(open_image(tmp_path / "a.tif").read(), maps)


def test_sixteen_bit_pgm(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 70 48 65535\n" + (GREY * np.uint16(257)).astype(">u2").tobytes())
    assert_reads(tmp_path / "a.pgm", GREY)
