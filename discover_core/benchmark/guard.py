"""Snakemake deletes a job's outputs before it runs the job. This makes sure that they hold nothing of the user's."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from discover_core.errors import DiscoverError
from discover_core.formats.files import files_under, write_text
from discover_core.networks.bundle import digest

_LARGEST_READ = 1 << 22
"""A file of more bytes is known by its size alone."""


def _contents(output: Path) -> dict[str, str]:
    """A fingerprint of each file at or under a path, but for hidden files and indexes, which any search may add."""
    contents = {}
    for file in [output] if output.is_file() else files_under(output):
        name, size = file.relative_to(output), file.lstat().st_size
        if not any(part.startswith((".", "index-")) for part in name.parts):
            contents[str(name)] = digest(file.read_bytes()) if file.exists() and size < _LARGEST_READ else str(size)
    return contents


class Guard:
    """The lock of a results folder, and the list of what its jobs wrote."""

    def __init__(self, results: Path) -> None:
        self.results, self._file = results, results / ".written.json"
        self._lock = FileLock(results / ".lock", thread_local=False)
        self._written: dict[str, dict[str, str] | None] = {}
        """Each output's `_contents`, or None while its job is running."""

    def start(self, outputs: Mapping[str, Iterable[str]], inputs: Iterable[str]) -> None:
        """Take the folder, or refuse. `outputs` are those of the jobs to run, each with its job's logs.

        `inputs` are the files and folders that the config names. Unlike Snakemake's lock, ours goes with a killed run.
        """
        self.results.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise DiscoverError(f"another run is writing {self.results}") from None
        self._written = json.loads(self._file.read_text()) if self._file.exists() else {}
        given = [Path(path) for path in inputs]
        for name, logs in outputs.items():
            if (output := Path(name)).exists():
                theirs = [path for path in given if path.resolve().is_relative_to(output.resolve())]
                for path in theirs + self._not_ours(output, any(Path(log).exists() for log in logs)):
                    raise DiscoverError(
                        f"{path} was changed or put there by someone else, and this run would delete it. "
                        "Move it away, or set another `results` in the config."
                    )
        self._save(self._written | dict.fromkeys(map(self._key, outputs)))

    def _key(self, output: str | Path) -> str:
        return str(Path(output).absolute().relative_to(self.results.absolute()))

    def _not_ours(self, output: Path, has_log: bool) -> list[Path]:
        if (key := self._key(output)) in self._written:
            known = self._written[key]
            return [] if known is None else [output / n for n, one in _contents(output).items() if known.get(n) != one]
        if not has_log:
            return [output / name for name in _contents(output)]
        finished = output / ".snakemake_timestamp"  # The job ran without this list. What came after it is not ours.
        files = [output / name for name in _contents(output)] if finished.exists() else []
        return [file for file in files if file.lstat().st_ctime > finished.stat().st_ctime]

    def _save(self, written: dict[str, dict[str, str] | None]) -> None:
        self._written = written
        write_text(self._file, json.dumps(written))

    def finish(self) -> None:
        """Note what the jobs wrote."""
        running = [key for key, known in self._written.items() if known is None]
        self._save(self._written | {key: _contents(self.results / key) for key in running})
