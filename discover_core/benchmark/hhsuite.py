"""HHsearch and HHalign, given their best case: real profiles where there are any, and secondary structure."""

import logging
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.benchmark.programs import run_program
from discover_core.errors import DiscoverError
from discover_core.formats.files import plain_stem, plain_suffix, read_lines
from discover_core.formats.inputs import read_family
from discover_core.formats.profiles import format_hhm
from discover_core.geometry import overlaid
from discover_core.library.index import Library
from discover_core.records.inputs import Msa, Profile
from discover_core.records.stages import Window
from discover_core.supplied.files import files_by_query
from discover_core.supplied.msa import henikoff_profile, on_query

log = logging.getLogger(__name__)

_STATES = np.array(list("HEC"))
_THREE_STATES = str.maketrans("GIBTS", "HHECC")
_REAL = (".hhm", ".a3m")
"""HH-suite's own formats, the better first."""


def _frequencies(given: Profile | Msa) -> Floats:
    return henikoff_profile(on_query(given, 0)) if isinstance(given, Msa) else given.frequencies


def _as_it_is(path: Path, name: str) -> str:
    """A real model, or hhmake's of a real alignment. Only its name is ours, by which the results are read."""
    text = "\n".join(read_lines(path)) + "\n"
    if plain_suffix(path) == ".a3m":
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.a3m").write_text(text)
            run_program(Path(folder), "hhmake -i in.a3m -o out.hhm")
            text = Path(folder, "out.hhm").read_text()
    return re.sub(r"^NAME .*", f"NAME  {name}", text, count=1, flags=re.MULTILINE)


class HmmWriter:
    """Gives each protein's HMM, from the files in `profiles` that are named after it. `names` are the proteins' ids.

    An .hhm or .a3m goes to HH-suite unchanged. Any other profile has no gap model, and so gets the same transitions
    everywhere, as does the one that we predict for a protein without a file.
    """

    def __init__(self, profiles: Path | None, names: Iterable[str]) -> None:
        self.files = files_by_query(profiles, list(names)) if profiles else {}

    def _given(self, name: str, length: int, own: Sequence[Path] = ()) -> tuple[Path, Profile | Msa | None]:
        """The best file that has this length. One that has the protein's very name must."""
        paths = [*own, *self.files.get(name, [])]
        for path in sorted(paths, key=lambda path: (*_REAL, plain_suffix(path)).index(plain_suffix(path))):
            if given := read_family([path], plain_stem(path))[1]:
                if len(given) == length:
                    return path, given
                problem = f"{path} has {len(given)} residues, and {name} has {length}"
                if plain_stem(path) == name and path not in own:
                    raise DiscoverError(problem)
                log.warning("%s, so HHsearch does not get it", problem)
        return Path(), None

    def of_template(self, library: Library, template: int) -> str:
        """With DSSP's eight states if the profile's file holds them, and otherwise our three."""
        features, chain = library.features_of(template), library.chain(template)
        path, given = self._given(chain.name, len(chain))
        if plain_suffix(path) in _REAL:
            return _as_it_is(path, f"s{template}")
        states = _STATES[features.states]
        if path.suffix == ".npz":
            with np.load(path) as file:
                states = file["dssp"].astype(str) if "dssp" in file else states
        # HHsearch 3.3 scores secondary structure only if the template has a predicted row too, so it gets the true one.
        dssp = "".join(np.atleast_1d(states))
        rows = {"ss_dssp": dssp, "ss_pred": dssp.translate(_THREE_STATES), "ss_conf": "9" * len(dssp)}
        return format_hhm(f"s{template}", chain.sequence, _frequencies(given) if given else features.profile, rows)

    def of_query(self, name: str, sequence: str, windows: Sequence[Window], inputs: Sequence[str] = ()) -> str:
        """With the secondary structure that is predicted, never the native's. `inputs` are the target's own files."""
        own = [path for path in map(Path, inputs) if plain_suffix(path) in _REAL]
        path, given = self._given(name, len(sequence), own)
        if plain_suffix(path) in _REAL:
            return _as_it_is(path, "query")
        offsets, predicted = [window.first for window in windows], [window.features for window in windows]
        secondary = overlaid([features.secondary for features in predicted], offsets)
        profile = _frequencies(given) if given else overlaid([features.profile for features in predicted], offsets)
        ordered = np.sort(secondary, axis=1)
        confidence = np.minimum(10 * (ordered[:, 2] - ordered[:, 1]), 9).astype(int)
        rows = {"ss_pred": "".join(_STATES[secondary.argmax(axis=1)]), "ss_conf": "".join(map(str, confidence))}
        return format_hhm("query", sequence, profile, rows)


def write_part(part: str, entries: Iterable[bytes], folder: Path) -> None:
    """A database's models (hhm), alignments (a3m) or column states (cs219), of templates 0, 1 and so on."""
    with (folder / f"db_{part}.ffdata").open("wb") as data:
        lines = [f"s{at}\t{data.tell()}\t{data.write(entry + bytes(1))}\n" for at, entry in enumerate(entries)]
    (folder / f"db_{part}.ffindex").write_text("".join(sorted(lines)))


def write_database(models: Iterable[str], sequences: Iterable[str], folder: Path) -> None:
    """For HHsearch, which scores the models, and needs the other two parts to exist."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = [f">s{at}\n{sequence}\n" for at, sequence in enumerate(sequences)]
    for part, entries in (("hhm", models), ("a3m", rows), ("cs219", rows)):
        write_part(part, map(str.encode, entries), folder)


def search(query: str, database: Path, options: str = "", program: str = "hhsearch") -> list[int]:
    """The templates in the order of HHsearch, or of another program with its options, such as HHblits."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "database").symlink_to(database.absolute())
        (folder / "query.hhm").write_text(query)
        run_program(folder, f"{program} -i query.hhm -d database/db -o out.hhr {options}")
        found = re.findall(r"^ *\d+ s(\d+) ", (folder / "out.hhr").read_text(), re.MULTILINE)
    return list(dict.fromkeys(map(int, found)))


def align(query: str, template: str) -> Ints:
    """HHalign's pairs. With -mact 0 they are long, which makes the better models."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "query.hhm").write_text(query)
        (folder / "template.hhm").write_text(template)
        run_program(folder, "hhalign -i query.hhm -t template.hhm -o out.hhr -atab out.tab -alt 1 -p 0 -E 1e9 -mact 0")
        pairs = re.findall(r"^ *(\d+) +(\d+) ", (folder / "out.tab").read_text(), re.MULTILINE)
    return np.array(pairs, int).reshape(-1, 2) - 1
