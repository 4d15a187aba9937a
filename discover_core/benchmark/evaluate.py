"""Scoring one variant's answers for one shard against the natives and the labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.arrays import Ints
from discover_core.benchmark.store import StageFolder, load_all
from discover_core.benchmark.targets import native_of, template_named
from discover_core.errors import DiscoverError
from discover_core.evaluation.pairs import shifts
from discover_core.evaluation.score import compare, confidence_error, threading_tm
from discover_core.formats.files import plain_suffix
from discover_core.formats.labels import FAMILY, FOLD, SUPERFAMILY, Label, shared_levels
from discover_core.formats.structure import STRUCTURE_SUFFIXES, read_chain
from discover_core.formats.targets import Target
from discover_core.library.store import Structures
from discover_core.pairing import pair_residues
from discover_core.records import Alignment, Chain, Hit
from discover_core.records.stages import Aligned, Selection
from discover_core.windows import windows

Record = dict[str, Any]
"""A target's scores by name. `tables` lists them."""
BUILT = ".built"
"""Where a folder of models keeps each one's time and checks."""
_REPORTED = 20
_EVALUES = (0.01, 0.1, 1)
_LEVELS = {"family": FAMILY, "superfamily": SUPERFAMILY, "fold": FOLD}


def sensitivities(ranked: Ints, everything: Ints) -> dict[str, float]:
    """At each level that has relatives: the share of them above the first template of another fold."""
    above = ranked[: np.argmax(np.append(ranked, 0) < FOLD)]
    return {
        name: float((above == level).sum() / (everything == level).sum())
        for name, level in _LEVELS.items()
        if level in everything
    }


@dataclass
class Evaluation:
    """A variant's folders. One that searches nothing has neither `aligned` nor `selection`."""

    variant: str
    library: Structures
    labels: dict[str, Label]
    aligned: Path | None
    selection: Path | None
    built: Path | None
    """Our builder's models."""
    files: dict[str, list[Path]]
    """Or else another method's, by the target's name."""

    def _ranking(self, target: Target, native: Chain, aligned: Aligned, chosen: Selection, ours: bool) -> Record:
        """What the labels say of the order, and of our confidence. Past the hits, the order is the first stage's."""
        shared, hits = shared_levels(self.labels, native.name, self.library.names), chosen.ranking
        places = [self.library.places[name] for name, _, _ in hits]
        order = list(dict.fromkeys(places + aligned.order.tolist()))
        record: Record = {"fold_first": float(bool(order) and shared[order[0]] >= FOLD)}
        if "sensitivity" in target.subsets:
            record |= sensitivities(shared[order], shared)
        if ours:
            right = np.flatnonzero(shared[aligned.order] >= FOLD)
            record["recall_rank"] = int(right[0]) + 1 if len(right) else None
        if hits and not np.isnan(hits[0][1]):
            judged = [(p, evalue, bool(shared[at] >= FOLD)) for at, (_, p, evalue) in zip(places, hits, strict=True)]
            record["verdicts"] = [(probability, right) for probability, _, right in judged[:_REPORTED]]
            record |= {f"false_at_{e}": sum(one <= e and not right for _, one, right in judged) for e in _EVALUES}
        return record

    def _recall_rank(self, target: Target, native: Chain, aligned: Aligned) -> int | None:
        """Without labels: the place in stage 1 of the first template that we align to a TM-score over 0.5."""
        ranks = {template: rank for rank, template in enumerate(aligned.order.tolist(), 1)}
        placed = zip(windows(len(target.sequence)), aligned.windows, strict=True)
        every = [(ranks.get(one.template, len(ranks) + 1), first, one) for (first, _), own in placed for one in own]
        for rank, first, one in sorted(every, key=lambda entry: entry[:2]):
            chain = self.library.chain(one.template)
            alignment = Alignment(target.sequence, chain.sequence, one.match.pairs + (first, 0))
            if threading_tm(alignment, chain, native, thorough=False) > 0.5:
                return rank
        return None

    def _accuracy(self, target: Target, native: Chain, hits: tuple[Hit, ...]) -> Record:
        """The shares of the reference's pairs that the alignment has, and has nearly, and its F1."""
        template = self.library.chain(template_named(target.template, self.library))
        if target.reference:
            placed = dict(pair_residues(target.template_sequence, template).pairs.tolist())
            reference = np.array([(i, placed[j]) for i, j in target.reference if j in placed], int).reshape(-1, 2)
            count = len(target.reference)
        else:
            from discover_core.evaluation.tm_align import tm_align

            reference = pair_residues(target.sequence, native).then(tm_align(native, template)[0]).pairs
            count = len(reference)
        pairs = hits[0].alignment.pairs if hits else np.zeros((0, 2), int)
        off = shifts(pairs, reference)
        record: Record = {"exact": (off == 0).sum() / max(count, 1), "within_4": (off <= 4).sum() / max(count, 1)}
        record["f1"] = 2 * (off == 0).sum() / max(count + len(pairs), 1)
        if hits and not np.isnan(hits[0].reliability).any():
            record["verdicts"] = np.column_stack([hits[0].reliability, shifts(reference, pairs) == 0]).tolist()
        return record

    def _hits(self, target: Target, native: Chain, aligned: Aligned, chosen: Selection) -> Record:
        hits, ours = chosen.hits, not aligned.from_elsewhere
        record: Record = {"template": hits[0].template.name} if hits else {}
        if ours:
            record["shortlist"] = len(aligned.windows[-1])
        if hits and not np.isnan(hits[0].probability):
            record["confident"] = float(any(hit.confident for hit in hits))
            record |= {"probability": hits[0].probability, "expected_tm": hits[0].expected_tm}
        if target.excluded_from:
            record |= self._ranking(target, native, aligned, chosen, ours)
        elif ours and target.modelled:
            record["recall_rank"] = self._recall_rank(target, native, aligned)
        if target.template:
            record |= self._accuracy(target, native, hits)
        if (target.modelled or target.template) and hits:
            record["threading_tm"] = threading_tm(hits[0].alignment, hits[0].template, native)
        return record

    def _model(self, target: Target, native: Chain) -> Record:
        record: Record = {}
        files = [file for file in self.files.get(target.name, []) if plain_suffix(file) in STRUCTURE_SUFFIXES]
        if self.built:
            record, seconds = StageFolder(self.built / BUILT, dict).load(target.name)
            record, files = record | {"seconds": seconds}, [self.built / record["folder"] / "model.pdb"]
        if not files:
            raise DiscoverError("no model")
        scores = compare(model := read_chain(files[0]), native)
        if scores.identical < 0.8 * scores.paired:
            raise DiscoverError(f"{files[0].name} and the native are not the same protein")
        record |= {"model_tm": scores.tm_score, "gdt_ts": scores.gdt_ts, "lddt": scores.lddt}
        return record | ({"confidence_error": confidence_error(model, native)} if self.built else {})

    def scores(self, target: Target) -> Record:
        """What a target is, and its scores as far as it got. If it failed, `error` says why."""
        record: Record = {"variant": self.variant, "target": target.name.removesuffix(f".{target.benchmark}")}
        record |= {key: getattr(target, key) for key in ("benchmark", "subsets", "group", "sequence")}
        record |= {"length": len(target.sequence), "modelled": target.modelled, "has_hits": bool(self.selection)}
        record["paired"] = bool(target.template or target.candidates)
        folders = zip((self.aligned, self.selection), (Aligned, Selection), strict=True)
        try:
            found, seconds = load_all(target, [StageFolder(path, kind, self.library) for path, kind in folders if path])
            native = native_of(target, self.library)
            record |= {"seconds": seconds} | self._hits(target, native, *found) if found else {}
            return record | (self._model(target, native) if target.modelled else {})
        except DiscoverError as error:
            return record | {"error": str(error)}
