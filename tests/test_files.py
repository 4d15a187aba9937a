"""Gzip, links and tables: the plumbing under every reader."""

import gzip
import tracemalloc

import pytest

from discover_core import DiscoverError
from discover_core.formats import files
from discover_core.formats.tables import read_table


def test_a_name_that_ends_in_gz_is_written_zipped(tmp_path):
    files.write_text(tmp_path / "a.pdb.gz", "Å\n")
    assert gzip.decompress((tmp_path / "a.pdb.gz").read_bytes()).decode() == "Å\n"


def test_a_gzip_file_that_would_fill_the_memory_is_refused_early(tmp_path):
    (tmp_path / "a.fa.gz").write_bytes(gzip.compress(b"A" * 10**7) * 400)
    tracemalloc.start()
    with pytest.raises(DiscoverError, match=r"a\.fa\.gz: past the limit"):
        files.read_bytes(tmp_path / "a.fa.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 10**8


def test_links_are_followed_once(tmp_path):
    for name in ("top/real/a", "outside/b", "neighbour"):
        files.write_text(tmp_path / name, "")
    links = {"top/real/up": "top", "top/above": "", "top/alias": "top/real", "top/out": "outside", "outside/in": "top"}
    for link, target in (links | {"top/self": "top/self"}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    found = [path.relative_to(tmp_path).as_posix() for path in files.files_under(tmp_path / "top")]
    assert found == ["top/out/b", "top/real/a", "top/self"]
    assert files.stamp(tmp_path / "top") != files.stamp(tmp_path / "outside")


def table(tmp_path, text, **more):
    (tmp_path / "t.tsv").write_text(text)
    return [tuple(row.values()) for row in read_table(tmp_path / "t.tsv", ["id"], **more)]


@pytest.mark.parametrize("rest", ["", "c\tcoil\n", 'c\tcoil"\nd\tturn\n', "c\tcoil\n" * 30_000], ids=len)
def test_an_unclosed_quote_is_refused_by_line(tmp_path, rest):
    with pytest.raises(DiscoverError, match="line 3 opens a quote"):
        table(tmp_path, f'id\tlabel\na\tstrand\nb\t"helix\n{rest}')


def test_quotes_that_belong(tmp_path):
    text = 'id\tlabel\na\t"two\nlines"\nb\t5" end\nc\t"Winged helix" domain\n'
    assert table(tmp_path, text) == [("a", "two lines"), ("b", '5" end'), ("c", "Winged helix domain")]


def test_rows_that_start_with_a_hash(tmp_path, caplog):
    text = '#id\tlabel\n# a remark\n#1\ta\n"#2"\tb\n'
    assert table(tmp_path, text) == [("#2", "b")]
    assert "1 rows start with #" in caplog.text
    assert table(tmp_path, text, comments=False)[1:] == [("#1", "a"), ("#2", "b")]
