"""Models with their template's assembly and ligands, checked from the written files by gemmi, Biopython and mkdssp.

Each entry is the template for its own sequences, half of whose residues are mutated, none of them beside a ligand.
Real relatives are then modelled on one another.
"""

import argparse
import subprocess
import time
from itertools import permutations
from pathlib import Path

import gemmi
import numpy as np
from Bio.PDB import MMCIFParser, PDBParser
from scipy.spatial import KDTree
from shared import show

import discover_core as dc
from discover_core.additives import ADDITIVES
from discover_core.alphabet import AMINO_ACIDS, blosum62, encode
from discover_core.evaluation.soundness import soundness
from discover_core.formats.account import account
from discover_core.formats.entry import Entry
from discover_core.formats.files import write_text
from discover_core.formats.structure import parse_structure
from discover_core.kernels.superpose import superpose
from discover_core.modelling.plan import proteins

RELATIVES = (("1hvr.pdb", "4e43.pdb", "1k6p.cif"), ("1tim.pdb", "8tim.pdb"), ("1gbt.cif", "1gdu.pdb", "4zhl.cif"))


def heavy_atoms(structure: gemmi.Structure) -> tuple[list[gemmi.CRA], np.ndarray]:
    """Without water, and their places."""
    atoms = [one for one in structure[0].all() if not one.atom.is_hydrogen() and not one.residue.is_water()]
    return atoms, np.array([one.atom.pos.tolist() for one in atoms])


def first_assembly(path: Path) -> gemmi.Structure:
    """As gemmi itself makes it."""
    structure = parse_structure(path.read_bytes(), path)
    structure.merge_chain_parts()
    structure.remove_alternative_conformations()
    structure.setup_entities()
    structure.transform_to_assembly(structure.assemblies[0].name, gemmi.HowToNameCopiedChain.AddNumber)
    return structure


def sequences(path: Path, random: np.random.Generator | None) -> list[str]:
    """Of each protein in the first assembly. Mutations are drawn by BLOSUM62, and spare sites and sequons."""
    parts, result = Entry(path).assembly()[1], []
    ligands = [part for part in parts if not part.chain and part.name not in ADDITIVES]
    tree = KDTree(np.concatenate([np.zeros((0, 3)), *(part.atoms.points for part in ligands)]))
    for chain, copies in proteins(parts).items():
        letters, spared = list(chain.sequence), set()
        for part in copies[:12]:
            near = part.atoms.residues[tree.query(part.atoms.points)[0] < 4.5]
            spared |= set(np.flatnonzero(np.isin(chain.numbers, part.chain.numbers[near])).tolist())
        spared |= {at + step for at in spared if letters[at] == "N" for step in (1, 2)}
        free = [at for at in range(len(letters)) if at not in spared]
        for at in random.permutation(free)[: (len(letters) + 1) // 2] if random else []:
            weights = 2 ** (blosum62()[encode(letters[at])[0], :20] / 2) * [one != letters[at] for one in AMINO_ACIDS]
            letters[at] = random.choice(list(AMINO_ACIDS), p=weights / weights.sum())
        result.append("".join(letters))
    return result


def protein_chains(structure: gemmi.Structure) -> int:
    """How many have over 15 residues."""
    polymers = [chain.get_polymer() for chain in structure[0]]
    return sum(len(one) > 15 and one.check_polymer_type() == gemmi.PolymerType.PeptideL for one in polymers)


def metal_errors(built: gemmi.Structure, template: gemmi.Structure) -> list[float]:
    """For each atom of an amino acid within 2.8 Å of a metal that was kept, how much its distance has changed."""
    (atoms, points), (known, places), errors = heavy_atoms(built), heavy_atoms(template), []
    for metal in (point for one, point in zip(atoms, points, strict=True) if one.atom.element.is_metal):
        distances = np.linalg.norm(places - metal, axis=1)
        assert known[distances.argmin()].atom.element.is_metal, "the template has no metal here"
        for at in np.flatnonzero(distances < 2.8):
            if known[at].atom.element.name in ("N", "O", "S") and known[at].residue.find_atom("CA", "*"):
                same = points[[one.atom.name == known[at].atom.name for one in atoms]]
                own = same[np.linalg.norm(same - places[at], axis=1).argmin()]
                errors.append(abs(np.linalg.norm(own - metal) - distances[at]))
    return errors


def closest_unbound(built: gemmi.Structure) -> float:
    """The least distance between two chains, or a ligand and another residue, but for residues that the file links."""
    atoms, points = heavy_atoms(built)
    linked = [
        {(end.chain_name, end.res_id.seqid.num) for end in (one.partner1, one.partner2)} for one in built.connections
    ]
    closest = 4.0
    for a, b in KDTree(points).query_pairs(closest):
        residues = {(atoms[at].chain.name, atoms[at].residue.seqid.num) for at in (a, b)}
        if atoms[a].residue.subchain != atoms[b].residue.subchain and residues not in linked:
            closest = min(closest, float(np.linalg.norm(points[a] - points[b])))
    return closest


def is_read(path: Path, atoms: int, residues: int) -> bool:
    """Whether gemmi and Biopython find every atom, and mkdssp every residue of the protein chains."""
    parser = (MMCIFParser if path.suffix == ".cif" else PDBParser)(QUIET=True)
    counts = {
        len(list(parser.get_structure("model", path).get_atoms())),
        gemmi.read_structure(str(path))[0].count_atom_sites(),
    }
    printed = subprocess.run(
        ["mkdssp", "--output-format", "dssp", path], capture_output=True, text=True, check=False
    ).stdout
    return (
        counts == {atoms}
        and sum(line[13] != "!" for line in printed.partition("  #  RES")[2].splitlines()[1:]) >= residues
    )


def spread(model: dc.Model) -> float:
    """The largest CA RMSD between two chains of one sequence. The template's own chains may differ too."""
    traces, worst = {}, 0.0
    for chain in model.chains:
        own = model.atoms[chain.residues, 1].copy()
        rotation, shift = superpose(own, first := traces.setdefault(chain.query, own), np.ones(len(own)))
        worst = max(worst, np.sqrt(((own @ rotation + shift - first) ** 2).sum(axis=1).mean()))
    return worst


def check(name: str, queries: list[str], template: Path, arguments: argparse.Namespace) -> None:
    """Build one model, and print its figures."""
    start, options = time.process_time(), dc.Options(language_model=arguments.language_model, threads=1)
    try:
        model = dc.model(queries, template, options=options, assembly=True, ligands=True)
    except dc.DiscoverError as error:
        return show(name, refused=str(error), seconds=time.process_time() - start)
    seconds, paths = time.process_time() - start, [arguments.work / f"{name}.{ending}" for ending in ("pdb", "cif")]
    write_text(paths[0], dc.format_pdb(model))
    write_text(paths[1], dc.format_mmcif(model))
    write_text(arguments.work / f"{name}.txt", "\n".join(account(model)) + "\n")
    built, known = gemmi.read_structure(str(paths[1])), first_assembly(template)
    errors, (bond, inverted, overlaps) = metal_errors(built, known), soundness(model)
    atoms = np.isfinite(model.atoms[:, :, 0]).sum() + sum(len(one.atoms.names) for one in model.ligands if one.kept)
    return show(
        name,
        chains=(protein_chains(built), protein_chains(known)),
        kept=sum(one.kept for one in model.ligands),
        left=[one.name for one in model.ligands if not one.kept and one.name not in ADDITIVES],
        metal_bonds=len(errors),
        metal_error=max(errors, default=0),
        closest=closest_unbound(built),
        read=all(is_read(path, atoms, len(model.sequence)) for path in paths),
        spread=spread(model),
        sound=(bond, inverted, overlaps),
        residues=len(model.sequence),
        seconds=seconds,
    )


def main() -> None:
    """Print a line for each model."""
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("entries", type=Path, nargs="+", help="whole PDB entries")
    command.add_argument("--work", type=Path, default=Path("results/benchmarks/assemblies"), help="for the models")
    command.add_argument("--language-model", default="650M")
    arguments = command.parse_args()
    for path in arguments.entries:
        check(path.stem, sequences(path, np.random.default_rng(0)), path, arguments)
    by_name = {path.name: path for path in arguments.entries}
    for family in RELATIVES:
        for query, template in permutations([by_name[name] for name in family if name in by_name], 2):
            check(f"{query.stem}-on-{template.stem}", sequences(query, None), template, arguments)


if __name__ == "__main__":
    main()
