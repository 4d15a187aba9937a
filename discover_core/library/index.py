"""A library that is ready to search: its structures, and their features under one template network."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from discover_core.features.catalogue import Models
from discover_core.features.template import TemplateFeatures
from discover_core.library.columns import Columns
from discover_core.library.store import Structures
from discover_core.work import each

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    """$DISCOVER_CACHE, or the system's place for a user's caches."""
    return Path(os.environ.get("DISCOVER_CACHE") or user_cache_path("discover"))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.info("Waiting for another run that is writing %s", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _extend_index(structures: Structures, folder: Path, models: Models, threads: int) -> Columns:
    from discover_core.features.hardware import serial_libraries
    from discover_core.features.predict import TemplateEncoder

    with locked(folder), serial_libraries():
        index, encoder = Columns(folder), TemplateEncoder(models)
        missing = range(len(index), len(structures))
        if len(missing) > 100:
            log.info("Indexing %s templates", f"{len(missing):,}")
        features = each(lambda template: encoder(structures.chain(template)), missing, threads, "Indexing")
        rows = ({f"{name}.bin": values.tobytes() for name, values in one._asdict().items()} for one in features)
        index.append(rows, weights=models.fingerprint("template"))
    return index


class Library(Structures):
    """Opening one indexes whatever these weights have not seen, from the coordinates that it holds.

    The index lies inside the library, or in the user's cache if the library cannot be written.
    """

    def __init__(self, folder: Path, models: Models, threads: int = 1) -> None:
        super().__init__(folder)
        self.fingerprint = self.columns.manifest["fingerprint"]
        place = folder / f"index-{models.fingerprint('template')}"
        index = Columns(place)
        if len(index) < len(self) and not os.access(place if place.exists() else folder, os.W_OK):
            place = cache_folder() / f"{place.name}-of-{self.fingerprint}"
            index = Columns(place)
        if len(index) < len(self):
            index = _extend_index(self, place, models, threads)
        self.features = TemplateFeatures(
            index.map("vectors.bin", "i1", 64), index.map("profiles.bin", "i1", 40), index.map("traits.bin", "u1", 4)
        )

    def features_of(self, template: int) -> TemplateFeatures:
        """One template's features."""
        return TemplateFeatures(*(values[self.span(template)] for values in self.features))
