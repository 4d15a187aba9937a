# Remote homology in a labelled library of domains: each query's family, or its superfamily, is left out.
results: results/scope
templates: [data/scope40/pdb]
profiles: data/scope40/features
scope:
  labels: data/scope40.tsv
  queries: data/scope40_queries.tsv
  split: test
  sets: [hard, very_hard, sensitivity, fold_absent, decoys]
exclude: { max_identity: 1 }

variants:
  discover: { method: discover }
  discover_template_only: { ablation_of: discover, protocol: template, subsets: [hard, very_hard] }
  # Like with like: one template, without our predictions and with them; and the predictions alone.
  discover_one_template: { protocol: template, max_templates: 1, subsets: [hard, very_hard], against: hhsearch }
  discover_one_template_restraints: { max_templates: 1, subsets: [hard, very_hard], against: hhsearch_restraints }
  hhsearch_restraints: { baseline: hhsearch, protocol: predicted, subsets: [hard, very_hard] }
  no_template: { max_templates: 0, subsets: [hard, very_hard] }
  paper: { method: paper, subsets: [hard, very_hard] }
  treecrf: { method: treecrf, subsets: [very_hard] }
  hhsearch: { baseline: hhsearch, subsets: [hard, very_hard] }
  hhsearch_ranking: { baseline: hhsearch, subsets: [sensitivity] }
  mmseqs: { baseline: mmseqs, subsets: [hard, very_hard, sensitivity] }
  oracle: { ablation_of: discover, baseline: oracle, settings: { shortlist: 50 }, subsets: [hard, very_hard] }
