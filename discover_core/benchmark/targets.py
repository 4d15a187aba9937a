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
from discover_core.formats.ids import match_ids, pdb_id
from discover_core.formats.inputs import files_by_stem, is_authors_folder
from discover_core.formats.labels import FAMILY, FOLD, SELF, SUPERFAMILY, read_labels
from discover_core.formats.structure import STRUCTURE_SUFFIXES, deposited_sequence, read_chain
from discover_core.formats.tables import read_table
from discover_core.formats.targets import IN_LIBRARY, IN_PDB, Target, read_targets
from discover_core.library.download import NotAvailable, fetch_entry
from discover_core.library.index import locked
from discover_core.library.store import Structures
from discover_core.records import Chain

SOURCES = ("targets", "sequences", "natives", "inputs", "scope")
"""The config's keys that say what the targets are."""
_REMOTE_SETS = {"hard": FAMILY, "very_hard": SUPERFAMILY}
_SMALL_LIBRARY = 30


def _remote_queries(scope: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Without a table of queries: every domain that still has a relative one level up, once its own are gone."""
    labels, split = read_labels(Path(scope["labels"])), scope.get("split")
    if scope.get("queries"):
        rows = [(row["id"], row["set"]) for row in read_table(Path(scope["queries"]), ["id", "set"])]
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
    def target(name: str, subset: str, **more: Any) -> Target:
        return Target(f"{name}.{subset}", IN_LIBRARY + name, subsets=(subset,), **more)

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
        lists = candidate_pairs(read_labels(Path(scope["labels"])), scope.get("split"), scope.get("pairs", 300))
        targets += [
            Target(f"pair{at}", IN_LIBRARY + one[0][0], subsets=("pairs",), candidates=tuple(one), modelled=False)
            for at, one in enumerate(lists, 1)
        ]
    if not targets:
        raise DiscoverError(f"{scope['labels']}: no domain of this split has a remote relative")
    return targets


def list_targets(config: Mapping[str, Any]) -> list[Target]:
    """From the config's SOURCES. This reads no structure and downloads nothing."""
    natives, inputs = (files_by_stem(Path(config[key])) if key in config else {} for key in ("natives", "inputs"))
    natives = {
        key: [path for path in paths if plain_suffix(path) in STRUCTURE_SUFFIXES] for key, paths in natives.items()
    }
    targets = _scope_targets(config["scope"]) if "scope" in config else read_targets(Path(config["targets"]), natives)
    given = {query.name: query for query in read_queries(Path(config["sequences"]))} if "sequences" in config else {}
    for at, target in enumerate(targets):
        if not target.sequence and (query := given.get(target.name)):
            target = replace(target, sequence=query.sequence, problem=query.problem)
        name = target.native.removeprefix(IN_LIBRARY) if "scope" in config else target.name
        files = [] if target.decoy else inputs.get(name.casefold(), [])
        targets[at] = replace(target, inputs=target.inputs or tuple(map(str, files)))
    return targets


def split_into_shards(targets: Sequence[Target], shards: int) -> list[list[Target]]:
    """Targets go to the shards in turn. Those of one native stay together, so that they share their features."""
    turns = {native: at % shards for at, native in enumerate(dict.fromkeys(target.native for target in targets))}
    dealt: list[list[Target]] = [[] for _ in range(min(shards, len(turns)))]
    for target in targets:
        dealt[turns[target.native]].append(target)
    return dealt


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


def _prepared(target: Target, library: Structures | None, downloads: Path) -> Target:
    """A network that fails stops the job, so that a later run tries again. Any other fault is the target's own."""
    if target.native.startswith(IN_PDB) and (found := pdb_id(target.native.removeprefix(IN_PDB))):
        try:
            with locked(downloads):
                target = replace(target, native=f"{fetch_entry(found.entry, downloads)}:{found.chain}".rstrip(":"))
        except NotAvailable as error:
            return replace(target, problem=str(error))
    if target.candidates and library:
        if not (pair := first_usable(target.candidates, lambda name: library.chain(library.places[name]))):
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
    write_text(out, json.dumps([asdict(_prepared(target, structures, downloads)) for target in targets], indent=1))


def load_targets(path: Path, subsets: Sequence[str] = ()) -> list[Target]:
    """What `prepare` wrote; if subsets are named, only theirs."""
    targets = (Target(**one) for one in json.loads(read_bytes(path)))
    return [target for target in targets if not subsets or set(subsets) & set(target.subsets)]
