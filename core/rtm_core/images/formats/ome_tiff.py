"""The OME-XML of a TIFF: which images a set of files holds, and in which files their planes are."""

import copy
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

from rtm_core.images.location import Location, Part, beside
from rtm_core.images.raster import UnreadableImage, check_parts
from rtm_core.limits import MAX_CHANNELS, MAX_PLANES

ASIDE = re.compile(
    r"(^|[\s#_-])(label|macro|overview|thumbnail|(slide ?)?preview)([\s_]?(image|photo))?$", re.IGNORECASE
)
"""How scanners and Bio-Formats name the photos that come with a scan."""


@dataclass(frozen=True)
class _Set:
    """A description of a set of files, as one of them sees it."""

    path: Path
    root: Element
    own: set[str | None]
    """The UUIDs and file names that mean this file."""

    def file(self, planes: Element) -> Path:
        """Where the planes of a TiffData element are."""
        uuid = planes.find("{*}UUID")
        if uuid is None or {uuid.get("FileName"), uuid.text} & self.own:
            return self.path
        if name := uuid.get("FileName"):
            return beside(self.path, name)
        raise UnreadableImage(
            f"{self.path} has planes in a file that it does not name. Save the set as one file."
        )

    def files(self, image: Element) -> list[Path]:
        """In the order of the planes. An image that names no planes is in this file."""
        return list(dict.fromkeys(map(self.file, image.iterfind("{*}Pixels/{*}TiffData")))) or [self.path]


@lru_cache(maxsize=4)
def _parsed(text: str) -> Element:
    return ElementTree.fromstring(text)


def _set_of(path: Path, text: str) -> _Set:
    root = _parsed(text)
    uuid = root.get("UUID")
    if (elsewhere := root.find("{*}BinaryOnly")) is not None:
        master = _present(path, beside(path, elsewhere.get("MetadataFile", "")))
        if master.suffix.lower() in (".ome", ".xml"):
            root = _parsed(master.read_text("utf-8-sig"))
        else:
            with tifffile.TiffFile(master) as tiff:
                root = _parsed(tiff.ome_metadata or "")
    references = root.findall("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")
    names = {each.get("FileName") for each in references}
    # Names go first, since some programs give every file one UUID. A file that was renamed has only its UUID.
    uuids = {each.text for each in references}
    own: set[str | None] = (
        {path.name} if path.name in names else uuids if len(names) == len(uuids) == 1 else {uuid}
    )
    return _Set(path, root, own - {None})


def _present(path: Path, other: Path) -> Path:
    if not other.is_file():
        raise UnreadableImage(f"{path} is part of a set, of which {other.name} is missing. Put it beside it.")
    return other


def list_parts(path: Path, text: str) -> list[Part]:
    """Every image of the set, each located from the file that has its first plane."""
    files = _set_of(path, text)
    images = files.root.findall("{*}Image")
    check_parts(path, len(images))
    parts = []
    for number, image in enumerate(images):
        if image.find("{*}Pixels/{*}TiffData") is not None:
            own, name = files.files(image), image.get("Name", "")
            parts.append(Part(Location.of(own, part=str(number)), name, bool(ASIDE.search(name))))
    return parts or [Part(Location(path))]


def check_references(path: Path, text: str) -> None:
    """tifffile opens whatever a description names."""
    root = _parsed(text)
    for uuid in root.iterfind("{*}Image/{*}Pixels/{*}TiffData/{*}UUID"):
        if uuid.text != root.get("UUID"):
            beside(path, uuid.get("FileName", ""))


def description(path: Path, text: str, number: int) -> str:
    """OME-XML of this image alone, for tifffile, which would fill the planes of a missing file with zeros."""
    files = _set_of(path, text)
    if not (images := files.root.findall("{*}Image")):
        return text
    image = copy.deepcopy(images[number])
    for file in files.files(image):
        _present(path, file)
    for pixels in image.iterfind("{*}Pixels"):
        for axes, limit, things in (("ZT", MAX_PLANES, "planes"), ("C", MAX_CHANNELS, "channels")):
            if (count := math.prod(int(pixels.get(f"Size{axis}", 1)) for axis in axes)) > limit:
                raise UnreadableImage(f"{path} has {count:,} {things}; the limit is {limit:,}. Split it.")
        for planes in pixels.iterfind("{*}TiffData"):
            if files.file(planes) == path:
                del planes[:]
            for uuid in planes:
                uuid.text = uuid.get("FileName")
    root = Element(files.root.tag, UUID="own")
    root.extend([image, *files.root.iterfind("{*}StructuredAnnotations")])
    return ElementTree.tostring(root, "unicode")


def first_pixels(text: str) -> Element | None:
    return _parsed(text).find(".//{*}Pixels")
