"""Finding the images among files and folders, and naming them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from rtm_core.errors import RtmError

SUFFIXES = (
    *(".ome.tiff", ".ome.tif", ".ome.btf", ".ome.zarr"),
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".webp", ".gif"),
    *(".tif", ".tiff", ".btf", ".tf8", ".svs", ".ndpi", ".scn", ".qptiff", ".lsm", ".zarr"),
)
ZARR_MARKERS = (".zattrs", ".zarray", ".zgroup", "zarr.json")
CLUTTER_FOLDERS = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
CLUTTER_SUFFIXES = (
    ".db",
    ".ini",
    ".txt",
    ".md",
    ".csv",
    ".xlsx",
    ".json",
    ".geojson",
    ".xml",
    ".tfw",
    ".pdf",
)
EXPORT_MARKER = ".rtm-export"
PROJECT_FOLDERS = ("labels", "cache", "model")


def find_images(paths: Iterable[Path | str], taken: Collection[str] = ()) -> dict[str, Path]:
    """The images by name, in natural order. Folders are searched with their subfolders.

    A name is the path below the folder given, without its suffix: "a" or "sub/a". Names that clash, with
    one another or with those `taken`, keep their suffix ("a.tif") or gain their folder's name.
    """
    found: dict[Path, tuple[Path, PurePosixPath]] = {}
    for given in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100 (links keep their names)
        if not given.exists():
            raise RtmError(f"{given} does not exist. Check the path.")
        if given.is_dir() and not is_zarr(given):
            files = [(path, path.relative_to(given)) for path in sorted(_walk(given), key=natural_key)]
        else:
            files = [] if _is_clutter(given) else [(given, Path(given.name))]
        for path, relative in files:
            found.setdefault(path.resolve(), (path, PurePosixPath(relative.as_posix())))
    return _named(list(found.values()), taken)


def is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in ZARR_MARKERS)


def stem(name: str) -> str:
    """Without the image suffix, which may have two parts. Other dots stay."""
    suffix = next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), "")
    return name[: len(name) - len(suffix)]


def natural_key(name: Path | str) -> list[tuple[str, int]]:
    """Sorts "2" before "10"."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", str(name).casefold())]


def folded(name: str) -> str:
    """Equal for names that macOS or Windows would take for one file."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_clutter(path: Path) -> bool:
    """For files given one by one, as a shell pattern does. Others that are no images are named later."""
    return path.is_file() and (
        path.name.startswith(("._", ".DS_")) or path.suffix.lower() in CLUTTER_SUFFIXES
    )


def _walk(root: Path) -> Iterator[Path]:
    """Leaves out what this program wrote below the root: exports, and the files of projects."""
    seen = set()
    for location, folders, files in os.walk(root, followlinks=True):
        folder = Path(location)
        if folder.resolve() in seen or (EXPORT_MARKER in files and folder != root):
            folders.clear()
            continue
        seen.add(folder.resolve())
        skipped = CLUTTER_FOLDERS + (PROJECT_FOLDERS if "project.json" in files else ())
        visible = sorted(name for name in folders if not name.startswith(".") and name not in skipped)
        folders[:] = [name for name in visible if not is_zarr(folder / name)]
        yield from (folder / name for name in visible if name not in folders)
        yield from (folder / name for name in files if stem(name) != name and not name.startswith("."))


def _named(files: list[tuple[Path, PurePosixPath]], taken: Collection[str]) -> dict[str, Path]:
    used = {folded(name) for name in taken}
    choices = [
        [_safe(name) for name in (stem(str(rel)), str(rel), f"{_above(path, rel)}/{stem(str(rel))}")]
        for path, rel in files
    ]
    counts = [Counter(folded(names[rank]) for names in choices) for rank in range(3)]
    named = {}
    for (path, _), names in zip(files, choices, strict=True):
        unique = (n for n, count in zip(names, counts, strict=True) if count[folded(n)] == 1)
        name = next((n for n in unique if folded(n) not in used), None)
        number = 1
        while name is None or folded(name) in used:
            name = names[1] if number == 1 else f"{names[1]} ({number})"
            number += 1
        used.add(folded(name))
        named[name] = path
    return named


def _above(path: Path, relative: PurePosixPath) -> str:
    return path.parents[len(relative.parts) - 1].name or "images"


def _safe(name: str) -> str:
    """Usable as a relative file name on any system."""
    parts = re.sub(r'[\\:*?"<>|\x00-\x1f\ud800-\udfff]', "_", name).split("/")
    return "/".join(part if part.strip(". ") else "_" for part in parts)
