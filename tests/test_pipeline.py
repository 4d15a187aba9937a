import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from conftest import fasta, table
from workflow import ROOT, command, replayed, snakemake

from discover_core import DiscoverError, Options, provenance, thread, windows
from discover_core.benchmark.config import format_schema
from discover_core.benchmark.store import StageFolder
from discover_core.benchmark.targets import list_targets, load_targets, prepare
from discover_core.formats.targets import read_targets
from discover_core.library.build import write_library
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle
from discover_core.provenance import code_fingerprint
from discover_core.records.stages import Aligned, Excluded, Selection


def planned(config):
    status, output = snakemake(config, "--dry-run")
    assert status == 0, output
    return {line.split()[1][:-1] for line in output.splitlines() if line.startswith(("rule ", "localrule "))} - {"all"}


def test_a_killed_pipeline_equals_the_command_and_reruns_what_it_must(discover, chains, structures, server):
    first, second = chains[:2]
    server.add_entry("1e10", first, unresolved=3)
    server.add_entry("1hhb", first, replaced_by="4HHB")
    shutil.copytree(structures, "my templates")
    shutil.copytree(SHIPPED_WEIGHTS, "weights")
    fasta("two.a3m", a=second.sequence, b=second.sequence[::-1])
    sheet = "\ufeffMy targets;;;;\r\nTarget;Sequence;Native;Subset;Inputs\r\n1e10;;;Easy;\r\n1hhb;;;easy;\r\n;;;;\r\n"
    sheet += f"two;{second.sequence.lower()};{structures}/{second.name}.pdb:A;hard;two.a3m\r\n"
    Path("my targets.csv").write_bytes(sheet.encode())
    Path("exclude.txt").write_text(f"two\t{second.name}\n")
    Path("theirs").mkdir()
    shutil.copy(structures / f"{second.name}.pdb", "theirs/two.pdb")
    config = {"targets": "my targets.csv", "templates": ["my templates"], "weights": "weights", "library_parts": 2}
    config["exclude"] = {"list": "exclude.txt", "max_identity": 1}
    config["variants"] = {"full": {}, "other": {"models": "theirs"}}

    killed = subprocess.Popen(command(config), stderr=subprocess.DEVNULL, start_new_session=True)
    while not Path("results/candidates").exists() and killed.poll() is None:
        time.sleep(0.05)
    os.killpg(killed.pid, signal.SIGKILL)
    assert killed.wait() < 0
    status, output = snakemake(config)
    assert status == 0, output

    scores = {(row["variant"], row["target"]): row for row in table("results/scores.tsv")}
    found, obsolete = scores["full", "1e10"], scores["full", "1hhb"]
    assert (found["template"], found["threading_tm"], found["length"]) == (first.name, "1.0000", str(len(first)))
    assert (obsolete["status"], obsolete["model_tm"]) == ("the PDB entry 1hhb is obsolete, replaced by 4HHB", "0.0000")
    assert float(scores["full", "two"]["threading_tm"]) < 0.9
    assert float(scores["full", "two"]["nf"]) > 0
    assert [scores["other", name]["model_tm"] for name in ("1e10", "two")] == ["0.0000", "1.0000"]
    ours, theirs, *published = table("results/tables/table1.tsv")
    assert (ours["targets"], ours["failed"], theirs["mean_tm"], theirs["against"]) == ("3", "1", "0.3333", "full")
    assert {row["source"] for row in published} == {"published, on other data"}
    assert len(table("results/tables/failures.tsv")) == 3
    assert snakemake(config, "--report", "report.html")[0] == 0
    assert "Shortlist recall" in Path("report.html").read_text()

    options = ("--library", "results/library", "--exclude", "exclude.txt", "--msa", "two.a3m")
    discover("thread", fasta("q.fa", two=second.sequence), "-o", "out", *options)
    assert [row for row in table("results/models/full/0/domains.tsv") if row["query"] == "two"] == table(
        "out/domains.tsv"
    )
    for file in ("hits.tsv", "model.pdb"):
        assert Path("out/two", file).read_text() == Path("results/models/full/0/two", file).read_text()

    assert planned(config) == set()
    later = {"judge", "find_domains", "select", "build", "evaluate", "tables", "figures"}
    assert planned(
        config | {"variants": {"flat": {"settings": {"orientation": False}}} | config["variants"]}
    ) == later | {"align"}
    for mine in map(Path, ("results/library/templates/mine.pdb", "results/models/full/0/two/notes.txt")):
        mine.parent.mkdir(exist_ok=True)
        mine.write_text("mine")
        status, output = snakemake(config, "--forceall")
        assert (status != 0, f"{mine} was changed or put there" in output, mine.read_text()) == (True, True, "mine")
        mine.unlink()
    shutil.copy("weights/judge-650M.safetensors", "weights/judge-35M.safetensors")
    assert planned(config) == later
    shutil.copy(structures / f"{first.name}.pdb", "my templates/new.pdb")
    assert planned(config) == later | {"library", "exclude", "scan", "align"}
    Path("my targets.csv").write_bytes(sheet.replace("Easy", "hard").encode())
    assert planned(config) >= {"targets", "predict"}


def test_stages_over_parts_of_a_large_library_give_the_commands_hits(discover, large, library, chains):
    """There are more targets than share one reading of the library."""
    sequences = {chain.name: chain.sequence for chain in chains[:10]}
    Path("targets.json").write_text(
        json.dumps([{"name": n, "native": "x", "sequence": s} for n, s in sequences.items()])
    )

    def stage(name, out, *arguments):
        assert discover("stage", name, "--targets", "targets.json", *arguments, "--out", out)[0] == 0

    searching = ("--library", library, "--settings", '{"shortlist": 2}')
    predicted, allowed = (*searching, "--threads", 2, "--predictions", "predictions"), ("--excluded", "excluded")
    stage("predict", "predictions", "--supplied", 0, "--threads", 2)
    stage("exclude", "excluded", "--library", library, "--threads", 1)
    for part in range(3):
        stage("scan", f"part{part}", *predicted, *allowed, "--part", part, "--parts", 3)
    stage("align", "aligned", *predicted, "--candidates", "part0", "part1", "part2")
    stage("judge", "judged", *predicted, *allowed, "--aligned", "aligned")
    stage("find_domains", "domains", *predicted, *allowed, "--judged", "judged")
    stage("select", "selected", *searching, "--judged", "domains", "--max-templates", 5)
    for result in thread(sequences, Options(library=library, model=False, settings={"shortlist": 2})):
        assert len(StageFolder(Path("aligned"), Aligned).load(result.query.name)[0].order) < len(large)
        selection = StageFolder(Path("selected"), Selection, large).load(result.query.name)[0]
        assert [(hit.template.name, hit.score, hit.z_without_geometry) for hit in selection.hits] == [
            (hit.template.name, hit.score, pytest.approx(hit.z_without_geometry)) for hit in result.hits
        ]
    with pytest.raises(OSError, match="does not hold a Selection"):
        StageFolder(Path("aligned"), Selection).load(chains[0].name)


@pytest.mark.skipif(not shutil.which("hhsearch"), reason="HHsearch is not installed")
def test_a_long_target_is_threaded_in_windows_as_by_the_command(discover, library, structures, chains):
    """Its native is the last of its domains, and the library holds them all."""
    sequence, last = "GSG".join(chain.sequence for chain in chains[:12]), chains[11]
    assert len(sequence) > windows.LONGEST_WINDOW
    Path("sheet.tsv").write_text(f"target\tnative\tsequence\nlong\t{structures}/{last.name}.pdb\t{sequence}\n")
    Path("theirs").mkdir()
    fasta("theirs/long.fasta", **{"long": sequence, last.name: last.sequence.rjust(len(sequence), "-")})
    variants = {
        "ours": {"settings": {"shortlist": 8}},
        "hh": {"baseline": "hhsearch"},
        "other": {"alignments": "theirs"},
        "restrained": {"alignments": "theirs", "protocol": "predicted"},
    }
    config = {"targets": "sheet.tsv", "library": str(library), "variants": variants, "exclude": {"max_identity": 1}}
    assert replayed(config) == 0
    scores = {row["variant"]: row for row in table("results/scores.tsv")}
    assert min(float(scores[variant]["model_tm"]) for variant in ("ours", "other", "restrained")) > 0.9
    assert scores["hh"]["template"] in [chain.name for chain in chains[:12]]
    assert not table("results/tables/failures.tsv")
    discover("thread", fasta("q.fa", long=sequence), "-o", "out", "--library", library, "--set", "shortlist=8")
    for file in ("hits.tsv", "model.pdb"):
        assert Path("out/long", file).read_text() == Path("results/models/ours/0/long", file).read_text()


@pytest.mark.skipif(not all(map(shutil.which, ("hhsearch", "mmseqs", "blastp"))), reason="a baseline is not installed")
def test_baselines_in_a_labelled_library(discover, chains):
    """Each fold has a chain, a mutant in its family, and the same backbone under the reversed sequence.

    The labels spell the ids in capitals.
    """
    domains, labels = [], ["id\tsccs"]
    for n, chain in enumerate(chains[:3]):
        mutant = "".join("A" if at % 4 == 0 else letter for at, letter in enumerate(chain.sequence))
        for kind, sequence, place in (
            ("a", chain.sequence, "1.1"),
            ("b", mutant, "1.2"),
            ("c", chain.sequence[::-1], "2.1"),
        ):
            domains.append(replace(chain, name=f"{kind}{n}", sequence=sequence))
            labels.append(f"{kind.upper()}{n}\ta.{n}.{place}")
    write_library(domains, Path("lib"), Bundle(), 1)
    Path("labels.tsv").write_text("\n".join(labels))
    Path("queries.tsv").write_text("id\tset\na0\thard\na0\tvery_hard\n")
    Path("theirs").mkdir()
    fasta("theirs/a0.hard.fasta", a0=chains[0].sequence, b0=domains[1].sequence)
    fasta("theirs/a0.very_hard.fasta", a0=chains[0].sequence, b0=domains[1].sequence)
    scope = {"labels": "labels.tsv", "queries": "queries.tsv", "sets": ["hard", "very_hard", "pairs"], "pairs": 1}
    variants = {name: {"baseline": name} for name in ("oracle", "hhsearch", "mmseqs")} | {
        "other": {"alignments": "theirs"}
    }
    assert replayed({"library": "lib", "scope": scope, "variants": variants, "exclude": {"max_identity": 1}}) == 0
    scores = {(row["variant"], row["target"].lower()): row for row in table("results/scores.tsv")}
    for variant in variants:
        row = scores[variant, "a0.hard"]
        assert row["group"] == "a.0"
        assert row["template"] in ("b0", "c0" * (variant == "oracle"))
        assert min(float(row["threading_tm"]), float(row["model_tm"])) > 0.85
        assert scores[variant, "a0.very_hard"]["template"] not in ("a0", "b0")
    assert "the template b0 is excluded" in scores["other", "a0.very_hard"]["status"]
    assert (scores["oracle", "pair1"]["exact"], scores["other", "pair1"]["exact"]) == ("1.0000", "0.0000")

    Path("unlabelled.json").write_text(json.dumps([{"name": "a0.hard", "native": "x", "sequence": chains[0].sequence}]))
    arguments = ("--targets", "unlabelled.json", "--library", "lib", "--threads", 1, "--out", "blast")
    assert discover("stage", "exclude", *arguments, "--rules", '{"": {"blast_evalue": 1e-5}}')[0] == 0
    assert StageFolder(Path("blast"), Excluded).load("a0.hard")[0].templates.tolist() == [0, 1]


def test_a_fault_in_the_config_stops_the_workflow(discover):
    status, output = snakemake({"shard": 2}, "--dry-run")
    assert (status != 0, "shard: unknown key" in output, "Traceback" in output) == (True, True, False)


def test_another_workflow_can_use_it_as_a_module(discover, structures, chains):
    Path("sheet.tsv").write_text(f"target\tnative\none\t{structures}/{chains[0].name}.pdb\n")
    config = {"targets": "sheet.tsv", "results": "theirs", "language_model": "35M"}
    module = f"module discover:\n    snakefile: {str(ROOT / 'Snakefile')!r}\n    config: {config!r}\n"
    handlers = "".join(f"{name}:\n    discover.{name}()\n" for name in ("onstart", "onsuccess", "onerror"))
    Path("Snakefile").write_text(f"{module}\nuse rule * from discover as discover_*\n\n{handlers}")
    for arguments in (["theirs/targets/0.json"], ["discover_all", "--dry-run"]):
        run = subprocess.run([sys.executable, "-m", "snakemake", *arguments, "-c", "1"], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
    assert "rule discover_build" in run.stdout + run.stderr
    assert load_targets(Path("theirs/targets/0.json"))[0].sequence == chains[0].sequence
    assert "targets/0.json" in Path("theirs/.written.json").read_text()


def test_the_workflow_lints(discover):
    status, output = snakemake({}, "--lint")
    assert status == 0, output


def test_the_environments_hold_the_packages_dependencies():
    own, *wider = (
        yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())["dependencies"]
        for name in ("discover", "baselines", "modeller")
    )
    assert all(package in packages for packages in wider for package in own)
    names = {package.partition("=")[0].replace("_", "-").removesuffix("-cpu").removeprefix("py") for package in own}
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = {re.match(r"[\w-]+", package)[0].lower().removeprefix("py") for package in needed}
    assert needed - names <= {"2dmol", "molstar-cli"}  # Only the command's report uses it.


def test_the_schema_is_the_configs():
    assert (ROOT / "config/schema.yaml").read_text() == format_schema()


@pytest.mark.parametrize(
    ("file", "reruns"),
    [
        ("report/page.py", set()),
        ("ranking/judge.py", set()),
        ("methods/paper/equation6.py", set()),
        ("networks/language_model.py", {"stages:predict", "library.build"}),
        ("modelling/fold.py", set()),
        ("modelling/sketch.py", {"stages:predict"}),
        ("library/store.py", {"library.build"}),
    ],
)
def test_an_edit_reruns_the_networks_and_indexing_only_if_they_use_the_file(file, reruns, tmp_path, monkeypatch):
    copy = shutil.copytree(
        ROOT / "discover_core", tmp_path / "copy", ignore=shutil.ignore_patterns("data", "__pycache__")
    )
    monkeypatch.setattr(provenance, "_PACKAGE", copy)
    before = {name: code_fingerprint(name) for name in ("stages:predict", "library.build")}
    (copy / file).write_text((copy / file).read_text() + "EDITED = True\n")
    assert {name for name in before if code_fingerprint(name) != before[name]} == reruns


def test_an_id_that_a_spreadsheet_spoilt_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("target\n1.00E+10\n")
    with pytest.raises(DiscoverError, match="took an id for a number"):
        read_targets(tmp_path / "t.csv", {})


def test_the_authors_folder_gives_sequence_and_inputs(data, structures, chains, tmp_path):
    shutil.copytree(data / "formats" / "discover_query", tmp_path / "inputs" / "6GW7_A")
    (tmp_path / "t.tsv").write_text(f"target\tnative\n6GW7_A\t{structures}/{chains[0].name}.pdb\n")
    targets = list_targets({"targets": tmp_path / "t.tsv", "inputs": tmp_path / "inputs"})
    prepare(targets, None, tmp_path, tmp_path / "out.json")
    (target,) = load_targets(tmp_path / "out.json")
    assert (target.sequence[:8], len(target.sequence), target.inputs) == (
        "MLKDYHLK",
        59,
        [str(tmp_path / "inputs/6GW7_A")],
    )
