"""The export menu's entry that writes the images that are done as a training set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QMenu, QWidget

from rtm_core.project.exports import TrainingSetSettings
from rtm_napari.controller.controller import Controller
from rtm_napari.panels.banner import Banner
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import action, enable
from rtm_napari.widgets.text import plural, warn_skipped

if TYPE_CHECKING:
    from rtm_core.project.exports import TrainingSet


def add_training_set(menu: QMenu, controller: Controller, banner: Banner, parent: QWidget) -> None:
    settings = TrainingSetSettings()

    def approved() -> int:
        return sum(map(bool, controller.project.state.done.values())) if controller.project else 0

    def export() -> None:
        nonlocal settings
        question = f"Write the approved masks of {plural(approved(), 'image')}, with the images."
        if not (chosen := dialogs.settings(parent, question, settings)):
            return
        settings = chosen
        if out := dialogs.folder(parent, "Choose a folder for the training set"):
            controller.run(
                f"training set {out}",
                lambda snapshot, progress: snapshot.export_training_set(out, progress, **dict(chosen)),
                note,
                "Writing the training set",
            )

    def note(result: TrainingSet) -> None:
        done = (
            f"Wrote {plural(len(result.train), 'image')} for training and {len(result.validation):,} for "
            f"validation to {result.folder.name}."
        )
        show = str(result.folder), lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(result.folder)))
        banner.note(" ".join([done, *result.notes]), {"Show the folder": show})
        warn_skipped(result.skipped.values())

    entry = action(menu, "Export a training set…", "The images that are done: masks, COCO or YOLO.", export)
    menu.aboutToShow.connect(
        lambda: enable(entry, None if approved() else "No image is done yet. Step 4's More menu marks them.")
    )
