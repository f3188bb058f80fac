"""A project frozen at one moment."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtm_core.arrays import Array
from rtm_core.images.source import ImageSource
from rtm_core.images.units import PixelSize
from rtm_core.images.window import Window
from rtm_core.objects.volume import plane_groups
from rtm_core.progress import Progress, silent
from rtm_core.project.edits.images import Paths, with_other_images
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.pipeline import doubts, learning, preparing
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.outcome import Outcome
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.pipeline.workspace import Workspace
from rtm_core.project.storage.legend import Class, Legend, Topic
from rtm_core.project.storage.state import State
from rtm_core.settings import FeatureSettings, ModelSettings, changed

if TYPE_CHECKING:
    from rtm_core.model.topic_model import TopicModel
    from rtm_core.objects.finding import Objects
    from rtm_core.project.exports.export import ExportResult
    from rtm_core.project.exports.training_set import TrainingSet


class ProjectView(ABC):
    """What can be read from a project, alike on a `Project` and on a `Snapshot` of it."""

    workspace: Workspace

    @property
    @abstractmethod
    def state(self) -> State:
        """All that project.json holds, as one immutable value."""

    @property
    def files(self) -> Files:
        """The images' files and tiles. Like `state`, it is no part of the stable interface."""
        return Files.of(self.state, self.workspace)

    @property
    @abstractmethod
    def segmenter(self) -> Segmenter:
        """The model's view of each tile. Like `state`, it is no part of the stable interface."""

    @property
    def folder(self) -> Path:
        """Where the project is saved."""
        return self.workspace.folder

    @property
    def feature_settings(self) -> FeatureSettings:
        """How pixels become regions and features."""
        return self.state.feature_settings

    @property
    def model_settings(self) -> ModelSettings:
        """How the next model will be learned."""
        return self.state.model_settings

    @property
    def images(self) -> tuple[str, ...]:
        """The names of the images, missing ones included."""
        return tuple(self.state.images)

    @property
    def legend(self) -> Legend:
        """The topics and classes together. `legend.get_class` finds a class by name or id."""
        return self.state.legend

    @property
    def topics(self) -> tuple[Topic, ...]:
        """The topics of the model, each with its id, colour and class; none before there is a model."""
        return self.state.legend.topics

    @property
    def classes(self) -> tuple[Class, ...]:
        """The classes, by rising id."""
        return self.state.legend.classes

    @property
    def model(self) -> "TopicModel | None":
        """The fitted model, or None. Raises `RtmError` if its file is damaged."""
        record = self.state.model
        return None if record is None else self.workspace.model(record.topics)

    @property
    def stale(self) -> bool:
        """Whether labels, their images, categories, names or feature settings are newer than the model."""
        return self.files.stale

    @property
    def labelled(self) -> tuple[str, ...]:
        """The images that have labels."""
        state = self.state
        return tuple(name for name in state.images if name in state.labels)

    @property
    def complete(self) -> frozenset[str]:
        """The images whose labels name every class in them."""
        return frozenset(self.state.complete)

    @property
    def done(self) -> tuple[str, ...]:
        """The images whose mask the user has approved, in every plane."""
        state = self.state
        return tuple(name for name, e in state.images.items() if len(state.done.get(name, ())) == e.planes)

    @property
    def categories(self) -> Mapping[str, str]:
        """The category that the user gave, by image."""
        return self.state.categories

    @property
    def missing(self) -> tuple[str, ...]:
        """The images whose file is gone. They keep their labels."""
        now = self.workspace.watcher.now
        return tuple(name for name, entry in self.state.images.items() if now(entry.file) is None)

    @property
    def changed(self) -> tuple[str, ...]:
        """The images whose content is not what it was when they were added or last prepared."""
        now = self.workspace.watcher.now
        files = ((name, entry.file) for name, entry in self.state.images.items())
        return tuple(name for name, file in files if (now(file) or file).digest != file.digest)

    @property
    def skipped(self) -> dict[str, str]:
        """The images that are missing or were found to be damaged, with the reason."""
        return self.files.skipped()

    def path(self, name: str) -> Path:
        """Where an image's file is."""
        return self.workspace.watcher.path(self.files.recorded(name).file)

    def source(self, name: str) -> ImageSource:
        """The image of this name, to read its pixels, channels and calibration."""
        return self.files.source(name)

    def shape(self, name: str) -> tuple[int, int]:
        """The height and width of an image, without opening it."""
        return self.files.entry(name).shape

    def placement(self, name: str) -> Mapping[str, tuple[float, ...]]:
        """The scale and translate of the layer that an image came from, if any."""
        return self.files.recorded(name).placement

    def labels(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) uint8 class ids, 0 where nothing is labelled."""
        files = self.files
        return files.labels(name, plane, files.window(name, plane, window))

    def excluded(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) bool, true where the user excluded the image."""
        files = self.files
        window = files.window(name, plane, window)
        return files.sparse(name, files.state.excluded).read(plane, window) > 0

    def label_files(self, name: str, plane: int = 0, window: Window | None = None) -> tuple[str, ...]:
        """Names that change whenever the labels in a window do. Empty if it has none."""
        files = self.files
        window = files.window(name, plane, window)
        return files.sparse(name, files.state.labels).files(plane, window)

    def regions(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) int32 region ids, −1 where there is no data. Each tile of a plane has its own range."""
        return self.segmenter.regions(name, plane, window)

    def topic_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) topic ids, 0 where there is no data."""
        return self.segmenter.topic_map(name, plane, window)

    def class_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) uint8 class ids, 0 for no data and unnamed or ignored topics. Labels are not laid over."""
        return self.segmenter.class_map(name, plane, window)

    def volume_planes(self, name: str, plane: int = 0) -> list[int]:
        """The planes along Z that a plane is one of, in order; without Z, only itself."""
        source = self.source(name)
        self.files.window(name, plane, None)
        volumes = plane_groups(source.plane_shape, source.plane_axes)
        return volumes[(volumes == plane).any(1)][0].tolist()

    def objects(
        self, name: str, plane: int = 0, window: Window | None = None, progress: Progress = silent
    ) -> "Objects":
        """The objects of the counted classes in a plane, or in the volume that it is part of."""
        from rtm_core.project.exports.objects import objects_at

        return objects_at(self.segmenter, name, plane, window, progress)


class Snapshot(ProjectView):
    """Cheap to take, and safe in any thread. Nothing done with it changes the project.

    Its learning methods are those of `Project`, but only return the outcome, for `Project.apply`.
    """

    def __init__(self, state: State, workspace: Workspace, revision: int = 0) -> None:
        self._segmenter, self.workspace, self.revision = Segmenter(state, workspace), workspace, revision
        self._home = self.files
        """The project whose model this is, even if these images are outside it."""
        self._unreadable: dict[str, str] = {}
        self._notes: list[str] = []

    @property
    def state(self) -> State:
        return self._segmenter.state

    @property
    def segmenter(self) -> Segmenter:
        return self._segmenter

    @property
    def stale(self) -> bool:
        return self._home.stale

    @property
    def skipped(self) -> dict[str, str]:
        return self._unreadable | super().skipped

    def after(self, outcome: Outcome) -> "Snapshot":
        """The project as it would be with an outcome applied."""
        return Snapshot(outcome.applied_to(self.state), self.workspace)

    def on_images(
        self,
        paths: Paths,
        axes: str | None = None,
        scores: str | Path | None = None,
        join: str | None = None,
        pixel_size: PixelSize | str | None = None,
    ) -> "Snapshot":
        """The same model over images outside the project, with their score maps if it uses any."""
        workspace = Workspace(self.folder, passing=True)
        workspace.models, workspace.extractors = self.workspace.models, self.workspace.extractors
        state, unreadable, notes = with_other_images(
            Files.of(self.state.model_alone(), workspace), paths, axes, scores, join, pixel_size
        )
        others = Snapshot(state, workspace)
        others._home, others._unreadable, others._notes = self._home, unreadable, notes
        return others

    def tiles(
        self, name: str | None = None, plane: int | None = None, window: Window | None = None
    ) -> list[Tile]:
        """The tiles of one image, or of all that are neither missing nor known to be damaged."""
        return self.files.all_tiles() if name is None else self.files.tiles(name, plane, window)

    def probabilities(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W, K) float32, in the order of `topics`."""
        return self.segmenter.probabilities(name, plane, window)

    def working_scale(self, name: str) -> float:
        """The working pixels for each of an image's own, by the present settings. It may read some images."""
        return self.segmenter.next_files.factor(name)

    def doubt(self, name: str) -> str | None:
        """Why an image's mask may be wrong, if the image is far from what the model has seen."""
        return doubts.doubt(self.segmenter, name)

    def prepare(self, progress: Progress = silent, scheduler: str | None = None) -> dict[str, str]:
        """Compute and cache the regions and features that are lacking. Returns `skipped`."""
        preparing.prepare(self.segmenter, progress, scheduler)
        return self.skipped

    def discover(
        self, progress: Progress = silent, rest: bool = False, quick: bool = False, **settings: Any
    ) -> Outcome:
        return learning.discover(self.segmenter, progress, rest, quick, settings)

    def train(self, progress: Progress = silent, **settings: Any) -> Outcome:
        return learning.train(self.segmenter, progress, settings)

    def merge_topics(self, ids: Iterable[int], progress: Progress = silent) -> Outcome:
        return learning.merge(self.segmenter, tuple(dict.fromkeys(ids)), progress)

    def split_topic(self, id: int, progress: Progress = silent) -> Outcome:
        return learning.split(self.segmenter, id, progress)

    def set_topic_count(self, count: int, progress: Progress = silent) -> Outcome:
        return learning.recount(self.segmenter, count, progress)

    def export(
        self, out: str | Path, progress: Progress = silent, scheduler: str | None = None, **options: Any
    ) -> "ExportResult":
        """Write every image's masks, on the dask cluster at `scheduler` if given. See `ExportSettings`."""
        from rtm_core.project.exports.export import export

        settings = changed(ExportSettings(), options)
        return export(
            self.segmenter,
            Path(out),
            settings,
            progress,
            scheduler,
            home=self._home,
            unreadable=self._unreadable,
            notes=self._notes,
        )

    def export_training_set(
        self, out: str | Path, progress: Progress = silent, **options: Any
    ) -> "TrainingSet":
        """Write the approved images and masks, split for training. See `TrainingSetSettings`."""
        from rtm_core.project.exports.training_set import export_training_set

        return export_training_set(self.segmenter, Path(out), progress, **options)

    def predict(
        self,
        images: Paths,
        out: str | Path,
        progress: Progress = silent,
        axes: str | None = None,
        scores: str | Path | None = None,
        join: str | None = None,
        pixel_size: PixelSize | str | None = None,
        **options: Any,
    ) -> "ExportResult":
        """`export` of `on_images`."""
        return self.on_images(images, axes, scores, join, pixel_size).export(out, progress, **options)
