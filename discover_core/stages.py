"""The stages of threading, one function each. `run` composes them in memory, and each Snakemake rule calls one.

    predict -> scan -> align -> judge -> find_domains -> select -> build

None knows a method by name, except that probabilities always come from the default method's view of a template.
`allowed` holds the indices of the templates that a query may use, and the number of `threads` changes no result.
Each stage imports what it alone needs, since every job of the pipeline pays for its imports.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from discover_core.arrays import Ints
from discover_core.library.index import Library
from discover_core.methods import make_method
from discover_core.methods.protocol import Aligner, Method
from discover_core.networks.bundle import Bundle
from discover_core.ranking import domains, selection
from discover_core.ranking.segments import domains_of
from discover_core.records import Alignment, Hit, Model, Query
from discover_core.records.inputs import Inputs
from discover_core.records.stages import (
    Aligned,
    AlignedTemplate,
    Candidates,
    Evidence,
    Judged,
    Prediction,
    Search,
    Selection,
    Window,
)
from discover_core.search.scores import KEPT, WHOLE, Part, best_of, per_column, z_scores
from discover_core.search.settings import Scan
from discover_core.windows import windows
from discover_core.work import in_threads


def predict(query: Query, inputs: Inputs, bundle: Bundle, supplied: float, *, whole: bool = False) -> Prediction:
    """Run the networks on each window, mix in the user's `inputs` at the share `supplied`, and sketch the fold.

    A query that is to be aligned to one given structure is kept `whole`, as one window.
    """
    from discover_core.modelling.builder import sketch
    from discover_core.networks.predict import predictor_for
    from discover_core.supplied.blend import with_inputs
    from discover_core.supplied.msa import effective_depth

    parts = []
    for first, last in [(0, len(query.sequence))] if whole else windows(len(query.sequence)):
        own = inputs.part(first, last)
        features = with_inputs(predictor_for(bundle)(query.sequence[first:last], own.msa), own, supplied)
        parts.append(Window(first, features, sketch(features, bundle)))
    return Prediction(query, tuple(parts), None if inputs.msa is None else effective_depth(inputs.msa))


def scan(
    predictions: Sequence[Prediction],
    allowed: Sequence[Ints],
    library: Library,
    settings: Scan,
    threads: int = 1,
    part: Part = WHOLE,
) -> list[Candidates]:
    """Stage 1: score a `part` of the library for a batch of queries, which share the prefilter's reading of it."""
    from discover_core.search.shortlist import shortlists

    if settings.group_copies:
        both = zip(allowed, predictions, strict=True)
        allowed = [library.copies.representatives(own, one.query.sequence) for own, one in both]
    queries = [(w.features, own) for one, own in zip(predictions, allowed, strict=True) for w in one.windows]
    found = iter(shortlists(queries, library, settings, max(settings.shortlist, KEPT), threads, part))
    return [Candidates(tuple(next(found) for _ in one.windows)) for one in predictions]


def align(
    prediction: Prediction,
    candidates: Sequence[Candidates],
    library: Library,
    method: Method,
    bundle: Bundle,
    threads: int = 1,
    aligners: Sequence[Aligner] = (),
) -> Aligned:
    """Stage 2: align each window to its shortlist. There are `candidates` from each part of the library.

    A caller that has the windows' `aligners` from an earlier call may pass them, to save making them again.
    """

    def of_window(at: int, window: Window) -> tuple[AlignedTemplate, ...]:
        best = best_of([part.windows[at] for part in candidates], method.scan.shortlist)
        aligner = aligners[at] if aligners else method.align.aligner(window, method.scan, bundle)
        templates = best.templates.tolist()
        matches = list(
            in_threads(lambda t: aligner.align(library.chain(t), library.features_of(t)), templates, threads)
        )
        scores = [
            per_column(match.score, match.pairs, len(window.features), int(library.lengths[template]))
            for match, template in zip(matches, templates, strict=True)
        ]
        z_with_geometry = z_scores(np.array(scores)) * method.align.uses_geometry
        return tuple(map(AlignedTemplate, templates, matches, best.z.tolist(), z_with_geometry.tolist()))

    kept = max(method.scan.shortlist, KEPT)
    order = best_of([one for part in candidates for one in part.windows], kept * len(prediction.windows)).templates
    order = np.array(list(dict.fromkeys(order.tolist()))[:kept], int)
    return Aligned(tuple(of_window(*one) for one in enumerate(prediction.windows)), order)


def _with_evidence(
    window: Window, aligned: Sequence[AlignedTemplate], library: Library, threads: int
) -> list[Evidence]:
    """What the classifier reads of each alignment. The default aligner brings it, and is run for any other."""
    if len(known := [one.match.evidence for one in aligned if one.match.evidence]) == len(aligned):
        return known
    from discover_core.methods.discover.log_odds import ReferenceAligner

    reference = ReferenceAligner(window)

    def describe(one: AlignedTemplate) -> Evidence:
        return reference.describe(library.chain(one.template), library.features_of(one.template), one.match.pairs)

    return list(in_threads(describe, aligned, threads))


def _default_ranks(window: Window, templates: Ints, allowed: Ints, library: Library, own: Scan, threads: int) -> Ints:
    """Each template's place in the default method's stage 1, on which the probabilities are calibrated."""
    default = make_method().scan
    if len(allowed) == 1 or (own.vectors, own.neighbourhood) == (default.vectors, default.neighbourhood):
        return np.arange(1, len(templates) + 1)
    (candidates,) = scan([Prediction(Query("", ""), (window,))], [allowed], library, default, threads)
    ranks = {template: rank for rank, template in enumerate(candidates.windows[0].templates.tolist(), 1)}
    return np.array([ranks.get(template, len(ranks) + 1) for template in templates.tolist()])


def _hit(sequence: str, one: AlignedTemplate, library: Library, copies: tuple[str, ...]) -> Hit:
    """With the score of Eq 1, and not yet judged."""
    chain = replace(library.chain(one.template), copies=copies)
    pairs, z = one.match.pairs, (one.z_without_geometry, one.z_with_geometry)
    reliability = np.full(len(pairs), np.nan) if one.match.reliability is None else one.match.reliability
    return Hit(chain, Alignment(sequence, chain.sequence, pairs), sum(z), np.nan, np.nan, np.nan, reliability, *z)


def judge(
    prediction: Prediction,
    aligned: Aligned,
    allowed: Ints,
    library: Library,
    method: Method,
    bundle: Bundle,
    threads: int = 1,
) -> Judged:
    """Give each alignment its probability, E-value and reliabilities, unless those are off, and order the hits."""

    def with_confidence(window: Window, own: Sequence[AlignedTemplate], hits: list[Hit], templates: Ints) -> list[Hit]:
        from discover_core.ranking.classifier import Classifier
        from discover_core.ranking.judge import confidence, learned_scores

        evidence = _with_evidence(window, own, library, threads)
        ranks = _default_ranks(window, templates, allowed, library, method.scan, threads)
        judged = confidence(Classifier(bundle.arrays("judge")), evidence, ranks, searched)
        scores = np.array([hit.score for hit in hits])
        if method.ranking == "learned":
            vectors = [library.features_of(template).vectors for template in templates.tolist()]
            scores = learned_scores(judged, [hit.alignment for hit in hits], evidence, vectors)
        return [
            replace(
                hit,
                score=float(scores[at]),
                probability=float(judged.probability[at]),
                evalue=float(judged.evalue[at]),
                expected_tm=float(judged.outputs.expected_tm[at]),
                reliability=judged.reliability[at] if own[at].match.reliability is None else hit.reliability,
            )
            for at, hit in enumerate(hits)
        ]

    grouped = method.scan.group_copies and len(allowed) > 1
    searches, searched = [], library.copies.count(allowed) if grouped else len(allowed)
    for window, own in zip(prediction.windows, aligned.windows, strict=False):
        sequence = window.features.sequence if len(aligned.windows) > 1 else prediction.query.sequence
        templates = np.array([one.template for one in own], int)
        copies = library.copies.of(templates, allowed) if grouped else [()] * len(own)
        hits = [_hit(sequence, one, library, others) for one, others in zip(own, copies, strict=True)]
        if method.probabilities and hits:
            hits = with_confidence(window, own, hits, templates)
        order = np.argsort([-hit.score for hit in hits], kind="stable")
        searches.append((Search(tuple(hits[at] for at in order), templates[order]),))
    return Judged(tuple(searches))


def find_domains(
    prediction: Prediction,
    judged: Judged,
    allowed: Ints,
    library: Library,
    method: Method,
    bundle: Bundle,
    threads: int = 1,
) -> Judged:
    """Add searches of the stretches that may be further domains or repeats: `scan`, `align` and `judge` once more."""
    narrow = method.model_copy(update={"scan": method.scan.model_copy(update={"shortlist": domains.SHORTLIST})})

    def further(window: Window, whole: Search) -> list[Search]:
        def search(first: int, last: int) -> Search:
            part = window.part(first, last)
            stretch = Prediction(replace(prediction.query, sequence=part.features.sequence), (part,))
            candidates = scan([stretch], [allowed], library, method.scan, threads)
            aligned = align(stretch, candidates, library, narrow, bundle, threads)
            return replace(
                judge(stretch, aligned, allowed, library, narrow, bundle, threads).windows[0][0], first=first
            )

        def locate(first: int, last: int, template: int) -> Ints:
            scorer = method.scan.scorer(window.features.part(first, last))
            return scorer.align(library.chain(template), library.features_of(template)).pairs[:, 0]

        return list(domains.further_searches(whole, search, locate))

    both = zip(prediction.windows, judged.windows, strict=True)
    return Judged(tuple((whole, *further(window, whole)) for window, (whole,) in both))


def select(query: Query, judged: Judged, method: Method, top: int, max_templates: int) -> Selection:
    """Put the searches into one order, number the domains, and pick `top` hits and the builder's templates."""
    hits = [selection.window_hits(searches, method.domains) for searches in judged.windows]
    starts, sequence = [first for first, _ in windows(len(query.sequence))], query.sequence
    best = selection.joined([selection.reported(own, top) for own in hits], starts, sequence, method.domains)
    every = selection.joined(hits, starts, sequence, method.domains)
    pick = selection.weighted_templates if method.ranking == "learned" else selection.uniform_templates
    return Selection(
        reported := selection.reported(best, top),
        tuple(pick(own, max_templates) for own in hits),
        tuple((hit.template.name, hit.probability, hit.evalue) for hit in every),
        domains_of(reported),
    )


def build(
    prediction: Prediction, chosen: Selection, builder: str, protocol: str, seed: int, bundle: Bundle
) -> Model | None:
    """Build each window from its templates, with its predicted geometry if that is the `protocol`, and join them.

    If the search found no template there is no model. Only the built-in builder can make a window from predictions
    alone, as a selection without `windows` asks it to.
    """
    from discover_core.modelling import builder as builtin
    from discover_core.modelling import joining, modeller
    from discover_core.modelling.restraints import from_templates

    predicted, templates = protocol == "predicted", chosen.windows or ((),) * len(prediction.windows)
    parts = [(w.first, w.features.sequence, w.features if predicted else None) for w in prediction.windows]
    if len(templates) == 1 and not predicted:
        parts = [(0, prediction.query.sequence, None)]
    elif len(templates) < len(parts):  # Another program aligned the whole query, and predictions go by window.
        cut = ([one.part(first, first + len(own)) for one in templates[0]] for first, own, _ in parts)
        templates = tuple(tuple(one for one in own if len(one.reliability) >= selection.FEWEST_PAIRS) for own in cut)
    if (chosen.windows and not any(templates)) or (not all(templates) and (builder == "modeller" or not predicted)):
        return None
    models = [
        (modeller if builder == "modeller" else builtin).build(from_templates(sequence, own, features, bundle), seed)
        for (_, sequence, features), own in zip(parts, templates, strict=True)
    ]
    if len(models) == 1:
        return models[0]
    return joining.join(prediction.query.sequence, models, [first for first, _, _ in parts], seed, bundle)
