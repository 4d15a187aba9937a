"""Running Snakemake on the repository's workflow, in the working directory."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from discover_core.cli import main

ROOT = Path(__file__).parent.parent


def command(config, *arguments, under=()):
    Path("config.json").write_text(json.dumps({"language_model": "35M", "shards": 1} | config))
    files = [*(ROOT / "config" / f"{name}.yaml" for name in under), "config.json"]
    return [sys.executable, "-m", "snakemake", *arguments, "-s", ROOT / "Snakefile", "--configfile", *files, "-c", "2"]


def snakemake(config, *arguments, under=()):
    run = subprocess.run(command(config, *arguments, under=under), capture_output=True, text=True, check=False)
    return run.returncode, run.stdout + run.stderr


def replayed(config, *arguments, under=()):
    """The commands that Snakemake plans, run in this process. That spares each job the seconds of its imports.

    Returns the last one's exit status.
    """
    status, output = snakemake(config, *arguments, "--dry-run", "--printshellcmds", under=under)
    assert status == 0, output
    for line in re.findall(r"^Shell command: .* -m discover_core (.*) 2> ", output, re.MULTILINE):
        if status := main(shlex.split(line)):
            break
    return status
