"""What is learned of a collection before any label: its space and its clusters."""

import numpy as np

from rtm_core.errors import RtmError
from rtm_core.model.batch import Batch
from rtm_core.model.corpus import Corpus, Supervision
from rtm_core.model.discovery.clusters import Discovery
from rtm_core.model.discovery.image_groups import group_images
from rtm_core.model.recipe import recipe_for
from rtm_core.model.sampling import Part, Sampler
from rtm_core.model.space import Space
from rtm_core.numerics import spread
from rtm_core.progress import Progress
from rtm_core.settings import ModelSettings

_POOL = {"pool_documents": 1000, "pool_regions": 30_000}
"""Discovery looks at far more of the collection than a retrain does."""
_SPACE_DOCUMENTS = 48


class UnlabelledPool:
    """Keeps its last answers, so that another number of topics costs no second look."""

    def __init__(self) -> None:
        self._sampler = Sampler()
        self._spaces: dict[object, Space] = {}
        self._discoveries: dict[object, Discovery] = {}

    def space(self, corpus: Corpus, settings: ModelSettings) -> Space:
        if not len(corpus):
            raise RtmError("The project has no images. Add some first.")
        documents = spread(len(corpus), _SPACE_DOCUMENTS).tolist()
        vocabularies = recipe_for(settings).vocabularies
        key = (vocabularies, *(corpus.keys[document] for document in documents))
        if key not in self._spaces:
            tables = corpus.load(documents)
            self._spaces = {key: Space.fit(tables, len(documents), vocabularies, corpus.position_axes)}
        return self._spaces[key]

    def pool(self, corpus: Corpus, space: Space, settings: ModelSettings, progress: Progress) -> Batch:
        return Batch.join([part.batch for part in self.parts(corpus, space, settings, progress)])

    def discovery(self, corpus: Corpus, settings: ModelSettings, count: int, progress: Progress) -> Discovery:
        space = self.space(corpus, settings)
        key = (space, corpus.keys, settings.seed)
        if key not in self._discoveries:
            pool = self.pool(corpus, space, settings, progress)
            progress("Finding topics", 0, 0)
            self._discoveries = {key: Discovery.find(pool, space, np.random.default_rng(settings.seed))}
        return self._discoveries[key].with_topics(count)

    def image_groups(
        self, corpus: Corpus, space: Space, settings: ModelSettings, progress: Progress
    ) -> dict[int, str]:
        parts = self.parts(corpus, space, settings, progress)
        names = group_images(np.vstack([part.batch.images for part in parts]), settings.image_groups)
        return {part.document: name for part, name in zip(parts, names, strict=True)}

    def parts(self, corpus: Corpus, space: Space, settings: ModelSettings, progress: Progress) -> list[Part]:
        recipe = recipe_for(settings).model_copy(update=_POOL)
        return self._sampler.draw(corpus, space, Supervision(), recipe, settings.seed, progress)
