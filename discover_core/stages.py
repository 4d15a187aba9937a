"""The stages of threading, one function each. `run` composes them in memory, and each Snakemake rule calls one.

    predict -> scan -> align -> judge -> find_domains -> select -> build

None knows a method by name, except that probabilities always come from the default method's view of a template.
`allowed` holds the indices of the templates that a query may use, and the number of `threads` changes no result.
Each stage imports what it alone needs, since every job of the pipeline pays for its imports.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from discover_core.alphabet import UNKNOWN, encode
from discover_core.arrays import Floats, Ints
from discover_core.library.index import Library
from discover_core.methods.protocol import Aligner, Method
from discover_core.networks.bundle import Bundle
from discover_core.ranking import selection
from discover_core.ranking.cover import pooled
from discover_core.records import Alignment, Hit, Model, Query
from discover_core.records.inputs import Inputs
from discover_core.records.stages import (
    Aligned,
    AlignedTemplate,
    BuildTemplate,
    Candidates,
    Evidence,
    Judged,
    Prediction,
    Search,
    Selection,
    Window,
)
from discover_core.search.scores import KEPT, WHOLE, Part, best_of, most_similar, per_column, with_similar, z_scores
from discover_core.search.settings import Scan
from discover_core.windows import windows
from discover_core.work import in_threads, side_by_side

if TYPE_CHECKING:
    from discover_core.networks.language_model import Embedding


def predict(
    query: Query,
    inputs: Inputs,
    bundle: Bundle,
    supplied: float,
    threads: int = 1,
    *,
    whole: bool = False,
    embedded: "Mapping[str, Embedding] | None" = None,
) -> Prediction:
    """Run the networks on each window, mix in the user's `inputs` at the share `supplied`, and sketch the fold.

    A query that is to be aligned to one given structure is kept `whole`, as one window. A caller that has
    `embedded` a batch of windows passes those, by their sequences.
    """
    from discover_core.modelling.sketch import sketch
    from discover_core.networks.predict import predictor_for
    from discover_core.supplied.blend import with_inputs
    from discover_core.supplied.msa import effective_depth

    def of_window(span: tuple[int, int], threads: int) -> Window:
        own, sequence = inputs.part(*span), query.sequence[slice(*span)]
        features = predictor_for(bundle)(sequence, own.msa, threads, (embedded or {}).get(sequence))
        features = with_inputs(features, own, supplied)
        return Window(span[0], features, sketch(features))

    parts = side_by_side(of_window, [(0, len(query.sequence))] if whole else windows(len(query.sequence)), threads)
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
    from discover_core.search.shortlist import shortlists, similar

    if settings.group_copies:
        both = zip(allowed, predictions, strict=True)
        allowed = [library.copies.representatives(own, one.query.sequence) for own, one in both]
    queries = [(w.features, own) for one, own in zip(predictions, allowed, strict=True) for w in one.windows]
    found = iter(shortlists(queries, library, settings, max(settings.shortlist, KEPT), threads, part))
    matches = (similar(features, own, library, settings, part) for features, own in queries)
    return [
        Candidates(tuple(islice(found, len(one.windows))), tuple(islice(matches, len(one.windows))))
        for one in predictions
    ]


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

    similar = [
        most_similar(parts, method.scan.similar) for parts in zip(*(part.similar for part in candidates), strict=True)
    ]

    def of_window(at: int, window: Window) -> tuple[AlignedTemplate, ...]:
        best = best_of([part.windows[at] for part in candidates], method.scan.shortlist)
        best = with_similar(best, similar[at]) if similar else best
        aligner = aligners[at] if aligners else method.align.aligner(window, method.scan, bundle)
        matches = method.align.matches(aligner, best.templates.tolist(), library, threads)
        scores = [
            per_column(match.score, match.pairs, len(window.features), int(library.lengths[template]))
            for template, match in matches.items()
        ]
        z_with_geometry = z_scores(np.array(scores)) * method.align.uses_geometry
        z = best.z[np.isin(best.templates, list(matches))]
        return tuple(map(AlignedTemplate, matches, matches.values(), z.tolist(), z_with_geometry.tolist()))

    kept = max(method.scan.shortlist, KEPT)
    order = best_of([one for part in candidates for one in part.windows], kept * len(prediction.windows)).templates
    order = np.array(list(dict.fromkeys(order.tolist()))[:kept], int)
    return Aligned(
        tuple(of_window(*one) for one in enumerate(prediction.windows)), order, tuple(one.templates for one in similar)
    )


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


def _hit(sequence: str, one: AlignedTemplate, library: Library, copies: tuple[int, ...]) -> Hit:
    """With the score of Eq 1, and not yet judged."""
    chain = library.standing_for(one.template, copies)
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

    def of_window(window: Window, own: Sequence[AlignedTemplate]) -> Search:
        sequence = window.features.sequence if len(aligned.windows) > 1 else prediction.query.sequence
        copies = (
            library.copies.of(np.array([one.template for one in own], int), allowed) if grouped else [()] * len(own)
        )
        hits = [_hit(sequence, one, library, others) for one, others in zip(own, copies, strict=True)]
        accuracy: list[Floats] = [np.zeros(len(one.match.pairs)) for one in own]
        if method.probabilities and hits:
            from discover_core.ranking.classifier import Classifier
            from discover_core.ranking.judge import judged_hits, without_strays

            evidence, vectors = (
                _with_evidence(window, own, library, threads),
                [library.features_of(one.template).vectors for one in own],
            )
            hits, accuracy = judged_hits(hits, evidence, vectors, Classifier(bundle.arrays("judge")), searched)
            if method.ranking == "learned":
                hits, accuracy = map(list, zip(*map(without_strays, hits, accuracy), strict=True))
        if method.ranking == "learned":
            hits = [replace(hit, score=hit.probability * hit.expected_tm) for hit in hits]
        order = np.argsort([-hit.score for hit in hits], kind="stable")
        return Search(tuple(hits[at] for at in order), tuple(accuracy[at] for at in order), np.arange(len(sequence)))

    grouped = method.scan.group_copies and len(allowed) > 1
    searched = library.copies.count(allowed) if grouped else len(allowed)
    return Judged(tuple((search,) for search in map(of_window, prediction.windows, aligned.windows)), aligned.similar)


def find_domains(
    prediction: Prediction,
    judged: Judged,
    allowed: Ints,
    library: Library,
    method: Method,
    bundle: Bundle,
    threads: int = 1,
) -> Judged:
    """Cut each window into domains, and search each by itself: `scan`, `align` and `judge` once more."""
    from discover_core.networks.disorder import sequence_disorder
    from discover_core.ranking.domains import SHORTLIST, search_by_domain
    from discover_core.search.sequence import matched_stretches

    shorter = method.scan.model_copy(update={"shortlist": min(SHORTLIST, method.scan.shortlist)})
    context = (
        library,
        method.model_copy(update={"scan": shorter, "align": method.align.for_one_domain()}),
        bundle,
        threads,
    )

    def of_window(
        window: Window, searches: Sequence[Search], similar: Ints
    ) -> tuple[tuple[Search, ...], tuple[Ints, ...]]:
        def search(residues: Ints) -> Search:
            part = window.take(residues)
            stretch = Prediction(replace(prediction.query, sequence=part.features.sequence), (part,))
            aligned = align(stretch, scan([stretch], [allowed], library, shorter, threads), *context)
            return replace(judge(stretch, aligned, allowed, *context).windows[0][0], residues=residues)

        matches = matched_stretches(window.features.sequence, library, similar, len(allowed))
        sequence = window.features.sequence
        disordered = (sequence_disorder(sequence, bundle) > 0.5) | (encode(sequence) == UNKNOWN)
        return search_by_domain(window, searches[0], matches, search, disordered, bundle.arrays("judge"))

    searches, domains = zip(*map(of_window, prediction.windows, judged.windows, judged.similar), strict=True)
    return Judged(searches, judged.similar, domains)


def select(query: Query, judged: Judged, method: Method, top: int, max_templates: int) -> Selection:
    """Put the searches into one order, and pick `top` hits, each domain's hit and the builder's templates."""
    length, learned = len(query.sequence), method.ranking == "learned"
    spans = windows(length) if len(judged.windows) > 1 else [(0, length)]
    placed = [(first, one) for (first, _), searches in zip(spans, judged.windows, strict=True) for one in searches]
    whole = selection.in_order(pooled(placed, query.sequence), learned)
    domains = selection.joined_domains(judged.domains, spans) if method.domains else [np.arange(length)]

    def templates(span: tuple[int, int], searches: Sequence[Search]) -> tuple[BuildTemplate, ...]:
        own = query.sequence[slice(*span)]
        pool = whole if len(spans) == 1 else selection.in_order(pooled(((0, one) for one in searches), own), learned)
        return selection.weighted_templates(pool, max_templates) if learned else selection.uniform_templates(pool)

    hits, with_hits = selection.by_domain(whole, domains, top, learned)
    ranking = tuple((hit.template.name, hit.probability, hit.evalue) for hit in whole.hits)
    return Selection(hits, tuple(map(templates, spans, judged.windows)), ranking, with_hits)


def build(
    prediction: Prediction, chosen: Selection, builder: str, protocol: str, seed: int, bundle: Bundle, threads: int = 1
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

    def of_window(at: int) -> Model:
        restraints = from_templates(parts[at][1], templates[at], parts[at][2], bundle)
        return (modeller if builder == "modeller" else builtin).build(restraints, seed)

    models = list(in_threads(of_window, range(len(parts)), min(threads, len(parts))))
    if len(models) == 1:
        return models[0]
    return joining.join(prediction.query.sequence, models, [first for first, _, _ in parts], seed, bundle)
