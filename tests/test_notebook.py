"""The API as a notebook uses it, and the options that limit what a run reports."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from Bio.PDB import PDBParser
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from conftest import fasta, table

import discover_core as dc
from discover_core import stages
from discover_core.api.arguments import as_queries
from discover_core.evaluation.tm_align import tm_align
from discover_core.formats.structure import read_chain
from discover_core.networks.predict import TemplateEncoder

ONE, TWO = "MEELKKHLEAWWYFQRHSTN", "AELHKKLEEMGHIVDDNTSH"


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ([ONE, Seq(TWO)], ["query1", "query2"]),
        ((SeqRecord(Seq(text), name) for name, text in (("a", ONE), ("b", TWO))), ["a", "b"]),
        ({"a": Seq(ONE), "b": SeqRecord(Seq(TWO), "other")}, ["a", "b"]),
        (zip("ab", (ONE, TWO), strict=True), ["a", "b"]),
        (pd.Series([ONE, TWO], index=["a", "b"]), ["a", "b"]),
        (f">a one\n{ONE}\n>b\n{TWO}", ["a", "b"]),
        (ONE, ["query"]),
        (SeqRecord(Seq(ONE)), ["query"]),
    ],
)
def test_sequences_as_people_have_them(given, names):
    assert [(query.name, query.sequence) for query in as_queries(given)] == list(zip(names, (ONE, TWO), strict=False))


def test_what_is_no_sequence_is_named():
    assert "not float" in as_queries({"a": float("nan")})[0].problem
    assert "duplicate" in as_queries([("a", ONE), ("a", TWO)])[1].problem
    for given, cause in ((pd.DataFrame({"sequence": [ONE]}), "DataFrame"), ("proteins", "No such file"), (3, "int")):
        with pytest.raises(dc.DiscoverError, match=cause):
            as_queries(given)


def test_a_result_in_a_notebook(chains, library, structures):
    record = SeqRecord(Seq(chains[0].sequence), "q", description="q <b>mine</b>")
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        results = dc.thread([record, "ACGTACGTACGT"], dc.Options(library=library, top=3, settings={"shortlist": 3}))
        result = next(results)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
    failed, hits = next(results), result.hit_table()
    assert isinstance(result, dc.Result)
    assert max(map(len, map(repr, (result, result.hits[0], failed)))) < 200
    assert hits["probability"].tolist() == [hit.probability for hit in result.hits]
    domains = pd.concat([result.domain_table(), failed.domain_table()])
    assert domains[["query", "template"]].to_numpy().tolist() == [["q", chains[0].name]]
    assert len(result.residue_table()) == sum(len(hit.alignment.pairs) for hit in result.hits)
    assert all(text in result._repr_html_() for text in (chains[0].name, "&lt;b&gt;mine"))
    assert "looks like DNA" in failed._repr_html_()

    path = structures / f"{chains[0].name}.pdb"
    Path(model := path.parent.parent / "model.pdb").write_text(dc.format_pdb(result.model))
    for native in (result.hits[0].template, PDBParser(QUIET=True).get_structure("n", path)):
        assert dc.score(result.model, native) == pytest.approx(dc.score(model, path), abs=0.01)


def test_each_sequence_and_structure_of_many_pairs_is_read_once(chains, monkeypatch):
    sequences, calls = [chain.sequence[3:43] for chain in chains[:2]], []
    templates = [replace(chain, backbone=chain.backbone + 1) for chain in chains[:2]]
    for owner, name in ((stages, "predict"), (TemplateEncoder, "__call__")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, real=real, name=name, **k: calls.append(name) or real(*a, **k))
    hits = [[dc.align(Seq(sequence), template) for sequence in sequences] for template in templates]
    together = dc.align(sequences, templates[1])
    assert sorted(calls) == ["__call__"] * 2 + ["predict"] * 2
    assert [hits[at][at].alignment.identity for at in (0, 1)] == [1, 1]
    assert [hit.alignment.rows() for hit in together] == [hit.alignment.rows() for hit in hits[1]]


def test_scores_against_a_homologue_are_tm_aligns(chains, discover, structures):
    chain = chains[0]
    keep = np.r_[4:30, 38 : len(chain)]
    noise = np.random.default_rng(0).normal(0, 0.7, (len(keep), 1, 3))
    relative = replace(chain, sequence="A" * len(keep), backbone=(chain.backbone[keep] + noise)[..., [1, 2, 0]])
    pairs = [(relative, chain), *zip(chains[1:7], chains[2:8], strict=True)]
    ours = np.array([dc.score(first, second, homologue=True).tm_score for first, second in pairs])
    theirs = np.array([tm_align(first, second)[2] for first, second in pairs])
    assert (ours[0], ours.mean()) == pytest.approx((theirs[0], theirs.mean()), abs=0.03)
    files = [structures / f"{one.name}.pdb" for one in chains[1:3]]
    assert "--homologue" in discover("score", *files)[2]
    assert float(discover("score", *files, "--homologue")[1].split()[7]) == pytest.approx(ours[1], abs=0.01)


def test_real_homologues_score_as_with_tm_align(data):
    folder = data / "homstrad"
    pairs = [
        [read_chain(next(folder.rglob(f"{row[side]}.pdb*"))) for side in ("query", "template")]
        for row in table(folder / "pairs.tsv")
    ]
    differences = [dc.score(*pair, homologue=True).tm_score - tm_align(*pair)[2] for pair in pairs]
    assert (len(pairs), np.abs(differences).mean() < 0.005, np.abs(differences).max() < 0.04) == (29, True, True)


def test_limits_on_hits_and_a_quiet_run(discover, chains, library):
    queries = fasta("q.fa", **{"sp|P69905|HBA_HUMAN": chains[0].sequence, "none": "GSGSGSGSPGSGSGSGEGSGSGSGSKGSGS"})
    run = ("thread", queries, "-o", "out", "--library", library, "--no-model", "--set", "shortlist=4", "--quiet")
    assert discover(*run, "--min-probability", 0.9, "--max-evalue", 0.01) == (0, "", "")
    (every,) = dc.thread(chains[0].sequence, dc.Options(library=library, model=False, settings={"shortlist": 4}))
    expected = [hit.template.name for hit in every.hits if hit.probability >= 0.9 and hit.evalue <= 0.01]
    assert [hit["template"] for hit in table("out/P69905/hits.tsv")] == expected
    assert 0 < len(expected) < len(every.hits)
    assert (table("out/none/hits.tsv"), table("out/summary.tsv")[1]["status"]) == ([], "no confident hit")
    assert "--overwrite" in discover(*run)[2]
    assert "0.3 for 30%" in discover(*run, "--min-probability", 90)[2]
