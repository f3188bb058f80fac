import numpy as np
import pytest
from PIL import Image

from rtm_core import Cancelled, Project, RtmError
from rtm_core.numerics import interleaved
from rtm_core.project.insight import survey as surveys
from rtm_core.project.insight.overview import Query, confidences, list_images
from rtm_core.project.insight.survey import Survey, survey, surveying
from rtm_core.project.insight.thumbnails import image_thumbnail, region_thumbnail
from rtm_core.project.pipeline import tiles
from rtm_core.project.storage.legend_items import legend_items


def pixel_shares(project):
    maps = np.concatenate([project.topic_map(name).ravel() for name in project.images])
    return [np.mean(maps == topic.id) for topic in project.topics]


def test_shares_agree_with_the_topic_maps(discovered):
    found = survey(discovered.snapshot())
    assert found.exact
    assert found.shares == pytest.approx(pixel_shares(discovered), abs=0.03)
    assert found.areas.sum(1).tolist() == [np.prod(discovered.shape(name)) for name in found.images]
    assert found.image_counts.min() >= 1 and found.image_counts.max() <= 6


def test_a_survey_in_steps_ends_as_one_made_at_once(discovered, monkeypatch):
    monkeypatch.setattr(surveys, "FIRST_IMAGES", 2)
    snapshot = discovered.snapshot()
    steps, whole = list(surveying(snapshot)), survey(snapshot)
    assert [len(step.images) for step in steps] == [2, 4, 6]
    assert not steps[0].exact
    assert steps[0].image_counts.max() == 6
    assert steps[-1].typical == whole.typical
    assert steps[-1].adjacency == pytest.approx(whole.adjacency)


def test_examples_are_ranked_and_lie_in_their_regions(discovered):
    snapshot = discovered.snapshot()
    found = survey(snapshot)
    for column, topic in enumerate(found.topics):
        typical, unusual = ([one.typicality for one in end[topic]] for end in (found.typical, found.unusual))
        assert typical == sorted(typical, reverse=True) and unusual == sorted(unusual)
        assert typical[0] >= unusual[0]
        for region in (example.region for example in found.unusual[topic][:5]):
            place = region.place(snapshot)
            assert snapshot.regions(place.image)[place.row, place.column] == region.index
            assert snapshot.segmenter.inference(region.tile).probabilities[region.index].argmax() == column
        images = {example.image for example in found.typical[topic][: len(typical) // 2]}
        assert len({example.image for example in found.varied(topic, 3)}) >= min(3, len(images))


def test_missing_and_damaged_images_are_left_out(discovered):
    discovered.path("scene_02").unlink()
    discovered.path("scene_03").write_bytes(discovered.path("scene_03").read_bytes()[:500])
    found = survey(Project.open(discovered.folder).snapshot())
    holding = {name for name, summary in found.images.items() if summary.areas.any()}
    assert holding == {"scene_01", "scene_04", "scene_05", "scene_06"}


def test_work_on_a_tiled_image_is_bounded_and_scaled_up(scenes, tmp_path, monkeypatch):
    for name, value in {"WHOLE_SIDE": 100, "TILE_SIDE": 64, "HALO": 8}.items():
        monkeypatch.setattr(tiles, name, value)
    monkeypatch.setattr(surveys, "TILES", 6)
    project = Project.create(tmp_path / "p", [scenes / "images" / "scene_01.png"], features="classic")
    project.discover(topics=3)
    snapshot, steps = project.snapshot(), []
    found = survey(snapshot, lambda *step: steps.append(step))
    assert len(steps) == 6 < len(snapshot.tiles())
    assert not found.exact
    assert found.areas.sum() == pytest.approx(np.prod(project.shape("scene_01")), rel=0.2)
    region = next(one.region for ones in found.typical.values() for one in ones if one.region.tile.core.left)
    _, _, row, column = region.place(snapshot)
    window, mask = region.patch.pixels(snapshot)
    assert mask[row - window.top, column - window.left]


def test_a_survey_needs_topics_and_can_be_cancelled(project, discovered):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(RtmError, match="no topics"):
        Survey.start(project.snapshot())
    with pytest.raises(Cancelled):
        survey(discovered.snapshot(), cancel)


def test_any_prefix_of_an_interleaved_order_is_even():
    order = interleaved(range(1000))
    assert sorted(order) == list(range(1000))
    for count in (5, 24, 100):
        assert np.diff([*sorted(order[:count]), 1000]).max() <= 3 * 1000 / count


def test_confidence_ranks_by_bound_among_images_with_as_many_classes(trained):
    snapshot = trained.snapshot()
    found = survey(snapshot)
    ranks = confidences(snapshot, found)
    for name, rank in ranks.items():
        peers = [found.images[other].bound for other in ranks if ranks[other].classes == rank.classes]
        assert (rank.rank, rank.among) == (1 + sum(b > found.images[name].bound for b in peers), len(peers))
    levels = [
        entry.confidence.level for entry in list_images(snapshot, found, Query(order="least confident"))
    ]
    assert levels == sorted(levels)


def test_images_are_filtered_by_labels_and_class(trained):
    snapshot = trained.snapshot()
    found = survey(snapshot)
    assert [entry.name for entry in list_images(snapshot, None, Query(labelled=False))] == [
        "scene_05",
        "scene_06",
    ]
    house = next(item for item in legend_items(snapshot.legend, "class") if item.title == "house")
    entries = list_images(snapshot, found, Query(house, order="share"))
    shares = [entry.share for entry in entries]
    assert shares == sorted(shares, reverse=True) and min(shares) > 0
    assert shares[0] == pytest.approx(np.mean(trained.class_map(entries[0].name) == house.class_id), abs=0.03)


def test_thumbnails_show_the_image_its_outline_and_its_classes(trained, scenes):
    snapshot = trained.snapshot()
    region = survey(snapshot).typical[trained.topics[0].id][0].region
    picture = region_thumbnail(snapshot, region, 64)
    assert picture.shape == (64, 64, 3) and picture.dtype == np.uint8
    assert ((picture[..., :2].min(2) > 180) & (picture[..., 2] < 60)).any()
    trained.recolor_class(1, "#ff0000")
    bare, tinted = (image_thumbnail(trained.snapshot(), "scene_01", 64, by) for by in (None, "class"))
    mask = Image.open(scenes / "masks" / "scene_01.png").resize(bare.shape[1::-1], Image.Resampling.NEAREST)
    sky = np.array(mask) == 1
    assert tinted[sky].mean(0) == pytest.approx(0.55 * bare[sky].mean(0) + [0.45 * 255, 0, 0], abs=12)
