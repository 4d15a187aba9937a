import pytest

from discover_core.formats.ids import IdIndex, match_ids
from discover_core.formats.labels import FOLD, SELF, read_labels, shared_levels
from discover_core.formats.targets import read_targets

NAMES = [
    *("1a8o", "3o5r", "1hvr_A", "1hvr_B", "4v6x_A", "4v6x_a", "4v6x_1", "pdb_00011abc_C", "d1dlwa_", "1oaiA01"),
    *("1oaiA02", "sp|P06654|SPG1_STRSG", "AF-P0A7Y4-F1-model_v4", "mine_A", "mine_B", "q_1", "old one"),
]


def meant(text, parts):
    return [NAMES[place] for place in match_ids([text], NAMES, parts)[text]]


@pytest.mark.parametrize("parts", [False, True])
@pytest.mark.parametrize(
    ("spellings", "names"),
    [
        ("1a8o_A 1A8O:A 1a8oA pdb1a8o pdb_00001a8o 1A8O_1 pdb1a8o.ent.gz 1A8O.cif 1A8O_1|Chain", ["1a8o"]),
        ("3o5r_A", ["3o5r"]),
        ("1HVR 1hvr_1 PDB_00001HVR", ["1hvr_A", "1hvr_B"]),
        ("1hvr_b 1HVR.B pdb|1HVR|B", ["1hvr_B"]),
        ("4v6x_A 4V6X:A", ["4v6x_A"]),
        ("4v6xa", ["4v6x_a"]),
        ("4V6X_1", ["4v6x_1"]),
        ("pdb_00011abc PDB_00011ABC:C", ["pdb_00011abc_C"]),
        ("1dlw 1DLW_A D1DLWA_ d1dlwa_.ent", ["d1dlwa_"]),
        ("1oai_A", ["1oaiA01", "1oaiA02"]),
        ("1OAIA02", ["1oaiA02"]),
        ("P06654 sp_P06654_SPG1_STRSG SPG1_STRSG sp|P06654", ["sp|P06654|SPG1_STRSG"]),
        ("P0A7Y4 AF-P0A7Y4-F1 AF-P0A7Y4-F1-model_v6.cif", ["AF-P0A7Y4-F1-model_v4"]),
        ("MINE_A", ["mine_A"]),
        ("1hvr_C 1abc 1dlw_B d1dlwa1 P0665 q_2 min", []),
    ],
)
def test_spellings(spellings, names, parts):
    for text in spellings.split():
        assert meant(text, parts) == names, text


def test_only_exclusions_reach_the_chains_of_any_file():
    assert (meant("mine.pdb", True), meant("mine", False), meant("q", False)) == (["mine_A", "mine_B"], [], [])
    assert match_ids(["1hvr"], ["1hvr", "1hvr_A"])["1hvr"] == [0]
    assert match_ids(["1hvr"], ["1hvr", "1hvr_A"], parts=True)["1hvr"] == [0, 1]
    assert IdIndex(["1hvr", "1HVR:A", "1hvr_B"]).closest("1hvr_A") == [1]


def test_a_benchmarks_labels_and_natives_in_other_spellings(tmp_path):
    (tmp_path / "labels.tsv").write_text("id\tsccs\n1ABC:A\ta.1.1.1\nD1DLWA_\ta.1.2.1\n")
    levels = shared_levels(read_labels(tmp_path / "labels.tsv"), "1abc_A", ["1abc_A", "d1dlwa_", "1abc_B"])
    assert levels.tolist() == [SELF, FOLD, -1]
    (tmp_path / "targets.tsv").write_text("target\n1HVR:B\npdb_00001ubq_A\n")
    targets = read_targets(tmp_path / "targets.tsv", [tmp_path / "pdb1hvr.ent"])
    assert [target.native for target in targets] == [f"{tmp_path}/pdb1hvr.ent:B", "pdb:pdb_00001ubq_A"]
