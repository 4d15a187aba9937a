"""Outside checks of finished models: MolProbity's Ramachandran regions, and whether mkdssp reads them.

Run with a Python that has cctbx (conda-forge's cctbx-base): python validate.py MODEL.pdb...
"""

import subprocess
import sys
from statistics import mean

from iotbx import pdb
from mmtbx.validation.ramalyze import ramalyze

checks = [ramalyze(pdb.input(path).construct_hierarchy()) for path in sys.argv[1:]]
outliers = mean(check.percent_outliers for check in checks)
favoured = [check.percent_favored for check in checks]
print(f"{len(checks)} models: favoured {mean(favoured):.1f}% (lowest {min(favoured):.1f}%), outliers {outliers:.2f}%")
read = [
    subprocess.run(["mkdssp", "--output-format", "dssp", path], capture_output=True, check=False)
    for path in sys.argv[1:]
]
print(f"mkdssp read {sum(run.returncode == 0 and b'#  RESIDUE' in run.stdout for run in read)}")
