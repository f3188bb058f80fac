"""Matching files and table rows to the images that they are about."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rtm_core.errors import RtmError
from rtm_core.images.finding import find_images, folded, stem

MASK_WORDS = "masks?|gt|groundtruth|labels?|labelids|seg|segmentation|anno|annotations?|scribbles?|classes"
MASK_ENDING = re.compile(rf"[_\-. ]({MASK_WORDS})$", re.IGNORECASE)
MASK_START = re.compile(rf"(^|(?<=/))({MASK_WORDS})[_\-. ]", re.IGNORECASE)


class NameIndex:
    """Finds the image that a file name or path means, whatever its suffix, letter case or folders."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._whole: dict[str, set[str]] = defaultdict(set)
        self._tails: dict[str, set[str]] = defaultdict(set)
        for name in self._names:
            self._whole[folded(name)].add(name)
            for tail in _tails(folded(name)) + _tails(folded(stem(name))):
                self._tails[tail].add(name)

    def matches(self, text: str) -> list[str]:
        """The best matches: none, one, or several if the text is ambiguous."""
        text = text.replace("\\", "/")
        forms = (stem(text), text)
        if exact := [form for form in forms if form in self._names]:
            return exact[:1]
        for tails in zip(*(_tails(folded(form)) for form in forms), strict=True):
            for index in (self._whole, self._tails):
                if found := index.get(tails[0]) if index is self._whole else None:
                    return sorted(found)
                if found := index.get(tails[1]) or index.get(tails[0]):
                    return sorted(found)
        return []


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


@dataclass(frozen=True)
class Pairing:
    masks: dict[str, Path]
    """By image name."""
    unpaired: list[Path]


def pair_masks(folder: Path | str, names: Iterable[str]) -> Pairing:
    """Pair the files in a folder, or one file, with images by stem.

    `a_mask` goes with the image `a` unless there is an image `a_mask`.
    """
    folder, names = Path(folder), list(names)
    index = NameIndex(names)
    claims: dict[str, list[tuple[int, Path]]] = defaultdict(list)
    unpaired = []
    for own_name, path in find_images([folder]).items():
        text = own_name if own_name.endswith(path.name) else own_name + path.name[len(stem(path.name)) :]
        bare = stem(text)
        forms = (text, MASK_ENDING.sub("", bare), MASK_START.sub("", bare))
        found = next(filter(None, map(index.matches, forms)), [])
        if len(found) > 1:
            raise RtmError(
                f"{path} could be the mask of {' or '.join(found[:3])}. Name it {found[0]}.png, for example."
            )
        if found:
            claims[found[0]].append((folded(bare) != folded(found[0]) and "/" in bare, path))
        else:
            unpaired.append(path)
    masks = {}
    for name in (name for name in names if name in claims):
        best = [path for rank, path in claims[name] if rank == min(claims[name])[0]]
        if len(best) > 1:
            raise RtmError(f"{best[0]} and {best[1]} both pair with the image {name}. Move one away.")
        masks[name] = best[0]
        unpaired += [path for _, path in claims[name] if path != best[0]]
    return Pairing(masks, unpaired)
