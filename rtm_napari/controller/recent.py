"""The projects that were open lately, so that unsaved work can be found again."""

import json
from contextlib import suppress
from pathlib import Path

from rtm_core import RtmError

_KEPT = 12


def recent() -> dict[Path, str]:
    """Newest first, each project's folder and the path that it was started from, or ""."""
    try:
        entries = {Path(folder): str(origin) for folder, origin in json.loads(_file().read_bytes())}
    except (OSError, ValueError, TypeError):
        return {}
    return {folder: origin for folder, origin in entries.items() if project_folder(folder)}


def remember(folder: Path, origin: str = "") -> None:
    from rtm_core.atomic import atomic_write

    entries = recent()
    entries = {folder: origin or entries.pop(folder, "")} | {k: v for k, v in entries.items() if k != folder}
    # The list is a convenience: without it, projects still open and unsaved ones are still offered.
    with suppress(OSError, RtmError):
        _file().parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(_file()) as temporary:
            temporary.write_text(json.dumps([(str(k), v) for k, v in entries.items()][:_KEPT]), "utf-8")


def _file() -> Path:
    import platformdirs

    return platformdirs.user_data_path("rtm-napari", appauthor=False) / "recent.json"


def project_folder(path: Path) -> Path | None:
    """The project that `path` is the folder or the project.json of."""
    folder = path.parent if path.name == "project.json" else path
    return folder if (folder / "project.json").is_file() else None
