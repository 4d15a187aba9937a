"""A run's report: one HTML file that needs no network. Each query's part is packed, and opened only when shown."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.arrays import Array
from discover_core.formats.results import decimal
from discover_core.geometry import CA, beta_carbons
from discover_core.records import Chain, Hit, Result

_IN_SPACE = 5
"""So many hits, and the first of each domain, get their coordinates and contacts into the report."""
_ASSETS = Path(__file__).parent


def _letters(states: Array) -> str:
    return "".join("HE-"[state] for state in states.tolist())


def _tenths(points: Array) -> list[int]:
    return np.rint(10 * points).astype(int).ravel().tolist()


def _contacts(chain: Chain) -> Array:
    """(n, 2): the residues, six or more apart, whose CB atoms are within 8 Å."""
    from scipy.spatial import KDTree

    pairs = KDTree(beta_carbons(chain.backbone)).query_pairs(8, output_type="ndarray")
    return np.unique(pairs[pairs[:, 1] - pairs[:, 0] >= 6], axis=0)


def _percents(shares: Array) -> list[int | None]:
    return [None if np.isnan(share) else round(100 * share) for share in shares.tolist()]


def _in_space(hit: Hit, model: Array | None) -> dict[str, list[int]]:
    """The template's aligned span laid on the model, and its contacts at the query's positions."""
    from discover_core.kernels.superpose import superpose

    (i, j), trace = hit.alignment.pairs.T, hit.template.trace.astype(float)
    on_query, weights = np.full(len(trace), -1), np.nan_to_num(hit.reliability, nan=1) + 0.01
    trust = weights
    on_query[j] = i
    touching = on_query[_contacts(hit.template)]
    if model is not None:
        for _ in range(5):
            rotation, shift = superpose(trace[j], model[i], weights.astype(float))
            trace = trace @ rotation + shift
            weights = trust / (1 + ((trace[j] - model[i]) ** 2).sum(axis=1) / 9) ** 2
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
            "score": decimal(hit.score),
            "probability": decimal(hit.probability),
            "evalue": decimal(hit.evalue, ".2g"),
            "expected_tm": decimal(hit.expected_tm),
            "identity": f"{hit.alignment.identity:.2f}",
            "domain": hit.domain,
            "label": chain.label,
            "released": "predicted" if chain.predicted else str(chain.released or ""),
            "description": chain.description,
            "confident": hit.confident,
            "rows": hit.alignment.rows(),
            "reliability": _percents(hit.reliability),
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
        part |= {"trace": _tenths(model), "confidence": _percents(result.model.confidence / 100)}
    return base64.b64encode(gzip.compress(json.dumps(part, separators=(",", ":")).encode(), 4, mtime=0)).decode()


def unpack(packed: str) -> dict[str, Any]:
    """The inverse of `pack`."""
    return json.loads(gzip.decompress(base64.b64decode(packed)))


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
