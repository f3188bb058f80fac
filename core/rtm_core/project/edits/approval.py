"""Marking images done. An approved mask is held as labels, which the window shows and no model changes."""

from collections.abc import Iterable, Mapping

from rtm_core.errors import RtmError
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.edits.labels import accepted, check_not_set_aside
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.state import State


def predictions(
    segmenter: Segmenter, names: Iterable[str], labels_only: bool, progress: Progress
) -> dict[str, SparseMask]:
    """For each image, what the model shows in the planes that are not approved yet."""
    files, state = segmenter.files, segmenter.state
    masks = {name: SparseMask.blank(name, files.entry(name).shape) for name in names}
    if labels_only or not state.legend.names:
        return masks
    tiles = [
        tile for name in masks for tile in files.tiles(name) if tile.plane not in state.done.get(name, ())
    ]
    maps = map_in_order(
        lambda t: segmenter.class_map(t.image, t.plane, t.core), tiles, progress, "Segmenting"
    )
    for classes, tile in zip(maps, tiles, strict=True):
        masks[tile.image] = masks[tile.image].written(tile.plane, tile.core, classes)
    return masks


def approved(files: Files, predicted: Mapping[str, SparseMask]) -> State:
    """With the predictions laid under the labels, and every plane of those images approved."""
    for name, mask in predicted.items():
        check_not_set_aside(files, name)
        state = accepted(files, name, mask) if mask.patches else files.state
        if name not in state.labels:
            raise RtmError(f"{name} has no mask to approve. Label it, or name topics or train, first.")
        files = Files.of(state.with_done({name: range(files.entry(name).planes)}), files.workspace)
    return files.state


def is_approved(files: Files, name: str, plane: int) -> bool:
    """Whether the labels of a plane are its whole mask. Those that are set aside are not."""
    return plane in files.state.done.get(name, ()) and bool(files.sparse(name, files.state.labels).patches)


def with_plane(state: State, name: str, plane: int) -> State:
    """With one more plane approved."""
    return state.with_done({name: (*state.done.get(name, ()), plane)})


def withdrawn(files: Files, names: list[str]) -> State:
    for name in names:
        files.recorded(name)
    return files.state.with_done(dict.fromkeys(names, ()))
