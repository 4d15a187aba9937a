"""A stand-in for the download services, on loopback."""

import gzip
import io
import json
import re
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gemmi

from discover_core.formats.model import format_atoms

MOST_IDS = 300
"""In one GraphQL request."""


def archive(files, mode="w:gz"):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return data.getvalue()


def foldcomp_database(path, entries):
    """The files of a database by their path, from PDB text by name and title. Its index is sorted as text."""
    import foldcomp

    data, index, lookup = bytearray(), [], []
    for key, ((name, title), text) in enumerate(entries.items()):
        packed = foldcomp.compress(title, text) + b"\0" if text else b"not a structure"
        index.append(f"{key}\t{len(data)}\t{len(packed)}\n")
        lookup.append(f"{key}\t{name}\t0\n")
        data += packed
    return {
        path: bytes(data),
        f"{path}.index": "".join(sorted(index)).encode(),
        f"{path}.lookup": "".join(lookup).encode(),
    }


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body) if length is None else length, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def next_fault(self):
        """Nothing if the fault has answered already."""
        server = self.server
        server.requests.append((self.path, self.headers["Range"]))
        fault = server.broken.get(self.path) or (server.faults.pop(0) if server.faults else "none")
        if fault in ("busy", "limited"):
            return self.answer(503 if fault == "busy" else 429, **{"Retry-After": 0})
        return fault

    def body(self):
        found = self.server.files.get(self.path)
        return found.read_bytes() if isinstance(found, Path) else found

    def do_HEAD(self):
        self.answer(404 if self.body() is None else 200, length=len(self.body() or b""))

    def do_GET(self):
        body, wanted = self.body(), self.headers["Range"]
        if not (fault := self.next_fault()):
            return None
        if body is None or fault == "page":
            return self.answer(404 if body is None else 200, b"<html>Sorry</html>")
        start, half = int(wanted[6:-1]) if wanted and fault != "no ranges" else 0, len(body) // 2
        sent = {"cut": body[:half], "garbled": body[:half] + body[: half - 1 : -1]}.get(fault, body[start:])
        return self.answer(206 if start else 200, sent, len(body) - start)

    def do_POST(self):
        """RCSB's GraphQL: only the fields that were asked for, nothing for unknown ids, and errors with status 200."""
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (fault := self.next_fault()):
            return None
        ids, asked = request["variables"]["ids"], set(re.findall(r"\w+", request["query"]))
        if fault == "error" or len(ids) > MOST_IDS or self.path != "/graphql":
            return self.answer(200, b'{"errors": [{"message": "Internal Server Error"}], "data": {"entries": null}}')
        self.server.asked += ids
        records = json.dumps([self.server.records[one] for one in ids if one in self.server.records])
        entries = json.loads(records, object_hook=lambda record: {key: record[key] for key in asked & record.keys()})
        return self.answer(200, json.dumps({"data": {"entries": entries}}).encode())

    def log_message(self, *_):
        pass


class Mirror(ThreadingHTTPServer):
    """Serves `files` and `records`. It meets the next requests with `faults`, and every one for a `broken` path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.records, self.faults, self.broken, self.requests, self.asked = {}, {}, [], {}, [], []

    def add_record(self, entry, lengths, released, resolution, kind="Protein"):
        """What the data service says of an entry, with `lengths` by entity."""
        name = entry.upper() if len(entry) == 4 else entry
        self.records[name] = {
            "rcsb_id": name,
            "rcsb_accession_info": {"initial_release_date": f"{released}T00:00:00Z"},
            "rcsb_entry_info": {"resolution_combined": resolution and [resolution]},
            "polymer_entities": [
                {
                    "rcsb_id": f"{name}_{entity}",
                    "entity_poly": {"rcsb_entity_polymer_type": kind, "rcsb_sample_sequence_length": length},
                }
                for entity, length in lengths.items()
            ],
        }

    def add_file(self, entry, text, part="divided"):
        """In the old layout if it has an id of four characters, and otherwise in the new."""
        old = f"/pub/pdb/data/structures/{part}/mmCIF/{entry[1:3]}/{entry}.cif.gz"
        new = f"/pub/wwpdb/pdb/data/entries/{entry[-3:-1]}/{entry}/structures/{entry}.cif.gz"
        self.files[path := old if len(entry) == 4 else new] = gzip.compress(text.encode(), 1)
        return path

    def add_entry(self, entry, chain, replaced_by="", unresolved=0):
        backbone = chain.backbone.copy()
        backbone[:unresolved] = float("nan")
        structure = gemmi.read_pdb_string(format_atoms(chain.sequence, backbone))
        structure.setup_entities()
        structure.entities[0].name = "1"
        structure.add_entity_ids(overwrite=True)
        text = structure.make_mmcif_document().as_string()
        if replaced_by:
            text += f"_pdbx_database_PDB_obs_spr.id OBSLTE\n_pdbx_database_PDB_obs_spr.pdb_id {replaced_by}\n"
        return self.add_file(entry, text, "obsolete" if replaced_by else "divided")
