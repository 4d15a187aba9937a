# Override any of this with --configfile or --config. config/schema.yaml describes every key.
results: results
shards: 2
language_model: 650M

# The bundled targets are chains of the starter library, so they and their homologues must be left out.
exclude:
  max_identity: 0.3
