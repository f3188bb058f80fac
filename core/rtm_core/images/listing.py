"""From files to images: a file's series become several, and a set of files becomes one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from rtm_core.errors import RtmError
from rtm_core.images import joining
from rtm_core.images.finding import Found, LeftOut, folded, image_files, named, safe_name
from rtm_core.images.location import Location, Part
from rtm_core.images.opening import format_of, parts_of
from rtm_core.images.raster import decoding
from rtm_core.progress import Progress, silent


@dataclass
class Listing:
    """The images among some files and folders."""

    images: dict[str, Location] = field(default_factory=dict)
    """By name. Each location can be given to `open_image`."""
    problems: dict[Path, str] = field(default_factory=dict)
    """Why a file's images could not be listed."""
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""


@dataclass
class _Holder:
    """What images are named after: a file, a DICOM folder, or the common part of joined files' names."""

    found: Found
    parts: list[Part]


def list_images(
    paths: Iterable[Path | str] | Path | str,
    join: str | None = None,
    taken: Collection[str] = (),
    progress: Progress = silent,
) -> Listing:
    """The images in files and folders. Files whose names fit the pattern `join` become stacks or channels.

    An image is named as its file is by `find_images`. Where a file has several, each is "file/title".
    """
    left_out, listing = LeftOut(), Listing()
    files = image_files([paths] if isinstance(paths, str | Path) else paths, left_out)
    order = {path: number for number, (path, _) in enumerate(files)}
    holders = []
    if join:
        joined = joining.join(files, join)
        files, listing.problems, listing.notes = joined.rest, joined.problems, joined.notes
        holders = [_Holder((location.path, name), [Part(location)]) for location, name in joined.images]
    holders += _holders(files, listing.problems, left_out, progress)
    holders.sort(key=lambda holder: order[holder.found[0]])
    used = set(map(folded, taken))
    for name, holder in zip(named([holder.found for holder in holders], taken), holders, strict=True):
        for title, part in zip(_titles(holder.parts), holder.parts, strict=True):
            wanted = safe_name(f"{name}/{title}") if len(holder.parts) > 1 else name
            numbered = (wanted if n == 1 else f"{wanted} ({n})" for n in range(1, len(used) + 2))
            unique = next(own for own in numbered if folded(own) not in used)
            used.add(folded(unique))
            listing.images[unique] = part.location
    listing.notes += left_out.notes
    return listing


def _holders(
    files: Sequence[Found], problems: dict[Path, str], left_out: LeftOut, progress: Progress
) -> list[_Holder]:
    given, covered = dict(files), set[Path]()
    by_file: dict[Path, list[Part]] = defaultdict(list)
    slices: dict[Path, list[Path]] = defaultdict(list)
    for done, path in enumerate(given):
        progress("Listing images", done, len(given))
        if path in covered:
            continue
        try:
            with decoding(path):
                if format_of(path) == "dicom":
                    slices[path.parent].append(path)
                    continue
            parts = parts_of(path)
        except RtmError as error:
            problems[path] = str(error)
            continue
        for part in parts:
            # An image of a set goes by the first of its files that was given, and without one is not wanted.
            own = [path] if path.is_dir() else [file for file in part.location.files if file in given]
            covered.update(own)
            if own:
                by_file[own[0]].append(part)
        if path not in covered:
            problems[path] = (
                f"{path} describes only the images of other files, such as {parts[0].location.path.name}. "
                "If it was renamed, give it back its name. Otherwise add those, or convert it."
            )
    holders = [_Holder((path, given[path]), parts) for path, parts in by_file.items()]
    for paths in slices.values():
        holders += _dicom_holders(paths, given, problems)
    for holder in holders:
        path = holder.found[0]
        left_out.aside += [path.parent / f"{path.name} ({_flat(p.title)})" for p in holder.parts if p.aside]
        holder.parts = [part for part in holder.parts if not part.aside]
    return [holder for holder in holders if holder.parts]


def _dicom_holders(
    paths: list[Path], given: dict[Path, PurePosixPath], problems: dict[Path, str]
) -> list[_Holder]:
    """The files of one folder. Their names mean little, so the series of several files go by the folder's."""
    try:
        with decoding(paths[0]):
            from rtm_core.images.formats.dicom import list_series

            parts = list_series(paths, problems)
    except RtmError as error:
        problems[paths[0]] = str(error)
        return []
    single = [_Holder((p.location.path, given[p.location.path]), [p]) for p in parts if not p.location.others]
    if not (stacks := [part for part in parts if part.location.others]):
        return single
    first = stacks[0].location.path
    folder = given[first].parent
    return [
        *single,
        _Holder((first, folder if folder.name else PurePosixPath(first.parent.name or "dicom")), stacks),
    ]


def _titles(parts: Sequence[Part]) -> list[str]:
    """Each with its number, if it has no title or shares it."""
    titles = [_flat(part.title)[:80] for part in parts]
    counts = Counter(map(folded, titles))
    return [
        title if title and counts[folded(title)] == 1 else f"{title or 'series'} {number}"
        for number, title in enumerate(titles, 1)
    ]


def _flat(title: str) -> str:
    return title.replace("/", "_").strip("_. ")
