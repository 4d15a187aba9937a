"""Handing a finished run to other programs."""

from pathlib import Path

from discover_core.library.starter import starter_folder
from discover_core.library.store import Structures
from discover_core.options import Location, Options
from discover_core.report import export as exporting
from discover_core.report.folder import library_of


def export(
    run: Location,
    format: str,
    out: Location,
    *,
    top: int | None = None,
    min_probability: float | None = None,
    library: Location | None = None,
) -> int:
    """Write a finished run's hits for another program. Returns the number of queries."""
    options, recorded = Options(), library_of(Path(run))
    structures = Structures(Path(library or recorded or starter_folder(options.bundle, options.threads)))
    return exporting.export(Path(run), format, Path(out), structures, top, min_probability)
