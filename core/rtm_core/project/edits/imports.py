"""Labels, exclusions, categories and score maps that come from files."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rtm_core.annotations.pairing import pair_masks
from rtm_core.annotations.tables import pair_categories
from rtm_core.arrays import Array
from rtm_core.errors import RtmError, some
from rtm_core.images.finding import folded
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.edits.labels import check_not_set_aside
from rtm_core.project.pipeline.files import Files
from rtm_core.project.storage.file_watcher import storable_path
from rtm_core.project.storage.legend import Class, Legend, clean_name
from rtm_core.project.storage.sparse_mask import PATCH, SparseMask
from rtm_core.project.storage.state import State, updated

if TYPE_CHECKING:
    from rtm_core.annotations.masks import MaskSet, MaskSource

STAGE = "Importing masks"


class WouldOverwrite(RtmError):
    """Imported masks disagree with labels that the project has. Ask, then import with `overwrite`."""


class ClassesChanged(RtmError):
    """Another thread or process edited the classes while masks were read, so their ids are out of date."""


class ImportedClass(NamedTuple):
    value: str
    """What the files hold for it: values or colours. Empty for shapes that only name it."""
    id: int
    """In the project."""
    name: str
    share: float
    """Of the pixels of the images that were imported."""

    @property
    def percent(self) -> str:
        return f"{self.share:.1%}" if self.share >= 0.001 else "<0.1%"


@dataclass(frozen=True)
class Imported:
    images: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """What the user should hear, such as the files that pair with no image."""
    classes: tuple[ImportedClass, ...] = ()

    @property
    def unlabelled(self) -> float:
        """The share of the images' pixels that got no class."""
        return max(round(1 - sum(each.share for each in self.classes), 12), 0)


@dataclass(frozen=True, eq=False)
class Masks:
    """Masks that were read whole, in the project's class ids."""

    sparse_masks: dict[str, SparseMask]
    paths: tuple[str, ...]
    notes: tuple[str, ...]
    before: Legend
    after: Legend
    shares: Array
    """(256,) by class id."""
    classes: tuple[ImportedClass, ...] = ()

    @property
    def result(self) -> Imported:
        return Imported(tuple(self.sparse_masks), self.notes, self.classes)

    def added_to(self, files: Files, complete: bool, overwrite: bool) -> State:
        state = files.state
        if state.legend.classes != self.before.classes:
            raise ClassesChanged("The classes changed while the masks were read. Import them again.")
        merged, clashes = {}, set[str]()
        for name, mask in self.sparse_masks.items():
            check_not_set_aside(files, name)
            merged[name] = _laid_over(state.labels.get(name), mask, lambda name=name: clashes.add(name))  # type: ignore[misc]
        if clashes and not overwrite:
            others = f" and {len(clashes) - 1} more" * (len(clashes) > 1)
            raise WouldOverwrite(f"The masks would overwrite different labels in {min(clashes)}{others}.")
        state = state.with_labels(merged).with_complete(
            dict.fromkeys(self.sparse_masks if complete else (), True)
        )
        return self._recorded(state).but(legend=state.legend.with_classes(self.after.classes))

    def excluded_from(self, state: State) -> State:
        return self._recorded(state).but(excluded=updated(state.excluded, self.sparse_masks))

    def _recorded(self, state: State) -> State:
        return state.but(imported=tuple(dict.fromkeys((*state.imported, *self.paths))))


def _laid_over(labels: SparseMask | None, mask: SparseMask, on_clash: Callable[[], None]) -> SparseMask:
    def edit(key: str, old: Array) -> Array:
        new = mask.pixels(key)
        if ((old != new) & (old > 0) & (new > 0)).any():
            on_clash()
        return np.where(new > 0, new, old)

    return mask if labels is None else labels.edited(mask.patches, edit)


def read_masks(
    files: Files,
    given: "MaskSource",
    classes: str | Path | Sequence[str] | None,
    zero_is: str | None,
    progress: Progress,
    **answers: Any,
) -> Masks:
    from rtm_core.annotations.mask_files import MaskFile
    from rtm_core.annotations.masks import open_masks

    masks = open_masks(
        given, files.state.images, files.source, classes, zero_is, progress=progress, **answers
    )
    legend, names = files.state.legend, masks.meanings.names
    paired = pair_classes(legend, masks)
    notes = pairing_notes(paired, masks)
    taken = {item.id for item in legend.classes}
    # Values whose id is free go first, so that one that has to move does not push the rest along.
    for value in sorted(names.keys() - paired.keys(), key=lambda value: (value in taken, value)):
        legend = legend.with_name(names[value], value, masks.meanings.colors.get(value))
        paired[value] = legend.get_class(names[value])
    lookup = np.zeros(256, np.uint8)
    lookup[list(paired)] = [item.id for item in paired.values()]
    result = _read(files, masks, lookup, legend, notes, progress)
    imported = tuple(
        ImportedClass(" ".join(masks.meanings.values.get(value, ())), item.id, item.name, share)
        for value, item in sorted(paired.items())
        if (share := float(result.shares[item.id]))
    )
    blank = [
        masks.files[name].path.name if isinstance(masks.files[name], MaskFile) else name
        for name, sparse in result.sparse_masks.items()
        if not sparse.patches
    ]
    notes = [*result.notes, f"Nothing is labelled in {some(blank)}."] if blank else list(result.notes)
    return replace(result, notes=tuple(notes), classes=imported)


def pair_classes(legend: Legend, masks: "MaskSet") -> dict[int, Class]:
    """The project's class for those of the masks' classes that it has, by their id in the masks.

    They pair by name, in any letter case unless that tells two apart. A nameless value or colour stands
    for the class that has it in the project's own exports.
    """
    names = {value: clean_name(name) for value, name in masks.meanings.names.items()}
    paired = {value: legend.get_class(name) for value, name in names.items() if legend.has_name(name)}

    def fits(item: Class, value: int, name: str) -> bool:
        if value in masks.meanings.named:
            return folded(item.name) == folded(name)
        return item.color == name if name.startswith("#") else item.id == value

    for value, name in names.items():
        for item in legend.classes:
            if value not in paired and fits(item, value, name) and item not in paired.values():
                paired[value] = item
    return paired


def pairing_notes(paired: Mapping[int, Class], masks: "MaskSet") -> list[str]:
    """What was assumed about the values that the user did not name."""
    names = masks.meanings.names
    guessed = ", ".join(
        f"{names[value]}={item.name}"
        for value, item in sorted(paired.items())
        if value not in masks.meanings.named and names[value] != item.name
    )
    return [f"With no class list, the masks were read as {guessed}. If not so, give --classes."] * bool(
        guessed
    )


def read_exclusions(files: Files, folder: Path, progress: Progress) -> Masks:
    from rtm_core.annotations.masks import open_masks

    masks = open_masks(
        folder, files.state.images, files.source, zero_is="", progress=progress, read_by="index"
    )
    return _read(files, masks, np.arange(256).clip(0, 1).astype(np.uint8), files.state.legend, [], progress)


def _read(
    files: Files, masks: "MaskSet", lookup: Array, legend: Legend, notes: list[str], progress: Progress
) -> Masks:
    def read(name: str) -> tuple[SparseMask, Array]:
        sparse, pixels = SparseMask.blank(name, files.entry(name).shape), np.zeros(256)
        for plane, window in masks.blocks(name, PATCH):
            if alone:
                progress(
                    STAGE, plane * sparse.shape[0] + window.top, files.entry(name).planes * sparse.shape[0]
                )
            ids = lookup.take(masks.read(name, plane, window))
            sparse = sparse.written(plane, window, ids)
            pixels += np.bincount(ids.ravel(), minlength=256)
        return sparse, pixels

    names = list(masks.files)
    alone = len(names) == 1  # Then it is read in this thread, which may report progress.
    results = list(map_in_order(read, names, progress, STAGE))
    total = sum(files.entry(name).planes * math.prod(files.entry(name).shape) for name in names)
    return Masks(
        sparse_masks={name: sparse for name, (sparse, _) in zip(names, results, strict=True)},
        paths=tuple(storable_path(path.absolute(), files.workspace.folder) for path in masks.paths),
        notes=(*masks.notes, *notes),
        before=files.state.legend,
        after=legend,
        shares=np.sum([pixels for _, pixels in results], axis=0) / total,
    )


def read_categories(files: Files, table: str | Path | None) -> tuple[dict[str, str], Imported]:
    """The category of each image, from a CSV or else from the name of its folder."""
    images = files.state.images
    if table is None:
        categories = {name: files.workspace.watcher.path(e.file).parent.name for name, e in images.items()}
        unpaired: list[str] = []
        if len(set(categories.values())) < 2:
            raise RtmError("The images are all in one folder. Put each category in its own, or give a CSV.")
    else:
        categories, unpaired = pair_categories(table, images)
        if not categories:
            raise RtmError(f"{table} names none of the project's images. Check its column called image.")
    notes = (f"No image pairs with {some(unpaired)}.",) if unpaired else ()
    return {name: clean_name(text) for name, text in categories.items()}, Imported(tuple(categories), notes)


def score_files(folder: Path, names: Collection[str]) -> dict[str, Path]:
    """The file of score maps for each image."""
    paired = pair_masks(folder, names).masks
    if lacking := [name for name in names if name not in paired]:
        raise RtmError(f"{folder} has no score maps for {some(lacking)}. Give each image a file of its name.")
    return paired


def with_score_maps(files: Files, folder: str | Path | None) -> State:
    """Images that have score maps already keep them unless the folder has others."""
    state, watcher = files.state, files.workspace.watcher
    if folder is None:
        images = {name: entry.but(scores=None) for name, entry in state.images.items()}
        return state.but(images=images, reading=state.reading.but(score_maps=0))
    paths = pair_masks(folder, state.images).masks
    score_files(Path(folder), [name for name, entry in state.images.items() if entry.scores is None])
    images = state.images | {
        name: files.entry(name).but(scores=watcher.stamp(path)) for name, path in paths.items()
    }
    count = 0
    for entry in images.values():
        count = len(watcher.scores(entry, count).channels)
    return state.but(images=images, reading=state.reading.but(score_maps=count))
