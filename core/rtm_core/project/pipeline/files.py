"""The pixels of a project's images, tile by tile."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Self

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import Cancelled, RtmError
from rtm_core.images.detail import Detail
from rtm_core.images.raster import UnreadableImage
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.images.working_scale import SIMILAR, Look, WorkingScale, could_be_photo, limited, side_of
from rtm_core.numerics import spread_over
from rtm_core.parallel import map_in_order
from rtm_core.project.pipeline.tiles import Tile, cut
from rtm_core.project.pipeline.workspace import Workspace
from rtm_core.project.storage.blobs import digest
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.state import ImageEntry, Reading, State
from rtm_core.project.storage.store import MANIFEST
from rtm_core.settings import FeatureSettings

if TYPE_CHECKING:
    from rtm_core.features.kind import FeatureKind

SCALE_SAMPLE = 9


@dataclass(frozen=True, eq=False)
class Files:
    """The images of one state, read in one way."""

    state: State
    workspace: Workspace
    reading: Reading
    relearning: bool = False
    """Whether tiles are cut for the next model, by the present settings, and not for the one there is."""

    @classmethod
    def of(cls, state: State, workspace: Workspace) -> Self:
        """Read as the state now says, which may differ from how its model was made."""
        return cls(state, workspace, state.reading)

    def recorded(self, name: str) -> ImageEntry:
        if name not in self.state.images:
            raise RtmError(f"The project has no image called {name!r}.")
        return self.state.images[name]

    def source(self, name: str) -> ImageSource:
        return self.workspace.watcher.source(self.recorded(name), self.reading)

    def entry(self, name: str) -> ImageEntry:
        """An image as it is now, or as it was last seen if it is missing."""
        recorded = self.recorded(name)
        return self.workspace.watcher.current(recorded, self.reading) or recorded

    def window(self, name: str, plane: int, window: Window | None) -> Window:
        """The window asked for, checked; the whole plane by default."""
        self.workspace.watcher.now(self.recorded(name).file, again=True)
        entry = self.entry(name)
        if not 0 <= plane < entry.planes:
            raise RtmError(f"{name} has no plane {plane}. Its planes are 0 to {entry.planes - 1}.")
        height, width = entry.shape
        window = window or Window.whole(entry.shape)
        if not (0 <= window.top <= window.bottom <= height and 0 <= window.left <= window.right <= width):
            raise RtmError(f"{window} does not fit in {name}, which is {height} × {width} pixels.")
        return window

    def sparse(self, name: str, sparse_masks: dict[str, SparseMask]) -> SparseMask:
        """An image's labels or exclusions. They are set aside while the image has another size."""
        shape, sparse = self.entry(name).shape, sparse_masks.get(name)
        return sparse if sparse and sparse.shape == shape else SparseMask.blank(name, shape)

    def labels(self, name: str, plane: int, window: Window) -> Array:
        return self.sparse(name, self.state.labels).read(plane, window)

    def tiles(self, name: str, plane: int | None = None, window: Window | None = None) -> list[Tile]:
        entry = self.entry(name)
        planes = range(entry.planes) if plane is None else [plane]
        factor = self.factor(name)
        return [tile for index in planes for tile in cut(name, index, entry.shape, window, factor)]

    @property
    def scale(self) -> WorkingScale:
        """The model's, unless the settings have changed since and it is relearning; else the images' own."""
        state = self.state
        if state.model and (not self.relearning or state.model_is_current()):
            return state.model.scale
        return self._own_scale()[1]

    def _own_scale(self) -> tuple[str, WorkingScale]:
        """The scale that the images call for, and its key in the disk cache."""
        from rtm_core.features.extractor import feature_kind

        state, workspace = self.state, self.workspace
        kind, basis = feature_kind(state.feature_settings), (state.images, self.reading)
        judge = kind.settings.features, kind.is_ready()

        def load_or_choose() -> tuple[str, WorkingScale, object]:
            names = [name for name in state.images if not self.problem(name)]
            key = "scale_" + digest(
                judge, [(self.image_key(name), state.images[name].pixel_size) for name in names]
            )
            saved = workspace.disk.load(key, lambda a: WorkingScale.model_validate_json(str(a["scale"])))
            return key, saved or self._chosen_scale(names, kind), basis  # The basis keeps its ids its own.

        return workspace.scales.get((*map(id, basis), workspace.watcher.version, judge), load_or_choose)[:2]

    def _chosen_scale(self, names: list[str], kind: "FeatureKind") -> WorkingScale:
        sides = {name: side_of(self.entry(name).shape) for name in names}
        middle = median_low(sides.values()) if sides else 0
        usual = [name for name, side in sides.items() if middle / SIMILAR <= side <= middle * SIMILAR]

        def look(name: str) -> Look | None:
            with suppress(RtmError):  # A damaged image is named when its turn comes to be read.
                source = self.source(name)
                upright = kind.uprightness(source) if kind.is_ready() and could_be_photo(source) else 0
                return Look(source, self._detail(name), upright)
            return None

        return WorkingScale.choose(list(filter(None, map_in_order(look, spread_over(usual, SCALE_SAMPLE)))))

    def _detail(self, name: str) -> Detail:
        key, workspace = f"detail_{self.image_key(name)}", self.workspace

        def load_or_measure() -> Detail:
            saved = workspace.disk.load(key, lambda arrays: Detail(tuple(arrays["octaves"].tolist())))
            return saved or Detail.of(self.source(name))

        return workspace.details.get(key, load_or_measure)

    def store_scales(self) -> None:
        """Keep what was measured to find the images' scales, so that no other process reads them for that."""
        disk, found = self.workspace.disk, {}
        if not self.state.model_is_current():
            key, scale = self._own_scale()
            found[key] = {"scale": np.array(scale.model_dump_json())}
        for key in (f"detail_{self.image_key(name)}" for name in self.state.images):
            if detail := self.workspace.details.peek(key):
                found[key] = {"octaves": np.array(detail.octaves)}
        for key in (key for key in found if not disk.has(key)):
            disk.save(key, found[key])

    def factor(self, name: str) -> float:
        """The working pixels for each pixel of an image."""
        return limited(self.wanted_factor(name), self.entry(name).shape)

    def wanted_factor(self, name: str) -> float:
        """As `factor`, before the limits."""
        return self.usual_factor / self.zoom(name)

    @property
    def usual_factor(self) -> float:
        """That of the usual image: the one set by hand, or else the one chosen."""
        return self._settings.scale or self.scale.factor

    def zoom(self, name: str) -> float:
        """How many times as wide, in pixels, things are taken to be in an image as in the usual one."""
        if self._settings.match_scale:
            with suppress(RtmError):
                return self.scale.zoom(
                    self.entry(name).shape, partial(self.source, name), partial(self._detail, name)
                )
        return 1

    @property
    def _settings(self) -> FeatureSettings:
        model = self.state.model
        return model.features if model and not self.relearning else self.state.feature_settings

    def tile_at(self, name: str, plane: int, row: int, column: int) -> Tile:
        return self.tiles(name, plane, self.window(name, plane, Window(row, column, row + 1, column + 1)))[0]

    def problem(self, name: str) -> str | None:
        """Why an image cannot be used, as far as is known without reading its pixels."""
        watcher, entry = self.workspace.watcher, self.recorded(name)
        if (stamp := watcher.now(entry.file)) is None:
            path = watcher.lacking(entry.file)
            return f"{path} is missing. If it has moved, relink the project to its folder."
        if stamp.digest != entry.file.digest and stamp.digest not in watcher.damaged:
            try:
                self.entry(name)
            except RtmError as error:
                self.note_damage(name, str(error))
        return watcher.damaged.get(stamp.digest)

    def skipped(self) -> dict[str, str]:
        """The images that are missing or were found to be damaged, with the reason."""
        return {name: reason for name in self.state.images if (reason := self.problem(name))}

    def label_digests(self) -> tuple[str, ...]:
        """A digest for each labelled or categorised image that can be read: of its pixels and its labels."""
        state = self.state

        def of(name: str) -> str:
            masks = (masks.get(name) for masks in (state.labels, state.excluded))
            patches = [
                sorted(patch.file.name for patch in mask.patches.values()) if mask else [] for mask in masks
            ]
            return digest(name, self._digests(name), patches)

        taught = (name for name in state.labels | state.categories if name in state.images)
        return tuple(of(name) for name in taught if not self.problem(name))

    @property
    def stale(self) -> bool:
        """As `State.stale`, or a labelled image was missing or different when the model learned."""
        learned = self.state.model.label_digests if self.state.model else None
        return self.state.stale or (learned is not None and not set(self.label_digests()) <= set(learned))

    def protected(self) -> set[Path]:
        """The images, score maps, imported masks and parts of the project, which no export may replace."""
        files = [file.path for e in self.state.images.values() for file in (e.file, e.scores) if file]
        paths = (*files, *self.state.imported, MANIFEST, "labels", "images", "model", "cache")
        return {self.workspace.folder / path for path in paths}

    def all_tiles(self) -> list[Tile]:
        return [tile for name in self.state.images if not self.problem(name) for tile in self.tiles(name)]

    def usable_tiles(self) -> list[Tile]:
        """As `all_tiles`, for work that needs at least one."""
        if tiles := self.all_tiles():
            return tiles
        reason = next(map(self.problem, self.state.images), None)
        raise RtmError(
            f"No image can be read. {reason}" if reason else "The project has no images. Add some."
        )

    def image_key(self, name: str) -> str:
        """A digest of all that decides an image's pixels, but for its exclusions."""
        return digest(self._digests(name), self.recorded(name).axes, self.reading.options.model_dump_json())

    def _digests(self, name: str) -> list[str]:
        entry, now = self.recorded(name), self.workspace.watcher.now
        return [(now(file) or file).digest for file in (entry.file, entry.scores) if file]

    def content_key(self, tile: Tile) -> str:
        sparse = self.state.excluded.get(tile.image)
        excluded = sparse.files(tile.plane, tile.padded) if sparse else ()
        resampled = [tile.shape] if tile.factor != 1 else []
        return digest(self.image_key(tile.image), tile.plane, tile.padded, excluded, *resampled)

    def pixels(self, tile: Tile) -> Array:
        """(H, W, C) on the tile's working grid, NaN where there is no data or the user excluded it."""
        from rtm_core.images.reduced import read_reduced, resampled

        with self._reading(tile) as source:
            pixels = read_reduced(source, tile.plane, tile.padded, tile.shape)
        if tile.image in self.state.excluded:
            excluded = resampled(partial(self._exclusion, tile), tile.padded, tile.shape)
            pixels = pixels + excluded
        return pixels

    def full_pixels(self, tile: Tile, window: Window) -> Array:
        """As `pixels`, over a window of the padded tile at the image's own resolution."""
        with self._reading(tile) as source:
            pixels = source.read(tile.plane, window)
        return pixels + self._exclusion(tile, window) if tile.image in self.state.excluded else pixels

    def _exclusion(self, tile: Tile, window: Window) -> Array:
        """(H, W, 1) NaN where the user excluded the image, and 0 elsewhere."""
        excluded = self.sparse(tile.image, self.state.excluded).read(tile.plane, window)
        return np.where(excluded[..., None] > 0, np.float32("nan"), np.float32(0))

    @contextmanager
    def _reading(self, tile: Tile) -> Iterator[ImageSource]:
        try:
            source = self.source(tile.image)
            inside = tile.padded.intersection(Window.whole(source.shape)) == tile.padded
            if tile.plane >= source.planes or not inside:
                raise self.changed_in_use(tile.image)
            yield source
        except RtmError as error:
            self.note_damage(tile.image, str(error))
            raise UnreadableImage(str(error)) from error

    def pixels_or_nothing(self, tile: Tile) -> Array:
        """For work on the whole collection, which goes on past a damaged file."""
        try:
            return self.pixels(tile)
        except UnreadableImage:
            return self.nothing(tile)

    def nothing(self, tile: Tile) -> Array:
        return np.full((*tile.shape, len(self.reading.channels or "rgb")), np.nan, np.float32)

    def scores(self, tile: Tile) -> Array | None:
        """(H, W, M) scores as stored, whole numbers as a share of their type's largest. None if unused."""
        from rtm_core.images.reduced import resampled

        if not self.reading.score_maps:
            return None
        source = self.workspace.watcher.scores(self.entry(tile.image), self.reading.score_maps)

        def read(window: Window) -> Array:
            values = source.stored.read(tile.plane, window)[..., : len(source.channels)]
            largest = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
            return np.divide(values, largest, dtype=np.float32)

        return resampled(read, tile.padded, tile.shape)

    @contextmanager
    def unchanged(self, name: str, image_key: str) -> Iterator[None]:
        """Raises `UnreadableImage` if the image is gone or has another key, before the block or after.

        That also stands for any failure inside, since a file that changes under a reader can cause any.
        """

        def check() -> None:
            self.workspace.watcher.now(self.recorded(name).file, again=True)
            if problem := self.problem(name):
                raise UnreadableImage(problem)
            if self.image_key(name) != image_key:
                raise self.changed_in_use(name)

        check()
        try:
            yield
        except Cancelled:
            raise
        except Exception:
            check()
            raise
        check()

    def changed_in_use(self, name: str) -> UnreadableImage:
        path = self.workspace.watcher.path(self.recorded(name).file)
        return UnreadableImage(f"{path} changed while in use. Try again.")

    def note_damage(self, name: str, reason: str) -> None:
        watcher, file = self.workspace.watcher, self.recorded(name).file
        watcher.damaged[(watcher.now(file) or file).digest] = reason
