"""A template as the bytes of a library's files. docs/libraries.md describes each file."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from discover_core.alphabet import encode
from discover_core.records import Chain
from discover_core.records.chain import Couplings

FORMAT = 2
STEPS_PER_ANGSTROM = 64
"""Coordinates are 16-bit steps from the chain's centre."""
NO_CHI = 255
COUPLING = np.dtype([("pair", "<i2", 2), ("strength", "<f4")])
DETAILS = "details.jsonl"
DETAIL_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("label", "fold_name", "superfamily_name", "molecule"), ""),
    **dict.fromkeys(("pdb_entry", "entity", "oligomeric_state"), ""),
    **{"predicted": False, "author_numbering": True, "resolution": None, "ligands": (), "cross_references": {}},
}
"""The fields of a Chain that are kept as a line of JSON, where they differ from these values."""


def as_line(text: str) -> bytes:
    """Text as one line of a file."""
    return f"{' '.join(text.splitlines())}\n".encode(errors="replace")


def pack_details(fields: Mapping[str, Any]) -> bytes:
    """A template's line in the file of details."""
    told = {key: fields[key] for key, usual in DETAIL_DEFAULTS.items() if fields.get(key, usual) != usual}
    return as_line(json.dumps(told, separators=(",", ":")))


def unpack_details(line: str) -> dict[str, Any]:
    """Every field of DETAIL_DEFAULTS."""
    fields = DETAIL_DEFAULTS | json.loads(line)
    references = {database: tuple(ids) for database, ids in fields["cross_references"].items()}
    return fields | {"ligands": tuple(fields["ligands"]), "cross_references": references}


def pack_couplings(couplings: Couplings | None) -> bytes:
    """As rows of COUPLING."""
    if couplings is None:
        return b""
    rows = np.empty(len(couplings.pairs), COUPLING)
    rows["pair"], rows["strength"] = couplings
    return rows.tobytes()


def pack(chain: Chain) -> dict[str, bytes]:
    """A chain's bytes in each of the library's files."""
    centre = np.rint((chain.backbone.min(axis=(0, 1)) + chain.backbone.max(axis=(0, 1))) / 2)
    chi = np.where(np.isnan(chain.chi), NO_CHI, np.rint(chain.chi / (2 * np.pi) * NO_CHI) % NO_CHI)
    profile = b"" if chain.profile is None else np.rint(255 * np.sqrt(chain.profile)).astype(np.uint8).tobytes()
    couplings, day = pack_couplings(chain.couplings), chain.released.toordinal() if chain.released else 0
    return {
        "names.txt": as_line(chain.name),
        "notes.txt": as_line(f"{chain.chain_id}\t{chain.description}"),
        DETAILS: pack_details(vars(chain)),
        "templates.bin": np.array([len(chain), day, *centre], "<i4").tobytes(),
        "letters.bin": encode(chain.sequence).tobytes(),
        "backbone.bin": np.rint((chain.backbone - centre) * STEPS_PER_ANGSTROM).astype("<i2").tobytes(),
        "numbers.bin": chain.numbers.astype("<i4").tobytes(),
        "insertion_codes.bin": chain.insertion_codes.encode("ascii"),
        "chi.bin": chi.astype(np.uint8).tobytes(),
        "given.bin": np.array([len(profile) // 20, len(couplings) // COUPLING.itemsize], "<i4").tobytes(),
        "given_profiles.bin": profile,
        "given_couplings.bin": couplings,
    }
