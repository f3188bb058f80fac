"""The folder that an export writes to: where each file goes, and which files may be replaced."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rtm_core.errors import RtmError
from rtm_core.images.atomic import atomic_write
from rtm_core.images.source import ImageSource
from rtm_core.images.writing import mask_suffix
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.store import MANIFEST

if TYPE_CHECKING:
    from rtm_core.project.snapshot import Snapshot

INVENTORY = ".rtm-export"
"""Lists the files that exports wrote in a folder, which are the only ones that the next may replace."""
PROJECT_PARTS = (MANIFEST, "labels", "images", "model", "cache")


def image_files(name: str, source: ImageSource, settings: ExportSettings) -> dict[str, str]:
    """The files of one image by kind, relative to the folder."""
    files = {"mask": name + mask_suffix(source, settings.format)}
    if settings.overlays:
        files["overlay"] = f"overlays/{name}{mask_suffix(source)}"
    if settings.probabilities:
        files["probabilities"] = f"probabilities/{name}.tif"
    if settings.geojson:
        files["outlines"] = f"outlines/{name}.geojson"
    return files


def refuse_protected(snapshot: "Snapshot", paths: Iterable[Path]) -> None:
    """Raise if a path is, or lies in, an image, an imported mask or a part of the project."""
    protected = {_real(path) for path in snapshot.protected}
    protected |= {_real(snapshot.folder / part) for part in PROJECT_PARTS}
    for path in paths:
        real = _real(path)
        if not protected.isdisjoint((real, *real.parents)):
            raise RtmError(
                f"Writing {path} would change an image, a mask or a file of the project. "
                "Export to another folder."
            )


def claim(snapshot: "Snapshot", out: Path, files: Sequence[str]) -> None:
    """Check, before anything is written, that writing these files harms nothing, and list them as ours."""
    if os.path.isfile(out):  # noqa: PTH113 (unlike Path's, it never raises)
        raise RtmError(f"{out} is a file. Export to a folder.")
    refuse_protected(snapshot, (out / file for file in files))
    _refuse_repeats(out, files)
    ours = _inventory(out)
    if foreign := [file for file in files if file not in ours and os.path.lexists(out / file)]:
        more = f", nor {len(foreign) - 1} more in the way" if len(foreign) > 1 else ""
        raise RtmError(
            f"{out / foreign[0]} exists, and no export wrote it{more}. "
            "Export to another folder, or move what is in the way."
        )
    with atomic_write(out / INVENTORY, durable=False) as temporary:
        temporary.write_text(json.dumps(sorted(ours.union(files)), indent=0), encoding="ascii")


def _refuse_repeats(out: Path, files: Sequence[str]) -> None:
    seen: set[str] = set()
    for file in files:
        if file in seen:
            raise RtmError(f"Two results would both be {out / file}. Rename the image's folder.")
        seen.add(file)


def _inventory(out: Path) -> set[str]:
    """Without a readable list, no file counts as ours."""
    try:
        return set(json.loads((out / INVENTORY).read_bytes()))
    except (OSError, ValueError, TypeError):
        return set()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
