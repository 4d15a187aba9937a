"""All that the report shows of one query, as gzipped JSON in base 64. `export` reads its hits from the same record."""

import base64
import gzip
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.formats.files import read_bytes
from discover_core.formats.model import format_pdb
from discover_core.formats.results import as_cells, domain_row, hit_row
from discover_core.geometry import CA, beta_carbons
from discover_core.records import Alignment, Chain, Domain, Hit, Model, Result
from discover_core.report.superposition import laid_on

Details = dict[str, Any]
VERSION = 2
_ERROR_MAP_SIDE, _COPIES_NAMED = 120, 10


def _letters(states: Ints) -> str:
    return "".join("HE-"[state] for state in states.tolist())


def _percents(shares: Floats) -> list[int | None]:
    return [None if np.isnan(share) else round(100 * share) for share in shares.tolist()]


def _steps(atoms: Floats) -> list[int]:
    """From each atom to the next in hundredths of an Å, which takes half the room of the coordinates."""
    return np.diff(np.rint(100 * atoms.reshape(-1, 3)).astype(int), axis=0, prepend=0).ravel().tolist()


def _contacts(hit: Hit) -> list[int]:
    """The query's residues, six or more apart, whose partners in the template have their CB atoms within 8 Å."""
    from scipy.spatial import KDTree

    i, j = hit.alignment.pairs.T
    pairs = i[KDTree(beta_carbons(hit.template.backbone[j])).query_pairs(8, output_type="ndarray")]
    return np.unique(pairs[pairs[:, 1] - pairs[:, 0] >= 6], axis=0).ravel().tolist()


def _of_hit(rank: int, hit: Hit, trace: Floats | None) -> Details:
    from discover_core.networks.template_graph import states_of

    chain, j = hit.template, hit.alignment.pairs[:, 1]
    shown = {key: cell for key, cell in as_cells(hit_row(rank, hit), marked=False).items() if cell != ""}
    shown |= {
        "confident": hit.confident,
        "reliability": _percents(hit.reliability),
        "states": _letters(states_of(chain)),
    }
    shown |= {"url": chain.url, "copies": ",".join(chain.copies[:_COPIES_NAMED]), "copy_count": len(chain.copies) or ""}
    if chain.author_numbering:
        shown["author"] = {"chain": chain.chain_id, "numbers": chain.numbers.tolist(), "codes": chain.insertion_codes}
    if len(j):
        span = laid_on(hit, trace)[j[0] : j[-1] + 1]
        shown |= {"atoms": ["N", "CA", "C", "O"], "steps": _steps(span), "contacts": _contacts(hit)}
    return shown


def _of_domain(domain: Domain, hits: tuple[Hit, ...]) -> Details:
    cells, own = as_cells(domain_row("", domain), marked=False), domain.hit
    if own is None:
        return cells
    ranks = (n for n, hit in enumerate(hits, 1) if (hit.template.name, hit.domain) == (own.template.name, own.domain))
    fold = own.template.fold_name if own.lends_name else ""
    return cells | {"rank": next(ranks, None), "confident": own.confident, "fold_name": fold}


def _of_model(model: Model, pdb: str) -> Details:
    shown: Details = {"pdb": pdb, "confidence": _percents(model.confidence / 100)}
    shown |= {"templates": model.templates}
    shown["disordered"] = model.disordered
    if model.distance_error is not None:
        sample = np.linspace(0, len(model.sequence) - 1, min(len(model.sequence), _ERROR_MAP_SIDE)).round().astype(int)
        shown["errors"] = np.rint(2 * model.distance_error[np.ix_(sample, sample)]).astype(int).tolist()  # Half Å.
    return shown


def details_of(result: Result, pdb: str | None = None) -> Details:
    """A result as plain values. `pdb` is its model's file, if that is at hand."""
    trace = result.model.atoms[:, CA] if result.model else None
    details: Details = {"version": VERSION, "sequence": result.query.sequence}
    details["hits"] = [_of_hit(rank, hit, trace) for rank, hit in enumerate(result.hits, 1)]
    details["domains"] = [_of_domain(domain, result.hits) for domain in result.domains]
    if result.outline:
        details |= {"states": _letters(result.outline.states), "contacts": result.outline.contacts.ravel().tolist()}
    if result.model:
        details["model"] = _of_model(result.model, pdb or format_pdb(result.model))
    return details


def pack(details: Details) -> str:
    """As text that is safe inside a script or a page."""
    return base64.b64encode(gzip.compress(json.dumps(details, separators=(",", ":")).encode(), 3, mtime=0)).decode()


def unpack(packed: str) -> Details:
    """The inverse of `pack`."""
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def _old_hit(old: Mapping[str, Any]) -> tuple[Hit, Details]:
    """Version 1 kept only the CA atoms, and those of a few hits."""
    alignment, nothing = Alignment.from_rows(*old["rows"]), np.zeros(0)
    chain = Chain(old["template"], "", alignment.template, nothing, nothing.astype(int), "", nothing)
    chain = replace(chain, description=old["description"], label=old["label"], predicted=old["released"] == "predicted")
    numbers = {key: float(old.get(key) or "nan") for key in ("score", "probability", "evalue", "expected_tm")}
    hit = Hit(chain, alignment, reliability=np.array(old["reliability"], float) / 100, domain=old["domain"], **numbers)
    shown = as_cells(hit_row(old["rank"], hit), marked=False) | {"released": "" if chain.predicted else old["released"]}
    shown |= {key: old[key] for key in ("confident", "reliability", "states", "contacts") if key in old}
    if "trace" in old:
        shown |= {"atoms": ["CA"], "steps": _steps(np.array(old["trace"]) / 10)}
    return hit, {key: value for key, value in shown.items() if value != ""}


def _old_domains(hits: tuple[Hit, ...]) -> Iterator[Domain]:
    """Version 1 numbered the domains but gave them no bounds, so each spans its best hit."""
    aligned = sorted((hit for hit in hits if len(hit.reliability)), key=lambda hit: (hit.domain, not hit.confident))
    for number, (best, *_) in groupby(aligned, lambda hit: hit.domain):
        first, last = best.alignment.pairs[[0, -1], 0].tolist()
        yield Domain(number, ((first, last + 1),), best)


def upgraded(old: Details, sequence: str, folder: Path) -> Details:
    """The details that release 0.1.0 stored, as today's. The model is the one in the query's folder."""
    both = [_old_hit(hit) for hit in old["hits"]]
    hits = tuple(hit for hit, _ in both)
    details: Details = {key: old[key] for key in ("states", "contacts") if key in old}
    details |= {"version": VERSION, "sequence": sequence, "hits": [shown for _, shown in both]}
    details["domains"] = [_of_domain(domain, hits) for domain in _old_domains(hits)]
    if "confidence" in old and (folder / "model.pdb").is_file():
        text = read_bytes(folder / "model.pdb").decode(errors="replace")
        templates = re.findall(r"^REMARK 220 TEMPLATE (.*\S)", text, re.MULTILINE)
        details["model"] = {"pdb": text, "confidence": old["confidence"], "templates": templates, "disordered": []}
    return details
