"""Tables as spreadsheets save them."""

import csv

import pytest

from rtm_core.annotations.tables import pair_categories, read_categories, read_class_list, write_table
from rtm_core.errors import RtmError


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "sky\nroad, wet\n細胞",
        '\ufeffsky \r\n"road, wet"\r\n\r\n細胞\r\n\r\n',
        "sky;;\nroad, wet;;\n;;\n細胞;;\n",
        'Name\nsky\n"road, wet"\n細胞\n',
        "Name\nsky\nroad, wet\n細胞\n",
        "sky;road, wet;細胞\n",
        "1;sky\n3;細胞\n2;road, wet\n",
        "Classes of 2024;\n;\nClass ID;NAME\n3;細胞\n1,0;sky\n2;road, wet\n",
    ],
)
def test_class_lists(saved, text):
    assert read_class_list(saved(text)).names == {1: "sky", 2: "road, wet", 3: "細胞"}


@pytest.mark.parametrize(
    "text", ["name,Colour\nsky,#00A0ff\n", "name;r;g;b\nsky;0;160;255\n", "name,color\nsky,0 160 255"]
)
def test_class_colours(saved, text):
    assert read_class_list(saved(text)).colors == {1: "#00a0ff"}


@pytest.mark.parametrize(
    "text",
    [
        "image,category\na.png,NA\nb.png,01\n",
        "\ufeffImage;CATEGORY\r\n\r\na.png;NA\r\n;\r\nb.png;01\r\nc.png;\r\n",
        "sep=\t\nnote\t Category \timage\nx, y\tNA\ta.png\n\t01\tb.png\n",
        'My images,,\n,,\n,image,category\n,"a.png", "NA"\n,b.png,01,,\n',
    ],
)
def test_categories(saved, text):
    assert read_categories(saved(text)) == {"a.png": "NA", "b.png": "01"}


def test_letter_case_makes_no_new_category(saved):
    assert read_categories(saved("image,category\na,Coast\nb,coast\n")) == {"a": "Coast", "b": "Coast"}


def test_categories_pair_with_images(saved):
    path = saved("image,category\nC:\\data\\A.JPG,w\nsub/a,x\n42,y\nb.tif,z\ngone.png,w\n")
    paired = {"a": "w", "sub/a": "x", "0042": "y", "b.tif": "z"}
    assert pair_categories(path, ["a", "sub/a", "0042", "b.png", "b.tif"]) == (paired, ["gone.png"])


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_categories, "a.png,x\n", "header image,category"),
        (read_categories, "image,category\na,x\na,y\n", "line 3: a already has the category x"),
        (read_categories, "image,category\na,x,y\n", "line 2 does not fit"),
        (read_categories, "image,category\na,\n", "no categories"),
        (read_class_list, "id,name,color\n", "no classes in a column headed name"),
        (read_class_list, "id,color\n1,#ff0000\n", "no classes in a column headed name"),
        (read_class_list, "a:0,0,0::\nb:1,1::\nc:2,2,2::\n", "line 2 is not as CVAT writes"),
        (read_class_list, "\n\n", "0 class names"),
        (read_class_list, "\n".join(f"c{n}" for n in range(300)), "300 class names"),
        (read_class_list, "id,name\n1.5,a\n", "line 2: '1.5' is not a mask value"),
        (read_class_list, "id,name\n1,a\n1,b\n", "line 3"),
        (read_class_list, "name,color\na,reddish\n", "not a colour"),
    ],
)
def test_faults_are_named(saved, read, text, message):
    with pytest.raises(RtmError, match=message):
        read(saved(text))


def test_other_encodings_are_refused(saved):
    with pytest.raises(RtmError, match="Save it as CSV UTF-8"):
        read_class_list(saved("forêt\n", "cp1252"))


def test_written_names_stay_text_and_read_back(tmp_path):
    names = {1: "=1+1", 2: "<b>x</b>", 3: 'a/b, "c"', 4: "細胞", 5: "-ve"}
    write_table(tmp_path / "t.csv", [("id", "name", "x"), *((n, name, -1.5) for n, name in names.items())])
    rows = list(csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    assert rows[1] == ["1", "'=1+1", "-1.5"]
    assert read_class_list(tmp_path / "t.csv").names == names


@pytest.mark.parametrize(
    ("file", "text", "value"),
    [
        ("labelmap.txt", "# label:color_rgb:parts:actions\r\nbg:0,0,0::\r\nwet road:0,160,255::\r\n", 1),
        ("label_colors.txt", "0 0 0 Void\n0 160 255\twet road\n", 1),
        ("coco.json", '{"categories": [{"id": 7, "name": "wet road", "color": [0, 160, 255]}]}', 7),
        ("labels.json", '[{"name": "wet road", "id": 9041, "color": "#00A0FF", "attributes": []}]', 1),
        ("classes.json", '{"pathClasses": [{"name": "wet road", "color": -16736001}]}', 1),
    ],
)
def test_class_lists_of_other_tools(tmp_path, file, text, value):
    (tmp_path / file).write_bytes(text.encode())
    listed = read_class_list(tmp_path / file)
    assert (listed.names[value], listed.colors[value]) == ("wet road", "#00a0ff")


def test_a_huge_table_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(2**25 + 1)
    with pytest.raises(RtmError, match="the limit is 32 MB"):
        read_categories(tmp_path / "t.csv")


def test_0_is_unlabelled_if_several_classes_share_it(saved):
    assert read_class_list(saved("id,name\n0,ground\n2,cell\n0,glass")).names == {0: "unlabelled", 2: "cell"}
