"""The user's cache, and locks on folders."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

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
