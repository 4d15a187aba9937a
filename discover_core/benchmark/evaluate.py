"""Scoring one variant's answers for one shard against the natives and the labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from discover_core.arrays import Array
from discover_core.benchmark.shard import RECORDS, Record, Shard, load, load_hit
from discover_core.benchmark.targets import native_of
from discover_core.errors import DiscoverError
from discover_core.evaluation.pairs import shifts
from discover_core.evaluation.score import compare, confidence_error, threading_tm
from discover_core.formats.files import plain_suffix
from discover_core.formats.inputs import files_by_stem
from discover_core.formats.labels import FAMILY, FOLD, SUPERFAMILY, Label, shared_levels
from discover_core.formats.structure import STRUCTURE_SUFFIXES, read_chain
from discover_core.formats.targets import IN_LIBRARY, Target
from discover_core.library.store import Structures
from discover_core.pairing import pair_residues
from discover_core.records import Alignment, Chain, Hit

_REPORTED = 20
_EVALUES = (0.01, 0.1, 1)
_LEVELS = {"family": FAMILY, "superfamily": SUPERFAMILY, "fold": FOLD}


def sensitivities(ranked: Array, everything: Array) -> dict[str, float]:
    """At each level that has relatives: the share of them above the first template of another fold."""
    above = ranked[: np.argmax(np.append(ranked, 0) < FOLD)]
    return {
        name: float((above == level).sum() / (everything == level).sum())
        for name, level in _LEVELS.items()
        if level in everything
    }


@dataclass
class Evaluation:
    """`ranked` is None for a folder of another method's models."""

    library: Structures
    labels: dict[str, Label]
    ranked: Path | None
    models: Path

    def __post_init__(self) -> None:
        self.found = load(self.ranked) if self.ranked else {}
        self.built = load(self.models / RECORDS) if self.ranked else {}
        self.files = {} if self.ranked else files_by_stem(self.models)

    def _ranking(self, target: Target, found: Record) -> Record:
        """What the labels say of the order, and of our confidence."""
        shared = shared_levels(self.labels, target.native.removeprefix(IN_LIBRARY), self.library.names)
        record: Record = {"fold_first": float(bool(found["order"]) and shared[found["order"][0]] >= FOLD)}
        if "sensitivity" in target.subsets:
            record |= sensitivities(shared[found["order"]], shared)
        if "stage1" in found:
            right = np.flatnonzero(shared[found["stage1"]] >= FOLD)
            record["recall_rank"] = int(right[0]) + 1 if len(right) else None
            judged = [(probability, evalue, bool(shared[at] >= FOLD)) for at, probability, evalue in found["verdicts"]]
            record["verdicts"] = [(probability, right) for probability, _, right in judged[:_REPORTED]]
            record |= {f"false_at_{e}": sum(one <= e and not right for _, one, right in judged) for e in _EVALUES}
        return record

    def _accuracy(self, target: Target, native: Chain, hits: list[Hit], ours: bool) -> Record:
        """The shares of the reference's pairs that the alignment has, and has nearly."""
        template = self.library.chain(self.library.places[target.template])
        if target.rows:
            curated = Alignment.from_rows(*target.rows)
            reference, count = curated.then(pair_residues(curated.template, template)).pairs, len(curated.pairs)
        else:
            from discover_core.evaluation.tm_align import tm_align

            reference = pair_residues(target.sequence, native).then(tm_align(native, template)[0]).pairs
            count = len(reference)
        pairs = hits[0].alignment.pairs if hits else np.zeros((0, 2), int)
        off = shifts(pairs, reference)
        record: Record = {"exact": (off == 0).sum() / max(count, 1), "within_4": (off <= 4).sum() / max(count, 1)}
        if hits and ours:
            record["verdicts"] = np.column_stack([hits[0].reliability, shifts(reference, pairs) == 0]).tolist()
        return record

    def _hits(self, target: Target, native: Chain, found: Record) -> Record:
        hits = [load_hit(one, target.sequence, self.library) for one in found["hits"][:_REPORTED]]
        record: Record = {"template": hits[0].template.name} if hits else {}
        if "stage1" in found:
            record |= {"confident": float(any(hit.confident for hit in hits)), "shortlist": found["shortlist"]}
            record |= {"probability": hits[0].probability, "expected_tm": hits[0].expected_tm} if hits else {}
        if target.excluded_from:
            record |= self._ranking(target, found)
        elif "stage1" in found and target.modelled:
            stored, record["recall_rank"] = {one["template"]: one for one in reversed(found["hits"])}, None
            for rank, template in enumerate(found["stage1"][: found["shortlist"]], 1):
                hit = load_hit(stored[template], target.sequence, self.library)
                if threading_tm(hit.alignment, hit.template, native, thorough=False) > 0.5:
                    record["recall_rank"] = rank
                    break
        if target.template:
            record |= self._accuracy(target, native, hits, "stage1" in found)
        if (target.modelled or target.template) and hits:
            record["threading_tm"] = threading_tm(hits[0].alignment, hits[0].template, native)
        return record

    def _model(self, target: Target, native: Chain) -> Record:
        built = self.built.get(target.name, {})
        files = [self.models / built["folder"] / "model.pdb"] if "folder" in built else []
        files += [
            file for file in self.files.get(target.name.casefold(), []) if plain_suffix(file) in STRUCTURE_SUFFIXES
        ]
        if not files or not files[0].exists():
            return {"error": built.get("error", "no model")}
        model = read_chain(files[0])
        scores = compare(model, native)
        if scores.identical < 0.8 * scores.paired:
            raise DiscoverError(f"{files[0].name} and the native are not the same protein")
        record = built | {"model_tm": scores.tm_score, "gdt_ts": scores.gdt_ts, "lddt": scores.lddt}
        return record | ({"confidence_error": confidence_error(model, native)} if built else {})

    def run(self, shard: Shard, variant: str, out: Path) -> None:
        """One record for each target, failed ones too."""

        def work(target: Target, _: int) -> Record:
            native, found = native_of(target, self.library), self.found.get(target.name)
            record = ({"seconds": found["seconds"]} | self._hits(target, native, found)) if found else {"seconds": None}
            return record | (self._model(target, native) if target.modelled else {})

        def about(target: Target) -> Record:
            known = {"subsets": target.subsets, "modelled": target.modelled, "length": len(target.sequence)}
            return known | {
                "variant": variant,
                "has_hits": bool(self.ranked),
                "paired": bool(target.template or target.candidates),
            }

        shard.run(work, out, *([self.found] if self.ranked else []), about=about)
