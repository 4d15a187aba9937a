"""Stage 1 over a library: the prefilter, the scan, and the shortlist.

Every choice is made within fixed sections of the library, so that it gives the same hits in one piece or in parts.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from discover_core.arrays import Bools, Floats, Ints
from discover_core.features.query import QueryFeatures
from discover_core.kernels.scan import POOLED
from discover_core.library.index import Library
from discover_core.records.stages import Shortlist, Similar
from discover_core.search.blocks import local_scores
from discover_core.search.scores import SECTION, WHOLE, Part, best_of
from discover_core.search.sequence import similar_templates
from discover_core.search.settings import Scan

_SHORTLISTS = 8
"""The prefilter passes at least so many shortlists of templates, which hold over 98% of the true shortlist."""
_SAMPLE = 500
"""Behind the prefilter, about so many evenly spaced templates give the Z scores their mean and spread."""
_SLAB = 16


def _slabs(part: Part, library: Library) -> Iterator[slice]:
    """The part's templates, a few sections at a time, so that memory does not grow with the library."""
    sections = -(-len(library) // SECTION)
    first, last = (min(-(-at * sections // part[1]) * SECTION, len(library)) for at in (part[0], part[0] + 1))
    return (slice(at, min(at + _SLAB * SECTION, last)) for at in range(first, last, _SLAB * SECTION))


def rough_scores(
    queries: Sequence[QueryFeatures], library: Library, settings: Scan, threads: int = 1, rows: slice = slice(None)
) -> Ints:
    """(queries, templates): the prefilter's scores, at a sixteenth of the cells. Templates are read once for all."""
    pooled, features = [settings.pooled_scorer(query).local for query in queries], library.features
    residues = features.vectors, library.letters, features.traits
    return local_scores(pooled, residues, library.starts[rows], library.lengths[rows] // POOLED, threads, POOLED)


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
    """The `most` best templates in a part of the library, for each query among the sorted ones that it may use."""
    large = [features for features, allowed in queries if settings.is_prefiltered(len(allowed))]
    scorers = [settings.scorer(features) for features, _ in queries]
    found = [Shortlist(np.zeros(0, int), np.zeros(0), np.zeros(3))] * len(queries)
    for rows in _slabs(part, library):
        rough = iter(rough_scores(large, library, settings, threads, rows) if large else ())
        for at, (_, allowed) in enumerate(queries):
            first, last = allowed.searchsorted([rows.start, rows.stop])
            templates, typical = allowed[first:last], np.ones(last - first, dtype=bool)
            if settings.is_prefiltered(len(allowed)):
                typical = np.arange(first, last) % max(len(allowed) // _SAMPLE, 1) == 0
                share = max(settings.passing, _SHORTLISTS * settings.shortlist / len(allowed))
                keep = _survivors(templates, next(rough)[templates - rows.start], share) | typical
                templates, typical = templates[keep], typical[keep]
            scores = scorers[at].scan(library, templates, threads)
            moments = np.array([(scores[typical] ** power).sum() for power in range(3)])
            found[at] = best_of([found[at], Shortlist(templates, scores, moments)], most)
    return found


def similar(features: QueryFeatures, allowed: Ints, library: Library, settings: Scan, part: Part = WHOLE) -> Similar:
    """The allowed templates in a part of the library that the sequence alone finds, with their stage 1 scores."""
    found: list[tuple[Ints, Floats]] = [(np.zeros(0, int), np.zeros(0))]
    for rows in _slabs(part, library) if settings.similar else ():
        templates = allowed[slice(*allowed.searchsorted([rows.start, rows.stop]))]
        own, surprises = similar_templates(features.sequence, library, templates, len(allowed))
        found.append((own[: settings.similar], surprises[: settings.similar]))
    templates, surprises = map(np.concatenate, zip(*found, strict=True))
    return Similar(
        templates, surprises, settings.scorer(features).scan(library, templates) if len(templates) else surprises
    )
