# The paper's CAMEO protocol: only templates from before the targets' release.
# This is for your own sheet and templates. paper.yaml needs neither.
results: results/cameo
targets: data/cameo.tsv
templates: [data/templates]
exclude: { before: "2018-12-08", max_identity: 1 }

# As in the paper, a model comes from the first template alone.
defaults: { protocol: template, max_templates: 1 }
variants:
  discover: { method: discover }
  paper: { method: paper }
  discover_restraints: { ablation_of: discover, protocol: predicted, max_templates: 5 }
  paper_restraints: { ablation_of: paper, protocol: predicted }
  hhsearch: { baseline: hhsearch }
  mmseqs: { baseline: mmseqs }
