"""Step 1: open images, step through them, and add or remove some."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari.layers import Shapes
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QMenu, QWidget
from superqt import QElidingLabel

from rtm_core import RtmError
from rtm_napari.controller.controller import Controller
from rtm_napari.controller.opener import Opener
from rtm_napari.layers import exclusion, user_layers
from rtm_napari.panels import guide
from rtm_napari.panels.banner import Banner
from rtm_napari.panels.keys import key_hint
from rtm_napari.panels.steps.regions import RegionsPanel
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import action, button, enable, explain, menu_button, row
from rtm_napari.widgets.step import Step
from rtm_napari.widgets.text import plain_label

if TYPE_CHECKING:
    from rtm_core.images import PixelSize
    from rtm_core.project import Snapshot

ALL_IMAGES, THIS_IMAGE = "All images", "This image"
_CHANNEL, _SIZE_CHANNEL = "category", "shown pixel size"


class ImagesPanel(Step):
    def __init__(self, controller: Controller, opener: Opener, banner: Banner) -> None:
        super().__init__(1, "Images")
        self._controller, self._opener, self._banner = controller, opener, banner
        self._names: tuple[str, ...] = ()
        self._shapes: Shapes | None = None
        self._start, self._browser = self._make_start(), self._make_browser()
        self.add(self._start)
        self.add(self._browser)
        self.facts = ImageFacts(controller)
        self.header.addWidget(self.facts, 3)
        self.regions = RegionsPanel(controller)
        self.regions_link = self.fold(
            "Scale",
            "The size at which images are seen, how finely they are cut, and what is measured.",
            self.regions,
        )
        controller.project_changed.connect(self._on_project)
        controller.image_changed.connect(self._on_image)
        opener.layers_changed.connect(self._enable)
        opener.found_earlier.connect(self._offer_earlier)
        self._on_project()

    def _make_start(self) -> QWidget:
        opener = self._opener
        self.open_folder = button(
            "Open folder…", "A folder of images, or a saved project.", self._open_folder
        )
        self.use_layers = button(
            "Use open layers", "Work on the images already open in napari.", self._use_layers
        )
        self.sample = button(
            "Try the sample", "Tiles of stained tissue.", partial(opener.open_sample, "tissue")
        )
        start = QWidget()
        start.setLayout(row(self.open_folder, self.use_layers, self.sample))
        return start

    def _make_browser(self) -> QWidget:
        step = self._controller.step
        self.previous = button("◀", f"The previous image. {key_hint('previous image')}", partial(step, -1))
        self.next = button("▶", f"The next image. {key_hint('next image')}", partial(step, 1))
        self.chooser = QComboBox()
        self.chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        # With the focus it would take the letter keys for itself.
        self.chooser.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.chooser.activated.connect(self._choose)
        explain(self.chooser, "The open image.")
        self.counter = plain_label(wrap=False)
        self.more, self.menu = menu_button(
            "More", "Add or remove images, set pixel size or channels, exclude."
        )
        self._fill_menu(self.menu)
        for control in (self.previous, self.next):
            control.setFixedWidth(30)
        browser = QWidget()
        browser.setLayout(
            row(self.previous, self.next, self.chooser, self.counter, self.more, stretch=self.chooser)
        )
        return browser

    def _fill_menu(self, menu: QMenu) -> None:
        action(menu, "Add a folder…", "Add the images in a folder and its subfolders.", self._add_folder)
        action(menu, "Add files…", "Add single images.", self._add_files)
        self._add_layers = action(menu, "Add open layers", "Add the images open in napari.", self._use_layers)
        action(
            menu,
            "Join files by name…",
            "Make stacks or channels of these files, in a new project.",
            self._join,
        )
        action(menu, "Remove this image", "Take it out of the project. Its file stays.", self._remove)
        menu.addSeparator()
        action(
            menu, "Pixel size…", "See or set how large a pixel is, for areas and scale.", self._set_pixel_size
        )
        self._channels = action(
            menu, "Choose channels…", "Use only some of the channels.", self._choose_channels
        )
        action(
            menu, "Exclude an area…", "Draw round a part of this image to leave out.", self._start_excluding
        )
        self._include = action(
            menu,
            "Include all of this image",
            "Undo its exclusions.",
            partial(exclusion.include_all, self._controller),
        )

    def _on_project(self) -> None:
        project = self._controller.project
        names = project.images if project else ()
        if names != self._names:
            self._names = names
            self.chooser.clear()
            self.chooser.addItems(names)
        self._start.setVisible(not names)
        self._browser.setVisible(bool(names))
        self._on_image()

    def _on_image(self) -> None:
        if self._controller.image in self._names:
            index = self._names.index(self._controller.image)
            self.chooser.setCurrentIndex(index)
            self.counter.setText(f"{index + 1:,} of {len(self._names):,}")
        self._enable()

    def _enable(self) -> None:
        project = self._controller.project
        no_layers = None if user_layers.candidates(self._controller) else "No other image layer is open."
        for control in (self.use_layers, self._add_layers):
            enable(control, no_layers)
        enable(self.regions_link, guide.why_no_images(project))
        if project:
            state = project.state
            plain = state.reading.channels is None and not state.reading.options.channels
            enable(self._channels, "These images are plain grey or colour pictures." if plain else None)
            enable(
                self._include, None if self._controller.image in state.excluded else "Nothing is excluded."
            )

    def _offer_earlier(self, folder: Path, name: str) -> None:
        offer = {"Go on with it": (str(folder), partial(self._opener.open, folder))}
        self._banner.note(f"Open a folder of images, or go on with your last project: {name}", offer)

    def _use_layers(self) -> None:
        user_layers.use_layers(self._controller, self._opener, self)

    def _choose(self, index: int) -> None:
        self._controller.go_to(self._names[index])

    def _open_folder(self) -> None:
        if folder := dialogs.folder(self, "Choose a folder of images, or a project"):
            self._opener.open(folder)

    def _add_folder(self) -> None:
        if folder := dialogs.folder(self, "Choose a folder of images to add"):
            self._opener.add([folder])

    def _add_files(self) -> None:
        if files := dialogs.files(self, "Choose images to add"):
            self._opener.add(files)

    def _remove(self) -> None:
        if (name := self._controller.image) is not None:
            self._controller.step(1)
            self._controller.edit(lambda project: project.remove_images([name]))
            self._controller.noted.emit(f"Removed {name}. Undo brings it back with its labels.")

    def _join(self) -> None:
        project, name = self._controller.project, self._controller.image
        if project is None or name is None:
            return
        question = (
            "In this name, put {z} for the plane's number, {t} for the time's and {c} for the channel.\n"
            "Delete what differs between images, or put * for it."
        )
        if pattern := dialogs.text(self, question, project.state.reading.join or project.path(name).name):
            self._opener.start_joined(pattern)

    def _set_pixel_size(self) -> None:
        if (name := self._controller.image) is None:
            return

        def ask(present: PixelSize | None) -> None:
            question = (
                f"The size of a pixel in {name}, such as 0.5 µm.\nFor a stack, width × height × spacing, "
                "such as 0.5 x 0.5 x 2 um.\nLeave it empty for the file's own."
            )
            text = dialogs.text(self, question, str(present or ""))
            if text is None:
                return
            scope: str | None = THIS_IMAGE
            if len(self._names) > 1:
                scope = dialogs.choice(self, "Which images is it for?", [ALL_IMAGES, THIS_IMAGE])
            # What is shown is rounded, so if it was not changed the exact size stands.
            unchanged = text == str(present)
            if scope == ALL_IMAGES or (scope and not unchanged):
                size = present if unchanged else text.strip() or None
                names = [name] if scope == THIS_IMAGE else None
                self._controller.change(
                    "Setting the pixel size", lambda project, _: project.set_pixel_size(size, names)
                )

        self._controller.run("pixel size", lambda snapshot, _: snapshot.source(name).size, ask, urgent=True)

    def _choose_channels(self) -> None:
        if (name := self._controller.image) is None:
            return

        def ask(channels: tuple[tuple[str, ...], tuple[str, ...]]) -> None:
            if (chosen := dialogs.several(self, "Which channels should be used?", *channels)) is not None:
                self._controller.change(
                    "Choosing channels", lambda project, _: project.choose_channels(chosen)
                )

        self._controller.run(
            "channels",
            lambda snapshot, _: (snapshot.source(name).all_channels, snapshot.source(name).channels),
            ask,
        )

    def _start_excluding(self) -> None:
        self._stop_excluding()
        self._shapes = exclusion.start_drawing(self._controller)
        offers = {
            "Exclude it": ("It is then not learned from, and is 0 in the masks.", self._exclude),
            "Cancel": ("Exclude nothing.", self._stop_excluding),
        }
        self._banner.set_task("Drag round each area to leave out of this image.", offers)

    def _exclude(self) -> None:
        if self._shapes is not None:
            exclusion.exclude_shapes(self._controller, self._shapes)
        self._stop_excluding()

    def _stop_excluding(self) -> None:
        if self._shapes in self._controller.viewer.layers:
            self._controller.viewer.layers.remove(self._shapes)
        self._shapes = None
        self._banner.set_task()


class ImageFacts(QElidingLabel):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._predicted, self._size = controller, "", ""
        self._sized: object = None
        self.setTextFormat(Qt.TextFormat.PlainText)
        explain(self, "What is known of the open image as a whole. The More menus change it.")
        controller.labels_changed.connect(self._refresh)
        controller.image_changed.connect(self._predict)
        controller.model_changed.connect(self._predict)
        controller.image_changed.connect(self._measure)
        controller.project_changed.connect(self._measure)

    def _measure(self) -> None:
        project, name = self._controller.project, self._controller.image or ""
        entry = project.state.images.get(name) if project else None
        if entry == self._sized:
            return
        self._sized = entry
        self._controller.cancel(_SIZE_CHANNEL)
        self._show_size(None)

        def measure(snapshot: Snapshot, _: object) -> PixelSize | None:
            try:
                return snapshot.source(name).size
            except RtmError:  # reported when the image is drawn
                return None

        if entry:
            self._controller.run(_SIZE_CHANNEL, measure, self._show_size)

    def _show_size(self, size: PixelSize | None) -> None:
        # The line is short, so the spacing of planes is left to the menu.
        sides = dict.fromkeys(f"{side:.4g}" for side in (size.width, size.height)) if size else ()
        self._size = f"{' × '.join(sides)} {size.unit}/px" if size else ""
        self._refresh()

    def _predict(self) -> None:
        controller = self._controller
        project, name, plane = controller.project, controller.image, controller.plane
        controller.cancel(_CHANNEL)
        self._show("")

        def predict(snapshot: Snapshot, _: object) -> str:
            tile, *others = snapshot.tiles(name, plane)
            return (
                "" if others or snapshot.model is None else snapshot.segmenter.inference(tile).category or ""
            )

        if project and project.categories and name in project.images and name not in project.missing:
            controller.run(_CHANNEL, predict, self._show)

    def _show(self, predicted: str) -> None:
        self._predicted = predicted
        self._refresh()

    def _refresh(self) -> None:
        project, name = self._controller.project, self._controller.image or ""
        facts = ["complete"] if project and name in project.complete else []
        if project and self._controller.plane in project.state.done.get(name, ()):
            facts.insert(0, "done")
        if project and name in project.categories:
            facts.append(f"category: {project.categories[name]}")
        elif self._predicted:
            facts.append(f"predicted category: {self._predicted}")
        self.setText(", ".join(filter(None, [*facts, self._size])))
