"""Configs, drawn sets, fair comparisons and the tables."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from conftest import fasta, table
from scipy import stats
from snakemake.utils import update_config
from workflow import ROOT, replayed, snakemake

from discover_core import DiscoverError
from discover_core.benchmark import hhsuite, statistics
from discover_core.benchmark.evaluate import sensitivities
from discover_core.benchmark.figures import write_figures
from discover_core.benchmark.layout import Layout
from discover_core.benchmark.plan import Plan
from discover_core.benchmark.programs import run_program
from discover_core.benchmark.store import StageFolder
from discover_core.benchmark.tables import write_tables
from discover_core.benchmark.targets import all_targets, labels_in
from discover_core.library.build import write_library
from discover_core.library.index import Library
from discover_core.networks.bundle import Bundle
from discover_core.records.stages import Excluded

needs_blast = pytest.mark.skipif(not shutil.which("blastp"), reason="blastp is not installed")
COLUMNS = "variant subset targets mean_tm low high correct_folds failed against difference difference_low"
COLUMNS += " difference_high p_value source benchmark"


def plan_of(*names, **config):
    values = {}
    for one in [*(yaml.safe_load((ROOT / f"config/{name}.yaml").read_text()) for name in ("config", *names)), config]:
        update_config(values, one)
    return Plan(values, ROOT, has_programs=True)


def measured(path):
    return [row for row in table(path) if row["source"] == "measured"]


def mutant(chain, name, every):
    """The same backbone, with one residue in `every` changed."""
    letters = ("AG"[letter == "A"] if at % every == 0 else letter for at, letter in enumerate(chain.sequence))
    return replace(chain, name=name, sequence="".join(letters))


@needs_blast
def test_the_papers_scale_needs_no_manual_step(discover, server, chains, starter):
    """The PDB has ten old entries, and five of CAMEO's: one has an old relative, one is too short, one is obsolete."""
    old, short = chains[:10], next(chain for chain in starter if len(chain) < 50)
    entries = {f"1aa{at}": chain for at, chain in enumerate(old)}
    new = {"5od1": mutant(old[0], "", 3), "5oqk": chains[10], "5ovm": short}
    for entry, chain in (entries | new).items():
        server.add_entry(entry, chain)
        server.add_record(entry, {"1": len(chain)}, "2019-02-01" if entry in new else "2010-01-01", 2.0)
    server.add_entry("5w5p", chains[11], replaced_by="9XYZ")
    clusters = "".join(f"{entry.upper()}_1\n" for entry in entries | new)
    server.files["/resources/sequence/clusters/clusters-by-entity-70.txt"] = clusters.encode()
    only = ["paper", "paper_no_geometry", "paper_restraints", "no_template"]
    assert replayed({"most_targets": 3, "only": only}, under=["paper"]) == 0

    results = Path("results/paper")
    assert list(Library(results / "libraries/pdb-70-2018-12-08", Bundle()).names) == [f"{e}_A" for e in entries]
    scores = {(row["variant"], row["benchmark"], row["target"]): row for row in table(results / "scores.tsv")}
    related, alone = (scores["paper", "cameo", name] for name in ("5OD1_A", "5OQK_A"))
    assert (related["template"], related["subsets"], alone["subsets"]) == ("1aa0_A", "hard", "hard,very_hard")
    assert float(scores["paper_no_geometry", "cameo", "5OD1_A"]["model_tm"]) > 0.85
    assert all(row["template"] != row["target"] and row["status"] == "ok" for row in scores.values())
    untemplated = scores["no_template", "cameo", "5OD1_A"]
    assert (untemplated["template"], untemplated["threading_tm"]) == ("", "")
    assert float(untemplated["model_tm"]) > 0.1

    first, second, third = (measured(results / f"tables/table{number}.tsv") for number in (1, 2, 3))
    assert list(first[0])[:15] == COLUMNS.split()
    assert [(row["variant"], row["subset"], row["targets"], row["protocol"]) for row in first] == [
        ("paper", "hard", "2", "1 template"),
        ("paper_restraints", "hard", "2", "1 template + predictions"),
        ("no_template", "hard", "2", "no template + predictions"),
    ]
    assert "the 131 of cameo.tsv" in first[0]["target_set"]
    assert "1 of another length, 128 unusable" in first[0]["target_set"]
    ablated = [(row["benchmark"], row["subset"], row["targets"]) for row in second if row["against"] == "paper"]
    assert ablated == [("cameo", "hard", "2"), ("cameo", "very_hard", "1"), ("muster", "all", "3")]
    cather = [(row["benchmark"], row["subset"], row["targets"]) for row in third if row["variant"] == "paper"]
    assert cather == [("cather", "easy", "2"), ("cather", "hard", "1"), ("cather", "all", "3")]
    assert len(list(results.glob("candidates/*"))) == 1


@needs_blast
def test_a_drawn_set_keeps_to_its_criteria(discover, chains, starter):
    """Of three copies, one may be drawn. The closer a target's relative, the easier it is, unless that is excluded."""
    long = next(chain for chain in starter if len(chain) > 200)
    drawable = [*chains[:4], mutant(chains[0], "copy1", 9), mutant(chains[0], "copy2", 8), long]
    relatives = [mutant(chains[1], "close", 3), mutant(chains[2], "remote", 2), mutant(chains[3], "same", 20)]
    write_library(drawable + relatives, Path("lib"), Bundle(), 1)
    rows = [f"{chain.name.upper()},test,c{at}" for at, chain in enumerate(drawable)] + ["close,train,c"]
    Path("split.csv").write_text("\r\n".join(["id,split,cluster", *rows]))
    wanted = {"table": "split.csv", "split": "test", "lengths": [50, 200], "count": 9}
    for out in ("drawn.tsv", "again.tsv"):
        arguments = ("--wanted", json.dumps(wanted), "--library", "lib", "--downloads", "none", "--out", out)
        assert "Only 4 of the 9" in discover("stage", "draw", *arguments)[2]
    assert Path("drawn.tsv").read_text() == Path("again.tsv").read_text()
    assert "1 of another length, 2 too like another" in Path("drawn.tsv").read_text()
    arguments = ("--shares", '{"easy": 1, "medium": 1, "hard": 2}', "--rules", '{"max_identity": 0.75}', "--threads", 1)
    assert (
        discover("stage", "grade", "--sheet", "drawn.tsv", *arguments, "--library", "lib", "--out", "set.tsv")[0] == 0
    )
    targets = {target.name: target for target in all_targets({"": {"targets": "set.tsv"}})}
    graded = [(*targets[chain.name].subsets, targets[chain.name].group) for chain in chains[1:4]]
    assert graded == [("easy", "c1"), ("medium", "c2"), ("hard", "c3")]


def test_pairs_are_scored_by_f1_beside_their_peers(discover, library, structures, chains):
    """Each chain is its own template, so TM-align pairs every residue with itself."""
    lines, (first, second) = ["query\ttemplate\tcheck\tquery_sequence\ttemplate_sequence\tpairs"], chains[:2]
    for chain, pairs in ((first, [(n, n) for n in range(1, 41)]), (second, [(50, 5), (1, 1), (2, 3)])):
        cell = " ".join(f"{i}:{j}" for i, j in pairs)
        lines.append(f"{chain.name}\t{chain.name.upper()}\t\t{chain.sequence}\t{chain.sequence}\t{cell}")
    Path("pairs.tsv").write_text("\n".join(lines))
    config = {"library": str(library), "variants": {"tm_align": {"baseline": "oracle"}}, "exclude": {"max_identity": 1}}
    assert replayed(config | {"benchmarks": {"malidup": {"pairs": "pairs.tsv", "natives": str(structures)}}}) == 0
    ours, *peers = (row for row in table("results/tables/alignments.tsv") if row["measure"] == "f1")
    assert float(ours["mean"]) == pytest.approx((80 / (40 + len(first)) + 2 / (3 + len(second))) / 2, abs=1e-4)
    assert {(row["benchmark"], row["source"]) for row in peers} == {("malidup", "published, on the whole set")}


def test_pairs_may_be_given_as_rows_and_need_both_ids(discover):
    Path("pairs.csv").write_text("query,template,query_row,template_row\nq,t,mk-vle,MRWVL-\n")
    (pair,) = all_targets({"": {"pairs": "pairs.csv"}})
    assert (pair.sequence, pair.template_sequence) == ("MKVLE", "MRWVL")
    assert pair.reference == ((0, 0), (1, 1), (2, 3), (3, 4))
    Path("pairs.csv").write_text("query,template,query_row,template_row\nq,,MKV,MRV\n")
    with pytest.raises(DiscoverError, match="pair 1 lacks"):
        all_targets({"": {"pairs": "pairs.csv"}})


def test_a_date_that_excludes_every_template_fails_the_run(discover, capsys, library, structures, chains):
    Path("sheet.tsv").write_text(f"target\n{chains[0].name}\n")
    config = {"targets": "sheet.tsv", "natives": str(structures), "library": str(library)}
    assert replayed(config | {"exclude": {"before": "2018-12-08"}, "only": ["paper"]}) == 1
    cause = "no answer for any target of sheet. For 1 of 1 the cause is: every template is excluded: none has a release"
    assert cause in capsys.readouterr().err
    assert not Path("results/tables").exists()


def test_an_exclusion_list_means_the_same_in_every_shard(discover, library, chains):
    """With a space between them, `1xyz template` would be two templates in a shard that does not know the target."""
    Path("sheet.tsv").write_text(f"target\tsequence\n1xyz\t{chains[0].sequence}\n2xyz\t{chains[1].sequence}\n")
    Path("shard.json").write_text(json.dumps([{"name": "2xyz", "native": "x", "sequence": chains[1].sequence}]))
    arguments = ("--targets", "shard.json", "--sources", '{"": {"targets": "sheet.tsv"}}', "--library", library)
    arguments += ("--rules", '{"": {"list": "list.txt"}}', "--threads", 1, "--out", "excluded")
    Path("list.txt").write_text(f"other\t{chains[2].name}\n")
    assert "takes no template from any target" in discover("stage", "exclude", *arguments)[2]
    Path("list.txt").write_text(f"1XYZ {chains[2].name}\n")
    assert discover("stage", "exclude", *arguments)[0] == 0
    assert StageFolder(Path("excluded"), Excluded).load("2xyz")[0].templates.tolist() == []


def test_files_are_matched_however_their_ids_are_spelt(discover, library, structures, chains):
    for folder in ("natives", "inputs"):
        Path(folder).mkdir()
    shutil.copy(structures / f"{chains[0].name}.pdb", "natives/pdb1a8o.ent")
    fasta("inputs/1A8O.A.a3m", a="MKV")
    Path("sheet.tsv").write_text("target\n1a8o_A\n")
    source = {"targets": "sheet.tsv", "natives": "natives", "inputs": "inputs"}
    (target,) = all_targets({"mine": source | {"sequences": fasta("all.fa", **{"1A8O:A": "MKV", "1a8o_B": "GGG"})}})
    assert (target.name, target.native, target.sequence) == ("1a8o_A.mine", "natives/pdb1a8o.ent:A", "MKV")
    assert target.inputs == ("inputs/1A8O.A.a3m",)
    Path("labels.tsv").write_text("id\tsccs\nother\ta.1.1.1\n")
    with pytest.raises(DiscoverError, match="none of its ids matches a template"):
        labels_in(Library(library, Bundle()), Path("labels.tsv"))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"variants": {"a": {"settings": {"fi": 0}}}}, "unknown setting 'fi'"),
        ({"variants": {"a": {"method": "paper", "settings": {"prefilter": 0}}}}, "unknown setting 'prefilter'"),
        ({"variants": {"a": {"ablation_of": "b"}}}, "must name another variant"),
        ({"variants": {"a": {"against": "b"}}}, "`against` names 'b'"),
        ({"variants": {"a": {"max_templates": 0, "protocol": "template"}}}, "needs no template"),
        ({"targets": "misspelt.tsv"}, "misspelt.tsv: 'sequnce'"),
        ({"benchmarks": {"a": {"targets": "sheet.tsv"}}}, "has no place"),
        ({"targets": None, "benchmarks": {"a": {}}}, "needs `targets`, `pairs` or `draw`"),
        ({"sequences": "others/2abc.fasta"}, "`sequences`, others/2abc.fasta, has nothing"),
        *(({key: "others"}, f"`{key}`, others, has nothing") for key in ("natives", "inputs")),
        *(({"variants": {"a": {key: "others"}}}, f"`{key}`, others, has nothing") for key in ("models", "alignments")),
    ],
)
def test_faults_in_a_config_are_named(discover, config, cause):
    Path("misspelt.tsv").write_text("target\tsequnce\n1ubq\tMKV\n")
    Path("sheet.tsv").write_text("target\n1ubq\n")
    Path("others").mkdir()
    Path("others/2abc.pdb").touch()
    fasta("others/2abc.fasta", **{"2abc": "MKV"})
    with pytest.raises(DiscoverError, match=cause):
        plan_of(**{"targets": "sheet.tsv"} | config)


@pytest.mark.parametrize("name", ["embedded", "paper", "cameo", "muster", "cather", "scope", "treecrf"])
def test_every_config_plans(discover, name):
    for folder in ("templates", "scope40/pdb", "scope40/features"):
        Path("data", folder).mkdir(parents=True)
    Path("data/scope40.tsv").write_text("id\tsccs\tsplit\na\ta.1.1.1\ttest\nb\ta.1.1.2\ttest\n")
    Path("data/scope40_queries.tsv").write_text("id\tset\na\thard\nb\tvery_hard\n")
    Path(f"data/{name}.tsv").write_text("target\n1ubq_A\n")
    assert {"discover", "paper", "paper_no_distance"} < plan_of(name, "methods", "ablations").variants.keys()


@pytest.mark.parametrize(("name", "sizes"), [("chains", [40]), ("pairs", [241, 130])])
def test_the_configs_for_real_data_plan(discover, data, name, sizes):
    Path("data").mkdir()
    for folder in ("cameo183", "targets", "labels", "malidup", "malisam"):
        Path("data", folder).symlink_to(data / folder)
    for folder in ("pdb", "features"):
        Path("data/chains", folder).mkdir(parents=True)
    benchmarks = [target.benchmark for shard in plan_of(name).shards for target in shard]
    assert sorted(map(benchmarks.count, set(benchmarks)), reverse=True) == sizes


def test_the_bare_run_compares_like_with_like(discover, monkeypatch):
    layout = plan_of().layout
    for method in ("paper", "hhsearch", "mmseqs"):
        both = [layout.variants[name] for name in (method, f"{method}_restraints")]
        assert [row.protocol for row in both] == ["1 template", "1 template + predictions"]
        assert all(layout.variants[row.against].protocol == row.protocol for row in both)
    assert [part.tables for part in layout.benchmarks.values()] == [(1, 2), (2,), (3,)]
    monkeypatch.setenv("PATH", "")
    assert Plan({}, ROOT).not_installed == ["hhsearch", "mmseqs", "hhsearch_restraints", "mmseqs_restraints"]


def test_a_users_sheet_replaces_a_drawn_set(discover):
    Path("mine.tsv").write_text("target\n1ubq\n1a8o\n2abc\n")
    plan = plan_of("paper", benchmarks={"muster": {"targets": "mine.tsv"}}, most_targets=2)
    assert (list(plan.draws), sum(map(len, plan.shards))) == (["cameo", "cather"], 2)
    assert (plan.rules["muster"].max_identity, plan.layout.benchmarks["muster"].sheet) == (0.2, "mine.tsv")


@pytest.mark.skipif(not shutil.which("hhsearch"), reason="HHsearch is not installed")
def test_hhsearch_gets_real_files_unchanged(discover, library, chains):
    index, (first, second) = Library(library, Bundle()), chains[:2]
    Path("profiles").mkdir()
    for name, chain in (("made", first), (f"profiles/{second.name.upper()}", second)):
        fasta(f"{name}.a3m", a=chain.sequence, b=mutant(chain, "", 3).sequence[:20] + "-----" + chain.sequence[25:])
    run_program(Path(), f"hhmake -i made.a3m -o profiles/{first.name}.hhm")
    writer = hhsuite.HmmWriter(Path("profiles"), index.names)
    given, made = (writer.of_template(index, index.places[chain.name]) for chain in (first, second))
    name, real = f"s{index.places[first.name]}", Path(f"profiles/{first.name}.hhm").read_text()
    assert given == real.replace("NAME  a\n", f"NAME  {name}\n")
    run_program(Path(), f"hhmake -i profiles/{second.name.upper()}.a3m -o second.hhm")
    assert made.partition("\nHMM ")[2] == Path("second.hhm").read_text().partition("\nHMM ")[2] != ""
    query = writer.of_query("another", first.sequence, [], ["made.a3m"])
    assert query.partition("\nHMM ")[2] == real.partition("\nHMM ")[2]
    assert hhsuite.align(query, given).tolist() == [[at, at] for at in range(len(first))]
    hhsuite.write_database([given, made], [first.sequence, second.sequence], Path("database"))
    assert hhsuite.search(query, Path("database"))[0] == index.places[first.name]


def tabulate(records, **layout):
    Path("sheet.tsv").write_text("# Set: my own\n")
    variants = {record["variant"]: {"against": "a"} for record in records}
    benchmarks = {one.get("benchmark", "") for one in records}
    benchmarks = {name: {"label": name or "mine", "sheet": "sheet.tsv"} for name in sorted(benchmarks)}
    layout = Layout(variants=variants, benchmarks=benchmarks, **layout)
    about = {"benchmark": "", "subsets": [], "group": "", "sequence": "MKV", "length": 3, "template": "t"}
    for at, record in enumerate(records):
        flags = {"has_hits": True, "modelled": True, "paired": False}
        StageFolder(Path("scores"), dict).save(str(at), about | flags | {"target": "t"} | record)
    write_tables([Path("scores")], layout, ROOT / "benchmarks/published.tsv", Path())
    return layout


def test_intervals_resample_clusters(discover, chains):
    """Nine near copies that all succeed and one other protein are two observations, and not ten."""
    sequences = [mutant(chains[0], "", every).sequence for every in range(5, 14)] + [chains[1].sequence]
    records = [
        {"target": f"t{at}", "sequence": one, "model_tm": 0.9 if at < 9 else 0.2} for at, one in enumerate(sequences)
    ]
    tabulate([record | {"variant": "a"} for record in records])
    (row,) = measured("tables/table1.tsv")
    assert [row[key] for key in ("groups", "mean_tm", "low", "high")] == ["2", "0.8300", "0.2000", "0.9000"]
    assert "- mine: my own." in Path("tables/table1.md").read_text()


def test_claims_are_judged_on_the_targets_that_both_variants_have(discover):
    """`b` loses on one benchmark, and is as often better as worse on the other. `c` ran on the first alone."""
    losses = {"x": [0.1, 0.2, 0.3] * 2, "y": [0.05, -0.05] * 3}
    records = [
        {"variant": variant, "benchmark": name, "target": f"t{at}", "group": f"{name}{at}", "model_tm": 0.5 - by * loss}
        for variant, by, names in (("a", 0, "xy"), ("b", 1, "xy"), ("c", -1, "x"))
        for name in names
        for at, loss in enumerate(losses[name])
    ]
    tabulate(records, claims={"a is best": {"a": ["b", "c", "not_run"]}})
    keys = ("against", "benchmark", "targets", "groups", "difference", "verdict")
    assert [tuple(map(row.get, keys)) for row in table("tables/claims.tsv")] == [
        ("b", "all", "12", "12", "0.1000", "holds"),
        ("b", "x", "6", "6", "0.2000", "holds"),
        ("b", "y", "6", "6", "0.0000", "undecided"),
        ("c", "x", "6", "6", "-0.2000", "fails"),
    ]


def test_the_neighbourhood_term_is_tested_by_itself(discover):
    plan = plan_of()
    for better, (worse,) in plan.layout.claims["the neighbourhood term helps"].items():
        first, second = (plan.variants[name].method.settings() for name in (better, worse))
        assert first | {"neighbourhood": False} == second != first


@pytest.mark.skipif(not shutil.which("mmseqs"), reason="MMseqs2 is not installed")
def test_what_is_prepared_needs_no_prediction_and_outlasts_a_change_of_settings(discover):
    def planned(*arguments, **config):
        status, output = snakemake(config, *arguments, "--dry-run")
        assert status == 0, output
        return set(re.findall(r"^ +output: results/(\S+)$", output, re.MULTILINE))

    early = planned("prepare")
    assert {path.split("/")[0] for path in early} == {
        "logs",
        "library",
        "targets",
        "excluded",
        "databases",
        "baselines",
    }
    assert early < planned(defaults={"settings": {"shortlist": 7}})


@pytest.mark.parametrize("failure", [{"error": "no model"}, {"template": None}])
def test_a_variant_without_any_answer_fails(discover, failure):
    with pytest.raises(DiscoverError, match=r"b has no answer for any target of mine. .* cause is: no (model|hit)"):
        tabulate([{"variant": "a", "model_tm": 0.5}, {"variant": "b"} | failure])


@pytest.mark.parametrize("record", [{"paired": True, "exact": 0.5}, {"confident": 0.0}], ids=["pairs", "decoys"])
def test_tables_and_figures_without_any_model(discover, record):
    write_figures([Path("scores")], tabulate([{"variant": "a", "modelled": False} | record]), Path())
    assert [row["status"] for row in table("scores.tsv")] == ["ok"]
    assert len(list(Path().glob("*.png"))) == 5


def test_statistics():
    """A target that is listed three times in its group tells no more than once."""
    (first, second), groups = np.random.default_rng(0).normal(0.5, 0.1, (2, 400)), np.arange(400)
    result, test = statistics.paired(first, second, groups), stats.ttest_rel(first, second)
    assert result["p_value"] == pytest.approx(test.pvalue)
    assert (result["difference_low"], result["difference_high"]) == pytest.approx(test.confidence_interval(), abs=1e-3)
    assert statistics.paired(*(np.repeat(one, 3) for one in (first, second, groups))) == pytest.approx(result)
    assert sensitivities(np.array([4, 2, 3, 1, 2]), np.array([5, 4, 3, 3, 2, 2, 1])) == {
        "family": 1,
        "superfamily": 0.5,
        "fold": 0.5,
    }
