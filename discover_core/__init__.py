"""DisCovER: protein threading. The names below are the public interface."""

from discover_core.api.aligning import align
from discover_core.api.exporting import export
from discover_core.api.libraries import (
    add_to_library,
    annotate_library,
    build_library,
    download_library,
    merge_libraries,
    update_library,
)
from discover_core.api.modelling import model
from discover_core.api.results import Result
from discover_core.api.scoring import score
from discover_core.api.threading import thread, thread_to_folder
from discover_core.errors import DiscoverError
from discover_core.formats.model import format_mmcif, format_pdb
from discover_core.options import Options
from discover_core.records import Alignment, Chain, Domain, Hit, Model, Query

__version__ = "0.1.0"

__all__ = [
    "Alignment",
    "Chain",
    "DiscoverError",
    "Domain",
    "Hit",
    "Model",
    "Options",
    "Query",
    "Result",
    "add_to_library",
    "align",
    "annotate_library",
    "build_library",
    "download_library",
    "export",
    "format_mmcif",
    "format_pdb",
    "merge_libraries",
    "model",
    "score",
    "thread",
    "thread_to_folder",
    "update_library",
]
