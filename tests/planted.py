"""Documents on a grid of regions, with known topics."""

import numpy as np

from rtm_core.model.corpus import Corpus, Votes
from rtm_core.regions.graph import tabulate

SIDE, CELL = 12, 4
REGIONS = np.arange(SIDE * SIDE, dtype=np.int32).reshape(SIDE, SIDE).repeat(CELL, 0).repeat(CELL, 1)


def bands(rng, order=(0, 1, 2, 3)):
    """Topics in horizontal bands, always in this order, so that each touches only the next."""
    cuts = np.sort(rng.choice(np.arange(2, SIDE - 1, 2), len(order) - 1, replace=False))
    return np.array(order)[np.searchsorted(cuts, np.arange(SIDE), "right")].repeat(SIDE)


def table(topics, rng, noise=0.3):
    """Each topic has its own direction in "deep", and its own five words."""
    count = len(topics)
    words = 5 * topics.repeat(6) + rng.integers(5, size=6 * count)
    words = np.column_stack([np.arange(count).repeat(6), words, np.ones_like(words)]).astype(np.int32)
    features = {
        "deep": (2 * np.eye(8)[topics] + noise * rng.normal(size=(count, 8))).astype(np.float32),
        "colour": (np.eye(8)[topics] + noise * rng.normal(size=(count, 8))).astype(np.float32),
        "words.sift": words,
        "words.salient": words,
        "image": np.bincount(topics, minlength=8).astype(np.float32) / count,
    }
    return tabulate(REGIONS, features)


def corpus_of(tables):
    keys = tuple(str(id(each)) for each in tables)
    return Corpus(keys, tuple(range(len(tables))), lambda wanted: [tables[index] for index in wanted])


def collection(count=8, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    truths = [bands(rng) for _ in range(count)]
    tables = [table(truth, rng, noise) for truth in truths]
    return corpus_of(tables), tables, truths


def votes(regions, classes):
    return Votes(np.asarray(regions), np.asarray(classes), np.full(len(regions), CELL * CELL))


def topics_of(model, tables):
    return np.concatenate([np.array(model.topics)[model.infer(t).probabilities.argmax(1)] for t in tables])


def classes_of(model, tables):
    return np.array([model.classes.get(topic, 0) for topic in topics_of(model, tables)])
