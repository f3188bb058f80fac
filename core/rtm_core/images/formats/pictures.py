"""PNG, JPEG, BMP, WebP, GIF and Netpbm: formats that are decoded whole."""

import struct
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from rtm_core.arrays import Array
from rtm_core.images.decoded import recent, stamp
from rtm_core.images.formats.sidecars import with_geography
from rtm_core.images.location import Location
from rtm_core.images.raster import Box, Raster, UnreadableImage, check_decodable, whole_box

SIGNATURES = {b"\x89PNG": "Png", b"\xff\xd8\xff": "Jpeg", b"BM": "Bmp", b"RIFF": "WebP", b"GIF8": "Gif"}
SIGNATURES |= {b"P%d" % number: "Ppm" for number in range(1, 7)}
ORIENTATION_TAG = 274


def read_header(location: Location, indices: bool) -> Raster:
    """With `indices`, a palette image gives its indices rather than its colours."""
    raster = with_geography(_raster(location.path, indices), location)
    # GDAL takes a transparent value for no data, in stored numbers. Here it is opacity already.
    return replace(raster, no_data=()) if raster.alpha else raster


def _raster(path: Path, indices: bool) -> Raster:
    with path.open("rb") as file:
        signature = file.read(4)
    kind = next((kind for start, kind in SIGNATURES.items() if signature.startswith(start)), None)
    if kind is None:
        raise UnreadableImage(f"{path} is damaged, or in a format that is not read. Replace or convert it.")
    with _open(path, kind) as image:
        check_decodable(path, (image.height, image.width))
        mode = _mode(image, indices)
        wide = kind == "Png" and ";16" in str(image.tile[0].args)
        if kind == "Ppm" and image.mode == "I":
            wide, mode = True, "I"
        shape = (image.height, image.width, Image.getmodebands(mode))
        by_libpng = kind == "Png" and (wide or (image.mode in ("1", "L") and image.has_transparency_data))
        decode = partial(_decode_png, path, shape) if by_libpng else partial(_decode, path, kind, mode)

        def read(level: int, box: Box) -> Array:
            if box == whole_box(shape):
                return decode()
            return recent((stamp(path), mode), decode)[box]

        return Raster(
            path,
            (shape,),
            "YXS",
            np.dtype(np.uint16 if wide else np.uint8),
            read,
            alpha=mode.endswith("A"),
            palette=image.palette.getdata()[1] if mode == "P" and kind == "Png" and image.palette else None,
            orientation=_orientation(image),
            lossy=kind == "Jpeg",
        )


def _open(path: Path, kind: str) -> ImageFile:
    """Not `Image.open`, whose process-wide size limit lies below ours."""
    return getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")(path)


def _orientation(image: Image.Image) -> int:
    try:
        # PNG's own getexif decodes all the pixels to look behind them.
        return Image.Image.getexif(image).get(ORIENTATION_TAG, 1)
    except (SyntaxError, ValueError, struct.error):  # viewers show a picture with spoiled EXIF as stored
        return 1


def _mode(image: Image.Image, indices: bool) -> str:
    if indices and image.mode == "P":
        return "P"
    base = "L" if image.mode in ("1", "L", "LA", "I", "I;16") else "RGB"
    return base + "A" if image.has_transparency_data else base


def _decode(path: Path, kind: str, mode: str) -> Array:
    with _open(path, kind) as image:
        converted = image if image.mode == mode else image.convert(mode)
        return np.atleast_3d(np.asarray(converted, np.uint16 if mode == "I" else np.uint8))


def _decode_png(path: Path, shape: tuple[int, int, int]) -> Array:
    """Pillow keeps only the high byte of 16-bit colour, and misses a transparent grey below 8 bits."""
    from imagecodecs import png_decode

    pixels = np.atleast_3d(png_decode(path.read_bytes()))
    return pixels[..., [0, 0, 0, 1]] if (pixels.shape[2], shape[2]) == (2, 4) else pixels
