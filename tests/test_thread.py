import errno
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import synthetic
from conftest import contents, fasta, table

import discover_core
from discover_core import Options, build_library, windows
from discover_core.evaluation.decoys import KINDS, make_decoy
from discover_core.evaluation.score import tm_score
from discover_core.evaluation.soundness import soundness
from discover_core.formats.structure import read_chain
from discover_core.library import starter as starter_library
from discover_core.library.build import write_library
from discover_core.networks import predict
from discover_core.networks.bundle import Bundle
from discover_core.run import Run


@pytest.mark.parametrize("method", ["discover", "paper", "treecrf"])
def test_a_run_is_right_and_the_same_on_any_threads(discover, chains, library, method):
    fasta("q.fa", one=chains[0].sequence, two=chains[1].sequence)
    for threads in (1, 5):
        assert (
            discover(
                "thread", "q.fa", "-o", f"out{threads}", "--library", library, "--method", method, "--threads", threads
            )[0]
            == 0
        )
    assert contents("out1") == contents("out5")
    assert [(r["query"], r["status"], r["template"]) for r in table("out1/summary.tsv")] == [
        ("one", "ok", chains[0].name),
        ("two", "ok", chains[1].name),
    ]
    hits, sequences = table("out1/one/hits.tsv"), {chain.name: chain.sequence for chain in chains}
    assert [int(hit["rank"]) for hit in hits] == list(range(1, 21))
    assert sorted(hits, key=lambda hit: -float(hit["score"])) == hits
    for hit in hits:
        assert len(hit["query_row"]) == len(hit["template_row"])
        assert (hit["query_row"].replace("-", ""), hit["template_row"].replace("-", "")) == (
            chains[0].sequence,
            sequences[hit["template"]],
        )
        if method == "paper":
            assert float(hit["score"]) == pytest.approx(
                float(hit["z_without_geometry"]) + float(hit["z_with_geometry"]), abs=0.002
            )
    for file in ("model.pdb", "model.cif"):
        model = read_chain(f"out1/one/{file}:A")
        assert (model.sequence, model.numbers.tolist()) == (chains[0].sequence, list(range(1, len(model) + 1)))


def test_bad_queries_and_odd_names_do_not_stop_a_batch(discover, chains, library, tmp_path):
    good = chains[0].sequence
    Path("q.fa").write_text(
        f">../up\n{good}\n>dna\nATGGCGTTAACG\n>=cmd|a/b\n{good.lower()}*\n>../up\n{good}\n>x\nXXXXXXXX\n"
    )
    status, _, messages = discover("thread", "q.fa", "-o", "runs/out", "--library", library)
    rows = table("runs/out/summary.tsv")
    assert status == 1
    assert "q.fa: dna: the sequence looks like DNA" in messages
    assert [row["status"] for row in rows] == ["ok", "error", "ok", "error", "no confident hit"]
    assert rows[2]["query"] == "'=cmd|a/b"
    assert (
        contents(f"runs/out/{rows[0]['folder']}")[Path("hits.tsv")]
        == contents(f"runs/out/{rows[2]['folder']}")[Path("hits.tsv")]
    )
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["out"]


@pytest.mark.parametrize("method", ["discover", "paper", "treecrf"])
@pytest.mark.parametrize("count", [1, 2])
def test_tiny_libraries_and_ties(discover, chains, structures, method, count):
    build_library([shutil.copy(structures / f"{chains[0].name}.pdb", f"copy{n}.pdb") for n in range(count)], "lib")
    options = ("--library", "lib", "--method", method, "--set", "group_copies=off")
    assert discover("thread", fasta("q.fa", q=chains[1].sequence), "-o", "out", *options)[0] == 0
    hits = table("out/q/hits.tsv")
    assert [hit["template"] for hit in hits] == ["copy0", "copy1"][:count]
    numbers = ("score", "probability", "evalue", "identity", "z_without_geometry", "z_with_geometry", "expected_tm")
    assert np.isfinite([float(hit[key]) for hit in hits for key in numbers]).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["thread", "missing.fa", "-o", "out"], "missing.fa: No such file"),
        (["thread", "q.fa", "-o", "out", "--library", "."], "not a library"),
        (["thread", "q.fa", "-o", "out", "--max-identity", "30"], "0.3 for 30%"),
        (["thread", "q.fa", "-o", "out", "--set", "distanse=0"], "unknown setting 'distanse'"),
        (["thread", "q.fa", "-o", "out", "--set", "distance=nan"], "distance: should be a finite number"),
        (["align", "q.fa", "q.fa"], "q.fa: no protein chain"),
        (["library", "build", "nowhere", "-o", "out"], "nowhere: no such file"),
        (["library", "build", "q.fa", "-o", "out"], "no usable protein chain"),
    ],
)
def test_errors_name_their_cause_and_write_nothing(discover, tmp_path, arguments, cause):
    fasta("q.fa", q="MKVLAEDFWH")
    status, output, messages = discover(*arguments)
    assert (status, output) == (1, "")
    assert cause in messages
    assert [path.name for path in tmp_path.iterdir()] == ["q.fa"]


def test_align_and_inspect(discover, chains, structures):
    chain, file = chains[0], structures / f"{chains[0].name}.pdb"
    fasta("q.fa", q=chain.sequence[10:])
    assert (
        discover("align", "q.fa", f"{file}:A")[1]
        == f">q\n{'-' * 10}{chain.sequence[10:]}\n>{chain.name}\n{chain.sequence}\n"
    )
    assert discover("inspect", file)[1] == f"chain\tlength\tsequence\nA\t{len(chain)}\t{chain.sequence}\n"
    assert (
        discover("inspect", "q.fa")[1]
        == f"kind\tlength\tsequence\nsequence\t{len(chain) - 10}\t{chain.sequence[10:]}\n"
    )


def test_help_and_inspect_import_nothing_slow():
    code = "import sys, discover_core.cli; print(sorted({'torch', 'numba', 'scipy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_chain_and_its_fragments_align_to_themselves(starter):
    for chain in [chain for chain in starter if len(chain) < 200][::150]:
        for first, last in ((0, len(chain)), (len(chain) // 3, len(chain) // 3 + 25)):
            hit = discover_core.align(chain.sequence[first:last], chain)
            assert hit.alignment.pairs.tolist() == [[j - first, j] for j in range(first, last)], chain.name


def test_homologues_and_domains_are_found(chains, library, tmp_path):
    random, options = np.random.default_rng(0), Options(library=library, model=False)
    mutant = "".join(
        np.where(
            random.random(len(chains[2])) < 0.5,
            list(chains[2].sequence),
            list(synthetic.sequence(random, len(chains[2]))),
        )
    )
    homologue, fusion = discover_core.thread(
        {"mutant": mutant, "fusion": chains[3].sequence + "GSGSG" + chains[4].sequence}, options
    )
    assert homologue.hits[0].template.name == chains[2].name
    assert {hit.template.name for hit in fusion.hits[:2] if hit.confident} == {chains[3].name, chains[4].name}

    parts = chains[:5]
    joined = {field: np.concatenate([getattr(c, field) for c in parts]) for field in ("numbers", "chi")}
    joined |= {field: "".join(getattr(c, field) for c in parts) for field in ("sequence", "insertion_codes")}
    backbone = np.concatenate([c.backbone - c.trace.mean(axis=0) + 40 * n for n, c in enumerate(parts)])
    write_library(
        [*chains[5:], replace(chains[0], name="long", backbone=backbone, **joined)], tmp_path / "lib", Bundle(), 1
    )
    (inside,) = discover_core.thread({"mutant": mutant}, replace(options, library=tmp_path / "lib"))
    assert inside.hits[0].template.name == "long"
    assert inside.hits[0].probability == pytest.approx(homologue.hits[0].probability, abs=0.1)


def test_a_long_query_is_threaded_in_windows(chains, library, monkeypatch):
    for name, value in (("LONGEST_WINDOW", 250), ("_WINDOW", 250), ("_OVERLAP", 120)):
        monkeypatch.setattr(windows, name, value)
    sequence = "GSG".join(chain.sequence for chain in chains[:4])
    (result,) = discover_core.thread({"q": sequence}, Options(library=library))
    assert len(windows.windows(len(sequence))) > 1
    firsts = {hit.domain: hit for hit in reversed(result.hits)}
    assert [firsts[domain].template.name for domain in sorted(firsts)] == [chain.name for chain in chains[:4]]
    for chain in chains[:4]:
        start = sequence.index(chain.sequence)
        assert tm_score(result.model.atoms[start : start + len(chain), 1], chain.trace, len(chain)) > 0.9
    worst_bond, inverted, overlaps = soundness(result.model)
    assert (len(result.model.atoms), worst_bond < 0.1, inverted, overlaps < 10) == (len(sequence), True, 0, True)


@pytest.mark.parametrize("length", [5, 1000, 1001, 1300, 1301, 5000])
def test_windows_hold_every_domain(length):
    spans = windows.windows(length)
    assert (spans[0][0], spans[-1][1], max(last - first for first, last in spans) <= 1000) == (0, length, True)
    assert all(last - first == 300 for (_, last), (first, _) in zip(spans, spans[1:], strict=False))


def test_a_full_disk_and_no_network_are_named(discover, chains, library, monkeypatch):
    run = ("thread", fasta("q.fa", q=chains[0].sequence), "-o", "out", "--library", library, "--no-model")

    def full(path, *_, **__):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    def offline(*_, **__):
        raise ConnectionError("no route to the hub")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", full)
        assert discover(*run)[::2] == (1, f"discover: {Path('out/q/hits.tsv').absolute()}: No space left on device\n")
    assert list(Path("out/q").iterdir()) == []
    predict._loaded.cache_clear()
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    status, _, messages = discover(*run)
    assert (status, "pass it as --language-model" in messages, Path("out/summary.tsv").exists()) == (1, True, False)


def test_two_first_runs_share_one_cache(chains, monkeypatch, tmp_path):
    monkeypatch.setenv("DISCOVER_CACHE", str(tmp_path))
    monkeypatch.setattr(starter_library, "read_archive", lambda: chains[:8])
    with ThreadPoolExecutor(2) as pool:
        (folder,) = set(pool.map(lambda _: starter_library.starter_folder(Bundle(), 1), range(2)))
    assert Run([], Options()).library.names == [chain.name for chain in chains[:8]]
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == [folder]


def test_sequences_without_a_fold_get_no_confident_hit(chains, library):
    random = np.random.default_rng(0)
    decoys = {
        f"{kind} {n}": make_decoy(chain.sequence, kind, random) for kind in KINDS for n, chain in enumerate(chains[:6])
    }
    statuses = {result.status for result in discover_core.thread(decoys, Options(library=library, model=False))}
    assert "no confident hit" in statuses
    assert "ok" not in statuses
