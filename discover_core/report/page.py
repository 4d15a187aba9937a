"""A run's report: one HTML file that needs no network. Each query's part is packed, and opened only when shown."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.arrays import Array
from discover_core.geometry import CA
from discover_core.records import Hit, Result

_IN_SPACE = 5
"""So many hits, and the first of each domain, get their coordinates and contacts into the report."""
_ASSETS = Path(__file__).parent


def _letters(states: Array) -> str:
    return "".join("HE-"[state] for state in states.tolist())


def _tenths(points: Array) -> list[int]:
    return np.rint(10 * points).astype(int).ravel().tolist()


def _in_space(hit: Hit, model: Array | None) -> dict[str, list[int]]:
    """The template's aligned span laid on the model, and its contacts at the query's positions."""
    from discover_core.kernels.superpose import superpose
    from discover_core.methods.treecrf.nesting import contacts_of

    (i, j), trace = hit.alignment.pairs.T, hit.template.trace.astype(float)
    on_query, weights = np.full(len(trace), -1), hit.reliability + 0.01
    on_query[j] = i
    touching = on_query[contacts_of(hit.template)]
    if model is not None:
        for _ in range(5):
            rotation, shift = superpose(trace[j], model[i], weights.astype(float))
            trace = trace @ rotation + shift
            weights = (hit.reliability + 0.01) / (1 + ((trace[j] - model[i]) ** 2).sum(axis=1) / 9) ** 2
    return {
        "trace": _tenths(trace[j[0] : j[-1] + 1]),
        "contacts": touching[(touching >= 0).all(axis=1)].ravel().tolist(),
    }


def pack(result: Result) -> str:
    """What the report shows of one query, as gzipped JSON in base 64."""
    from discover_core.networks.template_graph import states_of

    model, hits, domains = result.model.atoms[:, CA] if result.model else None, [], set()
    for rank, hit in enumerate(result.hits, 1):
        chain = hit.template
        shown: dict[str, Any] = {
            "rank": rank,
            "template": chain.name,
            "probability": f"{hit.probability:.3f}",
            "evalue": f"{hit.evalue:.2g}",
            "expected_tm": f"{hit.expected_tm:.2f}",
            "identity": f"{hit.alignment.identity:.2f}",
            "domain": hit.domain,
            "label": chain.label,
            "released": "predicted" if chain.predicted else str(chain.released or ""),
            "description": chain.description,
            "confident": hit.confident,
            "rows": hit.alignment.rows(),
            "reliability": np.rint(100 * hit.reliability).astype(int).tolist(),
            "states": _letters(states_of(chain)),
        }
        if len(hit.reliability) >= 3 and (rank <= _IN_SPACE or hit.domain not in domains):
            shown |= _in_space(hit, model)
        domains.add(hit.domain)
        hits.append(shown)
    part: dict[str, Any] = {"hits": hits, "length": len(result.query.sequence)}
    if result.outline:
        part |= {"states": _letters(result.outline.states), "contacts": result.outline.contacts.ravel().tolist()}
    if result.model and model is not None:
        part |= {"trace": _tenths(model), "confidence": np.rint(result.model.confidence).astype(int).tolist()}
    return base64.b64encode(gzip.compress(json.dumps(part, separators=(",", ":")).encode(), 4, mtime=0)).decode()


def _viewer() -> dict[str, str]:
    """py2Dmol's page, script and licence. Importing the package would load IPython."""
    from importlib.metadata import distribution

    package = distribution("py2Dmol")
    files = {file.name: file for file in package.files or []}
    names = {"page": "viewer.html", "script": "viewer-mol.min.js", "licence": "LICENSE"}
    return {key: files[name].read_text("utf-8") for key, name in names.items()}


def format_report(rows: Sequence[Mapping[str, object]], parts: Sequence[str]) -> str:
    """From the summary's rows, and each one's packed part. Users' text is data to the page, and never markup."""
    data = json.dumps({"queries": rows, "parts": parts, "viewer": _viewer()}).replace("<", "\\u003c")
    page = (_ASSETS / "page.html").read_text("utf-8").replace("/* script */", (_ASSETS / "page.js").read_text("utf-8"))
    return page.replace("/* data */", data)
