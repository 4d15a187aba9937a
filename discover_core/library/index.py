"""A library that is ready to search: its structures, and their features under one template network."""

import logging
import os
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from discover_core.errors import DiscoverError
from discover_core.features.template import TemplateFeatures
from discover_core.library.cache import cache_folder as cache_folder
from discover_core.library.cache import locked as locked
from discover_core.library.columns import Block, Columns
from discover_core.library.copies import WORTH_STORING, Copies
from discover_core.library.store import Structures
from discover_core.networks.bundle import Bundle
from discover_core.records import Chain
from discover_core.work import in_processes, progress

log = logging.getLogger(__name__)

INDEX_VERSION = 1
"""Raise it with any change to the features that given weights make. Libraries then index themselves again."""
INDEX_FILES = {"vectors.bin": ("i1", 64), "profiles.bin": ("i1", 40), "traits.bin": ("u1", 4)}
"""The fields of TemplateFeatures, with their type and their bytes for each residue."""
_KEPT_EVERY = 10_000
"""Templates. Indexing that is killed goes on from the last multiple of this."""
_WORTH_A_PROCESS = 500
"""Templates. A process takes about two seconds to start."""


def index_name(bundle: Bundle) -> str:
    """The folder of the index under these weights and INDEX_VERSION. Version 1 is not spelled out."""
    return f"index-{bundle.fingerprint('template')}" + (f"-v{INDEX_VERSION}" if INDEX_VERSION > 1 else "")


def index_notes(bundle: Bundle) -> dict[str, Any]:
    """What an index's manifest says of how it was made."""
    return {"weights": bundle.fingerprint("template"), "version": INDEX_VERSION}


def _encoded(bundle: Bundle, chains: list[Chain]) -> list[Block]:
    from discover_core.networks.hardware import serial_libraries
    from discover_core.networks.predict import TemplateEncoder

    with serial_libraries():
        features = map(TemplateEncoder(bundle), chains)
        return [(1, dict(zip(INDEX_FILES, (values.tobytes() for values in one), strict=True))) for one in features]


def _extend_index(structures: Structures, folder: Path, bundle: Bundle, threads: int) -> Columns:
    with locked(folder):
        index = Columns(folder)
        missing = range(len(index), len(structures))
        if len(missing) > 100:
            log.info("Indexing %s templates", f"{len(missing):,}")
        processes = min(threads, len(missing) // _WORTH_A_PROCESS)
        rows = in_processes(partial(_encoded, bundle), map(structures.chain, missing), processes, 100)
        blocks = iter(progress(rows, "Indexing", len(missing)))
        for _ in range(0, len(missing) + 1, _KEPT_EVERY):
            index.append(islice(blocks, _KEPT_EVERY), **index_notes(bundle))
    return index


class Library(Structures):
    """Opening one indexes whatever these weights have not seen, from the coordinates that it holds.

    The index lies inside the library, or in the user's cache if the library cannot be written.
    """

    def __init__(self, folder: Path, bundle: Bundle, threads: int = 1) -> None:
        super().__init__(folder)
        place = folder / index_name(bundle)
        index = Columns(place)
        if len(index) < len(self) and not os.access(place if place.exists() else folder, os.W_OK):
            place = cache_folder() / f"{place.name}-of-{self.fingerprint}"
            index = Columns(place)
        self._place, self._bundle = place, bundle
        if len(index) < len(self):
            index = _extend_index(self, place, bundle, threads)
            self.group_copies()
        self.features = TemplateFeatures(*(index.map(name, *form) for name, form in INDEX_FILES.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the same files, and is sent none of their contents."""
        return _reopened, (self.folder.absolute(), self._bundle, self.fingerprint)

    @cached_property
    def copies(self) -> Copies:
        """Its groups of nearly identical templates."""
        return Copies(self, self._place)

    def group_copies(self) -> None:
        """Find and store the groups now, if the library is so large that its first search would notice."""
        if len(self) >= WORTH_STORING:
            self.copies = Copies(self, self._place)

    def features_of(self, template: int) -> TemplateFeatures:
        """One template's features."""
        return TemplateFeatures(*(values[self.span(template)] for values in self.features))


def _reopened(folder: Path, bundle: Bundle, fingerprint: str) -> Library:
    if (library := Library(folder, bundle)).fingerprint != fingerprint:
        raise DiscoverError(f"{folder} was changed while this run started. Run again.")
    return library
