"""All that a project knows, as one immutable value. Saved, it is project.json."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, ValidationError, field_validator

from rtm_core.errors import RtmError
from rtm_core.images.intensity import Ranges
from rtm_core.images.location import UNSTATED, Grid
from rtm_core.images.source import ReadOptions
from rtm_core.images.units import PixelSize
from rtm_core.images.working_scale import WorkingScale
from rtm_core.limits import MAX_PLANE_PIXELS, MAX_PLANES
from rtm_core.objects.settings import Correction
from rtm_core.project.storage.blobs import Blob, BlobField, BlobSource, digest
from rtm_core.project.storage.legend import Legend, Record
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.steps import History
from rtm_core.settings import FeatureSettings, ModelSettings

FORMAT = 2


def _check_name(name: str) -> str:
    """Exports are named after images, so a name must not lead out of a folder on any system."""
    parts = name.replace("\\", "/").split("/")
    if "\0" in name or {"", ".."} & set(parts) or PureWindowsPath(name).drive:
        raise ValueError("not a relative file name")
    return name


def _check_shape(shape: tuple[int, int]) -> tuple[int, int]:
    if shape[0] * shape[1] > MAX_PLANE_PIXELS:
        raise ValueError("larger than the limit on pixels")
    return shape


ImageName = Annotated[str, AfterValidator(_check_name)]
Shape = Annotated[tuple[PositiveInt, PositiveInt], AfterValidator(_check_shape)]


class FileStamp(Record):
    """A file, and how to tell whether it changed: by size and time first, then by content."""

    path: str = Field(pattern=r"^[^\x00]+$")
    """Relative to the project, with forward slashes."""
    size: int
    time: int
    digest: str
    identity: str = ""
    """Its inode and the time of that, which differ for another file of the same size and time."""
    part: str = UNSTATED
    others: tuple[str, ...] = ()
    grid: Grid = ()
    """These three are those of `Location`. The size, time and digest cover the other files too."""


class ImageEntry(Record):
    file: FileStamp
    shape: Shape
    planes: int = Field(1, ge=1, le=MAX_PLANES)
    axes: str | None = None
    """As the user gave them, where the file does not say."""
    scores: FileStamp | None = None
    placement: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """The scale and translation of the layer that it came from."""
    pixel_size: PixelSize | None = None
    """As the user gave it, in place of the file's."""


class Reading(Record):
    """What every image must have, and how its values are scaled."""

    options: ReadOptions = Field(default_factory=ReadOptions)
    channels: tuple[str, ...] | None = None
    """None for pictures, grey or colour."""
    axes: str | None = None
    """The user's first answer about axes, which also serves files that come later."""
    join: str | None = None
    """Likewise the first pattern that files were joined by."""
    score_maps: int = Field(0, ge=0)
    seen: int = 0
    """The size of the collection when the intensity ranges were chosen."""

    @field_validator("options", mode="before")
    @classmethod
    def _as_learned(cls, options: object) -> object:
        """What was saved without this option read ImageJ's inverting lookup table as the values."""
        return {"inverted_luts": True} | options if isinstance(options, dict) else options

    def with_ranges(self, ranges: Ranges) -> Self:
        return self.but(options=self.options.model_copy(update={"ranges": ranges}))

    def same_pixels(self, other: "Reading") -> bool:
        return (self.options, self.channels, self.score_maps) == (
            other.options,
            other.channels,
            other.score_maps,
        )


class ModelRecord(Record):
    topics: BlobField
    extractor: BlobField
    features: FeatureSettings
    reading: Reading
    scale: WorkingScale = Field(default_factory=WorkingScale)
    """A model saved without one sees every image at its own resolution."""
    discovered: bool
    """Whether it has latent topics, as opposed to only those of painted classes."""
    taught: str
    """The `State.teaching` that it learned from."""
    label_digests: tuple[str, ...] | None = None
    """The `Files.label_digests` that it learned from. Format 1 did not record them."""
    sampled: bool = False
    """Whether its topics were found in a first sample of the collection, and not trained since."""
    adopted: bool = False
    """Whether it is another project's, and has not been fitted again here."""


class State(Record):
    format: int
    saved: str = ""
    """New at every save, which tells a process that another one has written."""
    feature_settings: FeatureSettings = Field(default_factory=FeatureSettings)
    model_settings: ModelSettings = Field(default_factory=ModelSettings)
    reading: Reading = Field(default_factory=Reading)
    legend: Legend = Field(default_factory=Legend)
    model: ModelRecord | None = None
    images: dict[ImageName, ImageEntry] = Field(default_factory=dict)
    labels: dict[str, SparseMask] = Field(default_factory=dict)
    shown: dict[str, SparseMask] = Field(default_factory=dict)
    """The classes that the model was showing where an image was painted, the latest image last."""
    excluded: dict[str, SparseMask] = Field(default_factory=dict)
    corrections: dict[str, tuple[Correction, ...]] = Field(default_factory=dict)
    """By image, the lines that cut and join its objects, in the order drawn."""
    complete: tuple[str, ...] = ()
    done: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    """The planes whose labels the user has approved as their mask. Images keep their place here for good,
    in the order in which they were first approved, since training sets are split by it."""
    categories: dict[str, str] = Field(default_factory=dict)
    imported: tuple[str, ...] = ()
    """The files that labels came from, relative to the project. No export may replace them."""
    folders: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The folders that images were added from, relative to the project, with the files seen in each."""
    history: History = Field(default_factory=History)

    @classmethod
    def parse(cls, text: bytes, path: Path, known: Mapping[str, Blob] | None = None) -> Self:
        """Read the content of the project.json at `path`. The `known` blobs need not be read again."""
        try:
            state = cls.model_validate_json(text, context=BlobSource(path.parent, dict(known or {})))
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] != "json_invalid" and isinstance(fields := json.loads(text), dict):
                _check_format(fields.get("format"), path)
            where = ".".join(map(str, first["loc"]))
            raise RtmError(
                f"{path} is damaged or not from rtm-napari ({where and where + ': '}{first['msg']}). "
                "Restore it from a backup."
            ) from error
        _check_format(state.format, path)
        return state.but(format=FORMAT)

    def blobs(self) -> dict[str, Blob]:
        """The label and model files, by name."""
        items = (item for _, field in self if isinstance(field, dict) for item in field.values())
        sparse_masks = (item for item in items if isinstance(item, SparseMask))
        blobs = [patch.file for sparse in sparse_masks for patch in sparse.patches.values()]
        blobs += [self.model.topics, self.model.extractor] if self.model else []
        return {blob.name: blob for blob in blobs}

    def painted(self) -> set[int]:
        """The ids of the classes that have labels."""
        return {value for sparse in self.labels.values() for value in sparse.values}

    def teaching(self) -> str:
        """A digest of what training learns from. Empty while there are only names, which need none."""
        struck = sorted(self.legend.struck)
        if not (self.labels or self.categories or struck):
            return ""
        files = sorted(
            patch.file.name for sparse in self.labels.values() for patch in sparse.patches.values()
        )
        said = sorted(self.complete), sorted(self.categories.items()), sorted(self.legend.names.items())
        return digest("".join(files), said, *struck)

    @property
    def stale(self) -> bool:
        """Whether labels, categories, their names or the feature settings are newer than the model."""
        if self.model is None:
            return bool(self.teaching())
        # With nothing left to learn from, only discovered topics can be fitted again.
        refittable = bool(self.teaching() or (self.model.discovered and self.images))
        return not self.model_is_current() or (refittable and self.teaching() != self.model.taught)

    def model_record(self) -> ModelRecord:
        if self.model is None:
            raise RtmError("There are no topics yet, so no model. Discover topics, or add labels and train.")
        return self.model

    def model_alone(self) -> "State":
        """The model with its names and settings, and no images or labels."""
        record = self.model_record()
        return State(
            format=FORMAT,
            feature_settings=record.features,
            model_settings=self.model_settings,
            reading=record.reading,
            legend=self.legend,
            model=record,
        )

    def model_is_current(self) -> bool:
        """Whether there is a model, made with the features and channels that are now chosen."""
        model = self.model
        return (
            model is not None
            and model.features == self.feature_settings
            and model.reading.same_pixels(self.reading)
        )

    def with_reading(self, reading: Reading) -> Self:
        """For a reading that only gains what new files need, so that a model that fitted it still does."""
        model = self.model
        if model and model.reading.same_pixels(self.reading):
            model = model.but(reading=reading)
        return self.but(reading=reading, model=model)

    def with_labels(self, changes: Mapping[str, SparseMask]) -> Self:
        """What was shown, and any approval, go with an image's last label."""
        labels = updated(self.labels, changes)
        gone = self.shown.keys() - labels.keys()
        shown = {name: own for name, own in self.shown.items() if name not in gone} if gone else self.shown
        return self.but(labels=labels, shown=shown).with_done(
            dict.fromkeys(changes.keys() - labels.keys(), ())
        )

    def with_shown_replaced(self, old: int, new: int) -> Self:
        """With one class of what was shown turned into another, or with 0 forgotten."""
        return self.but(shown=updated({}, {name: own.replaced(old, new) for name, own in self.shown.items()}))

    def with_legend(self, legend: Legend) -> Self:
        """A class that has lost a topic was shown where it does not belong, so that is forgotten."""
        state, names = self.but(legend=legend), legend.names
        for lost in {owner for topic, owner in self.legend.names.items() if names.get(topic) != owner}:
            state = state.with_shown_replaced(lost, 0)
        return state

    def with_complete(self, changes: Mapping[str, bool]) -> Self:
        marks = {**dict.fromkeys(self.complete, True), **changes}
        return self.but(complete=tuple(name for name, complete in marks.items() if complete))

    def with_done(self, changes: Mapping[str, Iterable[int]]) -> Self:
        planes = {name: tuple(sorted(set(own))) for name, own in changes.items()}
        return self.but(done=self.done | {n: own for n, own in planes.items() if own or n in self.done})

    def with_categories(self, changes: Mapping[str, str]) -> Self:
        """An empty category removes the image's."""
        return self.but(
            categories={name: text for name, text in {**self.categories, **changes}.items() if text}
        )


def updated(
    sparse_masks: Mapping[str, SparseMask], changes: Mapping[str, SparseMask]
) -> dict[str, SparseMask]:
    """Masks with some replaced, and without those that are now blank."""
    return {name: sparse for name, sparse in {**sparse_masks, **changes}.items() if sparse.patches}


def _check_format(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise RtmError(
            f"{path} has format version {version}, and this rtm-napari reads up to {FORMAT}. "
            "Upgrade rtm-napari to open it."
        )
