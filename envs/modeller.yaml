# MODELLER needs a licence key (https://salilab.org/modeller/):
#     KEY_MODELLER=<your key> conda env create -f envs/modeller.yaml
# Then set DISCOVER_MODELLER_PYTHON to this environment's python.
name: modeller
channels:
  - salilab
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - modeller>=10.5,<11
