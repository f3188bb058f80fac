"""How the model treats each block of features. A block that a table does not list has no weight there."""

DIRECTIONAL = ("deep", "patches", "surround")
"""Blocks compared by angle, after projection on their main axes. The rest are standardised."""

GAUSSIAN_WEIGHTS = {
    "deep": 0.4,
    "patches": 0.15,
    "surround": 0.15,
    "colour": 0.04,
    "relative": 0.04,
    "contrast": 0.1,
    "texture": 0.1,
    "scores": 0.2,
    "subject": 0.2,
}
RELIEF_WEIGHTS = GAUSSIAN_WEIGHTS | {"deep": 0.27, "relief": 0.18, "contrast": 0.05}
"""For features with "relief", which are of images that the network knows less well than it does photos."""

INTERSECTION_WEIGHTS = {"sift": 1.0, "hue": 0.25, "shape": 0.01, "own": 1.0, "scores": 0.1}

DISCOVERY_WEIGHTS = {
    "deep": {"deep": 1.0, "colour": 0.04, "contrast": 0.15, "texture": 0.1, "scores": 0.5},
    "patches": {"patches": 0.3, "surround": 0.2, "subject": 0.08, "scores": 0.5}
    | {"colour": 0.1, "contrast": 0.1, "texture": 0.1},
}
"""In clustering. The first entry whose key is among the blocks applies."""
