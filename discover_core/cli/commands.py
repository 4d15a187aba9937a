"""The commands that users type."""

import logging
import sys
from argparse import Namespace
from collections import Counter
from datetime import date
from pathlib import Path

from discover_core import api
from discover_core.cli.arguments import Commands, building, command, method, options_of, resources, searching
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import format_alignment, read_queries, read_query
from discover_core.formats.files import plain_suffix, write_text
from discover_core.formats.model import format_mmcif, format_pdb
from discover_core.formats.structure import MMCIF_SUFFIXES, STRUCTURE_SUFFIXES, read_chains
from discover_core.formats.tables import as_text, format_table
from discover_core.library.build import BuildReport
from discover_core.library.starter import starter_folder
from discover_core.library.store import Structures

log = logging.getLogger(__name__)


def thread(arguments: Namespace) -> int:
    """Find each sequence's templates, align it to them and build a model."""
    statuses = Counter(
        row["status"] for row in api.thread_to_folder(arguments.queries, arguments.out, options_of(arguments))
    )
    log.info(
        "Wrote %s: %s", arguments.out / "summary.tsv", ", ".join(f"{n} {status}" for status, n in statuses.items())
    )
    return int("error" in statuses)


def align(arguments: Namespace) -> None:
    """Align a sequence to one structure, as two-row aligned FASTA."""
    query = read_query(arguments.query)
    hit = api.align(query.sequence, arguments.structure, options_of(arguments))
    log.info("%s: probability %.3f, expected TM-score %.2f", hit.template.name, hit.probability, hit.expected_tm)
    sys.stdout.write(format_alignment(query.name, hit.template.name, hit.alignment))


def model(arguments: Namespace) -> None:
    """Build a model that is held to one structure's conformation."""
    built = api.model(
        read_query(arguments.query).sequence, arguments.structure, arguments.alignment, options_of(arguments)
    )
    if arguments.out:
        write_text(
            arguments.out, (format_mmcif if plain_suffix(arguments.out) in MMCIF_SUFFIXES else format_pdb)(built)
        )
    else:
        sys.stdout.write(format_pdb(built))


def score(arguments: Namespace) -> None:
    """Compare a model with the native structure: TM-score, GDT-TS, lDDT and RMSD."""
    scores = api.score(arguments.built, arguments.native)._asdict()
    sys.stdout.write(
        format_table(list(scores), [{k: f"{v:.4f}" if isinstance(v, float) else v for k, v in scores.items()}])
    )


def inspect(arguments: Namespace) -> None:
    """Show what is read from a structure or FASTA file."""
    file: Path = arguments.file
    if plain_suffix(file) in STRUCTURE_SUFFIXES:
        first, found = "chain", [(as_text(chain.chain_id), chain.sequence) for chain in read_chains(file)]
    else:
        queries = read_queries(file)
        if problems := [f"{file}: {query.name}: {query.problem}" for query in queries if query.problem]:
            raise DiscoverError("\n".join(problems))
        first, found = "kind", [("sequence", query.sequence) for query in queries]
    rows = [{first: name, "length": len(sequence), "sequence": sequence} for name, sequence in found]
    sys.stdout.write(format_table([first, "length", "sequence"], rows))


def _tell(report: BuildReport, library: Path) -> None:
    log.info("%s: %d templates added, %d skipped", library, report.added, len(report.skipped))


def build(arguments: Namespace) -> None:
    """Make a library from PDB and mmCIF files, and folders of them."""
    _tell(api.build_library(arguments.sources, arguments.out, options_of(arguments)), arguments.out)


def add(arguments: Namespace) -> int:
    """Add structures to a library."""
    report = api.add_to_library(arguments.library, arguments.sources, options_of(arguments))
    _tell(report, arguments.library)
    return int(not report.added)


def info(arguments: Namespace) -> None:
    """Describe a library."""
    options = options_of(arguments)
    folder = arguments.library or starter_folder(options.models, options.threads)
    library = Structures(folder)
    days = library.released[library.released > 0]
    facts = [
        ("folder", as_text(str(folder))),
        ("format", library.columns.manifest["format"]),
        ("templates", len(library)),
        ("residues", library.lengths.sum()),
        ("dated", len(days)),
        ("newest", date.fromordinal(days.max()) if len(days) else ""),
        *(("weights", index.name.removeprefix("index-")) for index in sorted(folder.glob("index-*"))),
        ("skipped", len(library.columns.manifest["skipped"])),
        *(("skipped_entry", as_text(reason)) for reason in library.columns.manifest["skipped"]),
    ]
    sys.stdout.write(format_table(["key", "value"], ({"key": key, "value": value} for key, value in facts)))


def register(group: Commands) -> None:
    """Add these commands."""
    parser = command(group, "thread", thread, searching, method, building, resources)
    parser.add_argument("queries", type=Path, metavar="QUERIES.fasta")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the output folder")
    parser.add_argument("--no-model", dest="model", action="store_false", help="stop at the alignments")

    pairwise = (
        command(group, "align", align, method, resources),
        command(group, "model", model, method, building, resources),
    )
    for parser in pairwise:
        parser.add_argument("query", type=Path, metavar="QUERY.fasta")
        parser.add_argument("structure", metavar="STRUCTURE[:CHAIN]")
    pairwise[1].add_argument("--alignment", type=Path, metavar="FILE", help="two-row aligned FASTA, query first")
    pairwise[1].add_argument("-o", "--out", type=Path, help="a .pdb or .cif file (default: PDB on standard output)")

    parser = command(group, "score", score)
    parser.add_argument("built", metavar="MODEL[:CHAIN]")
    parser.add_argument("native", metavar="NATIVE[:CHAIN]")

    command(group, "inspect", inspect).add_argument("file", type=Path, metavar="FILE")

    library = group.add_parser("library", help="Make, extend or describe a template library.").add_subparsers(
        required=True, metavar="ACTION"
    )
    parser = command(library, "build", build, resources)
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="LIB")
    parser = command(library, "add", add, resources)
    parser.add_argument("library", type=Path, metavar="LIB")
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    command(library, "info", info).add_argument(
        "library", type=Path, nargs="?", metavar="LIB", help="default: the starter library"
    )
