"""Finding the files of shapes, pairing them with images, and giving their classes ids."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from posixpath import dirname

from rtm_core.annotations.documents import read_json, understanding
from rtm_core.annotations.mask_classes import IGNORED, MaskClasses, zero_class_of
from rtm_core.annotations.pairing import NameIndex, claims
from rtm_core.annotations.shapes import UNLABELLED_VALUE, Drawing, DrawnMask, Label, Shape
from rtm_core.annotations.tables import ClassList
from rtm_core.errors import RtmError, some
from rtm_core.images.finding import CLUTTER_FOLDERS, folded, natural_key
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.progress import Progress

SUFFIXES = (".json", ".geojson", ".roi", ".zip")
KIND = "labelme, COCO, GeoJSON or ImageJ ROIs"
ROI_WORDS = re.compile(r"[_\-. ]*roi_?sets?[_\-. ]*|[_\-. ]rois?$", re.IGNORECASE)
UNCLASSIFIED = "unclassified"
IGNORE = "__ignore__"
"""labelme's name for pixels that are to stay unlabelled."""
Drawn = dict[str, tuple[Path, list[Shape]]]
"""By image, its shapes and a file that they came from."""


def find_shape_files(given: Path) -> dict[Path, str]:
    """The files that may hold shapes, with their names below the folder given, less the suffix."""
    root, paths = (given, given.rglob("*")) if given.is_dir() else (given.parent, [given])
    found = {
        path: path.relative_to(root).with_suffix("")
        for path in sorted(paths, key=natural_key)
        if path.suffix.lower() in SUFFIXES
        and path.name not in ("project.json", "zarr.json")
        and path.is_file()
    }
    return {
        path: name.as_posix()
        for path, name in found.items()
        if not any(part.startswith(".") or part in CLUTTER_FOLDERS for part in name.parts)
    }


def read_drawings(path: Path) -> list[Drawing]:
    """Empty for a file of another kind."""
    with understanding(path, KIND):
        if path.suffix.lower() in (".roi", ".zip"):
            from rtm_core.annotations.imagej import read_rois

            return read_rois(path)
        from rtm_core.annotations import coco, geojson, labelme

        content = read_json(path)
        if geojson.is_geojson(content):
            return geojson.read_geojson(path, content)
        if isinstance(content, dict) and "shapes" in content:
            return labelme.read_labelme(path, content)
        if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
            return coco.read_coco(path, content)
        return []


def pair_shapes(
    files: Mapping[Path, str],
    names: Sequence[str],
    source: Callable[[str], ImageSource],
    progress: Progress,
) -> tuple[Drawn, list[str]]:
    """The shapes of each image, and the names of the files or entries that pair with none."""
    index, by_name = NameIndex(names), _by_file_name(files, names)
    drawn: Drawn = {}
    owners: dict[tuple[str, int], str] = {}
    unpaired = []
    for done, path in enumerate(files):
        progress("Reading shapes", done, len(files))
        drawings = read_drawings(path)
        if not drawings and len(files) == 1:
            raise RtmError(f"{path} holds no shapes of {KIND}. Export them in one of these forms.")
        for listed in drawings:
            stack = listed.in_stack
            drawing = stack if stack and index.matches(str(stack.image)) else listed
            entry = drawing.image if drawing.shared and drawing.image else path.name
            name = None if drawing.shared else by_name.get(path)
            if name is None and drawing.image:
                name = _named_by(drawing, index, by_name)
            elif name is None and len(files) == len(names) == 1:
                name = names[0]
            if name is None:
                unpaired.append(entry)
                continue
            if drawing.image:  # Such a drawing is all that there is for its image.
                own = f"{entry} in {path}" if drawing.shared else str(path)
                if (other := owners.setdefault((name, drawing.plane), own)) != own:
                    raise RtmError(f"{other} and {own} both pair with the image {name}. Import just one.")
            progress("Reading shapes", done, len(files))
            with understanding(path, KIND):
                drawn.setdefault(name, (path, []))[1].extend(drawing.shapes(source(name)))
    return drawn, unpaired


def _by_file_name(files: Mapping[Path, str], names: Sequence[str]) -> dict[Path, str]:
    """The image of each file that is named after one. ROIs may instead lie in a folder that is."""
    rois = {path: text for path, text in files.items() if path.suffix.lower() in (".roi", ".zip")}
    attempts = (
        files,
        {path: ROI_WORDS.sub("", text) for path, text in rois.items()},
        {path: dirname(text) or path.absolute().parent.name for path, text in rois.items()},
    )
    paired: dict[Path, str] = {}
    for texts in attempts:
        left = {path: text for path, text in texts.items() if path not in paired}
        paired |= {path: name for name, paths in claims(left, names).items() for path in paths}
    return paired


def _named_by(drawing: Drawing, index: NameIndex, taken: Mapping[Path, str]) -> str | None:
    found = index.matches(str(drawing.image))
    if len(found) > 1:
        raise RtmError(
            f"{drawing.path}: {drawing.image} could be {' or '.join(found[:3])}. Write one of those."
        )
    return found[0] if found and (drawing.shared or found[0] not in taken.values()) else None


def drawn_masks(
    drawn: Drawn, source: Callable[[str], ImageSource], classes: ClassList, zero_is: str | None
) -> tuple[dict[str, DrawnMask], MaskClasses]:
    """The masks that the shapes make. A class list gives classes their values and colours."""
    meanings = MaskClasses()
    shapes = _on_their_images(drawn, source, meanings.notes)
    labels = list(dict.fromkeys(shape.label for own in shapes.values() for shape in own))
    classless = [label for label in labels if not label.name.strip() and label.value is None]
    values = {label: UNLABELLED_VALUE for label in labels if label.name == IGNORE}
    given = {label: _listed(label, classes) for label in labels if label not in (*classless, *values)}
    if classless and given:
        number = sum(shape.label in classless for own in shapes.values() for shape in own)
        meanings.notes.append(f"Left out, as they have no class: {number:,} of the shapes.")
    elif classless:
        name = next(iter(classes.names.values())) if len(classes.names) == 1 else UNCLASSIFIED
        given = dict.fromkeys(classless, Label(name))
        meanings.notes.append(f"The shapes have no class, so all are {name}.")
    for listed in filter(None, classes.names):
        meanings.add(listed, classes.names[listed], True, classes.colors.get(listed))
    # Those with a value go first, so that they keep it.
    for label, (name, value, color) in sorted(
        given.items(), key=lambda item: (not item[1].value, item[1].value or 0)
    ):
        values[label] = id = meanings.add(value or 0, name or f"class {value}", bool(name), color)
        meanings.ids[id] = id
        if value is not None:
            meanings.values[id] = [str(value)]
    if zero_is is None and classes.names.get(0, "").lower() not in IGNORED:
        zero_is = classes.names[0]
    if zero_class := zero_class_of(zero_is):
        meanings.ids[0] = meanings.add(0, zero_class, True)
    masks = {
        name: DrawnMask(drawn[name][0], source(name).shape, [s for s in own if s.label in values], values)
        for name, own in shapes.items()
    }
    return masks, meanings


def _on_their_images(
    drawn: Drawn, source: Callable[[str], ImageSource], notes: list[str]
) -> dict[str, list[Shape]]:
    kept, outside = {}, defaultdict[Path, int](int)
    for name, (path, shapes) in drawn.items():
        whole = Window.whole(source(name).shape)
        kept[name] = [shape for shape in shapes if shape.planes and shape.figure.box.intersection(whole)]
        if shapes and not kept[name]:
            raise RtmError(
                f"All the shapes of {path} lie outside {source(name).path.name} or its planes. "
                "Check that they were drawn on it, at its full size."
            )
        if len(kept[name]) < len(shapes):
            outside[path] += len(shapes) - len(kept[name])
    if outside:
        where = some([f"{number:,} in {path.name}" for path, number in outside.items()])
        notes.append(f"Shapes left out, as they lie outside their image: {where}.")
    return kept


def _listed(label: Label, classes: ClassList) -> Label:
    """With what the class list adds: the value of a name, or the name of a value."""
    name = label.name.strip()
    values = [value for value, other in classes.names.items() if other == name]
    values += [value for value, other in classes.names.items() if folded(other) == folded(name)]
    if label.value is None and name.isdecimal() and int(name) in classes.names:
        values.append(int(name))  # A value that was typed as text.
    value = values[0] if values else label.value
    if values or (not name and value in classes.names):
        assert value is not None
        return Label(classes.names[value], value, classes.colors.get(value, label.color))
    return label._replace(name=name)
