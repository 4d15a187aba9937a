"""What sets the methods apart, and what must not."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import fasta, table
from safetensors.torch import load_file, save_file

import discover_core
from discover_core import DiscoverError, Options, format_pdb
from discover_core.evaluation.score import threading_tm
from discover_core.library.build import write_library
from discover_core.methods import METHODS, make_method
from discover_core.methods.discover import log_odds
from discover_core.networks import hardware, language_model, predict
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle


@pytest.mark.parametrize(
    ("method", "changes", "cause"),
    [
        ("discover", {"phi": 0}, "unknown setting 'phi'"),
        ("paper", {"prefilter": "off"}, "unknown setting 'prefilter'"),
        ("paper", {"superposition": 0}, "unknown setting 'superposition'"),
        ("treecrf", {"orientation": 0}, "unknown setting 'orientation'"),
        ("discover", {"band": 8}, "unknown setting 'band'"),
        ("discover", {"scan": 8}, "unknown setting 'scan'"),
        ("discover", {"iterations": 2.5}, "iterations: should be a valid integer"),
        ("discover", {"vectors": "other"}, "vectors is one of"),
        ("discover", {"probabilities": "off"}, "needs ranking=z"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(method, changes, cause):
    with pytest.raises(DiscoverError, match=cause):
        Options(method=method, settings=changes)


def test_on_is_the_methods_own_value_and_off_is_none():
    for on, off in (("on", "off"), (True, False), (" Yes", "NO")):
        assert make_method("discover", {"prefilter": on, "domains": on}) == make_method()
        assert make_method("paper", {"secondary": on}).scan.secondary == 0.66
        assert make_method("discover", {"prefilter": on}).scan.is_prefiltered(10**6)
        assert not make_method("discover", {"prefilter": off}).scan.is_prefiltered(10**6)


@pytest.mark.parametrize("name", METHODS)
def test_settings_say_all_there_is_to_a_method(name):
    assert make_method("discover", make_method(name).settings()) == make_method(name)


def test_a_method_can_borrow_anothers_stage():
    mixed = make_method("discover", {"vectors": "profile", "phi": "off"})
    assert (mixed.scan.phi, mixed.scan.psi, mixed.scan.shortlist, mixed.align) == (0, 0.19, 200, make_method().align)


def test_a_templates_probability_does_not_depend_on_the_method(chains, library):
    def confidence(method):
        (result,) = discover_core.thread(
            {"q": chains[0].sequence}, Options(library=library, method=method, model=False, top=30)
        )
        return {hit.template.name: pytest.approx((hit.probability, hit.evalue), rel=1e-5) for hit in result.hits}

    assert (
        confidence("paper")
        == {name: one.expected for name, one in confidence("discover").items()}
        == confidence("treecrf")
    )


def test_paper_owes_the_default_method_only_its_probabilities(discover, chains, library, monkeypatch):
    sequence = chains[3].sequence[:50] + chains[4].sequence[:50]
    options = Options(library=library, method="paper", top=5)
    (judged,) = discover_core.thread({"q": sequence}, options)
    monkeypatch.setattr(log_odds.LogOdds, "__init__", None)
    (alone,) = discover_core.thread({"q": sequence}, replace(options, settings={"probabilities": "off"}))
    assert [(hit.template.name, hit.score, hit.alignment.rows()) for hit in alone.hits] == [
        (hit.template.name, hit.score, hit.alignment.rows()) for hit in judged.hits
    ]
    assert format_pdb(alone.model) == format_pdb(judged.model)
    assert (alone.status, alone.model.templates) == ("not judged", (alone.hits[0].template.name,))
    assert math.isnan(alone.hits[0].probability) and judged.hits[0].probability > 0  # noqa: PT018
    arguments = ("--library", library, "--method", "paper", "--set", "probabilities=off", "--no-model")
    assert discover("thread", fasta("q.fa", q=sequence), "-o", "out", *arguments)[0] == 0
    assert table("out/q/hits.tsv")[0]["probability"] == ""


REMOTE_PAIRS = {"1eaz_A": "5u1m_A", "1jkg_A": "3b8l_C", "1kxg_C": "4ous_A", "2gj3_B": "3f1p_A", "3f08_A": "3tvq_A"}
"""Starter chains of one fold, each pair under 20% identical in its structural alignment."""


def remote_homologues_found(starter, chains, folder, weights):
    """How many of the pairs' templates come first among forty chains, and align to a TM-score over 0.5."""
    known = {chain.name: chain for chain in starter}
    write_library(
        [*chains, *(known[template] for template in REMOTE_PAIRS.values())], folder, Bundle(weights=weights), 1
    )
    options = Options(library=folder, weights=weights, model=False)
    firsts = {
        r.query.name: r.hits[0] for r in discover_core.thread({q: known[q].sequence for q in REMOTE_PAIRS}, options)
    }
    return sum(
        hit.template.name == REMOTE_PAIRS[name] and threading_tm(hit.alignment, hit.template, known[name]) > 0.5
        for name, hit in firsts.items()
    )


def test_the_pairs_are_remote(starter):
    from discover_core.evaluation.tm_align import tm_align

    known = {chain.name: chain for chain in starter}
    for query, template in REMOTE_PAIRS.items():
        alignment, score, _ = tm_align(known[query], known[template])
        assert (alignment.identity < 0.2, score > 0.6) == (True, True)


def test_remote_homologues_are_found_and_only_by_trained_networks(starter, chains, tmp_path):
    assert remote_homologues_found(starter, chains, tmp_path / "trained", SHIPPED_WEIGHTS) == len(REMOTE_PAIRS)
    untrained, random = Path(shutil.copytree(SHIPPED_WEIGHTS, tmp_path / "weights")), torch.Generator().manual_seed(0)
    for file in (untrained / f"{name}.safetensors" for name in ("residue-35M", "pair-35M")):
        arrays = {name: value.clone() for name, value in load_file(file).items()}
        for name in (name for name in arrays if name.endswith("weight")):
            arrays[name] = (
                arrays[name].flatten()[torch.randperm(arrays[name].numel(), generator=random)].view_as(arrays[name])
            )
        save_file(arrays, file)
    assert remote_homologues_found(starter, chains, tmp_path / "untrained", untrained) <= 1


def test_the_language_model_never_sees_more_than_it_was_trained_on(chains, monkeypatch):
    model, seen = language_model.LanguageModel("35M"), []
    sequence, inner = "".join(chain.sequence for chain in chains)[:1100], language_model._joined
    monkeypatch.setattr(language_model, "_joined", lambda parts, spans: seen.extend(parts) or inner(parts, spans))
    whole, (first, last) = model.embed(sequence), seen
    assert max(len(first.states), len(last.states)) <= 1022
    assert torch.equal(whole.states, torch.cat([first.states[:550], last.states[-550:]]))
    assert torch.equal(whole.attention[:400, :700], first.attention[:400])
    assert torch.equal(whole.attention[400:, 400:], last.attention)


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), "ran out of memory"),
        (RuntimeError("no kernel image"), "cannot use"),
    ],
)
def test_a_gpu_that_fails_names_the_way_on(discover, chains, library, monkeypatch, failure, cause):
    load = language_model.LanguageModel._load

    def load_on_cpu_only(self, *arguments):
        if self.device.type == "cuda":
            raise failure
        load(self, *arguments)

    monkeypatch.setattr(hardware.torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(language_model.LanguageModel, "_load", load_on_cpu_only)
    predict._loaded.cache_clear()
    run = ("thread", fasta("q.fa", q=chains[0].sequence[:30]), "-o", "out", "--library", library, "--no-model")
    status, _, messages = discover(*run)
    assert (status, cause in messages, "--device cpu" in messages) == (1, True, True)
    assert discover(*run, "--device", "cpu")[0] == 0
    assert np.isfinite(float(table("out/summary.tsv")[0]["probability"]))
