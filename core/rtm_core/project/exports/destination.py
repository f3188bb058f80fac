"""The folder that an export writes to: where each file goes, and which files may be replaced."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from rtm_core.atomic import move_into_place
from rtm_core.errors import RtmError
from rtm_core.images.finding import is_zarr, safe_name
from rtm_core.images.inventory import (
    INSTANCES,
    INVENTORY,
    OVERLAYS,
    PROBABILITIES,
    Exported,
    note_exported,
    read_inventory,
)
from rtm_core.images.source import ImageSource
from rtm_core.images.writing import PLACE, mask_suffix
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.pipeline.files import Files
from rtm_core.project.storage.blobs import digest
from rtm_core.project.storage.file_watcher import relative_path

Plan = Mapping[str | None, Iterable[str]]
"""The files to write for each image, and under None the tables."""


class _Kept(RtmError):
    """An exported file was changed since, or is another image's. The export goes on with the other images."""


def image_files(name: str, source: ImageSource, settings: ExportSettings) -> dict[str, str]:
    """The files of one image by kind, relative to the folder."""
    name = safe_name(name)  # Format 1 allowed the names that Windows reserves.
    files = {"mask": name + mask_suffix(source, settings.format)}
    if settings.overlays:
        files["overlay"] = f"{OVERLAYS}/{name}{mask_suffix(source)}"
    if source.calibration.transform:
        files |= {f"place of {kind}": file + PLACE for kind, file in files.items() if file.endswith(".png")}
    if settings.probabilities:
        files["probabilities"] = f"{PROBABILITIES}/{name}.tif"
    if settings.instances:
        files["instances"] = f"{INSTANCES}/{name}.tif"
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


def file_digest(path: Path) -> str | None:
    """Of a file, or of all in an OME-Zarr's folder. None if there is no such file to read."""
    try:
        if is_zarr(path):
            parts = sorted(part.relative_to(path).as_posix() for part in path.rglob("*") if part.is_file())
            return digest([(part, file_digest(path / part)) for part in parts])
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError:
        return None


class Destination:
    """A file is replaced only if it is exactly what an export wrote there, for the same image."""

    def __init__(self, out: Path, images: Files) -> None:
        self.out, self._images = out, images
        self._listed: dict[str, list[Exported]] = {}
        self._read = 0

    def claim(self, protected: Iterable[Path], plan: Plan) -> dict[str, str]:
        """Check, before anything is written, that this is a folder to write these files to.

        Returns by name why images are to be left out: their files were corrected, or are other images'.
        """
        out, files = self.out, [file for own in plan.values() for file in own]
        if os.path.isfile(out):  # noqa: PTH113 (unlike Path's, it never raises)
            raise RtmError(f"{out} is a file. Export to a folder.")
        refuse_protected(protected, (out / file for file in files))
        _refuse_repeats(out, files)
        if os.path.islink(out / INVENTORY):  # noqa: PTH114
            raise RtmError(f"{out / INVENTORY} is a link. Remove it, or export to another folder.")
        self._refresh()
        kept = {}
        for name, own in plan.items():
            try:
                for file in own:
                    self._check(file, name)
            except _Kept as error:
                if name is None:
                    raise
                kept[name] = str(error)
        note_exported(out, ())
        return kept

    def leftovers(self, plan: Plan) -> list[str]:
        """The other files that earlier exports left."""
        others = self._listed.keys() - {file for own in plan.values() for file in own}
        return sorted(file for file in others if os.path.lexists(self.out / file))

    def check_withdrawable(self, protected: Iterable[Path], files: Collection[str]) -> None:
        """Raise unless these `leftovers` are unchanged exports of this project's images, or tables."""
        refuse_protected(protected, (self.out / file for file in files))
        names = {self.source(name): name for name in self._images.state.images} if files else {}
        for file in files:
            source = self._listed[file][-1].source
            if source and source not in names:
                raise RtmError(
                    f"{self.out} holds the results of other images, such as {file}. Export to another folder."
                )
            self._check(file, names.get(source))

    def accept(self, ready: Mapping[Path, Exported], name: str | None) -> None:
        """Move the finished files of one image, or the tables, into place, or raise `RtmError`.

        They are checked again, since an export can take hours, and listed first, since it can be killed.
        """
        for entry in ready.values():
            self._check(entry.file, name)
        note_exported(self.out, (e for e in ready.values() if e not in self._listed.get(e.file, ())))
        # If a name is too long for the file system, it fails before any of its fellows is in place.
        for path, entry in sorted(ready.items(), key=lambda item: -len(Path(item[1].file).name)):
            target = self.out / entry.file
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_dir():  # An OME-Zarr, which cannot be replaced in one step.
                    move_into_place(target, path.with_suffix(".replaced"))
                move_into_place(path, target)
            except OSError as error:
                raise RtmError(
                    f"Cannot write {target}: {error.strerror}. Rename the image, or export to another folder."
                ) from error

    def source(self, name: str) -> str:
        """How the inventory names an image's file."""
        path = self._images.workspace.watcher.path(self._images.recorded(name).file)
        return relative_path(path, _real(self.out))

    def _check(self, file: str, name: str | None) -> None:
        path = self.out / file
        # A GIS writes its statistics into a PNG's sidecar, so that goes with the PNG, as it does in GDAL.
        if not os.path.lexists(path) or file.endswith(PLACE):
            return
        present = file_digest(path)
        self._refresh()  # After the digest: an export running beside this one lists a file before writing it.
        listed = [entry for entry in self._listed.get(file, ()) if entry.digest]
        remedy = "Export to another folder, or move it away."
        if not listed:
            cause = "an older version exported it" if file in self._listed else "no export wrote it"
            raise RtmError(f"{path} exists, and {cause}, so it may hold your work. {remedy}")
        versions = [entry for entry in listed if entry.digest == present]
        if not versions:
            raise _Kept(f"{path} was changed after it was exported, so it is kept. {remedy}")
        if name is not None and not self._made_from(name, versions):
            other = os.path.normpath(_real(self.out) / versions[-1].source)
            raise _Kept(f"{path} was made from another image, {other}, so it is kept. {remedy}")

    def _made_from(self, name: str, versions: list[Exported]) -> bool:
        """An image is the same if it is in the same place, or has moved with the same content."""
        if self.source(name) in {entry.source for entry in versions}:
            return True
        content = self._images.workspace.watcher.content(self._images.recorded(name).file)
        return content in {entry.source_digest for entry in versions}

    def _refresh(self) -> None:
        entries, self._read = read_inventory(self.out, self._read)
        for entry in entries:
            self._listed.setdefault(entry.file, []).append(entry)


def _refuse_repeats(out: Path, files: Iterable[str]) -> None:
    seen: set[str] = set()
    for file in files:
        if file in seen:
            raise RtmError(f"Two results would both be {out / file}. Rename the image's folder.")
        seen.add(file)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
