"""A whole structure file as molecules: its protein chains and ligands, and the assemblies that its operators make."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import gemmi
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from discover_core.arrays import Bools, Floats, Ints
from discover_core.errors import DiscoverError
from discover_core.formats.files import plain_suffix, read_bytes
from discover_core.formats.header import LONGEST_PEPTIDE, polymer_kind
from discover_core.formats.residues import SHORTEST_QUERY
from discover_core.formats.structure import chains_named, parse_file, parse_structure
from discover_core.records import Chain
from discover_core.records.model import Atoms

_LONGEST_BOND = 3.4
_WATER_NAMES = ("SOL", "TIP", "TIP3")
_Listed = tuple[str, gemmi.Residue]
"""A residue, with the id of the chain that lists it."""


@dataclass(frozen=True, eq=False)
class Part:
    """A protein chain or a ligand, as the file has it or as an operator has moved it."""

    name: str
    label: str
    """A chain's id, or a ligand's chain id and number."""
    deposited: Atoms
    listed_as: tuple[str, str]
    """The two ids by which an assembly may name it: the author's chain id, and an mmCIF file's own."""
    chain: Chain | None = None
    """None for a ligand. Its coordinates are those of the file."""
    polymer: str = ""
    operator: str = ""
    """Empty where the part has not moved."""
    rotation: Floats = field(default_factory=lambda: np.eye(3))
    shift: Floats = field(default_factory=lambda: np.zeros(3))

    @property
    def origin(self) -> str:
        """The label, with any operator."""
        return f"{self.label}#{self.operator}" if self.operator else self.label

    def move(self, points: Floats) -> Floats:
        """Points of the file, carried along to this copy."""
        return points @ self.rotation + self.shift

    @cached_property
    def atoms(self) -> Atoms:
        """Its atoms where this copy lies."""
        return self.deposited._replace(points=self.move(self.deposited.points))


def bond_kinds(first: Sequence[str], second: Sequence[str], distances: Floats) -> tuple[Bools, Bools]:
    """Whether each pair of atoms, given by their elements, is covalently bound, and whether one coordinates a metal."""
    kinds = {name: gemmi.Element(name) for name in {*first, *second}}
    ends = np.array(
        [[(kinds[n].covalent_r, kinds[n].is_metal, n in ("N", "O", "S", "Se")) for n in one] for one in (first, second)]
    )
    radii, metals, donors = ends.reshape(2, -1, 3).sum(axis=0).T
    covalent = (metals == 0) & (distances < radii + 0.4) & (distances > 1.0)
    return covalent, (metals == 1) & (donors == 1) & (distances < np.clip(radii + 0.6, 2.8, _LONGEST_BOND))


def bonds_within(atoms: Atoms) -> Ints:
    """(n, 2): the covalently bound atoms of different residues."""
    pairs = KDTree(atoms.points).query_pairs(2.5, output_type="ndarray")
    a, b = pairs[atoms.residues[pairs[:, 0]] != atoms.residues[pairs[:, 1]]].T
    distances = np.linalg.norm(atoms.points[a] - atoms.points[b], axis=1)
    covalent = bond_kinds([atoms.elements[n] for n in a], [atoms.elements[n] for n in b], distances)[0]
    return np.unique(np.column_stack([a, b])[covalent], axis=0)


def _heavy_atoms(residue: gemmi.Residue) -> list[gemmi.Atom]:
    """Of the first-listed conformer."""
    first = next((atom.altloc for atom in residue if atom.has_altloc()), "\0")
    found: dict[str, gemmi.Atom] = {}
    for atom in residue:
        if not atom.is_hydrogen() and atom.altloc in ("\0", first):
            found.setdefault(atom.name, atom)
    return list(found.values())


def _atoms(residues: Sequence[_Listed]) -> Atoms:
    atoms = [(at, atom) for at, (_, residue) in enumerate(residues) for atom in _heavy_atoms(residue)]
    return Atoms(
        np.array([atom.pos.tolist() for _, atom in atoms]).reshape(-1, 3),
        tuple(atom.name for _, atom in atoms),
        tuple(atom.element.name for _, atom in atoms),
        np.array([at for at, _ in atoms], int),
        tuple(residue.name for _, residue in residues),
    )


def _ligand(residues: Sequence[_Listed]) -> Part:
    (chain_id, first), names = residues[0], [residue.name for _, residue in residues]
    polymer, label = polymer_kind(names), f"{chain_id} {first.seqid}".strip()
    return Part(polymer or "-".join(names), label, _atoms(residues), (chain_id, first.subchain), polymer=polymer)


def _is_ligand(residue: gemmi.Residue) -> bool:
    """Not water, and not the stray atoms of an amino acid."""
    kind = gemmi.find_tabulated_residue(residue.name)
    is_stray = kind.is_amino_acid() and kind.is_standard() and not residue.find_atom("CA", "*")
    return bool(_heavy_atoms(residue)) and not (residue.is_water() or residue.name in _WATER_NAMES or is_stray)


def _ligands(residues: Sequence[_Listed]) -> list[Part]:
    """Residues that are covalently bound to each other make one ligand, unless they are alternatives."""
    atoms = _atoms(residues)
    pairs = atoms.residues[bonds_within(atoms)]
    altlocs = np.array([min(ord(atom.altloc) for atom in residue) for _, residue in residues], int)[pairs]
    pairs = pairs[(altlocs.min(axis=1) == 0) | (altlocs[:, 0] == altlocs[:, 1])]
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(residues), len(residues)))
    count, groups = sparse.csgraph.connected_components(graph, directed=False)
    return [_ligand([residues[at] for at in np.flatnonzero(groups == group).tolist()]) for group in range(count)]


def _models_as_assembly(data: bytes, path: Path) -> gemmi.Assembly | None:
    """A `.pdb1` file holds an assembly's copies as models. Each gives the operator that lays the first on it."""
    models = [parse_structure(text, path)[0] for text in data.split(b"\nMODEL ")[1:]]
    traces = [[one.atom.pos for one in model.all() if one.atom.name == "CA"] for model in models]
    if len(models) < 2:
        return None
    if len(set(map(len, traces))) > 1:
        raise DiscoverError(f"{path}: its models are not copies of one another. Use the entry's own file, or its id.")
    assembly, generator = gemmi.Assembly("1"), gemmi.Assembly.Gen()
    generator.chains = [chain.name for chain in models[0]]
    for trace in traces:
        operator = gemmi.Assembly.Operator()
        operator.transform = gemmi.superpose_positions(trace, traces[0]).transform
        generator.operators.append(operator)
    assembly.generators.append(generator)
    return assembly


class Entry:
    """The first model of a structure file, and the chain that was named with it, if any.

    A short chain beside a longer one is a ligand, unless it was named. Without `peptides_are_ligands`, only one that
    is too short to build on is.
    """

    def __init__(self, path: Path, chain_id: str | None = None, peptides_are_ligands: bool = True) -> None:
        data = read_bytes(path)
        self.path, self._structure, chains = path, parse_structure(data, path), parse_file(data, path).chains
        self.named = None if chain_id is None else next(iter(chains_named(chains, chain_id)), None)
        if chain_id is not None and not self.named:
            has = ", ".join(repr(chain.chain_id) for chain in chains)
            raise DiscoverError(f"{path}: no protein chain {chain_id!r}; it has {has}")
        if plain_suffix(path) == ".pdb1" and (copies := _models_as_assembly(data, path)):
            self._structure.assemblies.clear()
            self._structure.assemblies.append(copies)
        shortest = LONGEST_PEPTIDE + 1 if peptides_are_ligands else SHORTEST_QUERY
        self.chains = [chain for chain in chains if len(chain) >= shortest or chain is self.named] or chains

    @cached_property
    def parts(self) -> list[Part]:
        """One for each of `chains`, and then the ligands. A chain finds its residues by their CA atoms."""
        listed = [(part.name, residue) for part in self._structure[0] for residue in part]
        alphas = [(at, atom.pos.tolist()) for at, (_, one) in enumerate(listed) for atom in one if atom.name == "CA"]
        tree, owners = KDTree([point for _, point in alphas]), np.array([at for at, _ in alphas])
        proteins = []
        for chain in self.chains:
            own = [listed[at] for at in owners[tree.query(chain.trace)[1]]]
            proteins.append(Part(chain.name, chain.chain_id, _atoms(own), (own[0][0], own[0][1].subchain), chain))
        traces = KDTree(np.concatenate([chain.trace for chain in self.chains]))
        in_protein = set(owners[traces.query(tree.data)[0] < 1].tolist())  # Alternative residues too.
        others = [one for at, one in enumerate(listed) if at not in in_protein and _is_ligand(one[1])]
        return proteins + (_ligands(others) if others else [])

    @cached_property
    def _listed_as(self) -> list[tuple[str, str]]:
        """A ligand that no assembly names, as old files leave them, goes with the nearest chain."""
        generators = [one for assembly in self._structure.assemblies for one in assembly.generators]
        proteins, names = self.parts[: len(self.chains)], []
        for part in self.parts:
            if not part.chain and not any(_names(generator, part.listed_as) for generator in generators):
                centre = part.deposited.points.mean(axis=0)
                part = min(proteins, key=lambda one: np.linalg.norm(one.deposited.points - centre, axis=1).min())
            names.append(part.listed_as)
        return names

    def assembly(self, name: str = "", holding: Chain | None = None) -> tuple[str, list[Part]]:
        """The name and the parts of the assembly asked for, or else of the first, that holds this chain.

        Where there is none, the name is empty and the parts are the file's own.
        """
        defined = [assembly.name for assembly in self._structure.assemblies]
        if name and name not in defined:
            raise DiscoverError(f"{self.path}: no assembly {name!r}; it has {', '.join(defined) or 'none'}")
        for assembly in self._structure.assemblies:
            parts = self._generated(assembly) if name in ("", assembly.name) else []
            if any(part.chain and holding in (None, part.chain) for part in parts):
                return assembly.name, parts
        if name:
            raise DiscoverError(
                f"{self.path}: assembly {name} does not hold {f'chain {holding.chain_id}' if holding else 'a protein'}"
            )
        return "", self.parts

    def _generated(self, assembly: gemmi.Assembly) -> list[Part]:
        copies: dict[tuple[int, bytes], Part] = {}
        for generator in assembly.generators:
            named = [at for at, ids in enumerate(self._listed_as) if _names(generator, ids)]
            for number, operator in enumerate(generator.operators, 1):
                rotation, shift = np.array(operator.transform.mat).T, np.array(operator.transform.vec.tolist())
                if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) or np.linalg.det(rotation) < 0:
                    raise DiscoverError(f"{self.path}: operator {number} of assembly {assembly.name} is no rotation")
                moves = not (np.allclose(rotation, np.eye(3), atol=1e-3) and np.allclose(shift, 0, atol=1e-2))
                moved = {"operator": (operator.name or str(number)) * moves, "rotation": rotation, "shift": shift}
                for at in named:
                    key = (at, (np.r_[rotation.ravel(), shift].round(2) + 0).tobytes())
                    copies.setdefault(key, replace(self.parts[at], **moved))  # type: ignore[arg-type]
        return list(copies.values())


def _names(generator: gemmi.Assembly.Gen, ids: tuple[str, str]) -> bool:
    return ids[0] in generator.chains or ids[1] in generator.subchains
