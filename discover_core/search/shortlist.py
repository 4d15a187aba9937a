"""Stage 1 over a library: the prefilter, the scan, and the shortlist.

Every choice is made within fixed sections of the library, so that it gives the same hits in one piece or in parts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Array
from discover_core.features.query import QueryFeatures
from discover_core.kernels.scan import ONE_HOT_SIZE, POOLED, STATES_SIZE, gather_pooled
from discover_core.library.index import Library
from discover_core.search.blocks import Chunks, best_scores
from discover_core.search.stage1 import Scorer
from discover_core.settings import ScanSettings

LARGE = 15_000
"""The prefilter is for searches of at least this many templates."""
SECTION = 4096
_SHORTLISTS = 8
"""It passes at least so many shortlists of templates, which hold over 98% of the true shortlist."""
_SAMPLE = 500
"""Behind the prefilter, about so many evenly spaced templates give the Z scores their mean and spread."""
_POOLED_SHIFT, _POOLED_OPENING, _POOLED_LANES = 0.8, 0.35, 256
"""The first two were chosen on the validation folds."""
BATCH = 8
"""How many queries share one reading of the library."""

Part = tuple[int, int]
"""Which part of a library, counting from 0, and of how many."""
WHOLE = (0, 1)


class Shortlist(NamedTuple):
    """Stage 1's best templates, best first."""

    templates: Array
    z: Array
    searched: int
    """How many templates were scored."""


class Scanned(NamedTuple):
    """The best of a part of the library, with what Z scores need of the rest."""

    templates: Array
    scores: Array
    moments: Array
    """The count, the sum and the sum of squares of the scores that stand for all."""


def is_prefiltered(settings: ScanSettings, searched: int) -> bool:
    """Whether a search of this many templates starts with the prefilter."""
    return settings.vectors == "learned" and 0 < settings.prefilter < 1 and searched >= LARGE


def _pooled(features: QueryFeatures, settings: ScanSettings) -> Scorer:
    groups = len(features) // POOLED
    vector, opening = (
        x[: groups * POOLED].reshape(groups, POOLED, -1).mean(axis=1) for x in (features.vector, features.opening)
    )
    changes = {
        "vector": vector,
        "opening": opening * _POOLED_OPENING,
        "scan_shift": features.scan_shift + _POOLED_SHIFT,
    }
    scorer = Scorer.of(replace(features.part(0, groups), **changes), replace(settings, neighbourhood=False))
    return replace(scorer, vectors=np.delete(scorer.vectors, slice(-ONE_HOT_SIZE, -STATES_SIZE), axis=1))


def _within(part: Part, templates: Array, library: Library) -> Array:
    return templates // SECTION * part[1] // -(-len(library.lengths) // SECTION) == part[0]


def rough_scores(
    queries: Iterable[QueryFeatures], library: Library, settings: ScanSettings, threads: int = 1, part: Part = WHOLE
) -> Array:
    """(queries, library): stage 1 at a sixteenth of the cells, with the part read once for all the queries."""
    scorers, features = [_pooled(query, settings) for query in queries], library.features
    templates = np.flatnonzero(_within(part, np.arange(len(library) if scorers else 0), library))

    def chunks(starts: Array, lengths: Array) -> list[Chunks]:
        laid = gather_pooled(features.vectors, features.traits, starts, lengths)
        return [scorer.chunks(*laid) for scorer in scorers]

    starts, lengths = library.starts[templates], library.lengths[templates] // POOLED
    scores = np.zeros((len(scorers), len(library)), np.int32)
    scores[:, templates] = best_scores(
        starts, lengths, chunks, [s.recurrence() for s in scorers], threads, _POOLED_LANES
    )
    return scores


def _survivors(templates: Array, rough: Array, share: float) -> Array:
    keep = np.zeros(len(templates), dtype=bool)
    for section in np.split(np.arange(len(templates)), np.flatnonzero(np.diff(templates // SECTION)) + 1):
        keep[section[np.argsort(-rough[section], kind="stable")[: int(np.ceil(share * len(section)))]]] = True
    return keep


def scan(
    features: QueryFeatures,
    library: Library,
    allowed: Array,
    settings: ScanSettings,
    threads: int = 1,
    part: Part = WHOLE,
    rough: Array | None = None,
) -> Scanned:
    """Score the allowed templates of a part. `rough` is the query's row of `rough_scores`, if that is known."""
    inside = _within(part, allowed, library)
    templates = allowed[inside]
    typical = np.ones(len(templates), dtype=bool)
    if is_prefiltered(settings, len(allowed)):
        rough = rough_scores([features], library, settings, threads, part)[0] if rough is None else rough
        typical = np.flatnonzero(inside) % max(len(allowed) // _SAMPLE, 1) == 0
        share = max(settings.prefilter, _SHORTLISTS * settings.shortlist / len(allowed))
        keep = _survivors(templates, rough[templates], share) | typical
        templates, typical = templates[keep], typical[keep]
    scores = Scorer.of(features, settings).scan(library, templates, threads)
    return Scanned(templates, scores, np.array([(scores[typical] ** power).sum() for power in range(3)]))


def best_of(parts: Sequence[Scanned], most: int) -> Scanned:
    """Parts as one, cut to its best templates in order. Ties go to the one that entered the library first."""
    templates, scores = (np.concatenate([part[field] for part in parts]) for field in range(2))
    best = np.lexsort((templates, -scores))[:most]
    return Scanned(templates[best].astype(int), scores[best], np.sum([part.moments for part in parts], axis=0))


def shortlist(parts: Sequence[Scanned], most: int, searched: int) -> Shortlist:
    """The best templates with the Z scores of Eq 5, which are all zero where the scores do not differ."""
    templates, scores, (count, total, squares) = best_of(parts, most)
    mean = total / max(count, 1)
    variance = squares / max(count, 1) - mean**2
    return Shortlist(templates, (scores - mean) / variance**0.5 if variance > 1e-12 * mean**2 else 0 * scores, searched)
