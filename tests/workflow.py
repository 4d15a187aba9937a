"""Running Snakemake on the repository's workflow, in the working directory."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def command(config, *arguments, under=()):
    Path("config.json").write_text(json.dumps({"language_model": "35M", "shards": 1} | config))
    files = [*(ROOT / "config" / f"{name}.yaml" for name in under), "config.json"]
    return [sys.executable, "-m", "snakemake", *arguments, "-s", ROOT / "Snakefile", "--configfile", *files, "-c", "2"]


def snakemake(config, *arguments, under=()):
    run = subprocess.run(command(config, *arguments, under=under), capture_output=True, text=True, check=False)
    return run.returncode, run.stdout + run.stderr
