"""Preparing a whole collection, here or on a cluster. What is cached is not done again, so it resumes."""

from functools import partial

from rtm_core.errors import RtmError
from rtm_core.images.raster import UnreadableImage
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.pipeline.documents import PREPARING, Documents
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.pipeline.training_data import first_sample


def prepare(segmenter: Segmenter, progress: Progress, scheduler: str | None) -> None:
    workspace = segmenter.workspace
    data = segmenter.training_data(progress)
    documents = data.documents
    documents.files.store_scales()
    # Copies of one image share a key.
    todo = dict(zip(data.corpus.keys, data.tiles, strict=True))
    first = set(first_sample(data.tiles))
    todo = dict(sorted(todo.items(), key=lambda item: item[1] not in first))
    keys = {tile: key for key, tile in todo.items() if not workspace.disk.has(key)}
    if not keys:
        return
    if scheduler:
        from rtm_core.cluster import map_on_cluster

        results = map_on_cluster(scheduler, _prepare_tile, documents, list(keys.items()), progress, PREPARING)
    else:
        results = map_in_order(partial(_prepare_tile, documents), list(keys.items()), progress, PREPARING)
    for tile, problem in results:
        if problem:
            documents.files.note_damage(tile.image, problem)
        elif not workspace.disk.has_from_elsewhere(keys[tile]):
            shared = ", and that the cluster's workers share it" if scheduler else ""
            raise RtmError(
                f"Cannot write to {workspace.folder / 'cache'}. Check that it has space, that it is "
                f"writable and not a link{shared}."
            )
    in_use = (
        [segmenter.documents.prefix]
        if segmenter.state.model and not segmenter.state.model_is_current()
        else []
    )
    workspace.disk.prune([documents.prefix, *in_use])


def _prepare_tile(documents: Documents, planned: tuple[Tile, str]) -> tuple[Tile, str | None]:
    tile, key = planned
    try:
        documents.store(tile, key)
    except UnreadableImage as error:
        return tile, str(error)
    return tile, None
