"""Matching files and table rows to the images that they are about."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from posixpath import dirname

from rtm_core.errors import RtmError
from rtm_core.images.finding import MASK_ENDING, MASK_WORDS, LeftOut, find_files, folded, safe_name, stem
from rtm_core.images.inventory import exported_files

MASK_START = re.compile(rf"(^|(?<=/))({MASK_WORDS})[_\-. ]", re.IGNORECASE)
SPLIT = "split.csv"
"""The table that only a training set has."""
CITYSCAPES_KINDS = ("labelids", "labeltrainids", "color")
CITYSCAPES = re.compile(rf"_gt(?:fine|coarse)_({'|'.join(CITYSCAPES_KINDS)})$", re.IGNORECASE)


class NameIndex:
    """Finds the image that a file name or path means, whatever its suffix, letter case or folders."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._whole: dict[str, set[str]] = defaultdict(set)
        self._tails: dict[str, set[str]] = defaultdict(set)
        for name in self._names:
            self._whole[_key(name)].add(name)
            for tail in _tails(_key(name)) + _tails(_key(stem(name))):
                self._tails[tail].add(name)

    def matches(self, text: str) -> list[str]:
        """The best matches: none, one, or several if the text is ambiguous."""
        text = text.replace("\\", "/")
        forms = (stem(text), text)
        if exact := [form for form in forms if form in self._names]:
            return exact[:1]
        for bare, full in zip(*(_tails(_key(form)) for form in forms), strict=True):
            if found := self._whole.get(bare) or self._tails.get(full) or self._tails.get(bare):
                return sorted(found)
        return []


def _key(name: str) -> str:
    return folded(safe_name(name))


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


@dataclass(frozen=True)
class Pairing:
    masks: dict[str, Path]
    """By image name."""
    unpaired: list[Path]
    left_out: LeftOut


def pair_masks(
    folder: Path | str, names: Iterable[str], image_path: Callable[[str], Path] | None = None
) -> Pairing:
    """Pair the files in a folder, or one file, with images by stem.

    `a_mask` goes with the image `a` unless there is an image `a_mask`. Given `image_path`, an image that
    lies among the masks is not taken for its own mask, and nor is a copy of it.
    """
    names = list(names)
    left_out = LeftOut()
    files = find_files(folder, left_out)
    exported = exported_files(Path(folder))
    images = {  # those of a training set
        Path(folder, file).absolute() for file in exported if SPLIT in exported and file.startswith("images/")
    }
    texts = {
        path: own_name if own_name.endswith(path.name) else own_name + path.name[len(stem(path.name)) :]
        for own_name, path in files.items()
        if path not in images
    }

    def is_image(name: str, path: Path) -> bool:
        own = image_path(name) if image_path else None
        is_copy = own and own.name == path.name and filecmp.cmp(own, path, shallow=False)
        if is_copy or (own and own.resolve() == path.resolve()):
            images.add(path)
        return path in images

    masks = {}
    for name, paths in claims(texts, names, is_image).items():
        masks[name], *rivals = [path for path in paths if _rank(path) == min(map(_rank, paths))]
        if rivals:
            raise RtmError(
                f"{masks[name]} and {rivals[0]} both pair with the image {name}. "
                "Give the folder of just one, or move one away."
            )
    used = images | set(masks.values())
    return Pairing(masks, [path for path in files.values() if path not in used], left_out)


def claims(
    files: Mapping[Path, str], names: Sequence[str], skip: Callable[[str, Path], bool] = lambda *_: False
) -> dict[str, list[Path]]:
    """By image, the files that are named after it. `files` gives each one's name below the folder.

    Those in the image's own subfolder come before all others.
    """
    index = NameIndex(names)
    subfolders = {folded(dirname(text)) for text in files.values()} - {""}
    found: dict[str, dict[bool, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path, text in files.items():
        if (name := _image_of(text, path, index)) is None or skip(name, path):
            continue
        in_place = folded(dirname(text)) == folded(dirname(name))
        if in_place or not dirname(text) or folded(dirname(name)) not in subfolders:
            found[name][in_place].append(path)
    return {name: found[name][True] or found[name][False] for name in names if name in found}


def _rank(path: Path) -> int:
    """Cityscapes keeps several masks of one image side by side."""
    found = CITYSCAPES.search(stem(path.name))
    return CITYSCAPES_KINDS.index(found[1].lower()) if found else 0


def _image_of(text: str, path: Path, index: NameIndex) -> str | None:
    bare = stem(text)
    forms = (
        text,
        MASK_ENDING.sub("", bare),
        MASK_START.sub("", bare),
        CITYSCAPES.sub("_leftImg8bit", bare),
        CITYSCAPES.sub("", bare),
    )
    found: list[str] = next(filter(None, map(index.matches, dict.fromkeys(forms))), [])
    if len(found) > 1:
        raise RtmError(
            f"{path} could be the mask of {' or '.join(found[:3])}. Name it {found[0]}{path.suffix}, say."
        )
    return found[0] if found else None
