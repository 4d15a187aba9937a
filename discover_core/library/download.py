"""Fetching public structures. Nothing here sends anything but the names of the files wanted."""

import gzip
import os
import re
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes, read_lines
from discover_core.formats.ids import pdb_id
from discover_core.work import each, progress

_SITES = {"scope40": "https://scop.berkeley.edu", "cath40": "https://download.cathdb.info"}
_PDB_SITE = "https://files.wwpdb.org"
_CATH = "cath/releases/all-releases/v4_3_0"
_COLLECTIONS = {
    "scope40": ["downloads/pdbstyle/pdbstyle-sel-gs-bib-40-2.08.tgz"],
    "cath40": [
        f"{_CATH}/non-redundant-data-sets/cath-dataset-nonredundant-S40-v4_3_0.pdb.tgz",
        f"{_CATH}/cath-classification-data/cath-domain-list-v4_3_0.txt",
    ],
}
COLLECTIONS = tuple(_COLLECTIONS)
PAUSES = (1, 4, 15)
"""Seconds before each further try. A try that got some way does not count."""


class NotAvailable(DiscoverError):
    """The server answered, and has no such file."""


def _transfer(url: str, part: Path) -> None:
    """Go on from where `part` ends, if the server can."""
    import requests

    have = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code in (404, 410):
            raise NotAvailable(f"{url}: no such file")
        if response.status_code == 416:
            part.unlink()
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        with part.open("ab" if response.status_code == 206 else "wb") as file:
            start = file.tell()
            response.raw.enforce_content_length = False
            chunks = response.raw.stream(1 << 20, decode_content=False)
            file.writelines(progress(chunks, f"{part.stem} (MB)", size >> 20 or None) if size > 1 << 24 else chunks)
            if file.tell() - start < size:
                raise ConnectionError(f"the transfer broke off after {file.tell():,} bytes")


def _verify(part: Path) -> None:
    """The services publish no checksums beside these files, but gzip carries its own."""
    if part.stem.endswith("gz"):
        try:
            with gzip.open(part) as file:
                while file.read(1 << 24):
                    pass
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            part.unlink()
            raise ConnectionError(f"the file came damaged ({error})") from error


def fetch(url: str, path: Path) -> Path:
    """Download a file unless it is there. It gets its name once it is whole. The caller holds the folder's lock."""
    from requests import RequestException
    from urllib3.exceptions import HTTPError

    part, pauses, furthest = path.with_name(f"{path.name}.part"), list(PAUSES), 0
    while not path.exists():
        try:
            _transfer(url, part)
            _verify(part)
            part.replace(path)
        except (RequestException, HTTPError, ConnectionError) as error:
            if part.exists() and part.stat().st_size > furthest:
                furthest = part.stat().st_size
            elif pauses:
                time.sleep(pauses.pop(0))
            else:
                raise DiscoverError(f"{url}: {error}\nRun again to go on from here.") from error
    return path


def _site(default: str) -> str:
    return (os.environ.get("DISCOVER_MIRROR") or default).rstrip("/")


def fetch_entry(entry: str, folder: Path) -> Path:
    """A current PDB entry as mmCIF. For any other, NotAvailable says what became of it."""
    name = f"{entry.lower()}.cif.gz"
    current, obsolete = (
        f"{_site(_PDB_SITE)}/pub/pdb/data/structures/{part}/mmCIF/{name[1:3]}/{name}"
        for part in ("divided", "obsolete")
    )
    try:
        return fetch(current, folder / name)
    except NotAvailable:
        pass
    try:
        old = fetch(obsolete, folder / f"obsolete-{name}")
    except NotAvailable:
        raise NotAvailable(f"the PDB has no entry {entry}") from None
    import gemmi

    table = gemmi.cif.read_string(read_bytes(old))[0].find("_pdbx_database_PDB_obs_spr.", ["id", "pdb_id"])
    heirs = [row.str(1) for row in table if row[0] == "OBSLTE" and row.str(1) not in ("", "NONE")]
    raise NotAvailable(f"the PDB entry {entry} is obsolete" + (f", replaced by {' '.join(heirs)}" if heirs else ""))


def fetch_collection(name: str, folder: Path) -> tuple[Path, dict[str, str]]:
    """One of COLLECTIONS: its archive, and the labels that its files do not carry."""
    archive, *lists = (fetch(f"{_site(_SITES[name])}/{path}", folder / Path(path).name) for path in _COLLECTIONS[name])
    rows = (line.split() for path in lists for line in read_lines(path) if not line.startswith("#"))
    return archive, {row[0]: ".".join(row[1:5]) for row in rows if row}


def read_ids(path: Path) -> dict[str, set[str]]:
    """The chains wanted of each entry, where an empty one means all. Ids are split by blanks, commas or semicolons."""
    wanted: dict[str, set[str]] = {}
    for number, line in enumerate(read_lines(path), 1):
        words = re.findall(r"[^\s,;\"']+", line.partition("#")[0])
        found = [pdb_id(word) for word in words]
        if not all(found) and (wanted or any(found) or any(word[0].isdigit() for word in words[:1])):
            raise DiscoverError(f"{path}: line {number}: {words[found.index(None)]!r} is no PDB id like 1ubq or 1ubq_A")
        for one in filter(None, found):
            wanted.setdefault(one.entry, set()).add(one.chain)
    if not wanted:
        raise DiscoverError(f"{path}: no PDB ids like 1ubq or 1ubq_A")
    return wanted


def fetch_entries(entries: Sequence[str], folder: Path, skip: Callable[[str], None]) -> list[Path]:
    """The files of the entries that the PDB has. `skip` is told of the others."""

    def one(entry: str) -> Path | str:
        try:
            return fetch_entry(entry, folder)
        except NotAvailable as error:
            return str(error)

    results = list(each(one, entries, 4, "Downloading"))
    for reason in (result for result in results if isinstance(result, str)):
        skip(reason)
    return [result for result in results if isinstance(result, Path)]
