"""Handing a finished run to other programs."""

from pathlib import Path

from discover_core.library.named import cached_folder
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
    max_evalue: float | None = None,
    library: Location | None = None,
) -> int:
    """Write a finished run's hits for another program.

    Args:
        run: The folder that `thread_to_folder` wrote.
        format: fasta, a3m, pir, hhr, blast, superposed, alphafold3, colabfold or boltz.
        out: A new folder.
        top: The most hits for each query. By default all, and 4 for a folding network.
        min_probability: Leave out less probable hits. By default 0, and 0.5 for a folding network.
        max_evalue: Leave out hits with a higher E-value.
        library: The run's library, if it has moved.

    Returns:
        The number of queries.
    """
    options, recorded = Options(), library_of(Path(run))
    folder = cached_folder(Path(library)) if library else recorded or starter_folder(options.bundle, options.threads)
    choice = exporting.Choice(top, min_probability, max_evalue)
    return exporting.export(Path(run), format, Path(out), Structures(Path(folder)), choice)
