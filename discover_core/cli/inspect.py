"""What `discover inspect` shows of a file."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

from discover_core.cli.arguments import Commands, command
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import are_aligned, parse_records, read_queries
from discover_core.formats.files import read_lines
from discover_core.formats.inputs import is_authors_folder, is_sequence_file, read_authors_folder, read_input
from discover_core.formats.structure import counted, is_structure_file, read_file
from discover_core.formats.tables import as_text, format_table
from discover_core.records.inputs import KINDS, Input, Msa

log = logging.getLogger(__name__)


def _is_aligned(path: Path) -> bool:
    records = parse_records(read_lines(path))
    return are_aligned([text for _, text in records]) and not records[0][0].startswith("P1;")


def _of_inputs(found: list[Input]) -> str:
    rows = [{"kind": KINDS[type(one)], "length": len(one), "sequence": one.sequence} for one in found]
    if isinstance(found[0], Msa):
        rows[0]["rows"] = len(found[0].rows)
    return format_table(list(rows[0]), rows)


def _of_structure(path: Path) -> str:
    reading = read_file(path)
    if reading.left_out:
        log.info("%s: %s", path, counted(reading.left_out))
    for one in reading.chains:
        ligands = one.ligands and f"with {', '.join(one.ligands)}"
        if facts := [
            fact for fact in (one.molecule, one.oligomeric_state, ligands, one.predicted and "predicted") if fact
        ]:
            log.info("Chain %s: %s", one.chain_id, ", ".join(facts))
    rows = [{"chain": as_text(one.chain_id), "length": len(one), "sequence": one.sequence} for one in reading.chains]
    return format_table(list(rows[0]), rows)


def describe(path: Path) -> str:
    """A table of a structure's chains, of a FASTA file's sequences, or of what goes with a query."""
    if is_structure_file(path):
        return _of_structure(path)
    if is_authors_folder(path):
        return _of_inputs(list(read_authors_folder(path).values()))
    if not is_sequence_file(path) or _is_aligned(path):
        return _of_inputs([read_input(path)])
    queries = read_queries(path)
    if problems := [f"{path}: {query.name}: {query.problem}" for query in queries if query.problem]:
        raise DiscoverError("\n".join(problems[:20]))
    rows = [{"kind": "sequence", "length": len(query.sequence), "sequence": query.sequence} for query in queries]
    return format_table(list(rows[0]), rows)


def inspect(arguments: Namespace) -> None:
    """Show what is read from a structure, a FASTA file, or any file that can go with a query."""
    sys.stdout.write(describe(arguments.file))


def register(group: Commands) -> None:
    """Add these commands."""
    command(group, "inspect", inspect).add_argument("file", type=Path, metavar="FILE")
