# MODELLER needs a licence key (https://salilab.org/modeller/):
#     KEY_MODELLER=<your key> conda env create -f envs/modeller.yaml
# Then set DISCOVER_MODELLER_PYTHON to this environment's python. Under --sdm conda, rule build uses it by itself.
name: modeller
channels:
  - salilab
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - annotated-types=0.7.0
  - biopython=1.88
  - filelock=4.2.0
  - gemmi=0.7.5
  - huggingface_hub=1.32.0
  - ihm=2.9
  - loky=3.5.6
  - matplotlib-base=3.11.2
  - modelcif=1.3
  - llvmlite=0.50
  - numba=0.68.0
  - numpy=2.4.6
  - pandas=3.0.6
  - platformdirs=4.13.0
  - pydantic=2.13.4
  - pytorch-cpu=2.13.0
  - requests=2.34.2
  - safetensors=0.8.0
  - scipy=1.17.1
  - threadpoolctl=3.7.0
  - tmtools=0.3.0
  - tqdm=4.70.1
  - urllib3=2
  - modeller>=10.5,<11
