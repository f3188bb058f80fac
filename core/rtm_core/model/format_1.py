"""Reading the models of format 1, which did not save every number that their predictions depend on."""

import json

import numpy as np

from rtm_core.arrays import Arrays

_SMOOTHING = {
    "edge_weights": {"colour": 3.0, "contrast": 2.5},
    "look_weights": {"colour": 0.3, "contrast": 0.3, "texture": 0.3},
} | {"steps": 12, "kept": 0.06, "insulation": 0.2, "sharpness": 3}
_SMOOTHING |= {"look_references": 128, "look_ridge": 0.003, "look_gain": 2.0}
_REFINEMENT = {"rings": ((2, 6, 0), (4, 8, 0.5), (7, 8, 0)), "tolerance": 0.9}
_RECIPE = {"link_prior": 1.0, "least_presence": 0.03, "category_evidence": 25.0}
_RECIPE |= {"lda_prior": 0.1, "lda_sweeps": 15, "label_floor": 1e-4}


def upgraded(arrays: Arrays) -> Arrays:
    """The arrays of a saved `TopicModel`, with the values that format 1 left unsaid."""
    if "parameters.space.directional" in arrays:
        return arrays
    notes = json.loads(str(arrays["parameters.notes"]))
    recipe = notes["recipe"]
    recipe |= _RECIPE | {
        "smoothing": _SMOOTHING if recipe["smoothing"] else None,
        "refine": _REFINEMENT if recipe["refine"] else None,
    }
    return arrays | {
        "parameters.notes": np.array(json.dumps(notes)),
        "parameters.space.directional": np.array(["deep", "patches", "surround"]),
        "parameters.appearance.classes": np.zeros(0, np.int64),
        "parameters.learned.context": arrays["parameters.context"],
        "parameters.learned.priors": arrays["parameters.priors"],
    }
