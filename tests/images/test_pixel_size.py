"""What counts as a pixel size, in files and as typed."""

import numpy as np
import pytest
import tifffile

from rtm_core import RtmError
from rtm_core.images import PixelSize, ReadOptions, open_image

PIXELS = np.zeros((20, 512), np.uint8)
SCREEN = {"resolution": (64, 64), "resolutionunit": "inch", "metadata": None}
ZEISS = "0\r\n0\r\nAP_PIXEL_SIZE\r\nPixel Size = 10.5 nm\r\n"
METAMORPH = "".join(
    f'<prop id="spatial-calibration-{name}" type="{kind}" value="{value}"/>'
    for name, kind, value in [("x", "float", 0.65), ("y", "float", 0.65), ("units", "string", "um")]
)


def tag(code, text):
    return SCREEN | {"extratags": [(code, "s" if isinstance(text, str) else "B", len(text), text, True)]}


def imagej(dots, **metadata):
    return {"imagej": True, "resolution": (dots, dots), "metadata": metadata}


@pytest.mark.parametrize(
    ("options", "size"),
    [
        *[({"resolution": (dpi, dpi), "resolutionunit": "inch"}, None) for dpi in (1, 64, 150, 300, 1200)],
        *[({"resolution": (n, n), "resolutionunit": "centimeter"}, None) for n in (1, 28.35, 37, 118.11)],
        ({"resolution": (3, 3), "resolutionunit": "none"}, None),
        ({"resolution": (50_800, 50_800), "resolutionunit": "inch"}, "0.5 µm"),
        ({"resolution": (100, 100), "resolutionunit": "centimeter"}, "100 µm"),
        (imagej(300, unit="inch"), None),
        *[(imagej(2, unit=unit), None) for unit in ("pixel", "a.u.", "unit", "-")],
        (imagej(2, unit="microns"), "0.5 µm"),
        ({"ome": True, "metadata": {"PhysicalSizeX": 352.7778}}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 1, "PhysicalSizeXUnit": "reference frame"}}, None),
        (tag(34682, "[Scan]\r\nPixelWidth=2e-006\r\nPixelHeight=3e-006\r\n"), "2 × 3 µm"),
        (tag(34682, "[User]\r\nUser=x\r\n"), None),
        (tag(34118, ZEISS), "0.021 µm"),
        (tag(34118, f"{ZEISS}AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 1.5 um\r\n"), "1.5 µm"),
        (tag(50431, b"\0\xffPixelSizeX=1.5e-8\nPixelSizeY=1.5e-8\n"), "0.015 µm"),
        (
            SCREEN
            | {
                "software": "MetaSeries",
                "description": f"<MetaData><PlaneInfo>{METAMORPH}</PlaneInfo></MetaData>",
            },
            "0.65 µm",
        ),
    ],
)
def test_tiff_tags(tmp_path, options, size):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, **options)
    source = open_image(tmp_path / "a.tif")
    assert (source.size and str(source.size)) == size
    assert (source.pixel_size is None) == (source.unit is None) == (source.pixel_areas(0, 0) is None)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *[
            (text, "0.5 µm")
            for text in ("0.5um", " 0,5 µm ", ".5 μm/px", "5e-1 Microns per pixel", "0.5\xa0UM")
        ],
        ("0,325 um", "0.325 µm"),
        ("30 cm", "30 cm"),
        ("1.2 Å", "1.2 Å"),
        ("2x3nm", "2 × 3 nm"),
        ("100 nm × 100 nm × 0.3 µm", "100 × 100 × 300 nm"),
    ],
)
def test_typed_sizes(text, size):
    assert str(PixelSize.parse(text)) == size == str(PixelSize.parse(size))


@pytest.mark.parametrize(
    "text", ["", "0.5", "0 um", "-1 um", "um", "2 px", "1x2x3x4um", "nan um", "1e999 m", "1,234 nm"]
)
def test_typing_mistakes(text):
    with pytest.raises(RtmError, match="pixel size"):
        PixelSize.parse(text)


def test_a_given_size_keeps_the_files_spacing(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.stack([PIXELS] * 2),
        **imagej(2, unit="um", spacing=300, zunit="nm", axes="ZYX"),
    )
    assert str(open_image(tmp_path / "a.tif").size) == "0.5 × 0.5 × 0.3 µm"
    source = open_image(tmp_path / "a.tif", ReadOptions(pixel_size=PixelSize.parse("20x30nm")))
    assert (source.pixel_size, source.unit, source.calibration.plane_spacing) == ((30, 20), "nm", 300)
    assert source.pixel_areas([[0], [1]], [0, 1, 2]).tolist() == [[600] * 3] * 2
