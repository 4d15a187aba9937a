"""Fetching public files and PDB entries. Nothing is sent but the names of the files and the ids of the entries wanted.

$DISCOVER_MIRROR takes the place of every service's address.
"""

import gzip
import os
import re
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_bytes, read_lines
from discover_core.formats.ids import long_id, pdb_id
from discover_core.library.cache import cache_folder, locked
from discover_core.work import each, progress

if TYPE_CHECKING:
    from requests import Session

T = TypeVar("T")

_PDB_SITE, _NEXT_PDB_SITE = "https://files.wwpdb.org", "https://files-beta.wwpdb.org"
PAUSES = (1, 4, 15)
"""Seconds before each further try. A try that got some way does not count."""
_MOST_WAITS, _LONGEST_WAIT = 10, 300
"""How often, and for how many seconds, we wait when a server asks us to slow down."""
CONNECTIONS, _SAMPLE = 4, 50
_local = threading.local()


class NotAvailable(DiscoverError):
    """The server answered, and has no such file."""


class Damaged(DiscoverError):
    """A file arrived in full several times, and was damaged each time."""


def site(default: str) -> str:
    """A service's address, or the mirror's."""
    return (os.environ.get("DISCOVER_MIRROR") or default).rstrip("/")


def _session() -> "Session":
    """This thread's connections, which stay open from file to file."""
    import requests

    if not hasattr(_local, "session"):
        _local.session = requests.Session()
    return _local.session


def _with_retries(url: str, attempt: Callable[[], T], reached: Callable[[], int] = int) -> T:
    """Try until it works. `reached` says how many bytes have arrived so far."""
    from requests import RequestException
    from urllib3.exceptions import HTTPError

    pauses, waits, furthest = list(PAUSES), 0, 0
    while True:
        try:
            return attempt()
        except (RequestException, HTTPError, ConnectionError, Damaged) as error:
            response = getattr(error, "response", None)
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise DiscoverError(f"{url}: the site's certificate cannot be verified.") from error
            if response is not None and response.status_code == 429 and (waits := waits + 1) <= _MOST_WAITS:
                asked = response.headers.get("Retry-After", "")
                time.sleep(min(int(asked), _LONGEST_WAIT) if asked.isdigit() else PAUSES[-1])
            elif reached() > furthest:
                furthest = reached()
            elif pauses:
                time.sleep(pauses.pop(0))
            elif isinstance(error, Damaged):
                raise Damaged(f"{url}: {error}") from error
            else:
                raise DiscoverError(f"{url}: {error}\nRun again to go on from here.") from error


def _transfer(url: str, part: Path) -> None:
    """Go on from where `part` ends, if the server can, and its file is still the one that `part` began with."""
    have, version = part.stat().st_size if part.exists() else 0, part.with_suffix(".version")
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    if have and version.exists():
        headers["If-Range"] = version.read_text()
    with _session().get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code in (404, 410):
            raise NotAvailable(f"{url}: no such file")
        if response.status_code == 416:
            part.unlink()
        response.raise_for_status()
        if modified := response.headers.get("Last-Modified"):
            version.write_text(modified)
        size = int(response.headers.get("Content-Length", 0))
        with part.open("ab" if response.status_code == 206 else "wb") as file:
            start = file.tell()
            response.raw.enforce_content_length = False
            chunks = response.raw.stream(1 << 20, decode_content=not part.stem.endswith("gz"))
            file.writelines(progress(chunks, f"{part.stem} (MB)", size >> 20 or None) if size > 1 << 24 else chunks)
            if file.tell() - start < size:
                raise ConnectionError(f"the transfer broke off after {file.tell():,} bytes")
    version.unlink(missing_ok=True)


def _damage(path: Path, zipped: bool) -> str:
    """What is wrong with a file, if anything. The services publish no checksums, but gzip carries its own."""
    try:
        with (gzip.open if zipped else open)(path, "rb") as file:
            if not (start := file.read(100)) or re.match(rb"\s*<(!doctype|html)", start, re.IGNORECASE):
                return "it is empty, or a web page"
            while zipped and file.read(1 << 24):
                pass
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        return str(error)
    return ""


def fetch(url: str, path: Path) -> Path:
    """Download a file unless it is there and sound. It gets its name once it is. The caller holds the folder's lock."""
    part, zipped = path.with_name(f"{path.name}.part"), path.name.endswith("gz")

    def attempt() -> None:
        _transfer(url, part)
        if damage := _damage(part, zipped):
            part.unlink()
            raise Damaged(f"the file came damaged ({damage})")
        part.replace(path)

    if not path.exists() or _damage(path, zipped):
        _with_retries(url, attempt, lambda: part.stat().st_size if part.exists() else 0)
    return path


def size_of(url: str) -> int:
    """A file's bytes, or 0 if the server does not say."""
    from requests import RequestException

    try:
        response = _session().head(url, allow_redirects=True, timeout=20, headers={"Accept-Encoding": "identity"})
    except RequestException:
        return 0
    return int(response.headers.get("Content-Length", 0)) if response.ok else 0


def ask_graphql(url: str, query: str, **variables: Any) -> Any:
    """The data of the answer. GraphQL reports errors in the answer, with the status 200."""

    def attempt() -> Any:
        response = _session().post(url, json={"query": query, "variables": variables}, timeout=120)
        response.raise_for_status()
        answer = response.json()
        if not answer.get("data") or (answer.get("errors") and not any(answer["data"].values())):
            raise ConnectionError(f"the service answered {str(answer.get('errors'))[:300]}")
        return answer["data"]

    return _with_retries(url, attempt)


def _entry_urls(entry: str) -> list[str]:
    """In the archive's layout until July 2027, which has only ids of four characters, and in the one after."""
    full, old = long_id(entry), f"{site(_PDB_SITE)}/pub/pdb/data/structures/divided/mmCIF/{entry[1:3]}/{entry}.cif.gz"
    path = f"pub/wwpdb/pdb/data/entries/{full[-3:-1]}/{full}/structures/{full}.cif.gz"
    return list(dict.fromkeys([old] * (entry != full) + [f"{site(one)}/{path}" for one in (_PDB_SITE, _NEXT_PDB_SITE)]))


def size_of_entries(entries: Sequence[str]) -> int:
    """The bytes of these entries' files, from an evenly spread sample. 0 if the server does not say."""
    sample = entries[:: len(entries) // _SAMPLE + 1]
    sizes = [next(filter(None, map(size_of, _entry_urls(entry)[:2])), 0) for entry in sample]
    return sum(sizes) * len(entries) // max(sum(map(bool, sizes)), 1)


def _obsolescence(path: Path, entry: str) -> str:
    """That an entry is obsolete, and what replaced it, if its file says so."""
    import gemmi

    if b"OBSLTE" not in (content := read_bytes(path)):
        return ""
    table = gemmi.cif.read_string(content)[0].find("_pdbx_database_PDB_obs_spr.", ["id", "pdb_id"])
    if not (heirs := [row.str(1) for row in table if row[0] == "OBSLTE"]):
        return ""
    heirs = [heir for heir in heirs if heir not in ("", "NONE")]
    return f"the PDB entry {entry} is obsolete" + (f", replaced by {' '.join(heirs)}" if heirs else "")


def fetch_entry(entry: str, folder: Path) -> Path:
    """A current PDB entry as mmCIF, by its id in any spelling. For any other, NotAvailable says what became of it."""
    if not (found := pdb_id(entry)):
        raise NotAvailable(f"{entry!r} is no PDB id")
    entry, urls = found.entry, _entry_urls(found.entry)
    path = folder / f"{entry}.cif.gz"
    for url in [*urls, *(url.replace("/divided/", "/obsolete/") for url in urls[:1] if "/divided/" in url)]:
        try:
            fetch(url, path)
        except NotAvailable:
            continue
        except DiscoverError:
            if url.startswith(_NEXT_PDB_SITE):  # That site may be gone after the move.
                continue
            raise
        if reason := _obsolescence(path, entry) or ("/obsolete/" in url and f"the PDB entry {entry} is obsolete"):
            path.unlink()
            raise NotAvailable(reason)
        return path
    raise NotAvailable(f"the PDB has no entry {entry}")


def cached_entry(entry: str) -> Path:
    """As `fetch_entry`, once, into the user's cache."""
    with locked(folder := cache_folder() / "entries"):
        return fetch_entry(entry, folder)


def read_ids(path: Path) -> dict[str, set[str]]:
    """The chains or entities wanted of each entry, where an empty id means all.

    Ids are split by blanks, commas or semicolons. Lines of words before the first id are a title.
    """
    wanted: dict[str, set[str]] = {}
    for number, line in enumerate(read_lines(path), 1):
        words = re.findall(r"[^\s,;\"']+", line.partition("#")[0])
        found = [pdb_id(word) for word in words]
        if not all(found) and (wanted or any(found) or re.match(r"\d|pdb_\d", words[0], re.IGNORECASE)):
            raise DiscoverError(f"{path}: line {number}: {words[found.index(None)]!r} is no PDB id like 1ubq or 1ubq_A")
        for one in filter(None, found):
            wanted.setdefault(one.entry, set()).add(one.chain)
    if not wanted:
        raise DiscoverError(f"{path}: no PDB ids like 1ubq or 1ubq_A")
    return wanted


def fetch_entries(entries: Sequence[str], folder: Path, skip: Callable[[str], None]) -> list[Path]:
    """The files of the entries that the PDB has. `skip` is told of the others. A server that fails stops the run."""

    def one(entry: str) -> Path | str:
        try:
            return fetch_entry(entry, folder)
        except (NotAvailable, Damaged) as error:
            return str(error)

    results = list(each(one, entries, CONNECTIONS, "Downloading"))
    for reason in (result for result in results if isinstance(result, str)):
        skip(reason)
    return [result for result in results if isinstance(result, Path)]
