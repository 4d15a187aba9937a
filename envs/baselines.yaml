# For `snakemake --sdm conda`, run from the repository's root, where `python -m discover_core` finds the package.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - biopython>=1.85
  - filelock>=3.13
  - gemmi>=0.7.5
  - huggingface_hub>=0.30
  - numba>=0.61
  - numpy>=2.2
  - platformdirs>=4
  - pytorch-cpu>=2.13
  - safetensors>=0.5
  - scipy>=1.13
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - pip
  - pip:
      - tmtools>=0.3
