"""Keeps the viewer on the open image: its layers, their transform, the sliders and the camera."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QObject

from rtm_core import RtmError
from rtm_napari.controller.controller import Controller
from rtm_napari.controller.ready import Ready, ready_map
from rtm_napari.layers import warm_up
from rtm_napari.layers.blobs import Blobs
from rtm_napari.layers.frames import Frame
from rtm_napari.layers.maps import Maps
from rtm_napari.layers.objects import ObjectLayer
from rtm_napari.layers.overlays import Overlays
from rtm_napari.layers.picture import Picture, Pixels
from rtm_napari.layers.shelf import TRANSFORM, Shelf
from rtm_napari.layers.strokes import Strokes
from rtm_napari.napari_compat import make_gl_current, screen_size
from rtm_napari.widgets.controls import delay

if TYPE_CHECKING:
    from rtm_core.project import Snapshot

Position = tuple[float, float]
_CAMERA_REST_MS = 200
_CLOSE_UP = 1536
"""Going to a place on a larger image zooms in until about this many pixels are on screen."""


class Canvas(QObject):
    @classmethod
    def of(cls, controller: Controller) -> Canvas:
        """The controller's canvas, made if need be."""
        return controller.findChild(cls) or cls(controller)

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self._viewer = controller, controller.viewer
        self.shelf = Shelf(self._viewer)
        self.picture = Picture(self.shelf, self._on_layer_edited)
        self.strokes = Strokes(controller, self.shelf)
        self.objects = ObjectLayer(controller, self.shelf, self.strokes)
        self.maps = Maps(controller, self.shelf, self.strokes, self.objects)
        self.blobs = Blobs(controller, self.shelf, self.strokes, self.maps)
        self.overlays = Overlays(controller, self.shelf)
        self._pixels: Pixels | None = None
        self._moving = False
        self._hidden: list[Layer] = []
        self._rest = delay(controller, self._follow_camera, _CAMERA_REST_MS)
        for event, slot in self._viewer_events():
            event.connect(slot)
        self.strokes.painted.connect(lambda: self.overlays.mark(None))
        controller.image_wanted.connect(self.show)
        controller.project_changed.connect(self.reload)
        controller.resumed.connect(self.redraw)
        controller.leaving.connect(self._leave)
        controller.closed.connect(self._close)
        controller.model_changed.connect(self.redraw)
        controller.legend_changed.connect(self._follow_legend)
        controller.selection_changed.connect(self._follow_selection)

    @property
    def frame(self) -> Frame | None:
        return self.shelf.frame

    def show(self, name: str, plane: int, position: Position | None = None, again: bool = False) -> None:
        """Load an image in a worker, unless it is open already and `again` is false."""
        if self._pixels and (name, plane) != (self._pixels.name, self.shelf.plane):
            self.strokes.finish()
        self.strokes.flush()
        is_open = self._pixels and self._pixels.name == name and self.shelf.reference in self._viewer.layers
        if is_open and not again:
            self._controller.cancel("image")
            self._move_to(plane, position)
            self.overlays.mark(position)
            return

        def load(snapshot: Snapshot, _: object) -> tuple[Pixels | RtmError, Ready | None]:
            warm_up.import_modules()
            try:
                pixels = Pixels.load(snapshot, name)
            except RtmError as error:
                return error, None
            return pixels, ready_map(snapshot, name, plane)

        self._controller.run("image", load, partial(self._arrive, plane, position), urgent=True)

    def reload(self) -> None:
        if self._controller.image is not None:
            self.show(self._controller.image, self._controller.plane, again=True)
        else:
            self.clear()

    def redraw(self) -> None:
        """Compute the derived layers again."""
        self.maps.update(self._controller.ready)
        self.objects.update()
        self.overlays.update()

    def clear(self) -> None:
        self._controller.cancel("image")
        with self.shelf.removing_several():
            self.strokes.clear()
            self.maps.clear()
            self.objects.clear()
            self.blobs.clear()
            self.overlays.clear()
            self._refer_to(None)
            self.picture.remove()
        self._pixels = self.shelf.frame = None

    def _leave(self) -> None:
        self.clear()
        self.picture.give_back()

    def _close(self) -> None:
        self._rest.stop()
        self.strokes.stop()
        self.maps.stop()
        self._refer_to(None)
        for event, slot in self._viewer_events():
            event.disconnect(slot)

    def toggle_overlays(self) -> None:
        """Hide everything that covers the image but the strokes, or show it again."""
        showing = [
            layer for layer in self.shelf.derived() if layer.visible and layer is not self.strokes.layer
        ]
        for layer in showing or self._hidden:
            layer.visible = not showing
        self._hidden = showing

    def data_position(self, world: Any) -> tuple[int, int] | None:
        if (
            self.shelf.reference is None
            or self._pixels is None
            or self._pixels.name != self._controller.image
        ):
            return None
        row, column = np.floor(np.add(self.shelf.reference.world_to_data(world)[-2:], 0.5)).astype(int)
        height, width = self._pixels.shape
        return (int(row), int(column)) if 0 <= row < height and 0 <= column < width else None

    def _arrive(
        self, plane: int, position: Position | None, loaded: tuple[Pixels | RtmError, Ready | None]
    ) -> None:
        pixels, ready = loaded
        if isinstance(pixels, RtmError):
            # Leaving the last image up would invite strokes on the wrong one.
            self.clear()
            self._controller.report(pixels)
        elif self._viewer.layers:
            self._present(pixels, ready, plane, position)
        else:
            self.picture.show(pixels)
            # Each new layer takes napari a tenth of a second, so the event loop gets a turn between them.
            self._controller.run(
                "image", lambda *_: None, lambda _: self._present(pixels, ready, plane, position), urgent=True
            )

    def _present(self, pixels: Pixels, ready: Ready | None, plane: int, position: Position | None) -> None:
        if self._pixels and self._pixels.name != pixels.name:
            self.strokes.finish()  # It may have begun while the image was loading.
        self.strokes.flush()
        before, place = self._pixels, self._place()
        self._pixels, self.shelf.shape, self._moving = pixels, pixels.shape, True
        self.strokes.follow_scale(pixels.working_scale)
        try:
            self._refer_to(self.picture.show(pixels))
            if (
                before is None
                or before.shape != pixels.shape
                or place != self._place()
                or (before.name != pixels.name)
            ):
                self._fit()
            self._move_to(plane, position, fresh=before is None or before.name != pixels.name)
        finally:
            self._moving = False
        self.overlays.mark(position)
        self.maps.update(ready)
        self.objects.update()
        self.overlays.update()
        self._controller.announce()  # Another program may have changed the project meanwhile.

    def _move_to(self, plane: int, position: Position | None, fresh: bool = False) -> None:
        assert self._pixels is not None and self.shelf.reference is not None
        pixels, dims = self._pixels, self._viewer.dims
        leading = np.unravel_index(plane, pixels.plane_shape) if pixels.plane_shape else ()
        world = self.shelf.reference.data_to_world([*leading, *(position or (0, 0))])
        if position is not None and not self._in_full_view():
            if (across := min(self.shelf.seen().shape)) > _CLOSE_UP:
                self.shelf.camera.zoom *= across / _CLOSE_UP
            self._look_at(world)
        moved, self.shelf.plane = plane != self.shelf.plane, plane
        reframed = self._reframe(fresh)
        if pixels.plane_shape:
            dims.set_point(range(dims.ndim - pixels.ndim, dims.ndim - 2), list(world[:-2]))
        if (moved or reframed) and not self._moving:
            self.strokes.keep_only(plane)
            self.redraw()

    def _in_full_view(self) -> bool:
        assert self._pixels is not None
        return self.shelf.seen().shape == self._pixels.shape and min(self._pixels.shape) <= _CLOSE_UP

    def _fit(self) -> None:
        """Fill the screen with the open image, whatever other layers there are."""
        assert self.shelf.reference is not None
        first, last = self.shelf.reference.extent.world
        sides = (last - first + self.shelf.reference.extent.step)[-2:]
        self._look_at((first + last) / 2)
        self.shelf.camera.zoom = 0.95 * float(np.min(np.divide(screen_size(self._viewer), sides)))

    def _look_at(self, world: Any) -> None:
        self.shelf.camera.center = (self.shelf.camera.center[0], *world[-2:])

    def _place(self) -> list[list[float]] | None:
        return None if self.shelf.reference is None else self.shelf.reference.extent.world.tolist()

    def _reframe(self, fresh: bool = False) -> bool:
        assert self._pixels is not None
        pixels, frame, seen = self._pixels, self.frame, self.shelf.seen()
        wanted = Frame.around(pixels.name, pixels.plane_shape, pixels.shape, seen)
        if not fresh and frame and (frame == wanted or (not self._moving and frame.serves(wanted, seen))):
            return False
        self.shelf.frame = wanted
        self.strokes.show(wanted)
        return True

    def _follow_camera(self) -> None:
        if self.strokes.painting:
            self._rest.start()
        elif self._pixels and self._viewer.dims.ndisplay == 2 and self._reframe():
            self.redraw()

    def _on_camera(self) -> None:
        self._rest.start()

    def _on_sliders(self) -> None:
        pixels, reference = self._pixels, self.shelf.reference
        if self._moving or not pixels or not pixels.plane_shape or reference not in self._viewer.layers:
            return
        assert reference is not None
        leading = np.round(reference.world_to_data(self._viewer.dims.point)[:-2]).astype(int)
        plane = int(np.ravel_multi_index(tuple(leading), pixels.plane_shape, mode="clip"))
        if plane != self.shelf.plane and self._controller.image == pixels.name:
            self._controller.go_to(pixels.name, plane)

    def _on_view(self) -> None:
        if self.frame is not None and self.frame.plane_shape and not self._moving:
            self.maps.fill_view()
            self.objects.update()

    def _on_transform(self) -> None:
        if not self._moving:
            for layer in self.shelf.derived():
                self.shelf.place(layer)

    def _on_layer_edited(self, name: str) -> None:
        self.reload()
        self._controller.noted.emit(
            f"The layer of {name} was edited, and the project keeps the image as it was. "
            "More > Add open layers adds the edited one."
        )

    def _on_removing(self, event: Any) -> None:
        if self._viewer.layers[event.index] is self.strokes.layer:
            self.strokes.finish()
        self.strokes.flush()
        # napari frees the layer's textures in whichever GL context is current, after which Mesa can crash.
        make_gl_current(self._viewer)

    def _refer_to(self, layer: Layer | None) -> None:
        for name in TRANSFORM:
            if self.shelf.reference is not None:
                getattr(self.shelf.reference.events, name).disconnect(self._on_transform)
            if layer is not None:
                getattr(layer.events, name).connect(self._on_transform)
        self.shelf.reference = layer

    def _follow_legend(self) -> None:
        self.maps.follow_legend()
        self.strokes.recolor()

    def _follow_selection(self) -> None:
        self.maps.recolor()
        self.strokes.follow_class()

    def _viewer_events(self) -> list[tuple[Any, Any]]:
        return [
            (self.shelf.camera.events.zoom, self._on_camera),
            (self.shelf.camera.events.center, self._on_camera),
            (self._viewer.dims.events.point, self._on_sliders),
            (self._viewer.dims.events.order, self._on_view),
            (self._viewer.dims.events.ndisplay, self._on_view),
            (self._viewer.layers.selection.events.active, self.objects.follow_active_layer),
            (self._viewer.layers.events.removing, self._on_removing),
        ]
