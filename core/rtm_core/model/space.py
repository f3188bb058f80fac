"""One fixed set of coordinates for the regions of a collection."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.errors import RtmError
from rtm_core.model.batch import Batch, renumber
from rtm_core.model.blocks import DIRECTIONAL, GAUSSIAN_WEIGHTS, RELIEF_WEIGHTS
from rtm_core.numerics import k_means, nearest, spread, unit
from rtm_core.regions.table import RegionTable

NO_DATA = "The images hold no data: every pixel is empty or excluded. Add other images."
_DIMENSIONS = 96
_SAMPLE = 6000
_LEAST_SPREAD = 0.02
"""A filter that varies less is constant, as the colours of grey images are."""
_OWN_WORDS = 500


@dataclass(frozen=True, eq=False)
class Space:
    """Embeds each block of region features so that its mean squared length is 1, and joins the blocks.

    A table's features are blocks (R, any), "image" (G,), and "words.<name>" as rows of (region, word, count).
    """

    means: Arrays
    axes: Arrays
    vocabularies: Arrays
    """The size of each word block read."""
    codebook: Array
    """(V, F) stands in for vocabularies that the features lack: a region's word is its nearest row."""
    directional: tuple[str, ...] = DIRECTIONAL

    @classmethod
    def fit(
        cls,
        tables: Iterable[RegionTable],
        count: int,
        vocabularies: tuple[str, ...],
        left_out: Arrays | None = None,
    ) -> Self:
        """`count` is about how many tables there are. `left_out` has directions of some blocks to ignore."""
        samples: dict[str, list[Array]] = {}
        sizes: Arrays = {}
        for table in tables:
            rows = spread(len(table), _SAMPLE // count + 1)
            for name, values in table.features.items():
                if name != "image" and not name.startswith("words."):
                    samples.setdefault(name, []).append(values[rows].astype(np.float32))
                elif (word := name.removeprefix("words.")) in vocabularies:
                    sizes[word] = np.maximum(sizes.get(word, 1), values[:, 1].max(initial=0) + 1)
        blocks = {name: np.concatenate(samples[name]) for name in sorted(samples)}
        if not any(len(block) for block in blocks.values()):
            raise RtmError(NO_DATA)
        means = {name: block.mean(0) for name, block in blocks.items()}
        axes = {
            name: _axes(block - means[name], name in DIRECTIONAL, (left_out or {}).get(name))
            for name, block in blocks.items()
        }
        space = cls(means, axes, dict(sorted(sizes.items())), np.zeros((0, 0), np.float32))
        if sizes or not vocabularies:
            return space
        points = space.points(blocks, slice(None))
        return cls(
            means, axes, {}, k_means(points, np.ones(len(points)), _OWN_WORDS, np.random.default_rng(0))[0]
        )

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """The columns of each block in the points."""
        return _slices({name: axes.shape[1] for name, axes in self.axes.items()})

    @cached_property
    def word_blocks(self) -> dict[str, slice]:
        """The columns of each vocabulary in the words."""
        return _slices(
            {name: int(size) for name, size in self.vocabularies.items()} or {"own": len(self.codebook)}
        )

    @property
    def is_blank(self) -> bool:
        """Whether no filter varies. What then varies in the other blocks is position and rounding."""
        return not any(axes.size for name, axes in self.axes.items() if name not in self.directional)

    @property
    def appetite(self) -> int:
        """How many times as many labels it takes to reach its best as a pretrained network's features do."""
        return 1 if "deep" in self.axes else 4

    @property
    def weights(self) -> dict[str, float]:
        """Of each block in telling how alike two regions are."""
        return RELIEF_WEIGHTS if "relief" in self.axes else GAUSSIAN_WEIGHTS

    def scales(self, weights: Mapping[str, float] | None = None) -> Array:
        """(F,) factors that give each block its weight, or its usual one, in a squared distance."""
        weights = self.weights if weights is None else weights
        factors = [np.full(axes.shape[1], weights.get(name, 0) ** 0.5) for name, axes in self.axes.items()]
        return np.concatenate(factors).astype(np.float32)

    def embed(self, table: RegionTable, rows: Array | None = None) -> Batch:
        chosen = slice(None) if rows is None else rows
        pairs, kept = (table.pairs, slice(None)) if rows is None else renumber(table.pairs, rows, len(table))
        points = self.points(table.features, chosen)
        image = table.features.get("image", np.zeros(0)).astype(np.float32)[None]
        documents = np.zeros(len(points), np.int32)
        words = self._words(table, chosen, points)
        return Batch(
            points,
            words,
            table.sizes[chosen],
            table.centres[chosen],
            documents,
            pairs,
            table.borders[kept],
            image,
        )

    def points(self, features: Arrays, rows: Array | slice) -> Array:
        """(rows, F) the coordinates of some of a table's regions."""
        blocks = []
        for name, axes in self.axes.items():
            if name not in features or features[name].shape[1] != len(axes):
                what = "score maps" if name == "scores" else "channels"
                raise RtmError(f"An image does not have the {what} that the model was made with.")
            block = (features[name][rows] - self.means[name]) @ axes
            blocks.append(unit(block) if name in self.directional else block)
        return np.hstack(blocks)

    def _words(self, table: RegionTable, rows: Array | slice, points: Array) -> csr_array:
        if len(self.codebook):
            ones, starts = np.ones(len(points), np.float32), np.arange(len(points) + 1)
            return csr_array(
                (ones, nearest(points, self.codebook), starts), (len(points), len(self.codebook))
            )
        if not self.vocabularies:
            return csr_array((len(points), 0), dtype=np.float32)
        blocks = []
        for name, size in self.vocabularies.items():
            found = table.features[f"words.{name}"]
            regions, words, counts = found[found[:, 1] < size].T
            blocks.append(csr_array((counts.astype(np.float32), (regions, words)), (len(table), int(size))))
        return hstack(blocks, "csr")[rows]

    def to_arrays(self) -> Arrays:
        parts = nest("means", self.means) | nest("axes", self.axes) | nest("vocabularies", self.vocabularies)
        return parts | {"codebook": self.codebook, "directional": np.array(self.directional)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        means, axes, sizes = (
            dict(sorted(unnest(n, arrays).items())) for n in ("means", "axes", "vocabularies")
        )
        return cls(means, axes, sizes, arrays["codebook"], tuple(arrays["directional"].tolist()))


def _axes(centred: Array, directional: bool, left_out: Array | None) -> Array:
    spreads = centred.std(0)
    live = spreads > _LEAST_SPREAD
    axes = np.eye(len(spreads), dtype=np.float32)
    if left_out is not None:
        axes -= left_out.T @ left_out
    if not directional:
        axes = axes[:, live] / (spreads[live] * np.float32(live.sum() ** 0.5))
    if axes.shape[1] <= _DIMENSIONS:
        return axes
    scaled = centred @ axes
    return axes @ np.linalg.eigh(scaled.T @ scaled)[1][:, -_DIMENSIONS:]


def _slices(widths: Mapping[str, int]) -> dict[str, slice]:
    ends = np.cumsum(list(widths.values())).tolist()
    return {name: slice(end - width, end) for (name, width), end in zip(widths.items(), ends, strict=True)}
