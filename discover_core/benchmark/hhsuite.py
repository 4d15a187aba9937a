"""HHsearch and HHalign, given their best case: real profiles where there are any, and secondary structure."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.benchmark.programs import run_program
from discover_core.errors import DiscoverError
from discover_core.formats.inputs import files_by_stem, read_family
from discover_core.formats.profiles import format_hhm
from discover_core.geometry import overlaid
from discover_core.library.index import Library
from discover_core.records import Alignment
from discover_core.records.inputs import Msa
from discover_core.records.stages import Window
from discover_core.supplied.msa import henikoff_profile, on_query

_STATES = np.array(list("HEC"))


class HmmWriter:
    """Writes HMMs. A protein without a file in the folder of profiles gets the profile that we predict."""

    def __init__(self, profiles: Path | None) -> None:
        self.files = files_by_stem(profiles) if profiles else {}

    def _profile(self, name: str, predicted: Floats) -> tuple[Path, Floats]:
        path, given = read_family(self.files.get(name.casefold(), []), name)
        if not given:
            return path, predicted
        if len(given) != len(predicted):
            raise DiscoverError(f"{path} has {len(given)} residues, and {name} has {len(predicted)}")
        return path, henikoff_profile(on_query(given, 0)) if isinstance(given, Msa) else given.frequencies

    def of_template(self, library: Library, template: int) -> str:
        """With DSSP's eight states if the profile's file holds them, and otherwise our three."""
        features, chain = library.features_of(template), library.chain(template)
        path, profile = self._profile(chain.name, features.profile)
        states = _STATES[features.states]
        if path.suffix == ".npz":
            with np.load(path) as file:
                states = file["dssp"].astype(str) if "dssp" in file else states
        return format_hhm(f"s{template}", chain.sequence, profile, {"ss_dssp": "".join(np.atleast_1d(states))})

    def of_query(self, name: str, sequence: str, windows: Sequence[Window]) -> str:
        """With the secondary structure that is predicted for each window, never the native's."""
        offsets, predicted = [window.first for window in windows], [window.features for window in windows]
        secondary = overlaid([features.secondary for features in predicted], offsets)
        profile = self._profile(name, overlaid([features.profile for features in predicted], offsets))[1]
        ordered = np.sort(secondary, axis=1)
        confidence = np.minimum(10 * (ordered[:, 2] - ordered[:, 1]), 9).astype(int)
        rows = {"ss_pred": "".join(_STATES[secondary.argmax(axis=1)]), "ss_conf": "".join(map(str, confidence))}
        return format_hhm("query", sequence, profile, rows)


def write_database(models: Iterable[str], sequences: Iterable[str], folder: Path) -> None:
    """Of templates 0, 1 and so on. HHsearch scores the models, and needs the other two parts to exist."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = [f">s{at}\n{sequence}\n" for at, sequence in enumerate(sequences)]
    for part, entries in (("hhm", models), ("a3m", rows), ("cs219", rows)):
        with (folder / f"db_{part}.ffdata").open("wb") as data:
            lines = [
                f"s{at}\t{data.tell()}\t{data.write(text.encode() + bytes(1))}\n" for at, text in enumerate(entries)
            ]
        (folder / f"db_{part}.ffindex").write_text("".join(sorted(lines)))


def search(query: str, database: Path, options: str = "") -> list[int]:
    """The templates in HHsearch's order."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "database").symlink_to(database.absolute())
        (folder / "query.hhm").write_text(query)
        run_program(folder, f"hhsearch -i query.hhm -d database/db -o out.hhr {options}")
        found = re.findall(r"^ *\d+ s(\d+) ", (folder / "out.hhr").read_text(), re.MULTILINE)
    return list(dict.fromkeys(map(int, found)))


def align(query: str, template: str) -> Ints:
    """HHalign's pairs. With -mact 0 they are long, which makes the better models."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "query.hhm").write_text(query)
        (folder / "template.hhm").write_text(template)
        run_program(folder, "hhalign -i query.hhm -t template.hhm -o out.hhr -alt 1 -p 0 -E 1e9 -aliw 100000 -mact 0")
        rows = re.findall(r"^(?:Q query|T s\d+) +(\d+) (\S+)", (folder / "out.hhr").read_text(), re.MULTILINE)
    if len(rows) < 2:
        return np.zeros((0, 2), int)
    return Alignment.from_rows(rows[0][1], rows[1][1]).pairs + np.array([start for start, _ in rows[:2]], int) - 1
