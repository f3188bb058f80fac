"""The export of one image: the step that threads and cluster workers run."""

import math
import shutil
from pathlib import Path
from typing import NamedTuple

from rtm_core.arrays import Array
from rtm_core.atomic import CannotWrite
from rtm_core.errors import RtmError, WeightsUnavailable
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.images.writing import MaskStyle, Reader, write_mask, write_place
from rtm_core.objects.volume import plane_groups, voxel_of
from rtm_core.progress import Progress, silent
from rtm_core.project.exports.destination import file_digest, image_files
from rtm_core.project.exports.ground_areas import ground_areas
from rtm_core.project.exports.objects import ImageObjects
from rtm_core.project.exports.overlays import overlay_reader
from rtm_core.project.exports.prediction import Prediction
from rtm_core.project.exports.records import ImageResult, Records
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.pipeline.doubts import doubt
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.storage.blobs import digest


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
            key = digest(segmenter.image_key(name), segmenter.state.corrections.get(name), content, settings)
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
    objects = ImageObjects(segmenter, name, prediction, settings, records.path("pixels"), progress)
    files = image_files(name, source, settings)
    readers: dict[str, Reader] = {
        "mask": prediction.ids,
        "overlay": overlay_reader(source, prediction.ids, prediction.items),
        "probabilities": prediction.probabilities,
        "instances": objects.ids,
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
        if place := files.get(f"place of {kind}"):
            write_place(records.waiting(place), source.calibration)
    if settings.objects:
        records.save_objects(objects.table())
    if settings.geojson:
        _write_outlines(records.waiting(files["outlines"]), source, prediction, objects, progress)
    volumes = plane_groups(source.plane_shape, source.plane_axes)
    flat, solid = voxel_of(source, solid=False), volumes.shape[1] > 1
    return ImageResult(
        name=name,
        digests={file: file_digest(records.waiting(file)) or "" for file in files.values()},
        doubt=doubt(segmenter, name),
        adjustment=source.adjustment,
        zoom=segmenter.documents.files.zoom(name),
        pixels=tuple(map(dict, prediction.pixels)),
        pixel_area=math.prod(flat.sides) if flat.unit else None,
        ground_areas=ground_areas(source, prediction.classes) if settings.areas else (),
        unit=source.unit,
        channels=source.all_channels,
        volumes=tuple(volumes[:, 0].tolist()),
        solid=solid,
        object_unit=voxel_of(source, solid).unit,
        category=prediction.category,
    )


def _reporting(read: Reader, source: ImageSource, progress: Progress, stage: str) -> Reader:
    """The same reader, reporting the rows passed."""

    def reporting(plane: int, window: Window) -> Array:
        progress(stage, plane * source.shape[0] + window.top, source.planes * source.shape[0])
        return read(plane, window)

    return reporting


def _write_outlines(
    path: Path, source: ImageSource, prediction: Prediction, objects: ImageObjects, progress: Progress
) -> None:
    from rtm_core.project.exports.geojson import outline_writer

    with outline_writer(path, source, prediction.items) as write:
        for number, plane, item in objects.outlines():
            progress("Tracing outlines", plane, source.planes)
            write(number, plane, item)
