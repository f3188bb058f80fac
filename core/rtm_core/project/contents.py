"""What can be read from a project, alike on a `Project` and on a `Snapshot`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rtm_core.arrays import Array
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.workspace import Workspace
from rtm_core.project.storage.legend import Class, Legend, Topic
from rtm_core.project.storage.state import State
from rtm_core.settings import FeatureSettings, ModelSettings

if TYPE_CHECKING:
    from rtm_core.model.topic_model import TopicModel


class Contents(ABC):
    workspace: Workspace

    @property
    @abstractmethod
    def state(self) -> State: ...

    @property
    def files(self) -> Files:
        state = self.state
        return Files(state, self.workspace, state.reading)

    @property
    def folder(self) -> Path:
        return self.workspace.folder

    @property
    def feature_settings(self) -> FeatureSettings:
        return self.state.feature_settings

    @property
    def model_settings(self) -> ModelSettings:
        return self.state.model_settings

    @property
    def images(self) -> tuple[str, ...]:
        """The names of the images, missing ones included."""
        return tuple(self.state.images)

    @property
    def legend(self) -> Legend:
        return self.state.legend

    @property
    def topics(self) -> tuple[Topic, ...]:
        return self.state.legend.topics

    @property
    def classes(self) -> tuple[Class, ...]:
        return self.state.legend.classes

    @property
    def model(self) -> "TopicModel | None":
        record = self.state.model
        return None if record is None else self.workspace.model(record.topics)

    @property
    def stale(self) -> bool:
        """Whether labels, categories, their names or the feature settings are newer than the model."""
        state = self.state
        if state.model is None:
            return bool(state.teaching())
        return not state.model_is_current() or state.teaching() not in ("", state.model.taught)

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
    def categories(self) -> Mapping[str, str]:
        """The category that the user gave, by image."""
        return self.state.categories

    @property
    def missing(self) -> tuple[str, ...]:
        """The images whose file is gone. They keep their labels."""
        now = self.workspace.library.now
        return tuple(name for name, entry in self.state.images.items() if now(entry.file) is None)

    @property
    def changed(self) -> tuple[str, ...]:
        """The images whose content is not what it was when they were added or last prepared."""
        now = self.workspace.library.now
        files = ((name, entry.file) for name, entry in self.state.images.items())
        return tuple(name for name, file in files if (now(file) or file).digest != file.digest)

    @property
    def skipped(self) -> dict[str, str]:
        """The images that are missing or were found to be damaged, with the reason."""
        files = self.files
        return {name: reason for name in files.state.images if (reason := files.problem(name))}

    @property
    def protected(self) -> frozenset[Path]:
        """The images, score maps and imported masks, which no export may replace."""
        state = self.state
        files = [file.path for entry in state.images.values() for file in (entry.file, entry.scores) if file]
        paths = (*files, *state.imported)
        return frozenset(Path(os.path.normpath(self.folder / path)) for path in paths)

    def path(self, name: str) -> Path:
        """Where an image's file is."""
        return self.workspace.library.path(self.files.recorded(name).file)

    def source(self, name: str) -> ImageSource:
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
        window = files.window(name, plane, window)
        return files.canvas(name, files.state.labels).read(plane, window)

    def excluded(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) bool, true where the user excluded the image."""
        files = self.files
        window = files.window(name, plane, window)
        return files.canvas(name, files.state.excluded).read(plane, window) > 0

    def label_files(self, name: str, plane: int = 0, window: Window | None = None) -> tuple[str, ...]:
        """Names that change whenever the labels in a window do. Empty if it has none."""
        files = self.files
        window = files.window(name, plane, window)
        return files.canvas(name, files.state.labels).files(plane, window)
