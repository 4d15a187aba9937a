# Table 2 for both methods. Give it after a protocol: --configfile config/muster.yaml config/ablations.yaml
variants:
  discover: { method: discover }
  discover_no_orientation: { ablation_of: discover, settings: { orientation: off } }
  discover_no_distance: { ablation_of: discover, settings: { distance: off } }
  discover_no_geometry:
    ablation_of: discover
    settings: { distance: off, orientation: off, superposition: off, domains: off, ranking: z }
  # Its default has no neighbourhood term, so here the fifth ablation adds one.
  discover_no_geometry_with_neighbourhood:
    ablation_of: discover_no_geometry
    settings: { neighbourhood: on }
  discover_oracle: { ablation_of: discover, baseline: oracle, settings: { shortlist: 50 } }

  paper: { method: paper }
  paper_no_orientation: { ablation_of: paper, settings: { orientation: off } }
  paper_no_distance: { ablation_of: paper, settings: { distance: off } }
  paper_no_geometry: { ablation_of: paper, settings: { distance: off, orientation: off } }
  paper_no_geometry_no_neighbourhood:
    ablation_of: paper
    settings: { distance: off, orientation: off, neighbourhood: off }
  paper_oracle: { ablation_of: paper, baseline: oracle }
