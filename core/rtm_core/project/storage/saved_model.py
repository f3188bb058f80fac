"""A model in one file: a zip of a project.json without images, and of the model folder."""

import zipfile
from pathlib import Path

from rtm_core.atomic import atomic_write
from rtm_core.errors import RtmError
from rtm_core.project.storage.blobs import Blob
from rtm_core.project.storage.cache import UNREADABLE
from rtm_core.project.storage.file_watcher import describe_channels
from rtm_core.project.storage.state import State
from rtm_core.project.storage.store import MANIFEST, Store

MAX_BYTES = 2**31


def save(state: State, path: Path) -> None:
    alone = state.model_alone()
    if path.exists() and not is_saved_model(path):
        raise RtmError(f"{path} exists and is not a saved model. Pick another name.")
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(MANIFEST, alone.model_dump_json(indent=1))
        for name, blob in alone.blobs().items():
            archive.writestr(name, blob.read())


def is_saved_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist() and all(
                name == MANIFEST or name.startswith("model/") for name in archive.namelist()
            )
    except UNREADABLE:
        return False


def load(path: Path) -> State:
    """The state of a saved model, or of a project folder that has a model."""
    if not path.exists():
        raise RtmError(f"{path} does not exist. Give a project folder or a saved model.")
    state = Store.open(path).state if path.is_dir() else _load_file(path)
    if state.model is None:
        raise RtmError(f"{path} has no model yet. Discover topics, or add labels and train.")
    return state


def _load_file(path: Path) -> State:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError("it is too large")
            state = State.parse(archive.read(MANIFEST), path)
            if (record := state.model) is None:
                return state
            topics, extractor = (
                Blob(blob.name, data=archive.read(blob.name)) for blob in (record.topics, record.extractor)
            )
            return state.but(model=record.but(topics=topics, extractor=extractor))
    except UNREADABLE as error:
        raise RtmError(
            f"{path} is not a saved model ({error}). Give a project folder, or a file from `rtm save-model`."
        ) from error


def adopted(state: State, other: State) -> State:
    """A project with another's model and topics. Classes are matched by name."""
    record = other.model
    assert record is not None
    if state.images and state.reading.channels != record.reading.channels:
        raise RtmError(
            f"The model works on {describe_channels(record.reading.channels)}, and this project's images "
            f"have {describe_channels(state.reading.channels)}. Use a model made for these channels."
        )
    legend = state.legend.but(topics=())
    for item in other.legend.classes:
        legend = legend.with_name(item.name, item.id, item.color)
        legend = legend.configured(
            legend.get_class(item.name).id, item.settings.model_dump(exclude_defaults=True)
        )
    ids = {item.id: legend.get_class(item.name).id for item in other.legend.classes}
    topics = tuple(topic.but(class_id=ids.get(topic.class_id or 0)) for topic in other.legend.topics)
    for blob in (record.topics, record.extractor):
        blob.read()
    return state.but(
        model=record.but(taught="", adopted=True),
        legend=legend.but(topics=topics),
        feature_settings=record.features,
        model_settings=other.model_settings,
        reading=record.reading,
    )
