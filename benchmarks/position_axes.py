"""Make core/rtm_core/features/deep/position_axes.npy: the directions in which patch features show position.

Crops of scikit-image's sample pictures are described in four rotations, each less its own mean. Content
averages out at each place in the window, and position is what is left.
"""

from pathlib import Path

import cv2
import numpy as np
import skimage.color
import skimage.data

from rtm_core.features.deep import backbone

PICTURES = ("astronaut", "brick", "camera", "cell", "chelsea", "coffee", "coins", "grass", "gravel")
PICTURES += ("hubble_deep_field", "immunohistochemistry", "moon", "rocket")
CROPS, SIDE, AXES = 4, 28 * backbone.PATCH, 5


def main() -> None:
    rng, total = np.random.default_rng(0), 0
    for name in PICTURES:
        picture = getattr(skimage.data, name)()
        picture = (picture if picture.ndim == 3 else skimage.color.gray2rgb(picture)) / np.float32(255)
        for _ in range(CROPS):
            side = int(min(picture.shape[:2]) * rng.uniform(0.4, 0.9))
            top, left = (rng.integers(length - side) for length in picture.shape[:2])
            crop = cv2.resize(picture[top : top + side, left : left + side], (SIDE, SIDE))
            for turns in range(4):
                grid = backbone.describe(np.ascontiguousarray(np.rot90(crop, turns)), 1)[0]
                total += grid - grid.mean((0, 1))
    _, values, axes = np.linalg.svd(total.reshape(-1, total.shape[2]), full_matrices=False)
    print("share of the variance:", np.round(values[:16] ** 2 / (values**2).sum(), 3))
    np.save(Path(backbone.__file__).with_name("position_axes.npy"), axes[:AXES].astype(np.float32))


if __name__ == "__main__":
    main()
