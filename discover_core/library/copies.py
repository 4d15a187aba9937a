"""Identical and nearly identical templates, of which a search takes one.

Groups belong to the library. Which member stands for a group is settled for each query, after its exclusions.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np

from discover_core.alphabet import encode
from discover_core.arrays import Ints
from discover_core.formats.files import staged
from discover_core.library.store import Structures

IDENTITY, COVERAGE = 0.95, 0.9
"""A copy has this share of its residues in the group's longest member, and at least this share of that one's length."""
WORTH_STORING = 30_000
"""Templates. The groups of fewer are found in a moment."""
_UNRESOLVED = 3.0
"""In Å: what a structure without a resolution counts as."""


def find_groups(library: Structures) -> Ints:
    """(n, 2) int32: the group and the template, for each template that has copies. A group's best member comes first.

    The best is experimental, labelled, well resolved and long, in that order.
    """
    from discover_core.kernels.copies import group_leaders

    order = np.argsort(-library.lengths, kind="stable")
    leaders = group_leaders(library.letters, library.starts[order], library.lengths[order], IDENTITY, COVERAGE)
    has_copies = np.bincount(leaders, minlength=1)[leaders] > 1
    groups, members = order[leaders[has_copies]], order[has_copies]
    details = map(library.details, members.tolist())
    quality = np.fromiter(
        (1000 * one["predicted"] - 100 * bool(one["label"]) + (one["resolution"] or _UNRESOLVED) for one in details),
        float,
    )
    return np.column_stack([groups, members])[np.lexsort((quality, groups))].astype(np.int32)


class Copies:
    """The groups of a library. `allowed` holds, in order, the templates that a query may use."""

    def __init__(self, library: Structures, folder: Path) -> None:
        """Those of a large library are kept in `folder`, if that can be written."""
        path = folder / f"copies-of-{len(library)}.npy"
        rows = np.load(path) if path.exists() else find_groups(library)
        if len(library) >= WORTH_STORING and not path.exists():
            with suppress(OSError), staged(path) as draft:
                np.save(draft, rows)
        self._library, (self._groups, self._members) = library, rows.T

    def _among(self, allowed: Ints) -> tuple[Ints, Ints]:
        is_allowed = np.zeros(len(self._library), bool)
        is_allowed[allowed] = True
        rows = is_allowed[self._members]
        return self._groups[rows], self._members[rows]

    def count(self, allowed: Ints) -> int:
        """How many templates there are, if each group counts as one."""
        groups, members = self._among(allowed)
        return len(allowed) - len(members) + len(np.unique(groups))

    def representatives(self, allowed: Ints, sequence: str) -> Ints:
        """`allowed` with one member of each group: the one that is most like the query, or else the best."""
        from discover_core.kernels.copies import shared_words

        library, (groups, members) = self._library, self._among(allowed)
        if not len(members):
            return allowed

        def shared(templates: Ints) -> Ints:
            return shared_words(
                encode(sequence), library.letters, library.starts[templates], library.lengths[templates]
            )

        is_first = np.r_[True, np.diff(groups) != 0]
        close = (shared(members[is_first]) > 0)[np.cumsum(is_first) - 1]
        likeness = np.zeros(len(members), int)
        likeness[close] = shared(members[close])
        return allowed[np.isin(allowed, members[np.lexsort((-likeness, groups))[~is_first]], invert=True)]

    def of(self, templates: Ints, allowed: Ints) -> list[tuple[int, ...]]:
        """For each of some templates, its allowed copies, best first."""
        groups, members = self._among(allowed)
        rows = np.flatnonzero(np.isin(members, templates))
        own = {int(members[row]): members[groups == groups[row]].tolist() for row in rows}
        return [tuple(at for at in own.get(one, ()) if at != one) for one in templates.tolist()]
