"""`Project`, the face that the window, the command line and Python scripts all call."""

import logging
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.source import ReadOptions
from rtm_core.images.window import Window
from rtm_core.progress import Progress, silent
from rtm_core.project.editor import Editor
from rtm_core.project.edits import images as image_edits
from rtm_core.project.edits import imports, relinking
from rtm_core.project.edits.images import Added, Paths
from rtm_core.project.edits.imports import Imported
from rtm_core.project.pipeline.outcome import Outcome
from rtm_core.project.pipeline.workspace import Workspace
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage import folders, saved_model
from rtm_core.project.storage.state import FORMAT, Reading, State
from rtm_core.project.storage.store import MANIFEST, Store
from rtm_core.settings import FeatureSettings, ModelSettings, changed

if TYPE_CHECKING:
    from rtm_core.project.exports.evaluation import Evaluation
    from rtm_core.project.exports.export import ExportResult
    from rtm_core.project.insight.survey import Survey

_log = logging.getLogger(__name__)


class Project(Editor):
    """A collection of images with its labels, classes and model, kept in a folder.

    Images are addressed by name, planes by their flat index, and parts of a plane by a `Window`.
    Mistakes raise `RtmError`. Long methods take `progress`, which may raise `Cancelled` to stop them.
    """

    @classmethod
    def create(
        cls, folder: str | Path, images: Paths = (), progress: Progress = silent, **settings: Any
    ) -> Self:
        """A new project of these files or folders. Files that cannot be read are logged and left out."""
        project = cls.draft(folder, **settings)
        if images:
            for reason in project.add_images(images, progress=progress).skipped.values():
                _log.warning("Skipped: %s", reason)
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
        return (folders.resolved(folder) / MANIFEST).is_file()

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """An existing project. Opening reads project.json and nothing else, and writes nothing."""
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
        return folders.is_scratch(self.folder)

    def save_as(self, folder: str | Path) -> None:
        """Go on in a new folder. The old one stays as it was last saved, unless it was a scratch project."""
        with self._store.mutex:
            old, revision = self.folder, self.revision
            store = folders.copy_to(folders.resolved(folder), self.state, self.workspace.library)
            store.revision = revision + 1
            self._history.forget_image_changes()
            self._attach(store)
        if folders.is_scratch(old):
            shutil.rmtree(old, ignore_errors=True)

    def discard(self) -> None:
        """Delete a scratch project."""
        if not self.is_scratch:
            raise RtmError(f"{self.folder} is a saved project, and only scratch projects are discarded.")
        shutil.rmtree(self.folder, ignore_errors=True)

    def configure(self, **settings: Any) -> None:
        """Change fields of `FeatureSettings` or `ModelSettings`. Labels and names are kept."""
        self._change(lambda state: _configured(state, settings))

    def add_images(self, paths: Paths, axes: str | None = None, progress: Progress = silent) -> Added:
        """Add files, and the images in folders. `axes`, such as "ZYX", is for files that do not say."""
        found = image_edits.examine(self.files, paths, axes, progress)
        self._change(found.added_to)
        return found.result

    def add_array(self, name: str, data: Any, axes: str, **options: Any) -> str:
        """Copy an array that has no file into the project. Returns its name there.

        The options are `scale` and `translate`, which `placement` gives back, and those of `save_array`.
        """
        found = image_edits.stored(self.files, name, data, axes, **options)
        self._change(found.added_to)
        return found.result.added[0]

    def remove_images(self, names: Iterable[str]) -> None:
        """Take images and their labels out of the project. Their files stay where they are."""
        chosen = set(names)
        self._change(lambda state: image_edits.without(self._files(state), chosen), "Remove images")

    def relink(self, folder: str | Path, progress: Progress = silent) -> tuple[str, ...]:
        """Look for the missing images in a folder. Returns the names of those found."""
        self.workspace.library.rescan()
        found = relinking.relocated(self.files, Path(folder), progress)
        self._change(lambda state: image_edits.with_entries(state, found))
        return tuple(found)

    def choose_channels(self, names: Sequence[str] | None) -> None:
        """Use only these channels of every image, or all of them."""
        reading = image_edits.with_channels(self.files, names)
        self._change(
            lambda state: state if state.reading == reading else state.but(reading=reading), "Choose channels"
        )

    def add_score_maps(self, folder: str | Path | None) -> None:
        """Use per-pixel scores, such as a detector's, as features: one file per image. None stops it."""
        self._change(lambda state: imports.with_score_maps(self._files(state), folder), "Add score maps")

    def import_masks(
        self,
        folder: str | Path,
        classes: str | Path | Sequence[str] | None = None,
        complete: bool = False,
        zero_is: str | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> Imported:
        """Add masks as labels, paired with images by name: all of them, or none if one fails.

        The nth of `classes` names mask value n, and `zero_is` names 0, which otherwise means not labelled.
        Raises `WouldOverwrite` if a mask disagrees with existing labels, unless `overwrite` is set.
        """
        masks = imports.read_masks(self.files, Path(folder), classes, zero_is, progress)
        try:
            self._change(
                lambda state: masks.added_to(self._files(state), complete, overwrite), "Import masks"
            )
        except imports.ClassesChanged:
            return self.import_masks(folder, classes, complete, zero_is, overwrite, progress)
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
        self.workspace.library.rescan()
        skipped = self.snapshot().prepare(progress, scheduler)
        self._record_stamps(edited_too=True)
        return skipped

    def _record_stamps(self, edited_too: bool) -> None:
        library = self.workspace.library
        if edited_too or library.restamped:
            library.restamped = False
            self._change(lambda state: image_edits.up_to_date(self._files(state), edited_too))

    def apply(self, outcome: Outcome) -> Outcome:
        """Adopt a model learned from a snapshot. Strokes and names made meanwhile are kept."""
        self._change(outcome.applied_to, outcome.text)
        self._record_stamps(edited_too=False)
        return outcome

    def discover(self, progress: Progress = silent, rest: bool = False, **settings: Any) -> Outcome:
        """Find topics, with any fields of `ModelSettings` changed. With `rest`, named topics stay."""
        return self.apply(self.snapshot().discover(progress, rest, **settings))

    def train(self, progress: Progress = silent, **settings: Any) -> Outcome:
        """Learn from the labels, categories and names, with or without an earlier discovery."""
        return self.apply(self.snapshot().train(progress, **settings))

    def merge_topics(self, ids: Iterable[int], progress: Progress = silent) -> Outcome:
        return self.apply(self.snapshot().merge_topics(ids, progress))

    def split_topic(self, id: int, progress: Progress = silent) -> Outcome:
        return self.apply(self.snapshot().split_topic(id, progress))

    def set_topic_count(self, count: int, progress: Progress = silent) -> Outcome:
        return self.apply(self.snapshot().set_topic_count(count, progress))

    def save_model(self, path: str | Path) -> None:
        """Write the model, with its names and colours, to one file."""
        saved_model.save(self.state, Path(path))

    def use_model(self, path: str | Path) -> None:
        """Take the model of a file or another project as this one's. Classes are matched by name."""
        other = saved_model.load(folders.resolved(path))
        self._change(lambda state: saved_model.adopted(state, other), "Use a saved model")

    def regions(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        return self.snapshot().regions(name, plane, window)

    def topic_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        return self.snapshot().topic_map(name, plane, window)

    def class_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        return self.snapshot().class_map(name, plane, window)

    def export(self, out: str | Path, progress: Progress = silent, **options: Any) -> "ExportResult":
        """Write the masks of the project's images. The options are the fields of `ExportSettings`."""
        self.workspace.library.rescan()
        return self.snapshot().export(out, progress, **options)

    def predict(
        self, images: Paths, out: str | Path, progress: Progress = silent, **options: Any
    ) -> "ExportResult":
        """As `export`, for images outside the project; see `Snapshot.predict`."""
        return self.snapshot().predict(images, out, progress, **options)

    def evaluate(self, masks: str | Path, **options: Any) -> "Evaluation":
        """Score the model's own prediction against a folder of masks."""
        from rtm_core.project.exports.evaluation import evaluate

        return evaluate(self.snapshot(), Path(masks), **options)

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
