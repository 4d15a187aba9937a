"""Run by MODELLER's own Python in a job folder. It imports nothing of ours."""

import json
import sys
from pathlib import Path
from typing import Any


def main() -> None:
    """Read job.json and alignment.pir, and leave model.pdb."""
    from modeller import Environ, features, forms, physical, secondary_structure
    from modeller.automodel import AutoModel

    job = json.loads(Path("job.json").read_text())
    kinds = {
        2: (features.Distance, physical.xy_distance),
        3: (features.Angle, physical.angle),
        4: (features.Dihedral, physical.dihedral),
    }

    class Restrained(AutoModel):  # type: ignore[misc]
        def special_restraints(self, aln: Any) -> None:
            for one in job["restraints"]:
                feature, group = kinds[len(one["atoms"])]
                measured = feature(*(self.atoms[name] for name in one["atoms"]))
                self.restraints.add(
                    getattr(forms, one["form"])(group=group, feature=measured, mean=one["mean"], stdev=one["stdev"])
                )
            for kind, first, last in job["secondary"]:
                self.restraints.add(getattr(secondary_structure, kind)(self.residue_range(f"{first}:A", f"{last}:A")))

    environ = Environ(rand_seed=job["seed"])
    environ.io.atom_files_directory = ["."]
    model = Restrained(environ, alnfile="alignment.pir", knowns=tuple(job["templates"]), sequence="query")
    model.starting_model = model.ending_model = 1
    model.make()
    if model.outputs[0]["failure"]:
        sys.exit(str(model.outputs[0]["failure"]))
    Path(model.outputs[0]["name"]).rename("model.pdb")


if __name__ == "__main__":
    main()
