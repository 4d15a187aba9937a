"""The search on what users bring, through the API: whole chains, fragments, fusions, repeats, decoys and a proteome.

Every query comes from the test folds or the test chains. `close` needs blastp on the PATH.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from shared import Bench, parser, show

from discover_core import Hit, Result, build_library, thread
from discover_core.benchmark.programs import blast
from discover_core.evaluation.domains import boundary_errors
from discover_core.formats.fasta import read_queries
from discover_core.formats.labels import FAMILY, FOLD
from discover_core.formats.tables import read_table
from discover_core.search.sequence import similar_templates

LINKER = "GGSGGSGGS"


def run(
    bench: Bench, sequences: Mapping[str, str], left_out: Mapping[str, Iterable[str]] | None = None, **options: object
) -> list[Result]:
    """Without models, and without the templates that are `left_out` for each query."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "exclude.txt")
        path.write_text("".join(f"{query}\t{name}\n" for query, names in (left_out or {}).items() for name in names))
        return list(
            thread(sequences, replace(bench.options, model=False, exclude=path if left_out else None, **options))
        )


def test_domains(bench: Bench, count: int, shortest: int, longest: int, seed: int) -> dict[str, str]:
    """Test queries of these lengths, at random."""
    known = dict(zip(bench.library.names, bench.library.sequences(), strict=True))
    names = sorted({name for name, _ in bench.queries if shortest <= len(known[name]) <= longest})
    return {name: known[name] for name in np.random.default_rng(seed).permutation(names)[:count].tolist()}


def relatives(bench: Bench, name: str, level: int) -> list[str]:
    """The templates that share this level of SCOPe with a domain, or a deeper one."""
    return [bench.library.names[at] for at in np.flatnonzero(bench.shared_levels(name, bench.library.names) >= level)]


def found(result: Result, first: int, last: int, right: Callable[[Hit], bool]) -> bool:
    """Whether a confident hit that is `right` aligns half of these residues."""
    inside = (
        np.isin(hit.alignment.pairs[:, 0], range(first, last)).sum()
        for hit in result.hits
        if hit.confident and right(hit)
    )
    return any(2 * count >= last - first for count in inside)


def fragments(bench: Bench) -> None:
    """Forty residues from the middle of a template."""
    parts = {name: one[len(one) // 2 - 20 :][:40] for name, one in test_domains(bench, 30, 80, 400, 1).items()}
    show("exact fragments", queries=len(parts), ok=sum(result.status == "ok" for result in run(bench, parts)))


def fusions(bench: Bench) -> None:
    """Three domains joined by linkers: with their own structures in the library, and without their families."""
    domains = test_domains(bench, 72, 50, 160, 2)
    triples = {f"fusion{at}": list(domains)[at::24] for at in range(24)}
    joined = {name: LINKER.join(domains[part] for part in parts) for name, parts in triples.items()}
    families = {name: relatives(bench, name, FAMILY) for name in domains}

    def count(results: Sequence[Result], parts: Callable[[str], list[str]]) -> int:
        return sum(
            found(
                result,
                first,
                first + len(domains[name]),
                lambda hit, name=name: bench.shared_levels(name, [hit.template.name])[0] >= FOLD,
            )
            for result in results
            for name in parts(result.query.name)
            for first in [result.query.sequence.index(domains[name])]
        )

    without = {name: [one for part in parts for one in families[part]] for name, parts in triples.items()}
    show(
        "fusions",
        domains=len(domains),
        with_own_structures=count(run(bench, joined), triples.__getitem__),
        without_families=count(run(bench, joined, without), triples.__getitem__),
        alone_without_families=count(run(bench, domains, families), lambda name: [name]),
    )


def repeats(bench: Bench) -> None:
    """Four exact copies of a small domain."""
    units = test_domains(bench, 8, 40, 90, 3)
    results = run(bench, {name: 4 * unit for name, unit in units.items()})
    copies = [
        found(result, at * len(unit), (at + 1) * len(unit), lambda hit, name=name: hit.template.name == name)
        for result, (name, unit) in zip(results, units.items(), strict=True)
        for at in range(4)
    ]
    show(
        "tandem repeats",
        copies=len(copies),
        found=sum(copies),
        four_domains=sum(len(one.domains) == 4 for one in results),
    )


def absent(bench: Bench) -> None:
    """The query's whole fold is left out."""
    queries = test_domains(bench, 100, 0, 1000, 4)
    results = run(bench, queries, {name: relatives(bench, name, FOLD) for name in queries})
    labels = {one.query.name: label for one in results for domain in one.domains if (label := domain.label)}
    mistaken = Counter(
        f"{'.'.join(bench.labels[name].sccs[:FOLD])} as {label.rsplit('.', 2)[0]}" for name, label in labels.items()
    )
    ok = sum(result.status == "ok" for result in results)
    show("fold absent", queries=len(results), ok=ok, named=len(labels), mistaken=mistaken)


def decoys(bench: Bench) -> None:
    """Shuffles of the test folds' cysteine-rich domains, and DNA with enough other letters to pass as protein."""
    random, known = np.random.default_rng(5), zip(bench.library.names, bench.library.sequences(), strict=True)
    rich = [one for name, one in known if bench.labels[name].split == "test" and one.count("C") > 0.08 * len(one)]
    shuffles = {f"s{at}": "".join(random.permutation(list(rich[at % len(rich)]))) for at in range(40)}
    bases = {f"n{at}": "".join(random.choice(list("ACGT" * 6 + "NRYKMSWEL"), 40 + 3 * at)) for at in range(20)}
    for kind, queries in (("cysteine-rich shuffles", shuffles), ("ambiguous nucleotides", bases)):
        statuses = [result.status for result in run(bench, queries)]
        show(kind, queries=len(statuses), refused=statuses.count("error"), ok=statuses.count("ok"))


def test_chains(bench: Bench) -> dict[str, dict[str, str]]:
    """The split table's rows of the test chains of up to 500 residues, one for each cluster, at random."""
    rows = read_table(bench.data / "labels" / "chains_split.tsv", ["id", "split", "cluster"])
    short = [
        row for row in rows if row["split"] == "test" and bench.library.lengths[bench.library.places[row["id"]]] <= 500
    ]
    clusters = {short[at]["cluster"]: short[at] for at in np.random.default_rng(6).permutation(len(short))}
    return {row["id"]: row for row in clusters.values()}


def close(bench: Bench) -> None:
    """Chains of the library as their own queries, and every template that blastp finds for them at E < 1e-10."""
    library, names = bench.library, list(test_chains(bench))[-40:]
    sequences = {name: library.sequence(library.places[name]) for name in names}
    results, verdicts = run(bench, sequences, top=1000, settings={"shortlist": 200}), defaultdict[str, int](int)
    for query, template in {match[:2] for match in blast(sequences.values(), list(library.sequences()), 1e-10, 1)}:
        name, sequence = library.names[template], results[query].query.sequence
        own = [hit for hit in results[query].hits if name in (hit.template.name, *hit.template.copies)]
        behind = template in similar_templates(sequence, library, np.array([template]), len(library))[0]
        verdicts[
            "confident"
            if any(hit.confident for hit in own)
            else "doubtful"
            if own
            else "behind_40_closer"
            if behind
            else "lost"
        ] += 1
    first = sum(one.hits[0].confident and one.hits[0].alignment.identity > 0.95 for one in results)
    show("own structure", queries=len(results), first_and_confident=first, blastp=verdicts)


def domains(bench: Bench) -> None:
    """Complete test chains, half of them of several domains, without their own 30% cluster."""
    library, chains, truth = bench.library, test_chains(bench), defaultdict(list)
    for row in read_table(bench.data / "labels" / "cath_domains.tsv", ["chain", "segments", "complete"]):
        if row["complete"] == "1" and row["chain"] in chains:
            segments = (map(int, segment.split("-")) for segment in row["segments"].split(","))
            truth[row["chain"]].append(np.concatenate([np.arange(first - 1, last) for first, last in segments]))
    names = [
        name for flag in (False, True) for name in [n for n in chains if truth[n] and (len(truth[n]) > 1) == flag][:40]
    ]
    members = defaultdict(list)
    for row in read_table(bench.data / "labels" / "chains_split.tsv", ["id", "cluster"]):
        members[row["cluster"]].append(row["id"])
    sequences = {name: library.sequence(library.places[name]) for name in names}
    results = run(bench, sequences, {name: members[chains[name]["cluster"]] for name in names})
    both = [([domain.residues for domain in result.domains], truth[result.query.name]) for result in results]
    errors = np.concatenate([boundary_errors(*one) for one in both])
    right = np.array([len(ours) == len(true) for ours, true in both]).reshape(2, -1).mean(axis=1)
    show(
        "domains",
        chains=len(both),
        right_number=right.mean(),
        single=right[0],
        several=right[1],
        boundaries=len(errors),
        within_15=(errors <= 15).mean(),
    )


def proteome(bench: Bench, every: int) -> None:
    """A mycoplasma's Gene3D superfamilies that cath/ has. A contradiction is a name that its assignments all lack."""
    folder, labels = bench.work / "cath", bench.data / "cath" / "labels.tsv"
    if not folder.exists():
        build_library([bench.data / "cath" / "pdb"], folder, bench.options, labels=labels)
    available = {row["label"] for row in read_table(labels, ["label"])}
    rows = read_table(bench.data / "proteome" / "assignments.tsv", ["accession", "gene3d"])
    assigned = {row["accession"]: set(row["gene3d"].split(",")) for row in rows if row["gene3d"]}
    queries = read_queries(bench.data / "proteome" / "proteome.fasta")
    chosen = [
        (key, one.sequence) for one in queries for key in assigned if key in one.name and assigned[key] & available
    ]
    wanted = named = contradictions = 0
    for result in run(bench, dict(chosen[::every]), library=folder):
        ours, theirs = {domain.label for domain in result.domains} - {""}, assigned[result.query.name]
        wanted, named = wanted + len(theirs & available), named + len(theirs & ours)
        contradictions += bool(ours) and not ours & theirs
    show(
        "proteome",
        proteins=len(chosen[::every]),
        superfamilies=wanted,
        named=named,
        contradicted_proteins=contradictions,
    )


if __name__ == "__main__":
    tests = {test.__name__: test for test in (fragments, fusions, repeats, absent, decoys, close, domains, proteome)}
    command = parser(__doc__)
    command.add_argument("--tests", nargs="+", choices=tests, default=list(tests))
    command.add_argument("--every", type=int, default=1, help="take every so many proteins of the proteome")
    arguments = command.parse_args()
    for test in map(tests.get, arguments.tests):
        test(
            Bench(arguments, "chains" if test in (close, domains) else "scope40"),
            *[arguments.every] * (test is proteome),
        )
