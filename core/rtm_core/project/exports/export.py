"""Exporting a collection: check first, then write each image's files, then the tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rtm_core.annotations.tables import write_table
from rtm_core.errors import RtmError, some
from rtm_core.progress import Progress, silent
from rtm_core.project.exports.destination import claim, image_files
from rtm_core.project.exports.image import export_image
from rtm_core.project.exports.records import ImageResult, Records
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.exports.tables import Tables

if TYPE_CHECKING:
    from rtm_core.project.snapshot import Snapshot

__all__ = ["ExportResult", "ExportSettings", "export"]

STAGE = "Exporting"
STALE = "The labels, names or settings are newer than the model. Train again for the results to follow them."

Runner = Callable[[Callable[["Snapshot", str], ImageResult], Sequence[str]], Iterable[ImageResult]]
"""Calls a picklable job with the snapshot and each name, anywhere and in any order."""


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
    snapshot: "Snapshot",
    out: Path,
    settings: ExportSettings | None = None,
    progress: Progress = silent,
    run: Runner | None = None,
) -> ExportResult:
    """Write masks and whatever else the settings ask for. An interrupted export resumes by itself."""
    out, asked = out.expanduser().absolute(), settings or ExportSettings()
    settings = _possible(snapshot, asked)
    tables = Tables(snapshot, out, settings).wanted()
    files, skipped = _plan(snapshot, settings, progress)
    _require_any(files, skipped)
    older = claim(snapshot, out, [*tables, *(file for own in files.values() for file in own)])

    job = partial(export_image, out=out, settings=settings)
    finished = {}
    progress(STAGE, 0, len(files))
    for result in run(job, list(files)) if run else _run_here(snapshot, job, list(files), progress):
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
    notes = list(_notes(snapshot, asked, settings, files, unassigned))
    if older:
        notes.append(f"Left from earlier exports, and not described by this one's tables: {some(older)}.")
    return ExportResult(out, tuple(result.name for result in results), skipped, unassigned, notes)


def _possible(snapshot: "Snapshot", settings: ExportSettings) -> ExportSettings:
    """A model that learned only from image categories has no classes, and gives topic maps."""
    model = snapshot.model
    if model and (settings.topics or snapshot.legend.names):
        return settings
    if model and model.categories:
        return settings.model_copy(update={"topics": True})
    if snapshot.stale and (snapshot.labelled or snapshot.categories):
        raise RtmError("Nothing has been learned from the labels yet. Train first (`rtm train`).")
    if model is None:
        raise RtmError("There are no topics yet. Discover topics, or paint two classes and train.")
    raise RtmError(
        "No topic has a name yet, so there are no class masks. "
        "Name topics or train on labels, or export the topics themselves (--topics)."
    )


def _plan(
    snapshot: "Snapshot", settings: ExportSettings, progress: Progress
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The files of each image that opens, and why the others do not."""
    files, skipped = {}, dict(snapshot.skipped)
    for done, name in enumerate(names := [name for name in snapshot.images if name not in skipped]):
        progress("Checking the images", done, len(names))
        try:
            files[name] = list(image_files(name, snapshot.source(name), settings).values())
        except RtmError as error:
            skipped[name] = str(error)
    return files, skipped


def _require_any(usable: object, skipped: dict[str, str]) -> None:
    if not usable:
        raise RtmError(next(iter(skipped.values()), "There are no images to export. Add some."))


def _run_here(
    snapshot: "Snapshot", job: Callable[..., ImageResult], names: Sequence[str], progress: Progress
) -> Iterator[ImageResult]:
    """Images of one tile go to a thread each. The others take turns, with their tiles on all cores."""
    large = {name for name in names if len(snapshot.tiles(name)) > 1}
    yield from snapshot.map_tiles(partial(job, snapshot), [name for name in names if name not in large])
    yield from (job(snapshot, name, progress=progress) for name in names if name in large)


def _notes(
    snapshot: "Snapshot",
    asked: ExportSettings,
    settings: ExportSettings,
    files: dict[str, list[str]],
    unassigned: float,
) -> Iterator[str]:
    if snapshot.stale:
        yield STALE
    if settings.topics and not asked.topics:
        yield "No topic has a name, so the masks hold topic ids."
    if unassigned:
        share = f"{unassigned:.1%}" if unassigned >= 0.001 else "Under 0.1%"
        yield f"{share} of the pixels are 0, because their topics are unnamed or ignored."
    if settings.format == "png" and any(own[0].endswith(".tif") for own in files.values()):
        yield "Stacks and huge images do not fit in a PNG, so their masks are TIFF."
