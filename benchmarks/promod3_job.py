"""Run by the Python that has ProMod3. Prints the seconds that each job took.

python promod3_job.py build FOLDER...     a model from each folder's alignment.fasta and template.pdb
python promod3_job.py frm|rrm FILE...     side chains on each backbone, with flexible or rigid rotamers
"""

import sys
import time
from functools import cache
from pathlib import Path

from ost import io
from promod3 import loop, modelling, sidechain


def build(folders: list[Path]) -> None:
    """The pipeline would load its databases for every model. They are loaded once here, off the clock."""
    for module, loader in (
        (loop, "LoadFragDB"),
        (loop, "LoadStructureDB"),
        (loop, "LoadTorsionSamplerCoil"),
        (sidechain, "LoadBBDepLib"),
    ):
        setattr(module, loader, cache(getattr(module, loader)))
        getattr(module, loader)()
    for folder in folders:
        start = time.perf_counter()
        alignment = io.LoadAlignment(str(folder / "alignment.fasta"))
        alignment.AttachView(1, io.LoadPDB(str(folder / "template.pdb")).CreateFullView())
        model = modelling.BuildFromRawModel(modelling.BuildRawModel(alignment), model_termini=True)
        io.SavePDB(model, str(folder / "promod3.pdb"))
        print(time.perf_counter() - start, flush=True)


def pack(rotamer_model: str, paths: list[Path]) -> None:
    """Only the packing is on the clock."""
    library = sidechain.LoadBBDepLib()
    for path in paths:
        entity, start = io.LoadPDB(str(path)), time.process_time()
        modelling.ReconstructSidechains(entity, rotamer_model=rotamer_model, rotamer_library=library)
        print(time.process_time() - start, flush=True)
        io.SavePDB(entity, str(path.with_suffix(f".{rotamer_model}.pdb")))


if __name__ == "__main__":
    task, inputs = sys.argv[1], [Path(argument) for argument in sys.argv[2:]]
    if task == "build":
        build(inputs)
    else:
        pack(task, inputs)
