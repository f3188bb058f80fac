"""What the window says about images and files that need the user's eye."""

import numpy as np
from PIL import Image


def test_an_image_unlike_the_training_ones_is_named_while_it_is_open(user, show, trained, tmp_path):
    Image.fromarray(
        np.random.default_rng(0).integers(0, 2, (30, 40, 3), np.uint8).repeat(4, 0).repeat(4, 1) * 255
    ).save(tmp_path / "confetti.png")
    (tmp_path / "slide.oib").touch()
    controller, warning = show(trained), user.steps.footer.warning
    user.steps.opener.add([tmp_path])
    user.settle()
    assert "slide.oib" in user.banner
    assert not warning.isVisible()
    controller.go_to("confetti")
    user.settle()
    assert warning.isVisible() and warning.text().startswith("confetti is mostly unlike")
    controller.go_to("scene_05")
    assert not warning.isVisible()
