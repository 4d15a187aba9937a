"""Putting side chains on a backbone."""

import numpy as np

from discover_core.arrays import Array
from discover_core.chemistry import CB, MOST_ATOMS, residue
from discover_core.geometry import CA
from discover_core.kernels.packing import pack
from discover_core.modelling.molecule import Molecule, frames
from discover_core.modelling.restraints import Restraints


def conserved_chi(restraints: Restraints) -> Array:
    """(L, 4): the templates' chi angles where the residue is the same and the pair is trusted; otherwise NaN."""
    chi = np.full((len(restraints.sequence), 4), np.nan)
    for source in reversed(restraints.sources):
        usable = (
            source.alignment.identical
            & (source.trust > 0.5)
            & np.isfinite(source.chain.chi[source.alignment.pairs[:, 1], 0])
        )
        known = source.on_query(
            np.where(usable[:, None], source.chain.chi[source.alignment.pairs[:, 1]], np.nan), np.nan
        )
        chi = np.where(np.isfinite(known[:, :1]), known, chi)
    return chi


def add_side_chains(molecule: Molecule, atoms: Array, chi: Array, keep: bool) -> Array:
    """(L, 14, 3). Known chi angles are the only choice if `keep`, and otherwise a favoured one."""
    rotamers = {letter: residue(letter).build(residue(letter).rotamers) for letter in set(molecule.sequence)}
    shapes, priors = [], []
    for letter, known in zip(molecule.sequence, chi, strict=True):
        kind = residue(letter)
        shape, prior = rotamers[letter], -0.6 * np.log(kind.frequencies)
        if np.isfinite(known[0]):
            known = known[: kind.rotamers.shape[1]]
            copied = kind.build(np.where(np.isfinite(known), known, kind.rotamers[kind.frequencies.argmax()])[None])
            shape, prior = (copied, np.zeros(1)) if keep else (np.concatenate([copied, shape]), np.r_[-1.5, prior])
        shapes.append(shape)
        priors.append(prior)
    counts = [len(prior) for prior in priors]
    starts, candidates = np.cumsum([0, *counts]), np.zeros((sum(counts), MOST_ATOMS, 3), np.float32)
    for first, shape, frame, origin in zip(starts, shapes, frames(atoms), atoms[:, CA], strict=False):
        candidates[first : first + len(shape), : shape.shape[1]] = shape @ frame + origin
    packed = np.nan_to_num(atoms).astype(np.float32)
    chosen = pack(packed, 0.95 * molecule.radii, starts, candidates, np.concatenate(priors))
    packed[:, CB] = candidates[chosen, CB]
    return packed.astype(float)


def disulphides(sequence: str, atoms: Array) -> Array:
    """(n, 2): cysteines whose CB atoms are close enough to be bridged, each used once, the closest first."""
    free, pairs = {at for at, letter in enumerate(sequence) if letter == "C"}, []
    candidates = sorted(
        (float(np.linalg.norm(atoms[a, CB] - atoms[b, CB])), a, b) for a in free for b in free if b > a + 3
    )
    for distance, a, b in candidates:
        if distance < 4.6 and {a, b} <= free:
            free -= {a, b}
            pairs.append((a, b))
    return np.array(pairs, dtype=int).reshape(-1, 2)
