"""Finding the images among files and folders, and naming them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from rtm_core.errors import RtmError, some
from rtm_core.images.inventory import INVENTORY, NO_MASKS, exported_files
from rtm_core.images.opening import SUFFIX_FORMATS, signed_format

SPECIAL_SUFFIXES = tuple(SUFFIX_FORMATS)
"""Of the formats that need the extra `formats`."""
SHARED_SUFFIXES = (".map", ".rec", ".st", ".ali")
"""MRC files have these, and so do files that are no images."""
SUFFIXES = (
    *(".ome.tiff", ".ome.tif", ".ome.btf", ".ome.zarr"),
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".webp", ".gif", ".pbm", ".pgm", ".ppm", ".pnm"),
    *(".tif", ".tiff", ".btf", ".tf8", ".svs", ".ndpi", ".scn", ".qptiff", ".lsm", ".stk", ".zarr"),
    *(".jp2", ".j2k", ".jpf", ".jpx", ".j2c"),
    *SPECIAL_SUFFIXES,
)
ZARR_MARKERS = (".zattrs", ".zarray", ".zgroup", "zarr.json")
CLUTTER_FOLDERS = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
CLUTTER_SUFFIXES = (
    *(".db", ".ini", ".txt", ".md", ".csv", ".xlsx", ".json", ".geojson", ".xml", ".pdf", ".html", ".rtm"),
    *(".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".j2w", ".bpw", ".gfw", ".wld", ".tab"),
    *(".prj", ".msk", ".ovr", ".ome", ".lifext", ".mdoc"),
)
"""Of files that lie among images and are known to be none. Any other file that is left out is named."""
PROJECT_FOLDERS = ("labels", "cache", "model")
MASK_WORDS = "masks?|gt|groundtruth|labels?|labelids|seg|segmentation|anno|annotations?|scribbles?|classes"
MASK_WORDS += r"|simple[ _]segmentation(?:[ _]stage[ _]\d+)?|object[ _]predictions"  # ilastik's
MASK_ENDING = re.compile(rf"[_\-. ]({MASK_WORDS})$", re.IGNORECASE)
WINDOWS_DEVICE = re.compile(
    r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE
)
Found = tuple[Path, PurePosixPath]
"""A file, and its path below the folder that was given."""


@dataclass
class LeftOut:
    """What a search of folders passed over, other than clutter."""

    unread: list[Path] = field(default_factory=list)
    like_masks: list[Path] = field(default_factory=list)
    exported: list[Path] = field(default_factory=list)
    closed: list[Path] = field(default_factory=list)
    aside: list[Path] = field(default_factory=list)
    """Files, each with the title of one of its series added to its name."""

    @property
    def notes(self) -> list[str]:
        reasons = {
            "as the format is not read: {}. Convert to TIFF or PNG.": self.unread,
            "as named like masks: {}. To use one as an image, give its own path.": self.like_masks,
            "as written by an export: {}.": self.exported,
            "as the folder may not be read: {}. Check its permissions.": self.closed,
            "as a series that is a preview, a label or no image: {}.": self.aside,
        }
        return [
            "Left out, "
            + reason.format(some([printable(path.name) for path in sorted(paths, key=natural_key)]))
            for reason, paths in reasons.items()
            if paths
        ]


def find_images(
    paths: Iterable[Path | str], taken: Collection[str] = (), left_out: LeftOut | None = None
) -> dict[str, Path]:
    """The images by name, in natural order. Folders are searched with their subfolders.

    A name is the path below the folder given, without its suffix: "a" or "sub/a". Names that clash, with
    one another or with those `taken`, keep their suffix ("a.tif") or gain their folder's name.

    Exported files are left out of folders, and so is `a_mask` where it lies beside `a`. They are added to
    `left_out`, with the files of other formats.
    """
    return named(image_files(paths, left_out or LeftOut()), taken)


def image_files(paths: Iterable[Path | str], left_out: LeftOut) -> list[Found]:
    """The files of `find_images`, before they are named."""
    return _found(paths, lambda root: _images_below(root, left_out))


def find_files(folder: Path | str, left_out: LeftOut | None = None) -> dict[str, Path]:
    """As `find_images`, but with the masks: those beside images, and those exported to this very folder."""
    return named(_found([folder], lambda root: _walk(root, left_out or LeftOut(), own_masks=True)), ())


def _found(paths: Iterable[Path | str], below: Callable[[Path], Iterable[Path]]) -> list[Found]:
    found: dict[Path, Found] = {}
    for text in paths:
        given = Path(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100 (links keep their names)
        if not given.exists():
            raise RtmError(f"{given} does not exist. Check the path.")
        if given.is_dir() and not is_zarr(given):
            files = [(path, path.relative_to(given)) for path in sorted(below(given), key=natural_key)]
        else:
            files = [] if _is_clutter(given) else [(given, Path(given.name))]
        for path, relative in files:
            found.setdefault(path.resolve(), (path, PurePosixPath(relative.as_posix())))
    return list(found.values())


def printable(name: Path | str) -> str:
    """A file's name for a message, with the bytes that are not UTF-8 spelled out."""
    return os.fsencode(name).decode(errors="backslashreplace")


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
    return path.is_file() and (
        path.name.startswith(("._", ".DS_", "DICOMDIR")) or path.suffix.lower() in CLUTTER_SUFFIXES
    )


def _is_image(path: Path) -> bool:
    """By its suffix, or by its first bytes where that tells nothing: DICOM files often have none."""
    if stem(path.name) != path.name and path.suffix.lower() not in SHARED_SUFFIXES:
        return True
    try:
        return path.is_file() and not _is_clutter(path) and signed_format(path) in ("dicom", "mrc")
    except OSError:
        return False


def _images_below(root: Path, left_out: LeftOut) -> Iterator[Path]:
    stems = {path: folded(stem(str(path))) for path in _walk(root, left_out, own_masks=False)}
    present = set(stems.values())
    for path, own in stems.items():
        if (ending := MASK_ENDING.search(own)) and own[: ending.start()] in present:
            left_out.like_masks.append(path)
        else:
            yield path


def _walk(root: Path, left_out: LeftOut, own_masks: bool) -> Iterator[Path]:
    """Leaves out what this program wrote: the files of projects and, but for `own_masks`, of exports."""
    seen, exported = set(), set[Path]()
    for location, folders, files in os.walk(
        root, onerror=lambda error: left_out.closed.append(Path(error.filename)), followlinks=True
    ):
        folder = Path(location)
        if folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        for file in exported_files(folder) if INVENTORY in files else ():
            if not own_masks or folder != root or file.startswith(NO_MASKS):
                exported.add(folder / file)
        skipped = CLUTTER_FOLDERS + (PROJECT_FOLDERS if "project.json" in files else ())
        visible = sorted(name for name in folders if not name.startswith(".") and name not in skipped)
        folders[:] = [name for name in visible if not is_zarr(folder / name)]
        zarrs = [name for name in visible if name not in folders]
        for path in (folder / name for name in (*zarrs, *files) if not name.startswith(".")):
            if not (_is_image(path) or is_zarr(path)):
                if not _is_clutter(path):
                    left_out.unread.append(path)
            elif path not in exported:
                yield path
            elif not own_masks:
                left_out.exported.append(path)


def named(files: list[Found], taken: Collection[str]) -> dict[str, Path]:
    """The files in the same order, by names that differ from one another and from those `taken`."""
    used = {folded(name) for name in taken}
    choices = [
        [safe_name(name) for name in (stem(str(rel)), str(rel), f"{_above(path, rel)}/{stem(str(rel))}")]
        for path, rel in files
    ]
    counts = [Counter(folded(names[rank]) for names in choices) for rank in range(3)]
    by_name = {}
    for (path, _), names in zip(files, choices, strict=True):
        unique = (n for n, count in zip(names, counts, strict=True) if count[folded(n)] == 1)
        name = next((n for n in unique if folded(n) not in used), None)
        number = 1
        while name is None or folded(name) in used:
            name = names[1] if number == 1 else f"{names[1]} ({number})"
            number += 1
        used.add(folded(name))
        by_name[name] = path
    return by_name


def _above(path: Path, relative: PurePosixPath) -> str:
    return path.parents[len(relative.parts) - 1].name or "images"


def safe_name(name: str) -> str:
    """Usable as a relative file name on any system."""
    *folders, last = re.sub(r'[\\:*?"<>|\x00-\x1f\ud800-\udfff]', "_", name).split("/")
    # Windows drops a final dot or space. The last part is followed by its suffix, so it keeps them.
    parts = [*(re.sub(r"[. ]$", "_", folder) for folder in folders), last]
    return "/".join(WINDOWS_DEVICE.sub(r"\1_", part) if part.strip(". ") else "_" for part in parts)
