"""The commands that users type."""

import logging
import sys
from argparse import Namespace
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

from discover_core import api
from discover_core.cli.arguments import (
    Commands,
    Parser,
    building,
    command,
    method,
    options_of,
    resources,
    searching,
    supplying,
)
from discover_core.cli.inspect import describe
from discover_core.formats.fasta import format_alignment, read_query
from discover_core.formats.files import plain_suffix, write_text
from discover_core.formats.model import format_mmcif, format_pdb
from discover_core.formats.structure import MMCIF_SUFFIXES
from discover_core.formats.tables import as_text, format_table
from discover_core.library.build import BuildReport
from discover_core.library.starter import starter_folder
from discover_core.library.store import Structures
from discover_core.report.export import FORMATS

log = logging.getLogger(__name__)


def thread(arguments: Namespace) -> int:
    """Find each sequence's templates, align it to them and build a model."""
    statuses = Counter(
        row["status"] for row in api.thread_to_folder(arguments.queries, arguments.out, options_of(arguments))
    )
    log.info(
        "Wrote summary.tsv and report.html in %s: %s",
        arguments.out,
        ", ".join(f"{n} {status}" for status, n in statuses.items()),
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
    """Show what is read from a structure, a FASTA file, or any file that can go with a query."""
    sys.stdout.write(describe(arguments.file))


def export(arguments: Namespace) -> None:
    """Write a finished run's alignments in another format, or its templates for a folding network."""
    chosen = {key: getattr(arguments, key) for key in ("top", "min_probability", "library")}
    count = api.export(arguments.folder, arguments.format, arguments.out, **chosen)
    log.info("Wrote %d queries to %s", count, arguments.out)


def _tell(report: BuildReport, library: Path, profiles: Path | None = None) -> None:
    given = f", {report.with_profile} with a profile" if profiles else ""
    log.info("%s: %d templates added, %d skipped%s", library, report.added, len(report.skipped), given)


def _annotating(parser: Parser) -> None:
    parser.add_argument("--labels", type=Path, metavar="TABLE", help="SCOPe or CATH labels: the columns id and label")
    parser.add_argument("--profiles", type=Path, metavar="FOLDER", help="profiles or alignments, named after templates")
    parser.add_argument("--predicted", action="store_true", help="all are predictions, with pLDDT for B-factors")


def _annotations(arguments: Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in ("labels", "profiles", "predicted")}


def build(arguments: Namespace) -> None:
    """Make a library from PDB and mmCIF files, and from folders and tar archives of them."""
    report = api.build_library(arguments.sources, arguments.out, options_of(arguments), **_annotations(arguments))
    _tell(report, arguments.out, arguments.profiles)


def add(arguments: Namespace) -> int:
    """Add structures to a library."""
    report = api.add_to_library(arguments.library, arguments.sources, options_of(arguments), **_annotations(arguments))
    _tell(report, arguments.library, arguments.profiles)
    return int(not report.added)


def download(arguments: Namespace) -> None:
    """Make a library from SCOPe40, CATH S40 or a list of PDB ids."""
    _tell(api.download_library(arguments.name, arguments.out, options_of(arguments)), arguments.out)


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
    parser = command(group, "thread", thread, searching, supplying, method, building, resources)
    parser.add_argument("queries", type=Path, metavar="QUERIES.fasta")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the output folder")
    parser.add_argument("--no-model", dest="model", action="store_false", help="stop at the alignments")

    pairwise = (
        command(group, "align", align, supplying, method, resources),
        command(group, "model", model, supplying, method, building, resources),
    )
    for parser in pairwise:
        parser.add_argument("query", type=Path, metavar="QUERY.fasta")
        parser.add_argument("structure", metavar="STRUCTURE[:CHAIN]")
    pairwise[1].add_argument("--alignment", type=Path, metavar="FILE", help="two-row aligned FASTA, query first")
    pairwise[1].add_argument("-o", "--out", type=Path, help="a .pdb or .cif file (default: PDB on standard output)")

    parser = command(group, "score", score)
    parser.add_argument("built", metavar="MODEL[:CHAIN]")
    parser.add_argument("native", metavar="NATIVE[:CHAIN]")

    parser = command(group, "export", export)
    parser.add_argument("folder", type=Path, metavar="RUN", help="what `discover thread` wrote")
    parser.add_argument("--format", choices=FORMATS, required=True)
    parser.add_argument("-o", "--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--top", type=int, metavar="N", help="default: all hits, and 4 for a folding network")
    parser.add_argument("--min-probability", type=float, metavar="P", help="default: 0, and 0.5 for a folding network")
    parser.add_argument("--library", type=Path, metavar="LIB", help="the run's library, if it has moved")

    command(group, "inspect", inspect).add_argument("file", type=Path, metavar="FILE")

    library = group.add_parser("library", help="Make, download, extend or describe a template library.").add_subparsers(
        required=True, metavar="ACTION"
    )
    parser = command(library, "build", build, _annotating, resources)
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="LIB")
    parser = command(library, "add", add, _annotating, resources)
    parser.add_argument("library", type=Path, metavar="LIB")
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    parser = command(library, "download", download, resources)
    parser.add_argument("name", metavar="scope40|cath40|IDS.txt")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="LIB")
    command(library, "info", info).add_argument(
        "library", type=Path, nargs="?", metavar="LIB", help="default: the starter library"
    )
