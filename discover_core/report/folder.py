"""A run's output folder: a summary, a report and a folder for each query. Later runs resume it and add to it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes
from discover_core.formats.model import format_mmcif, format_pdb
from discover_core.formats.results import SUMMARY_COLUMNS, format_hits, format_residues, summary_row
from discover_core.formats.tables import format_table, from_text, read_table
from discover_core.library.store import Structures
from discover_core.networks.bundle import digest
from discover_core.records import Chain, Hit, Query, Result
from discover_core.report.chosen import chosen_hits
from discover_core.report.ledger import Ledger
from discover_core.report.page import format_report, pack

Row = dict[str, Any]
"""A query's row of the summary."""
SUMMARY, REPORT = "summary.tsv", "report.html"
_STAMP, _RUN = ".done.json", ".run.json"
_FILES = ("hits.tsv", "residues.tsv", "model.pdb", "model.cif")
_RESERVED = re.compile(r"summary\.tsv|report\.html|(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.", re.IGNORECASE)


def folder_names(names: Sequence[str]) -> dict[str, str]:
    """A safe and distinct folder for each name: the name itself if that is safe on any file system.

    >>> folder_names(["P69905", "sp|P69905|HBA_HUMAN"])
    {'P69905': 'P69905', 'sp|P69905|HBA_HUMAN': 'sp_P69905_HBA_HUMAN~98b25b29f2'}
    """
    cases = Counter(name.casefold() for name in set(names))

    def folder(name: str) -> str:
        if (
            re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII)
            and cases[name.casefold()] == 1
            and not _RESERVED.fullmatch(name)
        ):
            return name
        return f"{re.sub('[^A-Za-z0-9]+', '_', name).strip('_')[:60] or 'query'}~{digest(name.encode())[:10]}"

    return {name: folder(name) for name in names}


def result_files(result: Result) -> dict[str, str]:
    """The texts of a threaded query's folder, by file name."""
    files = {"hits.tsv": format_hits(result.hits), "residues.tsv": format_residues(result.hits)}
    if result.model:
        files |= {"model.pdb": format_pdb(result.model), "model.cif": format_mmcif(result.model)}
    return files


class Request(NamedTuple):
    """Fingerprints of what a query's result is made from."""

    search: str
    """The sequence, the user's files, the library, the exclusions and the options that decide the hits."""
    model: str
    """The builder's options, or nothing if no model is wanted."""
    version: str
    """Our code and weights."""


def _coordinates(chain: Chain) -> str:
    return digest(chain.backbone.tobytes())


def _summary_rows(out: Path) -> list[dict[str, str]]:
    return read_table(out / SUMMARY, ["query", "folder"], comments=False)


class RunFolder:
    """A folder that holds a run, or is about to take one or more queries. The caller holds its lock.

    Without `overwrite`, whatever would cost the user a file or an earlier result is refused before any work.
    """

    def __init__(self, out: Path, names: Sequence[str], overwrite: bool) -> None:
        self.out, self.overwrite, self.ledger = out, overwrite, Ledger(out / _RUN, (REPORT, SUMMARY))
        stamps = ((path.parent.name, Ledger(path, ()).facts) for path in sorted(out.glob(f"*/{_STAMP}")))
        self._rows: dict[str, Row] = {
            facts["name"]: facts["row"] for folder, facts in stamps if facts.get("row", {}).get("folder") == folder
        }
        """The summary's row of each query that has a result here, by its name."""
        if self.ledger.facts and "files" not in self.ledger.facts:
            self._adopt_format_1()
        self._earlier = (
            _summary_rows(out) if (out / SUMMARY).is_file() and out / SUMMARY not in self.ledger.not_ours() else []
        )
        self._folders = folder_names([*self._rows, *names]) | {name: row["folder"] for name, row in self._rows.items()}
        self._library: dict[str, str | None] = {}
        if not overwrite:
            self.ledger.refuse_to_lose()
        for name in names:
            if (folder := out / self._folders[name]).exists() and not folder.is_dir():
                raise DiscoverError(
                    f"{folder} is a file, where {name}'s folder would go. Choose another output folder."
                )
            if not overwrite and name not in self._rows:
                self._ledger(name).refuse_to_lose()

    def _adopt_format_1(self) -> None:
        """Format 1 kept no digests of these two files. Its summary is ours if it says what the queries' ledgers say."""
        ours = [REPORT]
        with suppress(DiscoverError):
            rows = _summary_rows(self.out)
            stored = {row["folder"]: row for row in self._rows.values()}
            expected = format_table(list(rows[0]) if rows else [], (stored.get(row["folder"], row) for row in rows))
            ours += [SUMMARY] * (expected.encode() == read_bytes(self.out / SUMMARY))
        self.ledger.facts["files"] = {n: digest(path.read_bytes()) for n in ours if (path := self.out / n).is_file()}

    def _ledger(self, name: str) -> Ledger:
        return Ledger(self.out / self._folders[name] / _STAMP, _FILES)

    def check_library(self, names: Sequence[str], folder: Path | None, fingerprint: str) -> None:
        """Refuse to leave results of two libraries in one run, which `export` could not read."""
        facts, self._library = (
            self.ledger.facts,
            {"library": str(folder.absolute()) if folder else None, "fingerprint": fingerprint},
        )
        if self._rows.keys() - set(names) and facts and all(facts.get(k) != v for k, v in self._library.items()):
            library = facts.get("library") or "the starter library"
            raise DiscoverError(f"{self.out} holds other queries' hits in {library}. Choose another output folder.")

    def is_finished(self, name: str, request: Request) -> bool:
        """Whether a query's result can stay, edited or not. If not, raises unless it may be replaced."""
        ledger = self._ledger(name)
        earlier, whole = Request(*ledger.facts.get("request", ("", "", ""))), ledger.is_whole()
        same = earlier.search == request.search and request.model in ("", earlier.model)
        current = earlier.version == request.version or earlier.model != request.model  # Models stay, even old ones.
        if whole and same and current and not ledger.facts.get("failed") and not (self.overwrite and ledger.not_ours()):
            return True
        if not self.overwrite:
            ledger.refuse_to_lose()
            only_adds = earlier.search == request.search and earlier.model in ("", request.model)
            if name in self._rows and not (only_adds or ledger.facts.get("failed") or "pending" in ledger.facts):
                raise DiscoverError(
                    f"{ledger.folder / 'hits.tsv'} is an earlier result for {name}, from another sequence, library, "
                    "input or option. Choose another output folder, or add --overwrite to replace it."
                )
        return False

    def row(self, name: str) -> Row:
        """The summary's row of a query that has a result here."""
        return self._rows[name]

    def write(self, result: Result, request: Request) -> Row:
        """Store a result and return its summary row. One that failed never replaces one that did not."""
        name, ledger = result.query.name, self._ledger(result.query.name)
        if result.query.problem or (result.error and ledger.is_whole() and not ledger.facts.get("failed")):
            return summary_row(Result(replace(result.query, problem=result.error), error=result.error), "")
        row = summary_row(result, ledger.folder.name)
        facts = {"request": request, "failed": bool(result.error), "name": name, "sequence": result.query.sequence}
        templates = {hit.template.name: _coordinates(hit.template) for hit in result.hits}
        ledger.replace(result_files(result), facts | {"row": row, "templates": templates, "shown": pack(result)})
        self._rows[name] = row
        return row

    def finish(self, rows: Sequence[Row]) -> None:
        """Write the report and the summary: of these rows, and of every query of earlier runs, in their order."""
        names, folders = {row["query"] for row in rows}, {row.get("folder") for row in rows}
        every = [row for row in self._rows.values() if row["folder"] not in folders]
        every += [row for row in self._earlier if not row["folder"] and row["query"] not in names] + list(rows)
        places = {row["query"]: at for at, row in enumerate(self._earlier)}
        every.sort(key=lambda row: places.get(row["query"], len(places)))
        parts = [
            Ledger(self.out / row["folder"] / _STAMP, ()).facts["shown"] if row.get("folder") else "" for row in every
        ]
        report = format_report([{**row, "query": from_text(row["query"])} for row in every], parts)
        library = self._library or {key: self.ledger.facts.get(key) for key in ("library", "fingerprint")}
        self.ledger.replace({REPORT: report, SUMMARY: format_table(SUMMARY_COLUMNS, every)}, library)


def library_of(out: Path) -> str | None:
    """Where a finished run's library was. None is the starter library."""
    if not (out / SUMMARY).is_file() or not (out / _RUN).is_file():
        raise DiscoverError(f"{out} does not hold a finished run of `discover thread`")
    return Ledger(out / _RUN, ()).facts.get("library")


def read_results(out: Path, library: Structures) -> Iterator[tuple[str, Query, list[Hit]]]:
    """Each threaded query's folder name, and the hits that its hits.tsv still has."""

    def chain_of(name: str) -> Chain | None:
        return library.chain(library.places[name]) if name in library.places else None

    for name in (row["folder"] for row in _summary_rows(out) if row["folder"]):
        if name != Path(name).name or not (facts := Ledger(out / name / _STAMP, ()).facts):
            raise DiscoverError(f"{out / SUMMARY}: {name!r} is no folder of this run")
        hits = chosen_hits(out / name, facts["shown"], chain_of)
        for chain in (hit.template for hit in hits):
            if facts.get("templates", {}).get(chain.name) not in (None, _coordinates(chain)):
                raise DiscoverError(
                    f"{library.columns.folder} has other coordinates for {chain.name} than {out / name} was made with. "
                    "Give the run's own --library, or thread again."
                )
        yield name, Query(facts["name"], facts["sequence"]), hits
