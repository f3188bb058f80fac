import base64
import io
from html.parser import HTMLParser

import pytest
from PIL import Image

from rtm_core import RtmError


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_report_stands_alone_and_names_stay_text(discovered, tmp_path):
    names = ["<b>x</b>", '"><script>', "細胞"]
    discovered.name_topics(dict(enumerate(names, 1)))
    discovered.report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert {*names, "Topic 5", *discovered.images} <= set(page.texts)
    assert not page.tags & {"b", "script", "link"}
    assert len(page.links) >= len(discovered.images) + len(discovered.topics)
    for link in page.links:
        content = base64.b64decode(link.removeprefix("data:image/jpeg;base64,"), validate=True)
        assert min(Image.open(io.BytesIO(content)).size) >= 96


def test_the_report_cannot_replace_an_image(discovered):
    with pytest.raises(RtmError, match=r"\.html"):
        discovered.report(discovered.path("scene_01"))
