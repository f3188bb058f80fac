"""Huge files are read in parts, oversized ones are refused from their headers, and damaged ones are named."""

import gc
import json
import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from rtm_core.images.formats import pictures, tiff_pixels
from rtm_core.images.raster import UnreadableImage
from rtm_core.images.source import ReadOptions, open_image
from rtm_core.images.window import Window

TILE = np.random.default_rng(0).integers(0, 256, (512, 512), np.uint8)


def spy(module, name):
    return mock.patch.object(module, name, side_effect=getattr(module, name))


def test_huge_tiled_tiff_decodes_only_the_tiles_asked_for(tmp_path):
    tiles = (zlib.compress(TILE) if index == 41 else b"" for index in range(1600))
    tifffile.imwrite(
        tmp_path / "a.tif", tiles, shape=(20000, 20000), dtype="u1", tile=(512, 512), compression="zlib"
    )
    with spy(tiff_pixels, "decode_segment") as decode:
        source = open_image(tmp_path / "a.tif")
        assert source.display()[0].shape == (20000, 20000)
        assert not source.read(0, Window(1024, 0, 2048, 20000)).any()
        assert decode.call_count == 0
        np.testing.assert_allclose(
            source.read(0, Window(500, 500, 1024, 1024))[12:, 12:, 0] * 255, TILE, 1e-6
        )
        assert decode.call_count == 1


def test_huge_zarr_reads_only_the_chunks_asked_for(tmp_path):
    array = zarr.create_array(tmp_path / "a.zarr", shape=(20000, 20000), chunks=(512, 512), dtype="u1")
    array[512:1024, 512:1024] = array[:512, :512] = TILE
    (tmp_path / "a.zarr/c/0/0").write_bytes(b"spoiled")
    source = open_image(tmp_path / "a.zarr")
    np.testing.assert_allclose(source.read(0, Window(512, 512, 1024, 1024))[..., 0] * 255, TILE, 1e-6)
    with pytest.raises(UnreadableImage, match=r"a\.zarr is damaged"):
        source.read(0, Window(0, 0, 9, 9))


@pytest.mark.parametrize(
    ("suffix", "decoder"), [("png", (pictures, "_decode")), ("tif", (tiff_pixels, "decode_segment"))]
)
def test_untiled_file_is_decoded_once_for_all_windows(tmp_path, suffix, decoder):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(TILE).save(path, compression="tiff_lzw", strip_size=2**20)
    windows = list(Window.whole(TILE.shape).split(100))
    with spy(*decoder) as decode, ThreadPoolExecutor(4) as pool:
        source = open_image(path)
        for window, pixels in zip(windows, pool.map(lambda w: source.read(0, w), windows), strict=True):
            np.testing.assert_allclose(pixels[..., 0] * 255, TILE[window.slices], 1e-6)
    assert decode.call_count == 1
    Image.fromarray(TILE * 0).save(path, compression="tiff_lzw")
    assert not open_image(path).read(0, windows[0]).any()


def test_file_without_a_pyramid_gets_one(tmp_path):
    image = np.tile(TILE[:70], (1, 17))[:, :8301]
    tifffile.imwrite(tmp_path / "a.tif", image, tile=(64, 256))
    source = open_image(tmp_path / "a.tif")
    for level, step in zip(source.display(), (1, 2, 4, 8, 16), strict=True):
        np.testing.assert_array_equal(level, image[::step, ::step])
        np.testing.assert_array_equal(level[1:, 333:], image[::step, ::step][1:, 333:])
    assert source.thumbnail(0, 100).shape == (1, 100, 3)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sources_hold_no_pixels_and_no_files(tmp_path, suffix):
    psutil = pytest.importorskip("psutil")
    Image.fromarray(TILE // 64).save(tmp_path / f"first.{suffix}", compression="tiff_lzw")
    open_image(tmp_path / f"first.{suffix}").read()
    sources = []
    tracemalloc.start()
    for number in range(30):
        (path := tmp_path / f"{number}.{suffix}").write_bytes((tmp_path / f"first.{suffix}").read_bytes())
        sources.append(open_image(path))
        sources[-1].read()
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 8 * TILE.nbytes


def test_png_header_claiming_too_much(tmp_path):
    Image.fromarray(TILE[:8, :8]).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 100_000, 100_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(UnreadableImage, match=r"a\.png holds 100000 × 100000 pixels.*tiled TIFF"):
        open_image(tmp_path / "a.png")


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (16, 16)}])
@pytest.mark.parametrize("side", [3000, 2_000_000_000])
def test_tiff_header_claiming_too_much(tmp_path, options, side):
    tifffile.imwrite(tmp_path / "a.tif", TILE[:32, :32], metadata=None, **options)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[name].overwrite(side)
    with pytest.raises(UnreadableImage, match=r"a\.tif"):
        open_image(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("shape", "chunks", "message"),
    [
        ((1, 1, 10**6, 10**6), (1, 1, 512, 512), "pixels in a plane"),
        ((1, 5000, 9, 9), (1, 1, 9, 9), "5,000 channels"),
        ((10**7, 1, 9, 9), (1, 1, 9, 9), "planes"),
        ((1, 1, 10**5, 10**5), (1, 1, 10**5, 10**5), "in one piece"),
    ],
)
def test_zarr_header_claiming_too_much(tmp_path, shape, chunks, message):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group.create_array("0", shape=shape, chunks=chunks, dtype="u1")
    group.attrs["multiscales"] = [{"axes": list("zcyx"), "datasets": [{"path": "0"}]}]
    with pytest.raises(UnreadableImage, match=f"{message}; the limit is"):
        open_image(tmp_path / "a.zarr")


def test_zarr_stored_with_pickle_is_refused(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(9, 9), dtype="u1", zarr_format=2)
    header = tmp_path / "a.zarr" / ".zarray"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"filters": [{"id": "pickle"}]}))
    # Newer numcodecs warn about the codec or lack it, which refuses the file too.
    with pytest.raises(UnreadableImage, match=r"a\.zarr .*[Pp]ickle"):
        open_image(tmp_path / "a.zarr")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", "webp"])
@pytest.mark.parametrize("kept", [0, 6, 40, 3000])
def test_cut_files_are_named(tmp_path, suffix, kept):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(TILE[:128, :128]).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UnreadableImage, match=rf"a\.{suffix} is damaged"):
        open_image(path).read()


@pytest.mark.parametrize(
    "options",
    [{}, {"imagej": True}, {"ome": True}, {"compression": "zlib"}, {"compression": "zlib", "metadata": None}],
)
@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_cut_stack_does_not_pass_for_a_shorter_one(tmp_path, options, share):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, TILE.reshape(16, 128, 128), **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UnreadableImage, match=r"a\.tif is damaged"):
        open_image(path, ReadOptions(axes="ZYX"))


def test_missing_file_is_named(tmp_path):
    with pytest.raises(UnreadableImage, match=r"a\.png is missing"):
        open_image(tmp_path / "a.png")
