"""Threading, sensitivity, confidence and models on the test folds, from sequence and backbone files alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from shared import EXCLUDED_FROM, SELF, Bench, parser, show

from discover_core import Alignment, Hit, format_pdb
from discover_core.evaluation.decoys import KINDS, make_decoy
from discover_core.evaluation.score import lddt, pair_residues, threading_tm, tm_score
from discover_core.evaluation.soundness import soundness
from discover_core.features.hardware import serial_libraries
from discover_core.features.query import QueryFeatures
from discover_core.formats.files import write_text
from discover_core.formats.labels import FAMILY, FOLD, SUPERFAMILY
from discover_core.formats.structure import read_chain
from discover_core.formats.tables import read_table
from discover_core.geometry import CA, Array
from discover_core.search.stage1 import shortlist
from discover_core.work import each


def search(bench: Bench, features: QueryFeatures, allowed: Array) -> list[Hit]:
    """Both stages."""
    return bench.threader.rank(features, bench.threader.shortlist(features, allowed))


def calibration_error(probabilities: Sequence[float], truth: Sequence[bool]) -> float:
    """The mean gap between probability and outcome, over ten equal bins."""
    gaps = np.bincount(np.minimum(np.multiply(probabilities, 10).astype(int), 9), np.subtract(probabilities, truth))
    return float(np.abs(gaps).sum() / len(truth))


def remote(bench: Bench, models: bool) -> None:
    """The hard and very hard sets. Models are kept in the work folder."""
    builders = {protocol: bench.variant(protocol=protocol) for protocol in ("predicted", "template") if models}

    def one(entry: tuple[str, str]) -> dict[str, list[float]]:
        (name, subset), native = entry, bench.native(entry[0])
        features = bench.features(native.sequence)
        hits = search(bench, features, bench.allowed(name, EXCLUDED_FROM[subset]))
        related, tm = (
            bench.kinship(name, [hit.template.name for hit in hits]) >= FOLD,
            threading_tm(hits[0].alignment, hits[0].template, native),
        )
        row = {"threading_tm": [tm], "fold_first": [related[0]], "fold_in_shortlist": [related.any()]}
        row |= {
            "expected_tm_error": [abs(hits[0].expected_tm - tm)],
            "_p": [hit.probability for hit in hits[:20]],
            "_related": list(related[:20]),
        }
        for protocol, threader in builders.items():
            model = threader.build(features, hits)
            assert model
            write_text(bench.work / "models" / protocol / f"{name}-{subset}.pdb", format_pdb(model))
            row[f"model_tm_{protocol}"] = [tm_score(model.atoms[:, CA], native.trace, len(native))]
            row[f"confidence_error_{protocol}"] = [
                np.abs(model.confidence - 100 * lddt(model.atoms[:, CA], native.trace)[1]).mean()
            ]
            for key, value in soundness(model)._asdict().items():
                row.setdefault(f"_{key}", []).append(value)
        return row

    rows = list(each(one, bench.queries, bench.options.threads, "Remote homologues"))
    for subset in EXCLUDED_FROM:
        chosen = [row for row, (_, own) in zip(rows, bench.queries, strict=True) if own == subset]
        joined = {key: np.concatenate([row[key] for row in chosen]) for key in chosen[0]}
        means = {key: values.mean() for key, values in joined.items() if key[0] != "_"}
        show(
            subset, queries=len(chosen), **means, calibration_error=calibration_error(joined["_p"], joined["_related"])
        )
        if models:
            show(
                f"{subset}, worst model",
                **{key: joined[f"_{key}"].max() for key in ("worst_peptide_bond", "inverted", "overlaps")},
            )


def sensitivity(bench: Bench) -> None:
    """Only the query itself is excluded. Templates past the shortlist keep stage 1's order."""

    def one(name: str) -> tuple[list[float], list[Hit], Array]:
        features, allowed = bench.features(bench.native(name).sequence), bench.allowed(name, SELF)
        everything = shortlist(
            features, bench.library, allowed, replace(bench.threader.settings, shortlist=len(allowed))
        )
        count = bench.threader.settings.shortlist
        hits = bench.threader.rank(
            features, everything._replace(templates=everything.templates[:count], z=everything.z[:count])
        )
        kin = bench.kinship(
            name, [hit.template.name for hit in hits] + [bench.library.names[at] for at in everything.templates[count:]]
        )
        above = kin[: np.argmax(kin < FOLD)]
        shares = [
            (above == level).sum() / (kin == level).sum() if level in kin else np.nan
            for level in (FAMILY, SUPERFAMILY, FOLD)
        ]
        return shares, hits, kin[: len(hits)] >= FOLD

    shares, hits, related = zip(
        *each(one, sorted({name for name, _ in bench.queries}), bench.options.threads, "Sensitivity"), strict=True
    )
    show(
        "sensitivity",
        queries=len(shares),
        **dict(zip(("family", "superfamily", "fold"), np.nanmean(shares, axis=0), strict=True)),
    )
    false = np.array(
        [
            hit.evalue
            for some, truth in zip(hits, related, strict=True)
            for hit, true in zip(some, truth, strict=True)
            if not true
        ]
    )
    error = calibration_error(
        [hit.probability for some in hits for hit in some[:20]], np.concatenate([truth[:20] for truth in related])
    )
    show(
        "confidence",
        calibration_error=error,
        false_hits_per_query={e: (false <= e).sum() / len(hits) for e in (0.01, 0.1, 1)},
    )


def negatives(bench: Bench) -> None:
    """How often the status is `no confident hit` where it should be."""
    names = sorted({name for name, _ in bench.queries})

    def one(at: int) -> dict[str, bool]:
        random, sequence = np.random.default_rng(at), bench.native(names[at]).sequence
        searches = {"fold absent": (bench.features(sequence), bench.allowed(names[at], FOLD))} if at % 2 else {}
        kind = KINDS[at % len(KINDS)]
        decoy = bench.features(make_decoy(sequence[:200], kind, random))
        searches[kind] = decoy, np.arange(len(bench.library))
        searches[f"{kind}, 30 templates"] = decoy, np.sort(random.choice(len(bench.library), 30, replace=False))
        return {key: not any(hit.confident for hit in search(bench, *inputs)[:20]) for key, inputs in searches.items()}

    outcomes = defaultdict(list)
    for row in each(one, range(len(names)), bench.options.threads, "Negatives"):
        for key, value in row.items():
            outcomes[key].append(value)
    show("no confident hit", **{key: f"{sum(values)}/{len(values)}" for key, values in sorted(outcomes.items())})


def homstrad(bench: Bench) -> None:
    """The share of curated residue pairs that the alignment recovers."""
    shares, reliabilities, right = [], [], []
    for row in read_table(bench.data / "homstrad" / "pairs.tsv", ["template", "query_row", "template_row"]):
        curated, chain = (
            Alignment.from_rows(row["query_row"], row["template_row"]),
            read_chain(bench.data / "homstrad" / f"{row['template']}.pdb"),
        )
        observed = dict(pair_residues(curated.template, chain).pairs.tolist())
        partner = {i: observed.get(j) for i, j in curated.pairs.tolist()}
        hit = bench.threader.align(bench.features(curated.query), chain)
        agreed = [partner.get(i) == j for i, j in hit.alignment.pairs.tolist()]
        shares.append(sum(agreed) / len(partner))
        reliabilities += list(hit.reliability)
        right += agreed
    sure = np.array(reliabilities) > 0.8
    show(
        "homstrad",
        pairs=len(shares),
        recovered=np.mean(shares),
        reliability_calibration_error=calibration_error(reliabilities, right),
        right_above_0_8=np.mean(np.array(right)[sure]),
    )


if __name__ == "__main__":
    parts = {
        "threading": lambda b: remote(b, False),
        "models": lambda b: remote(b, True),
        "sensitivity": sensitivity,
        "negatives": negatives,
        "homstrad": homstrad,
    }
    command = parser(__doc__)
    command.add_argument("--method", default="discover")
    command.add_argument("--parts", nargs="+", choices=parts, default=list(parts)[1:])
    arguments = command.parse_args()
    with serial_libraries():
        scope = Bench(arguments, method=arguments.method)
        for part in arguments.parts:
            parts[part](scope)
