# What every run starts from. A file given with --configfile is merged over it. schema.yaml describes every key.
# Unless that file lists targets, the run is embedded.yaml's.
results: results
language_model: 650M

# Templates this identical to a target are left out. 1 leaves out none.
exclude:
  max_identity: 0.3
