"""A query's result as a notebook wants it: as DataFrames, and on display."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from discover_core import records
from discover_core.formats import results as tables
from discover_core.report.details import details_of, pack
from discover_core.report.page import format_report

if TYPE_CHECKING:
    from pandas import DataFrame

_HITS_SHOWN = 10
_SHOWN = {
    "Domains": ("domain", "segments", "name", "label", "template", "probability", "evalue"),
    "Hits": ("rank", "template", "molecule", "probability", "evalue", "identity", "query_start", "query_end", "label"),
}


@dataclass(frozen=True, repr=False)
class Report:
    """One query's report.html. A notebook shows it in a frame."""

    html: str
    """The whole page, to save as a file."""

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts allow-downloads allow-popups" style="width: 100%; height: 900px; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def _html_table(columns: Sequence[str], rows: Iterable[tables.Row]) -> str:
    cells = [tables.as_cells(row, marked=False) for row in rows]
    columns = [key for key in columns if any(row.get(key, "") != "" for row in cells)]
    lines = ["".join(f"<th>{key}</th>" for key in columns)]
    lines += ["".join(f"<td>{escape(str(row.get(key, '')))}</td>" for key in columns) for row in cells]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


class Result(records.Result):
    """What became of one query: its `query`, `status`, `hits` (best first), `domains`, `model` and `error`.

    The tables have the columns of the files of the same name, unrounded, and start with `query`, so that
    `pandas.concat` joins those of many results.
    """

    def _frame(self, columns: Sequence[str], rows: Iterable[tables.Row]) -> "DataFrame":
        from pandas import DataFrame

        columns = list(dict.fromkeys(["query", *columns]))
        return DataFrame([row | {"query": self.query.name} for row in rows], columns=columns)

    def _hit_rows(self) -> list[tables.Row]:
        return [tables.hit_row(rank, hit) for rank, hit in enumerate(self.hits, 1)]

    def _domain_rows(self) -> list[tables.Row]:
        return [tables.domain_row(self.query.name, domain) for domain in self.domains]

    def hit_table(self) -> "DataFrame":
        """A row for each hit, as in hits.tsv."""
        return self._frame(tables.HIT_COLUMNS, self._hit_rows())

    def domain_table(self) -> "DataFrame":
        """A row for each domain, as in domains.tsv."""
        return self._frame(tables.DOMAIN_COLUMNS, self._domain_rows())

    def residue_table(self) -> "DataFrame":
        """A row for each aligned pair of each hit, as in residues.tsv."""
        return self._frame(tables.RESIDUE_COLUMNS, tables.residue_rows(self.hits)).astype({"author_number": "Int64"})

    def report(self) -> Report:
        """The whole report, with the alignments and the 3D view. It adds about 2 MB to a notebook."""
        details, row = details_of(self), tables.summary_row(self, "")
        return Report(format_report([row], [details["domains"]], {"": pack(details)}))

    def _repr_html_(self) -> str:
        message = tables.summary_row(self, "")["message"]
        facts = [self.status, message, f"{len(self.query.sequence)} residues"]
        facts += [f"model confidence {self.model.confidence.mean():.0f} of 100"] if self.model else []
        html = f"<p><b>{escape(self.query.name)}</b> {escape(self.query.description)}<br>"
        html += f"{escape(' · '.join(filter(None, facts)))}</p>"
        if self.hits:
            for title, rows in (("Domains", self._domain_rows()), ("Hits", self._hit_rows()[:_HITS_SHOWN])):
                html += f"<b>{title}</b>{_html_table(_SHOWN[title], rows)}"
            html += "<p><code>.hit_table()</code> has every hit, and <code>.report()</code> the 3D view.</p>"
        return html
