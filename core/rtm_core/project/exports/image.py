"""The export of one image: the step that threads and cluster workers run."""

import math
import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.raster import UnreadableImage
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.images.writing import Reader, write_mask
from rtm_core.progress import Progress, silent
from rtm_core.project.exports.destination import image_files
from rtm_core.project.exports.overlays import overlay_reader
from rtm_core.project.exports.prediction import Prediction
from rtm_core.project.exports.records import ImageResult, Records
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.storage.blobs import digest

OBJECT = np.dtype(
    [(field, np.int64) for field in ("plane", "id", "pixels")]
    + [(field, np.float64) for field in ("x", "y")]
    + [(field, np.int64) for field in ("left", "top", "width", "height")]
)


def export_image(
    segmenter: Segmenter, name: str, out: Path, settings: ExportSettings, progress: Progress = silent
) -> ImageResult:
    """Write one image's files, unless an interrupted export already did. A damaged image is skipped."""
    records = Records(out, name)
    key = digest(segmenter.image_key(name), settings)
    if result := records.finished(key):
        return result
    try:
        result = _write(segmenter, records, settings, progress).but(key=key)
    except UnreadableImage as error:
        return ImageResult(name=name, problem=str(error))
    except OSError as error:
        cause = error.strerror or error
        raise RtmError(f"Cannot export {name} to {out}: {cause}. Check that the disk has room.") from error
    finally:
        shutil.rmtree(records.path("scratch"), ignore_errors=True)
    records.save(result)
    return result


def _write(
    segmenter: Segmenter, records: Records, settings: ExportSettings, progress: Progress
) -> ImageResult:
    name, out = records.name, records.out
    prediction = Prediction(segmenter, name, settings, records.path("scratch"), progress)
    source = segmenter.files.source(name)
    files = image_files(name, source, settings)
    readers: dict[str, Reader] = {
        "mask": prediction.ids,
        "overlay": overlay_reader(source, prediction.ids, prediction.items),
        "probabilities": prediction.probabilities,
    }
    for kind, read in readers.items():
        if kind in files:
            write_mask(
                out / files[kind], source, _reporting(read, source, progress, f"Writing {files[kind]}")
            )
    if settings.objects or settings.geojson:
        read = _reporting(prediction.ids, source, progress, f"Finding objects in {name}")
        outlines = out / files["outlines"] if settings.geojson else None
        rows = _objects(source, read, prediction, settings.min_object_size, outlines)
        records.save_objects(np.fromiter(rows, OBJECT))
    return ImageResult(
        name=name,
        stamps=records.stamps(files.values()),
        pixels=tuple(map(dict, prediction.pixels)),
        pixel_area=math.prod(source.pixel_size) if source.pixel_size and source.unit else None,
        unit=source.unit,
        category=prediction.category,
    )


def _reporting(read: Reader, source: ImageSource, progress: Progress, stage: str) -> Reader:
    """The same reader, reporting the rows passed."""

    def reporting(plane: int, window: Window) -> Array:
        progress(stage, plane * source.shape[0] + window.top, source.planes * source.shape[0])
        return read(plane, window)

    return reporting


def _objects(
    source: ImageSource, read: Reader, prediction: Prediction, smallest: int, outlines: Path | None
) -> Iterator[tuple[float, ...]]:
    """Rows of `OBJECT`, writing each one's outline on the way if a file is given."""
    from rtm_core.objects.connected import find_objects
    from rtm_core.project.exports.geojson import outline_writer

    found = (
        (plane, item)
        for plane in range(source.planes)
        for item in find_objects(partial(read, plane), source.shape, outlined=outlines is not None)
        if item.pixels >= smallest
    )
    with outline_writer(outlines, source, prediction.items) if outlines else nullcontext() as write:
        for number, (plane, item) in enumerate(found, 1):
            if write:
                write(number, plane, item)
            (row, column), box = item.centroid, item.box
            # Like the outlines, x and y count from the corner of the first pixel, not from its centre.
            yield plane, item.value, item.pixels, column + 0.5, row + 0.5, box.left, box.top, *box.shape[::-1]
