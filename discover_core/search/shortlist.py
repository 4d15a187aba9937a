"""Stage 1 over a library: the prefilter, the scan, and the shortlist.

Every choice is made within fixed sections of the library, so that it gives the same hits in one piece or in parts.
"""

from collections.abc import Sequence

import numpy as np

from discover_core.arrays import Bools, Ints
from discover_core.features.query import QueryFeatures
from discover_core.kernels.scan import POOLED, gather_pooled
from discover_core.library.index import Library
from discover_core.records.stages import Shortlist
from discover_core.search.blocks import Chunks, best_scores
from discover_core.search.scores import WHOLE, Part, best_of
from discover_core.search.settings import Scan

SECTION = 4096
"""Templates. The prefilter passes its share of each section, and a library's parts are runs of whole sections."""
_SHORTLISTS = 8
"""The prefilter passes at least so many shortlists of templates, which hold over 98% of the true shortlist."""
_SAMPLE = 500
"""Behind the prefilter, about so many evenly spaced templates give the Z scores their mean and spread."""
_POOLED_LANES = 256


def _within(part: Part, templates: Ints, library: Library) -> Bools:
    return templates // SECTION * part[1] // -(-len(library.lengths) // SECTION) == part[0]


def rough_scores(
    queries: Sequence[QueryFeatures], library: Library, settings: Scan, threads: int = 1, part: Part = WHOLE
) -> Ints:
    """(queries, library): the prefilter's scores, at a sixteenth of the cells, with the part read once for all."""
    scorers, features = [settings.pooled_scorer(query) for query in queries], library.features
    templates = np.flatnonzero(_within(part, np.arange(len(library)), library))

    def chunks(starts: Ints, lengths: Ints) -> list[Chunks]:
        laid = gather_pooled(features.vectors, features.traits, starts, lengths)
        return [scorer.chunks(*laid) for scorer in scorers]

    starts, lengths = library.starts[templates], library.lengths[templates] // POOLED
    scores = np.zeros((len(scorers), len(library)), np.int32)
    scores[:, templates] = best_scores(
        starts, lengths, chunks, [s.recurrence() for s in scorers], threads, _POOLED_LANES
    )
    return scores


def _survivors(templates: Ints, rough: Ints, share: float) -> Bools:
    keep = np.zeros(len(templates), dtype=bool)
    for section in np.split(np.arange(len(templates)), np.flatnonzero(np.diff(templates // SECTION)) + 1):
        keep[section[np.argsort(-rough[section], kind="stable")[: int(np.ceil(share * len(section)))]]] = True
    return keep


def shortlists(
    queries: Sequence[tuple[QueryFeatures, Ints]],
    library: Library,
    settings: Scan,
    most: int,
    threads: int = 1,
    part: Part = WHOLE,
) -> list[Shortlist]:
    """The `most` best templates in a part of the library, for each query with the templates that it may use."""
    large = [features for features, allowed in queries if settings.is_prefiltered(len(allowed))]
    rough, found = iter(rough_scores(large, library, settings, threads, part) if large else ()), []
    for features, allowed in queries:
        inside = _within(part, allowed, library)
        templates = allowed[inside]
        typical = np.ones(len(templates), dtype=bool)
        if settings.is_prefiltered(len(allowed)):
            typical = np.flatnonzero(inside) % max(len(allowed) // _SAMPLE, 1) == 0
            share = max(settings.passing, _SHORTLISTS * settings.shortlist / len(allowed))
            keep = _survivors(templates, next(rough)[templates], share) | typical
            templates, typical = templates[keep], typical[keep]
        scores = settings.scorer(features).scan(library, templates, threads)
        moments = np.array([(scores[typical] ** power).sum() for power in range(3)])
        found.append(best_of([Shortlist(templates, scores, moments)], most))
    return found
