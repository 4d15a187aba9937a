"""The names of the hit classifier's features, in the order of their columns.

A `mean_` is over the aligned pairs. `medium` contacts are 6 to 23 query residues apart, and `long` ones further.
"""

_PARTITIONS = ("log_partition_without_geometry", "log_partition_after_one", "log_partition")
_SUMS = (*_PARTITIONS, "residue_score", "geometry", "profile_score", "blosum62")
_RANGES = ("medium", "long")

# fmt: off
OF_ALIGNED_PART = (
    *(f"{kind}_{name}" for name in _SUMS for kind in ("total", "mean")),
    "log_pairs", "log_expected_pairs", "mean_posterior", "identity", "secondary_structure_agreement",
    "gaps", "skipped_query_residues", "skipped_template_residues", "skipped_helix_and_strand",
    *(f"{span}_{name}" for span in _RANGES for name in ("contact_recall", "contact_precision", "distance_agreement")),
    *(f"{span}_{side}_contacts" for span in _RANGES for side in ("predicted", "template")),
    "template_contacts_aligned", "predicted_contacts_aligned",
    "mean_contacts", "mean_squared_contacts", "helix", "strand", "profile_information", "torsion_certainty",
    "composition_bias", "repeated_words",
    "mean_sketch_tm", "total_sketch_tm", "pairs_near_sketch", "contacts_in_sketch",
    "sequence_surprise", "surprise_over_reversed", "surprise_by_pair", "uncapped_surprise", "sequence_identity",
    "pairs_in_sequence_match", "own_letters_odds", "cysteines",
)
OF_WHOLE_QUERY = (
    "log_length", "sketch_tm", "query_contacts_in_sketch", "coverage", "expected_coverage", "query_contact_recall",
    "query_distance_agreement", "log_window_length",
)
OF_LIST = (
    "fold_odds", "superfamily_odds", "accuracy_odds", "consensus", "likeness_to_leader", "best_support", "best_rival",
    "log_rivals", "behind_in_fold", "behind_in_superfamily", "behind_in_accuracy", "behind_in_consensus",
)
_OF_ONE_PAIR = (
    "posterior", "near_sketch", "contacts_in_sketch", "contacts", "residue_score", "geometry", "identical", "gap",
)
OF_PAIR = (*_OF_ONE_PAIR, *(f"nearby_{name}" for name in _OF_ONE_PAIR))
# fmt: on
OF_HIT = OF_ALIGNED_PART + OF_WHOLE_QUERY
