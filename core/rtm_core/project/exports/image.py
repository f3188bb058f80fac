"""The export of one image: the step that threads and cluster workers run."""

import math
import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtm_core.arrays import Array
from rtm_core.atomic import CannotWrite
from rtm_core.errors import RtmError, WeightsUnavailable
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.images.writing import MaskStyle, Reader, write_mask
from rtm_core.progress import Progress, silent
from rtm_core.project.exports.destination import file_digest, image_files
from rtm_core.project.exports.ground_areas import ground_areas
from rtm_core.project.exports.overlays import overlay_reader
from rtm_core.project.exports.prediction import Prediction
from rtm_core.project.exports.records import ImageResult, Records
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.pipeline.doubts import doubt
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.storage.blobs import digest

OBJECT = np.dtype(
    [(field, np.int64) for field in ("plane", "id", "pixels")]
    + [(field, np.float64) for field in ("x", "y")]
    + [(field, np.int64) for field in ("left", "top", "width", "height")]
)


class Planned(NamedTuple):
    """An image as it was when the export began."""

    name: str
    key: str
    """Its `Files.image_key`."""
    files: list[str]
    tiled: bool


def export_image(
    segmenter: Segmenter,
    planned: Planned,
    out: Path,
    settings: ExportSettings,
    progress: Progress = silent,
) -> ImageResult:
    """Make one image's files, unless an interrupted export already did. They wait among its records.

    If it has changed since it was planned, or anything else is wrong with it alone, the result says so.
    """
    name, files = planned.name, segmenter.files
    records = Records(out, name)
    try:
        with files.unchanged(name, planned.key):
            content = files.workspace.watcher.content(files.recorded(name).file)
            key = digest(segmenter.image_key(name), content, settings)
            if result := records.finished(key):
                return result
            records.clear_scratch()
            try:
                result = _write(segmenter, records, settings, progress).but(key=key, source_digest=content)
            finally:
                shutil.rmtree(records.path("pixels"), ignore_errors=True)
    except (CannotWrite, WeightsUnavailable):
        raise
    except RtmError as error:
        return ImageResult(name=name).but(problem=str(error))  # Unchecked, since a path need not be Unicode.
    except OSError as error:
        raise CannotWrite.at(out, error) from error
    records.save(result)
    return result


def _write(
    segmenter: Segmenter, records: Records, settings: ExportSettings, progress: Progress
) -> ImageResult:
    name = records.name
    prediction = Prediction(segmenter, name, settings, records.path("pixels"), progress)
    source = segmenter.documents.files.source(name)
    files = image_files(name, source, settings)
    readers: dict[str, Reader] = {
        "mask": prediction.ids,
        "overlay": overlay_reader(source, prediction.ids, prediction.items),
        "probabilities": prediction.probabilities,
    }
    items = prediction.items.items()
    style = MaskStyle(settings.format, {i: e.title for i, e in items}, {i: e.color for i, e in items})
    for kind, read in readers.items():
        if kind in files:
            reporting = _reporting(read, source, progress, f"Writing {files[kind]}")
            side = prediction.block_side if kind == "probabilities" else None
            write_mask(
                records.waiting(files[kind]), source, reporting, side, style if kind == "mask" else None
            )
    if settings.objects or settings.geojson:
        read = _reporting(prediction.ids, source, progress, f"Finding objects in {name}")
        outlines = records.waiting(files["outlines"]) if settings.geojson else None
        rows = _objects(source, read, prediction, settings.min_object_size, outlines)
        records.save_objects(np.fromiter(rows, OBJECT))
    return ImageResult(
        name=name,
        digests={file: file_digest(records.waiting(file)) or "" for file in files.values()},
        doubt=doubt(segmenter, name),
        adjustment=source.adjustment,
        pixels=tuple(map(dict, prediction.pixels)),
        pixel_area=math.prod(source.pixel_size) if source.pixel_size and source.unit else None,
        ground_areas=ground_areas(source, prediction.ids) if settings.areas else (),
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
