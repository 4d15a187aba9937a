# Table 2 for both methods. Give it after a protocol: --configfile config/muster.yaml config/ablations.yaml
# Where Eq 1 gives the order, probabilities change no model and cost more than the search, so they are off.
variants:
  discover: { method: discover }
  discover_no_orientation: { ablation_of: discover, settings: { orientation: off } }
  discover_no_distance: { ablation_of: discover, settings: { distance: off } }
  discover_no_geometry:
    ablation_of: discover
    settings: { distance: off, orientation: off, superposition: off, domains: off, ranking: z, probabilities: off }
  # Its default has no neighbourhood term, so here the fifth ablation adds one.
  discover_no_geometry_with_neighbourhood:
    ablation_of: discover_no_geometry
    settings: { neighbourhood: on }
  discover_oracle: { ablation_of: discover, baseline: oracle, settings: { shortlist: 50 } }

  paper: { method: paper }
  paper_no_orientation: { ablation_of: paper, settings: { orientation: off, probabilities: off } }
  paper_no_distance: { ablation_of: paper, settings: { distance: off, probabilities: off } }
  paper_no_geometry: { ablation_of: paper, settings: { distance: off, orientation: off, probabilities: off } }
  paper_no_geometry_no_neighbourhood: { ablation_of: paper_no_geometry, settings: { neighbourhood: off } }
  paper_oracle: { ablation_of: paper, baseline: oracle }

# Each term is tested beside the other, and by itself: orientations are predicted only where residues are near.
claims:
  distance helps:
    paper: [paper_no_distance]
    paper_no_orientation: [paper_no_geometry]
    discover: [discover_no_distance]
  orientation helps:
    paper: [paper_no_orientation]
    paper_no_distance: [paper_no_geometry]
    discover: [discover_no_orientation]
  geometry helps:
    paper: [paper_no_geometry]
    discover: [discover_no_geometry]
  the neighbourhood term helps:
    paper_no_geometry: [paper_no_geometry_no_neighbourhood]
    discover_no_geometry_with_neighbourhood: [discover_no_geometry]
