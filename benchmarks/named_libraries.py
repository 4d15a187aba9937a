"""cath40 and pdb at full size from a mirror on loopback, and a proteome's folds named through them."""

import gzip
import os
import resource
import subprocess
import sys
import threading
import time
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import gemmi
from shared import parser, show

from discover_core.formats.fasta import read_queries
from discover_core.formats.files import write_text
from discover_core.formats.structure import read_chains
from discover_core.formats.tables import read_table
from discover_core.library.classifications import RELEASES
from discover_core.library.store import Structures

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from mirror import Mirror, archive


def serve_cath(mirror: Mirror, data: Path) -> None:
    """Our domains under CATH's ids, and SIFTS' table of them."""
    release, rows = RELEASES["cath40"][0], read_table(data / "labels/cath_domains.tsv", ["id", "cath_id"])
    files = {f"dompdb/{row['cath_id']}": data / f"cath/pdb/{row['id']}.pdb" for row in rows}
    names = [row for row in read_table(data / "labels/names.tsv", ["label", "name"]) if row["scheme"] == "cath"]
    sifts = "PDB\tCHAIN\tSP_PRIMARY\tCATH_ID\n" + "".join(
        f"{row['chain'][:4]}\t{row['chain'][5:]}\t?\t{row['cath_id']}\n" for row in rows
    )
    mirror.files |= {
        f"/{release.archive}": gzip.compress(
            archive({name: file.read_bytes() for name, file in files.items() if file.exists()}, "w"), 1
        ),
        f"/{release.labels}": "".join(f"{row['cath_id']} {row['cath'].replace('.', ' ')} 1\n" for row in rows).encode(),
        f"/{release.names}": "".join(f"{row['label']}    1oaiA00    :{row['name']}\n" for row in names).encode(),
        "/pub/databases/msd/sifts/flatfiles/tsv/pdb_chain_cath_uniprot.tsv.gz": gzip.compress(sifts.encode()),
    }


def as_mmcif(files: list[Path]) -> str:
    """An entry with an entity for each of our chains."""
    structure = gemmi.Structure()
    structure.add_model(gemmi.Model(1))
    for entity, file in enumerate(files, 1):
        chain = gemmi.read_pdb(str(file))[0][0]
        chain.name = file.stem[5:]
        for residue in chain:
            residue.entity_id, residue.subchain, residue.entity_type = str(entity), chain.name, gemmi.EntityType.Polymer
        structure[0].add_chain(chain)
    return structure.make_mmcif_document().as_string()


def serve_pdb(mirror: Mirror, data: Path) -> list[list[str]]:
    """Our chains in their clusters, with made-up dates and resolutions, and each entity of the whole entries alone."""
    entries, clusters = defaultdict(list), defaultdict(list)
    whole = {file.stem: file for file in (data / "entries").iterdir() if file.suffix == ".cif"}
    for row in read_table(data / "labels/chains_split.tsv", ["id", "cluster"]):
        if (entry := row["id"][:4]) not in whole:
            entries[entry].append(data / f"chains/pdb/{row['id']}.pdb")
            clusters[row["cluster"]].append(f"{entry.upper()}_{len(entries[entry])}")
    for n, (entry, files) in enumerate(entries.items()):
        lengths = {str(entity): file.stat().st_size // 324 for entity, file in enumerate(files, 1)}
        mirror.add_record(entry, lengths, f"{1995 + n % 24}-06-01", 1.2 + n % 20 / 10)
        mirror.add_file(entry, as_mmcif(files))
    for entry, file in whole.items():
        chains = read_chains(file)
        mirror.add_record(entry, {one.entity: len(one) for one in chains}, chains[0].released, chains[0].resolution)
        mirror.add_file(entry, file.read_text())
        clusters |= {(entry, one.entity): [f"{entry.upper()}_{one.entity}"] for one in chains}
    return list(clusters.values())


def set_clusters(mirror: Mirror, clusters: list[list[str]]) -> None:
    """This week's."""
    text = "".join(" ".join(cluster) + "\n" for cluster in clusters)
    mirror.files["/resources/sequence/clusters/clusters-by-entity-40.txt"] = text.encode()


def discover(
    arguments: Namespace, mirror: Mirror, name: str, *words: object, killed_after: float = float("inf")
) -> None:
    """Run the command, perhaps only until it has made so many requests, and show what it cost."""
    mirror.requests.clear()
    resources = ["--language-model", arguments.language_model, "--threads", str(arguments.threads)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with subprocess.Popen([sys.executable, "-m", "discover_core", *map(str, words), *resources]) as run:
        while run.poll() is None:
            time.sleep(0.1)
            if len(mirror.requests) > killed_after:
                run.kill()
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    show(name, status=run.returncode, requests=len(mirror.requests), cpu_seconds=seconds)


def show_names(out: Path, data: Path, library: Path) -> None:
    """How many proteins get a name, and how many of those with Gene3D's partial labels share one with it."""
    known = {
        row["accession"]: row["gene3d"].split(",")
        for row in read_table(data / "proteome/assignments.tsv", ["accession"])
        if row["gene3d"]
    }
    rows = read_table(out / "summary.tsv", ["query"], comments=False)
    labels = defaultdict(set)
    for row in read_table(out / "domains.tsv", ["query"], comments=False):
        labels[row["query"]].add(row["label"])
    named = [row["query"] for row in rows if row["name"]]
    show(
        out.name,
        templates=len(Structures(library)),
        proteins=len(rows),
        named=len(named),
        with_gene3d=sum(query in known for query in named),
        same_superfamily=sum(bool(labels[query].intersection(known.get(query, ()))) for query in named),
    )


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--libraries", nargs="+", default=["cath40", "pdb"])
    command.add_argument("--proteins", type=int, help="take only the first so many")
    arguments = command.parse_args()
    data, work, mirror = arguments.data, arguments.work, Mirror()
    threading.Thread(target=mirror.serve_forever, daemon=True).start()
    os.environ |= {"DISCOVER_MIRROR": f"http://127.0.0.1:{mirror.server_port}", "DISCOVER_CACHE": str(work / "cache")}
    serve_cath(mirror, data)
    if "pdb" in arguments.libraries:
        clusters, folder = serve_pdb(mirror, data), work / "cache/libraries/pdb"
        set_clusters(mirror, clusters[100:])
        mirror.faults = ["none", "limited", "error", "busy", *["none"] * 300, "cut", "garbled", "limited"]
        discover(arguments, mirror, "pdb, killed", "library", "download", "pdb", "-o", folder, killed_after=4500)
        discover(arguments, mirror, "pdb, resumed", "library", "download", "pdb", "-o", folder)
        set_clusters(mirror, clusters[:100] + clusters[150:])
        discover(arguments, mirror, "pdb, 100 clusters more and 50 fewer", "library", "update", "pdb")
    if "cath40" in arguments.libraries:
        out, proteins = work / "proteome", read_queries(data / "proteome/proteome.fasta")[: arguments.proteins]
        write_text(
            work / "proteome.fasta", "".join(f">{one.name} {one.description}\n{one.sequence}\n" for one in proteins)
        )
        discover(
            arguments,
            mirror,
            "cath40 and the proteome",
            "thread",
            work / "proteome.fasta",
            "-o",
            out,
            "--library",
            "cath40",
            "--no-model",
        )
        show_names(out, data, work / "cache/libraries/cath40")
