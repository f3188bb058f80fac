"""The part of `Project` that saves, undoes, and edits names and labels."""

import re
from collections.abc import Callable, Iterable, Mapping

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.window import Window
from rtm_core.progress import Progress, silent
from rtm_core.project.contents import Contents
from rtm_core.project.edits import labels as label_edits
from rtm_core.project.edits.history import History, Step, replay
from rtm_core.project.edits.known_labels import Unseen
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.workspace import Workspace
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend import Class, Legend, clean_name
from rtm_core.project.storage.state import State, updated
from rtm_core.project.storage.store import Store


class Editor(Contents):
    """Every edit is saved at once. If saving fails it raises `RtmError`, and the edit stays in memory."""

    def __init__(self, store: Store) -> None:
        self._history, self._unseen = History(), Unseen()
        self._attach(store)

    def _attach(self, store: Store) -> None:
        store.on_outside_change = self._on_outside_change
        self._store, self.workspace = store, Workspace(store.folder)

    def _on_outside_change(self, previous: State) -> None:
        self._history.clear()
        self._unseen.note(previous, self.state)

    @property
    def state(self) -> State:
        return self._store.state

    @property
    def revision(self) -> int:
        """Rises at every change."""
        return self._store.revision

    @property
    def unsaved(self) -> bool:
        """Whether there is work that only memory holds, because the last save failed."""
        return self._store.failed

    def snapshot(self) -> Snapshot:
        self._store.refresh()
        return Snapshot(self.state, self.workspace, self.revision)

    def save(self) -> None:
        """Try again after a failed save."""
        self._store.change(lambda state: state)

    def _change(self, edit: Callable[[State], State], undo_text: str | None = None) -> None:
        def taken(before: State, after: State) -> None:
            if undo_text and before != after:
                self._history.record(Step(undo_text, before, after))

        self._store.change(edit, taken)

    def _change_legend(self, edit: Callable[[Legend], Legend], undo_text: str) -> None:
        self._change(lambda state: state.but(legend=edit(state.legend)), undo_text)

    def _files(self, state: State) -> Files:
        return Files(state, self.workspace, state.reading)

    @property
    def undo_text(self) -> str | None:
        """What `undo` would take back, if anything."""
        return self._history.done[-1].text if self._history.done else None

    @property
    def redo_text(self) -> str | None:
        return self._history.undone[-1].text if self._history.undone else None

    def undo(self) -> None:
        """Take back the last edit other than `set_labels`. Strokes painted since then stay."""
        done, undone = self._history.done, self._history.undone
        self._store.change(
            lambda state: replay(state, done[-1].after, done[-1].before) if done else state,
            lambda *_: undone.append(done.pop()),
        )

    def redo(self) -> None:
        done, undone = self._history.done, self._history.undone
        self._store.change(
            lambda state: replay(state, undone[-1].before, undone[-1].after) if undone else state,
            lambda *_: done.append(undone.pop()),
        )

    def name_topics(self, names: Mapping[int, str]) -> None:
        """Put topics in the classes with these names, which are made if need be. "" removes a name."""
        self._change(
            lambda state: state.but(legend=state.legend.named(names, state.painted())), "Name topics"
        )

    def ignore_topic(self, id: int | Iterable[int], ignored: bool = True) -> None:
        """Leave one topic out of the masks, or several in one step."""
        ids = list(id) if isinstance(id, Iterable) else [id]

        def edit(legend: Legend) -> Legend:
            for one in ids:
                legend = legend.with_topic(one, ignored=ignored)
            return legend

        self._change_legend(edit, "Ignore topics" if ignored else "Stop ignoring topics")

    def recolor_topic(self, id: int, color: str) -> None:
        self._change_legend(lambda legend: legend.with_topic(id, color=_checked(color)), "Recolour topic")

    def add_class(self, name: str, id: int | None = None) -> Class:
        """The class with this name, made if need be, with the id asked for if that is free."""
        self._change_legend(lambda legend: legend.with_name(name, id), "Add class")
        return self.state.legend.get_class(name)

    def rename_class(self, id: int, name: str) -> None:
        self._change_legend(lambda legend: legend.renamed(id, name), "Rename class")

    def recolor_class(self, id: int, color: str) -> None:
        self._change_legend(
            lambda legend: legend.with_classes([legend.get_class(id).but(color=_checked(color))]),
            "Recolour class",
        )

    def merge_classes(self, id: int, into: int) -> None:
        """Give the topics and labels of one class to another."""
        if id == into:
            raise RtmError("A class cannot be merged with itself. Pick two different classes.")
        self._change(lambda state: label_edits.without_class(state, id, into), "Merge classes")

    def delete_class(self, id: int) -> None:
        """Erase a class's labels and unname its topics."""
        self._change(lambda state: label_edits.without_class(state, id, None), "Delete class")

    def labels(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        self._store.refresh()
        labels = super().labels(name, plane, window)
        self._unseen.saw(name, plane, self.files.window(name, plane, window), labels)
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
        """

        def edit(state: State) -> State:
            files = self._files(state)
            window = label_edits.window_of(files, name, plane, array, origin)
            mask = self._unseen.changes(name, plane, window, array) if where is None else where
            return label_edits.painted(files, name, plane, window, array, mask)

        def taken(before: State, after: State) -> None:
            self._unseen.saw(
                name, plane, label_edits.window_of(self.files, name, plane, array, origin), array
            )

        self._store.change(edit, taken)

    def label_regions(self, points: Iterable[tuple[str, int, int, int]], class_id: int) -> None:
        """Label the whole region under each (image, plane, row, column). Class 0 erases."""
        strokes = label_edits.region_strokes(self.snapshot(), points, class_id)
        self._change(lambda state: label_edits.with_strokes(self._files(state), strokes), "Label regions")

    def accept_prediction(self, name: str, plane: int = 0, progress: Progress = silent) -> None:
        """Make the predicted classes the labels of a plane, except where it has some; mark it complete."""
        predicted = label_edits.predicted_canvas(self.snapshot(), name, plane, progress)
        self._change(
            lambda state: label_edits.accepted(self._files(state), name, predicted), "Accept prediction"
        )

    def clear_labels(self, names: Iterable[str]) -> None:
        chosen = set(names)
        self._change(lambda state: label_edits.cleared(self._files(state), chosen), "Clear labels")

    def set_complete(self, name: str, complete: bool = True) -> None:
        """Say whether an image's labels name every class in it."""
        self.files.recorded(name)
        self._change(lambda state: state.with_complete({name: complete}), "Mark complete")

    def set_category(self, name: str, category: str | None) -> None:
        self.files.recorded(name)
        self._change(lambda state: state.with_categories({name: clean_name(category or "")}), "Set category")

    def exclude(self, name: str, mask: Array, plane: int = 0, origin: tuple[int, int] = (0, 0)) -> None:
        """Treat the true pixels of `mask` (H, W) as having no data, and its false pixels as having it."""

        def edit(state: State) -> State:
            files = self._files(state)
            window = label_edits.window_of(files, name, plane, mask, origin)
            canvas = files.canvas(name, state.excluded).written(plane, window, mask != 0)
            return state.but(excluded=updated(state.excluded, {name: canvas}))

        self._change(edit, "Exclude an area")


def _checked(color: str) -> str:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", color):
        raise RtmError(f"{color!r} is not a colour. Write it as #rrggbb, such as #1f77b4.")
    return color.lower()
