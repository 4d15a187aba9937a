"""Finding nearly identical sequences in linear time, after Linclust (Steinegger and Söding 2018).

A sequence is compared only with those that share one of a few of its words: the ones with the smallest hashes.
All kernels take a library's `letters` (residues,) with the `starts` and `lengths` (n,) of some of its sequences.
"""

import numpy as np

from discover_core.alphabet import UNKNOWN
from discover_core.arrays import Bytes, Ints
from discover_core.kernels.options import inline, kernel

WORD = 8
"""Residues. Unrelated proteins hardly ever share a word this long."""
_KEYS, _TRIES = 8, 6
"""A sequence's words that count, and how many earlier sequences with each are compared with it."""
_WORD_MASK, _NO_KEY = (1 << 5 * WORD) - 1, (1 << 31) - 1
_TABLE_BITS = 20


@inline
def _hashed(word: int) -> int:
    """31 well-mixed bits."""
    mixed = (word ^ (word >> 21)) * 0x2545F4914F6CDD1D
    return ((mixed ^ (mixed >> 29)) * 0x1B03738712FAD5C9 >> 33) & _NO_KEY


@inline
def _is_copy(longer: Bytes, shorter: Bytes, identity: float, coverage: float) -> bool:
    """Whether the longest common subsequence holds `identity` of the shorter, which is `coverage` of the longer."""
    if len(shorter) < coverage * len(longer):
        return False
    slack, extra = int((1 - identity) * len(shorter) + 1e-6), len(longer) - len(shorter)
    common = np.zeros(len(longer) + 1, np.int32)
    for i in range(len(shorter)):
        first, last = max(i - slack, 0), min(i + extra + slack + 1, len(longer))
        diagonal = left = common[first]
        for j in range(first, last):
            left = max(left, common[j + 1], diagonal + (shorter[i] == longer[j] and shorter[i] != UNKNOWN))
            diagonal, common[j + 1] = common[j + 1], left
        if left < i + 1 - slack:
            return False
    return True


@kernel
def group_leaders(letters: Bytes, starts: Ints, lengths: Ints, identity: float, coverage: float) -> Ints:
    """(n,): the first sequence that each is a copy of, which may be itself. They come longest first."""
    count = len(starts)
    leaders, keys = np.arange(count).astype(np.int32), np.full((count, _KEYS + 1), _NO_KEY, np.int32)
    # Lists of the keys that fall into each slot, latest first. A key is known by its place in the flattened `keys`.
    heads, earlier = np.full(_KEYS * count + 1, -1, np.int32), np.full(keys.size, -1, np.int32)
    for at in range(count):
        own, word, whole = letters[starts[at] : starts[at] + lengths[at]], 0, 0
        for i in range(len(own)):
            word, whole = (word << 5 | own[i]) & _WORD_MASK, _hashed(whole << 5 | own[i])
            key = _hashed(word)
            if i >= WORD - 1:
                keys[at, 1 + key % _KEYS] = min(keys[at, 1 + key % _KEYS], key)
        keys[at, 0] = whole
        for key in keys[at]:
            place, tries = heads[key % len(heads)], 0
            while place >= 0 and tries < _TRIES and leaders[at] == at and key != _NO_KEY:
                if keys[place // (_KEYS + 1), place % (_KEYS + 1)] == key:
                    other, tries = leaders[place // (_KEYS + 1)], tries + 1
                    if _is_copy(letters[starts[other] : starts[other] + lengths[other]], own, identity, coverage):
                        leaders[at] = other
                place = earlier[place]
        # A copy enters only under its whole sequence, so that identical sequences always meet.
        for column in range(_KEYS + 1 if leaders[at] == at else 1):
            if keys[at, column] != _NO_KEY:
                slot, place = keys[at, column] % len(heads), at * (_KEYS + 1) + column
                earlier[place], heads[slot] = heads[slot], place
    return leaders


@kernel
def shared_words(query: Bytes, letters: Bytes, starts: Ints, lengths: Ints) -> Ints:
    """(n,): how many of each sequence's words are in the query too."""
    words, seen, word = {-1}, np.zeros(1 << _TABLE_BITS, np.bool_), 0
    for i in range(len(query)):
        word = (word << 5 | query[i]) & _WORD_MASK
        if i >= WORD - 1:
            words.add(word)
            seen[word & (len(seen) - 1)] = True
    counts = np.zeros(len(starts), np.int32)
    for at in range(len(starts)):
        for i in range(lengths[at]):
            word = (word << 5 | letters[starts[at] + i]) & _WORD_MASK
            counts[at] += i >= WORD - 1 and seen[word & (len(seen) - 1)] and word in words
    return counts
