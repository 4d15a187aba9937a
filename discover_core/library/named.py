"""Public libraries by name: downloading one, keeping it in the cache, and bringing it up to date."""

import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.formats import fcz
from discover_core.library import clusters, download, pdb
from discover_core.library.annotations import Annotations, Labels
from discover_core.library.build import NOTHING_USABLE, BuildReport, Found, chains_of, must_be_new, templates_of
from discover_core.library.cache import cache_folder, locked
from discover_core.library.classifications import RELEASES
from discover_core.library.columns import MANIFEST, Columns
from discover_core.library.index import Library
from discover_core.library.merge import without_repeats, write_merged
from discover_core.library.packing import FORMAT
from discover_core.library.starter import starter_folder
from discover_core.library.store import Structures
from discover_core.networks.bundle import Bundle, digest
from discover_core.options import Options

log = logging.getLogger(__name__)

FOLDCOMP_SETS = {"afdb-swissprot": "afdb_swissprot_v4", "afdb-representatives": "afdb_rep_v4"}
NAMES = (*RELEASES, "pdb", *FOLDCOMP_SETS)
IDENTITY = 40
"""Percent, for the clusters of `pdb`."""
_FOLDCOMP_NAME = re.compile(r"(afdb|esmatlas|highquality)_\w+")
"""Foldcomp's own names of its sets, which serve too."""
_BYTES_PER_RESIDUE, _FOLDCOMP_GROWTH = 143, 9
"""A library's size: for each residue, and at most for each byte of a Foldcomp database."""
_STEP_CLUSTERS, _STEP_BYTES = 1000, 2 * 10**8
"""How much of the PDB, and of a Foldcomp database, is stored at a time. A download that is killed loses no more."""

Step = Callable[[BuildReport], Iterable[Found]]


class Plan(NamedTuple):
    """A download as steps, each of which gives some chains."""

    steps: Sequence[Step]
    key: object
    """Differs if the steps would give other chains."""
    labels: Labels | None = None


def _announce(name: str, content: str, downloaded: int, stored: int, folder: Path) -> None:
    def size(count: int) -> str:
        return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"

    sizes = [f"about {size(count)} {use}" for count, use in ((downloaded, "to download"), (stored, "on disk")) if count]
    log.info("%s: %s, %s", name, content, ", ".join(sizes) or "of a size that the site does not give")
    if stored > (free := shutil.disk_usage(folder).free):
        log.warning("%s has only %s free. Set DISCOVER_CACHE, or -o, to a larger disk.", folder.parent, size(free))


def _classification(name: str, waiting: Path, threads: int) -> Plan:
    sizes = [download.size_of(release.url(release.archive)) for release in RELEASES[name]]
    # Gzipped PDB files take about as many bytes for each residue as a library does.
    _announce(name, "domains under 40% identity", max(sizes), max(sizes), waiting)
    for release in RELEASES[name]:
        try:
            archive = release.fetch(release.archive, waiting)
        except download.NotAvailable:
            if release is RELEASES[name][-1]:
                raise
            log.warning("The site lacks %s, so trying the release before it", release.url(release.archive))
        else:
            break
    return Plan([partial(chains_of, [archive], threads)], release.archive, Labels(*release.tables(waiting)))


def _foldcomp(name: str, waiting: Path, threads: int) -> Plan:
    fcz.package()
    database = FOLDCOMP_SETS.get(name, name)
    url = f"{download.site('https://opendata.mmseqs.org')}/foldcomp/{database}"
    size = download.size_of(url)
    _announce(name, "predicted structures", size, _FOLDCOMP_GROWTH * size, waiting)
    *_, path = (download.fetch(url + ending, waiting / (database + ending)) for ending in fcz.DATABASE_FILES[::-1])
    try:
        next(fcz.read_database(path), None)
    except DiscoverError as error:
        for ending in fcz.DATABASE_FILES:
            Path(f"{path}{ending}").unlink()
        raise DiscoverError(f"{error}\nRun again to fetch it anew.") from error
    count = 1 + path.stat().st_size // _STEP_BYTES
    return Plan([partial(chains_of, [path], threads, shard=(at, count)) for at in range(count)], (database, count))


def _entries(wanted: dict[str, set[str]], waiting: Path, threads: int) -> Plan:
    def step(report: BuildReport) -> Iterator[Found]:
        return chains_of(download.fetch_entries(list(wanted), waiting, report.skip), threads, report, wanted=wanted)

    return Plan([step], [(entry, sorted(parts)) for entry, parts in wanted.items()])


def _representatives(choice: pdb.Choice, held: set[pdb.Entity], waiting: Path, threads: int) -> Plan:
    new = [members for members in choice.clusters if members[0][:2] not in held]
    entries, residues = sorted({members[0].entry for members in new}), sum(members[0].residues for members in new)
    if new:
        content = f"{len(new):,} chains from {len(entries):,} entries"
        _announce("pdb", content, download.size_of_entries(entries), _BYTES_PER_RESIDUE * residues, waiting)

    def unknown(report: BuildReport) -> Iterable[Found]:
        for entry in choice.unknown:
            report.skip(f"{entry}: it is in a cluster, but RCSB's data service does not know it")
        return ()

    starts = range(0, len(new), _STEP_CLUSTERS)
    return Plan(
        [unknown, *(partial(choice.chains, new[at : at + _STEP_CLUSTERS], held, threads) for at in starts)], new
    )


@contextmanager
def _waiting_room(folder: Path) -> Iterator[Path]:
    """A hidden folder beside the library, which outlasts a failure so that the next run goes on from there."""
    waiting = Path(os.path.abspath(folder))
    waiting = waiting.with_name(f".{waiting.name}.download")
    with locked(waiting):
        yield waiting
    shutil.rmtree(waiting, ignore_errors=True)


def _carry_out(plan: Plan, draft: Path, bundle: Bundle, threads: int) -> tuple[Library, BuildReport]:
    """Store the chains of each step that an earlier run has not stored, and index them."""
    key = digest(json.dumps(plan.key).encode())
    if Columns(draft).manifest.get("plan") != key:
        shutil.rmtree(draft, ignore_errors=True)
        Columns(draft).append([], format=FORMAT, plan=key, steps=0)
    annotations, unsure = Annotations(plan.labels), 0
    for at in range(Columns(draft).manifest["steps"], len(plan.steps)):
        structures, report = Structures(draft), BuildReport()
        structures.extend(
            templates_of(plan.steps[at](report), annotations, report, structures), report.skipped, steps=at + 1
        )
        unsure += report.unsure_residues
        if len(plan.steps) > 2:
            log.info("Stored part %d of %d", at + 1, len(plan.steps))
    library = Library(draft, bundle, threads)
    return library, BuildReport(len(library), skipped=list(library.skipped), unsure_residues=unsure)


def _note_choice(folder: Path, choice: pdb.Choice, source: dict[str, Any]) -> None:
    catalogue = choice.catalogue.map(clusters.CATALOGUE, "u1").data
    Columns(folder).append([(0, {clusters.CATALOGUE: catalogue})], source=source)


def _known_name(name: str) -> str:
    return name.lower() if name.lower() in NAMES or _FOLDCOMP_NAME.fullmatch(name.lower()) else ""


def download_library(name: str, folder: Path, options: Options, identity: int | None = None) -> BuildReport:
    """Make a library from one of NAMES, or from a file of PDB ids. `identity` and `options.before` are for `pdb`."""
    must_be_new(folder)
    known, threads, before = _known_name(name), options.threads, options.before
    if not known and not Path(name).is_file():
        raise DiscoverError(f"{name} is neither a file of PDB ids nor one of {', '.join(NAMES)}")
    if known != "pdb" and (identity or before):
        raise DiscoverError("--identity and --before choose among the members of clusters, which only pdb has")
    if identity is not None and identity not in clusters.IDENTITIES:
        raise DiscoverError(
            f"the PDB is clustered at {', '.join(map(str, clusters.IDENTITIES))} percent, not {identity}"
        )
    wanted = {} if known else download.read_ids(Path(name))
    source: dict[str, Any] = {"name": known or "ids", "fetched": date.today().isoformat()}
    with _waiting_room(folder) as waiting:
        if (folder / MANIFEST).exists():  # Another run made it while this one waited for the lock.
            return BuildReport()
        if choice := pdb.Choice(identity or IDENTITY, before, waiting) if known == "pdb" else None:
            plan = _representatives(choice, set(), waiting, threads)
        elif known:
            plan = (_classification if known in RELEASES else _foldcomp)(known, waiting, threads)
        else:
            plan = _entries(wanted, waiting, threads)
        library, report = _carry_out(plan, waiting / "library", options.bundle, threads)
        if not len(library):
            shutil.rmtree(waiting)
            raise DiscoverError(NOTHING_USABLE)
        if choice and clusters.CATALOGUE not in library.columns.manifest["bytes"]:
            source |= {"identity": identity or IDENTITY, "before": before and before.isoformat(), "rows": len(library)}
            _note_choice(library.folder, choice, source)
        elif not choice:
            library.columns.append([], source=source)
        library.folder.replace(folder)
    return report


def _replace_folder(new: Path, folder: Path, ours: set[str]) -> None:
    """Put a library in another's place. Whatever a user has put into the old one moves along."""
    old = new.with_name("replaced")
    folder.replace(old)
    new.replace(folder)
    for path in old.iterdir():
        if path.name not in ours and not (path.name.startswith("index-") and (path / MANIFEST).exists()):
            path.replace(folder / path.name)


def update_library(folder: Path, options: Options) -> BuildReport:
    """Bring a `pdb` library to today's clusters. It fetches only new chains, and keeps those that the user added."""
    folder, bundle, threads = folder.resolve(), options.bundle, options.threads
    if Structures(folder).columns.manifest.get("source", {}).get("name") != "pdb":
        raise DiscoverError(f"{folder} was not downloaded as pdb, the only library that has weekly updates")
    with _waiting_room(folder) as waiting, locked(folder):
        old = Library(folder, bundle, threads)
        source = old.columns.manifest["source"] | {"fetched": date.today().isoformat()}
        before = date.fromisoformat(source["before"]) if source["before"] else None
        choice = pdb.Choice(source["identity"], before, waiting, old.columns)
        held = pdb.entities(old, source["rows"])
        new, report = _carry_out(
            _representatives(choice, set(held), waiting, threads), waiting / "library", bundle, threads
        )
        at_hand = {*held, *pdb.entities(new, len(new))}
        chosen = {next((one[:2] for one in members if one[:2] in at_hand), None) for members in choice.clusters}
        kept, own = np.zeros(len(old), bool), np.arange(len(old)) >= source["rows"]
        kept[: len(held)] = [entity in chosen for entity in held]
        report.retired = len(held) - int(kept.sum())
        if not (report.added or report.retired):  # Its fingerprint stays, and with it the results of earlier runs.
            old.columns.append([], source=source)
            return report
        # A template of the user's own keeps its id against a new one.
        (mine, *fetched), repeats = without_repeats([(old, own), (old, kept), (new, np.ones(len(new), bool))])
        shutil.rmtree(waiting / "merged", ignore_errors=True)
        merged = write_merged([*fetched, mine], waiting / "merged", bundle, report.skipped + repeats)
        _note_choice(merged.folder, choice, source | {"rows": len(merged) - int(own.sum())})
        _replace_folder(merged.folder, folder, {*old.columns.manifest["bytes"], MANIFEST, ".lock"})
    return report


def cached_folder(location: Path, before: date | None = None) -> Path:
    """The folder that a location means: itself, or if there is none and it is a library's name, that one's cache."""
    name = "" if location.exists() else _known_name(str(location))
    return (
        cache_folder() / "libraries" / (f"pdb-before-{before}" if name == "pdb" and before else name)
        if name
        else location
    )


def library_folder(options: Options) -> Path:
    """The library that a run searches: a folder, a public library that is downloaded on first use, or the starter."""
    if not options.library:
        log.info("Searching the small starter library. For named folds use --library cath40, or --library pdb.")
        return starter_folder(options.bundle, options.threads)
    name, folder = str(options.library), cached_folder(Path(options.library), options.before)
    if folder != Path(name) and not (folder / MANIFEST).exists():
        log.info("Downloading and indexing %s into %s, once", name, folder)
        is_pdb = _known_name(name) == "pdb"
        download_library(name, folder, options if is_pdb else replace(options, before=None))
    elif not folder.exists():
        raise DiscoverError(f"{name} is neither a library's folder nor one of {', '.join(NAMES)}")
    return folder
