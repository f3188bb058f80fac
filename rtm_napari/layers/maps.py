"""The topic map and the class map of the open image."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Layer

from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_napari.controller.controller import Controller
from rtm_napari.controller.ready import Ready, ready_map, subject_of
from rtm_napari.layers.objects import ObjectLayer
from rtm_napari.layers.overlays import Cells, Drawing, stream
from rtm_napari.layers.shelf import Rank, Sheet, Shelf, label_colors
from rtm_napari.layers.strokes import Strokes
from rtm_napari.widgets.controls import delay

if TYPE_CHECKING:
    from rtm_core.project import Snapshot

CHANNEL = "maps"
_DRAWING_MS = 60
"""Work for later waits this long, so as not to compete with drawing."""
_OPACITY = 0.6
_SHADE = "#000000ff"


class Maps:
    """Topics are clear where Classes draws them, and classes where Objects does: colours never mix."""

    def __init__(self, controller: Controller, shelf: Shelf, strokes: Strokes, objects: ObjectLayer) -> None:
        self._controller, self._shelf, self._strokes, self._objects = controller, shelf, strokes, objects
        objects.changed.connect(self.recolor)
        self.topics = Drawing(Sheet(shelf, "Topics", Rank.TOPICS, opacity=_OPACITY), controller, _topic_map)
        self.classes = Drawing(
            Sheet(shelf, "Classes", Rank.CLASSES, opacity=_OPACITY), controller, _class_map
        )
        self.topics.sheet.made = self._lock
        self.classes.sheet.made = self._watch_classes
        self.lookup: Array = np.zeros(2**16, np.uint8)
        self._colors: dict[str, object] = {}
        self._next_turn = delay(controller, self._draw_all_classes)
        self._drawn = delay(controller, self._look_ahead, _DRAWING_MS)

    def update(self, ready: Ready | None = None) -> None:
        """Compute the maps for a new model, image or frame, unless they came `ready` with it."""
        controller, project = self._controller, self._controller.project
        frame, plane = self._shelf.frame, self._shelf.plane
        if frame is None or project is None or project.state.model is None:
            self.clear()
            return
        if (
            ready
            and ready.subject == subject_of(project.snapshot(), frame.image, plane)
            and self.topics.sheet.layer is not None
        ):
            controller.cancel(CHANNEL)
            self.topics.replace(frame, plane, ready.topics)
            if self._has_classes:
                self.classes.replace(frame, plane, self.lookup[ready.topics])
            else:
                self.classes.move(frame, plane)
            self._drawn.start()
        else:
            for drawing in (self.topics, self.classes):
                drawing.move(frame, plane)
            stream(controller, self._shelf, CHANNEL, _topic_map, self._draw, urgent=True)
        self.fill_view()

    def fill_view(self) -> None:
        """Make the maps whole in a side view or the 3-D view."""
        if (project := self._controller.project) and project.state.model:
            self.topics.fill_view()
            if self._has_classes:
                self.classes.fill_view()

    def follow_legend(self) -> None:
        """Show new names and colours, which takes no inference."""
        project = self._controller.project
        lookup = np.zeros_like(self.lookup)  # The map on screen may still hold topics that have gone.
        if project:
            table = project.legend.lookup()
            lookup[: len(table)] = table
        changed, self.lookup = not np.array_equal(lookup, self.lookup), lookup
        self.recolor()
        if changed:
            self._draw_all_classes()
            self.fill_view()

    def recolor(self) -> None:
        project, selected = self._controller.project, self._controller.selected_topic
        if project is None:
            return
        classes = {one.id: one.color for one in project.classes}
        covered = self.classes.sheet.layer is not None and self.classes.sheet.layer.visible
        topics, clear = {}, project.legend.backgrounds
        for topic in project.topics:
            if selected is not None:
                own = classes.get(topic.class_id or 0, topic.color)
                topics[topic.id] = own if topic.id == selected else _SHADE
            elif not topic.ignored and not (covered and topic.class_id) and topic.class_id not in clear:
                topics[topic.id] = topic.color
        self._set_colors("topics", topics)
        clear += project.legend.counted if self._objects.showing else []
        tinted = {id: color for id, color in classes.items() if id not in clear}
        self._set_colors("classes", tinted if selected is None else {})

    def describe(self, pixel: tuple[int, int] | None) -> str:
        """In words, what the maps show at a pixel."""
        project, frame, values = self._controller.project, self._shelf.frame, self.topics.values
        if project is None or frame is None or values is None or pixel is None:
            return ""
        cell = np.subtract(pixel, (frame.window.top, frame.window.left)) // frame.step
        found = values[tuple(cell)] if (cell >= 0).all() and (cell < values.shape).all() else 0
        for topic in project.topics:
            if topic.id == found:
                name = project.legend.get_class(topic.class_id).name if topic.class_id else "no name yet"
                return f"Topic {topic.id}: {'ignored' if topic.ignored else name}"
        return ""

    def stop(self) -> None:
        self._next_turn.stop()
        self._drawn.stop()

    def clear(self) -> None:
        self._controller.cancel(CHANNEL)
        self.topics.remove()
        self.classes.remove()

    @property
    def _has_classes(self) -> bool:
        return bool(self.lookup.any()) or self.classes.sheet.layer is not None

    def _look_ahead(self) -> None:
        """Leave the next image's map in the project's memory."""
        name, project = self._controller.image, self._controller.project
        names = project.images if project else ()
        if name is not None and name in names:
            following = names[(names.index(name) + 1) % len(names)]
            self._controller.run(
                "ahead", lambda snapshot, _: ready_map(snapshot, following, 0), lambda _: None
            )

    def _draw(self, cells: Cells, topics: Array) -> None:
        is_new = self.topics.sheet.layer is None
        self.topics.write(cells, topics)
        if is_new:
            self._next_turn.start()  # Two new layers at once would stall the window.
        else:
            self._draw_classes(cells, topics)

    def _draw_all_classes(self) -> None:
        if self.topics.values is not None:
            self._draw_classes((slice(None), slice(None)), self.topics.values)

    def _draw_classes(self, cells: Cells, topics: Array) -> None:
        if self._has_classes:
            self.classes.write(cells, self.lookup[topics])

    def _set_colors(self, which: str, colors: dict[int, str]) -> None:
        if colors != self._colors.get(which):
            self._colors[which] = colors
            getattr(self, which).sheet.restyle(colormap=label_colors(colors))

    def _lock(self, layer: Layer) -> None:
        """Paint on a prediction would vanish at the next retrain, so the brush moves to the strokes."""
        layer.events.mode.connect(self._strokes.take_over)

    def _watch_classes(self, layer: Layer) -> None:
        self._lock(layer)
        layer.events.visible.connect(self.recolor)
        self.recolor()


def _class_map(snapshot: Snapshot, image: str, plane: int, window: Window) -> Array | None:
    return snapshot.class_map(image, plane, window) if snapshot.model else None


def _topic_map(snapshot: Snapshot, image: str, plane: int, window: Window) -> Array | None:
    return snapshot.topic_map(image, plane, window) if snapshot.model else None
