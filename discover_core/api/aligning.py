"""Aligning sequences to one structure.

People call this in loops over many pairs, so what is worked out for a sequence or a structure alone is kept.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Generic, TypeVar, overload

from discover_core.api.arguments import OneSequence, Structure, as_queries, is_one_sequence, one_chain, one_query
from discover_core.errors import DiscoverError
from discover_core.formats.files import stamp
from discover_core.library.store import refusal
from discover_core.networks.bundle import digest
from discover_core.options import Options
from discover_core.records import Chain, Hit, Query
from discover_core.work import each

if TYPE_CHECKING:
    from discover_core.features.template import TemplateFeatures
    from discover_core.networks.predict import TemplateEncoder
    from discover_core.records.stages import Prediction
    from discover_core.run import Run

T = TypeVar("T")
_LONGEST_PAIRED = 2000


class _Recent(Generic[T]):
    """The values that were used last, up to a total `room`. The very last is kept whatever its size."""

    def __init__(self, room: int) -> None:
        self.room, self._lock = room, threading.Lock()
        self._kept: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()

    def get(self, key: Hashable, size: int, make: Callable[[], T]) -> T:
        """The value that is kept under this key, or else a new one."""
        value = found[0] if (found := self._kept.get(key)) else make()
        with self._lock:
            self._kept[key] = value, size
            self._kept.move_to_end(key)
            while len(self._kept) > 1 and sum(size for _, size in self._kept.values()) > self.room:
                self._kept.popitem(last=False)
        return value


_PREDICTIONS: "_Recent[Prediction]" = _Recent(3 * 10**6)
"""Counted in pairs of residues: about 130 queries of 150 residues, or 300 MB."""
_TEMPLATES: "_Recent[TemplateFeatures]" = _Recent(3 * 10**5)
"""Counted in residues: about 2,000 templates."""
_ENCODERS: "_Recent[TemplateEncoder]" = _Recent(1)


def _start(queries: list[Query], structure: Structure, options: Options) -> tuple["Run", Chain]:
    for query in queries:
        if query.problem:
            raise DiscoverError(f"{query.name}: {query.problem}")
        if len(query.sequence) > _LONGEST_PAIRED:
            raise DiscoverError(
                f"{query.name}: for one structure the limit is {_LONGEST_PAIRED:,} residues; cut out a part"
            )
    if reason := refusal(chain := one_chain(structure)):
        raise DiscoverError(f"{structure if isinstance(structure, str | PathLike) else chain.name}: {reason}")
    from discover_core.run import Run

    return Run(queries, options), chain


def checked_pair(sequence: OneSequence, structure: Structure, options: Options) -> tuple["Run", Query, Chain]:
    """A run for one query and one structure, once both are known to be usable."""
    query = one_query(sequence)
    run, chain = _start([query], structure, options)
    return run, query, chain


def predicted(run: "Run", query: Query) -> "Prediction":
    """The query's prediction as one window. It is kept for later calls."""
    networks = (run.bundle, run.bundle.name, stamp(run.bundle.weights))
    key = (query.sequence, networks, run.method.supplied, run.supplier.fingerprint(query))
    return replace(_PREDICTIONS.get(key, len(query.sequence) ** 2, lambda: run.predict_whole(query)), query=query)


def aligned(run: "Run", prediction: "Prediction", chain: Chain) -> Hit:
    """The judged alignment to one structure, whose features are kept for later calls."""
    from discover_core.networks.predict import TemplateEncoder

    weights = stamp(run.bundle.file("template"))
    content = digest(
        *(b"" if one is None else one.tobytes() for one in (chain.backbone, chain.positions, chain.profile))
    )
    encoder = _ENCODERS.get(weights, 1, lambda: TemplateEncoder(run.bundle))
    features = _TEMPLATES.get((weights, chain.sequence, content), len(chain), lambda: encoder(chain))
    return run.align(prediction, chain, features)


@overload
def align(sequence: OneSequence, structure: Structure, options: Options | None = None) -> Hit: ...  # type: ignore[overload-overlap]
@overload
def align(sequence: Iterable[OneSequence], structure: Structure, options: Options | None = None) -> list[Hit]: ...
def align(
    sequence: "OneSequence | Iterable[OneSequence]", structure: Structure, options: Options | None = None
) -> Hit | list[Hit]:
    """Align a sequence to one structure.

    Args:
        sequence: A str, or Biopython's Seq or SeqRecord; or a list of those, which is aligned on all threads.
        structure: FILE, FILE:CHAIN, a hit's `template`, a `Model` or a Bio.PDB object.
        options: The method, the networks and the user's own files.

    Returns:
        A `Hit`, or a list of them for a list. `alignment.pairs` are zero-based indices, and the E-value is that of a
        library of one.
    """
    is_one = is_one_sequence(sequence) or not isinstance(sequence, Iterable)
    queries = [one_query(sequence)] if is_one else as_queries(sequence)  # type: ignore[arg-type]
    run, chain = _start(queries, structure, replace(options or Options(), model=False))
    from discover_core.networks.hardware import serial_libraries

    with serial_libraries():
        threads = min(run.options.threads, len(queries))
        hits = list(each(lambda query: aligned(run, predicted(run, query), chain), queries, threads, "Alignments"))
    return hits[0] if is_one else hits
