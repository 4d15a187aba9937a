"""Counting rotamers and fitting the side-chain energy on all-atom crystal structures.

    python -m discover_core.training.side_chains FOLDER... --unlike PATH... -o rotamers.safetensors

The energy is fitted by pseudo-likelihood: each side chain should be likely among its rotamers while the others stand
at the rotamers nearest to their own.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

import gemmi
import numpy as np
from safetensors.numpy import save_file

from discover_core.alphabet import LETTERS, blosum62, encode
from discover_core.arrays import Bools, Floats, Ints
from discover_core.chemistry import chi_counts
from discover_core.evaluation.side_chains import chi_angles, chi_errors, recovery
from discover_core.formats.fasta import read_records
from discover_core.formats.files import files_under, staged
from discover_core.formats.structure import is_structure_file, read_chains
from discover_core.formats.tables import read_table
from discover_core.kernels.packing import Candidates, Scene, scene_energies
from discover_core.modelling.packing import Backbones, pack
from discover_core.modelling.rotamers import (
    KNOTS,
    SIDE_TYPES,
    TYPES,
    RotamerLibrary,
    backbone_features,
    knots_to_bins,
)
from discover_core.records import Chain
from discover_core.search.exclude import likeness
from discover_core.search.sequence import sequence_match

_WORST_RESOLUTION = 2.8
_COMPARED, _LARGEST_EVALUE = 300, 1e-3
"""A relative has at most this E-value, by Smith-Waterman with BLOSUM62."""
_PLANAR_ENDS = {"D": (180, 30), "E": (180, 45), "F": (180, 30), "Y": (180, 30)}
_PLANAR_ENDS |= {"H": (360, 30), "N": (360, 30), "Q": (360, 60), "W": (360, 30)}
"""The last chi angle of these has no three wells. In degrees: its period, and the width of its bins."""
_LEAST_SHARE = 0.002
_CHI1_STEP = np.radians(12)
_ALIKE = ("RKMEQL", "FYHW", "DN", "SC", "IT", "V", "P", "AGX")
"""Amino acids that share a part of their backbone term. Valine's chi1 is named from the other branch."""
_EPOCHS, _BATCH, _RATE = 12, 4, 0.02
_RIDGE = {"letter": 4.0, "alike": 1.0, "type": 60.0, "element": 10.0}
"""The precision of each group of parameters' Gaussian prior, compared with `--hold-out`."""


def _structure_files(folders: Sequence[Path]) -> Iterator[Path]:
    return (path for folder in folders for path in files_under(folder) if is_structure_file(path))


def held_out(paths: Sequence[Path], split: Path | None) -> list[str]:
    """The sequences in FASTA files and in folders of structures, but for those that `split` lets us train on."""
    rows = read_table(split, ["id", "split"]) if split else []
    free = {row["id"] for row in rows if row["split"] in ("train", "valid")}
    records = (record for path in paths if path.is_file() for record in read_records(path))
    sequences = [sequence for name, sequence in records if name.split()[0] not in free]
    return sequences + [chain.sequence for path in _structure_files(paths) for chain in read_chains(path)]


def unrelated(chains: Sequence[Chain], sequences: Sequence[str]) -> list[Chain]:
    """The chains that match none of these sequences significantly. Only those of most identity are aligned in full."""
    letters, lengths = encode("".join(sequences)), np.array(list(map(len, sequences)))

    def is_related(chain: Chain) -> bool:
        own, likest = encode(chain.sequence), np.argsort(-likeness(chain.sequence, letters, lengths))[:_COMPARED]
        others = (encode(sequences[at]) for at in likest)
        matches = (sequence_match(own, one, blosum62()[own].astype(np.float32).take(one, axis=1)) for one in others)
        return any(match.surprise > np.log(len(sequences) / _LARGEST_EVALUE) for match in matches)

    return [chain for chain in chains if not is_related(chain)]


def crystal_chains(folders: Sequence[Path]) -> list[Chain]:
    """The chains with side chains, without NMR or low-resolution ones, and one of each set of near copies."""
    chains: list[Chain] = []
    seen: set[str] = set()
    for path in _structure_files(folders):
        header = gemmi.read_structure(str(path)) if path.suffix == ".cif" else gemmi.read_pdb(str(path), 72)
        if header.resolution > _WORST_RESOLUTION or "NMR" in dict(header.info).get("_exptl.method", ""):
            continue
        for chain in read_chains(path):
            words = {chain.sequence[at : at + 8] for at in range(len(chain) - 8)}
            if np.isfinite(chain.chi[:, 0]).sum() > 30 and len(words & seen) < 0.2 * len(words):
                chains.append(chain)
                seen |= words
    return chains


def _count(letter: str, chi: Floats) -> tuple[Floats, Floats]:
    """One amino acid's rotamers and their frequencies: the means of well-filled cells, at three values of chi1."""
    period, width = _PLANAR_ENDS.get(letter, (360, 120))
    degrees, widths = np.degrees(chi) % 360, np.full(chi.shape[1], 180 if letter == "P" else 120)
    if letter in _PLANAR_ENDS:
        degrees[:, -1], widths[-1] = (degrees[:, -1] + width / 2) % period - width / 2, width
    cells = (degrees + (letter in _PLANAR_ENDS) * (np.arange(len(widths)) == len(widths) - 1) * width / 2) // widths
    _, cell_of, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    common = np.flatnonzero(counts >= max(2, (0.1 if letter == "P" else _LEAST_SHARE) * len(chi)))
    means = np.zeros((len(common), 4))
    means[:, : chi.shape[1]] = np.radians([np.median(degrees[cell_of == cell], axis=0) for cell in common])
    steps, shares = ([0], [1]) if letter == "P" else ([-1, 0, 1], [0.25, 0.5, 0.25])
    rotamers = (means[:, None] + np.outer(steps, [_CHI1_STEP, 0, 0, 0])).reshape(-1, 4)
    return (rotamers + np.pi) % (2 * np.pi) - np.pi, np.outer(counts[common] / counts[common].sum(), shares).ravel()


def count_rotamers(chains: Sequence[Chain]) -> RotamerLibrary:
    """A library whose fitted terms are still zero."""
    codes, chi = encode("".join(chain.sequence for chain in chains)), np.concatenate([chain.chi for chain in chains])
    letters, rotamers, frequencies = [], [], []
    for code, letter in enumerate(LETTERS):
        own = chi[codes == code, : chi_counts()[code]]
        if own.size:
            angles, shares = _count(letter, own[np.isfinite(own).all(axis=1)])
            letters += [code] * len(angles)
            rotamers.append(angles)
            frequencies.append(shares)
    return RotamerLibrary(
        np.array(letters),
        np.concatenate(rotamers, dtype=np.float32),
        -np.log(np.concatenate(frequencies, dtype=np.float32)),
        np.zeros((len(LETTERS), 3, backbone_features(chains[0].backbone).shape[1]), np.float32),
        np.zeros((len(SIDE_TYPES), len(TYPES), len(KNOTS)), np.float32),
    )


class _Example(NamedTuple):
    """One chain. Its rows are the rotamers of the residues whose side chains are whole."""

    scene: Scene
    candidates: Candidates
    letters: Ints
    features: Floats
    owners: Ints
    rotamers: Ints
    right: Bools
    """(3, rows): right in chi1; right in chi1 and chi2; the nearest of all."""


def _example(chain: Chain, library: RotamerLibrary) -> _Example:
    backbones = Backbones(chain.sequence, chain.backbone)
    needed = chi_counts()[backbones.letters]
    whole = (needed > 0) & (np.isfinite(chain.chi).sum(axis=1) == needed)
    owners, rotamers = backbones.rotamers(library, whole)
    sites = backbones.place(owners, library.sites[rotamers])
    errors = np.nan_to_num(chi_errors(backbones.letters[owners], library.chi[rotamers], chain.chi[owners]))
    first = np.unique(owners, return_index=True)[1]
    nearest = np.lexsort(((errors**2) @ (6, 3, 1.5, 1), owners))[first]
    is_nearest = np.isin(np.arange(len(owners)), nearest)
    right = np.stack([errors[:, 0] < 30, errors[:, :2].max(axis=1) < 35, is_nearest]) | is_nearest
    standing = backbones.place(np.arange(len(chain)), backbones.sites_at(chain.chi, np.zeros(len(chain), bool)))
    standing[owners[nearest]] = sites[nearest]
    scene, candidates = backbones.scene(standing, whole), backbones.candidates(owners, sites)
    return _Example(scene, candidates, backbones.letters, backbone_features(chain.backbone), owners, rotamers, right)


def _gradients(example: _Example, library: RotamerLibrary) -> tuple[Floats, Floats]:
    """Of minus the log probability of the right rotamers, by the library's `backbone` and `contacts`."""
    owners, wells = example.owners, library.wells[example.rotamers]
    energies = scene_energies(example.scene, example.candidates, library.table, np.zeros(0, np.float32))
    by_well = np.einsum("rwf,rf->rw", library.backbone[example.letters], example.features)
    energies = energies + library.rarity[example.rotamers] + by_well[owners, wells]
    _, first, residues = np.unique(owners, return_index=True, return_inverse=True)
    weights = np.exp(np.minimum.reduceat(energies, first)[residues] - energies.astype(float)) + 1e-200
    chances, *targets = (row / np.add.reduceat(row, first)[residues] for row in (weights, *(weights * example.right)))
    slopes = (np.mean(targets, axis=0) - chances).astype(np.float32)
    table, backbone, by_well = np.zeros_like(library.table), np.zeros_like(library.backbone), np.zeros_like(by_well)
    scene_energies(example.scene, example.candidates, table, slopes)
    np.add.at(by_well, (owners, wells), slopes)
    np.add.at(backbone, example.letters, by_well[:, :, None] * example.features[:, None])
    return backbone, table.reshape(len(SIDE_TYPES), len(TYPES), -1) @ knots_to_bins().T


def fit(chains: Sequence[Chain], epochs: int = _EPOCHS) -> RotamerLibrary:
    """Count the rotamers, and fit their energy. Rare amino acids and types lean on what they share with others."""
    import torch

    library = count_rotamers(chains)
    examples, random = [_example(chain, library) for chain in chains], np.random.default_rng(0)
    alike = [next(at for at, group in enumerate(_ALIKE) if letter in group) for letter in LETTERS]
    kinds = [name[0] + " local" * name.endswith("local") for name in TYPES]
    elements, side = torch.tensor([sorted(set(kinds)).index(kind) for kind in kinds]), len(SIDE_TYPES)
    shapes = {"letter": library.backbone.shape, "alike": library.backbone.shape}
    shapes |= {"type": library.contacts.shape, "element": library.contacts.shape}
    parameters = {name: torch.zeros(shape, requires_grad=True) for name, shape in shapes.items()}

    def terms() -> list[torch.Tensor]:
        curves = parameters["type"] + parameters["element"][elements[:side, None], elements]
        mutual = (curves[:, :side] + curves[:, :side].transpose(0, 1)) / 2
        return [parameters["letter"] + parameters["alike"][alike], torch.cat([mutual, curves[:, side:]], dim=1)]

    def with_terms(backbone: torch.Tensor, contacts: torch.Tensor) -> RotamerLibrary:
        return replace(library, backbone=backbone.detach().numpy(), contacts=contacts.detach().numpy())

    order = np.concatenate([random.permutation(len(examples)) for _ in range(epochs)])
    batches = np.array_split(order, len(order) // _BATCH)
    optimiser = torch.optim.Adam(parameters.values(), _RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, len(batches))
    for batch in batches:
        optimiser.zero_grad()
        current = with_terms(*(tensors := terms()))
        gradients = zip(*(_gradients(examples[at], current) for at in batch), strict=True)
        torch.autograd.backward(tensors, [torch.from_numpy(np.sum(parts, axis=0)) for parts in gradients])
        prior = torch.stack([_RIDGE[name] * (values**2).sum() / 2 for name, values in parameters.items()]).sum()
        (prior * len(batch) / len(examples)).backward()
        optimiser.step()
        schedule.step()
    return with_terms(*terms())


def main() -> None:
    """Fit a library and save it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    unlike = "FASTA files and folders of structures, whose relatives are left out"
    parser.add_argument("--unlike", type=Path, nargs="+", required=True, help=unlike)
    parser.add_argument("--split", type=Path, help="a table of id and split, whose train and valid ids are free to use")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--hold-out", action="store_true", help="leave out every fourth chain, and report on those")
    arguments = parser.parse_args()
    found = crystal_chains(arguments.folders)
    chains = unrelated(found, held_out(arguments.unlike, arguments.split))
    held = chains[::4] if arguments.hold_out else []
    library = fit([chain for chain in chains if chain not in held])
    with staged(arguments.out) as draft:
        save_file({field.name: getattr(library, field.name) for field in fields(library)}, draft)
    print(f"{len(chains)} of {len(found)} chains, {sum(map(len, chains)):,} residues, {len(library.chi):,} rotamers")
    if held:
        packed = [pack(Backbones(chain.sequence, chain.backbone), library=library) for chain in held]
        print(recovery(held, [chi_angles(chain.sequence, atoms) for chain, atoms in zip(held, packed, strict=True)]))


if __name__ == "__main__":
    main()
