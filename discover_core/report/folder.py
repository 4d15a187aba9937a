"""A run's output folder: a summary, a report and a folder for each query. Later runs resume it and add to it."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes
from discover_core.formats.model import format_mmcif, format_pdb
from discover_core.formats.results import (
    DOMAIN_COLUMNS,
    SUMMARY_COLUMNS,
    Row,
    as_cells,
    format_hits,
    format_residues,
    summary_row,
)
from discover_core.formats.tables import format_table, read_table
from discover_core.library.store import Structures
from discover_core.networks.bundle import digest
from discover_core.records import Chain, Hit, Query, Result
from discover_core.report import page
from discover_core.report.chosen import chosen_hits
from discover_core.report.details import Details, details_of, pack, unpack, upgraded
from discover_core.report.ledger import Ledger

SUMMARY, DOMAINS, REPORT = "summary.tsv", "domains.tsv", "report.html"
_STAMP, _RUN = ".done.json", ".run.json"
_FILES = ("hits.tsv", "residues.tsv", "model.pdb", "model.cif", page.DETAILS)
_RESERVED = re.compile(r"(summary|domains)\.tsv|report\.html|(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.", re.IGNORECASE)
_UNIPROT = re.compile(r"(?:sp|tr)\|([A-Z]\d[A-Z0-9]{3}\d(?:[A-Z0-9]{4})?(?:-\d+)?)(?:\|\S*)?")


def folder_names(names: Sequence[str]) -> dict[str, str]:
    """A safe and distinct folder for each name: the name, or its UniProt accession, if that is safe on any file system.

    >>> list(folder_names(["mine", "sp|P69905|HBA_HUMAN", "my protein"]).values())
    ['mine', 'P69905', 'my_protein~b51b2ed458']
    """
    wanted = {name: found[1] if (found := _UNIPROT.fullmatch(name)) else name for name in names}
    cases = Counter(short.casefold() for short in wanted.values())

    def folder(name: str, short: str) -> str:
        is_safe = re.fullmatch(r"\w[\w.-]{0,99}", short, re.ASCII) and not _RESERVED.fullmatch(short)
        if is_safe and cases[short.casefold()] == 1:
            return short
        return f"{re.sub('[^A-Za-z0-9]+', '_', name).strip('_')[:60] or 'query'}~{digest(name.encode())[:10]}"

    return {name: folder(name, short) for name, short in wanted.items()}


def result_files(result: Result) -> dict[str, str]:
    """The texts of a threaded query's tables and models, by file name."""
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


class Formatted(NamedTuple):
    """A result as a run folder stores it. Workers format it, and only the holder of the folder's lock writes."""

    query: Query
    error: str
    row: Row
    """Of the summary, with the folder left blank."""
    files: dict[str, str]
    templates: dict[str, str]
    """A fingerprint of each hit's coordinates."""
    domains: list[Row]


def formatted(result: Result) -> Formatted:
    """All of a result's files and rows."""
    if result.query.problem:
        return Formatted(result.query, result.error, {}, {}, {}, [])
    files = result_files(result)
    details = details_of(result, files.get("model.pdb"))
    files[page.DETAILS] = page.format_details(pack(details))
    templates = {hit.template.name: _coordinates(hit.template) for hit in result.hits}
    return Formatted(result.query, result.error, summary_row(result, ""), files, templates, details["domains"])


def _details(ledger: Ledger) -> Details:
    """What is stored of a query's result. Format 1 kept it in the ledger."""
    if "shown" in ledger.facts:
        return upgraded(unpack(ledger.facts["shown"]), ledger.facts["sequence"], ledger.folder)
    path = ledger.folder / page.DETAILS
    try:
        return unpack(page.parse_details(read_bytes(path).decode()))
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise DiscoverError(f"{path} is damaged. Thread this query again, with --overwrite.") from error


def _summary_rows(out: Path) -> list[dict[str, str]]:
    return read_table(out / SUMMARY, ["query", "folder"], comments=False)


class RunFolder:
    """A folder that holds a run, or is about to take one or more queries. The caller holds its lock.

    Without `overwrite`, whatever would cost the user a file or an earlier result is refused before any work.
    """

    def __init__(self, out: Path, names: Sequence[str], overwrite: bool) -> None:
        self.out, self.overwrite, self.ledger = out, overwrite, Ledger(out / _RUN, (REPORT, DOMAINS, SUMMARY))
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
                    "input or option. Choose another output folder, or add --overwrite to replace it and its model."
                )
        return False

    def row(self, name: str) -> Row:
        """The summary's row of a query that has a result here."""
        return self._rows[name]

    def write(self, result: Formatted, request: Request) -> Row:
        """Store a result and return its summary row. One that failed never replaces one that did not."""
        name, ledger = result.query.name, self._ledger(result.query.name)
        if result.query.problem or (result.error and ledger.is_whole() and not ledger.facts.get("failed")):
            return summary_row(Result(replace(result.query, problem=result.error), error=result.error), "")
        row = result.row | {"folder": ledger.folder.name}
        facts = {"request": request, "failed": bool(result.error), "name": name, "sequence": result.query.sequence}
        ledger.replace(result.files, facts | {"row": row, "templates": result.templates, "domains": result.domains})
        self._rows[name] = row
        return row

    def finish(self, rows: Sequence[Row]) -> None:
        """Write the report and the two tables: of these rows, and of every query of earlier runs, in their order."""
        names, folders = {row["query"] for row in rows}, {row.get("folder") for row in rows}
        every = [row for row in self._rows.values() if row["folder"] not in folders]
        every += [row for row in self._earlier if not row["folder"] and row["query"] not in names] + list(rows)
        places = {row["query"]: at for at, row in enumerate(self._earlier)}
        every.sort(key=lambda row: places.get(row["query"], len(places)))
        domains, packed = self._shown([row["folder"] for row in every if row.get("folder")])
        own = [domains.get(row.get("folder", ""), []) for row in every]
        lines = (as_cells(one) | {"query": row["query"]} for row, some in zip(every, own, strict=True) for one in some)
        files = {REPORT: page.format_report(every, own, packed), DOMAINS: format_table(DOMAIN_COLUMNS, lines)}
        library = self._library or {key: self.ledger.facts.get(key) for key in ("library", "fingerprint")}
        self.ledger.replace(files | {SUMMARY: format_table(SUMMARY_COLUMNS, every)}, library)

    def _shown(self, folders: Sequence[str]) -> tuple[dict[str, list[Row]], dict[str, str]]:
        """By folder: the domains' rows, and the details that the report holds itself, which are all or none."""
        domains, packed = {}, {}
        stores = (self.out / name / file for name in folders for file in (_STAMP, page.DETAILS))
        sizes = (path.stat().st_size for path in stores if path.is_file())
        is_one_file = len(folders) == 1 or sum(sizes) <= page.LARGEST_EMBEDDED
        for name in folders:
            ledger = Ledger(self.out / name / _STAMP, _FILES)
            if "shown" in ledger.facts:
                details = _details(ledger)
                domains[name], script = details["domains"], page.format_details(pack(details))
                if not is_one_file:
                    ledger.add(page.DETAILS, script)
            else:
                domains[name], path = ledger.facts["domains"], ledger.folder / page.DETAILS
                script = read_bytes(path).decode(errors="replace") if is_one_file and path.is_file() else ""
            if is_one_file:
                with suppress(ValueError):  # The page then says that this query's details are missing.
                    packed[name] = page.parse_details(script)
        return domains, packed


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
        if name != Path(name).name or not (facts := (ledger := Ledger(out / name / _STAMP, ())).facts):
            raise DiscoverError(f"{out / SUMMARY}: {name!r} is no folder of this run")
        hits = chosen_hits(out / name, _details(ledger)["hits"], chain_of)
        for chain in (hit.template for hit in hits):
            if facts.get("templates", {}).get(chain.name) not in (None, _coordinates(chain)):
                raise DiscoverError(
                    f"{library.columns.folder} has other coordinates for {chain.name} than {out / name} was made with. "
                    "Give the run's own --library, or thread again."
                )
        yield name, Query(facts["name"], facts["sequence"]), hits
