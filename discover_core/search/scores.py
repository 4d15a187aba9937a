"""Comparing scores across templates: normalising by length, Z scores, and the best of several shortlists."""

from collections.abc import Sequence

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.records.stages import Shortlist, Similar

KEPT = 1000
"""How far down stage 1's ranking is kept, for calibration and for a benchmark's sensitivity and recall."""
SECTION = 4096
"""Templates. Stage 1 makes its choices within each section, and a library's parts are runs of whole sections."""
Part = tuple[int, int]
"""Which part of a library, counting from 0, and of how many."""
WHOLE = (0, 1)


def z_scores(values: Floats) -> Floats:
    """Eq 7. All zero where the values do not differ."""
    spread = values.std() if len(values) else 0
    return (values - values.mean()) / spread if spread > 1e-9 else np.zeros(len(values))


def per_column(raw: float, pairs: Ints, query_length: int, template_length: int) -> float:
    """S' of Eq 5 and 7: a raw score over the alignment's length, with or without end gaps, whichever is larger."""
    skipped = int(pairs[-1, 1] - pairs[0, 1]) + 1 - len(pairs) if len(pairs) else 0
    return max(raw / (query_length + skipped), raw / (query_length + template_length - len(pairs)))


def best_of(parts: Sequence[Shortlist], most: int) -> Shortlist:
    """The `most` best templates of all the parts, in order. Ties go to the one that entered the library first."""
    templates, scores = np.concatenate([p.templates for p in parts]), np.concatenate([p.scores for p in parts])
    best = np.lexsort((templates, -scores))[:most]
    return Shortlist(templates[best].astype(int), scores[best], np.sum([part.moments for part in parts], axis=0))


def most_similar(parts: Sequence[Similar], most: int) -> Similar:
    """The `most` closest matches of all the parts, in order."""
    templates, surprises, scores = (
        np.concatenate([getattr(p, k) for p in parts]) for k in ("templates", "surprises", "scores")
    )
    best = np.lexsort((templates, -surprises))[:most]
    return Similar(templates[best], surprises[best], scores[best])


def with_similar(best: Shortlist, similar: Similar) -> Shortlist:
    """A shortlist, with the next match of the sequence alone moved or put in before every third of its templates."""
    templates, scores = np.r_[similar.templates, best.templates], np.r_[similar.scores, best.scores]
    order = np.argsort(np.r_[3 * np.arange(len(similar.templates)), np.arange(len(best.templates))], kind="stable")
    order = order[np.sort(np.unique(templates[order], return_index=True)[1])]
    return Shortlist(templates[order], scores[order], best.moments)
