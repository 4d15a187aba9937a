"""Knowing which files of a folder we wrote, so that no other file, and no change to ours, is ever lost."""

import json
import logging
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes, staged, write_text
from discover_core.networks.bundle import digest

log = logging.getLogger(__name__)

FORMAT = 2


class Ledger:
    """A hidden JSON file with the digests of the files that we wrote beside it, and `facts` of what they hold.

    `names` are all the files that we may write there. Where there is no ledger yet, `facts` is empty.
    """

    def __init__(self, path: Path, names: Iterable[str]) -> None:
        self.path, self.folder, self.names = path, path.parent, tuple(names)
        try:
            self.facts: dict[str, Any] = dict(json.loads(read_bytes(path))) if path.is_file() else {}
        except (ValueError, TypeError) as error:
            raise DiscoverError(f"{path} is damaged. Move {self.folder} away, and run again.") from error
        if self.facts.get("format", 1) > FORMAT:
            raise DiscoverError(f"{self.folder} was written by a newer DisCovER. Upgrade to use it.")

    def not_ours(self) -> list[Path]:
        """The files of our names that we did not write, or that were changed since."""
        known = [self.facts.get(key, {}) for key in ("files", "pending")]
        return [
            path
            for name in self.names
            if ((path := self.folder / name).exists() or path.is_symlink())
            and not (path.is_file() and digest(path.read_bytes()) in [digests.get(name) for digests in known])
        ]

    def is_whole(self) -> bool:
        """Whether writing finished, and every file is still there, changed or not."""
        files = self.facts.get("files", {})
        return bool(files) and "pending" not in self.facts and all((self.folder / name).is_file() for name in files)

    def refuse_to_lose(self) -> None:
        """Raise if `replace` would have to move a file of the user's."""
        for path in self.not_ours():
            why = "was changed after DisCovER wrote it" if path.name in self.facts.get("files", {}) else "is not ours"
            raise DiscoverError(
                f"{path} {why}, and this run would replace it. Choose another output folder, or add --overwrite, "
                "which keeps that file under another name."
            )

    def replace(self, files: Mapping[str, str], facts: Mapping[str, object]) -> None:
        """Put these texts in the place of our earlier files, once all of them are on the disk.

        A file that is not ours is renamed. If the process dies midway, the ledger knows both versions as ours.
        """
        digests = {name: digest(text.encode()) for name, text in files.items()}
        with ExitStack() as drafts:
            for name in files:
                drafts.enter_context(staged(self.folder / name)).write_text(files[name], "utf-8", newline="\n")
            for path in self.not_ours():
                free = next(p for n in count(1) if not (p := path.with_stem(f"{path.stem}.yours{n}")).exists())
                log.warning("Kept your %s as %s", path, path.rename(free).name)
            there = {name: digest(path.read_bytes()) for name in self.names if (path := self.folder / name).exists()}
            write_text(self.path, json.dumps(self.facts | {"files": there, "pending": digests}))
        for name in set(self.names) - files.keys():
            (self.folder / name).unlink(missing_ok=True)
        self.facts = {"format": FORMAT, **facts, "files": digests}
        write_text(self.path, json.dumps(self.facts))

    def add(self, name: str, text: str) -> None:
        """Write one more file of ours, and leave the others as they are. A file that is there already stays."""
        if not (self.folder / name).exists():
            self.facts["files"][name] = digest(text.encode())
            write_text(self.path, json.dumps(self.facts))
            write_text(self.folder / name, text)
