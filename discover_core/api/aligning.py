"""Aligning sequences to one structure.

People call this in loops over many pairs, so what is worked out for a sequence or a structure alone is kept.
"""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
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
    from discover_core.methods.protocol import Aligner
    from discover_core.networks.predict import TemplateEncoder
    from discover_core.records.stages import Prediction
    from discover_core.run import Run

T = TypeVar("T")
_LONGEST_PAIRED = 2000


class _Recent(Generic[T]):
    """The values that were used last, up to a total `room`. The very last is kept whatever its size."""

    def __init__(self, room: int) -> None:
        self.room, self._taken, self._lock = room, 0, threading.Lock()
        self._kept: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()

    def get(self, key: Hashable, size: int, make: Callable[[], T]) -> T:
        """The value that is kept under this key, or else a new one."""
        value = found[0] if (found := self._kept.get(key)) else make()
        with self._lock:
            self._taken += 0 if key in self._kept else size
            self._kept[key] = value, size
            self._kept.move_to_end(key)
            while len(self._kept) > 1 and self._taken > self.room:
                self._taken -= self._kept.popitem(last=False)[1][1]
        return value


_PREDICTIONS: "_Recent[Prediction]" = _Recent(2 * 10**6)
"""Counted in pairs of residues: about 90 queries of 150 residues. With their aligners they take some 400 MB."""
_ALIGNERS: "_Recent[Aligner]" = _Recent(2 * 10**6)
_TEMPLATES: "_Recent[TemplateFeatures]" = _Recent(3 * 10**5)
"""Counted in residues: about 2,000 templates."""
_FILES: _Recent[Chain] = _Recent(3 * 10**8)
"""Counted in bytes of the files, of which a chain is a small part."""
_ENCODERS: "_Recent[TemplateEncoder]" = _Recent(1)


def _chain_of(structure: Structure) -> Chain:
    """A file is parsed again only if its content has changed."""
    if isinstance(structure, str | PathLike):
        for file in filter(os.path.isfile, (structure, str(structure).rpartition(":")[0])):
            content = Path(file).read_bytes()
            return _FILES.get((str(structure), digest(content)), len(content), lambda: one_chain(structure))
    return one_chain(structure)


def _start(queries: list[Query], structure: Structure, options: Options) -> tuple["Run", Chain]:
    for query in queries:
        if query.problem:
            raise DiscoverError(f"{query.name}: {query.problem}")
        if len(query.sequence) > _LONGEST_PAIRED:
            raise DiscoverError(
                f"{query.name}: for one structure the limit is {_LONGEST_PAIRED:,} residues; cut out a part"
            )
    if reason := refusal(chain := _chain_of(structure)):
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
    (window,), method = prediction.windows, run.method
    aligner = _ALIGNERS.get(
        (window, repr(method.settings())),
        len(window.features) ** 2,
        lambda: method.align.aligner(window, method.scan, run.bundle),
    )
    return run.align(prediction, chain, features, aligner)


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
    options = options or Options()
    run, chain = _start(queries, structure, options if options.builder == "builtin" else replace(options, model=False))
    from discover_core.networks.hardware import serial_libraries

    with serial_libraries():
        threads = min(run.options.threads, len(queries))
        hits = list(each(lambda query: aligned(run, predicted(run, query), chain), queries, threads, "Alignments"))
    return hits[0] if is_one else hits
