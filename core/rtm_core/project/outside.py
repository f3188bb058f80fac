"""A project's model, put over images that are not part of it."""

from pathlib import Path

from rtm_core.errors import RtmError
from rtm_core.images.source import choose_ranges
from rtm_core.project.edits.images import Paths, found_in
from rtm_core.project.edits.imports import score_files
from rtm_core.project.pipeline.files import Files
from rtm_core.project.storage.image_files import unseen_stamp
from rtm_core.project.storage.state import FORMAT, ImageEntry, ModelRecord, State


def outside_state(
    state: State, model: ModelRecord, paths: Paths, axes: str | None, scores: str | Path | None
) -> State:
    """No file is opened here: each entry looks changed, so its header is read when it is needed."""
    found = found_in(paths)
    if model.reading.score_maps and scores is None:
        raise RtmError(
            "The model was trained with score maps. Give the folder of these images' with --scores."
        )
    maps = score_files(Path(scores), found) if scores and model.reading.score_maps else {}
    images = {
        name: ImageEntry(
            file=unseen_stamp(path.as_posix()),
            shape=(1, 1),
            axes=axes or model.reading.axes,
            scores=unseen_stamp(maps[name].as_posix()) if maps else None,
        )
        for name, path in found.items()
    }
    return State(format=FORMAT).but(
        feature_settings=model.features,
        model_settings=state.model_settings,
        reading=model.reading,
        legend=state.legend,
        model=model,
        images=images,
    )


def with_ranges(files: Files) -> State:
    """Number types that the model has not seen get one intensity range across these images."""
    state = files.state
    sources = (files.source(name) for name in state.images if not files.problem(name))
    return state.with_reading(files.reading.with_ranges(choose_ranges(sources, files.reading.options.ranges)))
