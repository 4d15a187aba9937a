"""A finished run's hits as the inputs of other programs."""

import json
import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Floats
from discover_core.errors import DiscoverError
from discover_core.formats import alignments
from discover_core.formats.files import is_taken, read_bytes, staged, write_text
from discover_core.formats.model import format_template_mmcif
from discover_core.formats.structure import read_chain
from discover_core.formats.superposed import format_backbone
from discover_core.geometry import beta_carbons
from discover_core.library.store import Structures
from discover_core.records import Chain, Hit, Query
from discover_core.report.folder import read_results
from discover_core.report.superposition import laid_on

log = logging.getLogger(__name__)

FORMATS = ("fasta", "a3m", "pir", "hhr", "blast", "superposed", "alphafold3", "colabfold", "boltz")
_NETWORKS = FORMATS[-3:]
_NETWORK_TOP, _NETWORK_PROBABILITY = 4, 0.5
"""The folding networks use four templates at most, and a wrong one misleads them."""

Files = dict[str, str]
"""Texts by their path under the export's folder."""


def _with_beta(chain: Chain) -> Floats:
    return np.concatenate([chain.backbone, beta_carbons(chain.backbone)[:, None]], axis=1)


def _threaded(hit: Hit, name: str) -> str:
    """The template's backbone under the query's sequence, so that a program which aligns again finds our pairs."""
    (i, j), atoms = hit.alignment.pairs.T, np.full((len(hit.alignment.query), 5, 3), np.nan)
    atoms[i] = _with_beta(hit.template)[j]
    return format_template_mmcif(name, hit.alignment.query, atoms, hit.template.released)


def _alphafold3(query: Query, hits: Sequence[Hit], name: str) -> Files:
    """A template's file lists only its observed residues as its sequence, so the indices count those."""
    templates = [
        {
            "mmcif": format_template_mmcif(
                f"t{n}", hit.template.sequence, _with_beta(hit.template), hit.template.released
            ),
            "queryIndices": hit.alignment.pairs[:, 0].tolist(),
            "templateIndices": hit.alignment.pairs[:, 1].tolist(),
        }
        for n, hit in enumerate(hits, 1)
    ]
    protein = {"id": "A", "sequence": query.sequence, "templates": templates}
    if templates:  # AlphaFold 3 takes templates only with both keys, and searches for an MSA only without them.
        protein |= {"unpairedMsa": "", "pairedMsa": ""}
    job = {"name": name, "modelSeeds": [1], "sequences": [{"protein": protein}], "dialect": "alphafold3", "version": 1}
    return {f"{name}.json": json.dumps(job) + "\n"}


def _colabfold(query: Query, hits: Sequence[Hit], name: str) -> Files:
    templates = {f"{name}/templates/t{n:03d}.cif": _threaded(hit, f"t{n:03d}") for n, hit in enumerate(hits[:999], 1)}
    return {f"{name}/query.fasta": f">{name}\n{query.sequence}\n"} | templates


def _boltz(query: Query, hits: Sequence[Hit], name: str, folder: Path) -> Files:
    """Boltz reads paths from its working directory, so they are absolute. JSON's strings are YAML's too.

    It takes a folder as a batch only if that holds nothing but jobs, so the templates lie apart.
    """
    files = {f"templates/{name}/t{n}.cif": _threaded(hit, f"t{n}") for n, hit in enumerate(hits, 1)}
    text = f'version: 1\nsequences:\n  - protein:\n      id: A\n      sequence: "{query.sequence}"\n      msa: empty\n'
    listed = "".join(f"  - cif: {json.dumps(str(folder.absolute() / path))}\n    chain_id: A\n" for path in files)
    return files | {f"jobs/{name}.yaml": text + (f"templates:\n{listed}" if listed else "")}


def _pir(query: Query, hits: Sequence[Hit], name: str) -> Files:
    from discover_core.modelling.modeller import pir_files

    files = pir_files(query.sequence, [(hit.template, hit.alignment) for hit in hits])
    return {f"{name}/{file}": text for file, text in files.items()}


def _superposed(query: Query, hits: Sequence[Hit], name: str, run: Path) -> Files:
    """The model, and each hit's whole backbone in its frame."""
    if not (path := run / name / "model.pdb").is_file():
        if hits:
            raise DiscoverError(f"{path} is not there to superpose on. Thread again without --no-model.")
        return {}
    model, files = read_chain(path), {f"{name}/model.pdb": read_bytes(path).decode(errors="replace")}
    if model.sequence != query.sequence:
        raise DiscoverError(f"{path} no longer has every residue of the query")
    for number, hit in enumerate(hits, 1):
        stem, about = re.sub(r"[^\w.-]+", "_", hit.template.name)[:100], alignments.template_title(hit.template)
        remark = f"{hit.template.name} SUPERPOSED ON model.pdb. {about}"
        files[f"{name}/{number:02d}_{stem}.pdb"] = format_backbone(hit.template, laid_on(hit, model.trace), remark)
    return files


class Choice(NamedTuple):
    """Which of a query's hits to export. None takes the format's default."""

    top: int | None = None
    min_probability: float | None = None
    max_evalue: float | None = None


def export(run: Path, kind: str, out: Path, library: Structures, choice: Choice) -> int:
    """Write each threaded query's chosen hits into the new folder `out`. Returns the number of queries."""
    top, least, most = choice
    writers: dict[str, Callable[[Query, Sequence[Hit], str], Files]] = {
        "fasta": lambda query, hits, name: {f"{name}.fasta": alignments.format_pairs(query, hits)},
        "a3m": lambda query, hits, name: {f"{name}.a3m": alignments.format_a3m(query, hits)},
        "hhr": lambda query, hits, name: {f"{name}.hhr": alignments.format_hhr(query, hits, len(library))},
        "blast": lambda query, hits, name: {f"{name}.m8": alignments.format_blast(query, hits, len(library))},
        "boltz": lambda query, hits, name: _boltz(query, hits, name, out),
        "superposed": lambda query, hits, name: _superposed(query, hits, name, run),
        "pir": _pir,
        "alphafold3": _alphafold3,
        "colabfold": _colabfold,
    }
    if kind not in writers:
        raise DiscoverError(f"the format is one of {', '.join(FORMATS)}, not {kind!r}")
    if (top is not None and top < 1) or not 0 <= (least or 0) <= 1 or not (most or 0) >= 0:
        raise DiscoverError("top is at least 1, min_probability is from 0 to 1, and max_evalue is at least 0")
    if is_taken(out):
        raise DiscoverError(f"{out} exists already. Choose another name.")
    asked, outside_pdb = bool(least) or most is not None, set[str]()
    if kind in _NETWORKS:
        top, least = top or _NETWORK_TOP, _NETWORK_PROBABILITY if least is None else least
    count, without = 0, 0
    with staged(out) as draft:
        draft.mkdir()
        for name, query, hits in read_results(run, library):
            if asked and any(np.isnan(hit.probability) for hit in hits):
                raise DiscoverError(f"{run}: its hits have no probabilities to choose by. Use --top alone.")
            chosen = [hit for hit in hits if len(hit.reliability) and hit.passes(least, most)][:top]
            outside_pdb.update(hit.template.name for hit in chosen if not alignments.hhr_name(hit.template))
            for path, text in writers[kind](query, chosen, name).items():
                write_text(draft / path, text)
            count, without = count + 1, without + (not chosen)
    if without:
        limit = "" if most is None else f" and an E-value of {most:g} or less"
        log.info("%d of %d queries have no hit with a probability of %g or more%s", without, count, least or 0, limit)
    if kind == "hhr" and outside_pdb:
        log.warning(
            "%d templates, such as %s, have no PDB id, by which AlphaFold 2 and hhmakemodel.py would look for them",
            len(outside_pdb),
            min(outside_pdb),
        )
    return count
