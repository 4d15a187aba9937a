"""One function for each rule, under the rule's name: load, call one stage, save.

`discover stage NAME` calls them, with an option for each parameter. `targets` is a shard's file, of which a job may
take some `subsets` alone. `settings` are a method's, as `--set` takes them, and `networks` holds the options that
choose the language model and the weights. Other paths are the folders of earlier stages, and `out` is the job's own.
"""

import time
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from discover_core import stages
from discover_core.arrays import Ints
from discover_core.benchmark.layout import Layout
from discover_core.benchmark.store import StageFolder, TargetFailed, for_each, load_all, new_stage
from discover_core.benchmark.targets import all_targets, files_of, labels_in, load_targets, prepare, split_into_shards
from discover_core.errors import DiscoverError
from discover_core.formats.targets import Target
from discover_core.library.index import Library
from discover_core.library.store import Structures
from discover_core.methods import make_method
from discover_core.methods.protocol import Method
from discover_core.networks.bundle import Bundle
from discover_core.options import Options
from discover_core.records.stages import Aligned, Candidates, Excluded, Judged, Prediction, Selection
from discover_core.run import batches, result_of
from discover_core.work import side_by_side

Json = dict[str, Any]


def _serial(needed: bool = True) -> AbstractContextManager[None]:
    """`serial_libraries`, without importing torch for a job that does not use it."""
    if not needed:
        return nullcontext()
    from discover_core.networks.hardware import serial_libraries

    return serial_libraries()


def _earlier(*folders: tuple[Path, type], library: Structures | None = None) -> list[StageFolder[Any]]:
    """Earlier stages' folders, each given with the type of its records."""
    return [StageFolder(folder, kind, library) for folder, kind in folders]


def _context(library: Path, settings: Json, networks: Json) -> tuple[Library, Method, Bundle]:
    """What the stages after `scan` take. Weights that do not load fail the job here, rather than each target later."""
    method, bundle = make_method(changes=settings), Options(**networks).bundle
    for network in ("judge", *method.align.networks):
        bundle.arrays(network)
    return Library(library, bundle), method, bundle


def _ids(sources: Json, rules: Json) -> list[str]:
    """Those of all the run's targets, if the rules have a list that may name them."""
    return list(dict.fromkeys(target.id for target in all_targets(sources))) if rules.get("list") else []


def language_model(networks: Json) -> None:
    """Download ESM-2, unless it is here."""
    Options(**networks).bundle.fetch()


def starter(weights: Path | None, threads: int, out: Path) -> None:
    """Unpack and index the starter library."""
    from discover_core.library.build import write_library
    from discover_core.library.starter import read_archive

    write_library(read_archive(), out, Options(weights=weights or Options.weights).bundle, threads)


def draw(wanted: Json, source: Json, library: Path, downloads: Path, out: Path) -> None:
    """Write a sheet of the targets that the config's `draw` has `wanted`. `source` lists the candidates, if any."""
    from discover_core.benchmark.config import Draw
    from discover_core.benchmark.drawing import draw_sheet

    draw_sheet(Draw(**wanted), source, Structures(library), downloads, out)


def grade(sheet: Path, shares: Json, rules: Json, sources: Json, library: Path, threads: int, out: Path) -> None:
    """Give a drawn sheet its subsets, which get their `shares` of the targets from the easiest to the hardest."""
    from discover_core.benchmark.drawing import grade_sheet

    grade_sheet(
        sheet, shares, rules, _ids({**sources, "": {"targets": sheet}}, rules), Structures(library), threads, out
    )


def targets(sources: Json, shard: int, shards: int, library: Path | None, downloads: Path, out: Path) -> None:
    """Download a shard's natives, and settle its sequences. `sources` lists each benchmark's targets."""
    prepare(split_into_shards(all_targets(sources), shards)[shard], library, downloads, out)


def exclude(
    targets: Path, sources: Json, library: Path, labels: Path | None, rules: Json, threads: int, out: Path
) -> None:
    """Settle which templates each target may use, by the labels and by the `rules` of its benchmark."""
    from discover_core.benchmark.exclusion import BenchmarkExcluder

    shard, structures = load_targets(targets), Structures(library)
    known = labels_in(structures, labels)
    with new_stage(out, Excluded) as saved:
        for name in dict.fromkeys(target.benchmark for target in shard):
            own, its_rules = [target for target in shard if target.benchmark == name], rules.get(name, {})
            excluder = BenchmarkExcluder(own, structures, its_rules, known, _ids(sources, its_rules), threads)
            for_each(own, excluder.excluded, [], saved, threads, timed=False)


def predict(targets: Path, supplied: float, networks: Json, threads: int, out: Path) -> None:
    """Targets with the same sequence and inputs share one prediction."""
    from discover_core.networks.predict import predictor_for
    from discover_core.supplied.files import read_inputs

    bundle, groups = Options(**networks).bundle, defaultdict(list)
    for target in load_targets(targets):
        groups[target.sequence, tuple(target.inputs), target.problem].append(target)

    def work(group: list[Target], _: int) -> None:
        first, start = group[0], time.perf_counter()
        try:
            load_all(first, [])
            inputs = read_inputs({"inputs": list(map(Path, first.inputs))} if first.inputs else {}, first.sequence)
        except DiscoverError as error:
            for target in group:
                saved.save(target.name, None, error=str(error))
            return
        prediction, seconds = stages.predict(first.query, inputs, bundle, supplied), time.perf_counter() - start
        for target in group:
            saved.save(target.name, replace(prediction, query=target.query), seconds)

    with new_stage(out, Prediction) as saved, _serial():
        predictor_for(bundle)("MKVLA")  # So that loading the model counts towards no target's time.
        list(side_by_side(work, list(groups.values()), threads))


def scan(
    targets: Path,
    subsets: list[str],
    library: Path,
    predictions: Path,
    excluded: Path,
    settings: Json,
    part: int,
    parts: int,
    networks: Json,
    threads: int,
    out: Path,
) -> None:
    """Over one of so many `parts` of the library, in the batches that the command would make."""
    shard, (index, method, _) = load_targets(targets, subsets), _context(library, settings, networks)
    earlier = _earlier((predictions, Prediction), (excluded, Excluded))

    def work(span: slice, own_threads: int) -> None:
        ready: dict[str, tuple[Prediction, Ints, float]] = {}
        for target in shard[span]:
            try:
                (prediction, left_out), seconds = load_all(target, earlier)
                ready[target.name] = prediction, left_out.allowed, seconds
            except TargetFailed as error:
                saved.save(target.name, None, error=str(error))
        start, queries, allowed = time.perf_counter(), [x[0] for x in ready.values()], [x[1] for x in ready.values()]
        found = stages.scan(queries, allowed, index, method.scan, own_threads, (part, parts))
        for (name, (_, _, seconds)), candidates in zip(ready.items(), found, strict=True):
            saved.save(name, candidates, seconds + (time.perf_counter() - start) / len(ready))

    with new_stage(out, Candidates) as saved, _serial():
        list(side_by_side(work, batches([len(t.sequence) for t in shard], method.scan, len(index), threads), threads))


def align(
    targets: Path,
    subsets: list[str],
    library: Path,
    predictions: Path,
    candidates: list[Path],
    settings: Json,
    networks: Json,
    threads: int,
    out: Path,
) -> None:
    """There is a folder of `candidates` for each part of the library."""
    context = _context(library, settings, networks)

    def work(_: Target, own_threads: int, prediction: Prediction, *found: Candidates) -> Aligned:
        return stages.align(prediction, found, *context, own_threads)

    earlier = _earlier((predictions, Prediction), *((folder, Candidates) for folder in candidates))
    with new_stage(out, Aligned) as saved, _serial():
        for_each(load_targets(targets, subsets), work, earlier, saved, threads)


def judge(
    targets: Path,
    subsets: list[str],
    library: Path,
    predictions: Path,
    excluded: Path,
    aligned: Path,
    settings: Json,
    networks: Json,
    threads: int,
    out: Path,
) -> None:
    """Of our alignments or of another program's."""
    index, method, bundle = _context(library, settings, networks)

    def work(_: Target, own_threads: int, prediction: Prediction, left_out: Excluded, found: Aligned) -> Judged:
        return stages.judge(prediction, found, left_out.allowed, index, method, bundle, own_threads)

    earlier = _earlier((predictions, Prediction), (excluded, Excluded), (aligned, Aligned))
    with new_stage(out, Judged) as saved, _serial(method.probabilities):
        for_each(load_targets(targets, subsets), work, earlier, saved, threads)


def find_domains(
    targets: Path,
    subsets: list[str],
    library: Path,
    predictions: Path,
    excluded: Path,
    judged: Path,
    settings: Json,
    networks: Json,
    threads: int,
    out: Path,
) -> None:
    """Only for a method with `domains` on."""
    index, method, bundle = _context(library, settings, networks)

    def work(_: Target, own_threads: int, prediction: Prediction, left_out: Excluded, found: Judged) -> Judged:
        return stages.find_domains(prediction, found, left_out.allowed, index, method, bundle, own_threads)

    earlier = _earlier((predictions, Prediction), (excluded, Excluded), (judged, Judged), library=index)
    with new_stage(out, Judged) as saved, _serial():
        for_each(load_targets(targets, subsets), work, earlier, saved, threads)


def select(
    targets: Path, subsets: list[str], library: Path, judged: Path, settings: Json, max_templates: int, out: Path
) -> None:
    """As many hits as the command reports by default."""
    method, earlier = make_method(changes=settings), [StageFolder(judged, Judged, Structures(library))]

    def work(target: Target, _: int, found: Judged) -> Selection:
        return stages.select(target.query, found, method, Options.top, max_templates)

    with new_stage(out, Selection) as saved:
        for_each(load_targets(targets, subsets), work, earlier, saved, 1)


def build(
    targets: Path,
    subsets: list[str],
    library: Path,
    predictions: Path,
    selection: Path | None,
    settings: Json,
    networks: Json,
    threads: int,
    out: Path,
) -> None:
    """Write what `discover thread` would. Here the `settings` are the options `builder`, `protocol` and `seed`.

    Without a `selection`, the models come from the predictions alone.
    """
    from discover_core.benchmark.evaluate import BUILT
    from discover_core.evaluation.soundness import soundness
    from discover_core.formats.files import write_text
    from discover_core.formats.results import DOMAIN_COLUMNS, SUMMARY_COLUMNS, as_cells, domain_row, summary_row
    from discover_core.formats.tables import format_table
    from discover_core.modelling.modeller import check_installed
    from discover_core.report.folder import DOMAINS, SUMMARY, folder_names, result_files

    options, shard = Options(**settings, **networks), [one for one in load_targets(targets, subsets) if one.modelled]
    folders, rows = folder_names([target.name for target in shard]), dict[str, Json]()
    domains: dict[str, list[Json]] = {name: [] for name in folders}
    if options.builder == "modeller":
        check_installed()

    def work(target: Target, _: int, prediction: Prediction, chosen: Selection | None = None) -> Json:
        result, folder = result_of(prediction, chosen or Selection((), ()), options), folders[target.name]
        for name, text in result_files(result).items():
            write_text(saved.folder / folder / name, text)
        rows[target.name] = summary_row(result, folder)
        domains[target.name] = [as_cells(domain_row(target.name, domain)) for domain in result.domains]
        if not result.model:
            raise DiscoverError(result.error or "no model")
        return {"folder": folder, "nf": result.depth} | soundness(result.model)._asdict()

    earlier = _earlier((predictions, Prediction))
    earlier += _earlier((selection, Selection), library=Structures(library)) if selection else []
    with new_stage(out, dict) as saved, _serial():
        for_each(shard, work, earlier, StageFolder(saved.folder / BUILT, dict), threads)
        write_text(saved.folder / SUMMARY, format_table(SUMMARY_COLUMNS, (rows[n] for n in folders if n in rows)))
        write_text(saved.folder / DOMAINS, format_table(DOMAIN_COLUMNS, (row for n in folders for row in domains[n])))


def database(program: str, library: Path, profiles: Path | None, matched: int, networks: Json, out: Path) -> None:
    """Write the library in another program's form. So many targets have `matched` a file of the `profiles`."""
    from discover_core.benchmark.baselines import make_database
    from discover_core.supplied.files import files_by_query

    if profiles and not matched and not files_by_query(profiles, list(Structures(library).names)):
        raise DiscoverError(
            f"the config's `profiles`, {profiles}, has no file that is named after a target or template"
        )
    make_database(program, library, Options(**networks).bundle, profiles, out)


def baseline(
    targets: Path,
    subsets: list[str],
    library: Path,
    predictions: Path | None,
    excluded: Path,
    program: str,
    sources: list[Path],
    shortlist: int,
    profiles: Path | None,
    networks: Json,
    threads: int,
    out: Path,
) -> None:
    """Run another program on its `sources`, or read its alignments from them. Only HHsearch needs `predictions`."""
    from discover_core.benchmark.baselines import Baselines

    shard, index = load_targets(targets, subsets), Library(library, Options(**networks).bundle)
    answer = getattr(Baselines(shard, index, sources, shortlist, profiles, threads), program)()
    seconds = {}

    def work(target: Target, _: int, left_out: Excluded, *prediction: Prediction) -> Aligned:
        found, seconds[target.name] = answer(target, set(left_out.allowed.tolist()), *prediction)
        return found

    earlier = _earlier((excluded, Excluded)) + (_earlier((predictions, Prediction)) if predictions else [])
    with new_stage(out, Aligned) as saved:
        for_each(shard, work, earlier, saved, threads)
        for name, shared in seconds.items():
            found, own = saved.load(name)
            saved.save(name, found, own + shared)


def evaluate(
    targets: Path,
    subsets: list[str],
    library: Path,
    aligned: Path | None,
    selection: Path | None,
    built: Path | None,
    models: Path | None,
    labels: Path | None,
    variant: str,
    threads: int,
    out: Path,
) -> None:
    """Score a variant against the natives. One that is a folder of another program's `models` has nothing else."""
    from discover_core.benchmark.evaluate import Evaluation

    shard, structures = load_targets(targets, subsets), Structures(library)
    theirs = files_of(shard, models) if models else {}
    evaluation = Evaluation(variant, structures, labels_in(structures, labels), aligned, selection, built, theirs)
    with new_stage(out, dict) as saved:
        list(side_by_side(lambda target, _: saved.save(target.name, evaluation.scores(target)), shard, threads))


def tables(scores: list[Path], layout: Json, published: Path, out: Path) -> None:
    """Fails if a variant has no answer for a whole benchmark."""
    from discover_core.benchmark.tables import write_tables

    write_tables(scores, Layout(**layout), published, out)


def figures(scores: list[Path], layout: Json, out: Path) -> None:
    """As `tables`."""
    from discover_core.benchmark.figures import write_figures

    write_figures(scores, Layout(**layout), out)
