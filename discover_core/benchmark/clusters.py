"""Clusters of similar sequences: a drawn set takes one of each, and intervals resample them whole."""

import numpy as np

from discover_core.alphabet import encode
from discover_core.search.exclude import likeness


class Clusters:
    """Greedy clusters, as CD-HIT makes them: a sequence joins the likest first member, or starts a cluster.

    Identity is that of the exclusions, but over the shorter sequence's length.

    >>> clusters = Clusters(0.3)
    >>> [clusters.add(one) for one in ("MKTAYIAKQR" * 9, "GSHWLDPENF" * 9, "MKTAYLAKQR" * 8)]
    [0, 1, 0]
    """

    def __init__(self, max_identity: float) -> None:
        self._max_identity, self._letters, self._lengths = max_identity, encode(""), np.zeros(0, int)

    def __len__(self) -> int:
        return len(self._lengths)

    def add(self, sequence: str) -> int:
        """The number of its cluster."""
        if (lengths := self._lengths).size and self._max_identity < 1:
            shares = likeness(sequence, self._letters, lengths)
            if shares.max() > self._max_identity:
                return int(shares.argmax())
        self._letters, self._lengths = np.append(self._letters, encode(sequence)), np.append(lengths, len(sequence))
        return len(lengths)
