"""TreeThreader's view of a template: its best nested set of contacts, and the tree that they make."""

from typing import NamedTuple

import numpy as np

from discover_core.alphabet import encode
from discover_core.arrays import Floats, Ints
from discover_core.contacts import contacts_of
from discover_core.records import Chain


def nested_partners(chain: Chain, potential: Floats) -> Ints:
    """(L,): each residue's partner among the template's nested contacts, or -1.

    Contacts are weighed by their couplings if the template came with an alignment, and otherwise by `potential`,
    which has a value for each pair of letters.
    """
    if chain.couplings is not None:
        return best_nesting(len(chain), *chain.couplings)
    pairs, letters = contacts_of(chain), encode(chain.sequence)
    return best_nesting(len(chain), pairs, potential[letters[pairs[:, 0]], letters[pairs[:, 1]]])


def best_nesting(length: int, pairs: Ints, potentials: Floats) -> Ints:
    """(length,): each residue's partner or -1, in the set of largest potential where no pairs cross or share a residue.

    best[i, j] is the optimum of the residues from i up to j, without j.
    """
    best, chosen = np.zeros((length + 1, length + 1), np.float32), np.full((length + 1, length + 1), -1, np.int16)
    starts = np.searchsorted(pairs[:, 0], np.arange(length + 1))
    for i in reversed(range(length)):
        best[i] = best[i + 1]
        for n in range(starts[i], starts[i + 1]):
            k = pairs[n, 1]
            paired = potentials[n] + best[i + 1, k] + best[k + 1, k + 1 :]
            chosen[i, k + 1 :][paired > best[i, k + 1 :]] = k
            np.maximum(best[i, k + 1 :], paired, out=best[i, k + 1 :], casting="same_kind")
    partners, waiting = np.full(length, -1), [(0, length)]
    while waiting:
        i, j = waiting.pop()
        if (k := int(chosen[i, j])) >= 0:
            partners[[i, k]] = k, i
            waiting += [(i + 1, k), (k + 1, j)]
        elif i + 1 < j:
            waiting.append((i + 1, j))
    return partners


class Node(NamedTuple):
    """A stretch, both ends included. L and R take off an unpaired end, P both ends as a pair, and B splits it."""

    kind: str
    first: int
    last: int


def parse(partners: Ints) -> list[Node]:
    """The tree's nodes, each before its children. A single residue makes none."""
    nodes, waiting = [], [(0, len(partners) - 1)]
    while waiting:
        first, last = waiting.pop()
        if first < last:
            mate = int(partners[first])
            kind = "P" if mate == last else "L" if mate < 0 else "R" if partners[last] < 0 else "B"
            nodes.append(Node(kind, first, last))
            waiting += _children(nodes[-1], mate)[::-1]
    return nodes


def _children(node: Node, mate: int) -> list[tuple[int, int]]:
    kind, first, last = node
    return [(first, mate), (mate + 1, last)] if kind == "B" else [(first + (kind != "R"), last - (kind != "L"))]


def products_of(partners: Ints) -> tuple[Ints, Ints]:
    """The tree as the `products` of `kernels.tree`, and the (n, 2) pairs in the order of their terms.

    Step j enters position j, so a stretch's matrix is made of the steps after its first position.
    """
    length, products, pairs = len(partners), list[list[int]](), list[tuple[int, int]]()
    made: dict[tuple[int, int], int] = {}

    def multiply(first: int, last: int, children: list[tuple[int, int]]) -> int:
        ends = {start: (end, made[start, end]) for start, end in children if start < end}
        at, result = first, -1
        while at < last:
            end, factor = ends.get(at, (at + 1, at + 1))
            if result >= 0:
                products.append([result, factor, at + 1, -1])
            at, result = end, factor if result < 0 else length + len(products)
        return result

    for node in reversed(parse(partners)):
        made[node[1:]] = multiply(node.first, node.last, _children(node, int(partners[node.first])))
        if node.kind == "P":
            products[-1][3] = len(pairs)
            pairs.append(node[1:])
    multiply(-1, length, [(0, length - 1)])
    return np.array(products), np.array(pairs, dtype=int).reshape(-1, 2)
