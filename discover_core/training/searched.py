"""What the search makes of each training chain: the first pass's prediction, and the builder's templates.

The second pass learns from both, and a smaller language model's first pass from the prediction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from discover_core import stages
from discover_core.arrays import Array, Ints
from discover_core.formats.files import staged
from discover_core.library.index import Library
from discover_core.networks.bundle import Bundle, digest
from discover_core.networks.predict import predictor_for
from discover_core.networks.weights import save_arrays
from discover_core.options import Options
from discover_core.records import Alignment, Query
from discover_core.records.inputs import Inputs
from discover_core.records.stages import BuildTemplate
from discover_core.run import Run
from discover_core.training.dataset import Protein

_LEFT_OUT = {"nothing": 0.06, "itself": 0.44, "cluster": 0.3, "most": 0.2}
"""How often a chain's search leaves out each of these. `most` is its cluster and all but a sample of the library."""
_SAMPLE, _SHORTLIST = 0.06, 12


def predicted_pairs(protein: Protein, bundle: Bundle, work: Path) -> Path:
    """The file of the first pass's `QueryFeatures.pairs`. It is written once for these weights."""
    path = work / f"pairs-{bundle.fingerprint('pair')}" / f"{digest(protein.sequence.encode())}.npy"
    if not path.exists():
        with staged(path) as draft:
            np.save(draft, predictor_for(bundle)(protein.sequence, embedding=protein.embedding()).pairs)
    return path


class TemplateFinder:
    """Searches a library of the training and validation chains, with a short shortlist. `rows` is their split."""

    def __init__(self, library: Library, rows: Sequence[Mapping[str, str]], options: Options, work: Path) -> None:
        self.library, self.run = library, Run((), replace(options, library=library.folder))
        method = self.run.method
        scan = method.scan.model_copy(update={"shortlist": _SHORTLIST, "similar": _SHORTLIST // 2})
        self.run.method = method.model_copy(update={"scan": scan})
        self.rows = {library.places[row["id"]]: row for row in sorted(rows, key=lambda row: library.places[row["id"]])}
        self.splits, self.clusters = (
            np.array([row[key] for row in self.rows.values()]) for key in ("split", "cluster")
        )
        self.folder = work / f"templates-{self.run.bundle.fingerprint('template', 'residue', 'pair', 'judge')}"

    def _allowed(self, protein: Protein) -> Ints:
        """A training chain finds only training chains."""
        place, places = self.library.places[protein.whole.name], np.array(list(self.rows))
        own = self.rows[place]
        random = np.random.default_rng(int(digest(protein.sequence.encode()), 16))
        kept = {"nothing": places >= 0, "itself": places != place, "cluster": self.clusters != own["cluster"]}
        kept["most"] = kept["cluster"] & (random.random(len(places)) < _SAMPLE)
        left_out = random.choice(list(_LEFT_OUT), p=list(_LEFT_OUT.values()))
        return places[kept[left_out] & np.isin(self.splits, ["train", own["split"]])]

    def _search(self, protein: Protein) -> Sequence[BuildTemplate]:
        run, allowed, embedded = self.run, self._allowed(protein), {protein.sequence: protein.embedding()}
        prediction = stages.predict(Query("", protein.sequence), Inputs(), run.bundle, 0, embedded=embedded)
        (candidates,) = stages.scan([prediction], [allowed], self.library, run.method.scan)
        return run.search(prediction, candidates, allowed).windows[0]

    def __call__(self, protein: Protein) -> list[BuildTemplate]:
        """The chain's templates. They are kept, so an interrupted run goes on where it stopped."""
        if not (path := self.folder / digest(protein.sequence.encode())).exists():
            arrays = dict[str, Array]()
            for at, one in enumerate(self._search(protein)):
                facts = np.array([self.library.places[one.chain.name], one.expected_tm, one.weight])
                arrays |= {f"{at}": facts, f"{at}.pairs": one.alignment.pairs, f"{at}.reliability": one.reliability}
            save_arrays(arrays, path)
        stored, templates = load_file(path), []
        for at in range(len(stored) // 3):
            (place, expected_tm, weight), pairs = stored[f"{at}"].tolist(), stored[f"{at}.pairs"]
            chain = self.library.chain(int(place))
            alignment = Alignment(protein.sequence, chain.sequence, pairs)
            templates.append(BuildTemplate(chain, alignment, stored[f"{at}.reliability"], expected_tm, weight))
        return templates
