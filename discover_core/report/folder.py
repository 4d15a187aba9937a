"""A run's output folder: one folder for each query, which a later run reuses only if nothing has changed."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes, write_text
from discover_core.formats.model import format_mmcif, format_pdb
from discover_core.formats.results import SUMMARY_COLUMNS, format_hits, format_residues, read_hits, summary_row
from discover_core.formats.tables import as_text, format_table, read_table
from discover_core.library.store import Structures
from discover_core.networks.bundle import digest
from discover_core.records import Hit, Query, Result
from discover_core.report.page import format_report, pack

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


def finished_row(folder: Path, key: str) -> dict[str, object] | None:
    """The summary row of a whole result that was made from the same inputs, if the folder holds one."""
    try:
        stamp = json.loads((folder / _STAMP).read_text())
        whole = all(digest((folder / name).read_bytes()) == value for name, value in stamp["files"].items())
        return dict(stamp["row"]) if whole and stamp["key"] == key else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def write_result(folder: Path, result: Result, key: str) -> dict[str, object]:
    """Replace our files in the folder, leaving any others, and return the summary row.

    With a key, the result can be reused, exported and shown in the report.
    """
    files = (
        {}
        if result.query.problem
        else {"hits.tsv": format_hits(result.hits), "residues.tsv": format_residues(result.hits)}
    )
    if result.model:
        files |= {"model.pdb": format_pdb(result.model), "model.cif": format_mmcif(result.model)}
    for name in (_STAMP, *_FILES):
        (folder / name).unlink(missing_ok=True)
    for name, text in files.items():
        write_text(folder / name, text)
    row = summary_row(result, folder.name)
    if key and not result.query.problem:
        stamp: dict[str, object] = {
            "key": "" if result.error else key,
            "files": {name: digest(text.encode()) for name, text in files.items()},
        }
        stamp |= {"row": row, "name": result.query.name, "sequence": result.query.sequence, "shown": pack(result)}
        write_text(folder / _STAMP, json.dumps(stamp))
    return row


def _stamp(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads(read_bytes(folder / _STAMP)))
    except (ValueError, TypeError) as error:
        raise DiscoverError(f"{folder / _STAMP} is damaged. Run `discover thread` again.") from error


def write_run(out: Path, rows: Sequence[Mapping[str, object]], names: Sequence[str], library: Path | None) -> None:
    """The report, and last the summary, whose presence says that the run is whole. None is the starter library."""
    parts = [_stamp(out / str(row["folder"]))["shown"] if row.get("folder") else "" for row in rows]
    write_text(
        out / REPORT, format_report([{**row, "query": name} for row, name in zip(rows, names, strict=True)], parts)
    )
    write_text(out / _RUN, json.dumps({"library": library and str(library.absolute())}))
    write_text(out / SUMMARY, format_table(SUMMARY_COLUMNS, rows))


def library_of(out: Path) -> str | None:
    """Where a finished run's library was."""
    if not (out / SUMMARY).is_file() or not (out / _RUN).is_file():
        raise DiscoverError(f"{out} does not hold a finished run of `discover thread`")
    return json.loads(read_bytes(out / _RUN))["library"]


def read_results(out: Path, library: Structures) -> Iterator[tuple[str, Query, list[Hit]]]:
    """Each threaded query's folder name, and the hits that its hits.tsv still has."""
    places = {as_text(name): template for name, template in library.places.items()}
    for name in (row["folder"] for row in read_table(out / SUMMARY, ["folder"]) if row["folder"]):
        if name != Path(name).name:
            raise DiscoverError(f"{out / SUMMARY}: {name!r} is no folder of this run")
        stamp = _stamp(out / name)
        hits = read_hits(out / name, lambda template: library.chain(places[template]) if template in places else None)
        yield name, Query(stamp["name"], stamp["sequence"]), hits
