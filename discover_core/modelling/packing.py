"""Packing side chains on one or several backbones, among any ligands."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from discover_core import geometry
from discover_core.alphabet import LETTERS, encode
from discover_core.arrays import Bools, Floats, Ints
from discover_core.chemistry import CB, MOST_ATOMS, chi_counts
from discover_core.geometry import CA, C, N, O
from discover_core.kernels.packing import MAIN_CHAIN_SITES, Candidates, Scene, choose, pair_energies, scene_energies
from discover_core.modelling.rotamers import (
    MOST_SITES,
    TYPES,
    RotamerLibrary,
    backbone_features,
    build_sites,
    chi1_wells,
    shipped_library,
    site_types,
)

_NEIGHBOURHOOD = 15.0
"""Residues whose CB atoms are further apart than this cannot touch."""
_MOST_KEPT, _WORST_KEPT = 24, 7.0
"""Before pairs are scored, a residue's rotamers are cut to this many, within this energy of its best."""
_TOUCHING = 4.5
"""Two side chains are scored together if the spheres around their rotamers come this close."""
_TEMPLATE_ENERGY = -1.0
"""What stands for the rarity and the backbone term of a template's own rotamer, which so starts ahead of any other."""
_LIGAND_ROOM, _LIGAND_CLASH = 2.5, 5.0
"""The contact curves are soft, as a protein gives way. A ligand does not, so coming this close to one costs this."""
_IDEAL_HALF_ANGLE = np.radians(111.2 / 2)


def expand(first: Ints, counts: Ints) -> Ints:
    """The ranges of these starts and lengths, joined.

    >>> expand(np.array([5, 1]), np.array([2, 3])).tolist()
    [5, 6, 1, 2, 3]
    """
    return np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)


@dataclass(frozen=True, eq=False)
class Backbones:
    """The main chains that are to carry side chains, joined end to end."""

    sequence: str
    atoms: Floats
    """(L, 4 or more, 3)."""
    ligand_points: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    """(n, 3): atoms that side chains must make room for."""
    ligand_types: Ints = field(default_factory=lambda: np.zeros(0, int))

    @cached_property
    def letters(self) -> Ints:
        """The sequence's codes."""
        return encode(self.sequence).astype(int)

    @cached_property
    def frames(self) -> Floats:
        """(L, 3, 3): as `molecule.frames`, but N and C share whatever their angle lacks of the ideal."""
        to_n, to_c = (geometry.unit(self.atoms[:, end] - self.atoms[:, CA]) for end in (N, C))
        middle, across = geometry.unit(to_n + to_c), geometry.unit(to_c - to_n)
        cosine, sine = np.cos(_IDEAL_HALF_ANGLE), np.sin(_IDEAL_HALF_ANGLE)
        x, y = cosine * middle + sine * across, sine * middle - cosine * across
        return np.stack([x, y, geometry.cross(x, y)], axis=1).astype(np.float32)

    def place(self, owners: Ints, sites: Floats) -> Floats:
        """(n, sites, 3) from a residue's own axes onto these residues."""
        return sites @ self.frames[owners] + self.atoms[owners, CA, None].astype(np.float32)

    def sites_at(self, chi: Floats, residues: Bools) -> Floats:
        """(L, 1 + MOST_SITES, 3): CB everywhere, and whole side chains at these residues, in their own axes."""
        sites = np.zeros((len(chi), 1 + MOST_SITES, 3), np.float32)
        for letter in "AP":
            sites[(self.letters == LETTERS.index("P")) == (letter == "P")] = build_sites(letter, np.zeros((1, 4)))
        for code in np.unique(self.letters[residues]):
            rows = residues & (self.letters == code)
            sites[rows] = build_sites(LETTERS[code], chi[rows])
        return sites

    def scene(self, sites: Floats, standing: Bools) -> Scene:
        """The main chains and ligands, with the placed `sites` of the side chains that are `standing`."""
        length, count = len(self.letters), len(self.letters) + len(self.ligand_points)
        points = np.zeros((count, MAIN_CHAIN_SITES + 1 + MOST_SITES, 3), np.float32)
        types = np.full(points.shape[:2], -1, np.int32)
        joined = np.r_[False, np.linalg.norm(self.atoms[1:, N] - self.atoms[:-1, C], axis=1) < 2.5]
        points[:length, :4], points[:length, MAIN_CHAIN_SITES:] = self.atoms[:, :4], sites
        points[1:length, 4] = self.atoms[1:, N] + geometry.unit(self.atoms[:-1, C] - self.atoms[:-1, O])
        types[:length, :MAIN_CHAIN_SITES] = TYPES.index("N main") + np.arange(MAIN_CHAIN_SITES)
        types[:length, 4][~joined | (self.letters == LETTERS.index("P"))] = -1
        types[:length, MAIN_CHAIN_SITES][self.letters != LETTERS.index("G")] = TYPES.index("C aliphatic")
        types[:length, MAIN_CHAIN_SITES + 1 :][standing] = site_types()[self.letters[standing]]
        points[length:, MAIN_CHAIN_SITES], types[length:, MAIN_CHAIN_SITES] = self.ligand_points, self.ligand_types
        pairs = KDTree(points[:, MAIN_CHAIN_SITES]).query_pairs(_NEIGHBOURHOOD, output_type="ndarray")
        own, other = (np.r_[np.arange(count), pairs[:, end], pairs[:, 1 - end]] for end in (0, 1))
        positions = np.cumsum(2 - np.r_[joined, np.zeros(count - length, int)])
        first = np.r_[0, np.cumsum(np.bincount(own))]
        return Scene(points, types, positions, first, other[np.argsort(own, kind="stable")])

    def hit_ligands(self, owners: Ints, sites: Floats) -> Bools:
        """Whether each placed side chain has a heavy atom too close to a ligand."""
        types = site_types()[self.letters[owners]]
        heavy = (types >= 0) & (types != TYPES.index("H polar"))
        distances = KDTree(self.ligand_points).query(sites[:, 1:][heavy], distance_upper_bound=_LIGAND_ROOM)[0]
        return np.isin(np.arange(len(owners)), np.nonzero(heavy)[0][distances < _LIGAND_ROOM])

    def rotamers(self, library: RotamerLibrary, free: Bools) -> tuple[Ints, Ints]:
        """For every rotamer of every free residue: the residue, and the library's row."""
        counts = np.diff(library.first)[self.letters] * free
        return np.repeat(np.arange(len(counts)), counts), expand(library.first[self.letters], counts)

    def candidates(self, owners: Ints, sites: Floats) -> Candidates:
        """From placed sites, which are in the order of their residues."""
        first = np.searchsorted(owners, np.arange(len(self.letters) + 1))
        return Candidates(first, np.ascontiguousarray(sites[:, 1:]), site_types()[self.letters])


def _touching(candidates: Candidates, residues: Ints) -> Ints:
    """(n, 2): the pairs of these residues whose side chains may meet."""
    counts = np.diff(candidates.first)[residues]
    first, real = candidates.first[residues], np.repeat(candidates.types[residues] >= 0, counts, axis=0)[:, :, None]
    points = np.where(real, candidates.points, candidates.points[:, :1])
    centres = (np.minimum.reduceat(points.min(axis=1), first) + np.maximum.reduceat(points.max(axis=1), first)) / 2
    squares = ((points - np.repeat(centres, counts, axis=0)[:, None]) ** 2).sum(axis=2).max(axis=1)
    radii = np.sqrt(np.maximum.reduceat(squares, first))
    pairs = KDTree(centres).query_pairs(2 * radii.max() + _TOUCHING, output_type="ndarray")
    apart = np.linalg.norm(centres[pairs[:, 0]] - centres[pairs[:, 1]], axis=1)
    return residues[pairs[apart < radii[pairs].sum(axis=1) + _TOUCHING]]


def _search(
    backbones: Backbones, owners: Ints, sites: Floats, own: Floats, wells: Ints, leaders: Ints, table: Floats
) -> Ints:
    """The chosen row of each residue in `owners`. Residues with one leader choose as one, by their mean energy."""
    residues, first, counts = np.unique(owners, return_index=True, return_counts=True)
    _, heads, groups, sizes = np.unique(leaders[residues], return_index=True, return_inverse=True, return_counts=True)
    group_of = np.zeros(len(leaders), int)
    group_of[residues] = groups

    # A group's rows are those of its head. Only the best of them go on.
    group_first = np.cumsum(counts[heads]) - counts[heads]
    shared, group_rows = expand(group_first[groups], counts), np.repeat(np.arange(len(heads)), counts[heads])
    own = np.bincount(shared, own) / sizes[group_rows]
    own -= np.minimum.reduceat(own, group_first)[group_rows]
    ranks = np.argsort(np.lexsort((own, group_rows))) - group_first[group_rows]
    kept = (ranks < _MOST_KEPT) & (own < _WORST_KEPT)
    rows, widths = np.flatnonzero(kept[shared]), np.bincount(group_rows[kept])
    own, wells, group_first = own[kept], wells[expand(first[heads], counts[heads])][kept], np.r_[0, np.cumsum(widths)]

    candidates = backbones.candidates(owners[rows], sites[rows])
    pairs = _touching(candidates, residues)
    pairs = np.where((group_of[pairs[:, :1]] > group_of[pairs[:, 1:]]), pairs[:, ::-1], pairs)
    keys, edge_of = np.unique(group_of[pairs] @ (len(heads), 1), return_inverse=True)
    edges = np.column_stack(np.divmod(keys, len(heads)))
    areas = widths[edges].prod(axis=1)
    starts, pairwise = np.cumsum(areas) - areas, np.zeros(areas.sum(), np.float32)
    pair_energies(candidates, table, pairs, starts[edge_of], pairwise)
    if sizes.max() > 1:
        pairwise /= np.repeat(sizes[edges].min(axis=1), areas)
    apart = edges[:, 0] != edges[:, 1]
    for group, start in zip(edges[~apart, 0], starts[~apart], strict=True):  # A side chain that meets its own copy.
        diagonal = pairwise[start :: widths[group] + 1][: widths[group]]
        own[group_first[group] : group_first[group + 1]] += diagonal - diagonal.min()
    chosen = choose(group_first, own.astype(np.float32), wells, edges[apart], starts[apart], pairwise)
    return rows[candidates.first[residues] + (chosen - group_first[:-1])[groups]]


def pack(
    backbones: Backbones,
    chi: Floats | None = None,
    keep: bool = False,
    leaders: Ints | None = None,
    library: RotamerLibrary | None = None,
) -> Floats:
    """Put a side chain on every residue.

    Args:
        chi: (L, 4) a template's chi angles, which become a favoured rotamer where none of them is NaN.
        keep: Whether residues take those angles whatever their energy.
        leaders: (L,) residues with the same number here take the same rotamer, as symmetric copies must.

    Returns:
        (L, 14, 3), with arbitrary points past each residue's last atom.
    """
    library, letters, everyone = library or shipped_library(), backbones.letters, np.arange(len(backbones.atoms))
    chi = np.full((len(letters), 4), np.nan) if chi is None else chi
    known = np.isfinite(chi).sum(axis=1) >= np.maximum(chi_counts()[letters], 1)
    fixed = known & keep
    given = backbones.place(everyone, backbones.sites_at(np.nan_to_num(chi), known))
    owners, rotamers = backbones.rotamers(library, ~fixed)
    if len(owners):
        sites, wells = backbones.place(owners, library.sites[rotamers]), library.wells[rotamers]
        by_well = np.einsum("rwf,rf->rw", library.backbone[letters], backbone_features(backbones.atoms))
        own = library.rarity[rotamers] + by_well[owners, wells]
        if (favoured := np.flatnonzero(known & ~fixed)).size:
            order = np.argsort(np.r_[owners, favoured], kind="stable")
            own = np.r_[own, np.full(len(favoured), _TEMPLATE_ENERGY)][order]
            wells = np.r_[wells, [chi1_wells(backbones.sequence[r], chi[r, :1])[0] for r in favoured]][order]
            owners, sites = np.r_[owners, favoured][order], np.concatenate([sites, given[favoured]])[order]
        scene, candidates = backbones.scene(given, fixed), backbones.candidates(owners, sites)
        own = own + scene_energies(scene, candidates, library.table, np.zeros(0, np.float32))
        if len(backbones.ligand_points):
            own += _LIGAND_CLASH * backbones.hit_ligands(owners, sites)
        leaders = 2 * (everyone if leaders is None else leaders) + known  # Copies need the same rows to choose from.
        chosen = _search(backbones, owners, sites, own, wells, leaders, library.table)
        given[owners[chosen]] = sites[chosen]
    return np.concatenate([backbones.atoms[:, :CB], given[:, : MOST_ATOMS - CB]], axis=1, dtype=float)
