from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rtm_napari import samples


def test_samples_are_small_enough_for_the_wheel():
    root = samples.sample_folder("tissue").parent
    assert sum(path.stat().st_size for path in root.rglob("*")) < 5_000_000


@pytest.mark.parametrize("entry", [samples.tissue, samples.scenes])
def test_a_sample_layer_leads_to_its_collection(entry):
    [(pixels, options, kind)] = entry()
    folder = Path(options["metadata"][samples.SAMPLE_FOLDER_KEY])
    assert (kind, pixels.shape[2]) == ("image", 3)
    assert options["name"] in {path.stem for path in folder.iterdir()}
    assert len(list(folder.iterdir())) >= 12


def test_scribbles_agree_with_the_masks_and_touch_every_class(scenes):
    painted = set()
    for path in (scenes / "scribbles").iterdir():
        strokes = np.array(Image.open(path))
        mask = np.array(Image.open(scenes / "masks" / path.name))
        assert np.array_equal(strokes[strokes > 0], mask[strokes > 0])
        painted |= set(strokes[strokes > 0].tolist())
    assert painted == set(range(1, len((scenes / "classes.txt").read_text().split()) + 1))
