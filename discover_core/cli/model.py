"""`discover model`."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

import discover_core as api
from discover_core.cli.arguments import (
    Commands,
    building,
    command,
    method,
    options_of,
    resources,
    supplying,
)
from discover_core.errors import DiscoverError
from discover_core.formats.account import account
from discover_core.formats.files import plain_suffix, write_text
from discover_core.formats.model import format_mmcif, format_pdb
from discover_core.formats.structure import MMCIF_SUFFIXES

log = logging.getLogger(__name__)


def _check_output(arguments: Namespace) -> None:
    """Refuse to write over a file, unless asked to, and over an input even then."""
    out, structure = arguments.out, arguments.structure
    inputs = [arguments.query, structure, structure.rpartition(":")[0], arguments.alignment]
    for path in (*inputs, *options_of(arguments).supplied.values()):
        if path and out.exists() and Path(path).exists() and out.samefile(path):
            raise DiscoverError(f"{out} is an input of this command. Give -o another name.")
    if out.is_dir() or (out.exists() and not arguments.overwrite):
        raise DiscoverError(
            f"{out} exists already. Give -o another name{'' if out.is_dir() else ', or add --overwrite'}."
        )


def model(arguments: Namespace) -> None:
    """Build a model that is held to one structure's conformation, with its assembly and ligands if you ask."""
    if arguments.out:
        _check_output(arguments)
    built = api.model(
        arguments.query,
        arguments.structure,
        arguments.alignment,
        options_of(arguments),
        assembly=arguments.assembly_id or arguments.assembly,
        ligands=arguments.keep or arguments.ligands,
    )
    for line in account(built):
        log.info("%s", line)
    if arguments.out:
        write_text(
            arguments.out, (format_mmcif if plain_suffix(arguments.out) in MMCIF_SUFFIXES else format_pdb)(built)
        )
    else:
        sys.stdout.write(format_pdb(built))


def register(group: Commands) -> None:
    """Add these commands."""
    parser = command(group, "model", model, supplying, method, building, resources)
    parser.add_argument("query", type=Path, metavar="QUERY.fasta")
    parser.add_argument("structure", metavar="STRUCTURE[:CHAIN]", help="a PDB or mmCIF file, or a PDB id to download")
    parser.add_argument(
        "--assembly",
        action="store_true",
        help="build the structure's biological assembly; the query may then have several sequences",
    )
    parser.add_argument("--assembly-id", metavar="ID", help="build this assembly in place of the first")
    parser.add_argument("--ligands", action="store_true", help="carry over the ligands whose sites are conserved")
    parser.add_argument(
        "--keep", action="append", metavar="IDS", help="as --ligands, and these additives too, such as SO4,GOL"
    )
    parser.add_argument("--alignment", type=Path, metavar="FILE", help="two-row aligned FASTA, query first")
    parser.add_argument(
        "-o", "--out", type=Path, help="a .pdb or .cif file, perhaps with .gz (default: PDB on standard output)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
