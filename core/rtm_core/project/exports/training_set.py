"""The images that are done, with their approved masks, laid out for training another model."""

import itertools
import json
import random
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rtm_core.annotations.coco import PLANE, STACK
from rtm_core.annotations.pairing import SPLIT
from rtm_core.annotations.tables import write_table
from rtm_core.arrays import Array
from rtm_core.atomic import CannotWrite, atomic_write
from rtm_core.errors import RtmError, WeightsUnavailable, some
from rtm_core.images.finding import safe_name
from rtm_core.images.inventory import Exported
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.images.writing import MaskStyle, save_array, save_png, windows
from rtm_core.limits import MAX_DECODED_PIXELS
from rtm_core.objects.volume import plane_groups
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress, silent
from rtm_core.project.edits.labels import check_not_set_aside
from rtm_core.project.exports.destination import Destination, Plan, file_digest
from rtm_core.project.exports.objects import objects_at
from rtm_core.project.exports.polygons import Outlined, coco_annotation, yolo_text
from rtm_core.project.exports.records import Records
from rtm_core.project.exports.training_settings import TrainingSetSettings
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.storage.legend import Class
from rtm_core.project.storage.state import State
from rtm_core.settings import changed

if TYPE_CHECKING:
    from rtm_core.objects.finding import Objects

SIDES = TRAIN, VALIDATION = "train", "val"
FOLDERS = tuple(f"{kind}/{side}" for kind in ("images", "masks", "labels", "annotations") for side in SIDES)
YOLO_FILE = "data.yaml"
POLYGONS = ("coco", "yolo")


@dataclass(frozen=True)
class TrainingSet:
    folder: Path
    train: tuple[str, ...]
    validation: tuple[str, ...]
    """The names of the images on each side."""
    skipped: dict[str, str]
    """The images that are done but were not written, with the reason."""
    notes: list[str]


class _Sample(NamedTuple):
    """One plane, and its files below the folder."""

    name: str
    plane: int
    side: str
    image: str
    labels: str | None


@dataclass
class _Written:
    pixels: int = 0
    zeros: int = 0
    annotations: list[dict[str, Any]] = field(default_factory=list)
    problem: str | None = None


def _classes(files: Files) -> list[Class]:
    """The classes that a training set holds. The pixels of any other are 0."""
    return [each for each in files.state.legend.classes if not each.settings.background]


def _counted(state: State, settings: TrainingSetSettings) -> list[int]:
    """The classes whose objects are split."""
    return list(state.legend.counted) if state.model and settings.format in POLYGONS else []


def _objects(mask: Array, plane: int, counted: list[int], found: "Objects | None") -> Iterator[Outlined]:
    """The objects in the approved mask (H, W) of a plane, given those `found` of the counted classes."""
    from rtm_core.objects import outlines
    from rtm_core.objects.connected import find_objects

    rest = mask * ~np.isin(mask, counted)
    split = found.outlines(plane) if found else ()
    parts = find_objects(lambda window: rest[window.slices], mask.shape, outlined=True)
    for item in itertools.chain((item for _, item in split), parts):
        yield Outlined(item.value, outlines.join(item.pieces))


def split(names: Sequence[str], share: float, seed: int) -> dict[str, str]:
    """The side of each image, which no image that comes after it can change.

    One image is drawn for validation from each run of 1 / `share`, so that the share holds for few images
    too. The first run is only two long, so that neither side is empty.
    """
    sides, draws = dict.fromkeys(names, TRAIN), random.Random(seed)
    start, end, runs = 0, 2, 1
    while share and start < len(names) > 1:
        if (place := start + int(draws.random() * (end - start))) < len(names):
            sides[names[place]] = VALIDATION
        runs += 1
        start, end = end, round(min(runs / share, 2**40))
    return sides


def export_training_set(segmenter: Segmenter, out: Path, progress: Progress, **options: Any) -> TrainingSet:
    """Write the approved planes. What an earlier training set left in the folder is taken away, since an
    image that stayed on its old side would be on both."""
    settings, files = changed(TrainingSetSettings(), options), segmenter.files
    out = out.expanduser().absolute()
    files.workspace.watcher.rescan()
    samples, skipped = _plan(files, settings)
    tables = [
        "classes.csv",
        SPLIT,
        *{"coco": [f"annotations/{s}.json" for s in SIDES], "yolo": [YOLO_FILE]}.get(settings.format, []),
    ]
    plan: dict[str | None, list[str]] = {None: tables}
    for sample in samples:
        plan.setdefault(sample.name, []).extend(filter(None, (sample.image, sample.labels)))
    destination = Destination(out, files)
    _claim(destination, files, plan)

    records = Records(out, secrets.token_hex())
    try:
        write = partial(_write_batch, segmenter, settings, records)
        batches = _batches(files, settings, samples)
        results = dict(itertools.chain(*map_in_order(write, batches, progress, "Writing the training set")))
        written = {sample: results[sample] for sample in samples}
        skipped |= {sample.name: result.problem for sample, result in written.items() if result.problem}
        written = {sample: result for sample, result in written.items() if sample.name not in skipped}
        if not written:
            raise RtmError(next(iter(skipped.values())))
        plan = {name: own for name, own in plan.items() if name not in skipped}
        outdated = _claim(destination, files, plan)
        _write_tables(files, settings, records, written)
        for file in outdated:
            (out / file).unlink()
        for name in reversed(plan):
            _deliver(destination, files, records, name, plan[name])
        for side in SIDES:
            (out / "images" / side).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CannotWrite.at(out, error) from error
    finally:
        records.remove()
    train, validation = (tuple(dict.fromkeys(s.name for s in written if s.side == side)) for side in SIDES)
    return TrainingSet(out, train, validation, skipped, list(_notes(files, settings, written)))


def _plan(files: Files, settings: TrainingSetSettings) -> tuple[list[_Sample], dict[str, str]]:
    """The planes to write, and why some images cannot be."""
    done = files.state.done
    sides = split(list(done), settings.validation, settings.seed)
    samples, skipped = [], {}
    for name in filter(done.get, files.state.images):
        try:
            if problem := files.problem(name):
                raise RtmError(problem)
            check_not_set_aside(files, name)
            samples += _samples(name, files.source(name), done[name], sides[name], settings)
        except RtmError as error:
            skipped[name] = str(error)
    if not samples:
        nothing = "No image is marked done. Approve some masks first (`rtm done`, or step 4's More menu)."
        raise RtmError(next(iter(skipped.values()), nothing))
    return samples, skipped


def _samples(
    name: str, source: ImageSource, planes: Sequence[int], side: str, settings: TrainingSetSettings
) -> list[_Sample]:
    if source.shape[0] * source.shape[1] > MAX_DECODED_PIXELS:
        raise RtmError(
            f"{source.path} has over {MAX_DECODED_PIXELS:,} pixels in a plane, too many to train on. "
            "Export its mask as a pyramid instead."
        )
    suffix = (
        source.path.suffix.lower() if _is_plain(source) else ".png" if _as_png(source, settings) else ".tif"
    )
    labels = {"coco": None, "yolo": "labels/{}.txt"}.get(settings.format, "masks/{}.png")
    stems = {
        plane: f"{side}/{safe_name(name)}" + (f"_{plane:05}" if source.plane_shape else "")
        for plane in planes
        if plane < source.planes
    }
    return [
        _Sample(name, plane, side, f"images/{stem}{suffix}", labels and labels.format(stem))
        for plane, stem in stems.items()
    ]


def _claim(destination: Destination, files: Files, plan: Plan) -> list[str]:
    """Check that all can be written. Returns the files of an earlier training set that must go."""
    if kept := destination.claim(files.protected(), plan):
        raise RtmError(next(iter(kept.values())))
    outdated = [file for file in destination.leftovers(plan) if file.startswith((*FOLDERS, YOLO_FILE))]
    destination.check_withdrawable(files.protected(), outdated)
    return outdated


def _is_plain(source: ImageSource) -> bool:
    """Whether any program reads the file as we do, so that it can be copied."""
    raster = source.stored.raster
    return (
        source.path.suffix.lower() in (".png", ".jpg", ".jpeg")
        and (raster.dtype.name, raster.axes, raster.orientation) == ("uint8", "YXS", 1)
        and source.is_picture
        and source.channels == source.all_channels
    )


def _as_png(source: ImageSource, settings: TrainingSetSettings) -> bool:
    return source.is_picture and (settings.format in POLYGONS or source.stored.raster.dtype == np.uint8)


def _batches(files: Files, settings: TrainingSetSettings, samples: list[_Sample]) -> list[list[_Sample]]:
    """The planes of a volume that is to be counted go together, and all others alone."""
    if not _counted(files.state, settings):
        return [[sample] for sample in samples]
    batches = []
    for name, own in itertools.groupby(samples, lambda sample: sample.name):
        source, by_plane = files.source(name), {sample.plane: sample for sample in own}
        for planes in plane_groups(source.plane_shape, source.plane_axes).tolist():
            batches.append([by_plane[plane] for plane in planes if plane in by_plane])
    return list(filter(None, batches))


def _write_batch(
    segmenter: Segmenter, settings: TrainingSetSettings, records: Records, samples: list[_Sample]
) -> list[tuple[_Sample, _Written]]:
    files, name, found = segmenter.files, samples[0].name, None
    try:
        with files.unchanged(name, files.image_key(name)):
            if _counted(files.state, settings):
                found = objects_at(segmenter, name, samples[0].plane, None, silent)
            return [(sample, _write_sample(files, settings, records, sample, found)) for sample in samples]
    except (CannotWrite, WeightsUnavailable):
        raise
    except RtmError as error:
        return [(sample, _Written(problem=str(error))) for sample in samples]


def _write_sample(
    files: Files, settings: TrainingSetSettings, records: Records, sample: _Sample, found: "Objects | None"
) -> _Written:
    name, source = sample.name, files.source(sample.name)
    whole = Window.whole(source.shape)
    valid = _write_image(source, sample.plane, settings, records.waiting(sample.image))
    valid &= files.sparse(name, files.state.excluded).read(sample.plane, whole) == 0
    labels = files.labels(name, sample.plane, whole)
    classes = _classes(files)
    ids = [each.id for each in classes]
    mask = labels * (valid & np.isin(labels, ids))
    written = _Written(int(valid.sum()), int((valid & (labels == 0)).sum()))
    objects = _objects(mask, sample.plane, _counted(files.state, settings), found)
    if sample.labels is None:
        written.annotations = list(map(coco_annotation, objects))
    elif settings.format == "yolo":
        records.waiting(sample.labels).write_text(yolo_text(objects, ids, source.shape), "ascii", newline="")
    else:
        style = MaskStyle(settings.format, {}, {each.id: each.color for each in classes})
        save_png(records.waiting(sample.labels), mask, style.palette)
    return written


def _write_image(source: ImageSource, plane: int, settings: TrainingSetSettings, path: Path) -> Array:
    """Returns (H, W) bool, true where it has data.

    Masks go with the values as stored. Programs that read COCO and YOLO expect 8 bits.
    """
    scaled = settings.format in POLYGONS
    picks = [
        source.all_channels.index(channel) for channel in source.channels if channel in source.all_channels
    ] or [0]
    pixels = np.empty((*source.shape, len(picks)), np.uint8 if scaled else source.stored.raster.dtype)
    valid = np.empty(source.shape, bool)
    for window in windows(source.shape):
        stored = source.stored.read(plane, window)
        values = source.scale(stored)
        valid[window.slices] = ~np.isnan(values[..., 0])
        pixels[window.slices] = np.rint(np.nan_to_num(values) * 255) if scaled else stored[..., picks]
    pixels = pixels[..., 0] if len(picks) == 1 else pixels
    with atomic_write(path, durable=False) as temporary:
        if _is_plain(source):
            shutil.copyfile(source.path, temporary)
        elif _as_png(source, settings):
            save_png(temporary, pixels)
        else:
            axes = "YX" if len(picks) == 1 else "YXS" if source.is_picture else "YXC"
            save_array(temporary, pixels, axes, source.channels, source.pixel_size, source.unit)
    return valid


def _write_tables(
    files: Files, settings: TrainingSetSettings, records: Records, written: Mapping[_Sample, _Written]
) -> None:
    classes = _classes(files)
    rows = [(each.id, each.name, each.color) for each in classes]
    write_table(records.waiting("classes.csv"), [("id", "name", "color"), *rows])
    places = [(sample.name, sample.plane, sample.side, sample.image) for sample in written]
    write_table(records.waiting(SPLIT), [("image", "plane", "side", "file"), *places])
    if settings.format == "yolo":
        # A JSON string is one of YAML too, so names such as "no" or "a: b" stay text.
        names = [
            f"  {place}: {json.dumps(each.name, ensure_ascii=False)}" for place, each in enumerate(classes)
        ]
        lines = [*(f"{side}: images/{side}" for side in SIDES), "names:", *names, ""]
        records.waiting(YOLO_FILE).write_text("\n".join(lines), "utf-8", newline="")
    for side in SIDES if settings.format == "coco" else ():
        content = json.dumps(_coco(files, written, side), separators=(",", ":"))
        records.waiting(f"annotations/{side}.json").write_text(content, "ascii")


def _coco(files: Files, written: Mapping[_Sample, _Written], side: str) -> dict[str, Any]:
    images, annotations = [], list[dict[str, Any]]()
    for id, (sample, result) in enumerate(written.items(), 1):
        if sample.side != side:
            continue
        entry = files.entry(sample.name)
        image = {"id": id, "file_name": sample.image.removeprefix(f"images/{side}/")}
        image |= {"height": entry.shape[0], "width": entry.shape[1]}
        images.append(image | ({STACK: sample.name, PLANE: sample.plane} if entry.planes > 1 else {}))
        annotations += [{"image_id": id, **annotation} for annotation in result.annotations]
    return {
        "info": {"description": f"The {side} side of a training set from rtm-napari"},
        "licenses": [],
        "categories": [
            {"id": c.id, "name": c.name, "supercategory": "", "color": c.color} for c in _classes(files)
        ],
        "images": images,
        "annotations": [{"id": id, **annotation} for id, annotation in enumerate(annotations, 1)],
    }


def _deliver(
    destination: Destination, files: Files, records: Records, name: str | None, own: list[str]
) -> None:
    made_from = (
        (destination.source(name), files.workspace.watcher.content(files.recorded(name).file))
        if name
        else ("", "")
    )
    waiting = {file: records.waiting(file) for file in own}
    destination.accept(
        {path: Exported(file, file_digest(path) or "", *made_from) for file, path in waiting.items()}, name
    )


def _notes(files: Files, settings: TrainingSetSettings, written: Mapping[_Sample, _Written]) -> Iterator[str]:
    sides = {sample.side for sample in written}
    if settings.validation and len(sides) < len(SIDES):
        yield "All the images are on one side. Mark more as done."
    if zeros := sum(result.zeros for result in written.values()):
        share = zeros / sum(result.pixels for result in written.values())
        yield f"{f'{share:.1%}' if share >= 0.001 else 'Under 0.1%'} of the pixels have no class."
    stamps = {sample.name: files.recorded(sample.name).file for sample in written}
    now = files.workspace.watcher.now
    if edited := [name for name, stamp in stamps.items() if (now(stamp) or stamp).digest != stamp.digest]:
        yield f"Changed on disk, so check that their masks still fit: {some(edited)}."
