"""A template's backbone as a PDB file, with its author's chain and numbers where we have them."""

import textwrap

import gemmi

from discover_core.alphabet import RESIDUE_NAMES
from discover_core.arrays import Floats
from discover_core.records import Chain


def format_backbone(chain: Chain, backbone: Floats, remark: str) -> str:
    """The chain with these (L, 4, 3) coordinates. Without the author's numbering it is chain A, counted from 1."""
    own = chain.author_numbering
    part = gemmi.Chain(chain.chain_id if own and len(chain.chain_id) == 1 else "A")
    for at, (letter, points) in enumerate(zip(chain.sequence, backbone.tolist(), strict=True)):
        residue = gemmi.Residue()
        residue.name, residue.het_flag = RESIDUE_NAMES[letter], "A"
        residue.seqid = (
            gemmi.SeqId(int(chain.numbers[at]), chain.insertion_codes[at]) if own else gemmi.SeqId(at + 1, " ")
        )
        for name, point in zip(("N", "CA", "C", "O"), points, strict=True):
            atom = gemmi.Atom()
            atom.name, atom.element, atom.pos, atom.b_iso = name, gemmi.Element(name[0]), gemmi.Position(*point), 0
            residue.add_atom(atom)
        part.add_residue(residue)
    structure = gemmi.Structure()
    structure.add_model(gemmi.Model(1)).add_chain(part)
    structure.raw_remarks = [
        f"REMARK 220 {line}" for line in textwrap.wrap(remark.encode("ascii", "replace").decode(), 68)
    ]
    return structure.make_pdb_string()
