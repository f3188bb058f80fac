"""Shapes from other tools cover the pixels that those tools give them."""

import base64
import io
import json
import zipfile

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks
from rasterio.crs import CRS
from rasterio.warp import transform
from roifile import ROI_TYPE, ImagejRoi

from rtm_core.annotations import Outline, documents
from rtm_core.annotations.masks import open_masks
from rtm_core.errors import RtmError
from rtm_core.images.source import open_image
from rtm_core.images.window import Window

SHAPE = HEIGHT, WIDTH = 48, 64
SQUARE = [[5, 5], [25, 5], [25, 25], [5, 25]]
STAR = (np.random.default_rng(0).random((9, 2)) * (80, 60) - 6).tolist()
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")  # pycocotools' own decoder


@pytest.fixture
def load(tmp_path):
    """Writes files into a folder, and opens it for the pictures a and b and the stack film."""
    for name in "ab":
        Image.new("L", SHAPE[::-1]).save(tmp_path / f"{name}.png")
    stack = np.zeros((2, 3, 2, *SHAPE), np.uint8)
    tifffile.imwrite(tmp_path / "film.tif", stack, imagej=True, metadata={"axes": "TZCYX"})

    def source(name):
        return open_image(next(tmp_path.glob(f"{name}.*")))

    def load(files, given=None, names=("a", "b", "film"), **options):
        for name, content in files.items():
            (path := tmp_path / "shapes" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return open_masks(given or tmp_path / "shapes", names, source, **options)

    return load


def names_at(masks, *points, image="a", plane=0):
    return [masks.meanings.names.get(int(masks.read(image, plane)[point])) for point in points]


def box(top, left, bottom, right):
    mask = np.zeros(SHAPE, bool)
    mask[top:bottom, left:right] = True
    return mask


def labelme(*shapes, **others):
    drawn = [dict(zip(("label", "shape_type", "points", "mask"), shape, strict=False)) for shape in shapes]
    return {"shapes": drawn, "imagePath": "..\\a.png", "imageHeight": HEIGHT, "imageWidth": WIDTH} | others


def coco(*segmentations, file="photos/a.jpg"):
    return {
        "images": [{"id": 7, "file_name": file, "height": HEIGHT, "width": WIDTH}],
        "categories": [{"id": 0, "name": "zero"}, {"id": 5, "name": "cell"}, {"id": 9, "name": "unused"}],
        "annotations": [{"image_id": 7, "category_id": 5, "segmentation": each} for each in segmentations],
    }


def feature(name, *rings, kind="Polygon", **geometry):
    properties = {"classification": {"name": name, "color": [200, 0, 10]}} if name else {}
    geometry |= {"type": kind, "coordinates": list(rings)}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def roi(name="", top=5, left=5, bottom=25, right=25, roitype=ROI_TYPE.RECT, **others):
    return ImagejRoi(
        roitype=roitype, name=name, top=top, left=left, bottom=bottom, right=right, **others
    ).tobytes()


def zipped(**rois):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, each in rois.items():
            archive.writestr(f"{name}.roi", each)
        archive.writestr("__MACOSX/._x.roi", "not a ROI")
    return content.getvalue()


@pytest.mark.parametrize(
    ("kind", "points", "draw"),
    [
        ("polygon", STAR, lambda d: d.polygon(np.ravel(STAR).tolist(), fill=1, outline=1)),
        ("rectangle", [[50.7, 40], [22, 21.5]], lambda d: d.rectangle((22, 21.5, 50.7, 40), fill=1)),
        ("circle", [[40, 30], [43, 34]], lambda d: d.ellipse((35, 25, 45, 35), fill=1)),
        ("point", [[40, 30]], lambda d: d.ellipse((35, 25, 45, 35), fill=1)),
        ("linestrip", [[30, 20], [50, 30], [40, 44]], lambda d: d.line((30, 20, 50, 30, 40, 44), 1, 10)),
    ],
)
def test_labelme_shapes_are_drawn_as_labelme_draws_them(load, kind, points, draw):
    draw(ImageDraw.Draw(canvas := Image.new("L", SHAPE[::-1])))
    masks = load({"renamed.json": labelme(("cell", kind, points))})
    np.testing.assert_array_equal(masks.read("a"), canvas)
    window = Window(22, 31, 40, 47)
    np.testing.assert_array_equal(masks.read("a", 0, window), np.asarray(canvas)[window.slices])


def test_labelme_bitmaps_order_and_ignored_parts(load):
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(png := io.BytesIO(), "PNG")
    bitmap = ("dot", "mask", [[6, 7], [8, 9]], base64.b64encode(png.getvalue()).decode())
    shapes = ("under", "point", [[15, 15]]), ("cell", "polygon", SQUARE), ("__ignore__", "point", [[25, 25]])
    masks = load({"a.json": labelme(*shapes, bitmap)}, classes=["__ignore__", "_background_", "dot", "cell"])
    assert names_at(masks, (15, 15), (24, 24), (8, 7), (40, 40)) == ["cell", None, "dot", "_background_"]
    assert masks.read("a")[15, 15] == 2


def test_coco_polygons_and_run_lengths_match_pycocotools(load):
    ring = np.ravel(STAR).tolist()
    noise = np.asfortranarray(np.random.default_rng(1).random(SHAPE) < 0.1).astype(np.uint8, order="F")
    packed = coco_masks.encode(noise)
    for segmentation, expected in [
        ([ring, [1, 1]], coco_masks.decode(coco_masks.frPyObjects([ring], *SHAPE))[..., 0]),
        (packed | {"counts": packed["counts"].decode()}, noise),
        ({"size": SHAPE, "counts": [HEIGHT * 2 + 3, 4, HEIGHT * (WIDTH - 2) - 7]}, box(3, 2, 7, 3)),
    ]:
        masks = load({"all.json": coco(segmentation)})
        np.testing.assert_array_equal(masks.read("a"), expected * 5)
        assert masks.meanings.names == {5: "cell"}


def test_geojson_covers_the_pixels_whose_centres_are_inside(load):
    area = shapely.Point(30.3, 20.1).buffer(25).difference(shapely.Point(35.2, 22.4).buffer(6))
    rows, columns = np.indices(SHAPE) + 0.5
    masks = load({"a.png.geojson": shapely.geometry.mapping(area)})
    np.testing.assert_array_equal(masks.read("a"), shapely.contains_xy(area, columns, rows))
    assert masks.meanings.names == {1: "unclassified"}


def test_qupath_classes_nesting_lines_and_planes(load):
    frame = [[0, 0], [60, 0], [60, 40], [0, 40]]
    derived = feature("", frame) | {"properties": {"classification": {"names": ["Tumor", "Positive"]}}}
    stroke = feature("stroke", [2.5, 45.5], [50.5, 45.5], kind="LineString")
    files = {
        "a.geojson": [
            feature("cell", SQUARE),
            derived,
            feature("", SQUARE),
            feature("Region*", frame),
            stroke,
        ],
        "film.json": {
            "type": "FeatureCollection",
            "features": [feature("cell", SQUARE, plane={"z": 2, "t": 1})],
        },
    }
    masks = load(files, zero_is="rest")
    found = names_at(masks, (10, 10), (30, 30), (45, 30), (44, 30))
    assert found == ["cell", "Tumor: Positive", "stroke", "rest"]
    assert masks.notes == ["Left out, as they have no class: 2 of the shapes."]
    assert "#c8000a" in masks.meanings.colors.values()
    assert [plane for plane, _ in masks.blocks("film", 64)] == [5]


@pytest.mark.parametrize(
    ("crs", "stated"),
    [
        ("EPSG:32633", None),
        ("EPSG:4326", None),
        ("EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84"),
        ("EPSG:3857", "urn:ogc:def:crs:EPSG::3857"),
        ("EPSG:3857", CRS.from_epsg(3857).to_wkt()),
        (None, None),
    ],
)
def test_geojson_lands_on_a_map_from_any_crs(load, tmp_path, crs, stated):
    keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)
    tags = [(33550, 12, 3, (2, 3, 0)), (33922, 12, 6, (0, 0, 0, 5e5, 4e6, 0)), (34735, 3, 12, keys)]
    tifffile.imwrite(tmp_path / "map.tif", np.zeros(SHAPE, np.uint8), extratags=tags)
    on_map = np.multiply(SQUARE, (2, -3)) + np.array([5e5, 4e6])
    ring = np.column_stack(transform("EPSG:32633", crs, *on_map.T)).tolist() if crs else SQUARE
    content = {
        "type": "FeatureCollection",
        "features": [feature("", ring) | {"properties": {"Class": "wood"}}],
    }
    content["crs"] = stated and {"type": "name", "properties": {"name": stated}}
    masks = load({"map.geojson": content}, names=["map"])
    np.testing.assert_array_equal(masks.read("map"), box(5, 5, 25, 25))
    assert masks.meanings.names == {1: "wood"}


@pytest.mark.parametrize("name", ["a.zip", "a_RoiSet.zip", "RoiSet_a.zip", "a.png.zip", "a/RoiSet.zip"])
def test_rois_take_their_class_from_their_group_or_name(load, name):
    rois = {
        "cell-1": roi(),
        "x": roi("nucleus", 8, 8, 12, 12),
        "y": roi("0030-0040", 30, 40, 35, 45, group=2),
    }
    masks = load({name: zipped(**rois)}, classes=["nucleus", "dirt"])
    assert names_at(masks, (5, 5), (9, 9), (30, 40), (25, 25)) == ["cell", "nucleus", "dirt", None]


def test_rois_cover_what_imagej_fills(load):
    outer, hole = ([0, *a, 1, *b, 1, *c, 1, *d, 4] for a, b, c, d in (SQUARE, np.add(SQUARE, 15) / 2))
    path = np.array(outer + hole, np.float32)
    masks = load({"a.roi": roi(multi_coordinates=path, shape_roi_size=len(path))})
    np.testing.assert_array_equal(masks.read("a"), box(5, 5, 25, 25) & ~box(10, 10, 20, 20))
    masks = load({"a.roi": roi("", 0, 0, 4, 6, ROI_TYPE.OVAL)})
    assert masks.read("a")[:5].sum(1).tolist() == [4, 6, 6, 4, 0]
    # Centres on the slanted edge belong to the shape on their left.
    masks = load({"a.roi": ImagejRoi.frompoints([[0, 0], [4, 0], [0, 4]], name="x").tobytes()})
    assert masks.read("a")[:5].sum(1).tolist() == [4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("place", "planes"),
    [
        ({"z_position": 2, "t_position": 2}, [4]),
        ({"z_position": 3}, [2, 5]),
        ({"position": 8}, [3]),
        ({"name": "0004-0015-0015"}, [1]),
        ({}, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_rois_keep_their_plane(load, place, planes):
    masks = load({"film.roi": roi(**place)})
    assert [plane for plane in range(6) if masks.read("film", plane).any()] == planes


def test_a_lone_file_goes_with_a_lone_image(load):
    assert names_at(
        load({"RoiSet.zip": zipped(x=roi("0015-0015"))}, names="a", classes=["cell"]), (5, 5)
    ) == ["cell"]


def test_outlines_have_naparis_pixel_centres(load):
    corners = np.array([[4.5, 9.5], [4.5, 19.5], [8.5, 19.5], [8.5, 9.5]])
    on_plane = np.column_stack([[1] * 4, [0] * 4, corners])
    masks = load({}, {"a": [Outline("cell", corners)], "film": [Outline("cell", on_plane, "ellipse")]})
    np.testing.assert_array_equal(masks.read("a"), box(5, 10, 9, 20))
    assert masks.read("film", 3).sum(1)[4:10].tolist() == [0, 6, 10, 10, 6, 0]


def test_masks_go_before_the_shapes_beside_them_and_copied_images_are_neither(load, tmp_path):
    files = {"a.json": labelme(("cell", "polygon", SQUARE)), "a.png": (tmp_path / "a.png").read_bytes()}
    assert names_at(load(files), (9, 9)) == ["cell"]
    Image.fromarray(np.ones(SHAPE, np.uint8)).save(tmp_path / "shapes" / "a.png")
    masks = load({})
    assert masks.read("a").all() and "a.json" in masks.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(load, encoding):
    text = json.dumps(labelme((" 細胞 ", "polygon", SQUARE)), indent=1, ensure_ascii=False)
    assert names_at(load({"A.JSON": text.replace("\n", "\r\n").encode(encoding)}), (9, 9)) == ["細胞"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": b'{"shapes": ['}, r"a\.json is not valid JSON"),
        ({"a.json": b"[" * 100_000}, r"a\.json is not valid JSON"),
        ({"a.json": {"other": 1}}, r"a\.json holds no shapes"),
        ({"a.json": labelme(("x", "polygon", SQUARE), imageWidth=32)}, "drawn on an image of 48 × 32"),
        ({"a.json": labelme(("x", "polygon", [[1, 2], [3, float("nan")]]))}, "not pairs of ordinary numbers"),
        ({"a.json": labelme(("x", "cuboid", SQUARE))}, "cuboid is unknown"),
        ({"film.json": labelme(("x", "polygon", SQUARE))}, "which plane"),
        ({"a.json": labelme(), "z.json": coco()}, "both pair with the image a"),
        ({"z.json": coco(file="other.jpg")}, r"No image pairs with other\.jpg"),
        ({"z.json": coco([])}, "only boxes"),
        ({"z.json": coco({"size": SHAPE, "counts": "12"})}, "do not add up"),
        ({"z.json": coco([[0, 0, 1e8, 0, 5, 5]])}, "far outside"),
        ({"a.geojson": feature("x", np.add(SQUARE, 500).tolist())}, "lie outside a.png"),
        ({"a.geojson": {"type": "Polygon"}}, "'coordinates' is missing"),
        ({"a.roi": b"Iout"}, r"a\.roi cannot be read"),
        ({"a.zip": b"PK"}, r"a\.zip cannot be read"),
        ({"a.zip": zipped(**{f"c{n}": roi() for n in range(251)})}, "more than 250 classes"),
    ],
)
def test_faults_are_named(load, files, message):
    with pytest.raises(RtmError, match=message):
        load(files)


def test_large_files_are_refused_unread(load, tmp_path, monkeypatch):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**28 + 1)
    with pytest.raises(RtmError, match="the limit is 256 MB"):
        load({}, tmp_path / "huge.json")
    monkeypatch.setattr(documents.check_size, "__defaults__", (2**20,))
    with pytest.raises(RtmError, match="holds 2 MB"):
        load({"a.zip": zipped(x=bytes(2**21))})


@pytest.mark.parametrize("properties", [{"class": "2"}, {"class_id": 2.0}, {"class_id": "2"}])
def test_class_values_in_columns_of_text_or_reals(load, properties):
    files = {"a.geojson": feature("", SQUARE) | {"properties": properties}}
    assert names_at(load(files, classes=["road", "water"]), (10, 10)) == ["water"]


def test_a_shapefile_is_told_to_be_converted(load, tmp_path):
    with pytest.raises(RtmError, match="Export its shapes as GeoJSON"):
        load({"a.shp": b""}, given=tmp_path / "shapes" / "a.shp")
