"""Exporting a collection: check first, then write each image's files, then the tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rtm_core.annotations.tables import write_table
from rtm_core.cluster import map_on_cluster
from rtm_core.errors import RtmError, some
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.exports.destination import claim, image_files
from rtm_core.project.exports.image import export_image
from rtm_core.project.exports.records import ImageResult, Records
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.exports.tables import Tables
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.segmenter import Segmenter

STAGE = "Exporting"
STALE = "The labels, names or settings are newer than the model. Train again for the results to follow them."


@dataclass(frozen=True)
class ExportResult:
    folder: Path
    written: tuple[str, ...]
    """The names of the images whose files are there."""
    skipped: dict[str, str]
    """The images that could not be read, with the reason."""
    unassigned: float
    """The share of the pixels with data that are 0 in the masks."""
    notes: list[str]
    """What the user should hear, besides `skipped`."""


def export(
    segmenter: Segmenter,
    out: Path,
    settings: ExportSettings,
    progress: Progress,
    scheduler: str | None,
    *,
    home: Files,
    skipped: dict[str, str],
) -> ExportResult:
    """Write masks and whatever else the settings ask for. An interrupted export resumes by itself.

    `home` is the project that the model is from, and `skipped` the images already known to be unusable.
    """
    out, asked = out.expanduser().absolute(), settings
    settings = _possible(segmenter, asked)
    tables = Tables(segmenter, out, settings).wanted()
    files, skipped = _plan(segmenter.files, skipped, settings, progress)
    _require_any(files, skipped)
    older = claim(
        home.protected() | segmenter.files.protected(),
        out,
        [*tables, *(file for own in files.values() for file in own)],
    )

    job = partial(export_image, out=out, settings=settings)
    finished = {}
    progress(STAGE, 0, len(files))
    for result in _run(segmenter, job, list(files), progress, scheduler):
        finished[result.name] = result
        progress(STAGE, len(finished), len(files))
    skipped |= {name: result.problem for name, result in finished.items() if result.problem}
    results = [finished[name] for name in files if name not in skipped]
    _require_any(results, skipped)

    for file, rows in tables.items():
        write_table(out / file, rows(results))
    for name in files:
        Records(out, name).remove()
    planes = [pixels for result in results for pixels in result.pixels]
    unassigned = sum(pixels.get(0, 0) for pixels in planes) / max(sum(sum(p.values()) for p in planes), 1)
    notes = list(_notes(home.state.stale, asked, settings, files, unassigned))
    if older:
        notes.append(f"Left from earlier exports, and not described by this one's tables: {some(older)}.")
    return ExportResult(out, tuple(result.name for result in results), skipped, unassigned, notes)


def _possible(segmenter: Segmenter, settings: ExportSettings) -> ExportSettings:
    """A model that learned only from image categories has no classes, and gives topic maps."""
    model = segmenter.model if segmenter.state.model else None
    if model and (settings.topics or segmenter.state.legend.names):
        return settings
    if model and model.categories:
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
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The files of each image that opens, and why the others do not."""
    files, skipped = {}, dict(skipped)
    for done, name in enumerate(names := [name for name in images.state.images if name not in skipped]):
        progress("Checking the images", done, len(names))
        try:
            files[name] = list(image_files(name, images.source(name), settings).values())
        except RtmError as error:
            skipped[name] = str(error)
    return files, skipped


def _require_any(usable: object, skipped: dict[str, str]) -> None:
    if not usable:
        raise RtmError(next(iter(skipped.values()), "There are no images to export. Add some."))


def _run(
    segmenter: Segmenter,
    job: Callable[..., ImageResult],
    names: Sequence[str],
    progress: Progress,
    scheduler: str | None,
) -> Iterator[ImageResult]:
    """Images of one tile go to a thread each. The others take turns, with their tiles on all cores."""
    if scheduler:
        yield from map_on_cluster(scheduler, job, segmenter, names)
        return
    large = {name for name in names if len(segmenter.files.tiles(name)) > 1}
    yield from map_in_order(partial(job, segmenter), [name for name in names if name not in large])
    yield from (job(segmenter, name, progress=progress) for name in names if name in large)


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
    if settings.format == "png" and any(own[0].endswith(".tif") for own in files.values()):
        yield "Stacks and huge images do not fit in a PNG, so their masks are TIFF."
