"""What a run hands on: the residue map, the tables, and the exports as other parsers read them."""

import csv
import json
import re
from dataclasses import replace
from datetime import date
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
import yaml
from Bio import Align, SearchIO, SeqIO
from Bio.PDB import MMCIFParser, PDBParser
from Bio.PDB.MMCIF2Dict import MMCIF2Dict
from Bio.SeqUtils import seq1
from conftest import fasta, table

import discover_core
from discover_core import Alignment, Hit, Options, Query, Result
from discover_core.formats.alignments import format_blast, format_hhr
from discover_core.formats.results import domain_row, format_hits, format_residues, summary_row
from discover_core.library.build import write_library
from discover_core.library.store import Structures
from discover_core.networks.bundle import Bundle
from discover_core.ranking.cover import Pool
from discover_core.ranking.selection import by_domain
from discover_core.records import Domain
from discover_core.report.chosen import chosen_hits
from discover_core.report.details import details_of, unpack
from discover_core.report.export import FORMATS
from discover_core.report.page import parse_details

MARKUP = "</script><img/src=x/onerror=document.title='hit'>"


@pytest.fixture(scope="module")
def gapped(chains):
    """The first chain as a template that lacks a loop, and whose first residue has an insertion code."""
    chain = chains[0]
    keep = np.r_[0:30, 36 : len(chain)]
    return replace(
        chain,
        name="1e10",
        chain_id="a",
        author_numbering=True,
        sequence="".join(chain.sequence[at] for at in keep),
        backbone=chain.backbone[keep],
        numbers=np.maximum(keep, 1) + 100,
        insertion_codes="B".ljust(len(keep)),
        chi=chain.chi[keep],
        released=date(2001, 2, 3),
        description=f"=SUM(1) {MARKUP}",
    )


@pytest.fixture(scope="module")
def run(chains, gapped, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    write_library([gapped, *chains[1:6]], folder / "lib", Bundle(), 1)
    (folder / "exclude.txt").write_text("".join(f"none\t{chain.name}\n" for chain in [gapped, *chains[1:6]]))
    queries = {"q": chains[0].sequence, MARKUP: chains[1].sequence, "none": chains[2].sequence, "=1+1": "ACGTACGT"}
    discover_core.thread_to_folder(
        queries, folder / "out", Options(library=folder / "lib", exclude=folder / "exclude.txt")
    )
    return folder / "out"


@pytest.fixture
def exported(discover, run):
    def export(kind, *more):
        assert discover("export", run, "--format", kind, "-o", kind, *more)[0] == 0
        return Path(kind)

    return export


def pairs_of(run):
    return [
        Alignment.from_rows(hit["query_row"], hit["template_row"]).pairs.tolist() for hit in table(run / "q/hits.tsv")
    ]


def test_the_residue_map_has_the_authors_numbers(run, gapped):
    rows = [row for row in table(run / "q/residues.tsv") if row["rank"] == "1"]
    places = [
        tuple(row[key] for key in ("query_position", "author_chain", "author_number", "insertion_code")) for row in rows
    ]
    assert places[:2] == [("1", "a", "101", "B"), ("2", "a", "101", "")]
    assert places[40] == ("47", "a", "146", "")
    first = table(run / "q/hits.tsv")[0]
    assert (first["template"], first["released"], first["description"][:3]) == ("1e10", "2001-02-03", "'=S")


def test_alignments_read_back_through_biopython(exported, run, chains):
    expected, hits = pairs_of(run), table(run / "q/hits.tsv")
    with (exported("hhr") / "q.hhr").open() as file:
        found = list(Align.parse(file, "hhr"))
    assert [[[i, j] for j, i in one.indices.T.tolist() if min(i, j) >= 0] for one in found] == expected
    assert found[0].annotations["Probab"] == pytest.approx(100 * float(hits[0]["probability"]))
    assert found[0].target.id == "1E10_a"
    with Path("hhr/none.hhr").open() as file:
        assert list(Align.parse(file, "hhr")) == []

    rows = [str(record.seq) for record in SeqIO.parse(exported("fasta") / "q.fasta", "fasta")]
    assert rows == [hit[side] for hit in hits for side in ("query_row", "template_row")]
    query, *rows = SeqIO.parse(exported("a3m") / "q.a3m", "fasta")
    for row, pairs in zip(rows, expected, strict=True):
        columns = [letter for letter in row.seq if not letter.islower()]
        assert (len(columns), [at for at, a in enumerate(columns) if a != "-"]) == (len(query), [i for i, _ in pairs])

    found = SearchIO.read(exported("blast") / "q.m8", "blast-tab").hsps
    assert [(one.query_range, one.hit_range) for one in found] == [
        tuple(zip(pairs[0], np.add(pairs[-1], 1).tolist(), strict=True)) for pairs in expected
    ]
    assert (found[0].aln_span, found[0].mismatch_num, found[0].gapopen_num) == (len(chains[0]), 0, 1)

    lines = (exported("pir", "--top", 1) / "q/alignment.pir").read_text().splitlines()
    assert [lines[5], lines[2]] == [hits[0]["query_row"] + "*", hits[0]["template_row"] + "*"]
    assert str(next(SeqIO.parse("pir/q/template1.pdb", "pdb-atom")).seq) == lines[2].replace("-", "")[:-1]


def test_hits_superposed_on_the_model(exported, run, gapped):
    """The first template is the query's own structure, so it must lie on the model."""
    folder = exported("superposed", "--max-evalue", 0.01) / "q"
    assert sorted(path.name for path in folder.iterdir()) == ["01_1e10.pdb", "model.pdb"]
    model, template = (PDBParser(QUIET=True).get_structure("", path)[0] for path in sorted(folder.iterdir())[::-1])
    residues = list(template["a"])
    assert [one.id[1:] for one in residues[:2]] == [(101, "B"), (101, " ")]
    apart = [model["A"][i + 1]["CA"] - residues[j]["CA"] for i, j in pairs_of(run)[0]]
    assert np.median(apart) < 1


def test_a_template_without_the_authors_numbering_shows_none(chains):
    chain = replace(chains[0], author_numbering=False)
    hit = Hit(chain, Alignment.from_rows(chain.sequence, chain.sequence), 1.0, 1.0, 0.0, 1.0, np.ones(len(chain)))
    rows = list(csv.DictReader(StringIO(format_residues([hit])), delimiter="\t"))
    assert {(row["author_chain"], row["author_number"]) for row in rows} == {("", "")}
    assert "author" not in details_of(Result(Query("q", chain.sequence), (hit,)))["hits"][0]


def test_only_a_confident_hit_lends_its_name(chains):
    chain = replace(chains[0], label="a.1.1.1", superfamily_name="Globin-like")
    alignment, rows = Alignment.from_rows(chain.sequence, chain.sequence), []
    doubtful = Hit(chains[1], alignment, 9.0, 0.1, 50.0, 0.2, np.ones(len(chain)))
    for related in (np.nan, 0.9, 0.3):
        hits = (doubtful, Hit(chain, alignment, 1.0, 0.99, 0.01, 0.7, np.ones(len(chain)), related=related))
        rows.append(
            summary_row(
                Result(Query("q", chain.sequence), hits, domains=(Domain(1, ((0, len(chain)),), hits[1]),)), "q"
            )
        )
    assert {row["template"] for row in rows} == {chain.name}
    assert [(row["label"], row["name"]) for row in rows] == [("a.1.1.1", "Globin-like")] * 2 + [("", "")]


def test_a_domain_that_is_inserted_in_another(chains):
    def hit(residues):
        pairs = np.column_stack([residues, np.arange(len(residues))])
        alignment = Alignment("A" * 300, "A" * len(residues), pairs)
        return Hit(chains[0], alignment, 1.0, 1.0, 0.0, 1.0, np.ones(len(pairs)))

    domains = [np.r_[0:95, 209:260], np.r_[100:200]]
    pool = Pool([hit(domains[1]), hit(np.r_[0:40, 48:95, 209:260])], np.ones((2, 300)))
    hits, found = by_domain(pool, domains, 20, True)
    assert [domain_row("q", one)["segments"] for one in found] == ["1-95,210-260", "101-200"]
    assert [(one.hit.domain, one.hit) for one in found] == [(1, hits[1]), (2, hits[0])]


def read_template(text):
    """As the networks do: the whole sequence, and CA atoms by their zero-based place in it."""
    values = MMCIF2Dict(StringIO(text))
    assert {"_struct_asym.entity_id", "_exptl.method", "_pdbx_audit_revision_history.revision_date"} <= values.keys()
    assert all("peptide" in kind for kind in values["_chem_comp.type"])
    (chain,) = MMCIFParser(QUIET=True, auth_residues=False).get_structure("t", StringIO(text))[0]
    return seq1("".join(values["_entity_poly_seq.mon_id"])), {one.id[1] - 1: one["CA"].coord for one in chain}


def test_templates_for_folding_networks(exported, run, chains):
    """The template is the query's own structure less a loop, so each residue must get its own atoms."""
    chain, expected = chains[0], [i for i, _ in pairs_of(run)[0]]
    protein = json.loads((exported("alphafold3") / "q.json").read_text())["sequences"][0]["protein"]
    (template,) = protein["templates"]
    sequence, atoms = read_template(template["mmcif"])
    assert template["queryIndices"] == expected
    assert [sequence[j] for j in template["templateIndices"]] == [chain.sequence[i] for i in expected]
    np.testing.assert_allclose([atoms[j] for j in template["templateIndices"]], chain.trace[expected], atol=0.02)

    job = yaml.safe_load((exported("boltz") / "jobs/q.yaml").read_text())
    assert job["sequences"][0]["protein"]["sequence"] == protein["sequence"] == chain.sequence
    for path in (Path(job["templates"][0]["cif"]), exported("colabfold") / "q/templates/t001.cif"):
        sequence, atoms = read_template(path.read_text())
        assert (sequence, list(atoms)) == (chain.sequence, expected)
        np.testing.assert_allclose(list(atoms.values()), chain.trace[expected], atol=0.02)

    assert json.loads(Path("alphafold3/none.json").read_text())["sequences"][0]["protein"] == {
        "id": "A",
        "sequence": chains[2].sequence,
        "templates": [],
    }
    assert {path.suffix for path in Path("boltz/jobs").iterdir()} == {".yaml"}
    assert "templates" not in yaml.safe_load(Path("boltz/jobs/none.yaml").read_text())
    assert [path.name for path in Path("colabfold/none").iterdir()] == ["query.fasta"]


@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_stays_in_its_folder_and_overwrites_nothing(discover, exported, run, kind):
    folder = exported(kind)
    assert len(list((folder / "jobs" if kind == "boltz" else folder).iterdir())) == 3 - (kind == "superposed")
    assert list(Path().iterdir()) == [folder]
    assert "exists already" in discover("export", run, "--format", kind, "-o", kind)[2]


def as_excel_saves(cell):
    if cell.startswith("-") and cell.strip("-").replace("-", "").isalpha():
        return "#NAME?"
    return "1,00E+10" if cell == "1e10" else cell.replace(".", ",")


@pytest.mark.parametrize("columns", [None, ("template", "rank"), ("rank", "identity"), ("query_row", "rank")])
@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ";"), ("utf-16", "\t")])
def test_hits_that_went_through_a_spreadsheet(run, tmp_path, columns, encoding, delimiter):
    rows, library = table(run / "q/hits.tsv")[::-2], Structures(run.parent / "lib")
    rows.append(table(run / "q/hits.tsv")[0])
    with (tmp_path / "hits.tsv").open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, columns or list(rows[0]), delimiter=delimiter, quoting=1, extrasaction="ignore")
        writer.writeheader()
        writer.writerows({key: as_excel_saves(cell) for key, cell in row.items()} for row in rows)
    recorded = unpack(parse_details((run / "q/details.js").read_text()))["hits"]
    hits = chosen_hits(tmp_path, recorded, lambda name: library.chain(library.places[name]))
    assert [(hit.template.name, hit.probability, *hit.alignment.rows()) for hit in hits] == [
        (row["template"], float(row["probability"]), row["query_row"], row["template_row"]) for row in rows
    ]


def test_hits_that_were_not_judged(chains):
    chain, blank = chains[0], np.full(len(chains[0]), np.nan)
    alignment = Alignment.from_rows(chain.sequence, chain.sequence)
    query, hits = Query("q", chain.sequence), (Hit(chain, alignment, 3.0, np.nan, np.nan, np.nan, blank),)
    texts = [format_hits(hits), format_residues(hits), format_hhr(query, hits, 9), format_blast(query, hits, 9)]
    texts += [json.dumps(part) for part in (summary_row(Result(query, hits), "q"), details_of(Result(query, hits)))]
    assert not any(re.search(r"\bnan\b", text, re.IGNORECASE) for text in texts)
    assert next(csv.DictReader(StringIO(texts[0]), delimiter="\t"))["probability"] == ""
    assert next(Align.parse(StringIO(texts[2]), "hhr")).annotations["E-value"] == 9


def test_an_export_needs_the_runs_library(discover, run, library):
    status, _, messages = discover("export", run, "--format", "a3m", "-o", "new", "--library", library)
    assert (status, "the library lacks 1e10" in messages, Path("new").exists()) == (1, True, False)
    assert "does not hold a finished run" in discover("export", ".", "--format", "a3m", "-o", "new")[2]


def test_a_resumed_run_has_the_same_report(discover, chains, library):
    run = ("thread", fasta("q.fa", **{"report.html": chains[0].sequence}), "-o", "out", "--library", library)
    discover(*run)
    first = Path("out/report.html").read_text()
    assert "Reusing" in discover(*run)[2]
    assert Path("out/report.html").read_text() == first
