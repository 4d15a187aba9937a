"""The files that pass from stage to stage: for each shard a folder, with one typed and versioned file for each target.

A file is JSON with the `format`, the target's name, the `seconds` spent on it so far, and its `record` or its `error`.
Arrays stand in it as their bytes, templates as their ids, and a query's features as the name of an .npz file beside it.
"""

import base64
import json
import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from discover_core import records
from discover_core.errors import DiscoverError
from discover_core.features.query import QueryFeatures
from discover_core.formats.files import read_bytes, staged, write_text
from discover_core.formats.targets import Target
from discover_core.library.store import Structures
from discover_core.networks.bundle import digest
from discover_core.records import stages
from discover_core.work import side_by_side

log = logging.getLogger(__name__)

FORMAT = 1
R = TypeVar("R")
_TYPES = {name: kind for module in (records, stages) for name, kind in vars(module).items() if is_dataclass(kind)}


class TargetFailed(DiscoverError):
    """An earlier stage has an error for this target, and no record."""


@dataclass(frozen=True)
class StageFolder(Generic[R]):
    """One stage's records of the type `kind` for one shard. Those that name templates need their `library`."""

    folder: Path
    kind: type[R]
    library: Structures | None = None

    def _file(self, name: str) -> Path:
        return self.folder / f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[:60]}~{digest(name.encode())[:10]}.json"

    def _plain(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"array": [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}
        if isinstance(value, records.Chain):
            return {"in_library": value.name, "copies": value.copies, "copy_ligands": value.copy_ligands}
        if isinstance(value, QueryFeatures):  # Targets of one sequence share the file.
            file = f"{digest(*(np.asarray(getattr(value, one.name)).tobytes() for one in fields(value)))}.npz"
            if not (self.folder / file).exists():
                value.save(self.folder / file)
            return {"npz": file}
        if is_dataclass(value):
            return {"type": type(value).__name__, **{one.name: getattr(value, one.name) for one in fields(value)}}
        return value.item()

    def _typed(self, plain: dict[str, Any]) -> Any:
        match plain:
            case {"array": [dtype, shape, data]}:
                return np.frombuffer(bytearray(base64.b64decode(data)), dtype).reshape(shape)
            case {"in_library": name, "copies": copies, **rest} if self.library:
                return replace(self.library.chain(self.library.places[name]), copies=tuple(copies), **rest)
            case {"npz": file}:
                return QueryFeatures.load(self.folder / file)
            case {"type": name, **values}:
                return _TYPES[name](**{key: _tuples(value) for key, value in values.items()})  # type: ignore[operator]
        return plain

    def save(self, name: str, record: R | None, seconds: float = 0, error: str = "") -> None:
        """Write a target's record, or its error."""
        entry = {"format": FORMAT, "target": name, "seconds": seconds, "error": error, "record": record}
        write_text(self._file(name), json.dumps(entry, default=self._plain))

    def _read(self, file: Path) -> dict[str, Any]:
        entry = json.loads(read_bytes(file), object_hook=self._typed)
        if entry.get("format") != FORMAT or not (entry["error"] or isinstance(entry["record"], self.kind)):
            raise OSError(f"{file} does not hold a {self.kind.__name__} of format {FORMAT}. Run its rule again.")
        return entry

    def load(self, name: str) -> tuple[R, float]:
        """A target's record and the seconds spent on it so far. If it has an error, that is raised as TargetFailed."""
        if (entry := self._read(self._file(name)))["error"]:
            raise TargetFailed(entry["error"])
        return entry["record"], entry["seconds"]

    def records(self) -> Iterator[R]:
        """Those of all the targets that have one."""
        return (entry["record"] for entry in map(self._read, sorted(self.folder.glob("*.json"))) if not entry["error"])


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


@contextmanager
def new_stage(out: Path, kind: type[R]) -> Iterator[StageFolder[R]]:
    """A folder to save records in, which becomes `out` once it is whole."""
    with staged(out) as draft:
        draft.mkdir()
        yield StageFolder(draft, kind)


def load_all(target: Target, earlier: Sequence[StageFolder[Any]]) -> tuple[list[Any], float]:
    """A target's record of each earlier stage, and the seconds that the slowest way through them took."""
    if target.problem:
        raise TargetFailed(target.problem)
    loaded = [stage.load(target.name) for stage in earlier]
    return [record for record, _ in loaded], max((seconds for _, seconds in loaded), default=0)


def for_each(
    targets: Sequence[Target],
    work: Callable[..., R],
    earlier: Sequence[StageFolder[Any]],
    out: StageFolder[R],
    threads: int,
    *,
    timed: bool = True,
) -> None:
    """Save `work(target, its threads, *its earlier records)` for each target.

    One that fails with a DiscoverError, or failed earlier, gets its error instead. Any other failure is the job's.
    """

    def attempt(target: Target, own_threads: int) -> None:
        try:
            loaded, seconds = load_all(target, earlier)
            start = time.perf_counter()
            record = work(target, own_threads, *loaded)
            out.save(target.name, record, seconds + timed * (time.perf_counter() - start))
        except DiscoverError as error:
            if not isinstance(error, TargetFailed):
                log.error("%s: %s", target.name, error)
            out.save(target.name, None, error=str(error))

    list(side_by_side(attempt, targets, threads))
