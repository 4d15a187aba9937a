"""Groups of options that several commands share. Each fills the `Options` field of the same name."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias, get_args

from discover_core.methods import DEFAULT_METHOD, METHODS
from discover_core.options import Builder, Device, Options, Protocol

Parser = argparse.ArgumentParser
Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
Run = Callable[[argparse.Namespace], int | None]


def command(group: Commands, name: str, run: Run, *shared: Callable[[Parser], None]) -> Parser:
    """Add a command that its function's docstring describes."""
    parser = group.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    parser.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    for add in shared:
        add(parser)
    return parser


def options_of(arguments: argparse.Namespace) -> Options:
    """The options that were given. The rest keep their defaults."""
    given: dict[str, Any] = {
        field.name: value for field in fields(Options) if (value := getattr(arguments, field.name, None)) is not None
    }
    given["settings"] = dict(given.get("settings", []))
    return Options(**given)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip().replace("-", "_"), value


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date of the form 2018-12-08") from None


def searching(parser: Parser) -> None:
    """What to search, and what to leave out."""
    group = parser.add_argument_group("library and exclusion")
    group.add_argument(
        "--library",
        type=Path,
        metavar="LIB",
        help="a library's folder; or cath40, scope40, pdb or afdb-swissprot, downloaded once (default: the starter)",
    )
    group.add_argument("--top", type=int, metavar="N", help=f"hits to report (default: {Options.top})")
    group.add_argument("--min-probability", type=float, metavar="P", help="report only hits at least this probable")
    group.add_argument("--max-evalue", type=float, metavar="E", help="report only hits with at most this E-value")
    group.add_argument(
        "--exclude", type=Path, metavar="FILE", help="templates to leave out: one a line, or query<TAB>template"
    )
    group.add_argument(
        "--max-identity", type=float, metavar="F", help="leave out templates more identical than this fraction"
    )
    group.add_argument("--before", type=_day, metavar="DATE", help="use only templates released before this day")
    group.add_argument(
        "--keep-undated", action="store_true", help="with --before, keep templates that have no release date"
    )


def method(parser: Parser) -> None:
    """How to align and rank."""
    group = parser.add_argument_group("method")
    group.add_argument("--method", choices=METHODS, help=f"default: {DEFAULT_METHOD}")
    group.add_argument(
        "--set",
        dest="settings",
        type=_setting,
        action="append",
        metavar="NAME=VALUE",
        help="change a setting, as in orientation=off",
    )


def supplying(parser: Parser) -> None:
    """The user's own files for the queries."""
    group = parser.add_argument_group("your own files: one for a single query, or a folder with one named after each")
    for name, formats in {
        "msa": "A3M, Stockholm, aligned FASTA or .aln",
        "profile": ".hhm, PSI-BLAST PSSM, .mtx or .prf",
        "secondary": ".ss2, .spd3, .spd33 or .dssp",
        "geometry": "trRosetta .npz, CASP .rr, CCMpred .mat, the authors' query folder, or a predicted structure",
        "inputs": "any of those but a structure; all that the authors' query folder holds",
    }.items():
        group.add_argument(f"--{name}", type=Path, metavar="F", help=formats)
    group.add_argument("--sequence-database", type=Path, metavar="FASTA", help="make missing alignments from this")


def building(parser: Parser) -> None:
    """How to build the model."""
    group = parser.add_argument_group("model building")
    group.add_argument("--builder", choices=get_args(Builder), help=f"default: {Options.builder}")
    group.add_argument(
        "--protocol", choices=get_args(Protocol), help="with predicted geometry (default), or from templates only"
    )
    group.add_argument("--max-templates", type=int, metavar="N", help=f"default: {Options.max_templates}")
    group.add_argument("--seed", type=int, metavar="N", help="default: 0")


def resources(parser: Parser) -> None:
    """The networks and the cores."""
    group = parser.add_argument_group("resources")
    group.add_argument("--language-model", metavar="NAME", help="650M (default), 35M, a Hugging Face name or a folder")
    group.add_argument("--weights", type=Path, metavar="FOLDER", help="retrained weights in place of the shipped ones")
    group.add_argument("--device", choices=get_args(Device), help="for the networks (default: a GPU if there is one)")
    group.add_argument("--threads", type=int, metavar="N", help="default: all cores")
