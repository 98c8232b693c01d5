"""All phrases, from which each search takes the few hundred that bear on its images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, unit
from discod.encoders.protocol import Encoder
from discod.progress import Progress, silent
from discod.vocabulary.built_in import all_words, centres_of, embed_words, has_shipped_table, shipped_table
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import Word

SHORTLIST = 120  # subjects for each set, before their wider words and parts are added
_IMAGES_SEEN = 200  # of a set, to choose them
_ANCHORS = 600  # subjects that another encoder embeds at first
_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class Phrasebook:
    """With another encoder than the default, the subjects' embeddings are estimates until they are shortlisted."""

    vocabulary: Vocabulary
    encoder: Encoder
    progress: Progress = silent

    def shortlist(self, sets: Sequence[Array], exact: bool = True) -> Vocabulary:
        """Every attribute, and the subjects that fit any set best, with their wider words and parts."""
        vocabulary = self.vocabulary
        subjects, allowed = vocabulary.is_subject, vocabulary.is_subject & vocabulary.is_allowed
        chosen = set(np.flatnonzero(~subjects).tolist())
        for images in sets:
            cosines = images[:: -(-len(images) // _IMAGES_SEEN)] @ vocabulary.embeddings.T  # [images, words]
            lag = cosines - cosines.max(1, keepdims=True, where=subjects, initial=-1)
            # Halfway between the mean and the best image, so that a varied set keeps the words for its parts.
            order = np.argsort(-lag.mean(0) - lag.max(0), kind="stable")
            for kept in (subjects, allowed, *map(vocabulary.coming_from, set(vocabulary.origins.values()))):
                chosen.update(order[kept[order]][:SHORTLIST].tolist())
        chosen.update(part for position in list(chosen) for part in vocabulary.parts_of(position))
        chosen.update(above for position in list(chosen) for above in vocabulary.ancestors_of(position))
        shortlist = vocabulary.only(sorted(chosen))
        return self._made_exact(shortlist) if exact and not has_shipped_table(self.encoder) else shortlist

    def _made_exact(self, shortlist: Vocabulary) -> Vocabulary:
        built_in = [position for position, word in enumerate(shortlist.words) if word.key not in shortlist.origins]
        embeddings = shortlist.embeddings.copy()
        embeddings[built_in] = embed_words([shortlist.words[n] for n in built_in], self.encoder, self.progress)
        return replace(shortlist, embeddings=embeddings)


def load_phrasebook(encoder: Encoder, progress: Progress = silent) -> Phrasebook:
    words, table = list(all_words()), shipped_table()
    if not has_shipped_table(encoder):
        table = _translated(words, table, encoder, progress)
    return Phrasebook(Vocabulary(words, table, centres_of(table)), encoder, progress)


def _translated(words: list[Word], shipped: Array, encoder: Encoder, progress: Progress) -> Array:
    """Estimate an encoder's table from the shipped one, by ridge regression on a twentieth of the words."""
    subjects = [position for position, word in enumerate(words) if word.is_subject]
    anchors = [position for position, word in enumerate(words) if not word.is_subject]
    anchors += subjects[:: len(subjects) // _ANCHORS]
    exact = embed_words([words[position] for position in anchors], encoder, progress)
    centred = shipped - shipped[anchors].mean(0)
    known = centred[anchors]
    mapping = np.linalg.solve(known.T @ known + _RIDGE * np.eye(known.shape[1]), known.T @ (exact - exact.mean(0)))
    table = unit(centred @ mapping.astype(np.float32) + exact.mean(0))
    table[anchors] = exact
    return table
