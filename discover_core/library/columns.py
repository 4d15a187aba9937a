"""A folder of append-only binary files, of which a manifest says how much counts.

Bytes are appended first and the manifest is replaced last, so a reader never sees half an addition,
and what a killed writer left is cut off by the next.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.arrays import Array
from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes, write_text

MANIFEST = "manifest.json"

Block = tuple[int, Mapping[str, bytes | memoryview]]
"""A number of rows, and their bytes in each file."""


class Columns:
    """The state of such a folder when it was opened. One that has no manifest yet is empty.

    Whoever writes holds the folder's lock.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest: dict[str, Any] = {"rows": 0, "bytes": {}, "fingerprint": ""}
        if (folder / MANIFEST).exists():
            try:
                stored = json.loads(read_bytes(folder / MANIFEST))
                self.manifest = stored | {key: stored[key] for key in self.manifest}
            except (ValueError, KeyError, TypeError) as error:
                raise DiscoverError(f"{folder / MANIFEST} is damaged: {error}") from error
        for name, size in self.manifest["bytes"].items():
            if not (folder / name).is_file() or (folder / name).stat().st_size < size:
                raise DiscoverError(f"{folder / name} is missing or cut short. Copy or build the library again.")

    def __len__(self) -> int:
        return int(self.manifest["rows"])

    def map(self, name: str, dtype: str | np.dtype[Any], *shape: int) -> Array:
        """A file as a read-only array of rows of this shape."""
        size = self.manifest["bytes"].get(name, 0)
        raw = np.memmap(self.folder / name, np.uint8, "r", shape=size) if size else np.zeros(0, np.uint8)
        return np.asarray(raw).view(dtype).reshape(-1, *shape)

    def append(self, blocks: Iterable[Block], outdated: Sequence[str] = (), **notes: object) -> None:
        """Add rows, put notes into the manifest, and delete the `outdated` files, all or nothing.

        The fingerprint covers every byte of the rows, and changes too when files are outdated.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        sizes = {name: size for name, size in self.manifest["bytes"].items() if name not in outdated}
        count, files, fingerprint = len(self), {}, hashlib.sha256(self.manifest["fingerprint"].encode())
        with ExitStack() as stack:
            for rows, block in blocks:
                for name, data in block.items():
                    if name not in files:
                        files[name] = stack.enter_context((self.folder / name).open("ab"))
                        files[name].truncate(sizes.setdefault(name, 0))
                    sizes[name] += files[name].write(data)
                    fingerprint.update(data if rows or outdated else b"")
                count += rows
            for file in files.values():
                file.flush()
                os.fsync(file.fileno())
        if count > len(self) or outdated:
            self.manifest["fingerprint"] = fingerprint.hexdigest()[:16]
        self.manifest |= {"rows": count, "bytes": sizes, **notes}
        write_text(self.folder / MANIFEST, json.dumps(self.manifest, indent=1) + "\n")
        for name in outdated:
            (self.folder / name).unlink(missing_ok=True)
