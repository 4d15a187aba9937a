# The paper's MUSTER protocol: no template over 20% identical, or that BLAST finds.
# This is for your own sheet and templates. paper.yaml needs neither.
results: results/muster
targets: data/muster.tsv
templates: [data/templates]
exclude: { max_identity: 0.2, blast_evalue: 0.05 }

# As in the paper, a model comes from the first template alone.
defaults: { protocol: template, max_templates: 1 }
variants:
  discover: { method: discover }
  paper: { method: paper }
  discover_restraints: { ablation_of: discover, protocol: predicted, max_templates: 5 }
  hhsearch: { baseline: hhsearch }
  mmseqs: { baseline: mmseqs }
