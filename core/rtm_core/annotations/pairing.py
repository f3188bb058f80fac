"""Matching files and table rows to the images that they are about."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from posixpath import dirname

from rtm_core.errors import RtmError
from rtm_core.images.finding import MASK_ENDING, MASK_WORDS, LeftOut, find_files, folded, safe_name, stem

MASK_START = re.compile(rf"(^|(?<=/))({MASK_WORDS})[_\-. ]", re.IGNORECASE)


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
    lies among the masks is not taken for its own mask.
    """
    names = list(names)
    index = NameIndex(names)
    left_out = LeftOut()
    files = find_files(folder, left_out)
    subfolders = {folded(dirname(own_name)) for own_name in files} - {""}
    claims: dict[str, dict[bool, list[Path]]] = defaultdict(lambda: defaultdict(list))
    images = set()
    for own_name, path in files.items():
        if (name := _image_of(own_name, path, index)) is None:
            continue
        in_place = folded(dirname(own_name)) == folded(dirname(name))
        if image_path and image_path(name).resolve() == path.resolve():
            images.add(path)
        elif in_place or not dirname(own_name) or folded(dirname(name)) not in subfolders:
            claims[name][in_place].append(path)
    masks = {}
    for name in filter(claims.__contains__, names):
        masks[name], *rivals = claims[name][True] or claims[name][False]
        if rivals:
            raise RtmError(f"{masks[name]} and {rivals[0]} both pair with the image {name}. Move one away.")
    used = images | set(masks.values())
    return Pairing(masks, [path for path in files.values() if path not in used], left_out)


def _image_of(own_name: str, path: Path, index: NameIndex) -> str | None:
    text = own_name if own_name.endswith(path.name) else own_name + path.name[len(stem(path.name)) :]
    forms = (text, MASK_ENDING.sub("", stem(text)), MASK_START.sub("", stem(text)))
    found: list[str] = next(filter(None, map(index.matches, forms)), [])
    if len(found) > 1:
        raise RtmError(f"{path} could be the mask of {' or '.join(found[:3])}. Name it {found[0]}.png, say.")
    return found[0] if found else None
