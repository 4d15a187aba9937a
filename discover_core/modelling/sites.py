"""Where the template's molecules touch: which ligands a model can keep, and how well its interfaces are conserved."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import gemmi
import numpy as np
from scipy.spatial import KDTree

from discover_core.additives import ADDITIVES
from discover_core.alphabet import RESIDUE_NAMES, blosum62, encode
from discover_core.arrays import Floats, Ints
from discover_core.chemistry import residue
from discover_core.formats.atoms import FORCE_FIELD_NAMES
from discover_core.formats.entry import Part, bond_kinds
from discover_core.modelling.subunits import Unit

TOUCHING = 4.0
"""Two molecules touch where heavy atoms of theirs are this close, in ångströms."""
MAIN_CHAIN = ("N", "CA", "C", "O")
_LEAST_ALIGNED, _LEAST_CONSERVED = 0.75, 0.6
"""Shares of a site's residues."""
_FEWEST_TOUCHING, _FEWEST_LIGATING = 3, 2
_SAME_PLACE = 1.9
"""Unbound atoms that are closer than this belong to ligands that cannot both be there."""


class Bond(NamedTuple):
    """From an atom of a ligand to an atom of another part."""

    kind: str
    atom: int
    other: Part
    other_atom: int


@dataclass(eq=False)
class Site:
    """A ligand among its neighbours in the template."""

    part: Part
    residues: dict[tuple[Part, int], bool] = field(default_factory=dict)
    """Each protein residue that touches it, and whether with its side chain."""
    bonds: list[Bond] = field(default_factory=list)
    neighbours: set[Part] = field(default_factory=set)
    """The ligands that touch it."""
    overlapping: list[Part] = field(default_factory=list)

    @property
    def protein_bonds(self) -> list[Bond]:
        """Those of its bonds that go to a protein."""
        return [bond for bond in self.bonds if bond.other.chain]


class Verdict(NamedTuple):
    """Whether a ligand is kept, and why."""

    kept: bool
    reason: str


def _contacts(parts: Sequence[Part], among: Sequence[Part]) -> tuple[Ints, Ints, Floats]:
    """The touching atoms of `parts` and `among`: for each side, (n, 2) rows of part and atom, and the distances."""
    trees, places = [], []
    for side in (parts, among):
        trees.append(KDTree(np.concatenate([part.atoms.points for part in side])))
        places.append(
            np.concatenate(
                [np.c_[np.full(len(one.atoms.names), at), : len(one.atoms.names)] for at, one in enumerate(side)]
            )
        )
    found = np.sort(trees[0].sparse_distance_matrix(trees[1], TOUCHING, output_type="ndarray"), order=["i", "j"])
    return places[0][found["i"]], places[1][found["j"]], found["v"]


def nearby(parts: Sequence[Part], others: Sequence[Part]) -> list[Part]:
    """Those of `parts` that may touch the others, by the spheres around them. Their atoms need not be moved for it."""
    tree, spheres, found = KDTree(np.concatenate([one.atoms.points for one in others])), {}, []
    for part in parts:
        points, key = part.deposited.points, id(part.deposited)  # Copies share their deposited atoms.
        if key not in spheres:
            spheres[key] = points.mean(axis=0), np.linalg.norm(points - points.mean(axis=0), axis=1).max()
        if tree.query(part.move(spheres[key][0]))[0] <= spheres[key][1] + TOUCHING:
            found.append(part)
    return found


def find_sites(ligands: Sequence[Part], parts: Sequence[Part]) -> list[Site]:
    """The sites of these ligands among all the parts of their assembly. Bonds are found by their lengths."""
    if not ligands:
        return []
    sites, among = [Site(part) for part in ligands], nearby(parts, ligands)
    own, other, distances = _contacts(ligands, among)
    elements = ([side[at].atoms.elements[atom] for at, atom in rows] for side, rows in ((ligands, own), (among, other)))
    covalent, metal = bond_kinds(next(elements), next(elements), distances)
    for n, ((at, atom), (other_at, other_atom)) in enumerate(zip(own.tolist(), other.tolist(), strict=True)):
        site, part = sites[at], among[other_at]
        if part is site.part:
            continue
        if part.chain:
            key = part, int(part.atoms.residues[other_atom])
            site.residues[key] = site.residues.get(key, False) or part.atoms.names[other_atom] not in MAIN_CHAIN
        else:
            site.neighbours.add(part)
        if metal[n] or (covalent[n] and part.chain):
            site.bonds.append(Bond("metal" if metal[n] else "covalent", atom, part, other_atom))
        if distances[n] < (1.5 if metal[n] else _SAME_PLACE) and not part.chain:
            site.overlapping.append(part)
    return sites


def is_modified(part: Part, at: int) -> bool:
    """Whether a chain's residue is a modified amino acid, other than selenomethionine."""
    name = part.atoms.residue_names[at]
    return name not in (*RESIDUE_NAMES.values(), "MSE", *FORCE_FIELD_NAMES)


def residue_label(part: Part, at: int) -> str:
    """Such as `His46 of chain A`, by the template's numbers."""
    assert part.chain
    number = f"{part.chain.numbers[at]}{part.chain.insertion_codes[at].strip()}"
    name = part.atoms.residue_names[at]
    return f"{f'{name} ' if is_modified(part, at) else name.capitalize()}{number} of chain {part.origin}"


def _broken_bond(bond: Bond, units: dict[Part, Unit]) -> str:
    """Why the model cannot make this bond to the protein, or nothing."""
    at, atom = bond.other.atoms.residues[bond.other_atom], bond.other.atoms.names[bond.other_atom]
    name, unit = f"the template's {residue_label(bond.other, at)}", units.get(bond.other)
    if bond.kind == "covalent" and atom in ("N", "C"):
        return "it is a modified part of the chain, which is built of standard amino acids"
    if not unit:
        return f"{name} binds it, and that chain is not in the model"
    if atom not in residue(unit.chain.sequence[at]).names:
        return f"{name} binds it by {atom}, an atom that the model does not have"
    own, sequence = unit.on_query[at], unit.model.sequence
    if own >= 0 and atom not in MAIN_CHAIN and not unit.identical[at]:
        return f"a ligating residue is mutated: {name} is the query's {RESIDUE_NAMES[sequence[own]].title()}{own + 1}"
    if not unit.reliable[at]:
        return f"{name} binds it, and is not {'reliably ' * int(own >= 0)}aligned"
    if _is_n_linked(bond) and (
        sequence[own + 1 : own + 2] == "P" or sequence[own + 2 : own + 3] not in ("S", "T", "C")
    ):
        return f"the query's Asn{own + 1} is not in an N-X-S/T sequon"
    return ""


def _is_n_linked(bond: Bond) -> bool:
    return bond.kind == "covalent" and bond.other.atoms.names[bond.other_atom] == "ND2"


def _conservation(unit: Unit, at: int, by_side_chain: bool) -> float:
    """1 for the same amino acid or one that touches by its main chain alone, a half for a similar one, and else 0."""
    if not unit.reliable[at]:
        return 0
    own, other = encode(unit.model.sequence[unit.on_query[at]] + unit.chain.sequence[at])
    return 1 if own == other or not by_side_chain else 0.5 * (blosum62()[own, other] > 0)


def _by_its_site(site: Site, units: dict[Part, Unit], named: bool) -> Verdict | None:
    """None for a ligand that the protein holds too loosely to say."""
    if not named and set(site.part.atoms.residue_names) <= ADDITIVES:
        return Verdict(False, "a buffer or crystallisation additive")
    if broken := next(filter(None, (_broken_bond(bond, units) for bond in site.protein_bonds)), ""):
        return Verdict(False, broken)
    if any(map(_is_n_linked, site.protein_bonds)):
        return Verdict(True, "its asparagine and sequon are conserved")
    bound = len({(bond.other, bond.other.atoms.residues[bond.other_atom]) for bond in site.protein_bonds})
    elements = site.part.atoms.elements
    is_metal = len(elements) == 1 and gemmi.Element(elements[0]).is_metal
    if is_metal and bound >= (1 if named else _FEWEST_LIGATING):
        return Verdict(True, f"its {bound} ligating residue{'s are' if bound > 1 else ' is'} conserved")
    if (is_metal and not named) or len(site.residues) < (1 if named or bound else _FEWEST_TOUCHING):
        return None
    return _by_conservation(site, units)


def _by_conservation(site: Site, units: dict[Part, Unit]) -> Verdict:
    count = len(site.residues)
    modelled = [(units[part], at, side) for (part, at), side in site.residues.items() if part in units]
    if len(modelled) < _LEAST_ALIGNED * count:
        return Verdict(
            False, f"{count - len(modelled)} of its site's {count} residues are in chains that the model lacks"
        )
    if (aligned := sum(unit.reliable[at] for unit, at, _ in modelled)) < _LEAST_ALIGNED * count:
        return Verdict(False, f"only {aligned} of its site's {count} residues are reliably aligned")
    share = sum(_conservation(*one) for one in modelled) / count
    kept = bool(share >= _LEAST_CONSERVED)
    return Verdict(kept, f"its site of {count} residues is {'' if kept else 'only '}{share:.0%} conserved")


def judge(
    sites: Sequence[Site], units: Sequence[Unit], named: Collection[str], crowded: Collection[Part]
) -> list[Verdict]:
    """A verdict on each ligand. `named` components need not be bound tightly, and may be additives."""
    by_part, verdicts = {unit.part: unit for unit in units}, dict[Part, Verdict]()

    def settle(site: Site, verdict: Verdict) -> None:
        taken = next((one for one in site.overlapping if one in verdicts and verdicts[one].kept), None)
        if verdict.kept and taken:
            verdict = Verdict(False, f"{taken.name} {taken.origin} is in the same place")
        if verdict.kept and site.part in crowded:
            verdict = Verdict(False, "the query's residues leave no room for it")
        verdicts[site.part] = verdict

    for site in sites:
        if verdict := _by_its_site(site, by_part, any(name in named for name in site.part.atoms.residue_names)):
            settle(site, verdict)
    loose = [site for site in sites if site.part not in verdicts]
    for site in sorted(loose, key=lambda one: not one.part.polymer):  # A strand first, and then the ions on it.
        holders = site.neighbours if site.part.polymer else {bond.other for bond in site.bonds}
        holder = next((one.part for one in sites if one.part in holders and verdicts.get(one.part, (False,))[0]), None)
        loosely = "too few residues hold it" if site.residues else "it does not touch the protein"
        settle(site, Verdict(bool(holder), f"it is bound to {holder.name} {holder.origin}" if holder else loosely))
    return [verdicts[site.part] for site in sites]


def interfaces(units: Sequence[Unit]) -> list[tuple[int, int, int, float]]:
    """For each two units that touch: their places, the template's residues that do, and the share that is identical."""
    parts, found = [unit.part for unit in units], []
    for at, unit in enumerate(units[:-1]):
        if not (among := nearby(parts[at + 1 :], [unit.part])):
            continue
        own, other, _ = _contacts([unit.part], among)
        for place in np.unique(other[:, 0]):
            partner, rows = parts.index(among[place]), other[:, 0] == place
            sides = ((unit, own[rows, 1]), (units[partner], other[rows, 1]))
            same = np.concatenate([one.identical[np.unique(one.part.atoms.residues[atoms])] for one, atoms in sides])
            found.append((at, partner, len(same), float(same.mean())))
    return found
