# TreeThreader's experiment: fit on 300 pairs of the validation folds, and align 300 pairs of the test folds.
results: results/treecrf
templates: [data/scope40/pdb]
profiles: data/scope40/features
scope: { labels: data/scope40.tsv, split: test, sets: [pairs], pairs: 300 }
training: { data: data/scope40, labels: data/scope40.tsv, refit_treecrf: true }
exclude: { max_identity: 1 }

defaults: { settings: { domains: off } }
variants:
  treecrf: { method: treecrf }
  treecrf_viterbi: { ablation_of: treecrf, settings: { decoding: viterbi } }
  chain_crf: { ablation_of: treecrf, settings: { distance: off } }
  hhalign: { baseline: hhsearch }
  paper: { method: paper }
  discover: { method: discover }
