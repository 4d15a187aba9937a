"""Working through one shard's targets, and the files that pass from stage to stage."""

import json
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.arrays import Array
from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes, write_text
from discover_core.formats.targets import Target
from discover_core.library.store import Structures
from discover_core.records import Alignment, Hit
from discover_core.work import side_by_side

log = logging.getLogger(__name__)

RECORDS = "records.json"
"""Where a stage that writes a folder keeps its records."""
Record = dict[str, Any]
"""What a stage found for one target, with the `seconds` that it took so far; or else its `error`."""
_NUMBERS = [field.name for field in fields(Hit) if field.type in (float, int)]


def load(path: Path) -> dict[str, Record]:
    """A stage's records by target."""
    return dict(json.loads(read_bytes(path)))


def store_hit(hit: Hit, library: Structures) -> Record:
    """A hit as plain values."""
    arrays = {"pairs": hit.alignment.pairs.ravel().tolist(), "reliability": hit.reliability.astype(float).tolist()}
    return {"template": library.places[hit.template.name]} | arrays | {name: getattr(hit, name) for name in _NUMBERS}


def load_hit(stored: Record, sequence: str, library: Structures) -> Hit:
    """The inverse of `store_hit`."""
    chain = library.chain(stored["template"])
    alignment = Alignment(sequence, chain.sequence, np.array(stored["pairs"], dtype=int).reshape(-1, 2))
    return Hit(chain, alignment, reliability=np.array(stored["reliability"]), **{key: stored[key] for key in _NUMBERS})


def allowed_by(record: Record, library: Structures) -> Array:
    """The templates that the exclusion stage left to a target."""
    return np.delete(np.arange(len(library)), np.array(record["excluded"], dtype=int))


@dataclass(frozen=True)
class Shard:
    """Some targets, and the threads to work on them with."""

    targets: Sequence[Target]
    threads: int

    def run(
        self,
        work: Callable[[Target, int], Record],
        out: Path,
        *earlier: Mapping[str, Record],
        about: Callable[[Target], Record] = lambda _: {},
    ) -> None:
        """Write `work(target, threads)` of each target. One that fails, or failed earlier, gets its error instead.

        The clock goes on from the first of the earlier stages. `about` goes into every record.
        """

        def attempt(target: Target, threads: int) -> Record:
            before = [stage[target.name] for stage in earlier]
            if error := target.problem or next((record["error"] for record in before if "error" in record), ""):
                return {"error": error}
            start = time.perf_counter() - (before[0]["seconds"] if before else 0)
            try:
                record = work(target, threads)
            except DiscoverError as failure:
                log.error("%s: %s", target.name, failure)
                return {"error": str(failure)}
            return {"seconds": time.perf_counter() - start} | record

        records = side_by_side(attempt, self.targets, self.threads)
        write_text(out, json.dumps({t.name: about(t) | one for t, one in zip(self.targets, records, strict=True)}))
