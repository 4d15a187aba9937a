"""A run's output folder: one folder for each query, which a later run reuses only if nothing has changed."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from discover_core.features.catalogue import digest
from discover_core.formats.files import write_text
from discover_core.formats.model import format_mmcif, format_pdb
from discover_core.formats.results import format_hits, format_residues, summary_row
from discover_core.records import Result

SUMMARY = "summary.tsv"
_STAMP = ".done.json"
_FILES = ("hits.tsv", "residues.tsv", "model.pdb", "model.cif")
_RESERVED = re.compile(r"summary\.tsv|(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.", re.IGNORECASE)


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
    """Replace our files in the folder, leaving any others, and return the summary row."""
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
    if not result.error:
        digests = {name: digest(text.encode()) for name, text in files.items()}
        write_text(folder / _STAMP, json.dumps({"key": key, "files": digests, "row": row}))
    return row
