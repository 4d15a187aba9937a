"""A stand-in for the download services, on loopback."""

import gzip
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gemmi

from discover_core.formats.model import format_atoms


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, self.headers["Range"]
        server.requests.append((self.path, wanted))
        fault, body = server.faults.pop(0) if server.faults else "", server.files.get(self.path)
        if body is None or fault == "busy":
            return self.send_error(503 if fault else 404)
        start = int(wanted[6:-1]) if wanted and fault != "no ranges" else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        half = len(body) // 2
        self.wfile.write({"cut": body[:half], "garbled": body[:half] + body[: half - 1 : -1]}.get(fault, body[start:]))

    def log_message(self, *_):
        pass


class Mirror(ThreadingHTTPServer):
    """Serves `files`, and meets the next requests with `faults`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.requests = {}, [], []

    def add_entry(self, entry, chain, replaced_by="", unresolved=0):
        backbone = chain.backbone.copy()
        backbone[:unresolved] = float("nan")
        structure = gemmi.read_pdb_string(format_atoms(chain.sequence, backbone))
        structure.setup_entities()
        text = structure.make_mmcif_document().as_string()
        if replaced_by:
            text += f"_pdbx_database_PDB_obs_spr.id OBSLTE\n_pdbx_database_PDB_obs_spr.pdb_id {replaced_by}\n"
        part = "obsolete" if replaced_by else "divided"
        self.files[f"/pub/pdb/data/structures/{part}/mmCIF/{entry[1:3]}/{entry}.cif.gz"] = gzip.compress(text.encode())
