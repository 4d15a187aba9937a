"""Building a model on one structure: one chain or the structure's assembly, with or without its ligands."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from discover_core.api.aligning import aligned, checked_pair, predicted
from discover_core.api.arguments import Queries, Structure, as_queries, one_chain, one_query
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import parse_records, queries_of, read_queries, read_records
from discover_core.formats.ids import pdb_id
from discover_core.formats.structure import is_structure_file
from discover_core.options import Location, Options
from discover_core.records import Alignment, Chain, Model, Query

if TYPE_CHECKING:
    from discover_core.modelling.subunits import Fit

log = logging.getLogger(__name__)
_SPELLED_AS_ID = re.compile(r"(pdb_\w{8}|\d[a-z0-9]{3})([:_.][a-z0-9]{1,4}|[a-z])?", re.IGNORECASE)
_LONGEST_UNFOLDED = 30
"""A query and a chain of up to this many residues have no fold to thread, and are paired by their sequences."""


def _all_queries(given: Queries) -> list[Query]:
    """A colon parts two chains of a record, as it does for ColabFold."""
    if isinstance(given, str):
        records = parse_records(given.splitlines()) if given.lstrip().startswith(">") else [("", given)]
        queries = queries_of([(header or "query", text) for header, text in records])
    elif isinstance(given, PathLike):
        queries = read_queries(Path(given))
        records = read_records(Path(given)) if any(query.problem for query in queries) else []
    else:
        return as_queries(given)
    if not any(":" in text for _, text in records):
        return queries
    pieces = [
        (f"{query.name}_{number}" if ":" in text else query.name, "".join(piece.split()))
        for query, (_, text) in zip(queries, records, strict=True)
        for number, piece in enumerate(text.split(":"), 1)
    ]
    return queries_of(pieces)


def _different_queries(given: Queries, assembly: bool) -> list[Query]:
    queries = _all_queries(given)
    if not queries or (len(queries) > 1 and not assembly):
        source = f"{given}: " if isinstance(given, PathLike) else ""
        raise DiscoverError(f"{source}expected one sequence, found {len(queries)}. For a complex, add --assembly.")
    different: dict[str, Query] = {}
    for query in queries:
        if different.setdefault(query.sequence, query) is query and query.problem:
            raise DiscoverError(
                f"{given if isinstance(given, PathLike) else 'the query'}: {query.name}: {query.problem}"
            )
    if len(different) < len(queries):
        log.info("A sequence that is repeated counts once: the template's assembly sets the number of copies")
    return [one_query(query) for query in different.values()]


def _locate(structure: Location) -> tuple[Path, str | None]:
    """The file and any chain's id. What is spelled as a PDB id, and is no file, is fetched into the cache."""
    text = str(Path(structure))
    file, colon, chain_id = text.rpartition(":")
    if Path(text).exists():
        return Path(text), None
    is_id = _SPELLED_AS_ID.fullmatch(text) and not is_structure_file(Path(text)) and not (colon and Path(file).exists())
    if is_id and (found := pdb_id(text)):
        from discover_core.library.download import cached_entry

        return cached_entry(found.entry), found.chain or None
    return (Path(file), chain_id) if colon else (Path(text), None)


def _hint(chain: Chain, assembly: bool, ligands: bool) -> None:
    """Say what the template has that was not asked for."""
    if not assembly and chain.oligomeric_state not in ("", "monomer"):
        log.info("%s is part of a %s. Add --assembly to build that.", chain.name, chain.oligomeric_state)
    if not ligands and chain.ligands:
        log.info("%s binds %s. Add --ligands to carry over what fits.", chain.name, ", ".join(chain.ligands))


class _Chainwise:
    """Aligns and builds one query, by name, on one chain."""

    def __init__(self, queries: Sequence[Query], chain: Chain, alignment: Location | None, options: Options) -> None:
        self.queries, self.alignment = {query.name: query for query in queries}, alignment
        self.runs = {query.name: checked_pair(query, chain, options)[0] for query in queries}

    def align(self, name: str, chain: Chain) -> "Fit":
        """The user's alignment is taken as certain."""
        from discover_core.modelling.subunits import Fit
        from discover_core.pairing import fit_alignment, pair_residues

        query, run = self.queries[name], self.runs[name]
        if self.alignment:
            given = fit_alignment(Path(self.alignment), query.sequence, chain)
        elif len(self.queries) == 1 or max(len(query.sequence), len(chain)) > _LONGEST_UNFOLDED:
            hit = aligned(run, predicted(run, query), chain)
            return Fit(hit.alignment, hit.reliability, hit.probability)
        elif len(query.sequence) == len(chain):
            given = Alignment.from_rows(query.sequence, chain.sequence)
        else:
            given = pair_residues(query.sequence, chain)
        return Fit(given, np.ones(len(given.pairs)), 1.0)

    def build(self, name: str, chain: Chain, alignment: Alignment) -> Model:
        """Held to the chain's conformation."""
        from discover_core.ranking.selection import FEWEST_PAIRS
        from discover_core.records.stages import Prediction

        query, run = self.queries[name], self.runs[name]
        if len(alignment.pairs) < FEWEST_PAIRS:
            raise DiscoverError(f"{self.alignment or chain.name}: fewer than three residues are aligned")
        prediction = Prediction(query, ()) if run.options.protocol == "template" else predicted(run, query)
        return run.model(prediction, chain, alignment)


def _one_chain_model(query: Query, structure: Structure, alignment: Location | None, options: Options) -> Model:
    if isinstance(structure, str | PathLike):
        path, chain_id = _locate(structure)
        structure = path if chain_id is None else f"{path}:{chain_id}"
    chain = one_chain(structure)
    chainwise = _Chainwise([query], chain, alignment, options)
    _hint(chain, assembly=False, ligands=False)
    from discover_core.networks.hardware import serial_libraries

    with serial_libraries():
        return chainwise.build(query.name, chain, chainwise.align(query.name, chain).alignment)


def model(
    sequence: Queries,
    structure: Structure,
    alignment: Location | None = None,
    options: Options | None = None,
    *,
    assembly: bool | str | int = False,
    ligands: bool | str | Iterable[str] = False,
) -> Model:
    """Build a model that is held to the conformation of one structure.

    Args:
        sequence: A str, Biopython's Seq or SeqRecord, or a FASTA file's Path. With `assembly` there may be several
            sequences: joined by `:`, in a list, or by name.
        structure: FILE, a PDB id, or either followed by :CHAIN. For one chain without ligands, also a hit's
            `template`, a `Model` or a Bio.PDB object.
        alignment: A two-row aligned FASTA file, query first. Without one, the two are aligned as by `align`.
        options: The method, the builder, the networks and the user's own files.
        assembly: True for the structure's first biological assembly, or an assembly's id.
        ligands: True for the ligands whose sites are conserved. Component ids, such as `["SO4"]`, ask for those
            too, though they are additives.

    Returns:
        A `Model`, for `format_pdb` or `format_mmcif`. With `assembly` or `ligands`, its `subunits`, `interfaces`,
        `ligands` and `notes` say what was kept and what was left.
    """
    if not isinstance(alignment, str | PathLike | None):
        raise DiscoverError(f"alignment must be a file, not {type(alignment).__name__}. Give options as options=...")
    queries, options = _different_queries(sequence, bool(assembly)), replace(options or Options(), model=True)
    if not assembly and not ligands:
        return _one_chain_model(queries[0], structure, alignment, options)
    if not isinstance(structure, str | PathLike):
        raise DiscoverError("an assembly and ligands come from a whole entry: give a file or a PDB id")
    if alignment and len(queries) > 1:
        raise DiscoverError(f"{alignment}: an alignment is for one sequence, and there are {len(queries)}")
    from discover_core.formats.entry import Entry
    from discover_core.modelling.plan import make_plan

    path, chain_id = _locate(structure)
    has_peptide = len(queries) > 1 and min(len(query.sequence) for query in queries) <= _LONGEST_UNFOLDED
    entry = Entry(path, chain_id, peptides_are_ligands=not has_peptide)
    named = [] if isinstance(ligands, bool) else [ligands] if isinstance(ligands, str) else ligands
    plan = make_plan(
        {query.name: query.sequence for query in queries},
        entry,
        entry.named or (entry.chains[0] if alignment or not assembly else None),
        ("" if assembly is True else str(assembly)) if assembly else None,
        set(re.findall(r"[^\s,;]+", " ".join(named).upper())) if ligands else None,
    )
    chainwise = _Chainwise(queries, first := next(iter(plan.targets)), alignment, options)
    _hint(first, bool(assembly), bool(ligands))
    from discover_core.modelling.assembly import build_assembly
    from discover_core.networks.hardware import serial_libraries

    with serial_libraries():
        return build_assembly(plan, chainwise.align, chainwise.build, options.seed)
