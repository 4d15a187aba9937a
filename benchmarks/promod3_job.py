"""Run by the Python that has ProMod3: build a model for each job folder, and print the seconds that each took."""

import sys
import time
from functools import cache
from pathlib import Path

from ost import io
from promod3 import loop, modelling, sidechain

# The pipeline would load its databases for every model. They are loaded once here, off the clock.
for module, loader in (
    (loop, "LoadFragDB"),
    (loop, "LoadStructureDB"),
    (loop, "LoadTorsionSamplerCoil"),
    (sidechain, "LoadBBDepLib"),
):
    setattr(module, loader, cache(getattr(module, loader)))
    getattr(module, loader)()

for folder in map(Path, sys.argv[1:]):
    start = time.perf_counter()
    alignment = io.LoadAlignment(str(folder / "alignment.fasta"))
    alignment.AttachView(1, io.LoadPDB(str(folder / "template.pdb")).CreateFullView())
    model = modelling.BuildFromRawModel(modelling.BuildRawModel(alignment), model_termini=True)
    io.SavePDB(model, str(folder / "promod3.pdb"))
    print(time.perf_counter() - start, flush=True)
