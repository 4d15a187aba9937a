"""Run the kernels' quick tests as plain Python, where coverage sees each line and numpy checks each index.

    coverage run --include='discover_core/kernels/*' tests/uncompiled.py && coverage report -m

Further arguments go to pytest. The energy's finite differences are left out: they need the float64 sums that numba
makes of float32 terms, and numpy does not.
"""

import os
import sys
from pathlib import Path

import pytest

TESTS = [
    "test_alignment_kernels.py::test_every_lane_equals_gotoh_ties_included",
    "test_alignment_kernels.py::test_posterior_equals_enumeration",
    "test_energy.py::test_close_pairs_equal_brute_force",
    "test_energy.py::test_minimiser_recovers_a_shape_from_its_distances",
    "test_score.py::test_superposition_equals_scipy",
    "test_stage1.py::test_scores_are_equation_2",
    "test_stage1.py::test_scan_equals_aligning_one_by_one",
    "test_stage1.py::test_sequence_scores_equal_biopython",
    "test_stage1.py::test_local_scores_of_several_queries_equal_plain_alignment",
    "test_stage2.py::test_pairs_are_binned_from_both_ends",
    "test_stage2.py::test_the_grid_equals_a_direct_transcription[2-None]",
    "test_stage2.py::test_geometry_is_the_sum_of_log_odds",
    "test_treecrf.py::test_inference_equals_enumeration",
]
BYTES_WRAP = "ignore:overflow encountered in scalar subtract"
"""`scan.add_differences` wraps angles this way."""

if __name__ == "__main__":
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    from discover_core.kernels import options

    options.kernel = options.inline  # A plain function has no disk cache for `kernel` to turn on.
    sys.exit(pytest.main([*(str(Path(__file__).parent / test) for test in TESTS), "-W", BYTES_WRAP, *sys.argv[1:]]))
