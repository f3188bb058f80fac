"""The pixel size of a TIFF: from OME-XML, an instrument's own tag, or a resolution that is no mere dpi."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree import ElementTree

from rtm_core.images.formats import ome_tiff
from rtm_core.images.raster import Calibration
from rtm_core.images.units import MICROMETRES, unit_symbol

RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}
FINEST_PRINT = 4800
"""Dots per inch. No screen or printer claims more, and a microscope's pixels are finer."""
USUAL_DPI = (72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400, 600, 720, 1200, 2400)
"""What programs write when they know no pixel size. They are known again in centimetres, and in OME-XML."""
TESCAN_TAG = 50431


def calibration(tiff: Any, series: Any, description: dict[str, Any]) -> Calibration:
    if tiff.is_ome and (pixels := ome_tiff.first_pixels(tiff.ome_metadata)) is not None:
        lengths = [(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "µm")) for a in "YXZ"]
        if lengths[1][0]:
            found = Calibration.of(lengths[0], lengths[1], lengths[2])
            return Calibration() if _is_usual_dpi(found) else found
    for instrument in INSTRUMENTS:
        try:
            found = instrument(tiff, series)
        except (LookupError, TypeError, ValueError):  # not its file, or its tag lacks the size
            continue
        if found.pixel_size:
            return found
    return _resolution(series.keyframe, tiff.imagej_metadata or description)


def _resolution(page: Any, description: dict[str, Any]) -> Calibration:
    ratios = [page.tags.valueof(name, (0, 0)) for name in ("YResolution", "XResolution")]
    if not all(ratios[0]) or not all(ratios[1]):
        return Calibration()
    height, width = (length / count for count, length in ratios)
    tagged = RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit", 2))
    stated = unit_symbol(description.get("unit"))
    # ImageJ counts pixels per stated unit. Our own files count them per centimetre, as other programs expect.
    unit = stated if stated and tagged != "cm" else tagged
    found = Calibration.of(
        (height, description.get("yunit", unit)),
        (width, unit),
        (description.get("spacing"), description.get("zunit", stated)),
        into=stated or "µm",
    )
    if unit == "inch" and 1 / width <= FINEST_PRINT:
        return Calibration()
    # Dots per centimetre are often rounded to a whole number.
    rounded = unit == "cm" and 1 / width in (
        1,
        *(to(dpi / 2.54) for dpi in (72, 96, 300) for to in (int, round)),
    )
    if (stated or "cm") == "cm" and ((rounded and not stated) or _is_usual_dpi(found)):
        return Calibration()
    return found


def _is_usual_dpi(found: Calibration) -> bool:
    if not (found.pixel_size and found.unit):
        return False
    dpi = MICROMETRES["inch"] / (found.pixel_size[1] * MICROMETRES[found.unit])
    return any(abs(dpi / usual - 1) < 5e-4 for usual in USUAL_DPI)


def _sized(height: object, width: object, unit: str, depth: object = None, into: str = "µm") -> Calibration:
    return Calibration.of((height, unit), (width, unit), (depth, unit), into)


def _fei(tiff: Any, series: Any) -> Calibration:
    scan = tiff.fei_metadata["Scan"]
    return _sized(scan.get("PixelHeight"), scan["PixelWidth"], "m")


def _zeiss_sem(tiff: Any, series: Any) -> Calibration:
    """Older files give only the size on a screen 1,024 pixels wide, whatever the image's own width."""
    tags = tiff.sem_metadata
    if "ap_image_pixel_size" in tags:
        _, size, unit = tags["ap_image_pixel_size"]
    else:
        _, on_screen, unit = tags["ap_pixel_size"]
        size = on_screen * 1024 / series.keyframe.imagewidth
    return _sized(size, size, unit)


def _tescan(tiff: Any, series: Any) -> Calibration:
    text = bytes(series.keyframe.tags[TESCAN_TAG].value).decode("latin-1")
    sizes = dict(re.findall(r"PixelSize([XY])=([-+.\deE]+)", text))
    return _sized(sizes.get("Y"), sizes["X"], "m")


def _zeiss_lsm(tiff: Any, series: Any) -> Calibration:
    tags = tiff.lsm_metadata
    return _sized(tags["VoxelSizeY"], tags["VoxelSizeX"], "m", tags["VoxelSizeZ"])


def _olympus_sis(tiff: Any, series: Any) -> Calibration:
    """It writes 1 metre where it knows no size."""
    height, width = tiff.sis_metadata["pixelsizey"], tiff.sis_metadata["pixelsizex"]
    return Calibration() if width == 1 else _sized(height, width, "m")


def _metamorph(tiff: Any, series: Any) -> Calibration:
    if tiff.is_stk:
        tags = tiff.stk_metadata
        unit = tags["CalibrationUnits"] if tags.get("SpatialCalibration", 1) else ""
        return _sized(tags["YCalibration"], tags["XCalibration"], unit)
    tags = tiff.metaseries_metadata["PlaneInfo"]
    unit = tags["spatial-calibration-units"] if tags.get("spatial-calibration-state", True) else ""
    return _sized(tags["spatial-calibration-y"], tags["spatial-calibration-x"], unit)


def _aperio(tiff: Any, series: Any) -> Calibration:
    sizes = re.findall(r"MPP\s*=\s*([\d.]+)", series.keyframe.description) if tiff.is_svs else []
    return _sized(sizes[0], sizes[0], "µm")


def _leica_scn(tiff: Any, series: Any) -> Calibration:
    _, image = list(_leica_images(tiff))[tiff.series.index(series)]
    view, page = image.findall("{*}view")[0].attrib, series.keyframe
    return _sized(float(view["sizeY"]) / page.imagelength, float(view["sizeX"]) / page.imagewidth, "nm")


def _leica_images(tiff: Any) -> Iterator[tuple[ElementTree.Element, ElementTree.Element]]:
    """Each series' description, with that of its slide."""
    for slide in ElementTree.fromstring(tiff.scn_metadata).iterfind("{*}collection") if tiff.is_scn else ():
        yield from ((slide, image) for image in slide.iterfind("{*}image[{*}pixels]"))


def leica_scans(tiff: Any) -> list[int]:
    """The series of an SCN file but for the overview, which is the one whose view is the whole slide."""

    def is_overview(slide: ElementTree.Element, image: ElementTree.Element) -> bool:
        views = image.findall("{*}view")
        return any(all(view.get(side) == slide.get(side) for side in ("sizeX", "sizeY")) for view in views)

    return [number for number, pair in enumerate(_leica_images(tiff)) if not is_overview(*pair)] or [0]


INSTRUMENTS: tuple[Callable[[Any, Any], Calibration], ...] = (
    *(_fei, _zeiss_sem, _tescan, _zeiss_lsm, _olympus_sis),
    *(_metamorph, _aperio, _leica_scn),
)
