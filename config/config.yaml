# What every run starts from. A file given with --configfile is merged over it. schema.yaml describes every key.
results: results
language_model: 650M

# The bundled targets are chains of the starter library, so their homologues must be left out. 1 leaves out none.
exclude:
  max_identity: 0.3
