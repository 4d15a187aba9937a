"""MODELLER's alignment format."""

from collections.abc import Mapping

import numpy as np

from discover_core.records import Alignment


def format_pir(sequence: str, alignments: Mapping[str, Alignment]) -> str:
    """Pairwise alignments, by template file name, merged on the query. The query's entry is called `query`.

    Each template's row holds all its residues, and its file must number them from 1 in chain A.
    """
    columns: dict[str, list[str]] = {name: [] for name in ["query", *alignments]}
    slots = {}
    for name, alignment in alignments.items():
        partner = np.full(len(sequence) + 1, -1)
        partner[alignment.pairs[:, 0]], partner[-1] = alignment.pairs[:, 1], len(alignment.template)
        used = np.maximum.accumulate(np.r_[0, partner[:-1] + 1])
        slots[name] = [
            (alignment.template[a:j], alignment.template[j : j + 1]) if j >= 0 else ("", "-")
            for a, j in zip(used, partner, strict=True)
        ]
    for i in range(len(sequence) + 1):
        for inserting in alignments:  # Insertions of different templates are not aligned with one another.
            inserted = slots[inserting][i][0]
            for name, row in columns.items():
                row.append(inserted if name == inserting else "-" * len(inserted))
        for name, row in columns.items():
            row.append("" if i == len(sequence) else sequence[i] if name == "query" else slots[name][i][1])
    headers = {name: f"structureX:{name}:1:A:{len(one.template)}:A::::" for name, one in alignments.items()}
    headers["query"] = f"sequence:query:1:A:{len(sequence)}:A::::"
    return "".join(f">P1;{name}\n{header}\n{''.join(columns[name])}*\n" for name, header in headers.items())
