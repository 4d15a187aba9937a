"""What a multiple alignment says of its query. An alignment is (rows, L) letter codes or GAP, the query first."""

import re
from pathlib import Path

import numpy as np

from discover_core.alphabet import UNKNOWN, decode, encode
from discover_core.arrays import Bytes, Floats, Ints
from discover_core.errors import DiscoverError
from discover_core.kernels.depth import neighbour_counts
from discover_core.records.inputs import GAP, Msa

_CLOSE = 0.3
"""The paper tells close from distant homologues by PSI-BLAST's E-value, which an alignment lacks. We use identity."""
_MOST_COUNTED = 30_000


def on_query(msa: Msa, row: int) -> Bytes:
    """The columns in which this row has a residue, with the row first. Its own insertions face gaps."""
    text = re.sub("[a-z]+", "", "".join(msa.rows))
    codes = np.where(np.frombuffer(text.encode(), np.uint8) == ord("-"), GAP, encode(text)).reshape(len(msa.rows), -1)
    own = msa.rows[row].replace("-", "")
    result = np.full((len(codes), len(own)), GAP, np.uint8)
    result[:, [letter.isupper() for letter in own]] = codes[:, codes[row] != GAP]
    result[row] = encode(own.upper())
    return np.vstack([result[row], np.delete(result, row, axis=0)])


def _counts(rows: Bytes, weights: Floats) -> Floats:
    return np.array([np.bincount(column, weights, GAP + 1)[:UNKNOWN] for column in rows.T])


def henikoff_profile(rows: Bytes) -> Floats:
    """(L, 20) frequencies. A sequence weighs the sum over columns of 1 / (kinds of letter x copies of its own)."""
    counts = _counts(rows, np.ones(len(rows)))
    shares = np.pad(1 / np.maximum(counts * (counts > 0).sum(axis=1, keepdims=True), 1), ((0, 0), (0, 2)))
    weighted = _counts(rows, shares[np.arange(rows.shape[1]), rows].sum(axis=1)) + 1e-9
    return weighted / weighted.sum(axis=1, keepdims=True)


def _identity(rows: Bytes, other: Bytes) -> Floats:
    return ((rows == other) & (rows != GAP)).sum(axis=1) / np.maximum((rows != GAP).sum(axis=1), 1)


def profile_of(rows: Bytes) -> Floats:
    """The mean of the close and the distant profile, as Eq 2 uses them."""
    return (henikoff_profile(rows[_identity(rows, rows[0]) >= _CLOSE]) + henikoff_profile(rows)) / 2


def mutual_information(rows: Bytes, pairs: Ints) -> Floats:
    """Between each of these (n, 2) pairs of columns, in nats, over the rows that have both."""
    result = np.zeros(len(pairs))
    for n, (i, j) in enumerate(pairs.tolist()):
        counts = np.bincount(rows[:, i].astype(int) * (GAP + 1) + rows[:, j], minlength=(GAP + 1) ** 2)
        joint = counts.reshape(GAP + 1, -1)[:UNKNOWN, :UNKNOWN] + 1e-12
        joint /= joint.sum()
        result[n] = (joint * np.log(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))).sum()
    return result


def effective_depth(rows: Bytes) -> float:
    """Nf (Zhang et al. 2020): sequences that are 80% identical count as one, over the root of the length."""
    counts = neighbour_counts(np.ascontiguousarray(rows[:_MOST_COUNTED]), int(np.ceil(0.8 * rows.shape[1])))
    return float((1 / counts).sum() / np.sqrt(rows.shape[1]))


def typical_homologues(rows: Bytes, most: int) -> list[str]:
    """Nearly complete rows that are most like the family and unlike one another, with the query in their gaps."""
    fit = np.pad(np.log(henikoff_profile(rows) + 0.01), ((0, 0), (0, 2)), constant_values=np.log(0.01))
    scores, identity = fit[np.arange(rows.shape[1]), rows].sum(axis=1), _identity(rows, rows[0])
    usable, chosen = ((rows != GAP).mean(axis=1) >= 0.8) & (identity >= _CLOSE) & (identity < 0.9), list[str]()
    while usable.any() and len(chosen) < most:
        best = rows[np.where(usable, scores, -np.inf).argmax()]
        chosen.append(decode(np.where(best >= UNKNOWN, rows[0], best)))
        usable &= _identity(rows, best) < 0.7
    return chosen


def search_database(sequence: str, database: Path) -> Msa:
    """Up to three rounds of jackhmmer over a FASTA file, which is read from disk in each."""
    try:
        from pyhmmer import easel, plan7
    except ImportError as error:
        raise DiscoverError("searching a sequence database needs pyhmmer: pip install pyhmmer") from error
    amino, rows = easel.Alphabet.amino(), [sequence]
    pipeline = plan7.Pipeline(amino, incE=1e-3, incdomE=1e-3)
    query = easel.TextSequence(name=b"query", sequence=sequence).digitize(amino)
    builder = plan7.Builder(amino, architecture="hand")
    model = builder.build(query, pipeline.background)[0]
    try:
        for _ in range(3):
            with easel.SequenceFile(database, "fasta", digital=True, alphabet=amino) as file:
                hits = pipeline.search_hmm(model, file)
            pipeline.clear()
            domains = [domain.alignment for hit in hits.included for domain in hit.domains.included]
            if len(domains) < len(rows):
                break
            rows = [sequence] + [
                "-" * (one.hmm_from - 1)
                + re.sub("[a-z]+", "", one.target_sequence)
                + "-" * (len(sequence) - one.hmm_to)
                for one in domains
            ]
            aligned = [easel.TextSequence(name=b"%d" % n, sequence=row) for n, row in enumerate(rows)]
            found = easel.TextMSA(name=b"query", sequences=aligned).digitize(amino)
            model = plan7.Builder(amino, symfrac=0).build_msa(found, pipeline.background)[0]
    except (ValueError, EOFError, OSError) as error:
        raise DiscoverError(f"{database}: not a readable FASTA file of proteins: {error}") from error
    return Msa(rows)
