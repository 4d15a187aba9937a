"""A run's report: a page that needs no network and no server.

A small run is one file. A large one keeps each query's details in that query's folder, as a script that the page loads
when the query is opened, since a page that is opened from a disk may load scripts but not read files.
"""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from discover_core.errors import DiscoverError
from discover_core.formats.tables import from_text

DETAILS = "details.js"
LARGEST_EMBEDDED = 8 * 10**6
"""Bytes of details that report.html holds itself: about fifty queries, and still small enough to mail."""

_MOLSTAR_SHA256 = "7fad5561c74bc900930fb57d6ab028d1aafdda82223a901bf932b1098e84f1f3"
"""Of build/viewer/molstar.js in the npm package molstar 5.11.0."""
_SCRIPTS = ("page", "table", "overview", "ruler", "alignment", "maps", "files", "viewer", "query", "routes")
_SUMMARY_KEYS = (
    *("query", "query_description", "status", "message", "length", "folder"),
    *("template", "probability", "evalue", "model_confidence", "description"),
)
_DOMAIN_KEYS = ("segments", "template", "label", "name", "fold_name", "confident")


def format_details(packed: str) -> str:
    """A query's details.js."""
    return f'document.currentScript.details = "{packed}";\n'


def parse_details(script: str) -> str:
    """The inverse of `format_details`. Raises ValueError for any other text."""
    if not (found := re.fullmatch(r'[\w. =]+"([\w+/=]+)";\s*', script)):
        raise ValueError("it is not as DisCovER wrote it")
    return found[1]


@cache
def _viewer() -> dict[str, str]:
    """Mol*'s script, gzipped and in base 64, and its licence."""
    folder = files("molstar_cli") / "static" / "molstar"
    script = (folder / "molstar.js").read_bytes()
    if hashlib.sha256(script).hexdigest() != _MOLSTAR_SHA256:
        raise DiscoverError(f"{folder} does not hold Mol* 5.11.0 as its makers built it. Install DisCovER again.")
    return {
        "script": base64.b64encode(gzip.compress(script, 3, mtime=0)).decode(),
        "licence": (folder / "LICENSE.molstar").read_text("utf-8"),
    }


def _cells(row: Mapping[str, Any], keys: Sequence[str]) -> list[Any]:
    return [from_text(cell) if isinstance(cell, str) else cell for cell in (row.get(key, "") for key in keys)]


def format_report(
    rows: Sequence[Mapping[str, Any]], domains: Sequence[Iterable[Mapping[str, Any]]], packed: Mapping[str, str]
) -> str:
    """report.html. Users' text is data to the page, and never markup.

    Args:
        rows: The summary's rows.
        domains: For each of those, its rows of domains.tsv, with `confident` added.
        packed: The details to hold in the page, by folder. The page loads any others from their folders.
    """
    queries = [
        [*_cells(row, _SUMMARY_KEYS), [_cells(domain, _DOMAIN_KEYS) for domain in own]]
        for row, own in zip(rows, domains, strict=True)
    ]
    run = {"keys": [*_SUMMARY_KEYS, "domains"], "domainKeys": _DOMAIN_KEYS, "queries": queries, "packed": packed}
    assets = files(__package__) / "assets"
    parts = {
        "style": (assets / "style.css").read_text("utf-8"),
        "script": "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        "run": json.dumps(run, separators=(",", ":")).replace("<", "\\u003c"),
        "viewer": json.dumps(_viewer()).replace("<", "\\u003c"),
    }
    return re.sub(r"/\* (\w+) \*/", lambda mark: parts[mark[1]], (assets / "page.html").read_text("utf-8"))
