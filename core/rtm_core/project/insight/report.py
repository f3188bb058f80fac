"""One self-contained HTML page on what the model found."""

import base64
import io
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from rtm_core.arrays import Array
from rtm_core.atomic import atomic_write
from rtm_core.errors import RtmError
from rtm_core.numerics import spread_over
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress, silent
from rtm_core.project.exports.destination import refuse_protected
from rtm_core.project.exports.export import STALE
from rtm_core.project.insight.context import ContextView, context_table
from rtm_core.project.insight.survey import Survey, survey
from rtm_core.project.insight.thumbnails import image_thumbnail, region_thumbnail
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import By, legend_items, membership

EXAMPLES = 6
GALLERY = 24


def write_report(snapshot: Snapshot, path: Path, progress: Progress = silent) -> None:
    """Write the topics with examples, the context matrix, some overlays and every image's areas."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise RtmError(f"{path} is not the name of a web page. End it with .html.")
    refuse_protected(snapshot.files.protected(), [path])
    found = survey(snapshot, progress)
    by: By = "class" if snapshot.legend.names else "topic"
    context = context_table(snapshot, found, ContextView(by=by, diagonal=False))
    members = context.items
    shares = dict(zip(found.images, found.item_shares(members), strict=True))
    names = [name for name in snapshot.images if name in shares]
    text = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = template.render(
        title=snapshot.folder.name,
        labelled=len(snapshot.labelled),
        classes=len(snapshot.classes),
        features=snapshot.feature_settings.features,
        model=snapshot.model_settings.model,
        warnings=[STALE] * snapshot.stale + [f"Left out: {reason}" for reason in snapshot.skipped.values()],
        topics=_topics(snapshot, found, progress),
        members=members,
        context=zip(members, np.where(np.isnan(context.values), None, context.values), strict=True),  # type: ignore[call-overload]
        gallery=_gallery(snapshot, names, by, progress),
        exact=found.exact,
        total=found.shares @ membership(found.topics, members),
        areas=[(name, shares[name]) for name in names],
    )
    with atomic_write(path, durable=False) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _topics(snapshot: Snapshot, found: Survey, progress: Progress) -> list[dict[str, Any]]:
    shares, image_counts = found.shares, found.image_counts
    topics = []
    for done, item in enumerate(members := legend_items(snapshot.legend, "topic")):
        progress("Cutting examples", done, len(members))
        [id] = item.topics
        column = found.topics.index(id)
        examples = found.varied(id, EXAMPLES)
        topics.append(
            {
                "item": item,
                "ignored": snapshot.legend.topic(id).ignored,
                "share": shares[column],
                "images": image_counts[column],
                "examples": [(e.image, _data_url(region_thumbnail(snapshot, e.region))) for e in examples],
            }
        )
    return topics


def _gallery(snapshot: Snapshot, names: list[str], by: By, progress: Progress) -> list[tuple[str, str]]:
    def picture(name: str) -> tuple[str, str]:
        return name, _data_url(image_thumbnail(snapshot, name, 240, by))

    return list(map_in_order(picture, spread_over(names, GALLERY), progress, "Drawing images"))


def _data_url(pixels: Array) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
