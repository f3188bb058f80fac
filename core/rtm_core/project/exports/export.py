"""Exporting a collection: check first, then write each image's files, then the tables."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rtm_core.annotations.tables import write_table
from rtm_core.cluster import map_on_cluster
from rtm_core.errors import RtmError, some
from rtm_core.images.inventory import Exported
from rtm_core.images.working_scale import SIMILAR
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.exports.destination import Destination, Plan, file_digest, image_files
from rtm_core.project.exports.image import Planned, export_image
from rtm_core.project.exports.records import ImageResult, Records
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.exports.tables import Rows, Tables
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.state import State
from rtm_core.project.storage.store import Store

STAGE = "Exporting"
STALE = "Labels, their images, names or settings are newer than the model. Train again to follow them."


@dataclass(frozen=True)
class ExportResult:
    folder: Path
    written: tuple[str, ...]
    """The names of the images whose files are there."""
    skipped: dict[str, str]
    """The images whose files were not written, with the reason."""
    unassigned: float
    """The share of the pixels with data that are 0 in the masks."""
    notes: list[str]
    """What the user should hear, besides `skipped`."""
    doubtful: dict[str, str] = field(default_factory=dict)
    """The images that are far from what the model has seen, with the reason. `notes` has the first few."""


def export(
    segmenter: Segmenter,
    out: Path,
    settings: ExportSettings,
    progress: Progress,
    scheduler: str | None,
    *,
    home: Files,
    unreadable: dict[str, str],
    notes: Sequence[str],
) -> ExportResult:
    """Write masks and whatever else the settings ask for. An interrupted export resumes by itself.

    `home` is the project that the model is from. `unreadable` and `notes` tell of files that the
    segmenter does not have.
    """
    out, asked, images = out.expanduser().absolute(), settings, segmenter.files
    images.workspace.watcher.rescan()
    settings = _possible(segmenter, asked)
    _hold(segmenter.state)
    labels_before = _saved_labels(images)
    tables = Tables(segmenter, out, settings).wanted()
    planned, skipped = _plan(images, unreadable | images.skipped(), settings, progress)
    _require_any(planned, skipped)
    files = {each.name: each.files for each in planned}
    destination = Destination(out, images)
    plan: Plan = dict([(None, list(tables)), *files.items()])
    skipped |= destination.claim(home.protected() | images.protected(), plan)
    planned = [each for each in planned if each.name not in skipped]
    if not planned:
        return ExportResult(out, (), skipped, 0, list(notes))

    job = partial(export_image, out=out, settings=settings)
    finished = {}
    progress(STAGE, 0, len(planned))
    for result in _run(segmenter, job, planned, progress, scheduler):
        finished[result.name] = result
        if problem := result.problem or _deliver(destination, result):
            skipped[result.name] = problem
        progress(STAGE, len(finished), len(planned))
    results = [finished[name] for name in files if name not in skipped]
    for name in files.keys() & skipped.keys():
        Records(out, name).remove()
    _require_any(results, skipped)

    _write_tables(destination, {file: rows(results) for file, rows in tables.items()})
    for result in results:
        Records(out, result.name).remove()
    planes = [pixels for result in results for pixels in result.pixels]
    unassigned = sum(pixels.get(0, 0) for pixels in planes) / max(sum(sum(p.values()) for p in planes), 1)
    notes = [*_notes(home.stale, asked, settings, files, unassigned), *_image_notes(results), *notes]
    labels_after = _saved_labels(images)
    if painted := [name for name in files if labels_before.get(name) != labels_after.get(name)]:
        notes.append(f"Painted during the export, which holds the labels from before: {some(painted)}.")
    if older := destination.leftovers(plan):
        notes.append(f"Left from earlier exports, and not described by this one's tables: {some(older)}.")
    doubtful = {result.name: result.doubt for result in results if result.doubt}
    return ExportResult(out, tuple(result.name for result in results), skipped, unassigned, notes, doubtful)


def _hold(state: State) -> None:
    """Read the labels and the model now, since another process that changes them deletes their files."""
    for blob in state.blobs().values():
        with suppress(RtmError):  # It is named when its image's turn comes.
            blob.read()


def _saved_labels(images: Files) -> dict[str, SparseMask]:
    """The labels that the project's folder has now; none for images outside a project."""
    with suppress(RtmError):
        if not images.workspace.passing:
            return Store.open(images.workspace.folder).state.labels
    return {}


def _deliver(destination: Destination, result: ImageResult) -> str | None:
    """Move an image's files into place, unless an interrupted export did. Returns why not, if it fails."""
    records, source = Records(destination.out, result.name), destination.source(result.name)
    ready = {
        records.waiting(file): Exported(file, digest, source, result.source_digest)
        for file, digest in result.digests.items()
        if records.waiting(file).exists()
    }
    try:
        destination.accept(ready, result.name)
    except RtmError as error:
        return str(error)
    records.clear_scratch()
    return None


def _write_tables(destination: Destination, tables: dict[str, Rows]) -> None:
    records = Records(destination.out, secrets.token_hex())  # Exports side by side all write the tables.
    try:
        ready = {}
        for file, rows in tables.items():
            write_table(path := records.waiting(file), rows)
            ready[path] = Exported(file, file_digest(path) or "")
        destination.accept(ready, None)
    finally:
        records.remove()


def _possible(segmenter: Segmenter, settings: ExportSettings) -> ExportSettings:
    """A model that learned only from image categories has no classes, and gives topic maps."""
    model = segmenter.model if segmenter.state.model else None
    if settings.instances and settings.topics:
        raise RtmError("Objects are counted by class, not by topic. Leave out --topics or --instances.")
    if settings.instances and not segmenter.state.legend.counted:
        raise RtmError(
            "No class is counted, so there are no object ids to write. "
            "Tick Count beside a class, or run `rtm class PROJECT NAME --count`."
        )
    if model and (settings.topics or segmenter.state.legend.names):
        return settings
    if model and model.categories and not settings.instances:
        return settings.model_copy(update={"topics": True})
    if segmenter.state.stale and (segmenter.state.labels or segmenter.state.categories):
        raise RtmError("Nothing has been learned from the labels yet. Train first (`rtm train`).")
    if model is None:
        raise RtmError("There are no topics yet. Discover topics, or paint two classes and train.")
    raise RtmError(
        "No topic has a name yet, so there are no class masks. "
        "Name topics or train on labels, or export the topics themselves (--topics)."
    )


def _plan(
    images: Files, skipped: dict[str, str], settings: ExportSettings, progress: Progress
) -> tuple[list[Planned], dict[str, str]]:
    """The images that open, and why the others do not."""
    planned, skipped = [], dict(skipped)
    for done, name in enumerate(names := [name for name in images.state.images if name not in skipped]):
        progress("Checking the images", done, len(names))
        try:
            files = list(image_files(name, images.source(name), settings).values())
            planned.append(Planned(name, images.image_key(name), files, len(images.tiles(name)) > 1))
        except RtmError as error:
            skipped[name] = str(error)
    return planned, skipped


def _require_any(usable: object, skipped: dict[str, str]) -> None:
    if not usable:
        raise RtmError(next(iter(skipped.values()), "There are no images to export. Add some."))


def _run(
    segmenter: Segmenter,
    job: Callable[..., ImageResult],
    planned: Sequence[Planned],
    progress: Progress,
    scheduler: str | None,
) -> Iterator[ImageResult]:
    """Images of one tile go to a thread each. The others take turns, with their tiles on all cores."""
    if scheduler:
        yield from map_on_cluster(scheduler, job, segmenter, planned)
        return
    yield from map_in_order(partial(job, segmenter), [each for each in planned if not each.tiled])
    yield from (job(segmenter, each, progress=progress) for each in planned if each.tiled)


def _image_notes(results: Sequence[ImageResult], most: int = 3) -> Iterator[str]:
    doubted = [result for result in results if result.doubt]
    yield from (result.doubt for result in doubted[:most] if result.doubt)
    if others := [result.name for result in doubted[most:]]:
        yield f"Also far from what the model has seen: {some(others, 20)}."
    if zoomed := [
        f"{each.name} ({each.zoom:.2g}×)" for each in results if max(each.zoom, 1 / each.zoom) > SIMILAR
    ]:
        yield f"Brought to the model's resolution or pixel size: {some(zoomed)}."
    if adjusted := [f"{result.name} ({result.adjustment})" for result in results if result.adjustment]:
        yield f"Brought to the model's brightness: {some(adjusted)}."


def _notes(
    stale: bool,
    asked: ExportSettings,
    settings: ExportSettings,
    files: dict[str, list[str]],
    unassigned: float,
) -> Iterator[str]:
    if stale:
        yield STALE
    if settings.topics and not asked.topics:
        yield "No topic has a name, so the masks hold topic ids."
    if unassigned:
        share = f"{unassigned:.1%}" if unassigned >= 0.001 else "Under 0.1%"
        yield f"{share} of the pixels are 0, because their topics are unnamed or ignored."
    if settings.format in ("png", "palette") and any(own[0].endswith(".tif") for own in files.values()):
        yield "Stacks and huge images do not fit in a PNG, so their masks are TIFF."
