"""The folder that an export writes to: where each file goes, and which files may be replaced."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rtm_core.atomic import remove_leftovers
from rtm_core.errors import RtmError
from rtm_core.images.inventory import INVENTORY, OVERLAYS, PROBABILITIES, exported_files, note_exported
from rtm_core.images.source import ImageSource
from rtm_core.images.writing import mask_suffix
from rtm_core.project.exports.settings import ExportSettings


def image_files(name: str, source: ImageSource, settings: ExportSettings) -> dict[str, str]:
    """The files of one image by kind, relative to the folder."""
    files = {"mask": name + mask_suffix(source, settings.format)}
    if settings.overlays:
        files["overlay"] = f"{OVERLAYS}/{name}{mask_suffix(source)}"
    if settings.probabilities:
        files["probabilities"] = f"{PROBABILITIES}/{name}.tif"
    if settings.geojson:
        files["outlines"] = f"outlines/{name}.geojson"
    return files


def refuse_protected(protected: Iterable[Path], paths: Iterable[Path]) -> None:
    """Raise if a path is, or lies in, an image, an imported mask or a part of the project."""
    protected = {_real(path) for path in protected}
    for path in paths:
        real = _real(path)
        if not protected.isdisjoint((real, *real.parents)):
            raise RtmError(
                f"Writing {path} would change an image, a mask or a file of the project. "
                "Export to another folder."
            )


def claim(protected: Iterable[Path], out: Path, files: Sequence[str]) -> list[str]:
    """Check, before anything is written, that writing these files harms nothing, and list them as ours.

    Returns the other files that earlier exports left there.
    """
    if os.path.isfile(out):  # noqa: PTH113 (unlike Path's, it never raises)
        raise RtmError(f"{out} is a file. Export to a folder.")
    refuse_protected(protected, (out / file for file in files))
    _refuse_repeats(out, files)
    if os.path.islink(out / INVENTORY):  # noqa: PTH114
        raise RtmError(f"{out / INVENTORY} is a link. Remove it, or export to another folder.")
    # In this order, because an export running beside this one lists each file before it writes it.
    present = [file for file in files if os.path.lexists(out / file)]
    ours = exported_files(out)
    if foreign := [file for file in present if file not in ours]:
        more = f", nor {len(foreign) - 1} more in the way" if len(foreign) > 1 else ""
        raise RtmError(
            f"{out / foreign[0]} exists, and no export wrote it{more}. "
            "Export to another folder, or move what is in the way."
        )
    note_exported(out, (file for file in files if file not in ours))
    # Not those of the tables, which an export running beside this one may be writing.
    remove_leftovers(out / file for file in files if not file.endswith(".csv"))
    return sorted(file for file in ours.difference(files) if os.path.lexists(out / file))


def _refuse_repeats(out: Path, files: Sequence[str]) -> None:
    seen: set[str] = set()
    for file in files:
        if file in seen:
            raise RtmError(f"Two results would both be {out / file}. Rename the image's folder.")
        seen.add(file)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
