import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

from rtm_core import RtmError
from rtm_core.annotations.mask_files import VOC_COLORS


def true_mask(scenes, name):
    with Image.open(scenes / "masks" / f"{name}.png") as image:
        return np.array(image)


def save(folder, masks, palette=None):
    for name, mask in masks.items():
        image = Image.fromarray(mask.astype(np.uint8))
        if palette:
            image.putpalette(palette)
        image.save(folder / f"{name}.png")
    return folder


def test_scores_agree_with_scikit_learn_and_labelled_images_are_apart(trained, scenes):
    result = trained.evaluate(scenes / "masks", classes=scenes / "classes.txt")
    scores = result.unlabelled
    assert (scores.images, result.labelled.images) == (trained.images[4:], trained.images[:4])
    true = np.concatenate([true_mask(scenes, name).ravel() for name in scores.images])
    guess = np.concatenate([trained.class_map(name).ravel() for name in scores.images])
    assert np.array_equal(scores.confusion[:, :-1], metrics.confusion_matrix(true, guess))
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(true, guess))
    assert scores.mean_class_accuracy == pytest.approx(metrics.balanced_accuracy_score(true, guess))
    assert scores.mean_iou == pytest.approx(metrics.jaccard_score(true, guess, average="macro"))
    assert f"mean IoU {100 * scores.mean_iou:.1f}" in str(result)


def test_painted_pixels_are_not_scored_as_predictions(trained, tmp_path):
    wrong = np.zeros(trained.shape("scene_06"), np.uint8)
    wrong[:4, :4], wrong[-4:, :4] = 5, 1
    trained.set_labels("scene_06", wrong)
    scores = trained.evaluate(save(tmp_path, {"scene_06": wrong})).labelled
    assert (scores.accuracy, scores.confusion.sum()) == (0, 32)


def test_classes_pair_by_name_whatever_their_values(trained, tmp_path):
    names = [item.name for item in reversed(trained.classes)]
    save(tmp_path, {"scene_06": 6 - trained.class_map("scene_06")})
    assert trained.evaluate(tmp_path, classes=names).unlabelled.mean_iou == 1
    with pytest.raises(RtmError, match="none of the project's"):
        trained.evaluate(tmp_path, classes=list("abcde"))


def test_topics_are_matched_one_to_one(discovered, tmp_path):
    values = np.array([0, 3, 1, 2, 4, 4])
    topics = {name: discovered.topic_map(name) for name in discovered.images}
    result = discovered.evaluate(save(tmp_path, {name: values[ids] for name, ids in topics.items()}))
    sizes = np.bincount(np.concatenate([ids.ravel() for ids in topics.values()]))
    assert result.topics[1] == "class 3" and len(result.topics) == 4
    assert result.unlabelled.accuracy == pytest.approx(1 - sizes[4:].min() / sizes.sum())


def test_in_voc_masks_0_is_background_and_255_is_ignored(trained, tmp_path):
    trained.rename_class(5, "background")
    mask = trained.class_map("scene_06") % 5
    background = np.sum(mask[10:] == 0)
    mask[:10] = 255
    palette = b"".join(color.to_bytes(3) for color in VOC_COLORS)
    scores = trained.evaluate(save(tmp_path, {"scene_06": mask}, palette)).unlabelled
    assert (scores.accuracy, scores.confusion.sum()) == (1, mask[10:].size)
    assert scores.confusion[scores.classes.index("background")].sum() == background > 0


def test_a_0_255_mask_needs_its_0_named(discovered, tmp_path):
    discovered.name_topics({1: "rest", 2: "thing", 3: "rest", 4: "rest", 5: "rest"})
    save(tmp_path, {name: 255 * (discovered.topic_map(name) == 2) for name in discovered.images})
    with pytest.raises(RtmError, match="--zero-is"):
        discovered.evaluate(tmp_path)
    assert discovered.evaluate(tmp_path, zero_is="rest").unlabelled.iou == {"thing": 1, "rest": 1}
