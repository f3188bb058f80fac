"""`Project`, the face that the window, the command line and Python scripts all call."""

import logging
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.source import ReadOptions
from rtm_core.images.units import PixelSize
from rtm_core.images.window import Window
from rtm_core.progress import Progress, silent
from rtm_core.project.edits import approval, corrections, history, imports, new_files, relinking
from rtm_core.project.edits import images as image_edits
from rtm_core.project.edits import labels as label_edits
from rtm_core.project.edits.history import Replayed
from rtm_core.project.edits.images import Added, Paths
from rtm_core.project.edits.imports import Imported
from rtm_core.project.edits.known_labels import KnownLabels
from rtm_core.project.exports.objects import cleaned
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.outcome import Outcome
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.pipeline.workspace import Workspace
from rtm_core.project.snapshot import ProjectView, Snapshot
from rtm_core.project.storage import folders, moving, saved_model
from rtm_core.project.storage.legend import Class, Legend, clean_name
from rtm_core.project.storage.state import FORMAT, Reading, State, updated
from rtm_core.project.storage.store import MANIFEST, Store
from rtm_core.settings import FeatureSettings, ModelSettings, changed

if TYPE_CHECKING:
    from rtm_core.annotations.masks import MaskSource
    from rtm_core.project.exports.evaluation import Evaluation
    from rtm_core.project.exports.export import ExportResult
    from rtm_core.project.exports.training_set import TrainingSet
    from rtm_core.project.insight.examples import TopicExample
    from rtm_core.project.insight.survey import Survey

_log = logging.getLogger(__name__)


class Project(ProjectView):
    """A collection of images with its labels, classes and model, kept in a folder.

    Images are addressed by name, planes by their flat index, and parts of a plane by a `Window`.
    Mistakes raise `RtmError`. Long methods take `progress`, which may raise `Cancelled` to stop them.
    Every edit is saved at once. If saving fails it raises `RtmError`, and the edit stays in memory.
    """

    def __init__(self, store: Store) -> None:
        self._known = KnownLabels()
        self._attach(store)

    def _attach(self, store: Store) -> None:
        store.hold()
        store.on_outside_change = self._on_outside_change
        self._store, self.workspace = store, Workspace(store.folder)

    def _on_outside_change(self, previous: State) -> None:
        self._known.note(previous, self.state)

    @property
    def state(self) -> State:
        return self._store.state

    @property
    def segmenter(self) -> Segmenter:
        return self.snapshot().segmenter

    @property
    def revision(self) -> int:
        """Rises at every change."""
        return self._store.revision

    @property
    def unsaved(self) -> bool:
        """Whether there is work that only memory holds, because the last save failed."""
        return self._store.failed

    def snapshot(self) -> Snapshot:
        """The project as it is now, frozen for use in any thread."""
        self._store.refresh()
        return Snapshot(self.state, self.workspace, self.revision)

    def save(self) -> None:
        """Try again after a failed save."""
        self._store.change(lambda state: state)

    def _change(self, edit: Callable[[State], State], undo_text: str | None = None) -> None:
        """Make an edit, which with a text is a step of the history."""
        if undo_text is None:
            self._store.change(edit)
        else:
            with self.one_step(undo_text):
                self._store.change(edit)

    def _set_up(self, edit: Callable[[State], State], undo_text: str | None) -> None:
        """The images and settings that come before any other edit are where the history starts."""
        self._store.refresh()
        self._change(edit, undo_text if self.state.history.steps else None)

    def _change_legend(self, edit: Callable[[Legend], Legend], undo_text: str) -> None:
        self._change(lambda state: state.with_legend(edit(state.legend)), undo_text)

    def _files(self, state: State) -> Files:
        return Files.of(state, self.workspace)

    @classmethod
    def create(
        cls,
        folder: str | Path,
        images: Paths = (),
        progress: Progress = silent,
        join: str | None = None,
        pixel_size: PixelSize | str | None = None,
        **settings: Any,
    ) -> Self:
        """A new project of these files or folders. Files that cannot be read are logged and left out."""
        project = cls.draft(folder, **settings)
        if images:
            added = project.add_images(images, progress=progress, join=join, pixel_size=pixel_size)
            for reason in added.skipped.values():
                _log.warning("Skipped: %s", reason)
            for note in added.notes:
                _log.warning("%s", note)
        project.save()
        return project

    @classmethod
    def draft(cls, folder: str | Path, channels: Sequence[str] | None = None, **settings: Any) -> Self:
        """A new, empty project that writes nothing until its first change."""
        path = folders.resolved(folder)
        folders.check_free(path)
        reading = Reading(options=ReadOptions(channels=tuple(channels) if channels else None))
        return cls(Store(path, _configured(State(format=FORMAT, reading=reading), settings)))

    @staticmethod
    def exists(folder: str | Path) -> bool:
        """Whether a folder holds a project."""
        return (folders.resolved(folder) / MANIFEST).is_file()

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """An existing project. Opening reads no image, and writes nothing."""
        return cls(Store.open(folders.resolved(folder)))

    @classmethod
    def scratch(cls, **settings: Any) -> Self:
        """A project in the user's data folder, for work begun without one. `save_as` gives it a home."""
        return cls.create(folders.new_scratch(), **settings)

    @staticmethod
    def recoverable() -> list[Path]:
        """The scratch projects that hold work, newest first."""
        return folders.recoverable()

    @staticmethod
    def load_model(path: str | Path) -> Snapshot:
        """A saved model or a project's, ready for `predict` and `on_images`."""
        path = folders.resolved(path)
        return Snapshot(saved_model.load(path), Workspace(path))

    @property
    def is_scratch(self) -> bool:
        """Whether this is a project from `scratch`, which has no folder of its own yet."""
        return folders.is_scratch(self.folder)

    def save_as(self, folder: str | Path) -> None:
        """Go on in a new folder. The old one stays as it was last saved, unless it was a scratch project."""
        with self._store.mutex:
            self._store.refresh()
            self._attach(moving.move(self._store, folders.resolved(folder)))

    def discard(self) -> None:
        """Delete a scratch project."""
        if not self.is_scratch:
            raise RtmError(f"{self.folder} is a saved project, and only scratch projects are discarded.")
        shutil.rmtree(self.folder, ignore_errors=True)

    def configure(self, **settings: Any) -> None:
        """Change fields of `FeatureSettings` or `ModelSettings`. Labels and names are kept."""
        self._set_up(lambda state: _configured(state, settings), "Change settings")

    @property
    def undo_text(self) -> str | None:
        """What `undo` would take back, if anything."""
        return next((step.text for step in reversed(self.state.history.done)), None)

    @property
    def redo_text(self) -> str | None:
        """What `redo` would do again, if anything."""
        return next((step.text for step in reversed(self.state.history.undone)), None)

    def undo(self) -> Replayed | None:
        """Take back the last step, whichever process made it. Returns what changed, or None if nothing."""
        return self._replay(history.undone, lambda: self.redo_text)

    def redo(self) -> Replayed | None:
        """Make again the step that `undo` last took back. Returns what changed, or None if nothing."""
        return self._replay(history.redone, lambda: self.undo_text)

    def _replay(self, go: Callable[[State, Path], State], text: Callable[[], str | None]) -> Replayed | None:
        replayed = None

        def taken(before: State, after: State) -> None:
            nonlocal replayed
            self._known.follow(before, after)
            replayed = history.describe(text() or "", before, after)

        with self._store.mutex:
            if self._store.batching:
                raise RtmError("Undo and redo cannot be part of a step. Call them outside `one_step`.")
            self._store.change(lambda state: go(state, self.folder), taken)
        return replayed

    @contextmanager
    def one_step(self, text: str, continued: bool = False) -> Iterator[None]:
        """Make the edits in the block one step of the history, saved at its end. If it raises, none is made.

        With `continued` they join the last step, if that has the same text.
        """

        def finish(before: State, after: State) -> State:
            self._known.follow(before, after)
            done, undone = before.history.done, before.history.undone
            if continued and done and done[-1].text == text and not undone:
                return history.joined(before, after)
            return history.recorded(before, after, text)

        with self._store.batch(finish):
            yield

    def name_topics(self, names: Mapping[int, str]) -> None:
        """Put topics in the classes with these names, which are made if need be. "" removes a name."""
        self._change(
            lambda state: state.with_legend(state.legend.named(names, state.painted())), "Name topics"
        )

    def examples(self) -> dict[int, list["TopicExample"]]:
        """By topic id, the patches that naming the topic labels."""
        from rtm_core.project.insight.examples import topic_examples

        return topic_examples(self.snapshot())

    def strike_example(self, topic: int, example: str, struck: bool = True) -> None:
        """Say that the example with this id does not belong to its topic, or with False that it does."""

        own = self.segmenter.model.examples
        if own is None or example not in own.ids[own.topics == topic]:
            raise RtmError(f"Topic {topic} has no example {example!r}. `examples` lists them.")

        def edit(legend: Legend) -> Legend:
            others = [id for id in legend.topic(topic).struck if id != example]
            return legend.with_topic(topic, struck=(*others, example) if struck else tuple(others))

        self._change_legend(edit, "Strike out an example" if struck else "Restore an example")

    def ignore_topic(self, id: int | Iterable[int], ignored: bool = True) -> None:
        """Leave one topic out of the masks, or several in one step."""
        ids = list(id) if isinstance(id, Iterable) else [id]

        def edit(legend: Legend) -> Legend:
            for one in ids:
                legend = legend.with_topic(one, ignored=ignored)
            return legend

        self._change_legend(edit, "Ignore topics" if ignored else "Stop ignoring topics")

    def recolor_topic(self, id: int, color: str) -> None:
        """Give the topic with this id a colour, written "#rrggbb"."""
        self._change_legend(lambda legend: legend.with_topic(id, color=_checked(color)), "Recolour topic")

    def add_class(self, name: str, id: int | None = None) -> Class:
        """The class with this name, made if need be, with the id asked for if that is free."""
        self._change_legend(lambda legend: legend.with_name(name, id), "Add class")
        return self.state.legend.get_class(name)

    def rename_class(self, id: int, name: str) -> None:
        """Give the class with this id a name that no other class has."""
        self._change_legend(lambda legend: legend.renamed(id, name), "Rename class")

    def recolor_class(self, id: int, color: str) -> None:
        """Give the class with this id a colour, written "#rrggbb"."""
        self._change_legend(
            lambda legend: legend.with_classes([legend.get_class(id).but(color=_checked(color))]),
            "Recolour class",
        )

    def configure_class(self, id: int, **settings: Any) -> None:
        """Change fields of a class's `ClassSettings`, such as `count=True` or `background=True`."""
        self._change_legend(lambda legend: legend.configured(id, settings), "Change a class's settings")

    def name_rest_background(self) -> None:
        """Put every unnamed topic in the background class, which is made if there is none."""
        self._change_legend(Legend.with_rest_as_background, "Name the rest background")

    def cut_objects(self, name: str, points: Iterable[Sequence[float]], plane: int = 0) -> None:
        """Cut the counted objects that a line through these (row, column) crosses, under any later model."""
        self._change(lambda state: corrections.added(self._files(state), name, "cut", plane, points), "Cut")

    def join_objects(self, name: str, points: Iterable[Sequence[float]], plane: int = 0) -> None:
        """Make one of the counted objects that such a line touches, if they have the first one's class."""
        self._change(lambda state: corrections.added(self._files(state), name, "join", plane, points), "Join")

    def clear_corrections(self, name: str) -> None:
        """Forget the cuts and joins of an image."""
        self._change(lambda state: corrections.cleared(self._files(state), name), "Clear cuts and joins")

    def merge_classes(self, id: int, into: int) -> None:
        """Give the topics and labels of one class to another."""
        if id == into:
            raise RtmError("A class cannot be merged with itself. Pick two different classes.")
        self._change(lambda state: label_edits.without_class(state, id, into), "Merge classes")

    def delete_class(self, id: int) -> None:
        """Erase a class's labels and unname its topics."""
        self._change(lambda state: label_edits.without_class(state, id, None), "Delete class")

    def labels(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) uint8 class ids of a plane or a window of it, 0 where nothing is labelled."""
        self._store.refresh()
        labels = super().labels(name, plane, window)
        self._known.saw(name, plane, self.files.window(name, plane, window), labels)
        return labels

    def set_labels(
        self,
        name: str,
        array: Array,
        plane: int = 0,
        origin: tuple[int, int] = (0, 0),
        where: Array | None = None,
    ) -> None:
        """Replace the labels from `origin` on with class ids (H, W), only at the pixels `where` if given.

        0 erases. Labels that another process saved, and that `labels` has not yet returned, are kept.
        What the model shows on the rest of the image becomes weak evidence, so that training keeps it.
        """

        def edit(state: State) -> State:
            nonlocal where
            files = self._files(state)
            window = label_edits.window_of(files, name, plane, array, origin)
            where = self._known.changes(name, plane, window, array) if where is None else where
            painted = label_edits.corrected(files, name, plane, window, array, where)
            self._known.saw(name, plane, window, array)
            return painted

        self._change(edit, "Paint")

    def label_regions(self, points: Iterable[tuple[str, int, int, int]], class_id: int) -> None:
        """Label the whole region under each (image, plane, row, column). Class 0 erases."""
        strokes = label_edits.region_strokes(self.segmenter, points, class_id)
        self._change(lambda state: label_edits.with_strokes(self._files(state), strokes), "Label regions")

    def label_blob(self, name: str, position: tuple[int, int], class_id: int, plane: int = 0) -> None:
        """Label the connected area of one predicted class, or of one label, at a (row, column). 0 erases."""
        stroke = label_edits.blob_stroke(self.segmenter, name, plane, position, class_id)
        self._change(lambda state: label_edits.corrected(self._files(state), *stroke), "Label a blob")

    def label_patch(self, name: str, window: Window, mask: Array, class_id: int, plane: int = 0) -> None:
        """Label the true pixels of `mask` over a window. Unlike a stroke, it says nothing of the others."""
        labels = mask.astype("uint8") * class_id
        self._change(
            lambda state: label_edits.painted(self._files(state), name, plane, window, labels, mask), "Answer"
        )

    def accept_prediction(self, name: str, plane: int = 0, progress: Progress = silent) -> None:
        """Make the predicted classes the labels of a plane, except where it has some: complete, and done."""
        predicted = label_edits.predicted_mask(self.segmenter, name, plane, progress)
        predicted = cleaned(self.segmenter, name, predicted, progress)
        self._change(
            lambda state: approval.with_plane(
                label_edits.accepted(self._files(state), name, predicted), name, plane
            ),
            "Accept prediction",
        )

    def mark_done(self, names: Iterable[str], labels_only: bool = False, progress: Progress = silent) -> None:
        """Approve the masks of images. The prediction becomes their labels, so no later model changes them.

        With `labels_only`, or without a model, the labels are approved as they are.
        """
        predicted = approval.predictions(self.segmenter, names, labels_only, progress)
        predicted = {name: cleaned(self.segmenter, name, mask, progress) for name, mask in predicted.items()}
        self._change(lambda state: approval.approved(self._files(state), predicted), "Mark done")

    def unmark_done(self, names: Iterable[str]) -> None:
        """Take back the approval of images. Their labels stay."""
        chosen = list(names)
        self._change(lambda state: approval.withdrawn(self._files(state), chosen), "Mark not done")

    def clear_labels(self, names: Iterable[str]) -> None:
        """Erase all the labels of the images with these names."""
        chosen = set(names)
        self._change(lambda state: label_edits.cleared(self._files(state), chosen), "Clear labels")

    def set_complete(self, name: str, complete: bool = True) -> None:
        """Say whether an image's labels name every class in it."""
        self.files.recorded(name)
        self._change(lambda state: state.with_complete({name: complete}), "Mark complete")

    def set_category(self, name: str, category: str | None) -> None:
        """Give an image a category, or with None take it away."""
        self.files.recorded(name)
        self._change(lambda state: state.with_categories({name: clean_name(category or "")}), "Set category")

    def exclude(self, name: str, mask: Array, plane: int = 0, origin: tuple[int, int] = (0, 0)) -> None:
        """Treat the true pixels of `mask` (H, W) as having no data, and its false pixels as having it."""

        def edit(state: State) -> State:
            files = self._files(state)
            window = label_edits.window_of(files, name, plane, mask, origin)
            sparse = files.sparse(name, state.excluded).written(plane, window, mask != 0)
            return state.but(excluded=updated(state.excluded, {name: sparse}))

        self._change(edit, "Exclude an area")

    def add_images(
        self,
        paths: Paths,
        axes: str | None = None,
        progress: Progress = silent,
        only: Collection[Path] | None = None,
        join: str | None = None,
        pixel_size: PixelSize | str | None = None,
    ) -> Added:
        """Add files, and the images in folders. Returns the new names, and why any file was left out.

        `axes`, such as "ZYX", is for files that do not say. `only` picks files, as `new_files` names them.
        `join`, such as "_z{z}_{c}", joins files by name. `pixel_size` is as in `set_pixel_size`.
        """
        paths = [paths] if isinstance(paths, str | Path) else list(paths)
        seen = new_files.listing(paths)
        found = image_edits.examine(self.files, paths, axes, progress, only, join, pixel_size)
        self._set_up(
            lambda state: new_files.with_seen(found.added_to(state), self.folder, seen),
            "Add images" if found.entries else "Set the pixel size" if found.sizes else None,
        )
        return found.result

    def new_files(self, others: Iterable[Path] = ()) -> dict[Path, list[Path]]:
        """By folder, the images that have appeared in the folders that were added, or in the `others`."""
        return new_files.unseen(self.files, others)

    def leave_out(self, found: Mapping[Path, Iterable[Path]]) -> None:
        """Stop listing these among the `new_files`."""
        self._change(lambda state: new_files.with_seen(state, self.folder, found))

    def add_array(self, name: str, data: Any, axes: str, **options: Any) -> str:
        """Copy an array that has no file into the project. Returns its name there.

        The options are `scale` and `translate`, which `placement` gives back, and those of `save_array`.
        """
        found = image_edits.stored(self.files, name, data, axes, **options)
        self._set_up(found.added_to, "Add images")
        return found.result.added[0]

    def remove_images(self, names: Iterable[str]) -> None:
        """Take images and their labels out of the project. Their files stay where they are."""
        chosen = set(names)
        self._change(lambda state: image_edits.without(self._files(state), chosen), "Remove images")

    def relink(self, folder: str | Path, progress: Progress = silent) -> tuple[str, ...]:
        """Look for the missing images in a folder. Returns the names of those found."""
        self.workspace.watcher.rescan()
        found = relinking.relocated(self.files, Path(folder), progress)
        self._change(lambda state: image_edits.with_entries(state, found))
        return tuple(found)

    def choose_channels(self, names: Sequence[str] | None) -> None:
        """Use only these channels of every image, or all of them."""
        reading = image_edits.with_channels(self.files, names)
        self._change(
            lambda state: state if state.reading == reading else state.but(reading=reading), "Choose channels"
        )

    def set_pixel_size(self, size: PixelSize | str | None, names: Iterable[str] | None = None) -> None:
        """Give these images, or all, a size such as "0.5 µm" or "0.5x0.5x2um". None restores the files'."""
        given, chosen = image_edits.as_size(size), None if names is None else list(names)
        self._set_up(
            lambda state: image_edits.with_pixel_size(self._files(state), given, chosen), "Set the pixel size"
        )

    def add_score_maps(self, folder: str | Path | None) -> None:
        """Use per-pixel scores, such as a detector's, as features: one file per image. None stops it."""
        self._change(lambda state: imports.with_score_maps(self._files(state), folder), "Add score maps")

    def import_masks(
        self,
        folder: "MaskSource",
        classes: str | Path | Sequence[str] | None = None,
        complete: bool = False,
        zero_is: str | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
        **answers: Any,
    ) -> Imported:
        """Add masks or shapes as labels, paired with images by name: all of them, or none if one fails.

        Give a folder or a file; or by image name, arrays or lists of `Outline`. `answers` are fields of
        `ImportSettings`, for which `AmbiguousMasks` asks.
        The nth of `classes` names mask value n, and `zero_is` names 0, which otherwise means not labelled.
        Raises `WouldOverwrite` if a mask disagrees with existing labels, unless `overwrite` is set.
        """
        masks = imports.read_masks(self.files, folder, classes, zero_is, progress, **answers)
        try:
            self._change(
                lambda state: masks.added_to(self._files(state), complete, overwrite), "Import masks"
            )
        except imports.ClassesChanged:
            return self.import_masks(folder, classes, complete, zero_is, overwrite, progress, **answers)
        return masks.result

    def import_exclusions(self, folder: str | Path, progress: Progress = silent) -> Imported:
        """Exclude the non-zero pixels of masks, paired with images by name."""
        masks = imports.read_exclusions(self.files, Path(folder), progress)
        self._change(masks.excluded_from, "Exclude areas")
        return masks.result

    def import_categories(self, file: str | Path | None = None) -> Imported:
        """Give images categories from a CSV with the columns image,category, or else by their subfolder."""
        categories, result = imports.read_categories(self.files, file)
        self._change(lambda state: state.with_categories(categories), "Import categories")
        return result

    def prepare(self, progress: Progress = silent, scheduler: str | None = None) -> dict[str, str]:
        """Compute the regions and features that are not cached. Returns `skipped`."""
        self.workspace.watcher.rescan()
        skipped = self.snapshot().prepare(progress, scheduler)
        self._record_stamps(edited_too=True)
        return skipped

    def _record_stamps(self, edited_too: bool) -> None:
        watcher = self.workspace.watcher
        if edited_too or watcher.restamped:
            watcher.restamped = False
            self._change(lambda state: image_edits.up_to_date(self._files(state), edited_too))

    def apply(self, outcome: Outcome, own_step: bool = True) -> Outcome:
        """Adopt a model learned from a snapshot. Strokes and names made meanwhile are kept.

        Without `own_step`, undo takes the model back together with the last edit, and redo is kept.
        """
        if own_step:
            self._change(outcome.applied_to, outcome.text)
        else:
            with self._store.batch(history.joined):
                self._change(outcome.applied_to)
        self._record_stamps(edited_too=False)
        return outcome

    def discover(
        self, progress: Progress = silent, rest: bool = False, quick: bool = False, **settings: Any
    ) -> Outcome:
        """Find topics, with any fields of `ModelSettings` changed. Returns the outcome, already adopted.

        With `rest`, named topics stay, and the new ones are found among the other regions. With `quick`, a
        large collection that is mostly unprepared is judged from a sample.
        """
        return self.apply(self.snapshot().discover(progress, rest, quick, **settings))

    def train(self, progress: Progress = silent, **settings: Any) -> Outcome:
        """Learn from the labels, categories and names, with or without an earlier discovery.

        `settings` are fields of `ModelSettings`. Returns the outcome, already adopted.
        """
        return self.apply(self.snapshot().train(progress, **settings))

    def merge_topics(self, ids: Iterable[int], progress: Progress = silent) -> Outcome:
        """Make one topic of those with these ids. Returns the outcome, already adopted."""
        return self.apply(self.snapshot().merge_topics(ids, progress))

    def split_topic(self, id: int, progress: Progress = silent) -> Outcome:
        """Make two topics of the one with this id. Returns the outcome, already adopted."""
        return self.apply(self.snapshot().split_topic(id, progress))

    def set_topic_count(self, count: int, progress: Progress = silent) -> Outcome:
        """Share what was discovered among this many topics, keeping names. Returns the adopted outcome."""
        return self.apply(self.snapshot().set_topic_count(count, progress))

    def save_model(self, path: str | Path) -> None:
        """Write the model, with its names and colours, to one file."""
        saved_model.save(self.state, Path(path))

    def use_model(self, path: str | Path) -> None:
        """Take the model of a file or another project as this one's. Classes are matched by name."""
        other = saved_model.load(folders.resolved(path))
        self._change(lambda state: saved_model.adopted(state, other), "Use a saved model")

    def export(self, out: str | Path, progress: Progress = silent, **options: Any) -> "ExportResult":
        """Write the masks of the project's images to the folder `out`. Returns what was written or skipped.

        The options are the fields of `ExportSettings`, and `scheduler`, a dask cluster's address.
        """
        return self.snapshot().export(out, progress, **options)

    def export_training_set(
        self, out: str | Path, progress: Progress = silent, **options: Any
    ) -> "TrainingSet":
        """Write the images that are done, with their masks. The options are `TrainingSetSettings`'s."""
        return self.snapshot().export_training_set(out, progress, **options)

    def predict(
        self, images: Paths, out: str | Path, progress: Progress = silent, **options: Any
    ) -> "ExportResult":
        """As `export`, for images outside the project; see `Snapshot.predict`."""
        return self.snapshot().predict(images, out, progress, **options)

    def evaluate(self, masks: str | Path, **options: Any) -> "Evaluation":
        """Score the model's own prediction against a folder of masks. Returns the scores, which print well.

        The options are `classes` and `zero_is`, as in `import_masks`, `match` and `progress`.
        """
        from rtm_core.project.exports.evaluation import evaluate

        return evaluate(self.segmenter, Path(masks), **options)

    def survey(self, progress: Progress = silent) -> "Survey":
        """Look over the collection: each topic's share, examples and neighbours."""
        from rtm_core.project.insight.survey import survey

        return survey(self.snapshot(), progress)

    def report(self, path: str | Path, progress: Progress = silent) -> None:
        """Write one self-contained HTML page of the topics, examples, context and areas."""
        from rtm_core.project.insight.report import write_report

        write_report(self.snapshot(), Path(path), progress)


def _configured(state: State, settings: Mapping[str, Any]) -> State:
    features = {name: value for name, value in settings.items() if name in FeatureSettings.model_fields}
    model = {
        name: value
        for name, value in settings.items()
        if name in ModelSettings.model_fields or name not in features
    }
    new = changed(state.feature_settings, features), changed(state.model_settings, model)
    if new == (state.feature_settings, state.model_settings):
        return state
    return state.but(feature_settings=new[0], model_settings=new[1])


def _checked(color: str) -> str:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", color):
        raise RtmError(f"{color!r} is not a colour. Write it as #rrggbb, such as #1f77b4.")
    return color.lower()
