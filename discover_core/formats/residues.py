"""From a sequence as people paste it to its residues, or to the reason why it is no protein."""

import re
from collections import Counter

from discover_core.alphabet import RARE_LETTERS, RESIDUE_NAMES

SHORTEST_QUERY, LONGEST_QUERY = 5, 5000

_ONE_LETTER = {name: letter for letter, name in RESIDUE_NAMES.items()}
_ONE_LETTER |= {"XAA": "X", "MSE": "M", "SEC": "U", "PYL": "O", "ASX": "B", "GLX": "Z", "TER": "*"}
_LONGEST_WORD = 30


def _from_three_letters(letters: str) -> str:
    """One-letter codes if the text is spelled in three-letter ones, and otherwise the text.

    >>> _from_three_letters("MetLysValLeuAla"), _from_three_letters("ALAALAALA")
    ('MKVLA', 'ALAALAALA')
    """
    codes = re.findall(".{1,3}", letters.upper())
    known = [code for code in codes if code in _ONE_LETTER]
    if len(set(known)) < 3 or len(known) < 0.8 * len(codes):
        return letters
    if unknown := [code for code in codes if code not in _ONE_LETTER]:
        raise ValueError(f"it is in three-letter codes, of which {unknown[0]!r} is no amino acid")
    return "".join(_ONE_LETTER[code] for code in codes)


def _word_among(text: str) -> str | None:
    """A name or a word among a sequence's lines or blocks, such as a header that has lost its '>'.

    It is short, breaks the wrapping, and is spelled as no sequence is: with digits, with letters that are no amino
    acid, or in lower case among capitals. Or it stands alone between two much longer lines.
    """
    pieces = [piece for piece in text.split() if not piece.isdecimal()]
    in_capitals = sum(map(str.isupper, text)) > sum(map(str.islower, text))
    widths = Counter(map(len, pieces))
    wrapping = max(widths, key=lambda width: width * widths[width], default=0)
    for piece in pieces[:-1]:  # Any sequence may end on a short piece.
        misspelled = re.search(r"[A-Z]\d|[BJOZ]", piece.upper()) or (in_capitals and piece != piece.upper())
        if misspelled and len(piece) != wrapping and len(piece) < _LONGEST_WORD:
            return piece
    alone = re.search(r"\n([A-Za-z]{1,12})\n[A-Za-z]{30}", text)
    return alone[1] if alone else None


def _is_nucleic(letters: str) -> bool:
    """Nearly all plain bases, or all four bases among nothing but IUPAC's codes for uncertain ones."""
    counts = Counter(letters.upper().replace("U", "T"))
    plain = sum(counts[base] for base in "ACGTN") / len(letters)
    if plain >= 0.95:
        return sum(base in counts for base in "ACGT") >= 3
    balanced = min(counts[base] for base in "ACGT") >= max(2, 0.05 * len(letters))
    return plain >= 0.7 and balanced and counts.keys() <= set("ACGTRYSWKMBDHVNX")


def residues_of(text: str, aligned: bool = False) -> str:
    """A protein's one-letter codes. Raises ValueError with the cause if the text is not one whole protein.

    Blanks, numbers and dashes are dropped. A dot is a gap in a row that is `aligned` or has dashes too. Anywhere else
    it is a stop codon, as `*` is, and only the end may have one.
    """
    text = text.strip().removesuffix("//")
    if number := re.search(r"\d+\.\d+", text):
        raise ValueError(f"it holds numbers such as {number[0]}, as a profile or a prediction does, and no sequence")
    spelled = re.sub(r"[\s\d.-]" if aligned or "-" in text else r"[\s\d]", "", text)
    letters = _from_three_letters(spelled)
    if letters == spelled and (word := _word_among(text)):
        raise ValueError(f"{word!r} looks like a name or a word, not residues. A header line starts with '>'")
    letters = letters.rstrip("*.")
    if stray := re.search("[^A-Za-z]", letters):
        cause = (
            "a stop codon inside the sequence; cut it there, or write X" if stray[0] in "*." else "not an amino acid"
        )
        raise ValueError(f"{stray[0]!r} at position {stray.start() + 1} is {cause}")
    if not letters:
        raise ValueError("the sequence is empty")
    if _is_nucleic(letters):
        raise ValueError("the sequence looks like DNA or RNA; translate it to protein first")
    if len(letters) < SHORTEST_QUERY:
        raise ValueError(f"{len(letters)} residues is under the minimum of {SHORTEST_QUERY}")
    if len(letters) > LONGEST_QUERY:
        raise ValueError(
            f"{len(letters):,} residues is past the limit of {LONGEST_QUERY:,}; split the sequence into domains"
        )
    return letters.upper().translate(RARE_LETTERS)
