"""Which targets a benchmark has, how they are split into shards, and making each ready to thread."""

import json
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.evaluation.decoys import KINDS, make_decoy
from discover_core.evaluation.pairs import candidate_pairs, first_usable
from discover_core.formats.fasta import make_query, read_queries, read_query
from discover_core.formats.files import plain_suffix, read_bytes, write_text
from discover_core.formats.ids import IdIndex, match_ids, pdb_id
from discover_core.formats.inputs import files_by_stem, is_authors_folder
from discover_core.formats.labels import FAMILY, FOLD, SELF, SUPERFAMILY, Label, read_labels
from discover_core.formats.structure import STRUCTURE_SUFFIXES, deposited_sequence, read_chain
from discover_core.formats.tables import read_table
from discover_core.formats.targets import IN_LIBRARY, IN_PDB, Target, read_pairs, read_targets
from discover_core.library.download import NotAvailable, fetch_entry
from discover_core.library.index import locked
from discover_core.library.store import Structures
from discover_core.records import Chain
from discover_core.supplied.files import files_by_query

Source = Mapping[str, Any]
"""What lists one benchmark's targets: its `targets`, `pairs` or `scope`, and perhaps `sequences`, `natives`, `inputs`
and `most`, the config's `most_targets`."""
_REMOTE_SETS = {"hard": FAMILY, "very_hard": SUPERFAMILY}
_SMALL_LIBRARY = 30


def _remote_queries(scope: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Without a table of queries: every domain that still has a relative one level up, once its own are gone."""
    labels, split = read_labels(Path(scope["labels"])), scope.get("split")
    if scope.get("queries"):
        table, names = read_table(Path(scope["queries"]), ["id", "set"]), list(labels)
        found = match_ids((row["id"] for row in table), names)
        rows = [(names[at[0]] if len(at := found[row["id"]]) == 1 else row["id"], row["set"]) for row in table]
    else:
        sizes = Counter(label.sccs[:level] for label in labels.values() for level in (FOLD, SUPERFAMILY, FAMILY))
        rows = [
            (name, subset)
            for name, label in labels.items()
            for subset, level in _REMOTE_SETS.items()
            if sizes[label.sccs[: level - 1]] > sizes[label.sccs[:level]]
        ]
    for name, subset in rows:
        if name not in labels or subset not in _REMOTE_SETS:
            raise DiscoverError(f"{scope['queries']}: {name} has no label, or its set is neither hard nor very_hard")
    return [(name, subset) for name, subset in rows if split in (None, labels[name].split)]


def _scope_targets(scope: Mapping[str, Any]) -> list[Target]:
    labels = read_labels(Path(scope["labels"]))

    def of_domain(name: str, domain: str, subset: str, **more: Any) -> Target:
        return Target(name, IN_LIBRARY + domain, subsets=(subset,), group=".".join(labels[domain].sccs[:FOLD]), **more)

    def target(name: str, subset: str, **more: Any) -> Target:
        return of_domain(f"{name}.{subset}", name, subset, **more)

    rows, sets = _remote_queries(scope), scope.get("sets", [*_REMOTE_SETS, "sensitivity"])
    targets = [target(name, subset, excluded_from=_REMOTE_SETS[subset]) for name, subset in rows if subset in sets]
    for at, name in enumerate(sorted({name for name, _ in rows})):
        if "sensitivity" in sets:
            targets.append(target(name, "sensitivity", excluded_from=SELF, modelled=False))
        if "fold_absent" in sets and at % 2:
            targets.append(target(name, "fold_absent", excluded_from=FOLD, modelled=False))
        if "decoys" in sets and not at % 2:
            decoy = {"decoy": KINDS[at % len(KINDS)], "modelled": False}
            targets += [
                target(name, "decoys", **decoy),
                target(name, "decoys_30", library_size=_SMALL_LIBRARY, **decoy),
            ]
    if "pairs" in sets:
        lists = candidate_pairs(labels, scope.get("split"), scope.get("pairs", 300))
        targets += [
            of_domain(f"pair{at}", one[0][0], "pairs", candidates=tuple(one), modelled=False)
            for at, one in enumerate(lists, 1)
        ]
    if not targets:
        raise DiscoverError(f"{scope['labels']}: no domain of this split has a remote relative")
    return targets


def protein_of(target: Target) -> str:
    """The id under which a target's alignments and profiles are filed. A decoy has none."""
    return (
        ""
        if target.decoy
        else target.native.removeprefix(IN_LIBRARY)
        if target.excluded_from or target.candidates
        else target.id
    )


def structures_in(folder: str | Path) -> list[Path]:
    """The structure files of a folder."""
    files = (path for paths in files_by_stem(Path(folder)).values() for path in paths)
    return [path for path in files if plain_suffix(path) in STRUCTURE_SUFFIXES]


def list_targets(source: Source) -> list[Target]:
    """One benchmark's targets, with the sequences and files named after them. This reads no structure."""
    natives = structures_in(source["natives"]) if "natives" in source else []
    if "scope" in source:
        targets = _scope_targets(source["scope"])
    elif "pairs" in source:
        targets = read_pairs(Path(source["pairs"]), natives)
    else:
        targets = read_targets(Path(source["targets"]), natives)
    given = read_queries(Path(source["sequences"])) if "sequences" in source else []
    headers = IdIndex(query.name for query in given)
    inputs = files_by_query(Path(source["inputs"]), list(map(protein_of, targets))) if "inputs" in source else {}
    for at, target in enumerate(targets):
        if not target.sequence and (fits := [given[place] for place in headers.closest(target.id)]):
            problem = f"it fits {len(fits)} different sequences of {source['sequences']}"
            several = len({query.sequence for query in fits}) > 1
            target = replace(target, sequence=fits[0].sequence, problem=problem if several else fits[0].problem)
        targets[at] = replace(target, inputs=target.inputs or tuple(map(str, inputs.get(protein_of(target), []))))
    return targets


def all_targets(sources: Mapping[str, Source]) -> list[Target]:
    """Those of every benchmark, by its name. Under a name that is not empty, a target is called TARGET.BENCHMARK."""
    every = []
    for name, source in sources.items():
        targets = list_targets(source)
        natives = list(dict.fromkeys(target.native for target in targets))
        kept = {natives[at] for at in seed_of(name).permutation(len(natives))[: source.get("most")]}
        every += [
            replace(target, name=f"{target.name}.{name}", listed_as=target.id, benchmark=name) if name else target
            for target in targets
            if target.native in kept
        ]
    return every


def files_of(targets: Sequence[Target], folder: Path) -> dict[str, list[Path]]:
    """By a target's name, the files of another method that are named after it."""
    found = files_by_query(folder, list({name for target in targets for name in (target.name, target.id)}))
    return {target.name: paths for target in targets if (paths := found.get(target.name) or found.get(target.id))}


def split_into_shards(targets: Sequence[Target], shards: int) -> list[list[Target]]:
    """Targets go to the shards in turn. Those of one native stay together, so that they share their features."""
    turns = {native: at % shards for at, native in enumerate(dict.fromkeys(target.native for target in targets))}
    dealt: list[list[Target]] = [[] for _ in range(shards)]
    for target in targets:
        dealt[turns[target.native]].append(target)
    return dealt


def labels_in(library: Structures, path: Path | None) -> dict[str, Label]:
    """A table's labels under the library's own ids, however the table spells those."""
    labels = read_labels(path) if path else {}
    found = match_ids(labels, library.names)
    own = {library.names[at]: label for name, label in labels.items() for at in found[name]}
    if path and not own:
        raise DiscoverError(
            f"{path}: none of its ids matches a template. The library's look like {library.names[0]!r}."
        )
    return own | {name: label for name, label in labels.items() if name in own}


def seed_of(name: str) -> np.random.Generator:
    """Random numbers that depend on nothing but a name."""
    return np.random.default_rng(zlib.crc32(name.encode()))


def template_named(name: str, library: Structures | None) -> int:
    """The one template that an id means, however it is spelt."""
    if library and name in library.places:
        return library.places[name]
    if len(found := match_ids([name], library.names)[name] if library else []) != 1:
        raise DiscoverError(f"{name!r} fits {len(found) or 'no'} templates of the library, and must fit one")
    return found[0]


def own_template(target: Target, library: Structures | None) -> int | None:
    """The template that serves as a target's native, if one does."""
    return (
        template_named(target.native.removeprefix(IN_LIBRARY), library)
        if target.native.startswith(IN_LIBRARY)
        else None
    )


def native_of(target: Target, library: Structures | None) -> Chain:
    """A prepared target's structure."""
    own = own_template(target, library)
    return library.chain(own) if library and own is not None else read_chain(target.native)


def _sequence(target: Target, library: Structures | None) -> str:
    """That of the authors' folder, or else the native's, with its unresolved residues if its file lists them."""
    for folder in map(Path, target.inputs):
        if is_authors_folder(folder) and (folder / "seq.fasta").exists():
            return read_query(folder / "seq.fasta").sequence
    chain = native_of(target, library)
    return (target.native_file and deposited_sequence(target.native_file, chain.chain_id)) or chain.sequence


def prepared(target: Target, library: Structures | None, downloads: Path) -> Target:
    """With its native downloaded and its sequence settled, or with its `problem`.

    A network that fails stops the job, so that a later run tries again. Any other fault is the target's own.
    """
    if target.native.startswith(IN_PDB) and (found := pdb_id(target.native.removeprefix(IN_PDB))):
        try:
            with locked(downloads):
                target = replace(target, native=f"{fetch_entry(found.entry, downloads)}:{found.chain}".rstrip(":"))
        except NotAvailable as error:
            return replace(target, problem=str(error))
    if target.candidates and library:
        if not (pair := first_usable(target.candidates, lambda name: library.chain(template_named(name, library)))):
            return replace(target, problem="none of its candidate pairs is alike in structure and remote in sequence")
        target = replace(target, native=IN_LIBRARY + pair[0].name, template=pair[1].name, candidates=())
    try:
        if target.native_file:
            native_of(target, None)
        sequence = target.sequence or _sequence(target, library)
    except DiscoverError as error:
        return replace(target, problem=str(error))
    if target.decoy:
        return replace(target, sequence=make_decoy(sequence[:200], target.decoy, seed_of(target.native)))
    return replace(target, sequence=sequence, problem=target.problem or make_query("", sequence).problem)


def prepare(targets: Sequence[Target], library: Path | None, downloads: Path, out: Path) -> None:
    """Fetch the natives, fill in the sequences, and write the targets for the other stages."""
    structures = Structures(library) if library else None
    write_text(out, json.dumps([asdict(prepared(target, structures, downloads)) for target in targets], indent=1))


def load_targets(path: Path, subsets: Sequence[str] = ()) -> list[Target]:
    """What `prepare` wrote; if subsets or benchmarks are named, only theirs."""
    targets = (Target(**one) for one in json.loads(read_bytes(path)))
    return [target for target in targets if not subsets or set(subsets) & {*target.subsets, target.benchmark}]
