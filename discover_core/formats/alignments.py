"""A query's hits as other programs read them: aligned FASTA, A3M, HH-suite's .hhr and BLAST's table."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from discover_core.alphabet import blosum62, encode
from discover_core.formats.fasta import format_alignment
from discover_core.formats.ids import place_in_pdb
from discover_core.formats.tables import as_text
from discover_core.records import Alignment, Chain, Hit, Query

_WIDTH = 80


def _word(name: str) -> str:
    return "_".join(name.split())


def hhr_name(chain: Chain) -> str | None:
    """`1ABC_A`, by which AlphaFold 2 and hhmakemodel.py find a hit's structure. None for one that is not in the PDB."""
    place = None if chain.predicted else place_in_pdb(chain.name) or place_in_pdb(chain.pdb_entry)
    chain_id = place and (chain.chain_id if chain.author_numbering and chain.chain_id else place.chain)
    return f"{place.entry.upper()}_{chain_id}" if place and chain_id else None


def template_title(chain: Chain) -> str:
    """What a template is, in one line. It is empty if nothing is known."""
    parts = (chain.molecule, chain.description, f"{chain.label} {chain.label_name}".strip())
    return "; ".join(dict.fromkeys(filter(None, parts)))


def _with_numbers(hit: Hit, searched: int) -> Hit:
    """These formats have no empty cells, so what was not judged gets the values of chance."""
    blanks = {"score": 0, "probability": 0, "evalue": searched, "reliability": 0}
    return replace(hit, **{key: np.nan_to_num(getattr(hit, key), nan=blank) for key, blank in blanks.items()})


def _aligned_part(alignment: Alignment) -> tuple[tuple[str, str], list[int], list[int]]:
    """The rows from the first pair to the last, and those two pairs counted from 1."""
    first, last = alignment.pairs[0], alignment.pairs[-1] + 1
    inner = Alignment(
        alignment.query[first[0] : last[0]], alignment.template[first[1] : last[1]], alignment.pairs - first
    )
    return inner.rows(), (first + 1).tolist(), last.tolist()


def format_pairs(query: Query, hits: Sequence[Hit]) -> str:
    """Two rows for each hit, one after the other."""
    headers = (f"{hit.template.name} {template_title(hit.template)}".strip() for hit in hits)
    return "".join(
        format_alignment(query.name, header, hit.alignment) for header, hit in zip(headers, hits, strict=True)
    )


def format_a3m(query: Query, hits: Sequence[Hit]) -> str:
    """The query, and each template's aligned part on its columns."""
    records = [(query.name, query.sequence)]
    for hit in hits:
        rows, first, last = _aligned_part(hit.alignment)
        row = "".join(other.lower() if own == "-" else other for own, other in zip(*rows, strict=True))
        name = f"{_word(hit.template.name)}/{first[1]}-{last[1]} {template_title(hit.template)}".strip()
        records.append((name, "-" * (first[0] - 1) + row + "-" * (len(query.sequence) - last[0])))
    return "".join(f">{name}\n{row}\n" for name, row in records)


def format_blast(query: Query, hits: Sequence[Hit], searched: int) -> str:
    """The twelve columns of -outfmt 6. The last is our score, which is not in bits."""
    lines = []
    for hit in (_with_numbers(hit, searched) for hit in hits):
        rows, first, last = _aligned_part(hit.alignment)
        same, gaps = int(hit.alignment.identical.sum()), sum(len(re.findall("-+", row)) for row in rows)
        counts = (f"{100 * same / len(rows[0]):.3f}", len(rows[0]), len(hit.alignment.pairs) - same, gaps)
        names = (as_text(_word(name)) for name in (query.name, hit.template.name))
        lines.append((*names, *counts, first[0], last[0], first[1], last[1], f"{hit.evalue:.2g}", f"{hit.score:.3f}"))
    return "".join("\t".join(map(str, line)) + "\n" for line in lines)


def _hhr_entry(rank: int, name: str, hit: Hit) -> str:
    alignment, template = hit.alignment, hhr_name(hit.template) or _word(hit.template.name)
    (rows, starts, _), (i, j) = _aligned_part(alignment), alignment.pairs.T
    similarity = blosum62()[encode(alignment.query)[i], encode(alignment.template)[j]].mean() / 3
    digits = iter(np.minimum(10 * hit.reliability, 9).astype(int).tolist())
    confidence = "".join(" " if "-" in column else str(next(digits)) for column in zip(*rows, strict=True))
    description = " ".join(f"{_word(hit.template.name)} {template_title(hit.template)}".split())
    marks = "".join(" " if "-" in (a, b) else "|" if a == b else "." for a, b in zip(*rows, strict=True))
    text = (
        f"No {rank}\n>{template} {description}\nProbab={100 * hit.probability:.2f}  "
        f"E-value={hit.evalue:.2g}  Score={hit.score:.2f}  Aligned_cols={len(i)}  Identities={alignment.identity:.0%}  "
        f"Similarity={similarity:.3f}  Sum_probs={hit.reliability.sum():.1f}  Template_Neff=1.000\n\n"
    )
    for at in range(0, len(marks), _WIDTH):
        lines = []
        for side, (label, length) in enumerate(((name, len(alignment.query)), (template, len(alignment.template)))):
            piece, start = rows[side][at : at + _WIDTH], starts[side]
            starts[side] += len(piece) - piece.count("-")
            ending = f"{start:4d} {piece} {starts[side] - 1:4d} ({length})\n"
            lines.append([f"{'QT'[side]} {word[:14]:14} {ending}" for word in (label, "Consensus")])
        text += "".join([*lines[0], f"{'':22}{marks[at : at + _WIDTH]}\n", *lines[1][::-1]])
        text += f"{'Confidence':22}{confidence[at : at + _WIDTH]}\n\n\n"
    return text


def format_hhr(query: Query, hits: Sequence[Hit], searched: int) -> str:
    """There are no HMMs behind it: each consensus is the sequence itself, and the P-value is that of the E-value."""
    name, hits = _word(query.name), [_with_numbers(hit, searched) for hit in hits]
    text = (
        f"Query         {name}\nMatch_columns {len(query.sequence)}\nNo_of_seqs    1 out of 1\nNeff          1.0\n"
        f"Searched_HMMs {searched}\nCommand       discover export\n\n"
        " No Hit                             Prob E-value P-value  Score    SS Cols Query HMM  Template HMM\n"
    )
    for rank, hit in enumerate(hits, 1):
        _, first, last = _aligned_part(hit.alignment)
        template = hhr_name(hit.template) or _word(hit.template.name)
        text += (
            f"{rank:3d} {template[:30]:30} {100 * hit.probability:5.1f} {hit.evalue:7.2G} "
            f"{hit.evalue / searched:7.2G} {hit.score:6.1f}   0.0 {len(hit.reliability):4d} "
            f"{first[0]:4d}-{last[0]:<4d} {first[1]:4d}-{last[1]:<4d}({len(hit.template)})\n"
        )
    return f"{text}\n{''.join(_hhr_entry(rank, name, hit) for rank, hit in enumerate(hits, 1))}Done!\n"
