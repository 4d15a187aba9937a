"""What earlier versions stored still opens, and an index is never used with other features than its own."""

import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from discover_core import add_to_library
from discover_core.library import index
from discover_core.library.columns import Columns
from discover_core.library.index import INDEX_VERSION, Library
from discover_core.library.packing import pack
from discover_core.library.store import Structures
from discover_core.methods.treecrf.nesting import nested_partners
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle

FROZEN = Path(__file__).parent / "frozen"


@pytest.fixture
def old(tmp_path):
    """Written by commit cbfd961: a labelled template, one with an alignment, a prediction, and a skipped file."""
    return shutil.copytree(FROZEN / "library-format-1", tmp_path / "old")


def assert_whole(library, starter):
    labelled, aligned, predicted = map(library.chain, range(3))
    assert (labelled.label, labelled.description, labelled.released) == ("g.3.1.1", "THE FIRST", date(1998, 10, 14))
    assert (labelled.profile, labelled.couplings, aligned.predicted, predicted.predicted) == (None, None, False, True)
    partners = nested_partners(aligned, np.zeros((21, 21))).tolist()
    nested = [(8, 45), (15, 42), (20, 39), (23, 36), (24, 35), (27, 33)]
    assert [(i, j) for i, j in enumerate(partners) if i < j] == nested
    assert "".join("ACDEFGHIKLMNPQRSTVWY"[at] for at in aligned.profile.argmax(axis=1)) == aligned.sequence
    assert library.skipped[0] == "s/broken.pdb: no protein chain found"
    sources = {chain.name: chain for chain in starter}
    for chain, name, first in ((labelled, "1bhp_A", 0), (aligned, "1guu_A", 0), (predicted, "1nvp_E", 5)):
        source = sources[name]
        assert (chain.sequence, chain.numbers[0], chain.author_numbering) == (source.sequence[first:], first + 1, True)
        np.testing.assert_allclose(chain.backbone, source.backbone[first:], atol=0.01)


def test_format_1_opens_whole_and_can_be_added_to(old, starter, structures, chains):
    stored = {path.name: path.read_bytes() for path in old.iterdir() if path.is_file()}
    assert_whole(Library(old, Bundle()), starter)
    assert stored == {path.name: path.read_bytes() for path in old.iterdir() if path.is_file()}
    add_to_library(old, [structures / f"{chains[0].name}.pdb"])
    library = Library(old, Bundle())
    assert_whole(library, starter)
    assert (library.format, library.chain(3).sequence) == (2, chains[0].sequence)
    assert len(library.features.vectors) == library.lengths.sum()


def test_an_index_is_used_by_its_own_version_alone(old, monkeypatch):
    (stored,) = old.glob("index-*")
    stored = stored.rename(old / f"index-{Bundle().fingerprint('template')}")
    (stored / "vectors.bin").write_bytes(bytes((stored / "vectors.bin").stat().st_size))
    for version in (1, 2):
        monkeypatch.setattr(index, "INDEX_VERSION", version)
        assert Library(old, Bundle()).features.vectors.any() == (version == 2)


def test_a_starter_library_of_format_1_has_no_author_numbering(starter, tmp_path):
    kept = ("names.txt", "notes.txt", "templates.bin")
    Columns(tmp_path).append(((1, {name: files[name] for name in kept}) for files in map(pack, starter)), format=1)
    details = Structures(tmp_path).details(len(starter) - 1)
    assert (details["author_numbering"], details["pdb_entry"]) == (False, starter[-1].name[:4])


def features_under_seeded_weights(old, folder):
    random, shipped = np.random.default_rng(0), load_file(SHIPPED_WEIGHTS / "template.safetensors")
    weights = {
        name: random.normal(values.ndim == 1 and "weight" in name, values.shape[-1] ** -0.5, values.shape)
        for name, values in sorted(shipped.items())
    }
    save_file({name: values.astype(np.float32) for name, values in weights.items()}, folder / "template.safetensors")
    return np.hstack([values.astype(np.int16) for values in Library(old, Bundle(weights=folder)).features])


def test_features_change_only_with_the_index_version(old, tmp_path):
    """If this fails, raise INDEX_VERSION, and save the new features under its name."""
    errors = np.abs(features_under_seeded_weights(old, tmp_path) - np.load(FROZEN / f"index-{INDEX_VERSION}.npy"))
    assert errors.mean(axis=0).max() < 1  # In bytes. Some processors compute in bfloat16.
    assert errors.max() <= 4
