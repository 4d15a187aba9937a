"""Libraries of format 1. They are read as they are, and become format 2 when they are first changed."""

import hashlib

import numpy as np

from discover_core.library.columns import Columns
from discover_core.library.lines import Lines
from discover_core.library.packing import COUPLING, DETAILS, as_line, pack_couplings, pack_details
from discover_core.records.chain import Couplings

OUTDATED = ("extras.txt", "given_nesting.bin")
_STARTER_SIZE, _STARTER_NAMES = 3000, "bca63d25376bd93c"
"""Format 1 does not mark the starter library's templates, so they are known by the digest of their ids."""


def lacking_files(columns: Columns) -> dict[str, bytes]:
    """The content of the files that format 2 has added.

    Format 1 kept the nested contacts that an alignment had chosen, and not their couplings. They become couplings of
    one, from which the same contacts are chosen.
    """
    names, partners = Lines(columns.map("names.txt", "u1")), columns.map("given_nesting.bin", "<i2")
    starter = names.raw(0, min(_STARTER_SIZE, len(names)))
    renumbered = _STARTER_SIZE if hashlib.sha256(starter.data).hexdigest().startswith(_STARTER_NAMES) else 0
    extras = {line.split("\t")[0]: line for line in Lines(columns.map("extras.txt", "u1"))}
    details, couplings, given, start = [], [], np.zeros((len(names), 2), "<i4"), 0
    for template, name in enumerate(names):
        fields: dict[str, object] = {}
        if template < renumbered:
            fields = {"author_numbering": False, "pdb_entry": name[:4]}
        if name in extras:
            _, label, predicted, rows = extras[name].split("\t")
            fields |= {"label": label, "predicted": predicted == "1"}
            own, start = partners[start : start + int(rows)], start + int(rows)
            first = np.flatnonzero(own > np.arange(len(own)))
            couplings.append(pack_couplings(Couplings(np.column_stack([first, own[first]]), np.ones(len(first)))))
            given[template] = len(own), len(couplings[-1]) // COUPLING.itemsize
        details.append(pack_details(fields) if fields else b"{}\n")
    return {
        DETAILS: b"".join(details),
        "given.bin": given.tobytes(),
        "given_couplings.bin": b"".join(couplings),
        "skipped.txt": b"".join(map(as_line, columns.manifest.get("skipped", ()))),
    }
