"""Large planes, worked on tile by tile."""

import numpy as np
import pytest
from PIL import Image

from rtm_core import Project
from rtm_core.images.window import Window
from rtm_core.memory import Memory
from rtm_core.parallel import cores, map_in_order
from rtm_core.project.pipeline import tiles
from rtm_core.project.pipeline.seams import TileMap


@pytest.mark.parametrize("shape", [(1536, 1536), (1537, 3), (2049, 2400), (1, 5000)])
def test_the_cores_cover_a_plane_once(shape):
    covered = np.zeros(shape, np.uint8)
    for tile in tiles.cut("a", 0, shape):
        covered[tile.core.slices] += 1
        assert max(tile.padded.shape) <= tiles.WHOLE_SIDE
    assert (covered == 1).all()
    corner = Window(shape[0] - 1, shape[1] - 1, *shape)
    assert list(tiles.cut("a", 0, shape, corner)) == [tile]


def test_tiled_and_whole_results_agree(trained, scenes, tmp_path, monkeypatch):
    Image.open(scenes / "images" / "scene_05.png").save(tmp_path / "scene.png")
    whole = trained.snapshot().on_images(tmp_path / "scene.png").class_map("scene")
    monkeypatch.setattr(tiles, "WHOLE_SIDE", 100)
    monkeypatch.setattr(tiles, "TILE_SIDE", 80)
    snapshot = trained.snapshot().on_images(tmp_path / "scene.png")
    assert len(snapshot.tiles("scene")) == 4
    tiled, window = snapshot.class_map("scene"), Window(70, 60, 100, 170)
    assert (tiled == whole).mean() > 0.95
    assert np.array_equal(snapshot.class_map("scene", window=window), tiled[window.slices])
    assert np.allclose(snapshot.probabilities("scene", window=window).sum(2), 1, atol=0.02)
    regions = snapshot.regions("scene")
    assert not set(regions[:80, :80].ravel()) & set(regions[80:].ravel())


def test_where_tiles_disagree_no_cut_follows_their_border():
    left, right = tiles.cut("a", 0, (100, 2048))
    seen = np.ones((100, 2048), np.uint8)
    seen[10:20, 1000:1040] = 2  # A patch that only the left tile finds.
    seen[50:60, 900:1100] = 3  # One that runs through the whole margin.
    regions = np.broadcast_to(np.arange(2048) // 10, seen.shape)
    maps = [
        TileMap.of(tile, topics[tile.padded.slices], regions[tile.padded.slices])
        for tile, topics in ((left, seen), (right, np.ones_like(seen)))
    ]
    seen[50:60, 1030:] = 1  # It ends with the region that straddles the border.
    assert np.array_equal(np.hstack([maps[0].joined(None, None), maps[1].joined(None, maps[0])]), seen)


def test_a_stroke_on_a_huge_image_prepares_only_its_tile(tmp_path):
    project = Project.create(tmp_path / "project", features="classic")
    name = project.add_array("strip", np.zeros((16, 5000), np.uint8), "YX")
    project.set_labels(name, np.full((4, 4), project.add_class("cell").id), origin=(0, 2500))
    votes = project.snapshot().segmenter.training_data().supervision({}).votes
    assert {number: each.pixels.sum() for number, each in votes.items()} == {2: 16}
    assert len(list((project.folder / "cache").glob("*-*.npz"))) == 1


def test_the_pool_keeps_order_and_stays_just_ahead():
    started = []
    results = map_in_order(lambda number: started.append(number) or -number, range(500))
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    results.close()
    assert len(started) <= 3 + 2 * cores()


def test_memory_drops_the_least_recently_used():
    memory = Memory(25_000)
    for key in "abac":
        memory.get(key, lambda: np.zeros(10_000, np.uint8))
    assert [key for key in "abc" if memory.peek(key) is not None] == ["a", "c"]


def test_memory_keeps_its_fewest_values_whatever_their_size():
    memory = Memory(1, fewest=2)
    for key in "abc":
        memory.get(key, lambda: np.zeros(100))
    assert [key for key in "abc" if memory.peek(key) is not None] == ["b", "c"]
