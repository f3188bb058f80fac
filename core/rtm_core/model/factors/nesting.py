"""Classes before topics. How a class divides among its topics must not weaken it against another class.

Scores (N, K) are nested when the best of each class's topics has the score of the class.
"""

import numpy as np

from rtm_core.arrays import Array


def owners_of(classes: Array) -> Array:
    """(K,) numbers from 0, equal for the topics of one class. A topic of class 0, unnamed, has its own."""
    return np.unique(np.where(classes > 0, classes, -1 - np.arange(len(classes))), return_inverse=True)[1]


def class_scores(scores: Array, owners: Array) -> Array:
    """(N, C) the best score among the topics of each class; `owners` (K,) numbers the classes from 0."""
    return np.column_stack([scores[:, owners == owner].max(1) for owner in range(owners.max() + 1)])


def nested(by_class: Array, by_topic: Array, owners: Array) -> Array:
    """(N, K) scores that rank the classes as `by_class` (N, C), and each one's topics as `by_topic`."""
    return by_topic + (by_class - class_scores(by_topic, owners))[:, owners]
